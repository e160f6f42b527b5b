"""The solvers as scikit-learn estimators: these add only the checking of input and the labels."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from speakerid.errors import InputError
from speakerid.svm import checks
from speakerid.svm.lssvm import LeastSquaresSolver
from speakerid.svm.reference import LibsvmSolver
from speakerid.svm.smo.svc import SmoSolver
from speakerid.svm.smooth import SmoothSolver
from speakerid.svm.solver import Solver
from speakerid.svm.table import Machine, Reals, TrainingSet


class BaseSVM(ClassifierMixin, BaseEstimator, Solver):  # type: ignore[misc]
    """scikit-learn's contract, for a subclass that also inherits from one solver."""

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on a table of numbers, as given: nothing is scaled."""
        table, classes = self._checked(X, y, sample_weight)
        self.train(table).classes_ = classes
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class of each row."""
        check_is_fitted(self)
        return np.asarray(self.classes_[self.classify(checks.checked_columns(self, X))])

    def decision_function(self, X: ArrayLike) -> Reals:
        """Scores (rows, classes); for two classes one a row, positive for the second class."""
        check_is_fitted(self)
        rows = checks.checked_columns(self, X)
        return self._blockwise(lambda block: self.coding_.decisions(self._outputs(block)), rows)

    @property
    def predict_proba(self) -> Any:
        raise AttributeError(checks.NO_PROBABILITIES)

    def fit_pairs(self, X: ArrayLike, y: ArrayLike, pairs: ArrayLike) -> list[Machine]:
        """Train only the machines (a, b) listed, for labels from 0, leaving this estimator as is.

        Each ``coef`` runs over the rows of class a and then of class b, in the order of X.
        """
        trainer = copy.copy(self)
        table, classes = trainer._checked(X, y, None)
        wanted = np.asarray(pairs, dtype=np.intp).reshape(-1, 2)
        if not np.isin(wanted, classes).all() or (wanted[:, 0] == wanted[:, 1]).any():
            raise InputError("Each pair needs two different classes that both have rows.")
        gamma = checks.resolved_gamma(self.gamma, table.X)
        return trainer.train_pairs(table, np.searchsorted(classes, wanted), gamma)

    def _checked(self, X: Any, y: Any, sample_weight: Any) -> tuple[TrainingSet, NDArray[Any]]:
        self.check_settings()
        rows, labels, classes = checks.checked_table(self, X, y)
        weights = checks.checked_weights(sample_weight, len(labels))
        weights = checks.row_weights(self.class_weight, classes, labels, weights)
        return TrainingSet(rows, labels, weights, len(classes)), classes

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class SVC(BaseSVM, SmoSolver):
    __doc__ = SmoSolver.__doc__


class LibSVC(BaseSVM, LibsvmSolver):
    __doc__ = LibsvmSolver.__doc__


class LSSVC(BaseSVM, LeastSquaresSolver):
    __doc__ = LeastSquaresSolver.__doc__


class SmoothSVC(BaseSVM, SmoothSolver):
    __doc__ = SmoothSolver.__doc__
