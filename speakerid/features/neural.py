"""Embeddings from a neural speaker encoder in sherpa-onnx's format."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import lru_cache

import numpy as np

from speakerid.errors import ModelError
from speakerid.features.campplus.compiled import CompiledNetwork, cached, compiled
from speakerid.features.encoders import default_place, find_encoder, read_encoder
from speakerid.features.fbank import BANDS, SHERPA_ONNX, WESPEAKER, Filterbanks
from speakerid.features.runtime import OnnxNetwork, unusable
from speakerid.parallel import thread_count, thread_map
from speakerid.units import Floats

Network = CompiledNetwork | OnnxNetwork

_BATCH_STEPS = 100
"""Larger batches are no faster, and memory follows the batch."""

_KALDI_FLOOR = float(np.log(np.finfo(np.float32).eps))
_LOG_INT16_POWER = float(2 * np.log(2**15))
_LEAST_PEAK = 2.0
"""Quieter windows are raised to this log energy, or Kaldi's floor would cut into the voice."""

_running = threading.BoundedSemaphore(thread_count())
"""Callers may be one a core already; this keeps their threads' batches in memory to that number.

A lone batch, such as a clip's or a live window's, starts no thread and never waits.
"""
_loading = threading.Lock()


class NeuralFrontEnd:
    """An encoder, known by its place and hash. A stored one is not opened until audio comes.

    The setting ``fbank`` is "wespeaker" for the features of WeSpeaker's own code. Without it they
    are sherpa-onnx's, as in every model of format 1, whoever made its encoder.
    """

    live_leniency, live_hold = -0.75, 0.0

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
        vectors = np.empty((len(windows), int(network.metadata["output_dim"])), np.float32)

        batches = list(_batches(windows))

        def run(batch: list[int]) -> Floats:
            with _running if len(batches) > 1 else nullcontext():
                return network.run(self._input(np.stack([windows[i] for i in batch]), network))

        for batch, result in zip(batches, thread_map(run, batches), strict=True):
            vectors[batch] = result
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        if not (np.isfinite(lengths) & (lengths > 0)).all():
            raise unusable(
                self._settings["encoder"], "it gives vectors that are zero or not finite"
            )
        return np.asarray(vectors / lengths)

    def _input(self, windows: Floats, network: Network) -> Floats:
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

    def _network(self) -> Network:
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


@lru_cache(maxsize=2)
def _load(place: str, sha256: str) -> Network:
    """One network a process, so that a front end stays a few strings and pickles as such."""
    with ThreadPoolExecutor(1) as pool:  # Hashing the file takes as long as loading its code.
        ready = pool.submit(cached, sha256)
        file = find_encoder(place, sha256)
    return ready.result() or compiled(file) or OnnxNetwork(file)
