"""One split's rows, and what its machines predict for the held-out rows."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speakerid.svm import onevsone
from speakerid.svm.smo.kernel import Kernel, Points
from speakerid.svm.smo.prediction import block_sums, class_sums, vote
from speakerid.svm.table import Fold, Indices, Reals
from speakerid.units import Floats

PATH_CELLS = 32  # values of C that are solved and predicted together
_BLOCK_VALUES = 1 << 20
_TEST_ROWS = 384
_UNDERFLOW = 1e-24  # a smaller output may owe its sign to kernel values that were rounded to 0
_ROUNDING = 1e-15  # of a gradient that began at 1


class SortedFold:
    """A split with its training rows sorted by class. It holds no rows of its own."""

    def __init__(self, points: Points, y: Indices, split: Fold) -> None:
        order = np.argsort(y[split.train], kind="stable")
        self.classes, sizes = np.unique(y[split.train], return_counts=True)
        self.starts = np.concatenate([[0], np.cumsum(sizes)])
        self.pairs = onevsone.all_pairs(len(sizes))
        self.coding = onevsone.OneVsOne(len(sizes))
        self.weights = split.weights[order]
        self.distance_count = len(order) * (len(order) + len(split.test))
        self._points, self._train, self._test = points, split.train[order], split.test
        self.mean_distance = self.train.mean_distance
        self._distances: Floats | None = None
        width = min(max(_BLOCK_VALUES // (PATH_CELLS * len(sizes) ** 2) // 16, 1) * 16, _TEST_ROWS)
        self._blocks = [split.test[k : k + width] for k in range(0, len(split.test), width)]
        self._test_distances: list[Floats] = []

    @property
    def train(self) -> Points:
        return self._points[self._train]

    def keep_distances(self) -> None:
        train = self.train
        self._distances = train.own_distances()
        self._test_distances = [train.distances(self._points[b]) for b in self._blocks]

    def source(self) -> tuple[Floats, int]:
        """The ``source`` and ``columns`` of ``KernelRows``: the distances if they are kept."""
        if self._distances is not None:
            return self._distances, 0
        return self._columns, len(self._columns)

    @cached_property
    def _columns(self) -> Floats:
        return self.train.columns()

    def pair(self, number: int) -> tuple[Indices, Indices, Reals]:
        """A machine's lines and rows in the packed coefficients, and the rows' signs."""
        a, b = self.pairs[number]
        first, second = (np.arange(*self.starts[c : c + 2]) for c in (a, b))
        signs = np.repeat([1.0, -1.0], [len(first), len(second)])
        return np.where(signs > 0, b - 1, a), np.concatenate([first, second]), signs

    def predict(
        self, kernel: Kernel, coef: Floats, bias: Reals, with_outputs: bool
    ) -> tuple[Indices, Reals]:
        """Each cell's labels for the held-out rows, and their outputs if asked for."""
        labels, outputs = [], []
        doubt = np.full(len(self.pairs), _UNDERFLOW)
        support = np.flatnonzero(coef.any(axis=(0, 1)))
        starts = support.searchsorted(self.starts)
        lines = coef.reshape(-1, len(self.weights)).take(support, axis=1)
        for number, block in enumerate(self._blocks):
            parts = self._sums(kernel, support, starts, lines, number)
            winners, close = vote(parts, bias, doubt)
            if close.any() and not kernel.shift:
                # Equal classes under a narrow kernel have a bias of 0: the faintest value decides.
                faint = block_sums(
                    starts, lines, self._faint_kernel(kernel, support, block[close > 0], -1074)
                )
                voted = self.coding.labels(self._outputs(faint, bias))
                parts = parts.astype(np.float64)
                parts[..., close > 0], winners[:, close > 0] = faint, voted
            labels.append(winners)
            if with_outputs:
                outputs.append(self._outputs(parts, bias))
        return self.classes[np.hstack(labels)], np.hstack(outputs) if outputs else np.empty(0)

    def recover_faint_bias(self, kernel: Kernel, costs: Reals, coef: Reals, bias: Reals) -> None:
        """Work out again a bias that the gradient was too coarse to hold.

        Under a kernel that is almost the identity, equal classes with no row at its bound have
        the coefficients +1 and -1, and their bias is the mean of what the rows give each other.
        """
        if kernel.shift:
            return
        lost = np.abs(bias) < _ROUNDING
        for pair in np.flatnonzero(lost.any(axis=0)).tolist():
            lines, rows, _ = self.pair(pair)
            own = coef[:, lines, rows]
            cells = lost[:, pair] & (np.abs(own) < np.outer(costs, self.weights[rows])).all(axis=1)
            if cells.any():
                # As in LIBSVM, values too small for single precision do not count in training.
                faint = self._faint_kernel(kernel, rows, self._train[rows], -150)
                means, size = np.empty(len(rows)), max(_BLOCK_VALUES // len(rows), 1)
                for start in range(0, len(rows), size):
                    values = faint(slice(start, start + size))
                    np.fill_diagonal(values[:, start:], 0)
                    means[start : start + size] = values.mean(axis=1)
                bias[cells, pair] = -own[cells] @ means

    def _sums(
        self, kernel: Kernel, rows: Indices, starts: Indices, coef: Floats, block: int
    ) -> NDArray[Any]:
        if self._test_distances:
            return block_sums(starts, coef, lambda g: kernel(self._test_distances[block], rows[g]))
        points = self._points.rounded(kernel.gamma)
        targets = points[self._blocks[block]]
        return class_sums(kernel, points, self._train[rows], starts, coef, targets)

    def _faint_kernel(
        self, kernel: Kernel, rows: Indices, others: Indices, lowest: int
    ) -> Callable[[slice], Reals]:
        """Unshifted and in double precision, down to 2 to the power ``lowest``."""
        targets = self._points[others]

        def values(group: slice) -> Reals:
            distances = self._points[self._train[rows[group]]].distances(targets, np.float64)
            powers = np.minimum(distances * float(kernel.rate), 0)
            return np.asarray(np.exp2(powers, out=np.zeros_like(powers), where=powers > lowest))

        return values

    def _outputs(self, parts: NDArray[Any], bias: Reals) -> Reals:
        """Shape (cells, test rows, pairs)."""
        a, b = self.pairs.T
        parts = parts.reshape(len(parts), len(bias), len(parts) - 1, -1)
        return np.asarray((parts[a, :, b - 1] + parts[b, :, a]).transpose(1, 2, 0) + bias[:, None])
