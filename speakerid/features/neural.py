"""Embeddings from a neural speaker encoder in sherpa-onnx's format, run by ONNX Runtime."""

import os
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from speakerid.errors import ModelError
from speakerid.features.encoders import EncoderError, default_place, find_encoder, read_encoder
from speakerid.features.fbank import BANDS, SHERPA_ONNX, WESPEAKER, Filterbanks
from speakerid.parallel import thread_count, thread_map
from speakerid.units import RATE, Floats

_FRAMEWORKS = ("3d-speaker", "wespeaker")
_BATCH_STEPS = 100
"""Larger batches are no faster, and memory follows the batch."""

_KALDI_FLOOR = float(np.log(np.finfo(np.float32).eps))
_LOG_INT16_POWER = float(2 * np.log(2**15))
_LEAST_PEAK = 2.0
"""Quieter windows are raised to this log energy, or Kaldi's floor would cut into the voice."""

_running = threading.BoundedSemaphore(thread_count())
"""Callers may be one a core already; this keeps the batches in memory to that number."""
_loading = threading.Lock()


class NeuralFrontEnd:
    """An encoder, known by its place and hash. A stored one is not opened until audio comes.

    The setting ``fbank`` is "wespeaker" for the features of WeSpeaker's own code. Without it they
    are sherpa-onnx's, as in every model of format 1, whoever made its encoder.
    """

    refresh = 3

    def __init__(self, settings: Mapping[str, str], encoder: str | None) -> None:
        if settings and not {"encoder", "sha256"} <= settings.keys():
            raise ModelError("The model does not say which encoder made it: enrol again.")
        if settings.get("fbank", "wespeaker") != "wespeaker":
            raise ModelError("The model needs features that this release lacks: upgrade speakerid.")
        self._settings = dict(settings)
        if settings and encoder is None:
            return
        file = read_encoder(default_place() if encoder is None else encoder, settings.get("sha256"))
        self._settings |= {"encoder": file.place, "sha256": file.sha256}
        # A wrong file should show before anyone speaks into a microphone.
        network = self._network()
        if not settings and network.metadata["framework"] == "wespeaker":
            self._settings["fbank"] = "wespeaker"

    @property
    def settings(self) -> Mapping[str, str]:
        """The encoder's place and SHA-256, and the features if they are not sherpa-onnx's."""
        return dict(self._settings)

    def start(self) -> Filterbanks:
        """Begin a stream."""
        self._network()
        return Filterbanks(WESPEAKER if "fbank" in self._settings else SHERPA_ONNX)

    def embed(self, windows: Sequence[Floats]) -> Floats:
        """A unit vector for each window of filterbank rows."""
        network = self._network()
        vectors = np.empty((len(windows), network.size), np.float32)

        def run(batch: list[int]) -> Floats:
            with _running:
                return network.run(self._input(np.stack([windows[i] for i in batch]), network))

        batches = list(_batches(windows))
        results = thread_map(run, batches, thread_count() if len(batches) > 1 else 1)
        for batch, result in zip(batches, results, strict=True):
            vectors[batch] = result
        return vectors

    def _input(self, windows: Floats, network: "_Network") -> Floats:
        """Windows of one length as the encoder was trained to get them: [batch, frames, 80]."""
        wespeaker = "fbank" in self._settings
        gain = _LOG_INT16_POWER * (wespeaker or network.metadata.get("normalize_samples") == "0")
        # A step's first frame is centred before it; without it, a window begins where Kaldi's does.
        frames = windows.reshape(len(windows), -1, BANDS)[:, 1:]
        boost = np.maximum(_LEAST_PEAK - frames.max(axis=(1, 2), keepdims=True), 0)
        frames = np.maximum(frames + (boost + gain), _KALDI_FLOOR)
        if wespeaker or network.metadata.get("feature_normalize_type") == "global-mean":
            frames -= frames.mean(axis=1, keepdims=True)
        return np.asarray(frames)

    def _network(self) -> "_Network":
        with _loading:
            return _load(self._settings["encoder"], self._settings["sha256"])


def _batches(windows: Sequence[Floats]) -> Iterator[list[int]]:
    """Indices of windows of one length: padding would change an encoder's pooled statistics."""
    by_length = defaultdict(list)
    for index, window in enumerate(windows):
        by_length[len(window)].append(index)
    for length, indices in by_length.items():
        size = max(1, _BATCH_STEPS // length)
        yield from (indices[first : first + size] for first in range(0, len(indices), size))


class _Network:
    """A loaded encoder."""

    def __init__(self, place: str, content: bytes) -> None:
        self._place = place
        self._session = _open_session(place, content)
        self.metadata = metadata = self._session.get_modelmeta().custom_metadata_map
        inputs = self._session.get_inputs()
        if reason := _objection(metadata, [entry.shape for entry in inputs]):
            raise _unusable(place, reason)
        self.size = int(metadata["output_dim"])
        self._input = inputs[0].name
        self._batched = inputs[0].shape[0] != 1

    def run(self, frames: Floats) -> Floats:
        """Unit vectors for windows of one length."""
        parts = [frames] if self._batched else np.split(frames, len(frames))
        try:
            outputs = [self._session.run(None, {self._input: part})[0] for part in parts]
            vectors = np.concatenate(outputs).reshape(len(frames), self.size)
        except Exception as error:  # ONNX Runtime's errors share no base.
            raise _unusable(self._place, f"it fails on {frames.shape[1]} frames") from error
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        if not (np.isfinite(lengths) & (lengths > 0)).all():
            raise _unusable(self._place, "it gives vectors that are zero or not finite")
        return np.asarray(vectors / lengths, np.float32)


@lru_cache(maxsize=2)
def _load(place: str, sha256: str) -> _Network:
    """One network a process, so that a front end stays two strings and pickles as such."""
    return _Network(place, find_encoder(place, sha256).content)


def _open_session(place: str, content: bytes) -> Any:
    # ONNX Runtime reports to its maker unless told otherwise before it is imported.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime as runtime

    runtime.disable_telemetry_events()
    options = runtime.SessionOptions()
    # An encoder is hundreds of small layers, so cores are better spent on separate windows.
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        return runtime.InferenceSession(
            content, options, providers=["CPUExecutionProvider"], enable_fallback=False
        )
    except Exception as error:
        raise _unusable(place, "ONNX Runtime cannot load it") from error


def _objection(metadata: Mapping[str, str], shapes: list[list[int | str | None]]) -> str | None:
    """Why our filterbanks would be the wrong input for this network, if they would."""
    if "framework" not in metadata or not metadata.get("output_dim", "").isdecimal():
        return "it lacks the metadata that describes its input and output"
    if metadata["framework"] not in _FRAMEWORKS:
        return f"it needs the features of the framework {metadata['framework']!r}"
    if metadata.get("sample_rate") != str(RATE):
        return f"it is not made for {RATE} Hz audio"
    if metadata.get("feature_normalize_type", "") not in ("", "global-mean"):
        return f"it needs the normalisation {metadata['feature_normalize_type']!r}"
    if [len(shape) for shape in shapes] != [3] or shapes[0][2] != BANDS:
        return f"its input is not [batch, frames, {BANDS}]"
    return None


def _unusable(place: str, reason: str) -> EncoderError:
    return EncoderError(
        f"{place} cannot serve as the encoder, as {reason}",
        "give --encoder a 3D-Speaker or WeSpeaker model exported for sherpa-onnx",
    )
