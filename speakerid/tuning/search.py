"""What every search shares. A tuner adds only the choice of cells."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from speakerid.blas import serial_blas
from speakerid.errors import InputError
from speakerid.parallel import thread_count
from speakerid.svm.table import Reals
from speakerid.tuning.dataset import final_svm, prepare
from speakerid.tuning.lattice import Range
from speakerid.tuning.metric import Metric
from speakerid.tuning.scorer import Progress, Scorer


class Search(MetaEstimatorMixin, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Chooses C and gamma by cross-validation, then predicts with the best SVM.

    A subclass stores its arguments in ``__init__``, those below among them, and defines
    ``_explore``.
    """

    estimator: Any
    cv: Any
    scoring: Any
    refit: bool
    n_jobs: int | None
    random_state: Any
    progress: Progress | None

    def _explore(self, score: Scorer, X: Any, y: Any) -> None:
        """Call ``score`` with batches of (C, gamma) cells. X and y are as the user gave them."""
        raise NotImplementedError

    def set_bounds(
        self, C_range: Range | None, gamma_range: Range | None, step: float | None
    ) -> None:
        """Search within these plain values, ``step`` apart in log2; None changes nothing."""
        given = {"C_range": C_range, "gamma_range": gamma_range, "step": step}
        self.set_params(**{name: value for name, value in given.items() if value is not None})

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Search, and with ``refit`` train the best SVM on all rows."""
        if not isinstance(self.refit, bool | np.bool_):
            raise InputError(f"refit is {self.refit!r}: give True or False.")
        metric = Metric(self.scoring)
        data = prepare(self.estimator, X, y, self.cv, groups, sample_weight)
        svm, prefix = final_svm(self.estimator)
        threads = thread_count(self.n_jobs)
        score = Scorer(
            data, lambda folds: svm.held_out_route(folds, threads), metric, self.progress
        )
        with serial_blas():
            self._explore(score, X, y)
        self.classes_ = data.classes
        self.n_splits_ = data.n_splits
        self.cv_results_ = score.results(prefix)
        self.best_index_ = score.best_index
        self.best_params_ = self.cv_results_["params"][self.best_index_]
        self.best_score_ = score.best_score
        del score  # its distances need not outlast the search
        if hasattr(self, "best_estimator_"):
            delattr(self, "best_estimator_")
        if self.refit:
            weights = {} if sample_weight is None else {f"{prefix}sample_weight": sample_weight}
            self.best_estimator_ = self._best().fit(X, y, **weights)
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class of each row, by the best SVM."""
        return np.asarray(self._refitted.predict(X))

    def decision_function(self, X: ArrayLike) -> Reals:
        """The best SVM's scores for each row."""
        return np.asarray(self._refitted.decision_function(X))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The best SVM's score on these rows, by ``scoring``."""
        scorer = Metric(self.scoring).scorer
        if scorer is None:
            return float(super().score(X, y, sample_weight))
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(scorer(self._refitted, X, y, **weights))

    @property
    def n_features_in_(self) -> int:
        return int(self._refitted.n_features_in_)

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        return np.asarray(self._refitted.feature_names_in_)

    def _best(self) -> Any:
        best = clone(self.estimator).set_params(**self.best_params_)
        svm = final_svm(best)[0]
        if svm.n_jobs is None:
            svm.n_jobs = self.n_jobs
        return best

    @property
    def _refitted(self) -> Any:
        check_is_fitted(self)
        if not hasattr(self, "best_estimator_"):
            raise NotFittedError("This search kept no SVM: fit it with refit=True.")
        return self.best_estimator_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags
