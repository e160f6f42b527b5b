"""One machine for each pair of classes, and the vote between them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from speakerid.svm.table import Indices, Machine, Reals, TrainingSet


def all_pairs(n_classes: int) -> Indices:
    """(0, 1), (0, 2), ..., (1, 2), ...: the order of the machines, shape (pairs, 2)."""
    return np.column_stack(np.triu_indices(n_classes, 1))


class OneVsOne(NamedTuple):
    """Decodes outputs (..., pairs), each positive for the first class of its pair."""

    n_classes: int

    def labels(self, outputs: Reals) -> Indices:
        """The class with most votes; of tied classes, the first."""
        return np.asarray(self._tally(outputs > 0, outputs <= 0).argmax(axis=-1))

    def decisions(self, outputs: Reals) -> Reals:
        """The decision function of ``sklearn.svm.SVC``: votes, ordered within a tie by margins."""
        if self.n_classes == 2:
            return -outputs[..., 0]
        votes, sums = self._tally(outputs > 0, outputs <= 0), self._tally(outputs, -outputs)
        return np.asarray(votes + sums / (3 * (np.abs(sums) + 1)))

    def margins(self, outputs: Reals, y: Indices) -> Reals:
        """The lowest output for each row's class y among its machines, shape (cells, rows)."""
        own, others = y[:, None], np.arange(self.n_classes - 1)
        others = others + (others >= own)
        a, b = np.minimum(own, others), np.maximum(own, others)
        machines = a * (2 * self.n_classes - a - 3) // 2 + b - 1
        signed = outputs[:, np.arange(len(y))[:, None], machines] * np.sign(others - own)
        return np.asarray(signed.min(axis=-1))

    def _tally(self, for_first: NDArray[Any], for_second: NDArray[Any]) -> Reals:
        """Add up by class what each machine gives its two classes."""
        totals, start = np.zeros((*for_first.shape[:-1], self.n_classes)), 0
        for a in range(self.n_classes - 1):
            block = slice(start, start + self.n_classes - 1 - a)
            totals[..., a] += for_first[..., block].sum(axis=-1)
            totals[..., a + 1 :] += for_second[..., block]
            start = block.stop
        return totals


def pack(table: TrainingSet, machines: list[Machine]) -> tuple[Indices, Reals]:
    """LIBSVM's layout: the support rows class by class, and coefficients (classes - 1, rows).

    A row of class a keeps its coefficient against class b in line b, or b - 1 if b follows a.
    """
    starts = np.cumsum([0, *map(len, table.members)])
    coef = np.zeros((table.n_classes - 1, len(table.y)))
    for (a, b), machine in zip(all_pairs(table.n_classes), machines, strict=True):
        size = len(table.members[a])
        coef[b - 1, starts[a] : starts[a + 1]] = machine.coef[:size]
        coef[a, starts[b] : starts[b + 1]] = machine.coef[size:]
    used = coef.any(axis=0)
    return np.concatenate(table.members)[used], coef[:, used]


def unpack_outputs(kernel: Reals, coef: Reals, n_support: Indices) -> Reals:
    """Outputs (rows, pairs), less the bias, from the kernel against packed support rows."""
    ends = np.cumsum(n_support)
    blocks = [slice(end - size, end) for size, end in zip(n_support, ends, strict=True)]
    parts = np.stack([kernel[:, block] @ coef[:, block].T for block in blocks], axis=1)
    a, b = all_pairs(len(n_support)).T
    return parts[:, a, b - 1] + parts[:, b, a]
