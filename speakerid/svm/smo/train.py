"""Training the machines of many pairs at one C and gamma."""

from collections.abc import Iterator

import numpy as np

from speakerid.svm.smo.engine import Engine, report_unfinished
from speakerid.svm.smo.kernel import Kernel, Points
from speakerid.svm.smo.parts import PartSolver
from speakerid.svm.smo.scratch import Limits
from speakerid.svm.smo.solver import COEF
from speakerid.svm.smo.stars import CLASS_ROWS, train_stars
from speakerid.svm.table import Indices, Machine, TrainingSet

_JOB_ROWS = 1500  # small pairs are handed to a thread together
_MANY_PAIRS = 6


def train_pairs(
    table: TrainingSet, pairs: Indices, C: float, gamma: float, engine: Engine
) -> tuple[list[Machine], Indices]:
    """The machines of these pairs, and each one's steps: negative if it did not converge."""
    points = Points.for_gamma(table.X, table.X.mean(axis=0), gamma)
    kernel = Kernel.of(gamma, points.mean_distance)
    small = len(pairs) >= _MANY_PAIRS and np.bincount(table.y)[pairs].max() <= CLASS_ROWS
    fits = list((train_stars if small else _train_each)(table, points, pairs, C, kernel, engine))
    steps = np.array([fit[1] for fit in fits], np.intp)
    report_unfinished(int((steps < 0).sum()))
    return [fit[0] for fit in fits], steps


def _train_each(
    table: TrainingSet, points: Points, pairs: Indices, C: float, kernel: Kernel, engine: Engine
) -> Iterator[tuple[Machine, int]]:
    each = engine.shared_by(len(pairs))

    def train(pair: Indices, limits: Limits) -> tuple[Machine, int]:
        rows, signs = table.pair(*pair)
        bound = C * signs * table.weights[rows]
        problem = np.array([0 * signs, np.minimum(bound, 0), np.maximum(bound, 0), signs])
        bias, steps = PartSolver(points[rows], kernel, each).solve(problem, limits)
        return Machine(problem[COEF].copy(), bias), steps

    size = max(_JOB_ROWS * table.n_classes // (2 * len(table.y)), 1)
    jobs = (pairs[start : start + size] for start in range(0, len(pairs), size))
    for fits in engine.map(lambda job, limits: [train(pair, limits) for pair in job], jobs):
        yield from fits
