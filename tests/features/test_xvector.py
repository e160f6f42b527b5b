import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scripts.learning.augment import Channel
from speakerid.audio import read
from speakerid.errors import InputError, ModelError
from speakerid.features.extraction import embed_clip, unit
from speakerid.features.frontend import open_front_end
from speakerid.features.mfcc import Cepstra
from speakerid.features.xvector import MfccFrontEnd
from speakerid.units import RATE, STEP

FRONT_END = MfccFrontEnd({}, None)
STEPS = 30


@pytest.fixture(scope="module")
def speech(voices):
    return read(str(voices / "ada.wav"))[: STEPS * STEP]


def rows_of(*blocks):
    cepstra, encoder = Cepstra(), FRONT_END.start()
    return np.concatenate([encoder.push(block, cepstra.push(block)) for block in blocks])


def vector_of(samples):
    return FRONT_END.embed([rows_of(samples)])[0]


def accuracy(data, part, channel):
    """By cosine alone, among the speakers on whom no choice was made.

    The tests' limits lie a little under what the shipped weights reach, to catch a decline.
    """

    def vectors(folder):
        paths = sorted(folder.glob("*.flac"))
        return [embed_clip(FRONT_END, [channel(read(str(path)))]).vector for path in paths]

    root = data / "librispeech"
    names = sorted(path.name for path in root.glob("enroll/*/"))[1::2]
    means = unit(np.array([np.mean(vectors(root / "enroll" / name), axis=0) for name in names]))
    return np.mean(
        [
            vector is not None and names[np.argmax(means @ vector)] == name
            for name in names
            for vector in vectors(root / part / name)
        ]
    )


@pytest.mark.parametrize(("part", "least"), [("same-chapter", 0.98), ("other-chapter", 0.78)])
def test_new_voices_are_told_apart(data, part, least):
    assert accuracy(data, part, Channel()) >= least


def test_voices_that_share_a_noisy_room_are_told_apart(data):
    room = read(str(data / "rooms" / "Hotel_Room_1_XY_Balloon.flac"))
    noise = np.random.default_rng(0).standard_normal(10 * RATE, np.float32)
    assert accuracy(data, "same-chapter", Channel(room=room, noise=noise)) >= 0.83


@pytest.mark.parametrize("channel", [Channel(band=(300, 3400, 4)), Channel(narrow=True)])
def test_voices_that_share_a_telephone_line_are_told_apart(data, channel):
    assert accuracy(data, "same-chapter", channel) >= 0.9


def test_each_window_gets_its_own_unit_vector(speech):
    rows = rows_of(speech)
    windows = [rows[5:6], rows[:20], rows]
    vectors = FRONT_END.embed(windows)
    assert len(rows) == STEPS
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(vectors, [FRONT_END.embed([one])[0] for one in windows], atol=1e-5)
    np.testing.assert_array_equal(rows, rows_of(speech))


@settings(derandomize=True, deadline=None, max_examples=30)
@given(cuts=st.lists(st.integers(0, STEPS), max_size=STEPS))
def test_rows_do_not_depend_on_the_cut_into_blocks(speech, cuts):
    blocks = np.split(speech, [STEP * cut for cut in sorted(cuts)])
    np.testing.assert_allclose(rows_of(*blocks), rows_of(speech), rtol=1e-3, atol=1e-3)


def test_an_earlier_sound_is_forgotten_within_three_steps(speech):
    noise = np.random.default_rng(0).standard_normal(RATE, np.float32)
    after_noise = rows_of(noise, speech)[-STEPS:]
    np.testing.assert_allclose(after_noise[3:], rows_of(speech)[3:], rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("gain", [1e-4, 0.1, 32768])
def test_gain_does_not_move_the_vector(speech, gain):
    assert vector_of(speech * np.float32(gain)) @ vector_of(speech) > 0.9999


def test_pauses_of_digital_silence_leave_the_voice_as_it_is(speech):
    steps = speech.reshape(-1, STEP).copy()
    power = np.square(steps).mean(axis=1)
    loud = power > np.quantile(power, 0.2)
    steps[~loud] = 0
    gated, whole = FRONT_END.embed([rows_of(steps.ravel())[loud], rows_of(speech)[loud]])
    assert gated @ whole > 0.9


@pytest.mark.parametrize(
    "period", [[0], [1], [1, -1], [1] + [0] * 799, [1] * 80 + [-1] * 80, [1e-20, 0, 0, 0]]
)
@pytest.mark.parametrize("steps", [1, 50])
def test_sounds_that_no_voice_makes_still_give_a_unit_vector(period, steps):
    vector = vector_of(np.resize(np.float32(period), steps * STEP))
    assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-5)


def test_stored_settings_and_a_pickle_give_the_same_front_end(speech):
    rows = rows_of(speech)
    twin = pickle.loads(pickle.dumps(open_front_end("mfcc", FRONT_END.settings, None)))
    np.testing.assert_array_equal(twin.embed([rows]), FRONT_END.embed([rows]))


@pytest.mark.parametrize("change", [{"hop": "80"}, {"dither": "1"}])
def test_settings_of_another_release_are_refused(change):
    with pytest.raises(ModelError, match="this release"):
        MfccFrontEnd({**FRONT_END.settings, **change}, None)


@pytest.mark.parametrize("change", [{"weights": "voice-2"}, {"sha256": 64 * "0"}])
def test_weights_are_loaded_by_the_name_and_hash_that_the_model_holds(change):
    with pytest.raises(ModelError, match="needs the weights"):
        MfccFrontEnd({**FRONT_END.settings, **change}, None).start()


def test_an_encoder_is_refused():
    with pytest.raises(InputError, match="no encoder"):
        MfccFrontEnd({}, "campplus.onnx")


def test_the_front_end_loads_no_heavy_library():
    code = (
        "import sys; from speakerid.features.xvector import MfccFrontEnd; "
        "MfccFrontEnd({}, None).start(); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "safetensors" in modules
    assert not {"scipy", "sklearn", "numba", "torch", "librosa"} & set(modules)
