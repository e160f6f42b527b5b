"""What rooms, telephones, noise and a change of pitch or tempo do to a whole clip."""

import numpy as np
import soxr
from scipy import signal

from speakerid.units import RATE, Floats

_VOCODER = {"nperseg": 512, "noverlap": 384}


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


def change_tempo(samples: Floats, amount: float) -> Floats:
    """The clip ``amount`` times as fast at the same pitch, by a phase vocoder.

    librosa's needs a writable folder for compiled code, which an installation may not have.
    """
    padded = np.pad(samples, (0, 2 * _VOCODER["nperseg"]))
    spectra = signal.stft(padded, **_VOCODER)[2]
    places = np.arange(0, spectra.shape[1] - 1, amount)
    before, after = (spectra[:, places.astype(int) + step] for step in (0, 1))
    levels = np.abs(before) + places % 1 * (np.abs(after) - np.abs(before))
    advances = (np.angle(after) - np.angle(before)).astype(float)
    phases = np.angle(spectra[:, :1]) + advances.cumsum(axis=1) - advances
    stretched = signal.istft(levels * np.exp(1j * phases), **_VOCODER)[1]
    return np.asarray(stretched[: round(len(samples) / amount)], np.float32)


def shift_pitch(samples: Floats, amount: float) -> Floats:
    """The clip ``amount`` semitones higher, at the same tempo."""
    ratio = 2 ** (amount / 12)
    return np.asarray(soxr.resample(change_tempo(samples, 1 / ratio), RATE * ratio, RATE))


def _power(samples: Floats) -> float:
    return float(np.square(samples, dtype=np.float64).sum()) / max(len(samples), 1)


def _scaled(samples: Floats, power: float) -> Floats:
    return np.asarray(samples * np.sqrt(power / (_power(samples) or 1.0)), np.float32)
