"""Paths through rising C: each starts from the solutions before it, or from a cell nearby.

A state is a problem's own four rows, then the solution before the last, each row's signed factor
on C, and the coefficients to start from.
"""

import numpy as np

from speakerid.svm.jit import inner, native
from speakerid.svm.smo.budget import StopRule
from speakerid.svm.smo.kernel import KernelRows, aligned
from speakerid.svm.smo.solver import COEF, GRADIENT, HIGH, LOW, Workspace, move_to, solve, workspace
from speakerid.svm.table import Indices, Reals
from speakerid.units import Floats

OLD_COEF, OLD_GRADIENT, WEIGHT, START = range(4, 8)
STATE_ROWS = 8


def path_workspace(n: int) -> tuple[Workspace, Floats, Reals]:
    """The ``work``, ``K`` and ``state`` for pairs of up to n rows."""
    return workspace(n), aligned(n, n), aligned(STATE_ROWS, n, np.float64)


@native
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
    stop: StopRule,
    work: Workspace,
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
            K, work.ready, source, columns, n, size, starts[a], starts[b], rate, shift
        )
        for k in range(n):
            row, sign = (starts[a] + k, 1.0) if k < size else (starts[b] + k - size, -1.0)
            work.ready[k] = False
            state[GRADIENT, k], state[WEIGHT, k] = sign, sign * weights[row]
            state[START, k] = seed[b - 1 if k < size else a, row]
        offset = 0.0
        for cell in range(len(costs)):
            if propose(state, n, costs, cell, seed_C):
                for k in range(n):
                    work.active[k] = k
                move_to(rows, state, state[START], n, work)
                offset, steps[cell, pair] = solve(rows, state, stop, work)
            bias[cell, pair] = offset
            first, second = coef[cell, b - 1][starts[a] :], coef[cell, a][starts[b] :]
            for k in range(size):
                first[k] = state[COEF, k]
            for k in range(n - size):
                second[k] = state[COEF, size + k]
        if stop.cancelled[0]:
            break


@native
def propose(state: Reals, n: int, costs: Reals, cell: int, seed_C: float) -> bool:
    """Set the boxes for this one of the rising costs, and feasible coefficients in ``START``.

    For the first, ``START`` holds a neighbour's solution at ``seed_C``, or zeros. Returns False
    if no coefficient is held by C, so that a larger one changes nothing.
    """
    C = costs[cell]
    if cell == 0:
        _adopt(state, n, C, seed_C)
    elif _any_bound(state, n):
        last, before = costs[cell - 1], costs[cell - 2] if cell > 1 else 0.0
        _continue(state, n, C, min((C - last) / (last - before), 1e3))
    else:
        return False
    _rebalance(state, n, 1e-13 * C)
    return True


@inner
def _adopt(state: Reals, n: int, C: float, seed_C: float) -> None:
    """Take a neighbour's coefficients; those held by its C move to this one."""
    for k in range(n):
        seed, weight = state[START, k], state[WEIGHT, k]
        state[COEF, k] = state[OLD_COEF, k] = 0.0
        state[LOW, k], state[HIGH, k] = min(C * weight, 0.0), max(C * weight, 0.0)
        state[OLD_GRADIENT, k] = state[GRADIENT, k]
        held = abs(seed) > 0.999999 * min(C, seed_C) * abs(weight)
        state[START, k] = C * weight if held else seed


@inner
def _continue(state: Reals, n: int, C: float, reach: float) -> None:
    """The solution is piecewise linear in C, so its last change goes on, as far as boxes allow."""
    for k in range(n):
        old, g, bound = state[COEF, k], state[GRADIENT, k], C * state[WEIGHT, k]
        guess = old + reach * (old - state[OLD_COEF, k])
        state[GRADIENT, k] += reach * (g - state[OLD_GRADIENT, k])
        state[OLD_COEF, k], state[OLD_GRADIENT, k] = old, g
        was_bound = old == state[LOW, k] + state[HIGH, k]
        state[LOW, k], state[HIGH, k] = min(bound, 0.0), max(bound, 0.0)
        coef = min(max(guess, state[LOW, k]), state[HIGH, k])
        coef = 0.0 if old == 0 else bound if was_bound else coef
        state[START, k] = coef
        state[COEF, k] = guess if abs(coef - guess) > 1e-14 * abs(coef) else coef


@inner
def _rebalance(state: Reals, n: int, negligible: float) -> None:
    """Restore a sum of zero, by rows inside their boxes if they suffice."""
    excess = 0.0
    for k in range(n):
        excess += state[START, k]
    for attempt in range(2):
        for k in range(n):
            if abs(excess) <= negligible:
                return
            coef = state[START, k]
            if state[LOW, k] < coef < state[HIGH, k] or (attempt == 1 and coef * excess > 0):
                state[START, k] = min(max(coef - excess, state[LOW, k]), state[HIGH, k])
                excess += state[START, k] - coef


@inner
def _any_bound(state: Reals, n: int) -> bool:
    bound = False
    for k in range(n):
        bound |= (state[COEF, k] == state[LOW, k] + state[HIGH, k]) & (state[COEF, k] != 0)
    return bound
