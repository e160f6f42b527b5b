"""Cross-validation of many cells: a kernel once a gamma, and a path through C."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from speakerid.svm.heldout import HeldOut, by_gamma
from speakerid.svm.smo.engine import Engine, report_unfinished
from speakerid.svm.smo.fold import PATH_CELLS, SortedFold
from speakerid.svm.smo.kernel import Kernel, Points
from speakerid.svm.smo.path import path_room, solve_paths, solve_paths_in_parts
from speakerid.svm.smo.scratch import Limits, Scratch
from speakerid.svm.table import Folds, Indices, Reals
from speakerid.units import Floats

_PATH_VALUES = 1 << 23  # with very many classes, a job takes fewer cells
_LEAD_IN = np.array([1 / 256, 1 / 16])  # times a first C
_LEAST_LEAD = 4.0
_SEED_CELLS = 256
_SEED_VALUES = 1 << 24
_SEED_REACH = 4.5  # in log2
# Gammas times columns from which distances are cheaper kept: in the processor's cache, or not.
_WORTH_KEEPING = 60, 300
_CACHED_VALUES = 1 << 22
# A single kernel row comes from the columns only if they are few, and their rounding is harmless.
_FEW_COLUMNS = 64
_COLUMN_REACH = 2.0**16  # gamma |x|^2


class _Path(NamedTuple):
    """One thread's job: some cells of one gamma, by rising C, on one split."""

    gamma: float
    places: Indices
    split: int
    seed: tuple[Floats, float] | None  # a nearby cell's coefficients, and its C


class SmoCrossValidator:
    """Held-out predictions. They depend on the cells asked for, and never on the threads."""

    def __init__(self, folds: Folds, engine: Engine) -> None:
        points = Points.of(folds.X, folds.X.mean(axis=0))
        self._engine = engine
        self._folds = [SortedFold(points, folds.y, split) for split in folds.splits]
        self._largest_pair = max(int(np.sort(np.diff(f.starts))[-2:].sum()) for f in self._folds)
        self._columns, self._reach, self._gammas = folds.X.shape[1], points.reach, 0
        self._kept = False  # whether the folds hold their distances
        self._idle_rooms: list[tuple[Scratch, Floats, Reals]] = []
        values = sum(len(fold.classes) * len(fold.weights) for fold in self._folds)
        self._kept_cells = min(_SEED_VALUES // values, _SEED_CELLS)
        self._path_cells = min(
            max(_PATH_VALUES // (values + 16 * folds.n_classes**2), 1), PATH_CELLS
        )
        self._solved: dict[tuple[float, float], dict[int, Floats]] = {}  # by cell, then split

    def __call__(self, cells: Reals, with_outputs: bool) -> Iterator[HeldOut]:
        def work(job: _Path, limits: Limits) -> tuple[HeldOut, Floats, int]:
            fold = self._folds[job.split]
            kernel = Kernel.of(job.gamma, fold.mean_distance)
            coef, bias, unfinished = self._train(job, kernel, cells[job.places, 0], limits, each)
            found = fold.predict(kernel, coef, bias, with_outputs)
            return (
                HeldOut(job.places, job.split, fold.classes, fold.coding, *found),
                coef,
                unfinished,
            )

        self._consider_distances(np.unique(cells[:, 1]))
        # Fold by split, so that its distances stay in the processor's cache.
        total, paths = 0, sorted(self._paths(cells), key=lambda path: path.split)
        each = self._engine.shared_by(len(paths))
        for held, coef, unfinished in self._engine.map(work, paths):
            total += unfinished
            if len(cells) <= self._kept_cells:
                for (C, gamma), solution in zip(cells[held.cells].tolist(), coef, strict=True):
                    self._solved.setdefault((C, gamma), {})[held.split] = solution
            yield held
        for cell in list(self._solved)[: -self._kept_cells]:
            del self._solved[cell]
        report_unfinished(total)

    def _columns_serve(self, gamma: float) -> bool:
        return self._columns <= _FEW_COLUMNS and gamma * self._reach < _COLUMN_REACH

    def _consider_distances(self, gammas: Reals) -> None:
        """Keep all distances from now on, if that pays and they fit beside the kernel."""
        # A walk may end at any batch, so its past says only so much about what is to come.
        expected, self._gammas = len(gammas) + self._gammas / 2, self._gammas + len(gammas)
        size = sum(fold.distance_count for fold in self._folds)
        enough = _WORTH_KEEPING[size > _CACHED_VALUES]
        pays = expected * self._columns >= enough or not self._columns_serve(gammas[-1])
        if pays and not self._kept and self._engine.holds(size + 2 * self._largest_pair**2):
            list(self._engine.map(lambda fold, _: fold.keep_distances(), self._folds))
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
        self, job: _Path, kernel: Kernel, costs: Reals, limits: Limits, each: Engine
    ) -> tuple[Floats, Reals, int]:
        fold, n = self._folds[job.split], self._largest_pair
        # From nothing, a large C is reached sooner by way of smaller ones.
        lead = [] if job.seed else [C for C in costs[0] * _LEAD_IN if C >= _LEAST_LEAD]
        costs, asked = np.concatenate([lead, costs]), slice(len(lead), None)
        coef = np.zeros((len(costs), len(fold.classes) - 1, len(fold.weights)))
        bias = np.zeros((len(costs), len(fold.pairs)))
        steps = np.zeros(bias.shape, np.intp)
        seed, seed_C = job.seed or (coef[0].astype(np.float32), 0.0)
        path, out = (costs, seed, seed_C, limits), (coef, bias, steps)
        if self._engine.holds(2 * n * n) and (self._kept or self._columns_serve(job.gamma)):
            try:
                room = self._idle_rooms.pop()
            except IndexError:
                room = path_room(n)
            table = *fold.source(), fold.starts, fold.weights, fold.pairs
            solve_paths(*table, kernel.rate, kernel.shift, *path, *room, *out)
            self._idle_rooms.append(room)
        else:
            solve_paths_in_parts(fold, kernel, each, *path, *out)
        if not limits.cancelled[0]:
            fold.recover_faint_bias(kernel, costs[asked], coef[asked], bias[asked])
        return coef[asked].astype(np.float32), bias[asked], int((steps[asked] < 0).sum())
