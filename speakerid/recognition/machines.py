"""Trained SVMs as plain arrays, and how they rank the speakers. Scoring needs only NumPy."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from speakerid.svm.codes import class_scores
from speakerid.units import Floats

Labels = NDArray[np.intp]
Float = TypeVar("Float", bound=np.floating)


@dataclass(frozen=True, eq=False)
class PairMachines:
    """One-vs-one machines. Machine p is positive for the speaker ``pairs[p, 0]``.

    ``pairs`` is sorted and has the lower label first. ``coef[p, side]`` weighs the training rows
    of the speaker ``pairs[p, side]``.
    """

    pairs: NDArray[np.int32]
    coef: Floats
    bias: Floats

    @classmethod
    def ordered(cls, pairs: NDArray[np.int32], coef: Floats, bias: Floats) -> "PairMachines":
        """Machines from pairs in any order and either way round."""
        order = np.argsort(pair_keys(pairs[:, 0], pairs[:, 1]))
        pairs, coef, bias = pairs[order], coef[order], bias[order]
        turned = pairs[:, 0] > pairs[:, 1]
        coef[turned], bias[turned] = -coef[turned, ::-1], -bias[turned]
        return cls(np.sort(pairs, axis=1).astype(np.int32), coef, bias)

    @cached_property
    def keys(self) -> NDArray[np.int64]:
        """A number for each pair, ascending."""
        return pair_keys(self.pairs[:, 0], self.pairs[:, 1])

    @cached_property
    def masses(self) -> Floats:
        """Each machine's total weight. Gamma times this is about its output's slope in cosine."""
        return np.asarray(np.abs(self.coef).sum(axis=(1, 2)) + np.float32(1e-12))

    def margins(self, vectors: Floats, rows: Floats, gamma: float, labels: Labels) -> Floats:
        """The worst margin of each of a vector's candidates against its other candidates.

        A margin is the machine's output, scaled to a difference of cosines. Speakers who lie too
        far apart to have a machine are told apart by their mean rows, as any SVM would tell them.
        """
        cosines = _cosines(vectors, rows, labels)
        kernel = _kernel(cosines, gamma)
        own, rival = labels[:, :, None], labels[:, None, :]
        keys = pair_keys(own, rival)
        machine = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        second = own > rival
        halves = np.vecdot(self.coef[machine, second.view(np.int8)], kernel[:, :, None])
        outputs = halves + halves.swapaxes(1, 2) + self.bias[machine]
        outputs /= np.float32(gamma) * self.masses[machine]
        means = cosines.mean(axis=2)
        margins = np.where(
            self.keys[machine] == keys,
            np.where(second, -outputs, outputs),
            means[:, :, None] - means[:, None, :],
        )
        return np.asarray(margins.min(axis=2, where=own != rival, initial=np.inf))


@dataclass(frozen=True, eq=False)
class CodeMachines:
    """Machines trained on everyone at once, with a code word of +-1 for each speaker.

    ``coef`` has the shape (machines, speakers, n), and weighs the n training rows at ``places``.
    """

    code: NDArray[np.int8]
    places: NDArray[np.int32]
    coef: Floats
    bias: Floats

    def margins(self, vectors: Floats, rows: Floats, gamma: float, labels: Labels) -> Floats:
        """How far each of a vector's candidates leads the best of its other candidates."""
        support = rows[:, self.places].reshape(-1, rows.shape[2])
        outputs = _kernel(vectors @ support.T, gamma) @ self.coef.reshape(len(self.bias), -1).T
        scores = np.take_along_axis(class_scores(outputs + self.bias, self.code), labels, axis=1)
        return np.asarray(scores - best_of_others(scores), np.float32)


def pair_keys(first: NDArray[np.integer], second: NDArray[np.integer]) -> NDArray[np.int64]:
    """One number for two labels, whichever comes first."""
    return np.asarray(np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second))


def best_of_others(scores: NDArray[Float]) -> NDArray[Float]:
    """For each of two or more columns, the highest score in the rest of its row."""
    top = np.sort(scores, axis=1)[:, -2:]
    return np.where(scores == top[:, 1:], top[:, :1], top[:, 1:])


def _cosines(vectors: Floats, rows: Floats, labels: Labels) -> Floats:
    """Each vector's cosines with its candidates' rows, shape (vectors, candidates, rows)."""
    if len(rows) > 3 * labels.shape[1]:
        return np.asarray(np.matvec(rows[labels], vectors[:, None]))
    # In a small team, it is quicker to take everyone's than to copy out the candidates' rows.
    return np.asarray(np.matvec(rows, vectors[:, None])[np.arange(len(labels))[:, None], labels])


def _kernel(cosines: Floats, gamma: float) -> Floats:
    """The RBF kernel of unit vectors, whose squared distance is 2 - 2 cos."""
    return np.asarray(np.exp(np.float32(2 * gamma) * (cosines - 1)))
