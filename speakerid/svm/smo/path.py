"""Every pair's machine for one gamma and rising values of C, each started from those before."""

import numpy as np

from speakerid.svm.jit import lean
from speakerid.svm.smo.engine import Engine
from speakerid.svm.smo.fold import SortedFold
from speakerid.svm.smo.kernel import Kernel
from speakerid.svm.smo.parts import PartSolver
from speakerid.svm.smo.rows import KernelRows
from speakerid.svm.smo.scratch import Limits, Scratch, aligned, scratch
from speakerid.svm.smo.solver import COEF, GRADIENT, move_to, solve
from speakerid.svm.smo.starts import START, STATE_ROWS, WEIGHT, propose
from speakerid.svm.table import Indices, Reals
from speakerid.units import Floats


def path_room(n: int) -> tuple[Scratch, Floats, Reals]:
    """The ``room``, ``K`` and ``state`` for pairs of up to n rows."""
    return scratch(n), aligned(n, n), aligned(STATE_ROWS, n, np.float64)


@lean
def solve_paths(
    source: Floats,
    columns: int,
    starts: Indices,
    weights: Reals,
    pairs: Indices,
    rate: np.float32,
    shift: np.float32,
    costs: Reals,
    seed: Floats,
    seed_C: float,
    limits: Limits,
    room: Scratch,
    K: Floats,
    state: Reals,
    coef: Reals,
    bias: Reals,
    steps: Indices,
) -> None:
    """Fill ``coef`` (C, classes - 1, rows), in LIBSVM's layout, and ``bias`` (C, pairs).

    Rows are sorted by class, and class a begins at ``starts[a]``. ``seed`` is the solution of a
    cell nearby, or zeros. ``steps`` (C, pairs) gets what ``solve`` says of each machine.
    """
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        size = starts[a + 1] - starts[a]
        n = size + starts[b + 1] - starts[b]
        rows = KernelRows(
            K, room.ready, source, columns, n, size, starts[a], starts[b], rate, shift
        )
        for k in range(n):
            row, sign = (starts[a] + k, 1.0) if k < size else (starts[b] + k - size, -1.0)
            room.ready[k] = False
            state[GRADIENT, k], state[WEIGHT, k] = sign, sign * weights[row]
            state[START, k] = seed[b - 1 if k < size else a, row]
        offset = 0.0
        for cell in range(len(costs)):
            if propose(state, n, costs, cell, seed_C):
                for k in range(n):
                    room.active[k] = k
                move_to(rows, state, state[START], n, room)
                offset, steps[cell, pair] = solve(rows, state, limits, room)
            bias[cell, pair] = offset
            first, second = coef[cell, b - 1][starts[a] :], coef[cell, a][starts[b] :]
            for k in range(size):
                first[k] = state[COEF, k]
            for k in range(n - size):
                second[k] = state[COEF, size + k]
        if limits.cancelled[0]:
            break


def solve_paths_in_parts(
    fold: SortedFold,
    kernel: Kernel,
    engine: Engine,
    costs: Reals,
    seed: Floats,
    seed_C: float,
    limits: Limits,
    coef: Reals,
    bias: Reals,
    steps: Indices,
) -> None:
    """The same in bounded memory."""
    points = fold.train.rounded(kernel.gamma)
    for pair in range(len(fold.pairs)):
        lines, rows, signs = fold.pair(pair)
        state, solver = np.empty((STATE_ROWS, len(rows))), PartSolver(points[rows], kernel, engine)
        state[GRADIENT], state[WEIGHT] = signs, signs * fold.weights[rows]
        state[START] = seed[lines, rows]
        for cell in range(len(costs)):
            if propose(state, len(rows), costs, cell, seed_C):
                solver.move_to(state, state[START], limits)
                offset, steps[cell, pair] = solver.solve(state, limits)
            coef[cell, lines, rows], bias[cell, pair] = state[COEF], offset
        if limits.cancelled[0]:
            break
