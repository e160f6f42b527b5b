"""Prediction in single precision: coefficients times kernel values, then the vote."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speakerid.svm import onevsone
from speakerid.svm.jit import native
from speakerid.svm.smo.kernel import Kernel, Points, aligned
from speakerid.svm.smo.simd.tiles import PANEL, add_sums
from speakerid.svm.table import Indices, Reals
from speakerid.units import Floats

_GROUP_ROWS = 512
_FEW_LINES = 20  # with more, a matrix product with a stored block is quicker than tiles
_ROUNDING = 4e-6  # of a kernel value, with room to spare


def rough_labeller(
    vectors: Reals, n_support: Indices, coef: Reals, bias: Reals, gamma: float
) -> Callable[[Reals], Indices]:
    """Labels rows with packed machines. A row gets -1 if rounding could have turned a vote."""
    centre = vectors.mean(axis=0)
    support = Points.of(vectors, gamma, centre)
    kernel, starts = Kernel.of(gamma, support.mean_distance), np.cumsum([0, *n_support])
    terms = np.arange(len(vectors)), starts, coef.astype(np.float32, order="C")
    lengths = np.sqrt(onevsone.unpack_outputs(np.ones((1, len(vectors))), coef**2, n_support)[0])
    doubt = _ROUNDING * lengths * min(gamma * support.mean_distance, 8)

    def label(X: Reals) -> Indices:
        targets = Points.centred(X, centre, support.rows.dtype)
        winners, close = vote(class_sums(kernel, support, *terms, targets), bias[None], doubt)
        return np.where(close, -1, winners[0])

    return label


def class_sums(
    kernel: Kernel, sources: Points, rows: Indices, starts: Indices, coef: Floats, targets: Points
) -> NDArray[Any]:
    """What each class among these rows of the sources gives, shape (classes, lines, targets).

    ``coef`` is (lines, rows), and class a begins at ``starts[a]``.
    """
    count, dtype = len(targets), sources.rows.dtype
    if len(coef) > _FEW_LINES or dtype == np.float64:

        def stored(block: Points) -> NDArray[Any]:
            return block_sums(starts, coef, lambda g: kernel(sources[rows[g]].distances(block)))

        blocks = (targets[k : k + _GROUP_ROWS] for k in range(0, count, _GROUP_ROWS))
        return np.concatenate([stored(block) for block in blocks], axis=2)
    panel = aligned(sources.rows.shape[1], PANEL, dtype)
    out = np.zeros((-(-count // PANEL), len(starts) - 1, len(coef), PANEL))
    add_sums(sources.rows, rows, starts, coef, targets.rows, kernel.rate, kernel.shift, panel, out)
    return out.transpose(1, 2, 0, 3).reshape(*out.shape[1:3], -1)[..., :count]


def block_sums(
    starts: Indices, coef: Floats, kernel: Callable[[slice], NDArray[Any]]
) -> NDArray[Any]:
    """The same from the kernel (rows, targets) of one cache-sized stretch of rows at a time."""
    spans = list(pairwise(starts.tolist()))
    for first in range(0, max(coef.shape[1], 1), _GROUP_ROWS):
        last = first + _GROUP_ROWS
        block = kernel(slice(first, last))
        if first == 0:
            sums = np.zeros((len(spans), len(coef), block.shape[1]), block.dtype)
        for total, (start, end) in zip(sums, spans, strict=True):
            if first <= start < last:
                np.matmul(
                    coef[:, start : min(end, last)], block[start - first : end - first], total
                )
            elif start < first < end:
                total += coef[:, first : min(end, last)] @ block[: end - first]
    return sums


def vote(sums: NDArray[Any], bias: Reals, doubt: Reals) -> tuple[Indices, NDArray[np.int32]]:
    """The winners (cells, test rows), and how many of a row's outputs are within ``doubt`` of 0.

    ``sums`` is what each class gives its machines: (classes, cells x (classes - 1), test rows).
    """
    classes, cells, rows = len(sums), len(bias), sums.shape[2]
    parts = np.ascontiguousarray(sums, np.float32).reshape(classes, cells, classes - 1, rows)
    votes, close = np.zeros((cells, classes, rows), np.int32), np.zeros(rows, np.int32)
    winners = np.zeros((cells, rows), np.intp)
    _count(parts, bias, doubt, votes, close, winners)
    return winners, close


@native
def _count(
    parts: Floats,
    bias: Reals,
    doubt: Reals,
    votes: NDArray[np.int32],
    close: NDArray[np.int32],
    winners: Indices,
) -> None:
    classes, cells, _, rows = parts.shape
    for cell in range(cells):
        pair, tally = 0, votes[cell]
        for a in range(classes):
            for b in range(a + 1, classes):
                first, second = parts[a, cell, b - 1], parts[b, cell, a]
                for_a, for_b = tally[a], tally[b]
                offset, margin = np.float32(bias[cell, pair]), np.float32(doubt[pair])
                for k in range(rows):
                    output = first[k] + second[k] + offset
                    for_a[k] += output > 0
                    for_b[k] += output <= 0
                    close[k] += abs(output) < margin
                pair += 1
        most, winner = tally[0], winners[cell]
        for a in range(1, classes):
            for k in range(rows):
                winner[k] = a if tally[a, k] > most[k] else winner[k]
                most[k] = max(most[k], tally[a, k])
