"""What rooms, telephones and noise do to a whole clip. Each keeps the clip's length."""

import numpy as np
from scipy import signal

from speakerid.units import RATE, Floats


def reverberate(samples: Floats, response: Floats) -> Floats:
    """The clip through an impulse response, in time with the original and as loud."""
    direct = int(np.argmax(np.abs(response)))
    wet = signal.fftconvolve(samples, response)[direct : direct + len(samples)]
    return _scaled(wet, _power(samples))


def band_pass(samples: Floats, low: float = 300, high: float = 3400, order: int = 4) -> Floats:
    """The clip through a Butterworth band, in hertz; by default a telephone's."""
    sections = signal.butter(order, [low, high], "bandpass", fs=RATE, output="sos")
    return np.asarray(signal.sosfilt(sections, samples), np.float32)


def add_noise(samples: Floats, noise: Floats, decibels: float) -> Floats:
    """The clip plus the noise, repeated to its length, this many decibels below it."""
    power = _power(samples) * 10 ** (-decibels / 10)
    return samples + _scaled(np.resize(noise, len(samples)), power)


def _power(samples: Floats) -> float:
    return float(np.square(samples, dtype=np.float64).sum()) / max(len(samples), 1)


def _scaled(samples: Floats, power: float) -> Floats:
    return np.asarray(samples * np.sqrt(power / (_power(samples) or 1.0)), np.float32)
