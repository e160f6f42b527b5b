"""The standard soft-margin SVM, on our own solver."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from speakerid.errors import InputError
from speakerid.parallel import thread_count
from speakerid.svm import checks
from speakerid.svm.heldout import CrossValidator
from speakerid.svm.smo.budget import MAX_STEPS, Budget
from speakerid.svm.smo.crossvalidation import SmoCrossValidator
from speakerid.svm.smo.prediction import rough_labeller
from speakerid.svm.smo.training import train_pairs
from speakerid.svm.solver import Solver
from speakerid.svm.table import Folds, Indices, Machine, Reals, TrainingSet

_ROUGH_TOL = 0.1  # of the margin; from 0.2 on, a search begins to choose worse cells


@dataclass(kw_only=True, eq=False)
class SmoSolver(Solver):
    """A one-vs-one RBF-SVM whose arguments and attributes are those of ``sklearn.svm.SVC``.

    ``cache_size`` bounds the megabytes of kernel that are kept, and ``n_jobs`` the threads (None
    for every core). Training is not random, whatever ``random_state`` is.
    """

    kernel: str = "rbf"
    tol: float = Budget.tol
    cache_size: float = Budget.cache_size
    max_iter: int = -1
    probability: bool = False
    random_state: object = None

    def check_settings(self) -> None:
        super().check_settings()
        if self.kernel != "rbf":
            raise InputError(f"kernel is {self.kernel!r}, but SVC supports only 'rbf'.")
        if self.probability:
            raise InputError(checks.NO_PROBABILITIES)
        if self.max_iter != -1:
            checks.whole_number("max_iter", self.max_iter)
        checks.positive("tol", self.tol)
        checks.positive("cache_size", self.cache_size)

    def cross_validator(self, folds: Folds, threads: int) -> CrossValidator:
        return SmoCrossValidator(folds, self._budget(threads))

    def rough(self) -> Self:
        return replace(self, tol=max(self.tol, _ROUGH_TOL))

    def _budget(self, threads: int) -> Budget:
        steps = MAX_STEPS if self.max_iter == -1 else self.max_iter
        return Budget(threads, self.tol, steps, self.cache_size)

    def train_pairs(self, table: TrainingSet, pairs: Indices, gamma: float) -> list[Machine]:
        budget = self._budget(thread_count(self.n_jobs))
        machines, steps = train_pairs(table, pairs, float(self.C), gamma, budget)
        self.n_iter_, self.fit_status_ = np.abs(steps), int((steps < 0).any())
        return machines

    def classify(self, X: Reals) -> Indices:
        """Votes in single precision, and again in double where rounding could matter."""
        vectors = self.support_vectors_
        if not (
            len(self.support_) and isinstance(X, np.ndarray) and isinstance(vectors, np.ndarray)
        ):
            return super().classify(X)
        machines = self._sign * self.dual_coef_, self._sign * self.intercept_
        rough = rough_labeller(vectors, self.n_support_, *machines, self.gamma_)
        labels = self._blockwise(rough, X)
        if (doubtful := labels < 0).any():
            labels[doubtful] = super().classify(X[doubtful])
        return labels
