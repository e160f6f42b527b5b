"""Removal of a DC offset, which cheap converters add and which hides quiet speech from the VAD."""

import numpy as np

from speakerid.units import STEP, Floats

_NEGLIGIBLE = 2.0**-15
"""An offset below one step of 16-bit audio stays. Even 0.001 moves an MFCC embedding far."""

_MEMORY = 9
"""Steps over which the offset is a median, so that a plosive or a knock does not move it."""

# A tapered mean lets far less of the voice's pitch through than a plain one.
_TAPER = (np.hanning(STEP) / np.hanning(STEP).sum()).astype(np.float32)


class DCBlocker:
    """Subtracts one stream's offset, with no delay and however the steps are batched.

    A high-pass filter would do too, but it rings into digital silence and changes the lowest
    band of every recording.
    """

    def __init__(self) -> None:
        self._means = np.empty(0, np.float32)

    def push(self, samples: Floats) -> Floats:
        """The next whole steps, without the offset."""
        steps = samples.reshape(-1, STEP)
        means = np.vecdot(steps, _TAPER)
        # Digital silence, as in a dropout, tells nothing of the offset and needs to stay silent.
        sounding = (steps != steps[:, :1]).any(axis=1)
        if not len(self._means):
            self._means = means[sounding][:1].repeat(_MEMORY - 1)
        recent = np.concatenate([self._means, means[sounding]])
        self._means = recent[1 - _MEMORY :]
        offsets = np.where(sounding, 0, steps[:, 0])
        if sounding.any() and np.abs(recent).max() >= _NEGLIGIBLE:
            windows = recent[np.arange(len(recent) + 1 - _MEMORY)[:, None] + np.arange(_MEMORY)]
            offsets[sounding] = np.sort(windows)[:, _MEMORY // 2]
        offsets[np.abs(offsets) < _NEGLIGIBLE] = 0
        return (steps - offsets[:, None]).ravel() if offsets.any() else samples
