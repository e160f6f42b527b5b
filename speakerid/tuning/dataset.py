"""From scikit-learn's arguments (pipeline, ``cv``, ``scoring``) to checked folds and a metric."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse, vstack
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold
from sklearn.utils import _safe_indexing, column_or_1d

from speakerid.errors import InputError
from speakerid.svm import checks
from speakerid.svm.estimators import BaseSVM
from speakerid.svm.heldout import HeldOut
from speakerid.svm.table import Fold, Folds, Indices, Reals, TrainingSet
from speakerid.tuning.metric import ACCURACY, Metric


def final_svm(estimator: Any) -> tuple[BaseSVM, str]:
    """The SVM to tune, and what its parameters' names start with in the estimator."""
    name, svm = estimator.steps[-1] if hasattr(estimator, "steps") else ("", estimator)
    if not isinstance(svm, BaseSVM):
        raise InputError(
            f"A search cannot tune {type(svm).__module__}.{type(svm).__name__}: "
            "give an SVM from speakerid.svm, or a Pipeline that ends in one."
        )
    return svm, f"{name}__" if name else ""


def whole_table(estimator: Any, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
    """All rows as the SVM would get them."""
    if _has_earlier_steps(estimator):
        X = clone(estimator[:-1]).fit_transform(X, y)
    rows, labels, classes = checks.checked_table(clone(final_svm(estimator)[0]), X, y)
    weights = checks.checked_weights(sample_weight, len(labels))
    return TrainingSet(rows, labels, weights, len(classes))


def prepare(
    estimator: Any, X: Any, y: Any, cv: Any, groups: Any, sample_weight: Any
) -> tuple[list[Folds], NDArray[Any]]:
    """The checked folds and the classes. A pipeline's earlier steps are fitted once a fold."""
    svm = final_svm(estimator)[0]
    svm.check_settings()
    piped = _has_earlier_steps(estimator)
    if piped:
        labels, classes = checks.encoded_labels(column_or_1d(y))
    else:
        rows, labels, classes = checks.checked_table(clone(svm), X, y)
    weights = checks.checked_weights(sample_weight, len(labels))
    splits = [
        Fold(
            train,
            test,
            checks.row_weights(svm.class_weight, classes, labels[train], weights[train]),
            None if sample_weight is None else weights[test],
        )
        for train, test in _split_rows(cv, X, labels, groups)
    ]
    if piped:
        return [_transformed(estimator, X, classes, labels, split) for split in splits], classes
    return [Folds(rows, labels, len(classes), splits)], classes


def _has_earlier_steps(estimator: Any) -> bool:
    return len(getattr(estimator, "steps", ())) > 1


def _split_rows(cv: Any, X: Any, y: Indices, groups: Any) -> list[tuple[Indices, Indices]]:
    everything = np.arange(len(y))
    try:
        parts = _splitter(cv, groups).split(X, y, groups) if _is_rule(cv) else cv
        splits = [(everything[train], everything[test]) for train, test in parts]
    except (ValueError, IndexError, TypeError) as error:
        raise InputError(f"The rows cannot be split as cv asks: {error}") from error
    if not splits or any(len(test) == 0 or len(np.unique(y[train])) < 2 for train, test in splits):
        raise InputError(
            "Each fold needs test rows, and training rows of two classes: "
            "use fewer or stratified folds."
        )
    return splits


def _is_rule(cv: Any) -> bool:
    return cv is None or isinstance(cv, Integral) or hasattr(cv, "get_n_splits")


def _splitter(cv: Any, groups: Any) -> Any:
    if hasattr(cv, "split"):
        return cv
    return (StratifiedKFold if groups is None else StratifiedGroupKFold)(3 if cv is None else cv)


def _transformed(pipeline: Any, X: Any, classes: NDArray[Any], y: Indices, split: Fold) -> Folds:
    steps, svm = clone(pipeline[:-1]), clone(pipeline[-1])
    known = classes[y[split.train]]
    train = steps.fit_transform(_safe_indexing(X, split.train), known)
    train = checks.checked_table(svm, train, known)[0]
    test = checks.checked_columns(svm, steps.transform(_safe_indexing(X, split.test)))
    order = np.concatenate([split.train, split.test])
    renumbered = replace(split, train=np.arange(len(known)), test=np.arange(len(known), len(order)))
    parts = [train, checks.checked_values(test)]
    sparse = any(map(issparse, parts))
    rows = vstack([*map(csr_array, parts)], format="csr") if sparse else np.vstack(parts)
    return Folds(rows, y[order], len(classes), [renumbered])


@dataclass(eq=False)
class _Replay(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Stands in for the fitted SVM of one cell and fold, so that a scorer can judge it."""

    names: NDArray[Any]
    held: HeldOut
    cell: int

    @property
    def classes_(self) -> NDArray[Any]:
        return self.names[self.held.classes]

    def predict(self, X: Any) -> NDArray[Any]:
        return np.asarray(self.names[self.held.labels[self.cell]])

    def decision_function(self, X: Any) -> Reals:
        return self.held.coding.decisions(self.held.outputs[self.cell])


def metric_of(scoring: Any, classes: NDArray[Any]) -> Metric:
    """The metric that ``scoring`` names or is, for labels that stand for these classes."""
    if scoring in (None, "accuracy"):
        return ACCURACY
    if not callable(scoring) and not (isinstance(scoring, str) and scoring in get_scorer_names()):
        raise InputError(
            f"scoring is {scoring!r}: give one name from sklearn.metrics.get_scorer_names(), "
            "or one scorer."
        )
    scorer = get_scorer(scoring)
    response = getattr(scorer, "_response_method", None)
    if response == "predict_proba":
        raise InputError(f"scoring={scoring!r} needs probabilities. {checks.NO_PROBABILITIES}")

    def score(held: HeldOut, folds: Folds) -> Reals:
        fold = folds.splits[held.split]
        X, y = folds.X[fold.test], classes[folds.y[fold.test]]
        extra = {} if fold.test_weights is None else {"sample_weight": fold.test_weights}
        replays = (_Replay(classes, held, cell) for cell in range(len(held.cells)))
        return np.array([scorer(replay, X, y, **extra) for replay in replays], np.float64)

    return Metric(score, needs_outputs=response != "predict")
