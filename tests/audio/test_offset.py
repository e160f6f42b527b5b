import numpy as np
import pytest

from speakerid import Recognizer
from speakerid.audio import find_audio, read
from speakerid.audio.offset import DCBlocker
from speakerid.units import RATE, STEP


@pytest.fixture(scope="module")
def speech(voices):
    return read(voices / "ada.wav")[: 100 * STEP]


@pytest.mark.parametrize("offset", [0.001, 0.05, -0.3])
def test_an_offset_goes_and_the_speech_stays(speech, offset):
    np.testing.assert_allclose(DCBlocker().push(speech + np.float32(offset)), speech, atol=3e-4)


def test_the_batches_make_no_difference(speech):
    samples, blocker = speech + np.float32(0.05), DCBlocker()
    steps = [blocker.push(step) for step in samples.reshape(-1, STEP)]
    np.testing.assert_array_equal(np.concatenate(steps), DCBlocker().push(samples))


@pytest.mark.parametrize("level", [0, 0.05])
def test_a_dropout_stays_digital_silence_and_does_not_upset_what_follows(speech, level):
    samples = speech + np.float32(0.05)
    samples[: 10 * STEP] = samples[30 * STEP : 50 * STEP] = level
    steps = DCBlocker().push(samples).reshape(-1, STEP)
    assert not steps[:10].any() and not steps[30:50].any()
    np.testing.assert_allclose(steps[50:].ravel(), speech[50 * STEP :], atol=3e-4)


def test_an_offset_changes_no_verdict(demo_model, voices):
    team = Recognizer.load(demo_model)
    for samples in map(read, find_audio(voices / "test")):
        plain, shifted = (team.identify(samples + offset, RATE) for offset in (0, 0.05))
        assert (shifted.speaker, shifted.speech_seconds) == (plain.speaker, plain.speech_seconds)
        assert shifted.score == pytest.approx(plain.score, abs=0.02)
    plain, shifted = (list(team.stream([samples + offset])) for offset in (0, 0.05))
    assert [one.status for one in shifted] == [one.status for one in plain]
