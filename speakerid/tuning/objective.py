"""The cross-validated score of (C, gamma), and the ``Tuner`` that proposes cells to it."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from speakerid.blas import serial_blas
from speakerid.errors import InputError
from speakerid.parallel import thread_count
from speakerid.svm.heldout import CrossValidator, HeldOut
from speakerid.svm.onevsone import OneVsOne
from speakerid.svm.solver import Solver
from speakerid.svm.table import Fold, Folds, Indices, Reals, TrainingSet
from speakerid.tuning.lattice import Range, check_cell_count
from speakerid.tuning.metric import Metric

CellProgress = Callable[[int, int | None], None]
"""Told how many cells are done, and their total if it is known."""

_STANDARD_ERRORS = 2  # a cell that trails by no more than this has not clearly lost


@dataclass(eq=False)
class Objective:
    """Scores cells (C, gamma) on fixed folds, each only once, and keeps the record.

    The first metric steers the search; the others are only recorded. A pipeline transforms each
    fold anew, so there may be several ``tables``. ``whole`` gives the rows of the final fit.
    """

    solver: Solver
    tables: list[Folds]
    whole: Callable[[], TrainingSet]
    metrics: Sequence[Metric]
    threads: int
    progress: CellProgress | None = None
    total: int | None = None  # a tuner that knows how many cells it will try says so

    def __post_init__(self) -> None:
        self.n_splits = sum(len(folds.splits) for folds in self.tables)
        self.cells: Reals = np.empty((0, 2))  # in the order tried
        self.scores: Reals = np.empty((len(self.metrics), 0, self.n_splits))
        self.batches: list[int] = []  # how many new cells each call brought
        self._places: dict[tuple[float, float], int] = {}
        self._validators: list[CrossValidator] = []

    @classmethod
    def of(
        cls,
        solver: Solver,
        X: Reals,
        y: Indices,
        cv: Iterable[tuple[Indices, Indices]],
        metrics: Sequence[Metric],
        progress: CellProgress | None = None,
    ) -> "Objective":
        """On sound rows of equal weight, with labels from 0 and each fold's (train, test) rows."""
        splits = [Fold(train, test, np.ones(len(train))) for train, test in cv]
        folds = Folds(X, y, int(y.max()) + 1, splits)
        used = np.unique(np.concatenate([split.train for split in splits]))
        whole = partial(TrainingSet.of, X[used], y[used])
        return cls(solver, [folds], whole, metrics, thread_count(solver.n_jobs), progress)

    def __call__(self, cells: ArrayLike) -> Reals:
        """The mean score of each row (C, gamma). Large batches share the most work."""
        places = self.places(cells)
        return np.asarray(self.scores[0, places].mean(axis=1))

    def places(self, cells: ArrayLike) -> list[int]:
        """Where these cells are in the record, once the new ones among them are scored."""
        asked = [(C, gamma) for C, gamma in np.reshape(cells, (-1, 2)).tolist()]
        new = [cell for cell in dict.fromkeys(asked) if cell not in self._places]
        check_cell_count(len(self._places) + len(new))
        if new:
            self._validators = self._validators or [
                self.solver.cross_validator(folds, self.threads) for folds in self.tables
            ]
            with_outputs = any(metric.needs_outputs for metric in self.metrics)
            answers = (validate(np.array(new), with_outputs) for validate in self._validators)
            scores = self._measure(len(new), answers, self.progress)
            self.scores = np.concatenate([self.scores, scores], axis=1)
            self.cells = np.concatenate([self.cells, new])
            self._places.update({cell: place for place, cell in enumerate(new, len(self._places))})
        self.batches.append(len(new))
        return [self._places[cell] for cell in asked]

    def rough(self, tables: list[Folds]) -> "Objective":
        """A quicker objective on parts of these folds, with its own record."""
        solver, metrics = self.solver.rough(), self.metrics[:1]
        return replace(self, solver=solver, tables=tables, metrics=metrics, progress=None)

    def contenders(self) -> Reals:
        """The cell of smallest C that has not clearly lost, then the best ones.

        Cells of equal score and gamma count as one: past some C the machines no longer change.
        """
        order = np.lexsort((self.cells[:, 0], self._losses))
        lost = self._clearly_behind(self.scores[0])
        close = order[~lost[order]]
        kinds = np.column_stack([self._losses, self.cells[:, 1]])[order]
        distinct = order[np.sort(np.unique(kinds, axis=0, return_index=True)[1])]
        first, *others = dict.fromkeys([close[self.cells[close, 0].argmin()], *distinct])
        # One cell goes on with the first even if it has lost, for more rows may turn the two.
        return self.cells[[first, *others[:1], *(k for k in others[1:2] if not lost[k])]]

    def beats_guessing(self) -> bool:
        """Whether the best cell is clearly better than always naming the commonest class."""
        return bool(self._clearly_behind(self._measure(1, map(_guess, self.tables))[0])[0])

    def _clearly_behind(self, scores: Reals) -> NDArray[np.bool_]:
        """Which of these scores (cells, splits) the best cell leads by more than their noise."""
        lead = self.scores[0, self.best_index] - scores
        error = lead.std(axis=1) / np.sqrt(max(lead.shape[1] - 1, 1))
        return np.asarray(lead.mean(axis=1) > _STANDARD_ERRORS * error + 1e-12)

    @property
    def best_index(self) -> int:
        """The best cell's place in ``cells``. Ties go to the smallest C, then the first tried."""
        return int(np.lexsort((self.cells[:, 0], self._losses))[0])

    @property
    def best(self) -> tuple[float, float]:
        """The best (C, gamma) so far."""
        C, gamma = self.cells[self.best_index].tolist()
        return C, gamma

    @property
    def best_score(self) -> float:
        return float(self.scores[0, self.best_index].mean())

    def results(self, prefix: str = "") -> dict[str, Any]:
        """The record in the form of ``cv_results_``; ``iter`` is the batch that first asked."""
        scores, cells = self.scores[0], self.cells
        C, gamma = f"{prefix}C", f"{prefix}gamma"
        return {
            "params": [{C: cell[0], gamma: cell[1]} for cell in self._places],
            f"param_{C}": cells[:, 0],
            f"param_{gamma}": cells[:, 1],
            **{f"split{number}_test_score": column for number, column in enumerate(scores.T)},
            "mean_test_score": scores.mean(axis=1),
            "std_test_score": scores.std(axis=1),
            "rank_test_score": np.searchsorted(np.sort(self._losses), self._losses) + 1,
            "iter": np.repeat(np.arange(len(self.batches)), self.batches),
        }

    @property
    def _losses(self) -> Reals:
        """Smaller is better. Rounding lets equal scores tie whatever order they were added in."""
        means = self.scores[0].mean(axis=1)
        return np.where(np.isnan(means), np.inf, -means.round(12))

    def _measure(
        self, count: int, answers: Iterable[Iterable[HeldOut]], progress: CellProgress | None = None
    ) -> Reals:
        """The scores (metrics, cells, folds) of each table's predictions for so many cells."""
        scores = np.empty((len(self.metrics), count, self.n_splits))
        first_split = filled = 0
        for folds, predictions in zip(self.tables, answers, strict=True):
            for held in predictions:
                for line, metric in zip(scores, self.metrics, strict=True):
                    line[held.cells, first_split + held.split] = metric.score(held, folds)
                filled += len(held.cells)
                if progress is not None:
                    progress(len(self._places) + filled // self.n_splits, self.total)
            first_split += len(folds.splits)
        return scores


def _guess(folds: Folds) -> Iterator[HeldOut]:
    """What an SVM that has learned nothing predicts."""
    n = folds.n_classes
    for number, split in enumerate(folds.splits):
        labels = np.full((1, len(split.test)), np.bincount(folds.y[split.train]).argmax())
        outputs = np.broadcast_to(0.0, (*labels.shape, n * (n - 1) // 2))
        yield HeldOut(np.zeros(1, np.intp), number, np.arange(n), OneVsOne(n), labels, outputs)


@dataclass(kw_only=True, eq=False)
class Tuner:
    """A way to choose cells. A subclass adds its settings as fields and defines ``_explore``."""

    random_state: Any = None

    def within(self, C_range: Range | None, gamma_range: Range | None, step: float | None) -> Self:
        """Search between these plain values, ``step`` apart in log2; None changes nothing."""
        given = {"C_range": C_range, "gamma_range": gamma_range, "step": step}
        vars(self).update({name: value for name, value in given.items() if value is not None})
        return self

    def maximise(self, objective: Objective) -> None:
        """Run the search. The objective then holds its record and its best cell."""
        with serial_blas():
            self._explore(objective)
        failed = np.isnan(objective.scores[0]).any(axis=1)
        if failed.all():
            raise InputError(
                "The score is not a number at any C and gamma, as when a fold's test rows lack a "
                "class: use fewer folds, more rows of the smallest class, or another scoring."
            )
        if failed.any():
            message = f"The score is not a number at {failed.sum()} cells, which rank last."
            warnings.warn(message, stacklevel=3)

    def _explore(self, score: Objective) -> None:
        """Call ``score`` with batches of cells."""
        raise NotImplementedError
