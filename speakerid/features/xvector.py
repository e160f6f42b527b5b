"""The built-in front end: a small causal network over MFCCs, pooled into an embedding.

It is an x-vector network (Snyder et al., 2018) whose pooled statistics are sums. Each step is
encoded once, and any window of steps then costs a sum and one product.
``scripts/learning/xvector.py`` learns the weights.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from speakerid.errors import InputError, ModelError
from speakerid.features.convolution import Convolution, LayerShape
from speakerid.features.mfcc import COEFFICIENTS, FRAME, FRAMES_PER_STEP, HOP
from speakerid.features.weights import Weights, load_weights
from speakerid.units import RATE, Floats

WEIGHTS = Weights("voice-1", "b46a6ef238c604633808f535bf536c58b50e17731e470b072b7491d3deea5fdf")
"""The weights that a new model gets."""
FRAMING = {
    "rate": str(RATE),
    "frame": str(FRAME),
    "hop": str(HOP),
    "coefficients": str(COEFFICIENTS),
}

LAYERS = (LayerShape(6, 2, 1), LayerShape(3, 1, 1), LayerShape(3, 1, 2), LayerShape(1, 1, 1))
LARGEST_RISE = 3.0
"""Limit on the change of log energy between frames, which has none next to digital silence."""
VARIANCE_FLOOR = 1e-3

_POINTS = FRAMES_PER_STEP // LAYERS[0].stride
_MEAN = np.full(_POINTS, 1 / _POINTS, np.float32)


class MfccFrontEnd:
    """Embeddings from 13 MFCCs a frame."""

    live_leniency, live_hold = 0.0, 1.0

    def __init__(self, settings: Mapping[str, str], encoder: str | None) -> None:
        if encoder is not None:
            raise InputError(
                "The MFCC front end uses no encoder: leave it out, "
                "or start a new model with --features neural."
            )
        self._settings = dict(
            settings or {"weights": WEIGHTS.name, "sha256": WEIGHTS.sha256, **FRAMING}
        )
        if (
            self._settings.keys() != {"weights", "sha256", *FRAMING}
            or not FRAMING.items() <= self._settings.items()
        ):
            raise ModelError(
                "The model was made with MFCC settings that this release does not have: "
                "use the release that made it, or enrol its speakers in a new model."
            )
        self._weights = Weights(self._settings["weights"], self._settings["sha256"])

    @property
    def settings(self) -> Mapping[str, str]:
        """The name and hash of the weights, and how the MFCCs are framed."""
        return self._settings

    def start(self) -> "FrameLayers":
        """Begin a stream."""
        return FrameLayers(load_weights(self._weights))

    def embed(self, windows: Sequence[Floats]) -> Floats:
        """A unit vector for each window, which is the rows of one or more steps of speech."""
        weights = load_weights(self._weights)
        moments = np.empty((len(windows), len(weights["vector.weight"])), np.float32)
        for row, window in zip(moments, windows, strict=True):
            np.divide(window.sum(axis=0, dtype=np.float32), len(window), out=row)
        width = moments.shape[1] // 2
        mean, spread = moments[:, :width], moments[:, width:]
        np.sqrt(np.maximum(spread - mean * mean, 0) + VARIANCE_FLOOR, out=spread)
        # A matrix product first copies the weights, which a stream's two windows do not repay.
        product = np.vecmat if len(windows) <= 2 else np.matmul
        vectors: Floats = product(moments, weights["vector.weight"]) + weights["vector.bias"]
        vectors /= np.sqrt(np.square(vectors).sum(axis=1, keepdims=True))
        return vectors


class FrameLayers:
    """The network's memory of one stream, which reaches back less than two steps."""

    def __init__(self, weights: Mapping[str, Floats]) -> None:
        self._first, *self._rest = (
            Convolution(shape, weights[f"layer{index}.weight"], weights[f"layer{index}.bias"])
            for index, shape in enumerate(LAYERS)
        )
        self._top = Convolution(LayerShape(1, 1, 1), weights["top.weight"], weights["top.bias"])
        self._width = len(weights["top.bias"])
        self._energy: Floats | None = None

    def push(self, samples: Floats, cepstra: Floats) -> Floats:
        """For each step, the mean of the last layer's outputs and the mean of their squares."""
        rows = np.empty((len(cepstra) // FRAMES_PER_STEP, 2 * self._width), np.float32)
        if len(rows):
            hidden = self._first.push(self._without_gain(cepstra))
            for layer in self._rest:
                hidden += layer.push(hidden)
            top = self._top.push(hidden).reshape(-1, _POINTS, self._width)
            np.matmul(_MEAN, top, out=rows[:, : self._width])
            np.matmul(_MEAN, np.square(top, out=top), out=rows[:, self._width :])
        return rows

    def _without_gain(self, cepstra: Floats) -> Floats:
        """The frames with their log energy replaced by its change since the frame before."""
        frames = cepstra.astype(np.float32)
        rise = frames[:, 0]
        rise[1:] -= cepstra[:-1, 0]
        rise[:1] -= cepstra[:1, 0] if self._energy is None else self._energy
        np.minimum(np.maximum(rise, -LARGEST_RISE), LARGEST_RISE, out=rise)
        self._energy = cepstra[-1:, 0].copy()
        return frames
