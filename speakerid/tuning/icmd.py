"""ICMD (Song, Jiang, Luo and Yao): gamma from the distance between the class means."""

import numpy as np

from speakerid.parallel import thread_map
from speakerid.svm.kernels import squared_distances
from speakerid.svm.table import Reals, TrainingSet
from speakerid.tuning import lattice
from speakerid.tuning.grid import Grid
from speakerid.tuning.objective import Objective

_BLOCK_VALUES = 1 << 17
_LOWEST_EXPONENT = -100.0  # Lower ones add nothing, and exp is slow where it underflows.


class ICMD(Grid):
    """Takes the gamma that puts the class means furthest apart, then cross-validates C.

    ``C`` defaults to 2^-10, ..., 2^15 and ``gamma`` to 2^-15, ..., 2^10. ``distances_`` holds
    J at each of ``gammas_``.
    """

    _C_range = (2.0**-10, 2.0**15)
    _gamma_range = (2.0**-15, 2.0**10)
    _step = 1.0

    def _explore(self, score: Objective) -> None:
        C, self.gammas_ = self._axes()
        score.total = len(set(C))
        self.distances_ = mean_distances(score.whole(), self.gammas_, score.threads)
        score(lattice.grid(C, self.gammas_[[self.distances_.argmax()]]))


def mean_distances(table: TrainingSet, gammas: Reals, threads: int = 1) -> Reals:
    """J at each gamma: the squared distance of two class means in the kernel's space.

    The mean over all pairs of M classes is a weighted sum of the kernel: 2 (M within - all) /
    (M (M - 1)), where a row counts by its share of its class. So memory stays flat.
    """
    totals = np.bincount(table.y, table.weights)
    classes = int(np.count_nonzero(totals))
    shares = table.weights / np.where(totals > 0, totals, 1)[table.y]
    size = max(_BLOCK_VALUES // len(shares), 1)

    def block_sums(start: int) -> Reals:
        own, rest = slice(start, start + size), slice(start, None)
        distances = squared_distances(table.X[rest], table.X[own])
        factors = classes * (table.y[rest, None] == table.y[own]) - 1.0
        factors *= np.outer(shares[rest], shares[own])
        factors[size:] *= 2  # for the mirror image above the diagonal
        kernel, sums = np.empty_like(distances), np.empty(len(gammas))
        for index, gamma in enumerate(gammas):
            np.maximum(np.multiply(distances, -gamma, out=kernel), _LOWEST_EXPONENT, out=kernel)
            sums[index] = np.vdot(factors, np.exp(kernel, out=kernel))
        return sums

    total = sum(thread_map(block_sums, range(0, len(shares), size), threads))
    return np.asarray(2 * total / max(classes * (classes - 1), 1))
