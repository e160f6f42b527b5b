import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from scripts.benchmarks.vad import channels, detect, meeting_shares, share_kept, speech_seconds
from speakerid import demo
from speakerid.audio import read
from speakerid.features.extraction import Extractor, Steps, whole_steps
from speakerid.features.mfcc import Cepstra
from speakerid.features.vad import VAD, WEIGHTS
from speakerid.features.weights import FOLDER
from speakerid.recognition.scoring import LEAST_SPEECH
from speakerid.units import RATE, STEP

TIME = np.arange(5 * RATE) / RATE
HISS = np.random.default_rng(0).standard_normal(len(TIME))
NOTES = 220 * 2 ** (np.array([0, 4, 7, 12, 9, 5, 2, 7, 4, 0]).repeat(RATE // 2) / 12)
SOUNDS = {
    "silence": 0 * TIME,
    "an offset": 1 + 0 * TIME,
    "the last bit": np.round(HISS) / 2**15,
    "white noise": HISS,
    "rumble": signal.lfilter([0.03], [1, -0.999], HISS),
    "bursts of noise": HISS * (TIME % 0.6 < 0.3),
    "throbbing noise": HISS * (1 + np.sin(2 * np.pi * 4 * TIME)),
    "clicks": np.arange(len(TIME)) % 3700 == 0,
    "hum": sum(np.sin(2 * np.pi * 50 * k * TIME) / k for k in range(1, 8)),
    "buzz": signal.sawtooth(2 * np.pi * 120 * TIME),
    "a low tone": np.sin(2 * np.pi * 220 * TIME),
    "a tone": np.sin(2 * np.pi * 440 * TIME),
    "beeps": np.sin(2 * np.pi * 1000 * TIME) * (TIME % 0.5 < 0.25),
    "a sweep": signal.chirp(TIME, 50, 5, 7000, "logarithmic"),
    "a tune": signal.sawtooth(2 * np.pi * NOTES * TIME, 0.8) * np.exp(-6 * (TIME % 0.5)),
    "a chord": sum(np.sin(2 * np.pi * hertz * TIME) for hertz in (262, 330, 392)),
}


@pytest.fixture(scope="module")
def talk():
    return read(str(demo.enrolment("ada")))[: 100 * STEP]


@pytest.mark.parametrize("name", SOUNDS)
def test_no_speech_is_found_in(name):
    assert not detect(np.asarray(0.1 * SOUNDS[name], np.float32)).any()


def test_speech_is_kept_in_unseen_rooms_and_lines(data):
    paths = sorted(data.glob("librispeech/same-chapter/*/*.flac"))[::8]
    clips = [read(str(path)) for path in paths]
    shares = {name: share_kept(clips, channel) for name, channel in channels(data)}
    assert min(shares.values()) >= 0.9, shares


def test_far_field_meetings_are_heard(data):
    inside, outside = meeting_shares(data)
    assert inside > 0.7
    assert outside < 0.1


def test_trimmed_digits_at_8_khz_hold_enough_speech(data):
    assert np.mean(speech_seconds(data, "fsdd/*_[0-4].wav") >= LEAST_SPEECH) > 0.9


def test_most_unseen_noises_hold_no_speech(data):
    seconds = speech_seconds(data, "noise/*-[34]-*.ogg")
    assert len(seconds) == 20
    assert np.count_nonzero(seconds) <= 3
    assert seconds.sum() < 4


@pytest.mark.parametrize("gain", [1e-4, 0.01, 100])
def test_gain_changes_nothing(talk, gain):
    assert detect(talk).mean() > 0.5
    np.testing.assert_array_equal(detect(talk * np.float32(gain)), detect(talk))


def test_flags_begin_and_end_with_the_voice(talk):
    first = np.flatnonzero(np.abs(talk) > 0.2 * np.abs(talk).max())[0]
    samples = np.pad(talk[first : first + 10 * STEP], 20 * STEP)
    flagged = np.flatnonzero(detect(samples + np.float32(1e-3 * HISS)))
    assert 20 <= flagged[0] <= 21
    assert flagged[-1] <= 30


@settings(derandomize=True, deadline=None, max_examples=25)
@given(cuts=st.lists(st.integers(0, 100), max_size=30))
def test_flags_do_not_depend_on_the_cut(talk, cuts):
    cepstra, detector = Cepstra(), VAD()
    parts = np.split(talk, STEP * np.sort([0, *cuts]))
    flags = [detector.push(part, cepstra.push(part)) for part in parts]
    np.testing.assert_array_equal(np.concatenate(flags), detect(talk))


def test_the_weights_stay_small():
    assert (FOLDER / f"{WEIGHTS.name}.safetensors").stat().st_size < 150_000


def test_clear_words_are_speech(data):
    assert np.mean(speech_seconds(data, "voices/words/test/*/*") < LEAST_SPEECH) <= 0.04


@pytest.mark.parametrize(
    ("flagged", "kept"),
    [([5], [5]), ([3, 7], [3, 7]), ([5, 6], [3, 4, 5, 6, 7]), ([0, 1], [0, 1, 2])],
)
@pytest.mark.parametrize("batch", [1, 4, 10])
def test_only_two_flags_in_a_row_get_margins(talk, monkeypatch, flagged, kept, batch):
    flags = iter(np.isin(np.arange(10), flagged))
    monkeypatch.setattr(VAD, "push", lambda _, x, __: np.fromiter(flags, bool, len(x) // STEP))
    extractor, sound = Extractor(None), talk[: 10 * STEP] + np.float32(1e-3 * HISS[: 10 * STEP])
    steps = [*map(extractor.push, whole_steps([sound], batch)), *extractor.finish()]
    assert np.flatnonzero(Steps.join(steps).speech).tolist() == kept
