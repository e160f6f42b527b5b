"""Several channels to one, at the level of the voice in them.

A plain mean halves a voice beside an unused channel and cancels it where one channel is wired the
wrong way round. So channels are summed, with opposed ones turned over, and divided by the number in
use. Both are judged on all the audio up to the end of each step, which keeps the gain steady.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from speakerid.units import Floats

_UNUSED = 0.01
"""A channel with less than this share of the loudest one's power is not in use."""

_OPPOSED = -0.5
"""A channel that correlates less than this with the loudest one is upside down."""


def mix(blocks: Iterable[Floats], step: int) -> Iterator[Floats]:
    """Mix (samples, channels) blocks of whole steps; the last may be shorter than one step."""
    so_far: NDArray[np.float64] | float = 0.0
    for block in blocks:
        channels = np.ascontiguousarray(block.T)
        steps = channels.reshape(len(channels), -1, min(step, len(block))).swapaxes(0, 1)
        centred = steps - steps.mean(axis=2, keepdims=True)
        covariances = np.vecdot(centred[:, :, None], centred[:, None]).astype(np.float64)
        covariances[0] += so_far
        np.cumsum(covariances, axis=0, out=covariances)
        so_far = covariances[-1]
        yield (steps * _weights(covariances)[:, :, None]).sum(axis=1).ravel()


def _weights(covariances: NDArray[np.float64]) -> Floats:
    """A weight for each step and channel, from (steps, channels, channels) covariances."""
    powers = covariances.diagonal(axis1=1, axis2=2)
    top = powers.max(axis=1, keepdims=True)
    with_loudest = covariances[np.arange(len(powers)), powers.argmax(axis=1)]
    in_use = powers >= _UNUSED * top
    signs = np.where(in_use & (with_loudest < _OPPOSED * np.sqrt(powers * top)), -1, 1)
    # The first channel stays upright, or the sum would flip whenever another became the loudest.
    weights: Floats = (signs * signs[:, :1] / in_use.sum(axis=1, keepdims=True)).astype(np.float32)
    return weights
