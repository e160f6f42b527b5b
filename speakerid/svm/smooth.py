"""The smooth SVM with the piecewise entropy function, linear or on a reduced RBF kernel."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from speakerid.errors import InputError
from speakerid.svm import checks, onevsone
from speakerid.svm.dense import DenseSolver, Solution
from speakerid.svm.heldout import CrossValidator
from speakerid.svm.newton import minimise
from speakerid.svm.solver import Solver
from speakerid.svm.table import Folds, Indices, Machine, Reals, TrainingSet

KERNELS = ("rbf", "linear")
MAX_SYSTEM = 5_000
"""The smaller of a machine's rows and its columns or basis: Newton's system is that large."""


@dataclass(kw_only=True, eq=False)
class SmoothSolver(DenseSolver):
    """A squared-hinge SVM, smoothed by ``t`` and solved by Newton's method.

    With the RBF kernel, a machine of more than ``max_basis`` rows is built on that many of them,
    drawn by ``random_state``; all rows still count in the loss. With the linear kernel, gamma
    plays no part and ``coef_`` has the shape (machines, columns). Newton's method ends after a
    step that promised less than ``tol`` of the objective. ``n_iter_`` is the most steps that a
    machine took. The other arguments are those of ``SVC``.
    """

    _trouble = "Newton's method stopped at max_iter: raise max_iter or t, or lower C."

    kernel: str = "rbf"
    t: float = 0.01
    max_basis: int = 500
    tol: float = 1e-6
    max_iter: int = 200
    random_state: Any = 0

    def check_settings(self) -> None:
        super().check_settings()
        if self.kernel not in KERNELS:
            raise InputError(f"kernel is {self.kernel!r}: choose from {', '.join(KERNELS)}.")
        checks.positive("t", self.t)
        checks.positive("tol", self.tol)
        checks.whole_number("max_basis", self.max_basis)
        checks.whole_number("max_iter", self.max_iter)

    def cross_validator(self, folds: Folds, threads: int) -> CrossValidator:
        return self._scheme.cross_validator(self, folds, threads)

    def _pair_threads(self, table: TrainingSet, pairs: Indices) -> int:
        return self._scheme._pair_threads(self, table, pairs)

    @property
    def _scheme(self) -> type[Solver]:
        """Linear machines have no kernel matrix to share or to find room for."""
        return Solver if self.kernel == "linear" else DenseSolver

    def _solve(self, kernel: Reals, targets: Reals, weights: Reals, Cs: Reals) -> Solution:
        settings = float(self.t), float(self.tol), int(self.max_iter)
        path, steps, converged = minimise(kernel, targets[0], weights, Cs, *settings)
        getattr(self, "_steps", []).append(steps)
        return Solution(path[:, None, :-1], path[:, -1:], converged)

    def _basis(self, weights: Reals) -> Indices:
        usable = np.flatnonzero(weights) if weights.any() else np.arange(len(weights))
        _check_size(len(weights), min(len(usable), self.max_basis))
        if len(usable) <= self.max_basis:
            return usable
        # A pair's rows come class by class, so one from each stretch represents both classes.
        edges = np.arange(self.max_basis + 1) * len(usable) // self.max_basis
        return np.asarray(
            usable[checks.random_generator(self.random_state).randint(edges[:-1], edges[1:])]
        )

    def _train_machine(self, X: Any, signs: Reals, weights: Reals, gamma: float) -> Machine:
        if self.kernel != "linear":
            return super()._train_machine(X, signs, weights, gamma)
        _check_size(*X.shape)
        rows = X if isinstance(X, np.ndarray) else X.toarray()
        solution = self._solved(rows, signs[None], weights)
        return Machine(solution.coef[0, 0], float(solution.bias[0, 0]))

    def _fit(self, table: TrainingSet) -> None:
        self._steps: list[int] = []  # collected from all threads
        if self.kernel == "linear":
            machines = self.train_pairs(table, onevsone.all_pairs(table.n_classes), self.gamma_)
            self.coef_ = self._sign * np.array([machine.coef for machine in machines])
            self.intercept_ = self._sign * np.array([machine.bias for machine in machines])
        else:
            super()._fit(table)
        self.n_iter_ = max(self._steps)
        del self._steps

    def _outputs(self, X: Reals) -> Reals:
        if self.kernel != "linear":
            return super()._outputs(X)
        return np.asarray(self._sign * (X @ self.coef_.T + self.intercept_))


def _check_size(rows: int, columns: int) -> None:
    if min(rows, columns) > MAX_SYSTEM or rows * columns > checks.MAX_VALUES:
        raise InputError(
            f"A SmoothSVC machine would work on {rows:,} x {columns:,} values, and the limits are "
            f"{checks.MAX_VALUES:,} in all and {MAX_SYSTEM:,} for the shorter side: use fewer rows "
            "or columns, or a smaller max_basis."
        )
