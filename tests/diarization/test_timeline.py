import tracemalloc

import numpy as np
import pytest

from speakerid import Clip, Recognizer
from speakerid.audio import read
from speakerid.diarization.segmentation import PASSAGE
from speakerid.units import RATE

ORDER = ["ada", "ben", None, "ada"]


@pytest.fixture
def team(demo_model):
    return Recognizer.load(demo_model)


@pytest.fixture(scope="module")
def meeting(voices):
    """The samples of ada, ben, a stranger and ada in turn, and the time at which each ends."""
    files = ("ada/2", "ben/2", "stranger/2", "ada/3")
    ends = np.cumsum([len(read(voices / f"test/{file}.wav")) / RATE for file in files])
    return read(voices / "meeting.wav"), ends


def test_a_timeline_finds_the_turns_and_their_ends(team, meeting):
    samples, ends = meeting
    turns = team.timeline(samples, RATE)
    assert [turn.speaker for turn in turns] == ORDER
    assert [turn.end for turn in turns] == pytest.approx(ends, abs=0.6)
    assert None not in [turn.speaker for turn in team.timeline(samples, RATE, closed_set=True)]


def test_a_timeline_of_a_span_keeps_the_files_times(team, voices, meeting):
    _, ends = meeting
    (turn,) = team.timeline(Clip(str(voices / "meeting.wav"), ends[0], ends[1]))
    assert (turn.speaker, turn.end) == ("ben", pytest.approx(ends[1], abs=0.6))


def test_turns_hold_across_the_passages_of_a_long_recording(team, meeting):
    repeats = 4 * PASSAGE // int(10 * meeting[1][-1]) + 1
    turns = team.timeline(np.tile(meeting[0], repeats), RATE)
    assert [turn.speaker for turn in turns] == ORDER[:-1] * repeats + ["ada"]


def test_silence_has_no_turns(team):
    assert team.timeline(np.zeros(RATE), RATE) == team.timeline(np.zeros(0), RATE) == []


def test_a_timelines_memory_does_not_grow_with_the_team(data, talk):
    readers = sorted((data / "librispeech" / "enroll").iterdir())[:25]
    samples = np.tile(talk(["1272", "1462"]).samples, 3)
    peaks = []
    for size in (2, 25):
        team = Recognizer(features="mfcc")
        team.enroll_all({reader.name: min(reader.iterdir()) for reader in readers[:size]})
        team.timeline(samples[: 5 * RATE], RATE)  # Loads the weights before memory is counted.
        tracemalloc.start()
        team.timeline(samples, RATE)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]
