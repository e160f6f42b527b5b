"""The least-squares SVM of Suykens and Vandewalle (1999). With row weights w, training is

    [ 0   1'                  ] [ b    ]   [ 0 ]
    [ 1   K + diag(1 / (C w)) ] [ beta ] = [ y ]

The matrix depends on C only through its diagonal, and not on y, so one reduction of K serves
every C and every machine of an output code.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from speakerid.errors import InputError
from speakerid.parallel import thread_map
from speakerid.svm import leaveout
from speakerid.svm.codes import CODES, CODINGS, Code, OutputCode
from speakerid.svm.dense import DenseSolver, Problem, Solution, affordable, batches
from speakerid.svm.heldout import Coding, CrossValidator, HeldOut
from speakerid.svm.jit import compiled
from speakerid.svm.kernels import rbf
from speakerid.svm.lapack import solve_ridges
from speakerid.svm.table import Folds, Indices, Reals, TrainingSet

MAX_ROWS = 10_000
"""Rows of one machine. Its kernel and a factor of that then take 1.6 GB."""


@dataclass(kw_only=True, eq=False)
class LeastSquaresSolver(DenseSolver):
    """A least-squares SVM with the RBF kernel.

    ``coding`` is "ovo" (one-vs-one), "ova" (one-vs-all), "moc" (minimal output code) or "ecoc"
    (error-correcting output code). With all but the first, ``code_`` holds each class's word and
    ``dual_coef_`` has the shape (machines, rows). The other arguments are those of ``SVC``.
    """

    _trouble = "C is too large for double precision, so a smaller one was used."

    coding: str = "ovo"

    def check_settings(self) -> None:
        super().check_settings()
        if self.coding not in CODINGS:
            raise InputError(f"coding is {self.coding!r}: choose from {', '.join(CODINGS)}.")

    @property
    def code_(self) -> Code:
        """The code word of each class, shape (classes, machines)."""
        if self.coding not in CODES:
            raise AttributeError("One-vs-one has no code words.")
        return CODES[self.coding](self.coding_.n_classes)

    def cross_validator(self, folds: Folds, threads: int) -> CrossValidator:
        """With many folds, none is refitted."""
        table = leaveout.shortcut_table(folds)
        if table is None:
            return super().cross_validator(folds, threads)
        tests, classes = [split.test for split in folds.splits], np.arange(table.n_classes)
        problems, size = list(self._problems(table)), len(table.y)
        coding = self._coding(table.n_classes)
        width = sum(len(problem.targets) for problem in problems) + max(map(len, tests))

        def validate(cells: Reals, with_outputs: bool) -> Iterator[HeldOut]:
            def work(job: tuple[float, Indices]) -> list[HeldOut]:
                gamma, places = job
                setting = tests, gamma, cells[places, 0]
                outputs = np.dstack(
                    [leaveout.held_out_outputs(table, p, *setting) for p in problems]
                )
                return [
                    HeldOut.of(places, number, classes, coding, outputs[:, test])
                    for number, test in enumerate(tests)
                ]

            jobs = batches(cells, size * width)
            return chain.from_iterable(thread_map(work, jobs, affordable(threads, 3 * size**2)))

        return validate

    def _solve(self, kernel: Reals, targets: Reals, weights: Reals, Cs: Reals) -> Solution:
        return Solution(*_least_squares(kernel, targets, weights, Cs))

    def _basis(self, weights: Reals) -> Indices:
        if len(weights) > MAX_ROWS:
            raise InputError(
                f"An LSSVC machine would train on {len(weights):,} rows and the limit is "
                f"{MAX_ROWS:,}: use fewer rows, SVC or SmoothSVC."
            )
        return np.arange(len(weights))

    def _problems(self, table: TrainingSet) -> Iterator[Problem]:
        if self.coding not in CODES:
            yield from super()._problems(table)
            return
        rows = self._basis(table.weights)
        targets = CODES[self.coding](table.n_classes)[table.y].T
        yield Problem(rows, rows, np.ascontiguousarray(targets, np.float64))

    def _fit(self, table: TrainingSet) -> None:
        if self.coding not in CODES:
            super()._fit(table)
            return
        (problem,) = self._problems(table)
        kernel = rbf(table.X, table.X, self.gamma_)
        coef, bias, _ = self._solved(kernel, problem.targets, table.weights)
        self.support_, self.support_vectors_ = problem.rows, table.X.copy()
        self.dual_coef_, self.intercept_ = coef[0], bias[0]

    def _coding(self, n_classes: int) -> Coding:
        if self.coding not in CODES:
            return super()._coding(n_classes)
        return OutputCode(CODES[self.coding](n_classes))

    def _kernel_outputs(self, kernel: Reals) -> Reals:
        if self.coding not in CODES:
            return super()._kernel_outputs(kernel)
        return np.asarray(kernel @ self.dual_coef_.T + self.intercept_)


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
