"""Kaldi's 80 log mel filterbank energies, the input of neural encoders."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from speakerid.features.mfcc import FRAME, FRAMES_PER_STEP, HOP, Framer, power_spectra
from speakerid.units import RATE, Floats

BANDS = 80

_LOWEST = 20
_BINS = 257
_MIRRORED = (FRAME - HOP) // 2 + HOP
"""Samples mirrored before a stream: Kaldi's own, and a hop more so that no frame looks ahead."""
_PREEMPHASIS = np.float32(0.97)
_TINY = np.finfo(np.float32).tiny


@dataclass(frozen=True, eq=False)
class FbankOptions:
    """The options in which toolkits differ: the window, and the top of the last band in hertz."""

    window: Floats
    highest: int


SHERPA_ONNX = FbankOptions((np.hanning(FRAME) ** 0.85).astype(np.float32), 7600)
WESPEAKER = FbankOptions(np.hamming(FRAME).astype(np.float32), RATE // 2)


def _mel(hertz: NDArray[np.float64]) -> NDArray[np.float64]:
    return 1127 * np.log1p(hertz / 700)


@cache
def _triangles(highest: int) -> Floats:
    low, high = _mel(np.array([_LOWEST, highest], float))
    corners = np.linspace(low, high, BANDS + 2)
    bins = _mel(np.linspace(0, RATE / 2, _BINS))
    columns = [np.interp(bins, corners[i : i + 3], [0, 1, 0]) for i in range(BANDS)]
    return np.column_stack(columns).astype(np.float32)


class Filterbanks:
    """The filterbank frames of one stream. Kaldi's floor on the energies is left to the reader."""

    def __init__(self, options: FbankOptions = SHERPA_ONNX) -> None:
        self._options = options
        self._framer = Framer()
        self._begun = False

    def push(self, samples: Floats, cepstra: Floats) -> Floats:
        """The frames of n whole steps, a step to a row: shape (n, 10 * 80)."""
        if len(samples) and not self._begun:
            self._framer.push(samples[:_MIRRORED][::-1])
            self._begun = True
        frames = self._framer.push(samples)
        frames = frames - frames.mean(axis=1, keepdims=True)
        frames[:, 1:] -= _PREEMPHASIS * frames[:, :-1]
        frames[:, 0] *= 1 - _PREEMPHASIS
        energies = power_spectra(frames, self._options.window) @ _triangles(self._options.highest)
        logs: Floats = np.log(np.maximum(energies, _TINY))
        return logs.reshape(-1, FRAMES_PER_STEP * BANDS)
