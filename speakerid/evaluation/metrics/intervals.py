"""95% bootstrap intervals over speakers, since one speaker's clips tend to fail together."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Numbers = NDArray[np.float64]

DRAWS = 1000
MOST_UNITS = 2000
"""More speakers than this are resampled in pools, which bounds the time and the memory."""

_Z = 1.959964


@dataclass(frozen=True)
class Figure:
    """A value, and its 95% interval if there were at least two speakers to resample."""

    value: float
    interval: tuple[float, float] | None = None


def units_of(speakers: Iterable[Hashable]) -> NDArray[np.intp]:
    """Each item's bootstrap unit: its speaker's number, pooled past ``MOST_UNITS``."""
    numbers: dict[Hashable, int] = {}
    found = [numbers.setdefault(speaker, len(numbers)) for speaker in speakers]
    return np.array(found, np.intp) % MOST_UNITS


def draw(units: int) -> Numbers:
    """How often each resample takes each unit, shape (DRAWS, units); the same on every run."""
    picks = np.random.default_rng(0).integers(units, size=(DRAWS, units))
    picks += units * np.arange(DRAWS)[:, None]
    return np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape).astype(np.float64)


def spanning(value: float, resampled: Numbers) -> Figure:
    """The value with the middle 95% of its resamples."""
    ordered = np.sort(resampled)
    tail = len(ordered) // 40
    return Figure(value, (min(value, float(ordered[tail])), max(value, float(ordered[-1 - tail]))))


def ratio(parts: ArrayLike, wholes: ArrayLike, speakers: Iterable[Hashable]) -> Figure | None:
    """The sum of the parts over that of the wholes, which are positive. None without any."""
    units = units_of(speakers)
    if not len(units):
        return None
    part, whole = (np.bincount(units, np.asarray(each, np.float64)) for each in (parts, wholes))
    value = float(part.sum() / whole.sum())
    if len(whole) < 2:
        return Figure(value)
    taken = draw(len(whole))
    return spanning(value, (taken @ part) / (taken @ whole))


def share(hits: Iterable[tuple[bool, Hashable]]) -> Figure | None:
    """The share of hits, each of which comes with its speaker.

    Resampling finds no doubt where nobody erred, so the interval is never narrower than Wilson's.
    """
    pairs = list(hits)
    figure = ratio([hit for hit, _ in pairs], np.ones(len(pairs)), (who for _, who in pairs))
    if figure is None or figure.interval is None:
        return figure
    ends = (*figure.interval, *_wilson(figure.value, len(pairs)))
    return Figure(figure.value, (max(min(ends), 0.0), min(max(ends), 1.0)))


def _wilson(rate: float, count: int) -> tuple[float, float]:
    prior = _Z**2 / count
    reach = _Z * math.sqrt((rate * (1 - rate) + prior / 4) / count)
    return (rate + prior / 2 - reach) / (1 + prior), (rate + prior / 2 + reach) / (1 + prior)
