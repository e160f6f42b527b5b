"""How periodic a sound is, and at what pitch: what speech detection misses in 13 MFCCs."""

from functools import cache

import numpy as np

from speakerid.units import RATE, STEP, Floats

WINDOW = STEP // 2
PITCH_BANDS = 8

_BINS = slice(3, 100)
"""60 to 2,000 Hz, where harmonics are clear and a telephone line keeps most of them."""
_LAGS = np.arange(16, 246, 2)
_BAND_STARTS = np.searchsorted(_LAGS, np.geomspace(_LAGS[0], _LAGS[-1], PITCH_BANDS + 1)[:-1])
_EDGES = np.append(_BAND_STARTS, len(_LAGS))
_TAPER = WINDOW * np.sqrt(np.hanning(WINDOW)).astype(np.float32)
"""Scaled to undo the norm that keeps the FFT in single precision."""
_TINY = np.float32(1e-20)


@cache
def _cosines() -> Floats:
    """Spectrum to autocorrelation, at each lag and lastly at none."""
    hertz = np.fft.rfftfreq(WINDOW, 1 / RATE)[_BINS]
    cosines = np.cos(2 * np.pi * np.outer(hertz, np.append(_LAGS, 0) / RATE))
    return (cosines * np.minimum(hertz / 200, 1)[:, None]).astype(np.float32)


def voicing(windows: Floats) -> Floats:
    """For each window, the highest correlation in each band of pitch from 1,000 down to 65 Hz.

    The correlation is that of the magnitude spectrum, not the power, so that one loud resonance
    does not pass for a pitch.
    """
    magnitudes = np.abs(np.fft.rfft(windows * _TAPER, norm="forward")[:, _BINS])
    peaks: Floats = np.maximum.reduceat(magnitudes @ _cosines(), _EDGES, axis=1)
    return peaks[:, :-1] / (peaks[:, -1:] + _TINY)
