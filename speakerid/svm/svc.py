"""The standard soft-margin SVM, on our own solver."""

from collections.abc import Callable, Iterator
from numbers import Integral

import numpy as np

from speakerid.errors import InputError
from speakerid.parallel import thread_count
from speakerid.svm import checks
from speakerid.svm.base import BaseSVM
from speakerid.svm.heldout import Route
from speakerid.svm.smo.engine import MAX_STEPS, Engine
from speakerid.svm.smo.label import rough_labellers
from speakerid.svm.smo.route import SmoRoute
from speakerid.svm.smo.train import train_pairs
from speakerid.svm.table import Folds, Indices, Machine, Reals, Table


class SVC(BaseSVM):
    """A one-vs-one RBF-SVM whose arguments and attributes are those of ``sklearn.svm.SVC``.

    ``cache_size`` bounds the megabytes of kernel that are kept, and ``n_jobs`` the threads (None
    for every core). Training is not random, whatever ``random_state`` is.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str = "rbf",
        gamma: float | str = "scale",
        tol: float = Engine.tol,
        cache_size: float = Engine.cache_size,
        class_weight: checks.ClassWeight = None,
        max_iter: int = -1,
        n_jobs: int | None = None,
        random_state: object = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.gamma = gamma
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.random_state = random_state

    def check_settings(self) -> None:
        super().check_settings()
        if self.kernel != "rbf":
            raise InputError(f"kernel is {self.kernel!r}, but SVC supports only 'rbf'.")
        if not isinstance(self.max_iter, Integral) or not (
            self.max_iter > 0 or self.max_iter == -1
        ):
            raise InputError(f"max_iter is {self.max_iter!r}: give a number of steps, or -1.")
        checks.positive("tol", self.tol)
        checks.positive("cache_size", self.cache_size)

    def held_out_route(self, folds: Folds, threads: int) -> Route:
        return SmoRoute(folds, self._engine(threads))

    def _engine(self, threads: int) -> Engine:
        steps = MAX_STEPS if self.max_iter == -1 else self.max_iter
        return Engine(threads, self.tol, steps, self.cache_size)

    def _train_pairs(self, table: Table, pairs: Indices, gamma: float) -> list[Machine]:
        engine = self._engine(thread_count(self.n_jobs))
        machines, steps = train_pairs(table, pairs, float(self.C), gamma, engine)
        self.n_iter_, self.fit_status_ = np.abs(steps), int((steps < 0).any())
        return machines

    def _labellers(self, rows: int) -> Iterator[Callable[[Reals], Indices]]:
        if len(self.support_):
            machines = self._sign * self.dual_coef_, self._sign * self.intercept_
            support = self.support_vectors_, self.n_support_
            yield from rough_labellers(*support, *machines, self.gamma_, rows)
        yield from super()._labellers(rows)
