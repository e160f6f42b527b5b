"""The least-squares SVM of Suykens and Vandewalle (1999). With row weights w, training is

    [ 0   1'                  ] [ b    ]   [ 0 ]
    [ 1   K + diag(1 / (C w)) ] [ beta ] = [ y ]

The matrix depends on C only through its diagonal, and not on y, so one reduction of K serves
every C and every machine of an output code.
"""

import copy
from collections.abc import Iterator
from itertools import chain

import numpy as np

from speakerid.errors import InputError
from speakerid.parallel import thread_map
from speakerid.svm import checks, leaveout
from speakerid.svm.codes import CODES, CODINGS, Code, class_scores
from speakerid.svm.dense import DenseSVM, Problem, Solution, affordable, batches
from speakerid.svm.heldout import HeldOut, Route
from speakerid.svm.jit import compiled
from speakerid.svm.kernels import rbf
from speakerid.svm.lapack import solve_ridges
from speakerid.svm.table import Folds, Indices, Reals, Table

MAX_ROWS = 10_000
"""Rows of one machine. Its kernel and a factor of that then take 1.6 GB."""


class LSSVC(DenseSVM):
    """A least-squares SVM with the RBF kernel.

    ``coding`` is "ovo" (one-vs-one), "ova" (one-vs-all), "moc" (minimal output code) or "ecoc"
    (error-correcting output code). With all but the first, ``code_`` holds each class's word and
    ``dual_coef_`` has the shape (machines, rows). The other arguments are those of ``SVC``.
    """

    _trouble = "C is too large for double precision, so a smaller one was used."

    def __init__(
        self,
        *,
        C: float = 1.0,
        gamma: float | str = "scale",
        coding: str = "ovo",
        class_weight: checks.ClassWeight = None,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.coding = coding
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def check_settings(self) -> None:
        super().check_settings()
        if self.coding not in CODINGS:
            raise InputError(f"coding is {self.coding!r}: choose from {', '.join(CODINGS)}.")

    @property
    def code_(self) -> Code:
        """The code word of each class, shape (classes, machines)."""
        if self.coding not in CODES:
            raise AttributeError("One-vs-one has no code words.")
        return CODES[self.coding](len(self.classes_))

    def held_out_route(self, folds: Folds, threads: int) -> Route:
        """With many folds, none is refitted."""
        table = leaveout.whole_table(folds)
        if table is None:
            return super().held_out_route(folds, threads)
        model, tests = copy.copy(self), [split.test for split in folds.splits]
        model.classes_ = np.arange(table.n_classes)
        problems, size = list(model._problems(table)), len(table.y)
        width = sum(len(problem.targets) for problem in problems) + max(map(len, tests))

        def route(cells: Reals, with_decisions: bool) -> Iterator[HeldOut]:
            def work(job: tuple[float, Indices]) -> list[HeldOut]:
                gamma, places = job
                setting = tests, gamma, cells[places, 0]
                outputs = np.dstack(
                    [leaveout.held_out_outputs(table, p, *setting) for p in problems]
                )
                return [
                    model._held_out(places, number, outputs[:, test], with_decisions)
                    for number, test in enumerate(tests)
                ]

            jobs = batches(cells, size * width)
            return chain.from_iterable(thread_map(work, jobs, affordable(threads, 3 * size**2)))

        return route

    def _solve(self, kernel: Reals, targets: Reals, weights: Reals, Cs: Reals) -> Solution:
        return Solution(*_least_squares(kernel, targets, weights, Cs))

    def _basis(self, weights: Reals) -> Indices:
        if len(weights) > MAX_ROWS:
            raise InputError(
                f"An LSSVC machine would train on {len(weights):,} rows and the limit is "
                f"{MAX_ROWS:,}: use fewer rows, SVC or SmoothSVC."
            )
        return np.arange(len(weights))

    def _problems(self, table: Table) -> Iterator[Problem]:
        if self.coding not in CODES:
            yield from super()._problems(table)
            return
        rows = self._basis(table.weights)
        yield Problem(rows, rows, np.ascontiguousarray(self.code_[table.y].T, np.float64))

    def _fit(self, table: Table) -> None:
        if self.coding not in CODES:
            super()._fit(table)
            return
        (problem,) = self._problems(table)
        kernel = rbf(table.X, table.X, self.gamma_)
        coef, bias, _ = self._solved(kernel, problem.targets, table.weights)
        self.support_, self.support_vectors_ = problem.rows, table.X.copy()
        self.dual_coef_, self.intercept_ = coef[0], bias[0]

    def _outputs(self, X: Reals) -> Reals:
        if self.coding not in CODES:
            return super()._outputs(X)
        kernel = rbf(X, self.support_vectors_, self.gamma_)
        return np.asarray(kernel @ self.dual_coef_.T + self.intercept_)

    def _labels(self, outputs: Reals) -> Indices:
        if self.coding not in CODES:
            return super()._labels(outputs)
        return np.asarray(class_scores(outputs, self.code_).argmax(axis=-1))

    def _decisions(self, outputs: Reals) -> Reals:
        if self.coding not in CODES:
            return super()._decisions(outputs)
        if len(self.classes_) == 2:
            return np.asarray(outputs @ self.code_[1] / outputs.shape[-1])
        return class_scores(outputs, self.code_)


@compiled
def _least_squares(
    kernel: Reals, targets: Reals, weights: Reals, Cs: Reals
) -> tuple[Reals, Reals, bool]:
    """Scaled by the roots of the weights, the diagonal term is I / C, and a weight may be 0."""
    machines, n = targets.shape
    roots = np.sqrt(weights)
    sides = np.empty((machines + 1, n))
    for i in range(n):
        for j in range(n):
            kernel[i, j] *= roots[i] * roots[j]
        for m in range(machines):
            sides[m, i] = roots[i] * targets[m, i]
        sides[machines, i] = roots[i]
    solved, exact = solve_ridges(kernel, sides, 1 / Cs)
    coef, bias = np.empty((len(Cs), machines, n)), np.empty((len(Cs), machines))
    for c in range(len(Cs)):
        for_ones = solved[c, machines]
        for m in range(machines):
            bias[c, m] = (roots @ solved[c, m]) / max(roots @ for_ones, 1e-300)
            for i in range(n):
                coef[c, m, i] = roots[i] * (solved[c, m, i] - bias[c, m] * for_ones[i])
    return coef, bias, exact
