import os
from dataclasses import replace
from itertools import groupby
from types import SimpleNamespace

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from speakerid import Recognizer
from speakerid.audio import read
from speakerid.recognition.live import LiveStream
from speakerid.units import RATE

ORDER = ["ada", "ben", None, "ada"]


@pytest.fixture(scope="module")
def meeting(voices):
    """The samples of ada, ben, a stranger and ada in turn, and the time at which each ends."""
    files = ("ada/2", "ben/2", "stranger/2", "ada/3")
    ends = np.cumsum([len(read(voices / f"test/{file}.wav")) / RATE for file in files])
    return read(voices / "meeting.wav"), ends


def test_a_stream_names_each_turn_while_it_lasts(team, meeting):
    samples, ends = meeting
    decisions = list(team.stream([samples]))
    assert np.diff([decision.time for decision in decisions]) == pytest.approx(0.1)
    for name, start, end in zip(ORDER, [0, *ends], ends, strict=False):
        settled = [d for d in decisions if start + 1.5 < d.time < end - 0.3]
        expected = ("identified" if name else "unknown", name)
        assert np.mean([(d.status, d.speaker) == expected for d in settled]) > 0.85


def test_silence_ends_a_turn(team, voices):
    *_, last = team.stream([read(voices / "who.wav"), np.zeros(RATE, np.float32)])
    assert (last.status, last.speaker, last.level) == ("no_speech", None, -100)


@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(cuts=st.lists(st.integers(0, 6 * 44_100), max_size=30), rate=st.sampled_from([RATE, 44_100]))
def test_other_blocks_give_the_same_decisions(demo_model, meeting, cuts, rate):
    team = Recognizer.load(demo_model)
    samples = soxr.resample(meeting[0][: 6 * RATE], RATE, rate)
    whole = list(team.stream([samples], rate))
    assert list(team.stream(np.split(samples, sorted(cuts)), rate)) == whole


def test_a_speaker_enrolled_elsewhere_is_named_without_a_gap(model, voices):
    def blocks():
        yield read(voices / "stranger.wav")
        with Recognizer.editing(model) as other:
            other.enroll("cy", *(voices / f"test/stranger/{n}.wav" for n in (2, 3, 4)))
        yield read(voices / "stranger.wav")
        yield read(voices / "who.wav")

    decisions = list(Recognizer.load(model).stream(blocks(), follow=model))
    names = [name for name, _ in groupby(d.speaker for d in decisions if d)]
    assert names == ["cy", "ada"]
    assert next(d.time for d in decisions if d) > len(read(voices / "stranger.wav")) / RATE
    assert decisions[-1].time == len(decisions) / 10


def test_a_model_that_fails_to_load_names_nobody_says_why_and_is_tried_again(model, voices):
    who, whole, before = read(voices / "who.wav")[: 3 * RATE], model.read_bytes(), model.stat()

    def blocks():
        yield who
        model.write_bytes(bytes(len(whole)))
        os.utime(model, ns=(0, before.st_mtime_ns + 10**9))
        yield who
        model.write_bytes(whole)  # Mended with no sign of a change, as when rights are given back.
        os.utime(model, ns=(0, before.st_mtime_ns + 10**9))
        yield who

    decisions = list(Recognizer.load(model).stream(blocks(), follow=model))
    assert "ada" in {d.speaker for d in decisions[:30]}
    assert all(not d and "damaged" in d.message for d in decisions[30:60])
    assert (decisions[-1].speaker, decisions[-1].message) == ("ada", None)


@pytest.mark.parametrize(("rate", "repeats"), [(RATE, 1), (44_100, 1), (RATE, 12)])
def test_an_utterance_gets_the_verdict_of_identify(team, meeting, rate, repeats):
    samples = soxr.resample(np.tile(meeting[0], repeats), RATE, rate)[: -rate // 30]
    stream = LiveStream(team, rate)
    for block in np.array_split(samples, 7):
        stream.push(block)
    verdict, expected = stream.end(), team.identify(samples, rate)
    assert (verdict.speaker, verdict.speech_seconds) == (expected.speaker, expected.speech_seconds)
    assert [c.score for c in verdict.candidates] == pytest.approx(
        [c.score for c in expected.candidates], abs=1e-4
    )


def test_nothing_but_the_clock_carries_over_the_end_of_an_utterance(team, voices):
    ada, stranger = read(voices / "who.wav")[: 2 * RATE], read(voices / "stranger.wav")
    used, fresh = LiveStream(team), LiveStream(team)
    assert used.push(ada)[-1].speaker == used.end().speaker == "ada"
    after = [replace(d, time=round(d.time - 2, 1)) for d in used.push(stranger)]
    assert (after, used.end()) == (fresh.push(stranger), fresh.end())
    assert used.end().status == "no_speech"


def test_speech_is_unknown_while_nobody_is_enrolled(team, voices):
    stream = LiveStream(SimpleNamespace(front_end=team.front_end, scorer=None))
    assert not any(stream.push(read(voices / "who.wav")))
    assert stream.end().status == "unknown"


@pytest.fixture(scope="module")
def readers(data, encoder):
    """A neural team of three, and unbroken speech of two members and two strangers in turn."""
    folder = data / "librispeech"
    names = sorted(path.name for path in (folder / "enroll").iterdir())[1:10:2]
    team = Recognizer(encoder=encoder)
    team.enroll_all({name: folder / "enroll" / name for name in names[:3]})
    order = [names[0], names[3], names[1], names[4]]
    clips = [sorted((folder / "same-chapter" / name).iterdir())[:2] for name in order]
    return team, order, [np.concatenate(list(map(read, pair))) for pair in clips]


def test_a_change_of_speaker_without_a_pause_is_followed(readers):
    team, order, turns = readers
    stream = LiveStream(team)
    for name, samples in zip(order, turns, strict=True):
        given = [decision.speaker for decision in stream.push(samples)]
        if name in team.speakers:
            assert name in given[:15]
            assert set(given[15:]) <= {name, None}
        else:
            assert not any(given[10:])


def test_a_steady_voice_is_embedded_at_fewer_than_two_steps_in_three(readers, monkeypatch):
    team, _, turns = readers
    embed, calls = team.front_end.embed, []
    monkeypatch.setattr(team.front_end, "embed", lambda rows: calls.append(1) or embed(rows))
    steps = len(LiveStream(team).push(turns[0]))
    assert 0 < len(calls) < 2 / 3 * steps
