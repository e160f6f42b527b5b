"""Cross-validation of many cells: a kernel once a gamma, and a path through C."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from speakerid.svm.heldout import HeldOut, by_gamma
from speakerid.svm.smo.budget import Budget, StopRule, report_unfinished
from speakerid.svm.smo.decomposition import Decomposition
from speakerid.svm.smo.fold import PATH_CELLS, SortedFold
from speakerid.svm.smo.kernel import Kernel, Points
from speakerid.svm.smo.solver import COEF, GRADIENT, Workspace
from speakerid.svm.smo.warmstart import (
    START,
    STATE_ROWS,
    WEIGHT,
    path_workspace,
    propose,
    solve_paths,
)
from speakerid.svm.table import Folds, Indices, Reals
from speakerid.units import Floats

_PATH_VALUES = 1 << 23  # with very many classes, a job takes fewer cells
_SEED_CELLS = 256
_SEED_VALUES = 1 << 24
_SEED_REACH = 4.5  # in log2
_WORTH_KEEPING = 200  # gammas times columns, from which the distances are cheaper kept


class _Path(NamedTuple):
    """One thread's job: some cells of one gamma, by rising C, on one split."""

    gamma: float
    places: Indices
    split: int
    seed: tuple[Floats, float] | None  # a nearby cell's coefficients, and its C


class SmoCrossValidator:
    """Held-out predictions. They depend on the cells asked for, and never on the threads."""

    def __init__(self, folds: Folds, budget: Budget) -> None:
        self._points = points = Points.of(folds.X)
        self._budget = budget
        self._folds = [SortedFold(points, folds.y, split) for split in folds.splits]
        self._largest_pair = max(int(np.sort(np.diff(f.starts))[-2:].sum()) for f in self._folds)
        self._kept = False  # whether the folds hold their distances
        self._idle: list[tuple[Workspace, Floats, Reals]] = []
        values = sum(len(fold.classes) * len(fold.weights) for fold in self._folds)
        self._kept_cells = min(_SEED_VALUES // values, _SEED_CELLS)
        self._path_cells = min(
            max(_PATH_VALUES // (values + 16 * folds.n_classes**2), 1), PATH_CELLS
        )
        self._solved: dict[tuple[float, float], dict[int, Floats]] = {}  # by cell, then split

    def __call__(self, cells: Reals, with_outputs: bool) -> Iterator[HeldOut]:
        def work(job: _Path, stop: StopRule) -> tuple[HeldOut, Floats, int]:
            fold = self._folds[job.split]
            kernel = Kernel.of(job.gamma, fold.mean_distance)
            coef, bias, unfinished = self._train(job, kernel, cells[job.places, 0], stop, each)
            found = fold.predict(kernel, coef, bias, with_outputs)
            return (
                HeldOut(job.places, job.split, fold.classes, fold.coding, *found),
                coef,
                unfinished,
            )

        self._consider_distances(np.unique(cells[:, 1]))
        # Fold by split, so that its distances stay in the processor's cache.
        total, paths = 0, sorted(self._paths(cells), key=lambda path: path.split)
        each = self._budget.shared_by(len(paths))
        for held, coef, unfinished in self._budget.map(work, paths):
            total += unfinished
            if len(cells) <= self._kept_cells:
                for (C, gamma), solution in zip(cells[held.cells].tolist(), coef, strict=True):
                    self._solved.setdefault((C, gamma), {})[held.split] = solution
            yield held
        for cell in list(self._solved)[: -self._kept_cells]:
            del self._solved[cell]
        report_unfinished(total)

    def _consider_distances(self, gammas: Reals) -> None:
        """Keep all distances from now on, if that pays and they fit beside the kernel."""
        size = sum(fold.distance_count for fold in self._folds)
        pays = len(gammas) * self._points.rows.shape[1] >= _WORTH_KEEPING
        pays = pays or not self._points.columns_serve(gammas[-1])
        if pays and not self._kept and self._budget.holds(size + 2 * self._largest_pair**2):
            list(self._budget.map(lambda fold, _: fold.keep_distances(), self._folds))
            self._kept = True

    def _paths(self, cells: Reals) -> Iterator[_Path]:
        """Each path starts from the nearest cell of an earlier batch, if that is near enough."""
        solved = list(self._solved)
        known = np.log2(np.reshape(solved, (-1, 2)))
        for gamma, column in by_gamma(cells):
            for start in range(0, len(column), self._path_cells):
                places = column[start : start + self._path_cells]
                apart = np.abs(known - np.log2(cells[places[0]])).sum(axis=1)
                near = solved[apart.argmin()] if (apart < _SEED_REACH).any() else None
                for split in range(len(self._folds)):
                    seed = None if near is None else (self._solved[near][split], near[0])
                    yield _Path(gamma, places, split, seed)

    def _train(
        self, job: _Path, kernel: Kernel, costs: Reals, stop: StopRule, each: Budget
    ) -> tuple[Floats, Reals, int]:
        fold, n = self._folds[job.split], self._largest_pair
        coef = np.zeros((len(costs), len(fold.classes) - 1, len(fold.weights)))
        bias = np.zeros((len(costs), len(fold.pairs)))
        steps = np.zeros(bias.shape, np.intp)
        seed, seed_C = job.seed or (coef[0].astype(np.float32), 0.0)
        if self._budget.holds(2 * n * n) and (self._kept or self._points.columns_serve(job.gamma)):
            try:
                work = self._idle.pop()
            except IndexError:
                work = path_workspace(n)
            table = *fold.source(), fold.starts, fold.weights, fold.pairs
            path = kernel.rate, kernel.shift, costs, seed, seed_C, stop
            arguments: list[Any] = [*table, *path, *work, coef, bias, steps]
            solve_paths(*arguments)
            self._idle.append(work)
        else:
            # The same paths in bounded memory.
            points = fold.train.rounded(kernel.gamma)
            for pair in takewhile(lambda _: not stop.cancelled[0], range(len(fold.pairs))):
                lines, rows, signs = fold.pair(pair)
                solver = Decomposition(points[rows], kernel, each)
                state = np.empty((STATE_ROWS, len(rows)))
                state[GRADIENT], state[WEIGHT] = signs, signs * fold.weights[rows]
                state[START] = seed[lines, rows]
                for cell in range(len(costs)):
                    if propose(state, len(rows), costs, cell, seed_C):
                        solver.move_to(state, state[START], stop)
                        offset, steps[cell, pair] = solver.solve(state, stop)
                    coef[cell, lines, rows], bias[cell, pair] = state[COEF], offset
        if not stop.cancelled[0]:
            fold.recover_faint_bias(kernel, costs, coef, bias)
        return coef.astype(np.float32), bias, int((steps < 0).sum())
