"""The coarse-to-fine walk of Wang, Zhang, Chen and He (2012), with a window that moves."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from speakerid.svm.checks import positive
from speakerid.svm.kernels import squared_distances
from speakerid.svm.table import Folds, Reals
from speakerid.tuning import lattice
from speakerid.tuning.lattice import Range
from speakerid.tuning.objective import Objective, Tuner

_SMALLEST_THIRD = 0.5  # in log2; the fine window takes over from here
# The smallest sample keeps this many training rows, in all and for the average class.
_SAMPLE_ROWS = 300
_SAMPLE_CLASS_ROWS = 30
_CLIMB_ROWS = 3000  # on larger samples the windows seldom move, and cost as much as the rest
_GROWTH = 3  # from one sample to the next, and from the last to all rows
# The local kernel's C, and its gamma times the squared distance to a row's tenth neighbour.
_PROBE_C, _PROBE_WIDTH, _NEIGHBOUR = 8.0, 1.4, 10
_CLEAR_GAIN, _SMALL_ERROR = 0.005, 0.01


@dataclass(kw_only=True, eq=False)
class CoarseToFine(Tuner):
    """Tries a coarse grid, then a fine window around the winner.

    Steps and ``window``, its reach to each side, are in log2. With ``move``, the coarse step is
    first cut to thirds around the winner, and each window follows a winner on its edge.
    Without it the search is the published one: one grid and one window.

    With ``move`` and ``sample``, a large table's cells are narrowed down on ever larger samples of
    its rows, as far as the thirds. Only the finalists are scored on all rows and recorded, unless
    these show what the samples did not: then the whole walk is taken on all rows.
    """

    C_range: Range = lattice.C_RANGE
    gamma_range: Range = lattice.GAMMA_RANGE
    coarse_step: float = 4.0
    step: float = 0.1
    window: float = 0.1
    move: bool = True
    sample: bool = True

    def _explore(self, score: Objective) -> None:
        """Score the coarse grid, then ever smaller steps around the best cell."""
        coarse, fine = positive("coarse_step", self.coarse_step), positive("step", self.step)
        reach = max(round(positive("window", self.window) / fine), 1)
        lattice.check_cell_count((2 * reach + 1) ** 2)
        C = lattice.axis("C_range", self.C_range, coarse)
        cells = lattice.grid(C, lattice.axis("gamma_range", self.gamma_range, coarse))
        # Three by three cells at a third of a step tile the square around the winner.
        windows, third = [], coarse / 3
        while self.move and third >= max(_SMALLEST_THIRD, 2 * fine):
            windows.append((fine * round(third / fine), 1))
            third /= 3
        # Steps finer than the thirds would only follow a sample's noise.
        last_sample = self._narrow(score, cells, windows or [(fine, reach)])
        if last_sample is None or self._misled(score, last_sample):
            score(cells)
            for window in [*windows, (fine, reach)]:
                self._climb(score, score.best, *window)

    def _misled(self, score: Objective, last_sample: Objective) -> bool:
        """Score the finalists on all rows. True if these show structure that the samples lacked."""
        finalists = last_sample.contenders()
        sampled = score(finalists).max()
        # Once the structure is in view, the error falls no faster than 1 / sqrt(rows).
        if _SMALL_ERROR < 1 - sampled < (1 - last_sample.best_score) / _GROWTH**0.5:
            return True
        first = replace(score.tables[0], splits=score.tables[0].splits[:1])
        local = _PROBE_C, _PROBE_WIDTH / max(_neighbour_distance(first), 1e-30)
        probe = np.clip(local, *np.transpose([self.C_range, self.gamma_range]))
        # A finalist that is as local has been the probe, if a wider kernel beat it.
        as_local = (finalists[:, 0] >= 1) & (finalists[:, 1] > probe[1] / 2)
        if (finalists[as_local, 1] > 2 * score.best[1]).any():
            return False
        # One fold settles most tables.
        on_first = score.rough([first])(probe)[0]
        if not on_first > score.scores[0, score.best_index, 0] + _CLEAR_GAIN:
            return False
        return bool(score(probe)[0] > sampled + _CLEAR_GAIN)

    def _narrow(
        self, score: Objective, cells: Reals, windows: list[tuple[float, int]]
    ) -> Objective | None:
        """Narrow the cells down on ever larger samples. The last one's record, if they can tell."""
        last, climbed = None, False
        strides = _strides(score.tables) if self.move and self.sample else []
        for stride in strides:
            # Structure that only the last sample shows is still coming into view.
            if last is None and stride == _GROWTH < strides[0]:
                break
            rough = score.rough([t.thinned(stride, max(stride // 4, 1)) for t in score.tables])
            rough(cells)
            if last is None and not rough.beats_guessing():
                continue
            cheap = len(rough.tables[0].splits[0].train) <= _CLIMB_ROWS
            if (cheap and last is not None) or (stride == _GROWTH and not climbed):
                climbed = True
                for window in windows:
                    self._climb(rough, rough.contenders()[0], *window)
            cells, last = rough.contenders(), rough
        return last

    def _climb(self, score: Objective, start: ArrayLike, step: float, reach: int) -> None:
        """Score a window around a cell. It follows a gain on its edge, but not a tie."""
        bounds = [
            lattice.log_bounds(name, getattr(self, name)) for name in ("C_range", "gamma_range")
        ]
        offsets = np.linspace(-reach * step, reach * step, 2 * reach + 1)
        low, high = np.transpose(bounds)
        centre = np.log2(start)
        while True:
            cells = centre + lattice.grid(offsets, offsets)
            cells = cells[((cells > low - 1e-6) & (cells < high + 1e-6)).all(axis=1)]
            at_centre = score(lattice.powers(cells))[np.abs(cells - centre).sum(axis=1).argmin()]
            on_edge = np.abs(np.log2(score.best) - centre).max() > offsets[-1] - 1e-6
            if not (self.move and on_edge and score.best_score > at_centre + 1e-12):
                return
            centre = np.log2(score.best)


def _neighbour_distance(folds: Folds) -> float:
    """The typical squared distance from a training row to its ``_NEIGHBOUR``-th nearest."""
    train = folds.splits[0].train
    distances = squared_distances(folds.X[train[:: len(train) // 32]], folds.X[train])
    return float(np.median(np.partition(distances, _NEIGHBOUR)[:, _NEIGHBOUR]))


def _strides(tables: list[Folds]) -> list[int]:
    """One in how many training rows each sample takes, from the smallest sample on."""
    rows = min(len(split.train) for folds in tables for split in folds.splits)
    widest = rows // max(_SAMPLE_ROWS, _SAMPLE_CLASS_ROWS * tables[0].n_classes)
    if widest < _GROWTH:
        return []
    strides = [_GROWTH]
    while 1.5 * strides[0] < widest:
        stride = _GROWTH * strides[0]
        strides.insert(0, stride if 1.5 * stride < widest else widest)
    return strides
