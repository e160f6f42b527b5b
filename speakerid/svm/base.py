"""What every SVM here shares: the scikit-learn contract and one-vs-one training."""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from speakerid.blas import serial_blas
from speakerid.errors import InputError
from speakerid.parallel import thread_count, thread_map
from speakerid.svm import checks, onevsone
from speakerid.svm.heldout import HeldOut, Route
from speakerid.svm.kernels import rbf
from speakerid.svm.table import Folds, Indices, Machine, Reals, Table

_BLOCK_VALUES = 1 << 18  # kernel values or outputs that a thread holds while predicting
_BLOCK_ROWS, _BLOCK_WORK = 1024, 1 << 25  # rows and products that are worth handing to a thread


class BaseSVM(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A one-vs-one RBF classifier, given a way to train one two-class machine.

    A subclass stores its arguments in ``__init__``, those below among them, and defines
    ``_train_machine``. Another multiclass scheme overrides ``_fit``, ``_outputs``, ``_labels``
    and ``_decisions``; a shortcut to cross-validation overrides ``held_out_route``.
    """

    C: float
    gamma: float | str
    class_weight: checks.ClassWeight
    n_jobs: int | None

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on a table of numbers, as given: nothing is scaled."""
        self.check_settings()
        rows, labels, classes = checks.checked_table(self, X, y)
        table = self._weighted(rows, labels, classes, sample_weight)
        self.classes_ = classes
        self.gamma_ = checks.resolved_gamma(self.gamma, rows)
        with serial_blas():
            self._fit(table)
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class of each row."""
        check_is_fitted(self)
        rows = checks.checked_columns(self, X)
        labellers = self._labellers(len(rows))
        labels = self._blockwise(next(labellers), rows)
        while (doubtful := labels < 0).any():
            labels[doubtful] = self._blockwise(next(labellers), rows[doubtful])
        return np.asarray(self.classes_[labels])

    def decision_function(self, X: ArrayLike) -> Reals:
        """Scores (rows, classes); for two classes one a row, positive for the second class."""
        check_is_fitted(self)
        rows = checks.checked_columns(self, X)
        return self._blockwise(lambda block: self._decisions(self._bounded_outputs(block)), rows)

    def fit_pairs(self, X: ArrayLike, y: ArrayLike, pairs: ArrayLike) -> list[Machine]:
        """Train only the machines (a, b) listed, for labels from 0, leaving this estimator as is.

        Each ``coef`` runs over the rows of class a and then of class b, in the order of X.
        """
        self.check_settings()
        trainer = copy.copy(self)
        rows, labels, classes = checks.checked_table(trainer, X, y)
        wanted = np.asarray(pairs, dtype=np.intp).reshape(-1, 2)
        if not np.isin(wanted, classes).all() or (wanted[:, 0] == wanted[:, 1]).any():
            raise InputError("Each pair needs two different classes that both have rows.")
        table = self._weighted(rows, labels, classes, None)
        gamma = checks.resolved_gamma(self.gamma, rows)
        with serial_blas():
            return trainer._train_pairs(table, np.searchsorted(classes, wanted), gamma)

    def check_settings(self) -> None:
        """Refuse arguments that cannot be used."""
        checks.positive("C", self.C)
        thread_count(self.n_jobs)

    def held_out_route(self, folds: Folds, threads: int) -> Route:
        """The way to held-out predictions at many (C, gamma). The plain way fits each afresh."""
        return partial(self._refit_cells, folds, threads)

    def _train_machine(self, X: Reals, signs: Reals, weights: Reals, gamma: float) -> Machine:
        """Separate the rows of sign +1 from those of -1; row i's cost is ``C * weights[i]``."""
        raise NotImplementedError

    def _train_pairs(self, table: Table, pairs: Indices, gamma: float) -> list[Machine]:
        def train(pair: Indices) -> Machine:
            rows, signs = table.pair(*pair)
            return self._train_machine(table.X[rows], signs, table.weights[rows], gamma)

        return list(thread_map(train, pairs, thread_count(self.n_jobs)))

    def _fit(self, table: Table) -> None:
        """Learn from a checked table; ``classes_`` and ``gamma_`` are already set."""
        machines = self._train_pairs(table, onevsone.all_pairs(table.n_classes), self.gamma_)
        self.support_, coef = onevsone.pack(table, machines)
        self.support_vectors_ = table.X[self.support_]
        self.n_support_ = np.bincount(table.y[self.support_], minlength=table.n_classes)
        self.dual_coef_ = self._sign * coef
        self.intercept_ = self._sign * np.array([machine.bias for machine in machines])

    @property
    def _sign(self) -> int:
        """scikit-learn's two-class attributes favour the second class, all others the first."""
        return -1 if len(self.classes_) == 2 else 1

    def _outputs(self, X: Reals) -> Reals:
        """The output of each machine, shape (rows, machines)."""
        kernel = rbf(X, self.support_vectors_, self.gamma_)
        sums = onevsone.unpack_outputs(kernel, self.dual_coef_, self.n_support_)
        outputs: Reals = self._sign * (sums + self.intercept_)
        return outputs

    def _labels(self, outputs: Reals) -> Indices:
        """Class numbers from outputs (..., machines). The first of tied classes wins."""
        labels: Indices = onevsone.votes(outputs, len(self.classes_)).argmax(axis=-1)
        return labels

    def _decisions(self, outputs: Reals) -> Reals:
        return onevsone.decisions(outputs, len(self.classes_))

    def _labellers(self, rows: int) -> Iterator[Callable[[Reals], Indices]]:
        """What gives a block's class numbers. All but the last may give -1, for the next to say."""
        yield lambda X: self._labels(self._bounded_outputs(X))

    def _bounded_outputs(self, X: Reals) -> Reals:
        size = max(_BLOCK_VALUES // max(len(getattr(self, "support_vectors_", ())), 1), 32)
        return np.concatenate([self._outputs(X[k : k + size]) for k in range(0, len(X), size)])

    def _blockwise(self, work: Callable[[Reals], NDArray[Any]], rows: NDArray[Any]) -> NDArray[Any]:
        """Values are checked and converted block by block: on every thread, and in the cache."""
        row_work = max(len(getattr(self, "support_vectors_", ())), 32) * (rows.shape[1] + 16)
        most = max(_BLOCK_VALUES // len(self.classes_) ** 2, 1)
        size = min(max(_BLOCK_WORK // row_work, _BLOCK_ROWS), most)
        blocks = [rows[start : start + size] for start in range(0, len(rows), size)]
        threads = min(thread_count(self.n_jobs), len(blocks))
        with serial_blas():
            results = thread_map(lambda block: work(checks.checked_values(block)), blocks, threads)
            return np.concatenate([*results])

    def _weighted(
        self, X: Reals, y: Indices, classes: NDArray[Any], sample_weight: ArrayLike | None
    ) -> Table:
        weights = checks.checked_weights(sample_weight, len(y))
        return Table(X, y, checks.row_weights(self.class_weight, classes, y, weights), len(classes))

    def _refit_cells(
        self, folds: Folds, threads: int, cells: Reals, with_decisions: bool
    ) -> Iterator[HeldOut]:
        def refit(job: tuple[int, int]) -> HeldOut:
            cell, number = job
            split = folds.splits[number]
            model = copy.copy(self)
            table, model.classes_ = folds.training_table(split)
            model.C, model.gamma_ = cells[cell].tolist()
            model.n_jobs = 1
            model._fit(table)
            outputs = model._bounded_outputs(folds.X[split.test])[None]
            decisions = model._decisions(outputs) if with_decisions else None
            labels = model.classes_[model._labels(outputs)]
            return HeldOut(np.array([cell]), number, labels, decisions)

        return thread_map(refit, product(range(len(cells)), range(len(folds.splits))), threads)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
