"""The first and second differences of MFCC frames, by ``python_speech_features``."""

from collections.abc import Iterable, Iterator

import numpy as np
from python_speech_features import delta

from speakerid.features.mfcc import COEFFICIENTS
from speakerid.units import Floats

WIDTH = 2
"""Frames on each side of the regression, as in HTK and Kaldi."""

_CONTEXT = 2 * WIDTH


def with_deltas(batches: Iterable[Floats]) -> Iterator[Floats]:
    """The frames of one stream, shape (n, 39), as if the differences were taken of all at once.

    A frame waits for those after it, so the batches that come out are not those that go in.
    """
    held, given = np.empty((0, COEFFICIENTS), np.float32), 0
    for batch in batches:
        held = np.concatenate([held, batch])
        if len(held) > 2 * _CONTEXT:
            yield _extended(held)[given:-_CONTEXT]
            held, given = held[-2 * _CONTEXT :], _CONTEXT
    if len(held):
        yield _extended(held)[given:]


def _extended(frames: Floats) -> Floats:
    first = _differences(frames)
    return np.hstack([frames, first, _differences(first)])


def _differences(frames: Floats) -> Floats:
    """``delta(frames, WIDTH)``. It loops over rows, so it gets the contexts side by side."""
    padded = np.pad(frames, ((WIDTH, WIDTH), (0, 0)), "edge")
    contexts = np.stack([padded[at : at + len(frames)].ravel() for at in range(2 * WIDTH + 1)])
    return np.asarray(delta(contexts, WIDTH)[WIDTH].reshape(frames.shape), np.float32)
