"""The same SMO in NumPy, for many small problems that all take their steps together.

Tuning and training a team this way takes less time than loading the compiled solver, and nothing
has to be compiled after installation. Larger jobs are handed to that solver.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain

import numpy as np

from speakerid.blas import serial_blas
from speakerid.parallel import thread_count, thread_map
from speakerid.svm import make_solver
from speakerid.svm.checks import warn_unconverged
from speakerid.svm.heldout import CrossValidator, HeldOut
from speakerid.svm.onevsone import OneVsOne, all_pairs
from speakerid.svm.solver import Solver
from speakerid.svm.table import Folds, Indices, Machine, Reals, TrainingSet
from speakerid.units import Floats

_MOST_VALUES = 25_000_000  # of all problems' kernels: about as slow as loading Numba
_MOST_C = 64  # beyond it SMO zigzags, and single precision does not suffice
_BLOCK_VALUES = 1 << 23
_TOL, _MAX_STEPS = 1e-3, 20_000


@dataclass(kw_only=True, eq=False)
class LockstepSolver(Solver):
    """The standard SVM for rows of about unit length, whose distances suit single precision."""

    def train_pairs(self, table: TrainingSet, pairs: Indices, gamma: float) -> list[Machine]:
        sizes = np.bincount(table.y)[pairs].sum(axis=1)
        n = int(sizes.max(initial=1))
        if len(pairs) * n * n > _MOST_VALUES or self.C > _MOST_C:
            return make_solver("smo", **vars(self)).train_pairs(table, pairs, gamma)

        def train(block: Indices) -> Iterator[tuple[Reals, float]]:
            rows, costs = _padded(table, block, n)
            X = table.X[rows].astype(np.float32, copy=False)
            kernels = np.exp(np.float32(-gamma) * _distances(X, X))
            return zip(*solve_together(kernels, np.arange(len(block)), self.C * costs), strict=True)

        step = max(_BLOCK_VALUES // (n * (n + table.X.shape[1])), 1)
        blocks = (pairs[start : start + step] for start in range(0, len(pairs), step))
        with serial_blas():
            fits = list(chain(*thread_map(train, blocks, thread_count(self.n_jobs))))
        return [Machine(coef[:size], bias) for (coef, bias), size in zip(fits, sizes, strict=True)]

    def cross_validator(self, folds: Folds, threads: int) -> CrossValidator:
        """A search that goes on for long continues with the compiled solver."""
        compiled = cache(lambda: make_solver("smo", **vars(self)).cross_validator(folds, threads))
        largest = [np.sort(np.bincount(folds.y[split.train]))[-2:].sum() for split in folds.splits]
        cost, spent = len(all_pairs(folds.n_classes)) * int(np.square(largest).sum()), 0

        def validate(cells: Reals, with_outputs: bool) -> Iterator[HeldOut]:
            nonlocal spent
            spent += cost * len(cells)
            if spent > _MOST_VALUES or cells[:, 0].max() > _MOST_C:
                return compiled()(cells, with_outputs)
            return map(partial(_held_out, folds, cells), range(len(folds.splits)))

        return validate


def solve_together(kernels: Floats, which: Indices, costs: Reals) -> tuple[Reals, Reals]:
    """The coefficients (problems, rows) and biases, problem p having the kernel ``which[p]``.

    ``costs`` has each row's cost with the sign of its class; a row of cost 0 takes no part.
    """
    coef, gradient = np.zeros(costs.shape), np.sign(costs).astype(np.float32)
    low, high = np.minimum(costs, 0), np.maximum(costs, 0)
    # For the problems that go on: the gradient, and infinity where a row cannot rise or fall.
    live, g, (stuck_up, stuck_down) = np.arange(len(costs)), gradient, _barriers(coef, low, high)
    for _ in range(_MAX_STEPS):
        at, rising = np.arange(len(live)), g - stuck_up
        i = rising.argmax(axis=1)
        K_i = kernels[which[live], i]
        excess = np.maximum(rising[at, i, None] - (g + stuck_down), 0)
        curvature = np.maximum(1 - K_i, 1e-7)
        j = (excess * excess / curvature).argmax(axis=1)
        going = excess[at, excess.argmax(axis=1)] >= _TOL
        rise, fall = high[live, i] - coef[live, i], coef[live, j] - low[live, j]
        step = going * np.minimum(excess[at, j] / (2 * curvature[at, j]), np.minimum(rise, fall))
        for k, left, sign, bound in ((i, rise, 1, high), (j, fall, -1, low)):
            moved = np.where(step == left, bound[live, k], coef[live, k] + sign * step)
            coef[live, k] = moved
            stuck_up[at, k], stuck_down[at, k] = _barriers(moved, low[live, k], high[live, k])
        g -= step.astype(np.float32)[:, None] * (K_i - kernels[which[live], j])
        if going.mean() < 0.8:
            gradient[live] = g
            live, g, stuck_up, stuck_down = (a[going] for a in (live, g, stuck_up, stuck_down))
            if not len(live):
                break
    else:
        warn_unconverged(f"{len(live)} SVM fits did not converge: lower C.")
    rises, falls = coef < high, coef > low
    free = rises & falls
    top = gradient.max(axis=1, where=rises, initial=-np.inf)
    bottom = gradient.min(axis=1, where=falls, initial=np.inf)
    mean = (gradient * free).sum(axis=1) / np.maximum(free.sum(axis=1), 1)
    return coef, np.where(free.any(axis=1), mean, (top + bottom) / 2)


def _barriers(coef: Reals, low: Reals, high: Reals) -> tuple[Floats, Floats]:
    far = np.float32(1e30)
    return far * (coef >= high), far * (coef <= low)


def _held_out(folds: Folds, cells: Reals, number: int) -> HeldOut:
    table, classes = folds.training_set(folds.splits[number])
    n = int(np.sort(np.bincount(table.y))[-2:].sum())
    rows, costs = _padded(table, all_pairs(len(classes)), n)
    X, test = table.X.astype(np.float32), folds.X[folds.splits[number].test].astype(np.float32)
    gammas, which = np.unique(cells[:, 1].astype(np.float32), return_inverse=True)
    kernels = np.exp(np.multiply.outer(-gammas, _distances(X, X)[rows[:, :, None], rows[:, None]]))
    coef, bias = solve_together(
        kernels.reshape(-1, n, n),
        (which[:, None] * len(rows) + np.arange(len(rows))).ravel(),
        np.multiply.outer(cells[:, 0], costs).reshape(-1, n),
    )
    across, lines = _distances(X, test), coef.astype(np.float32).reshape(len(cells), -1, 1, n)
    sums = [c @ np.exp(-gammas[k] * across)[rows] for c, k in zip(lines, which, strict=True)]
    outputs = np.squeeze(sums, axis=2).mT + bias.reshape(len(cells), 1, -1)
    return HeldOut.of(np.arange(len(cells)), number, classes, OneVsOne(len(classes)), outputs)


def _padded(table: TrainingSet, pairs: Indices, n: int) -> tuple[Indices, Reals]:
    """Each pair's rows and their signed weights, filled up to n with rows that weigh nothing."""
    rows, costs = np.zeros((len(pairs), n), np.intp), np.zeros((len(pairs), n))
    for k, (own, signs) in enumerate(table.pair(a, b) for a, b in pairs.tolist()):
        rows[k, : len(own)], costs[k, : len(own)] = own, signs * table.weights[own]
    return rows, costs


def _distances(X: Floats, Z: Floats) -> Floats:
    """Squared distances between the rows of each matrix of two stacks."""
    return np.asarray(np.vecdot(X, X)[..., None] + np.vecdot(Z, Z)[..., None, :] - 2 * (X @ Z.mT))
