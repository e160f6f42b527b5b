"""Target against non-target scores: the DET curve, EER and minDCF."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from speakerid.evaluation.metrics.intervals import Figure, Numbers, draw, spanning, units_of

TARGET_PRIOR = 0.01
"""The share of target trials that minDCF assumes, with both errors at equal cost."""

_GRID = 128


@dataclass(frozen=True, eq=False)
class Detection:
    """Scores of identity claims. ``true`` marks the targets; there is one of each kind or more."""

    scores: Numbers
    true: NDArray[np.bool_]
    units: NDArray[np.intp]

    @cached_property
    def curve(self) -> tuple[Numbers, Numbers]:
        """The false-reject and the false-accept rate as the threshold rises past every score."""
        misses, alarms = self._errors(_distinct(self.scores), np.zeros_like(self.units))
        return misses[0] / misses[0, -1], alarms[0] / alarms[0, 0]

    @property
    def eer(self) -> Figure:
        """The equal error rate, interpolated between the points of the curve."""
        value = float(_equal_error(*self.curve))
        return spanning(value, _equal_error(*self._curves)) if self._varied else Figure(value)

    @property
    def min_dcf(self) -> Figure:
        """The least detection cost at any threshold, normalised by that of rejecting all."""
        value = float(_least_cost(*self.curve))
        return spanning(value, _least_cost(*self._curves)) if self._varied else Figure(value)

    @property
    def _varied(self) -> bool:
        """Whether resampling can tell anything: both kinds vary in speaker, and they overlap."""
        true, false = self.true, ~self.true
        several = np.ptp(self.units[true]) and np.ptp(self.units[false])
        return bool(several and self.scores[true].min() <= self.scores[false].max())

    @cached_property
    def _curves(self) -> tuple[Numbers, Numbers]:
        """Each resample's curve, on thresholds that are densest where errors are rare."""
        hardest_first = np.sort(self.scores[self.true]), np.sort(self.scores[~self.true])[::-1]
        grid = [
            scores[np.geomspace(1, len(scores), _GRID).round().astype(np.intp) - 1]
            for scores in hardest_first
        ]
        counts = self._errors(_distinct(np.concatenate(grid)), self.units)
        taken = draw(len(counts[0]))
        misses, alarms = taken @ counts[0], taken @ counts[1]
        both = (misses[:, -1] > 0) & (alarms[:, 0] > 0)
        return misses[both] / misses[both, -1:], alarms[both] / alarms[both, :1]

    def _errors(self, thresholds: Numbers, units: NDArray[np.intp]) -> tuple[Numbers, Numbers]:
        """Each unit's misses and false alarms at each threshold, and above the last."""
        width = len(thresholds) + 1
        cells = units * width + np.searchsorted(thresholds, self.scores, "right")
        true, false = (
            np.bincount(cells[kind], minlength=(units.max() + 1) * width)
            .reshape(-1, width)
            .cumsum(axis=1, dtype=np.float64)
            for kind in (self.true, ~self.true)
        )
        return true, false[:, -1:] - false


def detection(scores: ArrayLike, true: ArrayLike, speakers: Iterable[Hashable]) -> Detection | None:
    """The claims of these speakers, or None if they are all true or all false."""
    kinds = np.asarray(true, bool)
    if kinds.all() or not kinds.any():
        return None
    return Detection(np.asarray(scores, np.float64), kinds, units_of(speakers))


def _distinct(scores: Numbers) -> Numbers:
    ordered = np.sort(scores)
    return np.asarray(ordered[np.append(True, ordered[1:] > ordered[:-1])])


def _equal_error(misses: Numbers, alarms: Numbers) -> Numbers:
    gap = misses - alarms
    around = np.argmax(gap >= 0, axis=-1)[..., None] + np.array([-1, 0])
    below, above = np.take_along_axis(gap, around, -1).T
    first, second = np.take_along_axis(misses, around, -1).T
    return np.asarray(first + (second - first) * below / (below - above))


def _least_cost(misses: Numbers, alarms: Numbers) -> Numbers:
    return np.asarray((misses + alarms * ((1 - TARGET_PRIOR) / TARGET_PRIOR)).min(axis=-1))
