"""What every solver shares: one-vs-one training, prediction and plain cross-validation."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from speakerid.blas import serial_blas
from speakerid.parallel import thread_count, thread_map
from speakerid.svm import checks, onevsone
from speakerid.svm.heldout import Coding, CrossValidator, HeldOut
from speakerid.svm.kernels import rbf
from speakerid.svm.table import Folds, Indices, Machine, Reals, TrainingSet

_BLOCK_VALUES = 1 << 18  # kernel values or outputs that a thread holds while predicting
_BLOCK_ROWS, _BLOCK_WORK = 1024, 1 << 25  # rows and products that are worth handing to a thread


@dataclass(kw_only=True, eq=False)
class Solver:
    """An RBF-SVM on checked rows with labels from 0. Learned values end in ``_``.

    A subclass adds its settings as fields and defines ``_train_machine``. If it has a shortcut to
    cross-validation, it overrides ``cross_validator``.
    """

    C: float = 1.0
    gamma: float | str = "scale"
    class_weight: checks.ClassWeight = None
    n_jobs: int | None = None

    def check_settings(self) -> None:
        """Refuse settings that cannot be used."""
        checks.positive("C", self.C)
        thread_count(self.n_jobs)

    def train(self, table: TrainingSet) -> Self:
        """Train every machine."""
        self.gamma_ = checks.resolved_gamma(self.gamma, table.X)
        self.coding_ = self._coding(table.n_classes)
        with serial_blas():
            self._fit(table)
        return self

    def train_pairs(self, table: TrainingSet, pairs: Indices, gamma: float) -> list[Machine]:
        """The machine of each pair (a, b), over the rows of class a and then of class b."""

        def train(pair: Indices) -> Machine:
            rows, signs = table.pair(*pair)
            return self._train_machine(table.X[rows], signs, table.weights[rows], gamma)

        with serial_blas():
            return list(thread_map(train, pairs, self._pair_threads(table, pairs)))

    def classify(self, X: Reals) -> Indices:
        """The label of each row."""
        return self._blockwise(lambda block: self.coding_.labels(self._outputs(block)), X)

    def cross_validator(self, folds: Folds, threads: int) -> CrossValidator:
        """Held-out predictions at any cells (C, gamma). This plain way fits each afresh."""

        def validate(cells: Reals, with_outputs: bool) -> Iterator[HeldOut]:
            def refit(job: tuple[int, int]) -> HeldOut:
                cell, number = job
                table, classes = folds.training_set(folds.splits[number])
                model = copy.copy(self)
                (model.C, model.gamma), model.n_jobs = cells[cell].tolist(), 1
                outputs = model.train(table)._outputs(folds.X[folds.splits[number].test])
                return HeldOut.of(np.array([cell]), number, classes, model.coding_, outputs[None])

            return thread_map(refit, product(range(len(cells)), range(len(folds.splits))), threads)

        return validate

    def rough(self) -> Self:
        """A solver that is good enough for ranking cells, and may be quicker."""
        return self

    def _train_machine(self, X: Reals, signs: Reals, weights: Reals, gamma: float) -> Machine:
        """Separate the rows of sign +1 from those of -1; row i's cost is ``C * weights[i]``."""
        raise NotImplementedError

    def _pair_threads(self, table: TrainingSet, pairs: Indices) -> int:
        return thread_count(self.n_jobs)

    def _coding(self, n_classes: int) -> Coding:
        return onevsone.OneVsOne(n_classes)

    def _fit(self, table: TrainingSet) -> None:
        machines = self.train_pairs(table, onevsone.all_pairs(table.n_classes), self.gamma_)
        self.support_, coef = onevsone.pack(table, machines)
        self.support_vectors_ = table.X[self.support_]
        self.n_support_ = np.bincount(table.y[self.support_], minlength=table.n_classes)
        self.dual_coef_ = self._sign * coef
        self.intercept_ = self._sign * np.array([machine.bias for machine in machines])

    @property
    def _sign(self) -> int:
        """scikit-learn's two-class attributes favour the second class, all others the first."""
        return -1 if self.coding_.n_classes == 2 else 1

    def _outputs(self, X: Reals) -> Reals:
        """The output of each machine, shape (rows, machines)."""
        size = max(_BLOCK_VALUES // max(len(self.support_), 1), 32)
        blocks = (X[start : start + size] for start in range(0, X.shape[0], size))
        kernels = (rbf(block, self.support_vectors_, self.gamma_) for block in blocks)
        return np.concatenate([self._kernel_outputs(kernel) for kernel in kernels])

    def _kernel_outputs(self, kernel: Reals) -> Reals:
        sums = onevsone.unpack_outputs(kernel, self.dual_coef_, self.n_support_)
        return np.asarray(self._sign * (sums + self.intercept_))

    def _blockwise(self, work: Callable[[Reals], NDArray[Any]], X: NDArray[Any]) -> NDArray[Any]:
        """``work`` on blocks of rows, whose values are checked on the thread that uses them."""
        row_work = max(len(getattr(self, "support_", ())), 32) * (X.shape[1] + 16)
        most = max(_BLOCK_VALUES // self.coding_.n_classes**2, 1)
        size = min(max(_BLOCK_WORK // row_work, _BLOCK_ROWS), most)
        blocks = [X[start : start + size] for start in range(0, X.shape[0], size)]
        threads = min(thread_count(self.n_jobs), len(blocks))
        with serial_blas():
            results = thread_map(lambda block: work(checks.checked_values(block)), blocks, threads)
            return np.concatenate([*results])
