"""A speaker: a list of recordings, grouped into sessions that sound alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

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
"""Chance alone splits n windows of one session with a gap of about ``_CHANCE_GAP / sqrt(n)``, or
half that at a point in time. Two sessions need a larger gap, and ``_LEAST_GAP`` at least."""
_LEAST_WINDOWS, _LEAST_SECONDS = 3, 4.0
"""The smallest session. Else the takes of one word could form one, and match whoever says it."""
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
        owners = np.repeat(np.arange(len(recordings)), [len(one.embeddings) for one in recordings])
        windows = _Windows(embeddings, window_seconds(recordings), owners)
        groups = _find_sessions(windows, np.arange(len(embeddings)), _MOST_SPLITS)
        sessions = np.empty(len(embeddings), np.int8)
        for number, group in enumerate(groups):
            sessions[group] = number
        weights = np.cumsum(np.bincount(sessions)[sessions] ** -0.5)
        rows = np.searchsorted(weights, (np.arange(ROWS) + 0.5) / ROWS * weights[-1])
        return cls(name, tuple(recordings), sessions, rows.astype(np.int32))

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


def window_seconds(recordings: Sequence[Recording]) -> NDArray[np.float64]:
    """The speech that each embedding of these recordings stands for."""
    counts = [len(one.embeddings) for one in recordings]
    return np.repeat([one.speech_seconds / len(one.embeddings) for one in recordings], counts)


class _Windows(NamedTuple):
    embeddings: Floats
    seconds: NDArray[np.float64]
    recordings: NDArray[np.intp]


def _find_sessions(
    windows: _Windows, places: NDArray[np.intp], splits: int
) -> list[NDArray[np.intp]]:
    """Bisect at a point in time or by 2-means, for as long as the halves lie apart."""
    count = len(places)
    if not splits or count < 2 * _LEAST_WINDOWS:
        return [places]
    vectors, seconds = windows.embeddings[places], windows.seconds
    centred = vectors - vectors.mean(axis=0)
    earlier = _change_point(centred, windows.recordings[places])
    for side, chance in ((earlier, _CHANCE_GAP / 2), (_two_means(centred), _CHANCE_GAP)):
        halves = (places[side], places[~side])
        if any(len(h) < _LEAST_WINDOWS or seconds[h].sum() < _LEAST_SECONDS for h in halves):
            continue
        one, other = vectors[side], vectors[~side]
        within = (mean_cosine(one) + mean_cosine(other)) / 2
        gap = (within - one.mean(axis=0) @ other.mean(axis=0)) / max(1 - within, 1e-2)
        if gap >= max(chance / np.sqrt(count), _LEAST_GAP):
            return [g for h in halves for g in _find_sessions(windows, h, splits - 1)]
    return [places]


def _change_point(centred: Floats, recordings: NDArray[np.intp]) -> NDArray[np.bool_]:
    """The rows before the split that explains most variance: between recordings, if several."""
    sums, sizes = centred.cumsum(axis=0)[:-1], np.arange(1, len(centred))
    explained = np.vecdot(sums, sums) / (sizes * sizes[::-1])
    if recordings[0] != recordings[-1]:
        explained[np.diff(recordings) == 0] = -1
    return np.asarray(np.arange(len(centred)) <= explained.argmax())


def _two_means(centred: Floats) -> NDArray[np.bool_]:
    """One of two clusters along the principal axis, which power iteration finds."""
    axis = centred[np.vecdot(centred, centred).argmax()]
    for _ in range(8):
        axis = unit(centred @ axis @ centred)
    positions = centred @ axis
    side: NDArray[np.bool_] = positions > 0
    for _ in range(4):
        if side.any() and not side.all():
            side = positions > (positions[side].mean() + positions[~side].mean()) / 2
    return side
