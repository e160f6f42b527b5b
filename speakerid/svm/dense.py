"""SVMs that solve on a whole kernel matrix, and their cross-validation."""

from collections.abc import Iterator
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from speakerid.parallel import thread_count, thread_map
from speakerid.svm import checks, onevsone
from speakerid.svm.heldout import CrossValidator, HeldOut, by_gamma
from speakerid.svm.kernels import rbf, squared_distances
from speakerid.svm.solver import Solver
from speakerid.svm.table import Fold, Folds, Indices, Machine, Reals, TrainingSet

_KEPT_DISTANCES = 1 << 25  # values, for all folds together
_BLOCK_VALUES = 1 << 22  # outputs, or kernel values of test rows, that a thread holds
_WORKING_VALUES = 1 << 27  # kernel values that all threads solve on at once


class Problem(NamedTuple):
    """Machines that train on the same rows. ``basis`` is the rows that get a coefficient."""

    rows: Indices
    basis: Indices
    targets: Reals  # (machines, rows), +1 or -1


class Solution(NamedTuple):
    """A problem's machines at several values of C."""

    coef: Reals  # (values of C, machines, basis)
    bias: Reals  # (values of C, machines)
    converged: bool


class DenseSolver(Solver):
    """A subclass defines ``_solve``, which shares its work between all values of C."""

    _trouble: str
    """The warning for a solution that did not converge."""

    def _solve(self, kernel: Reals, targets: Reals, weights: Reals, Cs: Reals) -> Solution:
        """Train at ascending values of C on a (rows, basis) kernel, which may be destroyed."""
        raise NotImplementedError

    def _basis(self, weights: Reals) -> Indices:
        """Which of a problem's rows get a coefficient. Refuses a problem that is too large."""
        raise NotImplementedError

    def _problems(self, table: TrainingSet) -> Iterator[Problem]:
        """Everything to train, in the order of the outputs."""
        for a, b in onevsone.all_pairs(table.n_classes):
            rows, signs = table.pair(a, b)
            yield Problem(rows, rows[self._basis(table.weights[rows])], signs[None])

    def _pair_threads(self, table: TrainingSet, pairs: Indices) -> int:
        """The largest pair is looked at first: it sets the threads, or is refused at once."""
        if not len(pairs):
            return 1
        rows, _ = table.pair(*pairs[np.bincount(table.y)[pairs].sum(axis=1).argmax()])
        size = len(rows) * len(self._basis(table.weights[rows]))
        return affordable(thread_count(self.n_jobs), size)

    def _train_machine(self, X: Reals, signs: Reals, weights: Reals, gamma: float) -> Machine:
        basis = self._basis(weights)
        solution = self._solved(rbf(X, X[basis], gamma), signs[None], weights)
        coef = np.zeros(len(signs))
        coef[basis] = solution.coef[0, 0]
        return Machine(coef, float(solution.bias[0, 0]))

    def _solved(
        self, kernel: Reals, targets: Reals, weights: Reals, Cs: Reals | None = None
    ) -> Solution:
        """``_solve``, by default at the solver's own C, with a warning if it did not converge."""
        Cs = np.array([self.C], np.float64) if Cs is None else Cs
        solution = self._solve(kernel, targets, weights, Cs)
        if not solution.converged:
            checks.warn_unconverged(self._trouble)
        return solution

    def cross_validator(self, folds: Folds, threads: int) -> CrossValidator:
        """One kernel for each gamma and fold serves every machine and every C."""
        keep = len(folds.y) * sum(len(split.train) for split in folds.splits) <= _KEPT_DISTANCES
        parts = [_DenseFold(self, folds, split, keep) for split in folds.splits]
        largest = max(len(p.rows) * len(p.basis) for part in parts for p in part.problems)

        def validate(cells: Reals, with_outputs: bool) -> Iterator[HeldOut]:
            def work(job: tuple[tuple[float, Indices], int]) -> HeldOut:
                (gamma, places), number = job
                part = parts[number]
                outputs = part.predict(gamma, cells[places, 0])
                return HeldOut.of(places, number, part.classes, part.coding, outputs)

            jobs = product(batches(cells, max(part.outputs for part in parts)), range(len(parts)))
            return thread_map(work, jobs, affordable(threads, largest))

        return validate


def batches(cells: Reals, values_per_cell: int) -> Iterator[tuple[float, Indices]]:
    """``by_gamma``, cut so that what a thread holds for a batch stays small."""
    size = max(_BLOCK_VALUES // values_per_cell, 1)
    for gamma, places in by_gamma(cells):
        yield from ((gamma, places[start : start + size]) for start in range(0, len(places), size))


def affordable(threads: int, kernel_values: int) -> int:
    """As many of the threads as can each solve on so large a kernel."""
    return max(min(threads, _WORKING_VALUES // kernel_values), 1)


class _DenseFold:
    """One split's problems. With ``keep``, its distances are computed only once."""

    def __init__(self, solver: DenseSolver, folds: Folds, split: Fold, keep: bool) -> None:
        self.solver = solver
        self.table, self.classes = folds.training_set(split)
        self.coding = solver._coding(len(self.classes))
        self.problems = list(solver._problems(self.table))
        self.test = folds.X[split.test]
        self.outputs = len(split.test) * sum(len(problem.targets) for problem in self.problems)
        # A small basis needs only a few of the distances.
        used = np.unique(np.concatenate([problem.basis for problem in self.problems]))
        self.keep = keep and 2 * len(used) > len(self.table.y)

    @cached_property
    def distances(self) -> tuple[Reals, Reals]:
        X = self.table.X
        return squared_distances(X, X), squared_distances(X, self.test)

    def predict(self, gamma: float, Cs: Reals) -> Reals:
        """The outputs for the held-out rows, shape (values of C, rows, machines)."""
        X, outputs = self.table.X, []
        if self.keep:
            within, across = (np.exp(-gamma * distances) for distances in self.distances)
        for rows, basis, targets in self.problems:
            if self.keep:
                kernel = within.take(rows, axis=0).take(basis, axis=1)
            else:
                kernel = rbf(X[rows], X[basis], gamma)
            coef, bias, _ = self.solver._solved(kernel, targets, self.table.weights[rows], Cs)
            flat = coef.reshape(bias.size, -1)
            sums = flat @ across[basis] if self.keep else self._sums(flat, X[basis], gamma)
            outputs.append(sums.reshape(*bias.shape, -1) + bias[..., None])
        return np.concatenate(outputs, axis=1).swapaxes(1, 2)

    def _sums(self, coef: Reals, basis: Reals, gamma: float) -> Reals:
        size = max(_BLOCK_VALUES // basis.shape[0], 1)
        blocks = (self.test[start : start + size] for start in range(0, self.test.shape[0], size))
        return np.hstack([coef @ rbf(block, basis, gamma).T for block in blocks])
