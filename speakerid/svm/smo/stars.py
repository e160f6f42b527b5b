"""Training many pairs of small classes, where the distances cost more than the solver.

A star is one class with some of its partners. One product gives the distances from that class to
all of them, and the distances within each class are worked out only once.
"""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from speakerid.svm.smo.engine import Engine
from speakerid.svm.smo.kernel import Kernel, Points
from speakerid.svm.smo.path import path_room, solve_paths
from speakerid.svm.smo.scratch import Limits, aligned
from speakerid.svm.table import Indices, Machine, TrainingSet

CLASS_ROWS = 256  # at most
_STAR_ROWS = 800


def train_stars(
    table: TrainingSet, points: Points, pairs: Indices, C: float, kernel: Kernel, engine: Engine
) -> Iterator[tuple[Machine, int]]:
    """Each pair's machine and steps. Consecutive pairs with one first class form a star."""
    members, classes = table.members, np.unique(pairs).tolist()
    blocks = engine.map(lambda c, _: points[members[c]].own_distances(), classes)
    within = dict(zip(classes, blocks, strict=True))
    largest = max(len(members[c]) for c in classes)

    def train(star: list[int], limits: Limits) -> list[tuple[Machine, int]]:
        rows = np.concatenate([members[c] for c in star])
        ends = np.cumsum([len(members[c]) for c in star]).tolist()
        n, size, spans = len(rows), ends[0], list(map(slice, [0, *ends], ends))
        # The distances between two partners are never read.
        distances = aligned(n, n)
        across = points[rows[size:]].distances(points[rows[:size]].partners())
        distances[size:n, :size], distances[:size, size:n] = across, across.T
        for c, span in zip(star, spans, strict=True):
            distances[span, span] = within[c][:, : len(members[c])]
        count = len(star) - 1
        local = np.column_stack([np.zeros(count, np.intp), np.arange(1, count + 1)])
        coef, bias = np.zeros((1, count, n)), np.zeros((1, count))
        steps, no_seed = np.zeros((1, count), np.intp), np.zeros((count, n), np.float32)
        problems = distances, 0, np.array([0, *ends]), table.weights[rows], local
        path = np.array([C], np.float64), no_seed, 0.0, limits
        room = path_room(2 * largest)
        solve_paths(*problems, kernel.rate, kernel.shift, *path, *room, coef, bias, steps)
        return [
            (Machine(np.concatenate([coef[0, k, :size], coef[0, 0, span]]), offset), taken)
            for k, (span, offset, taken) in enumerate(
                zip(spans[1:], *bias.tolist(), *steps.tolist(), strict=True)
            )
        ]

    for fits in engine.map(train, _stars(pairs, _STAR_ROWS // largest - 1)):
        yield from fits


def _stars(pairs: Indices, most: int) -> Iterator[list[int]]:
    """Each a class, then at most so many of its partners."""
    for first, run in groupby(pairs.tolist(), key=lambda pair: pair[0]):
        partners = [pair[1] for pair in run]
        yield from ([first, *partners[k : k + most]] for k in range(0, len(partners), most))
