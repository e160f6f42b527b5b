"""Made-up sounds that are not speech: twenty recordings alone would be learned by heart."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy import signal

from speakerid.units import RATE, Floats

_TABLE = 1024


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """A draw in which every octave is as likely."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def unit_power(samples: Floats) -> Floats:
    """The sound at a mean square of 1, unless it is silent."""
    return (samples / (np.sqrt(np.mean(np.square(samples))) + 1e-12)).astype(np.float32)


def scatter(rng: Generator, length: int, event: Callable[[], Floats], gap: float) -> Floats:
    """Events of uneven loudness, about ``gap`` seconds apart, often from the very first sample."""
    track = np.zeros(length, np.float32)
    position = 0 if rng.random() < 0.5 else int(rng.integers(length // 3))
    while position < length:
        sound = event()[: length - position]
        track[position : position + len(sound)] += sound * log_uniform(rng, 0.4, 1)
        position += len(sound) + int(rng.exponential(gap) * RATE)
    return track


def _wander(rng: Generator, length: int, per_second: float) -> Floats:
    """A random curve of about unit size that turns this often."""
    knots = rng.standard_normal(2 + int(per_second * length / RATE))
    return np.interp(np.linspace(0, len(knots) - 1, length), np.arange(len(knots)), knots)


def _hiss(rng: Generator, length: int) -> Floats:
    return rng.standard_normal(length, np.float32)


def _resonate(rng: Generator, samples: Floats, lowest: float = 150) -> Floats:
    """The sound through a body with a few fixed resonances."""
    count = rng.integers(1, 6)
    hertz = np.exp(rng.uniform(np.log(lowest), np.log(6000), count))
    radius = np.exp(-np.pi * hertz / rng.uniform(1.5, 15, count) / RATE)
    total = samples * log_uniform(rng, 0.003, 0.3)
    for size, angle in zip(radius, 2 * np.pi * hertz / RATE, strict=True):
        gain = (1 - size) * np.sin(angle) * log_uniform(rng, 0.3, 3)
        total = total + signal.lfilter([gain], [1, -2 * size * np.cos(angle), size**2], samples)
    return unit_power(total)


def _harmonics(rng: Generator, pitch: Floats, slope: float) -> Floats:
    """A periodic wave that follows the pitch, in hertz, and drifts between two timbres."""
    order = np.arange(1, np.clip(int(RATE / 2 / pitch.max()), 1, _TABLE // 2 - 1) + 1)
    amplitudes = order**-slope * np.exp(rng.normal(0, rng.uniform(0, 1), (2, len(order))))
    first, second = np.fft.irfft(np.pad(amplitudes, ((0, 0), (1, 0))), _TABLE)
    phase = np.cumsum(pitch * (_TABLE / RATE)).astype(int) % _TABLE
    blend = np.clip(0.5 + 0.5 * _wander(rng, len(pitch), rng.uniform(0, 8)), 0, 1)
    return unit_power(first[phase] * blend + second[phase] * (1 - blend))


def _envelope(rng: Generator, length: int) -> Floats:
    time = np.linspace(0, 1, length, dtype=np.float32)
    attack, release = log_uniform(rng, 0.005, 0.4), log_uniform(rng, 0.03, 0.8)
    edges = np.minimum(time / attack, 1) * np.minimum((1 - time) / release, 1)
    return edges ** rng.uniform(1, 2) * np.exp(-time * rng.uniform(0, 2) ** 2)


def calls(rng: Generator, length: int) -> Floats:
    """Barks, cries, crows and chirps: rough, and pitched above a speaking voice."""
    hertz = log_uniform(rng, 340, 900 if rng.random() < 0.85 else 4000)
    seconds, breath = log_uniform(rng, 0.12, 1.5), log_uniform(rng, 0.01, 1)

    def call() -> Floats:
        size = int(seconds * log_uniform(rng, 0.5, 1.6) * RATE)
        arch = np.sin(np.linspace(rng.uniform(0, 1.5), rng.uniform(2, 3.1), size)) - 0.7
        bend = arch * rng.uniform(0, 0.5) + _wander(rng, size, 10) * rng.uniform(0, 0.08)
        jitter = _wander(rng, size, 300) * log_uniform(rng, 0.003, 0.08)
        wave = _harmonics(rng, hertz * np.exp(bend + jitter), rng.uniform(0, 1.5))
        swell = np.exp(_wander(rng, size, 14) * rng.uniform(0, 0.6))
        return (wave + breath * _hiss(rng, size)) * _envelope(rng, size) * swell

    return _resonate(rng, scatter(rng, length, call, log_uniform(rng, 0.08, 1)), lowest=450)


def outbursts(rng: Generator, length: int) -> Floats:
    """Sneezes, coughs and gruff barks: a blast of breath, with at most a short, rough voice."""
    hertz = log_uniform(rng, 230, 650)

    def outburst() -> Floats:
        size = int(log_uniform(rng, 0.12, 0.5) * RATE)
        fall = np.linspace(1, -1, size) * rng.uniform(0, 0.4)
        pitch = hertz * np.exp(fall + _wander(rng, size, 200) * rng.uniform(0.02, 0.12))
        voice = _harmonics(rng, pitch, rng.uniform(0.3, 1.2)) * log_uniform(rng, 0.1, 2)
        sound = _resonate(rng, voice + _hiss(rng, size), lowest=350) * _envelope(rng, size)
        if rng.random() < 0.5:
            return sound
        size = int(log_uniform(rng, 0.05, 0.3) * RATE)
        breath = _resonate(rng, _hiss(rng, size), lowest=900) * _envelope(rng, size)
        parts = [breath * log_uniform(rng, 0.1, 1.5), sound]
        return np.concatenate(parts if rng.random() < 0.6 else parts[::-1])

    return unit_power(scatter(rng, length, outburst, log_uniform(rng, 0.1, 1.5)))


def knocks(rng: Generator, length: int) -> Floats:
    """Ticks, drips, cups and bells: something struck, that rings at unrelated pitches."""
    time = np.arange(int(log_uniform(rng, 0.04, 0.8) * RATE)) / RATE

    def body() -> Floats:
        hertz = np.exp(rng.uniform(np.log(100), np.log(5000), (rng.integers(1, 9), 1)))
        modes = np.sin((2 * np.pi * hertz * time).astype(np.float32))
        rattle = _resonate(rng, _hiss(rng, len(time))) * log_uniform(rng, 0.03, 3)
        return (rng.random(len(modes)) @ modes + rattle) * np.exp(-5 * time / time[-1])

    bodies = [body() for _ in range(rng.integers(1, 4))]
    gap = log_uniform(rng, 0.05, 0.8)
    return unit_power(scatter(rng, length, lambda: bodies[rng.integers(len(bodies))], gap))


def engine(rng: Generator, length: int) -> Floats:
    """Rotors, motors and saws, idling or revving."""
    revs = _wander(rng, length, log_uniform(rng, 0.3, 4)) * log_uniform(rng, 0.005, 0.35)
    wave = _harmonics(rng, log_uniform(rng, 8, 300) * np.exp(revs), rng.uniform(0, 1))
    roar = _hiss(rng, length) * (np.abs(wave) * rng.random() + rng.random())
    swell = np.exp(revs * rng.uniform(0, 3) + _wander(rng, length, 5) * rng.uniform(0, 0.2))
    return _resonate(rng, (wave + roar * log_uniform(rng, 0.05, 2)) * swell, lowest=80)


def tones(rng: Generator, length: int) -> Floats:
    """Hum, beeps, sirens and sweeps."""
    time = np.arange(length) / RATE
    mains = rng.choice([50, 60, 100, 120])
    hertz = mains if rng.random() < 0.3 else log_uniform(rng, 60, 4000)
    sweep = np.sin(time * log_uniform(rng, 0.3, 30) + rng.uniform(0, 7)) * rng.uniform(0, 1)
    pitch = np.minimum(hertz * np.exp(sweep * (hertz != mains and rng.random() < 0.4)), 7500)
    wave = _harmonics(rng, pitch, log_uniform(rng, 0.5, 20))
    beat = np.sin(time * log_uniform(rng, 2, 50) + rng.uniform(0, 7))
    return unit_power(wave * [1, 1, beat > 0, 1 + beat * rng.random()][rng.integers(4)])


def music(rng: Generator, length: int) -> Floats:
    """Up to three parts of plucked or held notes, sometimes over drums."""

    def part() -> Floats:
        root, beat = log_uniform(rng, 60, 700), log_uniform(rng, 0.12, 0.6)
        slope, vibrato = rng.uniform(0.6, 3), rng.choice([0, 0, 0.005, 0.015])

        def note() -> Floats:
            size = int(beat * rng.integers(1, 3) * RATE)
            semitones = rng.integers(13) + 17 * vibrato * np.sin(np.arange(size) * (35 / RATE))
            return _harmonics(rng, root * 2 ** (semitones / 12), slope) * _envelope(rng, size)

        track = scatter(rng, length, note, 0.01)
        return _resonate(rng, track) if rng.random() < 0.5 else unit_power(track)

    drums = bursts(rng, length) * rng.random() if rng.random() < 0.3 else 0
    return unit_power(sum(part() for _ in range(rng.integers(1, 4))) + drums)


def chords(rng: Generator, length: int) -> Floats:
    """A loop of a few held or plucked chords, as behind a podcast or an advertisement."""
    root, slope = log_uniform(rng, 80, 500), rng.choice([rng.uniform(0.6, 2.5), 8])
    size, decay = int(log_uniform(rng, 0.2, 2) * RATE), rng.choice([0, rng.uniform(1, 8)])

    def chord() -> Floats:
        notes = rng.integers(12) + np.cumsum(rng.integers(3, 6, rng.integers(2, 5)))
        tones = (_harmonics(rng, np.full(size, root * 2 ** (note / 12)), slope) for note in notes)
        return sum(tones) * np.exp(-decay * np.arange(size) / RATE)

    return unit_power(
        np.resize(np.concatenate([chord() for _ in range(rng.integers(1, 6))]), length)
    )


def bursts(rng: Generator, length: int) -> Floats:
    """Clicks, knocks, steps, coughs and rustles."""
    seconds = log_uniform(rng, 0.002, 0.6)
    varied = seconds > 0.05 and rng.random() < 0.6

    def burst() -> Floats:
        size = int(seconds * log_uniform(rng, 0.5, 2) * RATE)
        sound = _hiss(rng, size) * _envelope(rng, size)
        return _resonate(rng, sound) if varied else sound

    track = scatter(rng, length, burst, log_uniform(rng, 0.03, 1))
    return unit_power(track) if varied else _resonate(rng, track, lowest=80)


def weather(rng: Generator, length: int) -> Floats:
    """Hiss, wind, surf and crackle: noises that swell and fade apart."""

    def layer() -> Floats:
        swell = _wander(rng, length, log_uniform(rng, 0.3, 40)) * log_uniform(rng, 0.02, 1.2)
        grains = _hiss(rng, length) ** int(rng.choice([1, 1, 1, 3]))
        coloured = _resonate(rng, grains, lowest=40) if rng.random() < 0.8 else grains
        return coloured * np.exp(swell)

    return unit_power(sum(layer() for _ in range(rng.integers(1, 3))))


SOUNDS = (*2 * (calls, outbursts, music), engine, tones, knocks, bursts, weather)
"""Those nearest to speech are listed more often."""
