import hashlib
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speakerid.audio import read
from speakerid.errors import ModelError
from speakerid.features.encoders import MAX_ENCODER_BYTES, read_encoder
from speakerid.features.fbank import Filterbanks
from speakerid.features.neural import NeuralFrontEnd
from speakerid.features.runtime import OnnxNetwork
from speakerid.units import RATE, STEP


@pytest.fixture(scope="module")
def front_end(encoder):
    return NeuralFrontEnd({}, str(encoder))


@pytest.fixture(scope="module")
def talks(data):
    """Six seconds of each of three speakers."""
    folders = sorted(data.glob("librispeech/enroll/*/"))[:3]
    clips = [[read(str(path)) for path in sorted(folder.glob("*.flac"))] for folder in folders]
    return [np.concatenate(parts)[: 6 * RATE] for parts in clips]


@pytest.fixture
def edited(encoder, tmp_path):
    """edited(old, new) is a copy of the encoder with bytes replaced by as many others."""

    def edit(old, new):
        content = encoder.read_bytes()
        assert old in content
        (tmp_path / "edited.onnx").write_bytes(content.replace(old, new))
        return tmp_path / "edited.onnx"

    return edit


def rows_of(samples):
    return Filterbanks().push(samples, None)


def cosines_with_sherpa(path, clips, stored=None):
    sherpa = pytest.importorskip("sherpa_onnx")
    peer = sherpa.SpeakerEmbeddingExtractor(sherpa.SpeakerEmbeddingExtractorConfig(model=str(path)))
    front_end = NeuralFrontEnd(stored or {}, str(path))
    ours = front_end.embed([front_end.start().push(clip, None) for clip in clips])
    for clip, vector in zip(clips, ours, strict=True):
        stream = peer.create_stream()
        stream.accept_waveform(RATE, clip)
        stream.input_finished()
        theirs = np.array(peer.compute(stream))
        yield vector @ theirs / np.linalg.norm(theirs)


def test_vectors_match_sherpa_onnx(encoder, talks):
    clips = [talk[: seconds * RATE] for talk in talks for seconds in (2, 4, 6)]
    assert min(cosines_with_sherpa(encoder, clips)) >= 0.99


def test_vectors_match_at_other_lengths_once_its_runtime_pools_rightly(edited, talks):
    # The pools have no padding, so this changes nothing but the fault of older runtimes.
    path = edited(b"count_include_pad\x18\x01", b"count_include_pad\x18\x00")
    clips = [talk[: steps * STEP] for talk in talks for steps in (21, 30, 47)]
    assert min(cosines_with_sherpa(path, clips)) >= 0.99


def test_our_runtime_pools_a_part_segment_rightly(encoder, edited):
    path = edited(b"count_include_pad\x18\x01", b"count_include_pad\x18\x00")
    window = np.random.default_rng(0).normal(size=(1, 209, 80)).astype(np.float32)
    ours, expected = (OnnxNetwork(read_encoder(str(one))).run(window) for one in (encoder, path))
    np.testing.assert_allclose(ours, expected, atol=1e-4)


def wespeaker_embedding(path, samples):
    """What WeSpeaker's infer_onnx.py computes, with Kaldi's features from another library."""
    kaldi = pytest.importorskip("kaldi_native_fbank")
    options = kaldi.FbankOptions()
    options.frame_opts.dither, options.frame_opts.window_type = 0, "hamming"
    options.mel_opts.num_bins = 80
    bank = kaldi.OnlineFbank(options)
    bank.accept_waveform(RATE, samples * 2**15)
    frames = np.array([bank.get_frame(index) for index in range(bank.num_frames_ready)])
    return OnnxNetwork(read_encoder(path)).run((frames - frames.mean(axis=0))[None])[0]


@pytest.fixture(scope="module")
def wespeaker(encoder, tmp_path_factory):
    """CAM++ with the metadata that sherpa-onnx gives WeSpeaker's models."""
    model, path = onnx.load(encoder), tmp_path_factory.mktemp("wespeaker") / "encoder.onnx"
    metadata = {"framework": "wespeaker", "sample_rate": "16000", "output_dim": "192"}
    onnx.helper.set_model_props(model, metadata | {"normalize_samples": "0", "language": "English"})
    onnx.save(model, path)
    return str(path)


def test_a_wespeaker_encoder_gets_its_makers_features(wespeaker, talks):
    front_end = NeuralFrontEnd(NeuralFrontEnd({}, wespeaker).settings, None)
    rows = front_end.start().push(talks[1], None)
    # A window from the second step begins with the frame at sample 1480.
    theirs = wespeaker_embedding(wespeaker, talks[1][1480:])
    assert front_end.embed([rows[1:]])[0] @ theirs / np.linalg.norm(theirs) > 0.9999


def test_a_format_1_model_keeps_the_features_that_its_embeddings_had(wespeaker, talks):
    stored = {"encoder": wespeaker, "sha256": read_encoder(wespeaker).sha256}
    for place in (None, wespeaker):
        assert NeuralFrontEnd(stored, place).settings == stored
    assert min(cosines_with_sherpa(wespeaker, [talks[0][: 4 * RATE]], stored)) >= 0.99


@settings(derandomize=True, deadline=None, max_examples=15)
@given(cuts=st.lists(st.integers(0, 20), max_size=5))
def test_rows_do_not_depend_on_the_cut(talks, cuts):
    samples, stream = talks[0][: 20 * STEP], Filterbanks()
    parts = [stream.push(part, None) for part in np.split(samples, STEP * np.sort([0, *cuts]))]
    np.testing.assert_allclose(np.concatenate(parts), rows_of(samples), atol=1e-3)


def test_windows_of_any_length_keep_their_order_in_batches_and_threads(front_end, talks):
    rows = rows_of(talks[0])
    windows = [rows[start : start + size] for start in range(7) for size in (1, 2, 20)]
    with ThreadPoolExecutor(3) as pool:
        singly = np.concatenate(list(pool.map(lambda window: front_end.embed([window]), windows)))
    np.testing.assert_allclose(front_end.embed(windows), singly, atol=1e-4)
    np.testing.assert_allclose(np.linalg.norm(singly, axis=1), 1, atol=1e-5)
    assert front_end.embed([]).shape == (0, 192)


def test_a_quiet_recording_gives_the_same_vector(front_end, talks):
    loud, quiet = front_end.embed([rows_of(talks[0] * np.float32(gain)) for gain in (1, 0.001)])
    assert loud @ quiet > 0.98


def test_digital_silence_gives_a_finite_vector(front_end):
    assert np.isfinite(front_end.embed([rows_of(np.zeros(RATE, np.float32))])).all()


def test_a_front_end_pickles_without_its_network(front_end, talks):
    pickled, windows = pickle.dumps(front_end), [rows_of(talks[0])[:5]]
    assert len(pickled) < 1000
    np.testing.assert_array_equal(pickle.loads(pickled).embed(windows), front_end.embed(windows))


def test_settings_hold_the_absolute_place_and_the_hash(encoder, monkeypatch):
    monkeypatch.chdir(encoder.parent)
    digest = hashlib.sha256(encoder.read_bytes()).hexdigest()
    assert NeuralFrontEnd({}, encoder.name).settings == {"encoder": str(encoder), "sha256": digest}


def test_a_moved_encoder_is_missed_only_when_audio_comes(front_end, encoder, tmp_path):
    stored = {**front_end.settings, "encoder": str(tmp_path / "gone.onnx")}
    orphan = NeuralFrontEnd(stored, None)
    assert orphan.settings == stored
    with pytest.raises(ModelError, match=r"gone\.onnx.*--encoder"):
        orphan.start()
    assert NeuralFrontEnd(stored, str(encoder)).settings == front_end.settings


def test_another_encoder_is_refused_by_its_hash(front_end, edited):
    other = str(edited(b"Chinese-English", b"English-Chinese"))
    with pytest.raises(ModelError, match="another encoder"):
        NeuralFrontEnd(front_end.settings, other)
    with pytest.raises(ModelError, match="another encoder"):
        NeuralFrontEnd({**front_end.settings, "encoder": other}, None).start()


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (b"\x0a3d-speaker", b"\x0anemo-large", "framework 'nemo-large'"),
        (b"\x0516000", b"\x0548000", "16000 Hz"),
        (b"global-mean", b"per_feature", "normalisation 'per_feature'"),
        (b"output_dim", b"output_xyz", "lacks the metadata"),
        (b"AveragePool", b"UnknownPool", "cannot load"),
    ],
)
def test_an_unsuitable_encoder_is_refused_with_the_reason(edited, capfd, old, new, reason):
    with pytest.raises(ModelError, match=reason):
        NeuralFrontEnd({}, str(edited(old, new)))
    assert capfd.readouterr() == ("", "")


def test_what_is_no_encoder_is_refused(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "text").write_text("version https://git-lfs.github.com/spec/v1")
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(MAX_ENCODER_BYTES + 1)
    reasons = {"empty": "cannot load", "text": "cannot load", "huge": "limit", "": "no encoder"}
    for name, reason in reasons.items():
        with pytest.raises(ModelError, match=reason):
            NeuralFrontEnd({}, str(tmp_path / name))


@pytest.mark.parametrize("place", ["hf://", "hf://a/b", "hf://a//c", "hf://a/b/../../c"])
def test_a_malformed_hub_place_is_explained(place):
    with pytest.raises(ModelError, match="OWNER/REPO/FILE"):
        NeuralFrontEnd({}, place)
