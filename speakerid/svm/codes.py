"""Output codes: a word of signs for each class, and a two-class machine for each position.

Only NumPy is imported, so that a saved model can be decoded without the solvers.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from speakerid.svm.table import Indices, Reals

Code = NDArray[np.int8]
"""(classes, machines): the side, +1 or -1, on which each machine puts each class."""


def one_vs_all(classes: int) -> Code:
    """A machine for each class."""
    return _signs(np.eye(classes, dtype=bool))


def minimal_code(classes: int) -> Code:
    """The class's number in binary: ceil(log2 classes) machines."""
    return _signs(_bits(np.arange(classes), (classes - 1).bit_length()) == 0)


def correcting_code(classes: int) -> Code:
    """Words that differ in more than half of their positions.

    Up to four classes, every way to split them in two. Beyond, rows of a Hadamard matrix.
    """
    if classes <= 4:
        return _signs(_bits(np.arange(1, 2 ** (classes - 1)), classes).T == 0)
    width = (classes - 1).bit_length()
    shared_bits = _bits(np.arange(classes), width) @ _bits(np.arange(1, 2**width), width).T
    return _signs(shared_bits % 2 == 0)


CODES = {"ova": one_vs_all, "moc": minimal_code, "ecoc": correcting_code}
CODINGS = ("ovo", *CODES)


def class_scores(outputs: NDArray[np.floating], code: Code) -> NDArray[np.float64]:
    """(..., machines) outputs to (..., classes) scores, of which the largest wins.

    A score is minus the Hamming distance, plus a tie-breaker from the real outputs that stays
    within a third. For one-vs-all, that picks the largest output.
    """
    words = code.T.astype(np.float64)
    distance = (len(words) - np.where(outputs > 0, 1.0, -1.0) @ words) / 2
    agreement = outputs @ words
    return np.asarray(agreement / (3 * (1 + np.abs(agreement))) - distance)


class OutputCode(NamedTuple):
    """Decodes outputs (..., machines), with the methods of ``OneVsOne``."""

    words: Code

    @property
    def n_classes(self) -> int:
        return len(self.words)

    def labels(self, outputs: Reals) -> Indices:
        return np.asarray(class_scores(outputs, self.words).argmax(axis=-1))

    def decisions(self, outputs: Reals) -> Reals:
        if self.n_classes == 2:
            return np.asarray(outputs @ self.words[1] / outputs.shape[-1])
        return class_scores(outputs, self.words)

    def margins(self, outputs: Reals, y: Indices) -> Reals:
        """Against a rival, the mean output for y of the machines that tell the two apart."""
        words = self.words.astype(np.float64)
        agreement, apart = outputs @ words.T, words.shape[1] - words[y] @ words.T
        leads = (agreement[:, np.arange(len(y)), y, None] - agreement) / np.maximum(apart, 1)
        return np.asarray(leads.min(axis=-1, where=apart > 0, initial=np.inf))


def _bits(numbers: NDArray[np.int64], width: int) -> NDArray[np.int64]:
    return (numbers[:, None] >> np.arange(width)) & 1


def _signs(positive: NDArray[np.bool_]) -> Code:
    return np.where(positive, 1, -1).astype(np.int8)
