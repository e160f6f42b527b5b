"""Checked training data, as the solvers see it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]
Indices = NDArray[np.intp]


class Machine(NamedTuple):
    """A two-class machine: ``coef @ K + bias`` is positive for the first class."""

    coef: Reals
    bias: float


@dataclass(frozen=True)
class TrainingSet:
    """Finite C-ordered rows, labels from 0 to ``n_classes - 1``, and each row's factor on C.

    ``X`` may also be a ``csr_array``, here and in ``Folds``.
    """

    X: Reals
    y: Indices
    weights: Reals
    n_classes: int

    @classmethod
    def of(cls, X: Reals, y: Indices) -> "TrainingSet":
        """Rows that all weigh 1."""
        return cls(X, y, np.ones(len(y)), int(y.max()) + 1)

    @cached_property
    def members(self) -> list[Indices]:
        """The row numbers of each class, ascending."""
        return group_by_class(self.y, self.n_classes)

    def pair(self, a: int, b: int) -> tuple[Indices, Reals]:
        """The rows of class a then of class b, and their signs, +1 for a."""
        first, second = self.members[a], self.members[b]
        signs = np.repeat([1.0, -1.0], [len(first), len(second)])
        return np.concatenate([first, second]), signs


@dataclass(frozen=True)
class Fold:
    """One fold. ``weights`` follows ``train`` and holds sample weight times class weight."""

    train: Indices
    test: Indices
    weights: Reals
    test_weights: Reals | None = None  # follows ``test``, for the score


@dataclass(frozen=True)
class Folds:
    """A table and the ways to split it. A training part may lack a class, but has two."""

    X: Reals
    y: Indices
    n_classes: int
    splits: list[Fold]

    def training_set(self, split: Fold) -> tuple[TrainingSet, Indices]:
        """A split's training part, numbered by the classes that it has, and those classes."""
        present, y = np.unique(self.y[split.train], return_inverse=True)
        return TrainingSet(self.X[split.train], y, split.weights, len(present)), present

    def thinned(self, stride: int, test_stride: int) -> "Folds":
        """The same folds with one in so many of each class's training rows and test rows."""
        random = np.random.default_rng(0)

        def kept(rows: Indices, stride: int) -> Indices:
            # A fixed place in each stretch could fall in step with a table's own period.
            chosen = []
            for places in group_by_class(self.y[rows], self.n_classes):
                starts = np.arange(0, len(places), stride)
                chosen.append(
                    places[random.integers(starts, (starts + stride).clip(0, len(places)))]
                )
            return np.concatenate(chosen)

        splits = []
        for split in self.splits:
            train, test = kept(split.train, stride), kept(split.test, test_stride)
            counts = None if split.test_weights is None else split.test_weights[test]
            splits.append(Fold(split.train[train], split.test[test], split.weights[train], counts))
        return Folds(self.X, self.y, self.n_classes, splits)


def group_by_class(y: NDArray[Any], n_classes: int) -> list[Indices]:
    """The row numbers of each class, ascending."""
    ends = np.cumsum(np.bincount(y, minlength=n_classes))
    return np.split(np.argsort(y, kind="stable"), ends[:-1])
