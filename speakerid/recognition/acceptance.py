"""Whether a voice is a given speaker's, or a stranger's.

A shared room or line makes all voices alike, so no fixed cosine will do. The log odds are a
learned sum of terms. They fall as the voice also resembles the other members, or the background
voices that lie nearest to the speaker, which tend to have come through a channel like theirs.
The rest is a bar that the enrolment audio alone sets.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from speakerid.errors import ModelError
from speakerid.features.extraction import WINDOW
from speakerid.recognition.background import Background
from speakerid.recognition.machines import Labels, best_of_others
from speakerid.recognition.model import Speaker
from speakerid.units import STEPS_PER_SECOND, Floats

LIKENESSES = 4
"""The first terms, which depend on the voice that is heard."""
FULL_TEAM = 10
"""Smaller teams name fewer strangers than this one; larger ones are held to its rate."""
NEAREST = 30
"""Background vectors that stand for a speaker's look-alikes."""

_BAR = LIKENESSES + 3  # Where the terms of ``Gate._bar`` begin.
_SCATTER = 2  # Its place among them.
_CHUNK = 256
_SHARED = 0.08  # From this kinship up, a team was surely recorded through one channel.
_MOST_BREVITY = 1.5  # Clips of 0.2 s, the shortest that can be enrolled.
_MOST_STRETCH = 4.0
_MOST_SCATTER = 1.25  # Beside the usual. More comes from mixed recordings, not from a lively voice.


class Gate:
    """The acceptance test of one team."""

    def __init__(self, background: Background, speakers: Sequence[Speaker]) -> None:
        self._background, self._speakers = background, speakers
        # What the other members say is trusted less where they are few.
        self._few = min(len(speakers), FULL_TEAM)
        self._trust = (self._few - 1) / (self._few + 1)

    def odds(self, vectors: Floats, seconds: Floats) -> Floats:
        """The log odds that each vector is each speaker's."""
        return self.terms(vectors, seconds) @ self._background.weights

    def leads(self, odds: Floats, labels: Labels) -> Floats:
        """These speakers' odds on the scale of a cosine, to weigh them against each other.

        The allowance for a loosely scattered voice is left out: the SVMs favour those already.
        """
        weights = self._background.weights
        allowance = weights[_BAR + _SCATTER] * self._bar[labels, _SCATTER]
        return np.asarray((odds - allowance) / (weights[0] * np.float32(self.stretch)))

    def terms(self, vectors: Floats, seconds: Floats) -> Floats:
        """Shape (vectors, speakers, terms)."""
        _require_width(vectors, len(self._directions))
        size = len(self._speakers)
        products = self._background.project(vectors) @ self._directions
        cosines = self._stretched(products[:, :size])
        terms = np.zeros((len(vectors), size, _BAR + self._bar.shape[1]), np.float32)
        terms[..., 0] = cosines
        terms[..., 1] = products[:, size:]
        if size > 1:
            others = cosines.sum(axis=1, keepdims=True) - cosines
            terms[..., 2] = others * (self._trust / (size - 1))
            terms[..., 3] = best_of_others(cosines) * self._trust
        terms[..., 4] = seconds[:, None] ** -0.5
        terms[..., 5] = 1 / seconds[:, None]
        terms[..., 6] = terms[..., 4] * self._brevity
        terms[..., _BAR:] = self._bar
        return terms

    @cached_property
    def _directions(self) -> Floats:
        """As columns, each speaker's centre, and then the mean of each one's look-alikes."""
        centres = np.stack([speaker.centre for speaker in self._speakers])
        cohort = self._background.cohort
        if cohort is None:
            return np.concatenate([centres, np.zeros_like(centres)]).T
        _require_width(centres, cohort.shape[1])
        centres = self._background.project(centres)
        chunks = np.split(centres, range(_CHUNK, len(centres), _CHUNK))
        return np.concatenate([centres, *(_nearest_mean(chunk, cohort) for chunk in chunks)]).T

    @cached_property
    def _bar(self) -> Floats:
        """Each speaker's terms that hold whoever is heard."""
        centres, alikes = np.split(self._directions.T, 2)
        size, total, axis = len(centres), centres.sum(axis=0), self._background.channel
        kinship = self._stretched((total @ total - size) / max(size * (size - 1), 1))
        scatters = np.array([speaker.scatter for speaker in self._speakers]) * self.stretch
        seconds = np.array([speaker.speech_seconds for speaker in self._speakers]).clip(2, 30)
        terms = np.broadcast_arrays(
            np.vecdot(centres, alikes),
            0 if axis is None else centres @ axis,
            np.minimum(scatters, _MOST_SCATTER * self._background.scatter),
            seconds**-0.5,
            1 / seconds,
            self._brevity,
            kinship * self._trust,
            np.minimum(kinship * self._trust, _SHARED),
            self._trust,
            _best_of(self._few),
            1,
            _best_of(size) - _best_of(self._few),
        )
        return np.column_stack(terms).astype(np.float32)

    @cached_property
    def _brevity(self) -> Floats:
        """Above 0 for a speaker enrolled from clips shorter than a window, such as single words.

        Such clips resemble each other whoever speaks, and scatter more than the voice does.
        """
        seconds = [each.speech_seconds / max(len(each.recordings), 1) for each in self._speakers]
        brevity = np.array(seconds, np.float32) ** -0.5 - (WINDOW / STEPS_PER_SECOND) ** -0.5
        return np.asarray(brevity.clip(0, _MOST_BREVITY))

    @cached_property
    def stretch(self) -> float:
        """How to scale 1 - cosine, for an unknown encoder that packs its voices more tightly."""
        if self._background.cohort is not None:
            return 1.0
        usual = self._background.scatter.item()
        found = np.mean([speaker.scatter for speaker in self._speakers])
        return usual / float(np.clip(found, usual / _MOST_STRETCH, usual))

    def _stretched(self, cosines: Floats) -> Floats:
        return cosines if self.stretch == 1 else 1 - self.stretch * (1 - cosines)


def _best_of(count: int) -> float:
    """Roughly, the standard deviations that the best of so many normal scores rarely passes."""
    return math.sqrt(2 * math.log(count) + 4)


def _nearest_mean(centres: Floats, cohort: Floats) -> Floats:
    nearest = np.argpartition(centres @ cohort.T, -NEAREST, axis=1)[:, -NEAREST:]
    return np.asarray(cohort[nearest].mean(axis=1))


def _require_width(vectors: Floats, width: int) -> None:
    if vectors.shape[1] != width:
        raise ModelError("The model's vectors do not fit its front end: enrol into a new model.")
