"""Training the machines of many pairs at one C and gamma."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from speakerid.blas import serial_blas
from speakerid.svm.smo.budget import Budget, StopRule, report_unfinished
from speakerid.svm.smo.decomposition import Decomposition
from speakerid.svm.smo.kernel import Kernel, Points, aligned
from speakerid.svm.smo.solver import COEF
from speakerid.svm.smo.warmstart import path_workspace, solve_paths
from speakerid.svm.table import Indices, Machine, TrainingSet

_JOB_ROWS = 1500  # small pairs are handed to a thread together
# Pairs are batched if they are so many, and no class has more rows.
_MANY_PAIRS, _CLASS_ROWS = 6, 256
_BATCH_ROWS = 800


def train_pairs(
    table: TrainingSet, pairs: Indices, C: float, gamma: float, budget: Budget
) -> tuple[list[Machine], Indices]:
    """The machines of these pairs, and each one's steps: negative if it did not converge."""
    points = Points.of(table.X, gamma)
    kernel = Kernel.of(gamma, points.mean_distance)
    small = len(pairs) >= _MANY_PAIRS and np.bincount(table.y)[pairs].max() <= _CLASS_ROWS
    fits = list((_train_batches if small else _train_each)(table, points, pairs, C, kernel, budget))
    steps = np.array([fit[1] for fit in fits], np.intp)
    report_unfinished(int((steps < 0).sum()))
    return [fit[0] for fit in fits], steps


def _train_each(
    table: TrainingSet, points: Points, pairs: Indices, C: float, kernel: Kernel, budget: Budget
) -> Iterator[tuple[Machine, int]]:
    each = budget.shared_by(len(pairs))

    def train(pair: Indices, stop: StopRule) -> tuple[Machine, int]:
        rows, signs = table.pair(*pair)
        bound = C * signs * table.weights[rows]
        problem = np.array([0 * signs, np.minimum(bound, 0), np.maximum(bound, 0), signs])
        bias, steps = Decomposition(points[rows], kernel, each).solve(problem, stop)
        return Machine(problem[COEF].copy(), bias), steps

    if len(pairs) == 1 and len(table.y) <= _JOB_ROWS:
        with serial_blas():  # Starting a thread can take longer than such a fit.
            yield train(pairs[0], budget.stop_rule())
        return
    size = max(_JOB_ROWS * table.n_classes // (2 * len(table.y)), 1)
    jobs = (pairs[start : start + size] for start in range(0, len(pairs), size))
    for fits in budget.map(lambda job, stop: [train(pair, stop) for pair in job], jobs):
        yield from fits


def _train_batches(
    table: TrainingSet, points: Points, pairs: Indices, C: float, kernel: Kernel, budget: Budget
) -> Iterator[tuple[Machine, int]]:
    """Many pairs of small classes, where the distances cost more than the solver.

    A batch is one class with some of its partners. One product gives the distances from that class
    to all of them, and the distances within each class are worked out only once.
    """
    members, classes = table.members, np.unique(pairs).tolist()
    blocks = budget.map(lambda c, _: points[members[c]].own_distances(), classes)
    within = dict(zip(classes, blocks, strict=True))
    largest = max(len(members[c]) for c in classes)

    def train(batch: list[int], stop: StopRule) -> list[tuple[Machine, int]]:
        rows = np.concatenate([members[c] for c in batch])
        ends = np.cumsum([len(members[c]) for c in batch]).tolist()
        n, size, spans = len(rows), ends[0], list(map(slice, [0, *ends], ends))
        # The distances between two partners are never read.
        distances = aligned(n, n)
        across = points[rows[size:]].distances(points[rows[:size]])
        distances[size:n, :size], distances[:size, size:n] = across, across.T
        for c, span in zip(batch, spans, strict=True):
            distances[span, span] = within[c][:, : len(members[c])]
        count = len(batch) - 1
        local = np.column_stack([np.zeros(count, np.intp), np.arange(1, count + 1)])
        coef, bias = np.zeros((1, count, n)), np.zeros((1, count))
        steps, no_seed = np.zeros((1, count), np.intp), np.zeros((count, n), np.float32)
        problems = distances, 0, np.array([0, *ends]), table.weights[rows], local
        path = np.array([C], np.float64), no_seed, 0.0, stop
        work = path_workspace(2 * largest)
        solve_paths(*problems, kernel.rate, kernel.shift, *path, *work, coef, bias, steps)
        own = (np.concatenate([coef[0, k, :size], coef[0, 0, spans[k + 1]]]) for k in range(count))
        return list(zip(map(Machine, own, bias[0].tolist()), steps[0].tolist(), strict=True))

    for fits in budget.map(train, _batches(pairs, _BATCH_ROWS // largest - 1)):
        yield from fits


def _batches(pairs: Indices, most: int) -> Iterator[list[int]]:
    """Each a class, then at most so many of its partners."""
    for first, run in groupby(pairs.tolist(), key=lambda pair: pair[0]):
        partners = [pair[1] for pair in run]
        yield from ([first, *partners[k : k + most]] for k in range(0, len(partners), most))
