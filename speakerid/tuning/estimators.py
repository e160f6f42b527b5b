"""The tuners as scikit-learn estimators."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import get_scorer
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from speakerid.errors import InputError
from speakerid.parallel import thread_count
from speakerid.svm.table import Reals
from speakerid.tuning.coarsefine import CoarseToFine
from speakerid.tuning.dataset import final_svm, metric_of, prepare, whole_table
from speakerid.tuning.grid import Grid
from speakerid.tuning.icmd import ICMD
from speakerid.tuning.objective import CellProgress, Objective, Tuner
from speakerid.tuning.population import Genetic, Swarm


@dataclass(eq=False, repr=False)
class Search(MetaEstimatorMixin, ClassifierMixin, BaseEstimator, Tuner):  # type: ignore[misc]
    """Chooses C and gamma by cross-validation, then predicts with the best SVM.

    A subclass also inherits from one tuner. The arguments are those of ``GridSearchCV``.
    """

    estimator: Any
    _: KW_ONLY
    cv: Any = 3
    scoring: Any = None
    refit: bool = True
    n_jobs: int | None = None
    progress: CellProgress | None = None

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
        tables, classes = prepare(self.estimator, X, y, self.cv, groups, sample_weight)
        svm, prefix = final_svm(self.estimator)
        whole = partial(whole_table, self.estimator, X, y, sample_weight)
        metrics = [metric_of(self.scoring, classes)]
        score = Objective(svm, tables, whole, metrics, thread_count(self.n_jobs), self.progress)
        self.maximise(score)
        self.classes_, self.n_splits_ = classes, score.n_splits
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
        scorer = get_scorer(self.scoring or "accuracy")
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


@dataclass(eq=False, repr=False)
class CoarseToFineSearch(Search, CoarseToFine):
    __doc__ = CoarseToFine.__doc__


@dataclass(eq=False, repr=False)
class GridSearch(Search, Grid):
    __doc__ = Grid.__doc__


@dataclass(eq=False, repr=False)
class GeneticSearch(Search, Genetic):
    __doc__ = Genetic.__doc__


@dataclass(eq=False, repr=False)
class SwarmSearch(Search, Swarm):
    __doc__ = Swarm.__doc__


@dataclass(eq=False, repr=False, kw_only=True)
class ICMDSearch(Search, ICMD):
    __doc__ = ICMD.__doc__

    cv: Any = 10
