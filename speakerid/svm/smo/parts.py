"""Solving one two-class problem in bounded memory.

A large problem is solved a part at a time: the rows that violate most or, once most rows have
settled at a bound, all the others. Only a part's kernel is kept.
"""

import numpy as np

from speakerid.parallel import thread_map
from speakerid.svm.smo.engine import Engine
from speakerid.svm.smo.kernel import Kernel, Points
from speakerid.svm.smo.rows import KernelRows
from speakerid.svm.smo.scratch import Limits, Scratch, scratch
from speakerid.svm.smo.solver import COEF, GRADIENT, HIGH, LOW, extremes, solve, stop_sign
from speakerid.svm.smo.sums import class_sums
from speakerid.svm.smo.tiles import PANEL
from speakerid.svm.table import Indices, Reals

SMALL = 1200  # rows whose whole kernel is cheaper than choosing among them
_PART = 512
_JOB_VALUES = 1 << 19  # of the kernel, for a thread at a time


class PartSolver:
    """Solves problems on these points, one after another."""

    def __init__(self, points: Points, kernel: Kernel, engine: Engine) -> None:
        self._points, self._kernel, self._engine = points, kernel, engine
        self._computed = 0  # kernel values
        self._whole: tuple[KernelRows, Scratch] | None = None

    def solve(self, problem: Reals, limits: Limits) -> tuple[float, int]:
        """Improve a feasible problem in place: the bias, and the steps, negative if cut short."""
        n, steps, part = problem.shape[1], 0, np.empty(0, np.intp)
        while True:
            top, bottom, bias = extremes(problem, n)
            if sign := stop_sign(top - bottom, steps, limits):
                return bias, sign * steps
            left = limits._replace(max_steps=limits.max_steps - steps)
            # The whole kernel pays once the parts have cost as much as filling that memory would.
            if n <= SMALL or (self._computed > 4 * n * n and self._engine.holds(2 * n * n)):
                rows, room = self._whole = self._whole or self._whole_kernel(n)
                bias, more = solve(rows, problem, left, room)
                return bias, more - steps if more < 0 else more + steps
            part, tol = _choose(problem, top, bottom, part)
            steps += self._solve_part(problem, part, left._replace(tol=max(tol, limits.tol)))

    def move_to(self, problem: Reals, coef: Reals, limits: Limits) -> None:
        """Change the coefficients, and the gradient with them."""
        problem[GRADIENT] -= self._sums(slice(None), coef - problem[COEF], limits)
        problem[COEF] = coef

    def _whole_kernel(self, n: int) -> tuple[KernelRows, Scratch]:
        K, room, kernel = self._points.own_distances(), scratch(n), self._kernel
        return KernelRows(K, room.ready, K, 0, n, n, 0, 0, kernel.rate, kernel.shift), room

    def _solve_part(self, problem: Reals, part: Indices, limits: Limits) -> int:
        n, inner = problem.shape[1], np.ascontiguousarray(problem[: GRADIENT + 1, part])
        _, steps = PartSolver(self._points[part], self._kernel, self._engine).solve(inner, limits)
        change = np.zeros(n)
        change[part] = inner[COEF] - problem[COEF, part]
        others = np.delete(np.arange(n), part) if 8 * len(part) > n else slice(None)
        problem[GRADIENT, others] -= self._sums(others, change, limits)
        problem[: GRADIENT + 1, part] = inner
        return abs(steps)

    def _sums(self, which: Indices | slice, coef: Reals, limits: Limits) -> Reals:
        """These rows of K @ coef."""
        points, used = self._points[which], np.flatnonzero(coef)
        self._computed += len(used) * len(coef)
        n, sums = len(points.rows), np.zeros(len(points.rows))
        # Single precision may add up only so many terms.
        groups = [used[start : start + _PART] for start in range(0, len(used), _PART)]
        terms = [(g, np.array([0, len(g)]), coef[None, g].astype(np.float32)) for g in groups]
        size = _JOB_VALUES // min(max(len(used), 16), _PART) // PANEL * PANEL

        def add(starts: range) -> None:
            for block in (slice(start, start + size) for start in starts):
                for term in terms:
                    if not limits.cancelled[0]:
                        sums[block] += class_sums(self._kernel, self._points, *term, points[block])[
                            0, 0
                        ]

        threads = self._engine.threads if n * len(used) > 2 * _JOB_VALUES else 1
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
    # Rows of the last part that are still inside their boxes stay, or the parts would zigzag.
    kept = last[(rises & falls)[last]]
    kept = kept[:: len(kept) // (_PART // 2) + 1]
    count, middle = (_PART - len(kept)) // 4, (top + bottom) / 2
    chosen = [kept]
    for movable, violation in ((rises, g - middle), (falls, middle - g)):
        rows = np.flatnonzero(movable & (violation > -0.4 * (top - bottom)))
        worst = np.argpartition(-violation[rows], min(count, len(rows) - 1))[:count]
        # The worst rows tend to lie together, so as many again are spread over the table.
        chosen += [rows[worst], rows[:: len(rows) // count + 1]]
    return np.unique(np.concatenate(chosen)), 0.1 * (top - bottom)
