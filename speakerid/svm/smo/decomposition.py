"""One two-class problem in bounded memory, by decomposition (Osuna, Freund and Girosi, 1997).

Each working set is the rows that violate most or, once most rows have settled at a bound, all the
others. Only a working set's kernel is kept.
"""

import numpy as np

from speakerid.parallel import thread_map
from speakerid.svm.smo.budget import Budget, StopRule
from speakerid.svm.smo.kernel import Kernel, KernelRows, Points, SparsePoints, aligned
from speakerid.svm.smo.prediction import class_sums
from speakerid.svm.smo.simd.tiles import PANEL
from speakerid.svm.smo.solver import (
    COEF,
    GRADIENT,
    HIGH,
    LOW,
    Workspace,
    extremes,
    solve,
    stop_sign,
    workspace,
)
from speakerid.svm.table import Indices, Reals

_SMALL = 1200  # rows whose whole kernel is cheaper than choosing among them
_SET_ROWS = 512
_JOB_VALUES = 1 << 19  # of the kernel, for a thread at a time


class Decomposition:
    """Solves problems on these points, one after another."""

    def __init__(self, points: Points, kernel: Kernel, budget: Budget) -> None:
        self._points, self._kernel, self._budget = points, kernel, budget
        self._computed = 0  # kernel values
        self._whole: tuple[KernelRows, Workspace] | None = None

    def solve(self, problem: Reals, stop: StopRule) -> tuple[float, int]:
        """Improve a feasible problem in place: the bias, and the steps, negative if cut short."""
        n, steps, chosen = problem.shape[1], 0, np.empty(0, np.intp)
        while True:
            top, bottom, bias = extremes(problem, n)
            if sign := stop_sign(top - bottom, steps, stop):
                return bias, sign * steps
            # Native code comes back within a second, so that Ctrl-C reaches the main thread.
            left = stop._replace(max_steps=min(stop.max_steps - steps, 10**9 // (n + 1000)))
            # The whole kernel pays once the sets have cost as much as filling that memory would.
            pays = self._computed > 4 * n * n or isinstance(self._points, SparsePoints)
            if n <= _SMALL or (pays and self._budget.holds(2 * n * n)):
                rows, work = self._whole = self._whole or self._whole_kernel(n)
                steps += abs(solve(rows, problem, left, work)[1])
            else:
                chosen, tol = _choose(problem, top, bottom, chosen)
                steps += self._solve_set(problem, chosen, left._replace(tol=max(tol, stop.tol)))

    def move_to(self, problem: Reals, coef: Reals, stop: StopRule) -> None:
        """Change the coefficients, and the gradient with them."""
        problem[GRADIENT] -= self._sums(slice(None), coef - problem[COEF], stop)
        problem[COEF] = coef

    def _whole_kernel(self, n: int) -> tuple[KernelRows, Workspace]:
        points, kernel, work = self._points, self._kernel, workspace(n)
        columns = points.columns_serve(kernel.gamma)
        source = points.columns() if columns else points.own_distances()
        K, count = (aligned(n, n), len(source)) if columns else (source, 0)
        return KernelRows(K, work.ready, source, count, n, n, 0, 0, kernel.rate, kernel.shift), work

    def _solve_set(self, problem: Reals, chosen: Indices, stop: StopRule) -> int:
        n, inner = problem.shape[1], np.ascontiguousarray(problem[: GRADIENT + 1, chosen])
        _, steps = Decomposition(self._points[chosen], self._kernel, self._budget).solve(
            inner, stop
        )
        change = np.zeros(n)
        change[chosen] = inner[COEF] - problem[COEF, chosen]
        others = np.delete(np.arange(n), chosen) if 8 * len(chosen) > n else slice(None)
        problem[GRADIENT, others] -= self._sums(others, change, stop)
        problem[: GRADIENT + 1, chosen] = inner
        return abs(steps)

    def _sums(self, which: Indices | slice, coef: Reals, stop: StopRule) -> Reals:
        """These rows of K @ coef."""
        points, used = self._points[which], np.flatnonzero(coef)
        self._computed += len(used) * len(coef)
        n, sums = len(points), np.zeros(len(points))
        # Single precision may add up only so many terms.
        groups = [used[start : start + _SET_ROWS] for start in range(0, len(used), _SET_ROWS)]
        terms = [(g, np.array([0, len(g)]), coef[None, g].astype(np.float32)) for g in groups]
        size = _JOB_VALUES // min(max(len(used), 16), _SET_ROWS) // PANEL * PANEL

        def add(starts: range) -> None:
            for block in (slice(start, start + size) for start in starts):
                targets = points[block]
                for term in () if stop.cancelled[0] else terms:
                    sums[block] += class_sums(self._kernel, self._points, *term, targets)[0, 0]

        threads = self._budget.threads if n * len(used) > 2 * _JOB_VALUES else 1
        shares = [range(k * size, n, threads * size) for k in range(threads)]
        list(thread_map(add, shares, threads))
        return sums


def _choose(problem: Reals, top: float, bottom: float, last: Indices) -> tuple[Indices, float]:
    """The rows to solve next, and the tolerance that is worth reaching on them."""
    g = problem[GRADIENT]
    rises, falls = problem[COEF] < problem[HIGH], problem[COEF] > problem[LOW]
    unsettled = np.flatnonzero(rises & (g >= bottom) | falls & (g <= top))
    if 2 * len(unsettled) < len(g):
        return unsettled, 0.0
    # Rows of the last set that are still inside their boxes stay, or the sets would zigzag.
    kept = last[(rises & falls)[last]]
    kept = kept[:: len(kept) // (_SET_ROWS // 2) + 1]
    count, middle = (_SET_ROWS - len(kept)) // 4, (top + bottom) / 2
    picks = [kept]
    for movable, violation in ((rises, g - middle), (falls, middle - g)):
        rows = np.flatnonzero(movable & (violation > -0.4 * (top - bottom)))
        worst = np.argpartition(-violation[rows], min(count, len(rows) - 1))[:count]
        # The worst rows tend to lie together, so as many again are spread over the table.
        picks += [rows[worst], rows[:: len(rows) // count + 1]]
    return np.unique(np.concatenate(picks)), 0.1 * (top - bottom)
