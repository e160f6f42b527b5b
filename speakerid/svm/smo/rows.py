"""A pair's kernel, worked out a row at a time when first needed. Most rows never are."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from speakerid.svm.jit import inner
from speakerid.svm.smo.sweeps import add_squares, exponentiate
from speakerid.units import Floats


class KernelRows(NamedTuple):
    """The kernel of n rows: ``size`` that begin at ``first`` in ``source``, then the others.

    Those begin at ``second``. The source is squared distances or, if ``columns`` is above 0, that
    many columns of the table, one a line. With no others, ``values`` may be the distances itself.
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
