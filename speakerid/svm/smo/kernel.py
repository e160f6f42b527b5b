"""The kernel in single precision, from one matrix product and one vectorised exponential."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from speakerid.svm.jit import inner, native
from speakerid.svm.kernels import squared_distances, squared_norms
from speakerid.svm.smo.simd.loops import add_squares, exponentiate
from speakerid.svm.smo.simd.vectors import WIDTH
from speakerid.svm.table import Indices, Reals
from speakerid.units import Floats

# Beyond this gamma |x|^2, a single-precision product would lose the distances between near rows.
_SINGLE_REACH = 32.0
# A single kernel row comes from the columns only if they are few, and their rounding is harmless.
_FEW_COLUMNS = 64
_COLUMN_REACH = 2.0**16


def aligned(rows: int, columns: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """An empty matrix, at least this wide, whose rows start on cache lines."""
    width = -(-columns // WIDTH) * WIDTH
    work = np.empty(rows * width + WIDTH, dtype)
    start = -work.__array_interface__["data"][0] % 64 // work.itemsize
    return work[start : start + rows * width].reshape(rows, width)


@native
def _exponentiate(
    distances: Floats, rows: Indices, rate: np.float32, shift: np.float32, out: Floats
) -> None:
    for k in range(len(rows)):
        exponentiate(distances.shape[1], (out[k], distances[rows[k]], rate, shift))


@dataclass(frozen=True)
class Kernel:
    """exp(-gamma d) - shift. A wide kernel lies near 1, where only K - 1 keeps its digits."""

    gamma: float
    rate: np.float32
    shift: np.float32

    @classmethod
    def of(cls, gamma: float, mean_distance: float) -> "Kernel":
        rate = -min(gamma / math.log(2), 1e38)
        return cls(gamma, np.float32(rate), np.float32(gamma * mean_distance < 1))

    def __call__(self, distances: Floats, rows: Indices | None = None) -> Floats:
        """The kernel of C-ordered squared distances: in their place, or of these rows anew."""
        out = distances if rows is None else np.empty((len(rows), distances.shape[1]), np.float32)
        rows = np.arange(len(distances)) if rows is None else rows
        _exponentiate(distances, rows, self.rate, self.shift, out)
        return out


@dataclass(frozen=True)
class Points:
    """Centred rows as (x, |x|^2, 1), so that one product gives their squared distances."""

    rows: NDArray[Any]

    @staticmethod
    def of(X: Reals, gamma: float = math.inf, centre: Reals | None = None) -> "Points":
        """In single precision if that is enough for this gamma. The centre defaults to the mean."""
        if not isinstance(X, np.ndarray):
            return SparsePoints(X)
        centre = X.mean(axis=0) if centre is None else centre
        if gamma < math.inf:
            points = Points.centred(X, centre, np.float32)
            if gamma * points.reach < _SINGLE_REACH:
                return points
        return Points.centred(X, centre, np.float64)

    @staticmethod
    def centred(X: Reals, centre: Reals, dtype: DTypeLike) -> "Points":
        rows = np.empty((len(X), X.shape[1] + 2), dtype)
        rows[:, -2], rows[:, -1] = squared_norms(np.subtract(X, centre, out=rows[:, :-2])), 1
        return Points(rows)

    def rounded(self, gamma: float) -> "Points":
        """These points in single precision, if that is enough for this gamma."""
        return self._single if gamma * self.reach < _SINGLE_REACH else self

    @cached_property
    def _single(self) -> "Points":
        return Points(self.rows.astype(np.float32))

    def __getitem__(self, which: Indices | slice) -> "Points":
        return type(self)(self.rows[which])

    def __len__(self) -> int:
        return int(self.rows.shape[0])

    @property
    def mean_distance(self) -> float:
        return 2 * float(self.rows[:, -2].mean())

    @cached_property
    def reach(self) -> float:
        """The largest |x|^2."""
        return float(self.rows[:, -2].max())

    def columns_serve(self, gamma: float) -> bool:
        """Whether kernel rows are well worked out from ``columns``, with no distances stored."""
        return self.rows.shape[1] - 2 <= _FEW_COLUMNS and gamma * self.reach < _COLUMN_REACH

    def columns(self) -> Floats:
        """The coordinates, one column a line, filled up with zeros to a multiple of four lines."""
        n, count = len(self), self.rows.shape[1] - 2
        out = aligned(-(-count // 4) * 4, n)
        out[:count, :n], out[count:] = self.rows[:, :-2].T, 0
        return out

    @cached_property
    def _partners(self) -> NDArray[Any]:
        """The columns (-2x, 1, |x|^2) that other points are multiplied with."""
        partners: NDArray[Any] = -2 * self.rows
        partners[:, -2], partners[:, -1] = 1, self.rows[:, -2]
        return partners.T

    def distances(self, others: "Points", dtype: DTypeLike = np.float32) -> NDArray[Any]:
        """Squared distances, shape (these points, others)."""
        return np.asarray(self.rows @ others._partners, dtype)

    def own_distances(self) -> Floats:
        """Squared distances among these points, with rows padded to whole cache lines."""
        n = len(self)
        out = aligned(n, n)
        out[:, n:] = 0
        for start in range(0, n, 256):
            block = slice(start, start + 256)
            if self.rows.dtype == np.float32:
                np.matmul(self.rows[block], self._partners, out=out[block, :n])
            else:
                out[block, :n] = self[block].distances(self)
        np.fill_diagonal(out, 0)
        return out


class SparsePoints(Points):
    """The rows of a sparse matrix as they are. Centring would fill them, so they stay double."""

    reach = math.inf

    @property
    def mean_distance(self) -> float:
        return 2 * float(squared_norms(self.rows).mean() - np.sum(self.rows.mean(axis=0) ** 2))

    def distances(self, others: Points, dtype: DTypeLike = np.float32) -> NDArray[Any]:
        return np.ascontiguousarray(squared_distances(self.rows, others.rows), dtype)


class KernelRows(NamedTuple):
    """A pair's kernel, each row worked out when first needed. Most rows never are.

    It has n rows: ``size`` that begin at ``first`` in ``source``, and the others at ``second``. The
    source is squared distances or, if ``columns`` is above 0, that many columns of the table, one
    a line. With no others, ``values`` may be the distances itself.
    """

    values: Floats
    ready: NDArray[np.bool_]
    source: Floats
    columns: int
    n: int
    size: int
    first: int
    second: int
    rate: np.float32
    shift: np.float32


@inner
def fetch(rows: KernelRows, k: int) -> None:
    """Make sure that ``rows.values[k]`` is there."""
    if not rows.ready[k]:
        rows.ready[k] = True
        size, target = rows.size, rows.values[k]
        own = rows.first + k if k < size else rows.second + k - size
        _fill(rows, own, rows.first, size, target)
        _fill(rows, own, rows.second, rows.n - size, target[size:])


@inner
def _fill(rows: KernelRows, own: int, start: int, count: int, target: Floats) -> None:
    """The kernel between one row of the source and a stretch of them."""
    source = rows.source
    if rows.columns:
        for k in range(count):
            target[k] = 0
        for c in range(0, rows.columns, 4):
            w, x, y, z = source[c], source[c + 1], source[c + 2], source[c + 3]
            stretches = w[start:], x[start:], y[start:], z[start:]
            add_squares(count, (target, *stretches, w[own], x[own], y[own], z[own]))
    distances = target if rows.columns else source[own][start:]
    exponentiate(count, (target, distances, rows.rate, rows.shift))
