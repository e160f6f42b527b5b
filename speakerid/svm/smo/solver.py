"""SMO with the second-order choice of Fan, Chen and Lin (2005), on a kernel held in memory.

It works in rounds. Each copies the rows that may still move, takes single-precision steps on them,
and then brings the double-precision gradient of all rows up to date, so rounding never piles up.

A problem is an array of four rows: coefficients, lower bounds, upper bounds and the gradient.
The kernel may have a constant taken off, which changes nothing as the coefficients add up to 0.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from speakerid.svm.jit import inner, native
from speakerid.svm.smo.budget import StopRule
from speakerid.svm.smo.kernel import KernelRows, aligned, fetch
from speakerid.svm.smo.newton import newton_step
from speakerid.svm.smo.simd.loops import rank_partners, step_and_rank, subtract_rows
from speakerid.svm.table import Indices, Reals
from speakerid.units import Floats

COEF, LOW, HIGH, GRADIENT = range(4)
_FAR = 1e300
_MAX_FREE = 1024  # rows in a Newton step


class Workspace(NamedTuple):
    """Memory for one problem, as native code allocates none. Untouched pages cost nothing."""

    ready: NDArray[np.bool_]  # which kernel rows have been worked out
    active: Indices
    box: Reals  # the active rows' coefficient, lower and upper bound
    gradient: Floats
    masks: NDArray[np.int32]  # can rise, can fall
    kernel: Floats  # of the active rows
    free: Indices  # also lists the rows that have moved, with their ``change``
    change: Reals
    algebra: Reals  # flat, for the Newton step


def workspace(n: int) -> Workspace:
    """Room for a problem of up to n rows."""
    free, shrunk = min(n, _MAX_FREE), n * 2 // 3
    return Workspace(
        np.zeros(n, np.bool_),
        np.empty(n, np.intp),
        np.empty((3, n)),
        aligned(1, n)[0],
        aligned(2, n, np.int32),
        aligned(shrunk, shrunk),
        np.empty(n + 3, np.intp),
        np.empty(n + 3),
        np.empty((2 * free + 4) * free),
    )


@native
def extremes(problem: Reals, n: int) -> tuple[float, float, float]:
    """The largest gradient that can rise, the smallest that can fall, and the bias."""
    top, bottom, total, free = -_FAR, _FAR, 0.0, 0
    for k in range(n):
        g = problem[GRADIENT, k]
        rises, falls = problem[COEF, k] < problem[HIGH, k], problem[COEF, k] > problem[LOW, k]
        top = max(top, g if rises else -_FAR)
        bottom = min(bottom, g if falls else _FAR)
        total += g if rises & falls else 0.0
        free += rises & falls
    if free:
        return top, bottom, total / free
    # A class without weight leaves one side open, and the other class wins everywhere.
    upper, lower = (0.0 if top == -_FAR else top), (0.0 if bottom == _FAR else bottom)
    return top, bottom, (upper + lower) / 2


@inner
def stop_sign(gap: float, steps: int, stop: StopRule) -> int:
    """1 if the optimum is reached, -1 if the solver must stop short of it, and 0 to go on."""
    if gap < stop.tol:
        return 1
    return -1 if steps >= stop.max_steps or stop.cancelled[0] else 0


@inner
def _set_masks(box: Reals, masks: NDArray[np.int32], k: int, keep: int) -> None:
    masks[0, k] = keep if box[COEF, k] < box[HIGH, k] else 0
    masks[1, k] = keep if box[COEF, k] > box[LOW, k] else 0


@inner
def _take_steps(
    rows: KernelRows, n: int, gap: float, tol: float, budget: int, work: Workspace
) -> int:
    """SMO on the active rows, whose gradients are centred on 0. Returns the steps taken."""
    box, g, masks, diagonal = work.box, work.gradient, work.masks, np.float32(1) - rows.shift
    whole = n == rows.n
    K = rows.values if whole else work.kernel
    fetch(rows, work.active[0])
    place = 15
    while place < n:
        place = 2 * place + 1
    for k in range(n):
        _set_masks(box, masks, k, ~place)
    i, j, step, floor = 0, 0, 0.0, np.float32(-gap)
    for taken in range(budget):
        i = step_and_rank(n, (g, K[i], K[j], np.float32(step), floor, masks[0]))[0] & place
        if whole and not rows.ready[i]:
            fetch(rows, i)
        j, lowest = rank_partners(n, (g, K[i], g[i], diagonal, masks[1]))
        j, lowest = j & place, lowest & place
        width = g[i] - g[lowest]
        if width < tol or masks[0, i] == 0 or masks[1, j] == 0:
            return taken
        if whole and not rows.ready[j]:
            fetch(rows, j)
        floor = g[lowest] - width
        rise, fall = box[HIGH, i] - box[COEF, i], box[COEF, j] - box[LOW, j]
        step = min((g[i] - g[j]) / max(2.0 * (diagonal - K[i, j]), 1e-12), min(rise, fall))
        box[COEF, i] = box[HIGH, i] if step == rise else box[COEF, i] + step
        box[COEF, j] = box[LOW, j] if step == fall else box[COEF, j] - step
        _set_masks(box, masks, i, ~place)
        _set_masks(box, masks, j, ~place)
    step_and_rank(n, (g, K[i], K[j], np.float32(step), floor, masks[0]))
    return budget


@inner
def _activate(
    problem: Reals, n: int, top: float, bottom: float, shrink: bool, work: Workspace
) -> int:
    """Copy out the rows to work on. Shrinking leaves those that no partner could move now."""
    count = 0
    if shrink:
        margin = 0.25 * (top - bottom)
        for k in range(n):
            coef, g = problem[COEF, k], problem[GRADIENT, k]
            work.active[count] = k
            count += ((coef < problem[HIGH, k]) & (g > bottom - margin)) | (
                (coef > problem[LOW, k]) & (g < top + margin)
            )
    if not shrink or count > n * 2 // 3:
        count = n
        for k in range(n):
            work.active[k] = k
    for k in range(count):
        row = work.active[k]
        for line in range(3):
            work.box[line, k] = problem[line, row]
        work.gradient[k] = problem[GRADIENT, row] - (top + bottom) / 2
    return count


@inner
def _copy_kernel(rows: KernelRows, count: int, work: Workspace) -> None:
    for i in range(count):
        fetch(rows, work.active[i])
        source, target = rows.values[work.active[i]], work.kernel[i]
        for k in range(count):
            target[k] = source[np.uintp(work.active[k])]


@inner
def move_to(rows: KernelRows, problem: Reals, coef: Reals, count: int, work: Workspace) -> None:
    """Change the active rows' coefficients, and the gradient."""
    moved, listed, change, K = 0, work.free, work.change, rows.values
    for k in range(count):
        row = np.uintp(work.active[k])
        listed[moved], change[moved] = row, coef[k] - problem[COEF, row]
        moved += coef[k] != problem[COEF, row]
        problem[COEF, row] = coef[k]
    for k in range(moved, moved + 3):
        listed[k], change[k] = listed[0], 0.0
    for k in range(0, moved, 4):
        for place in range(k, k + 4):
            if not rows.ready[listed[place]]:
                fetch(rows, listed[place])
        four = K[listed[k]], K[listed[k + 1]], K[listed[k + 2]], K[listed[k + 3]]
        factors = change[k], change[k + 1], change[k + 2], change[k + 3]
        subtract_rows(rows.n, (problem[GRADIENT], *four, *factors))


@inner
def _list_free(count: int, work: Workspace) -> int:
    free = 0
    for k in range(count):
        work.free[free] = k
        free += (work.masks[0, k] != 0) & (work.masks[1, k] != 0)
    return free


@native
def solve(rows: KernelRows, problem: Reals, stop: StopRule, work: Workspace) -> tuple[float, int]:
    """Improve a feasible problem in place: the bias, and the steps, negative if cut short."""
    n, steps, credit = rows.n, 0, 0.0
    while True:
        top, bottom, bias = extremes(problem, n)
        sign = stop_sign(top - bottom, steps, stop)
        if sign:
            return bias, sign * steps
        count = _activate(problem, n, top, bottom, steps > 0, work)
        if count < n:
            _copy_kernel(rows, count, work)
        budget = min(
            50 + (min(count, 400 + count // 4) if count == n else 4 * count),
            stop.max_steps - steps,
        )
        taken = _take_steps(rows, count, top - bottom, 0.9 * stop.tol, budget, work)
        steps += max(taken, 1)
        # A Newton step is taken once SMO has spent about as long as that step will.
        credit += taken * (count + 300.0)
        free = _list_free(count, work) if taken == budget else 0
        if 2 < free <= _MAX_FREE and credit > free * free * (0.1 * free + 24.0):
            for k in range(free):
                fetch(rows, work.active[work.free[k]])
            K = rows.values if count == n else work.kernel
            newton_step(
                K, float(1.0 - rows.shift), work.box, work.gradient, work.free, free, work.algebra
            )
            credit = 0.0
        move_to(rows, problem, work.box[COEF], count, work)
