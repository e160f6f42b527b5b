"""How held-out predictions are scored. Larger is better."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from speakerid.svm.heldout import HeldOut
from speakerid.svm.table import Folds, Reals


class Metric(NamedTuple):
    """``score`` gives one number for each cell of a fold's predictions."""

    score: Callable[[HeldOut, Folds], Reals]
    needs_outputs: bool = True  # the machines' real outputs, beside the labels
    highest: float = math.inf


def mean_margin(worth: Callable[[Reals], Reals]) -> Metric:
    """The mean ``worth`` of the margin by which a row's true class leads its nearest rival."""

    def score(held: HeldOut, folds: Folds) -> Reals:
        fold = folds.splits[held.split]
        margins = held.margins(folds.y[fold.test])
        # Finer differences are within the solvers' tolerance, and a search would chase them.
        return np.asarray(np.average(worth(margins), axis=1, weights=fold.test_weights).round(3))

    return Metric(score)


def _accuracy(held: HeldOut, folds: Folds) -> Reals:
    fold = folds.splits[held.split]
    right, weights = held.labels == folds.y[fold.test], fold.test_weights
    return np.asarray(
        right.sum(axis=1) / len(fold.test) if weights is None else right @ weights / weights.sum()
    )


ACCURACY = Metric(_accuracy, needs_outputs=False, highest=1.0)
