"""Short scenes of speech and other sounds through random channels, with model-labelled frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from scipy import ndimage, signal

from scripts.learning.augment import random_channel, random_equaliser
from scripts.learning.sounds import SOUNDS, log_uniform, scatter, unit_power
from speakerid.evaluation.channels import add_noise
from speakerid.features.mfcc import HOP, Cepstra
from speakerid.features.voicing import WINDOW, voicing
from speakerid.units import RATE, Floats

FRAMES = 400
OTHER, PAUSE, FAINT, SPEECH = range(4)
"""A frame is another sound, a gap in speech, too faint to call, or speech."""

_Choice = TypeVar("_Choice")
_LENGTH = FRAMES * HOP
_VOICE_BAND = signal.butter(2, [120, 3000], "bandpass", fs=RATE, output="sos")


@dataclass(frozen=True)
class Material:
    """The recordings that scenes are made of."""

    utterances: Sequence[Floats]
    words: Sequence[Floats]
    noises: Sequence[Floats]
    rooms: Sequence[Floats]


def scene(rng: Generator, material: Material, *, spoken: bool) -> tuple[Floats, np.ndarray]:
    """The MFCCs and voicing of one scene, and a label for each frame."""
    if spoken:
        samples, labels = _talk(rng, material)
    else:
        samples, labels = _other(rng, material), np.full(FRAMES, OTHER)
        if rng.random() < 0.2:
            samples = add_noise(samples, _other(rng, material), rng.uniform(0, 20))
    if rng.random() < 0.8:
        channel = random_channel(rng, material.rooms, material.noises)
        samples = replace(channel, narrow=rng.random() < 0.15)(samples)
    if rng.random() < 0.08:
        limit = np.abs(samples).max() * log_uniform(rng, 0.1, 0.8)
        samples = np.clip(samples, -limit, limit)
    return _frames(samples.astype(np.float32)), labels.astype(np.int8)


def _frames(samples: Floats) -> Floats:
    """Voicing is taken at every frame, so that training can begin a step at any of them."""
    windows = sliding_window_view(np.pad(samples, (WINDOW - HOP, 0)), WINDOW)[::HOP]
    return np.hstack([Cepstra().push(samples), voicing(windows)])


def label_frames(clean: Floats) -> np.ndarray:
    """Labels from the loudness of speech before any channel, in the frames of ``Cepstra``."""
    band = signal.sosfilt(_VOICE_BAND, clean[: len(clean) // HOP * HOP])
    power = np.square(band).reshape(-1, HOP).mean(axis=1)
    decibels = 10 * np.log10(ndimage.uniform_filter1d(power, 3, origin=1).clip(1e-20))
    decibels -= decibels.max()
    return np.select([decibels > -27, decibels > -37], [SPEECH, FAINT], PAUSE)


def _talk(rng: Generator, material: Material) -> tuple[Floats, np.ndarray]:
    samples = _voice(rng, material)
    kind = rng.random()
    if kind < 0.3:
        samples = _single_words(rng, material)
    elif kind < 0.5:
        samples = _words(rng, samples)
    elif kind < 0.58:
        samples = add_noise(samples, _voice(rng, material), rng.uniform(0, 12))
    labels = label_frames(samples)
    if rng.random() < 0.25:
        samples = add_noise(samples, _other(rng, material), rng.uniform(5, 25))
    if rng.random() < 0.25:
        # Another sound takes over, or gives way, so that neither is judged by what came before.
        cut = int(rng.integers(40, 220))
        first, last = (0, cut) if rng.random() < 0.5 else (cut, FRAMES)
        span = slice(first * HOP, last * HOP)
        samples[span] = _other(rng, material)[span] * log_uniform(rng, 0.1, 10)
        labels[first:last] = OTHER
    return samples, labels


def _voice(rng: Generator, material: Material) -> Floats:
    """An excerpt, at speeds that reach from a deep voice to a child's."""
    speed = log_uniform(rng, 0.8, 1.35) if rng.random() < 0.5 else 1
    return unit_power(_excerpt(rng, _pick(rng, material.utterances), speed))


def _single_words(rng: Generator, material: Material) -> Floats:
    """Words as people say them into their own microphones."""
    speed = log_uniform(rng, 0.85, 1.25) if rng.random() < 0.3 else 1

    def word() -> Floats:
        return _at_speed(_pick(rng, material.words), speed)

    return unit_power(scatter(rng, _LENGTH, word, log_uniform(rng, 0.2, 1.2)))


def _words(rng: Generator, speech: Floats) -> Floats:
    """A few syllables at a time, cut where the voice dips, with silence between."""
    loudness = ndimage.uniform_filter1d(np.abs(speech).reshape(-1, HOP).mean(axis=1), 4)
    dips = signal.find_peaks(-np.log(loudness + 1e-6), prominence=0.7)[0]
    loud = np.flatnonzero(loudness > 0.12 * loudness.max())

    def word() -> Floats:
        after = loud[loud >= rng.choice([0, *dips])]
        start = max(0, (after if len(after) else loud)[0] - rng.integers(1, 6))
        ends = dips[dips > start + rng.integers(20, 50)]
        return speech[start * HOP : (ends[0] if len(ends) else FRAMES) * HOP]

    return unit_power(scatter(rng, _LENGTH, word, log_uniform(rng, 0.2, 1.5)))


def _other(rng: Generator, material: Material) -> Floats:
    if rng.random() < 0.6:
        return _pick(rng, SOUNDS)(rng, _LENGTH)
    recording = _pick(rng, material.noises)
    loud = np.flatnonzero(np.abs(recording) > 0.02 * np.abs(recording).max())
    recording = recording[loud[0] : loud[-1] + 1]
    if rng.random() < 0.15:
        recording = recording[::-1]
    speed = log_uniform(rng, 0.7, 1.5)
    if len(recording) < _LENGTH // 2:
        sound = _at_speed(recording, speed)
        samples = scatter(rng, _LENGTH, lambda: sound, 0.5)
    else:
        samples = _excerpt(rng, recording, speed)
    return unit_power(signal.oaconvolve(samples, random_equaliser(rng, 5), "same"))


def _excerpt(rng: Generator, recording: Floats, speed: float) -> Floats:
    start = rng.integers(len(recording))
    piece = np.resize(np.roll(recording, -start), int(_LENGTH * speed) + HOP)
    return _at_speed(piece, speed)[:_LENGTH]


def _at_speed(samples: Floats, speed: float) -> Floats:
    return samples if speed == 1 else soxr.resample(samples, RATE * speed, RATE, "MQ")


def _pick(rng: Generator, choices: Sequence[_Choice]) -> _Choice:
    return choices[rng.integers(len(choices))]
