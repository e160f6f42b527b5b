"""13 MFCCs a frame, block by block.

The values are those of ``python_speech_features.mfcc(samples, winfunc=numpy.hamming)``, and a test
holds them equal. That package is slow and imports SciPy, so the same steps are written here as one
FFT and two products.
"""

from functools import cache

import numpy as np

from speakerid.units import RATE, STEP, Floats

COEFFICIENTS = 13
FRAME = RATE * 25 // 1000
HOP = RATE * 10 // 1000
FRAMES_PER_STEP = STEP // HOP
LEAD_FRAMES = 2
"""Frames at the head of a stream that overlap the silence assumed before it."""

_FFT = 512
_FILTERS = 26
_LIFTER = 22
PREEMPHASIS = np.float32(0.97)
_FLOOR = np.float32(np.finfo(float).eps)
WINDOW = np.hamming(FRAME).astype(np.float32)


@cache
def filterbank() -> Floats:
    """Power spectrum to mel energies, with the frame's whole energy as a last column."""
    top = 2595 * np.log10(1 + RATE / 2 / 700)
    hertz = 700 * (10 ** (np.linspace(0, top, _FILTERS + 2) / 2595) - 1)
    corners = np.floor((_FFT + 1) * hertz / RATE)
    bins = np.arange(_FFT // 2 + 1)
    triangles = [np.interp(bins, corners[i : i + 3], [0, 1, 0]) for i in range(_FILTERS)]
    return (np.column_stack([*triangles, np.ones(len(bins))]) / _FFT).astype(np.float32)


@cache
def cosine_transform() -> Floats:
    """Log mel energies to liftered cepstra, with the log energy in place of the first."""
    order = np.arange(COEFFICIENTS)
    basis = np.cos(np.pi / _FILTERS * np.outer(np.arange(_FILTERS) + 0.5, order))
    transform = np.zeros((_FILTERS + 1, COEFFICIENTS), np.float32)
    lifter = 1 + _LIFTER / 2 * np.sin(np.pi * order / _LIFTER)
    transform[:-1, 1:] = (np.sqrt(2 / _FILTERS) * basis * lifter)[:, 1:]
    transform[-1, 0] = 1
    return transform


class Framer:
    """Cuts a stream into overlapping frames; each whole step gives ``FRAMES_PER_STEP`` of them."""

    def __init__(self) -> None:
        self._pending = np.zeros(LEAD_FRAMES * HOP, np.float32)

    def push(self, samples: Floats) -> Floats:
        """The frames that these samples complete, as an overlapping view of shape (n, FRAME)."""
        joined = np.concatenate([self._pending, samples])
        count = max(0, (len(joined) - FRAME) // HOP + 1)
        self._pending = joined[count * HOP :]
        size = joined.itemsize
        return np.ndarray((count, FRAME), joined.dtype, joined, 0, (HOP * size, size))


def power_spectra(frames: Floats, window: Floats) -> Floats:
    """Squared magnitudes of the windowed frames' 512-point FFT, shape (n, 257)."""
    padded = np.zeros((len(frames), _FFT), np.float32)
    np.multiply(frames, window * _FFT, out=padded[:, :FRAME])
    # Only with a norm does NumPy stay in single precision, which takes half the time.
    parts = np.fft.rfft(padded, norm="forward").view(np.float32)
    np.square(parts, out=parts)
    return parts[:, 0::2] + parts[:, 1::2]


class Cepstra:
    """The MFCCs of one stream of samples."""

    def __init__(self) -> None:
        self._framer = Framer()
        self._last = np.zeros(1, np.float32)

    def push(self, samples: Floats) -> Floats:
        """The frames that these samples complete, shape (n, 13); column 0 is the log energy."""
        joined = np.concatenate([self._last, samples])
        self._last = joined[-1:]
        frames = self._framer.push(joined[1:] - PREEMPHASIS * joined[:-1])
        energies = power_spectra(frames, WINDOW) @ filterbank()
        energies[energies == 0] = _FLOOR
        return np.asarray(np.log(energies) @ cosine_transform())
