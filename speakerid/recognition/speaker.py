"""A speaker: a list of recordings, grouped into sessions that sound alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from speakerid.features.extraction import Recording, unit
from speakerid.units import Floats

ROWS = 48
"""Training rows of every speaker. Equal numbers keep those with more audio from being favoured."""

SHRINKAGE = 2.0
"""How many times the speaker's centroid is added to each training row.

An SVM draws its boundary between the nearest rows, so raw windows would favour whoever's windows
scatter most.
"""

_CHANCE_GAP, _LEAST_GAP = 0.6, 0.08
"""Any n windows of one session can be split with a gap of about the first over sqrt(n)."""
_LEAST_WINDOWS = 3
_MOST_SPLITS = 3


@dataclass(frozen=True, eq=False)
class Speaker:
    """A person's recordings, in the order of enrolment.

    ``sessions`` numbers the session of each of ``embeddings``, from 0. A session is whatever lies
    apart from the rest: another room, line or day. ``row_places`` are the ``ROWS`` embeddings that
    the SVMs train on.
    """

    name: str
    recordings: tuple[Recording, ...]
    sessions: NDArray[np.int8]
    row_places: NDArray[np.int32]

    @classmethod
    def of(cls, name: str, recordings: Sequence[Recording]) -> "Speaker":
        """A speaker whose sessions share the training rows by the square roots of their sizes."""
        embeddings = np.concatenate([one.embeddings for one in recordings], dtype=np.float32)
        groups = _find_sessions(embeddings, np.arange(len(embeddings)), _MOST_SPLITS)
        sessions = np.empty(len(embeddings), np.int8)
        for number, group in enumerate(groups):
            sessions[group] = number
        weights = np.cumsum(np.bincount(sessions)[sessions] ** -0.5)
        places = np.searchsorted(weights, (np.arange(ROWS) + 0.5) / ROWS * weights[-1])
        return cls(name, tuple(recordings), sessions, places.astype(np.int32))

    @property
    def speech_seconds(self) -> float:
        """The speech in all recordings."""
        return round(sum(one.speech_seconds for one in self.recordings), 1)

    @property
    def embeddings(self) -> Floats:
        """The embeddings of all recordings in turn."""
        return np.concatenate([one.embeddings for one in self.recordings], dtype=np.float32)

    @property
    def rows(self) -> Floats:
        """The embeddings chosen for training, shape (ROWS, columns); few windows are repeated."""
        return self.embeddings[self.row_places]

    @cached_property
    def centroid(self) -> Floats:
        """The direction of the mean row."""
        return unit(self.rows.mean(axis=0))


def shrunk(rows: Floats, shrinkage: float) -> Floats:
    """One speaker's rows, drawn toward their centroid."""
    return unit(rows + np.float32(shrinkage) * unit(rows.mean(axis=0))) if shrinkage else rows


def spread(available: int, wanted: int) -> NDArray[np.intp]:
    """``wanted`` places spread evenly over ``available`` ones."""
    return (2 * np.arange(wanted) + 1) * available // (2 * wanted)


def mean_cosine(vectors: Floats) -> float:
    """The mean cosine between any two of two or more unit vectors."""
    total = vectors.sum(axis=0)
    return float(total @ total - len(vectors)) / (len(vectors) * (len(vectors) - 1))


def _find_sessions(
    embeddings: Floats, places: NDArray[np.intp], splits: int
) -> list[NDArray[np.intp]]:
    """Bisecting 2-means, for as long as the halves lie apart."""
    if not splits or len(places) < 2 * _LEAST_WINDOWS:
        return [places]
    vectors = embeddings[places]
    centred = vectors - vectors.mean(axis=0)
    axis = centred[np.vecdot(centred, centred).argmax()]
    for _ in range(8):  # Power iteration finds the principal axis.
        axis = unit(centred @ axis @ centred)
    positions = centred @ axis
    side = positions > 0
    for _ in range(4):
        if side.any() and not side.all():
            side = positions > (positions[side].mean() + positions[~side].mean()) / 2
    if min(side.sum(), (~side).sum()) < _LEAST_WINDOWS:
        return [places]
    one, other = vectors[side], vectors[~side]
    within = (mean_cosine(one) + mean_cosine(other)) / 2
    gap = (within - one.mean(axis=0) @ other.mean(axis=0)) / max(1 - within, 1e-2)
    if gap < max(_CHANCE_GAP / np.sqrt(len(places)), _LEAST_GAP):
        return [places]
    halves = (places[side], places[~side])
    return [group for half in halves for group in _find_sessions(embeddings, half, splits - 1)]
