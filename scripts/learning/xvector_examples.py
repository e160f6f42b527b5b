"""An endless supply of MFCC excerpts, of many more voices and recordings than were made.

Each background speaker was recorded once, so a network would learn the microphone as readily as
the voice. What is drawn once for a voice (a warp of the frequency axis, a mixing of the cepstra)
makes a new person. What is drawn for each excerpt makes another day in another room.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from scripts.learning import sources
from scripts.learning.augment import random_channel
from speakerid.features import mfcc
from speakerid.features.mfcc import COEFFICIENTS, FRAMES_PER_STEP
from speakerid.features.vad import VAD
from speakerid.units import RATE, STEP, Floats

WARPS = 63
"""Vocal tracts for each speaker, from longest to shortest."""

_STRETCH, _BEND = 0.18, 0.03
"""The logarithm of the largest warp, and how much it differs between the knots."""
_KNOTS = np.array([0, 250, 600, 1500, 2800, 4500, RATE / 2])
_PITCHES, _PITCH = 8, 0.05
"""Variants of each warp that move only the lowest harmonics, and by how much."""
_VOICE_MIXING, _DAY_MIXING = 0.06, 0.02
_CLEAN, _GATED = 0.35, 0.25
"""The shares of excerpts that skip the random channel, and that pass a noise gate."""
_TEMPO, _CONTRAST = 0.2, 0.04
_OFFSETS = 6.5 * torch.tensor([0, 1, 1, 1, 1, 1, 1, 1, 1, 0.8, 0.8, 0.7, 0.6])
"""How far a typical change of microphone moves each coefficient."""


@dataclass(frozen=True)
class Examples:
    """All the utterances end to end, as recorded (copy 0) and through random channels."""

    spectra: Tensor
    """Power spectra, shape (copies, frames, 257)."""
    speech: Tensor
    """Which of those frames the speech detector passes."""
    lengths: NDArray[np.int64]
    """Frames of each speaker."""
    filterbanks: Tensor
    """Shape (WARPS, _PITCHES, 257, 27)."""

    def draw(
        self,
        rng: Generator,
        speakers: NDArray[np.int64],
        warps: NDArray[np.int64],
        takes: int,
        frames: int,
    ) -> tuple[Tensor, Tensor]:
        """MFCCs and speech flags of ``takes`` excerpts in a row for each of these voices."""
        mixings = _mixings(len(speakers), _VOICE_MIXING).repeat_interleave(takes, 0)
        speakers, warps = speakers.repeat(takes), warps.repeat(takes)
        count = len(speakers)
        rows = self._rows(rng, speakers, frames).ravel()
        spectra = self.spectra.flatten(0, 1).index_select(0, rows).view(count, frames, -1)
        filterbanks = self.filterbanks[warps, rng.integers(_PITCHES, size=count)]
        bands = (spectra @ filterbanks).float().add_(1e-16).log_()
        _gate_noise(bands[..., :-1])
        cepstra = bands @ torch.from_numpy(mfcc.cosine_transform())
        return _on_another_day(cepstra) @ mixings, self.speech.ravel()[rows].view(count, frames)

    def _rows(self, rng: Generator, speakers: NDArray[np.int64], frames: int) -> Tensor:
        """For each speaker, a run of frames from a random copy, place and tempo."""
        count, (copies, total) = len(speakers), self.speech.shape
        lengths = self.lengths[speakers, None]
        steps = np.arange(frames) * np.exp(rng.uniform(-_TEMPO, _TEMPO, (count, 1)))
        starts = rng.random((count, 1)) * np.maximum(lengths - steps[:, -1:], 0)
        copy = rng.integers(1, copies, (count, 1)) * (rng.random((count, 1)) > _CLEAN)
        heads = copy * total + np.cumsum(self.lengths)[speakers, None] - lengths
        return torch.from_numpy(heads + (starts + steps).astype(int) % lengths)


def make_examples(rng: Generator, copies: int) -> Examples:
    """Hear the background this many times; each copy takes 160 MB."""
    clips = [clip[: len(clip) // STEP * STEP] for clip in sources.background()]
    rooms, noises = sources.rooms(), sources.noises()
    lengths = np.array([len(clip) // mfcc.HOP for clip in clips])
    filterbanks = _filterbanks(rng)
    spectra = torch.empty(copies, lengths.sum(), filterbanks.shape[2], dtype=torch.bfloat16)
    speech = torch.empty(spectra.shape[:2], dtype=torch.bool)
    for copy in range(copies):
        for clip, end, length in zip(clips, np.cumsum(lengths), lengths, strict=True):
            heard = random_channel(rng, rooms, noises)(clip) if copy else clip
            spectra[copy, end - length : end], speech[copy, end - length : end] = _analyse(heard)
    return Examples(spectra, speech, lengths, filterbanks)


def _analyse(samples: Floats) -> tuple[Tensor, Tensor]:
    emphasised = samples - mfcc.PREEMPHASIS * np.append(np.float32(0), samples[:-1])
    spectra = mfcc.power_spectra(mfcc.Framer().push(emphasised), mfcc.WINDOW)
    speech = VAD().push(samples, mfcc.Cepstra().push(samples))
    return torch.from_numpy(spectra), torch.from_numpy(speech.repeat(FRAMES_PER_STEP))


def _filterbanks(rng: Generator) -> Tensor:
    banks = []
    for stretch in np.linspace(-_STRETCH, _STRETCH, WARPS):
        tract = stretch + rng.normal(0, _BEND, 5) * [1.5, 1, 1, 0.7, 0.7]
        pitches = rng.normal(0, _PITCH, (_PITCHES, 1)) * [1, 0.4, 0.1, 0, 0]
        banks.append([_warped(np.exp(tract + pitch)) for pitch in pitches])
    return torch.from_numpy(np.array(banks)).bfloat16()


def _warped(factors: NDArray[np.float64]) -> NDArray[np.float64]:
    """The filterbank that hears the frequency of each inner knot multiplied by its factor."""
    bank = mfcc.filterbank()
    hertz = np.linspace(0, RATE / 2, len(bank))
    moved = np.interp(hertz, _KNOTS, _KNOTS * [1, *factors, 1])
    return np.column_stack([np.interp(moved, hertz, column) for column in bank.T])


def _gate_noise(bands: Tensor) -> None:
    """Push down the quiet parts of some excerpts' log energies, as noise reduction does."""
    shape = (len(bands), 1, 1)
    threshold = bands.mean(1, keepdim=True) + torch.randn(shape) - 1
    depth = 3 * torch.rand(shape) * (torch.rand(shape) < _GATED)
    bands -= depth * torch.sigmoid(1.5 * (threshold - bands))


def _on_another_day(cepstra: Tensor) -> Tensor:
    count = len(cepstra)
    contrast = torch.exp(_CONTRAST * torch.randn(count, 1, 1))
    microphone = _OFFSETS * torch.randn(count, 1, COEFFICIENTS) * 2 * torch.rand(count, 1, 1)
    return cepstra @ _mixings(count, _DAY_MIXING) * contrast + microphone


def _mixings(count: int, spread: float) -> Tensor:
    """Matrices near the identity that leave the log energy alone."""
    mixings = torch.eye(COEFFICIENTS).repeat(count, 1, 1)
    mixings[:, 1:, 1:] += spread * torch.randn(count, COEFFICIENTS - 1, COEFFICIENTS - 1)
    return mixings
