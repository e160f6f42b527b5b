"""The default search and SVM on rows that are known to be sound, without the estimator classes.

Importing scikit-learn takes longer than tuning and training a team does.
"""

from collections.abc import Iterable
from functools import partial
from typing import cast

import numpy as np

from speakerid.parallel import thread_count
from speakerid.svm.smo.engine import Engine
from speakerid.svm.smo.route import SmoRoute
from speakerid.svm.smo.train import train_pairs
from speakerid.svm.table import Folds, Indices, Machine, Reals, Split, Table
from speakerid.tuning.metric import Metric
from speakerid.tuning.scorer import Dataset, Progress, Scorer
from speakerid.tuning.zoom import Zoom
from speakerid.units import Floats


def tune(
    X: Reals, y: Indices, cv: Iterable[tuple[Indices, Indices]], zoom: Zoom, progress: Progress
) -> Scorer:
    """What ``CoarseToFineSearch(SVC())`` finds, for labels from 0 and a small table."""
    splits = [Split(train, test, np.ones(len(train))) for train, test in cv]
    folds = Folds(X, y, int(y.max()) + 1, splits)
    data = Dataset(np.arange(folds.n_classes), [folds], np.ones(len(y)))
    score = Scorer(data, partial(SmoRoute, engine=Engine(thread_count())), Metric(None), progress)
    zoom.explore(score)
    return score


def fit_pairs(
    X: Reals | Floats, y: Indices, pairs: Indices, C: float, gamma: float
) -> list[Machine]:
    """What ``SVC(C=C, gamma=gamma).fit_pairs`` gives. Single-precision rows need no wider copy."""
    table = Table(cast(Reals, X), y, np.ones(len(y)), int(y.max()) + 1)
    return train_pairs(table, pairs, C, gamma, Engine(thread_count()))[0]
