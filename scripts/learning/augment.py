"""Random rooms, microphones, lines and noise, so that what is learned does not depend on them."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace

import av
import numpy as np
import soxr
from numpy.random import Generator
from scipy import fft, signal

from scripts.learning.sounds import chords, engine, music, weather
from speakerid.evaluation.channels import add_noise, band_pass, reverberate
from speakerid.units import RATE, Floats

_EQUALISER_TAPS = 128
_CODECS = (
    *(("pcm_s16le", rate, 0) for rate in (6000, 8000, 10_000, 11_025, 12_000)),
    ("pcm_mulaw", 8000, 0),
    *(("libmp3lame", *setting) for setting in ((8000, 16_000), (16_000, 16_000), (16_000, 24_000))),
    *(
        ("libmp3lame", *setting)
        for setting in ((22_050, 16_000), (24_000, 24_000), (44_100, 32_000))
    ),
    *(("libopus", RATE, bits) for bits in (6000, 8000, 12_000)),
    ("aac", RATE, 16_000),
)


@dataclass(frozen=True)
class Channel:
    """One way from a mouth to a file; call it on each clip that shares it. None skips a stage."""

    room: Floats | None = None
    noise: Floats | None = None
    noise_decibels: float = 25.0
    equaliser: Floats | None = None
    band: tuple[float, float, int] | None = None
    narrow: bool = False
    """Whether the audio was stored at 8 kHz."""
    codec: tuple[str, int, int] | None = None
    """The arguments of ``transcode``."""
    gain: float = 1.0

    def __call__(self, samples: Floats) -> Floats:
        if self.room is not None:
            samples = reverberate(samples, self.room)
        if self.equaliser is not None:
            samples = reverberate(samples, self.equaliser)
        if self.noise is not None:
            samples = add_noise(samples, self.noise, self.noise_decibels)
        if self.band is not None:
            samples = band_pass(samples, *self.band)
        if self.narrow:
            samples = stored_at(samples, RATE // 2)
        if self.codec is not None:
            samples = transcode(samples, *self.codec)
        return samples * np.float32(self.gain)


CONTAINERS = {
    "libmp3lame": "mp3",
    "libopus": "ogg",
    "pcm_s16le": "wav",
    "pcm_mulaw": "wav",
    "aac": "adts",
}


def stored_at(samples: Floats, rate: int) -> Floats:
    """The samples after a change to this rate and back."""
    changed = soxr.resample(np.append(samples, np.zeros(4, np.float32)), RATE, rate)
    return soxr.resample(changed, rate, RATE)[: len(samples)]


def transcode(samples: Floats, codec: str, rate: int, bits: int) -> Floats:
    """The samples after storage in one of ``CONTAINERS``' codecs, at so many bits a second."""
    stored = io.BytesIO()
    with av.open(stored, "w", CONTAINERS[codec]) as file:
        stream = file.add_stream(codec, rate, layout="mono", bit_rate=bits)
        quiet_enough = soxr.resample(samples, RATE, rate) / max(1, 1.01 * np.abs(samples).max())
        frame = av.AudioFrame.from_ndarray(quiet_enough[None], "flt", "mono")
        frame.rate = rate
        file.mux([*stream.encode(frame), *stream.encode()])
    stored.seek(0)
    with av.open(stored) as file:
        frames = list(file.decode(audio=0))
    decoded = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    scale = 2**15 if decoded.dtype == np.int16 else 1
    return soxr.resample(decoded.astype(np.float32) / scale, frames[0].rate, RATE)


def hum(hertz: float, slope: float = 1.0, harmonics: int = 7) -> Floats:
    """A second of mains hum."""
    orders = np.arange(1, harmonics + 1)[:, None]
    waves = np.sin(2 * np.pi * hertz * orders * np.arange(RATE) / RATE) / orders**slope
    return waves.sum(axis=0).astype(np.float32)


def random_channel(rng: Generator, rooms: Sequence[Floats], noises: Sequence[Floats]) -> Channel:
    """A channel in which each stage is present or not, from measured and made-up parts."""
    room = rooms[rng.integers(len(rooms))] if rng.random() < 0.25 else synthetic_room(rng)
    noise = noises[rng.integers(len(noises))] if rng.random() < 0.3 else synthetic_noise(rng)
    band = (rng.uniform(100, 400), rng.uniform(3000, 4200), int(rng.integers(2, 7)))
    return Channel(
        room=room if rng.random() < 0.55 else None,
        noise=np.roll(noise, rng.integers(len(noise))) if rng.random() < 0.6 else None,
        noise_decibels=rng.uniform(12, 38),
        equaliser=random_equaliser(rng) if rng.random() < 0.5 else None,
        band=band if rng.random() < 0.15 else None,
        narrow=rng.random() < 0.07,
        gain=10 ** (rng.uniform(-25, 5) / 20),
    )


def random_line(rng: Generator, rooms: Sequence[Floats], noises: Sequence[Floats]) -> Channel:
    """A channel with one or two severe faults: lost bandwidth, a poor codec, a loud background."""
    channel = random_channel(rng, rooms, noises) if rng.random() < 0.2 else Channel()
    fault = rng.random()
    if fault < 0.45:
        channel = replace(channel, codec=_CODECS[rng.integers(len(_CODECS))])
    if fault > 0.37:
        background = (
            lambda: music(rng, 5 * RATE),
            lambda: chords(rng, 10 * RATE),
            lambda: chords(rng, 10 * RATE),
            lambda: noises[rng.integers(len(noises))],
            lambda: weather(rng, 5 * RATE),
            lambda: engine(rng, 5 * RATE),
            lambda: synthetic_noise(rng),
            lambda: hum(rng.choice([50, 60, 100, 120]), rng.uniform(0, 2), rng.integers(1, 20)),
        )[rng.integers(8)]()
        channel = replace(channel, noise=background, noise_decibels=rng.uniform(7, 20))
    return channel


def synthetic_room(rng: Generator) -> Floats:
    """A direct path, a few early echoes, and a coloured tail whose treble dies first."""
    decay_seconds = np.exp(rng.uniform(np.log(0.15), np.log(1.3)))
    time = np.arange(int(0.8 * decay_seconds * RATE)) / RATE
    hiss = rng.standard_normal(len(time))
    bass = signal.lfilter(*signal.butter(1, rng.uniform(500, 3000), fs=RATE), hiss)
    fall = np.log(1000) * time / decay_seconds
    tail = bass * np.exp(-fall) + (hiss - bass) * np.exp(-fall * rng.uniform(1, 2))
    echoes = rng.integers(RATE // 1000, RATE // 25, rng.integers(2, 12))
    tail[echoes] += rng.normal(0, 6, len(echoes))
    tail = np.convolve(tail, random_equaliser(rng))
    response = tail / np.linalg.norm(tail) * 10 ** (rng.uniform(-10, 12) / 20)
    response[0] += 1
    return response.astype(np.float32)


def synthetic_noise(rng: Generator, seconds: int = 4) -> Floats:
    """Steady noise: white, or with any slope down to brown."""
    hertz = fft.rfftfreq(seconds * RATE, 1 / RATE).astype(np.float32)
    slope = 0.0 if rng.random() < 0.4 else rng.uniform(0, 1)
    spectrum = rng.standard_normal(2 * len(hertz), np.float32).view(np.complex64)
    return fft.irfft(spectrum * (hertz + 50) ** -slope)


def random_equaliser(rng: Generator, decibels: float = 3.0) -> Floats:
    """The impulse response of a microphone: a tilt, and bumps of about this size."""
    position = np.log1p(fft.rfftfreq(_EQUALISER_TAPS, 1 / RATE) / 500)
    position /= position[-1]
    bumps = np.interp(position, np.linspace(0, 1, 9), rng.normal(0, decibels, 9))
    curve = bumps + rng.normal(0, 2 * decibels) * position
    taps = fft.fftshift(fft.irfft(10 ** (curve / 20)))
    return (taps * signal.get_window("hann", _EQUALISER_TAPS)).astype(np.float32)
