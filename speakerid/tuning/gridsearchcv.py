"""scikit-learn's ``GridSearchCV``, with the candidates that are RBF-SVMs scored by our engine."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn import model_selection, svm
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.pipeline import Pipeline

from speakerid.blas import serial_blas
from speakerid.parallel import thread_count
from speakerid.svm import checks
from speakerid.svm.estimators import SVC, BaseSVM
from speakerid.svm.table import Reals
from speakerid.tuning.dataset import final_svm, metric_of, prepare, whole_table
from speakerid.tuning.objective import Objective

_TIMES = ("mean_fit_time", "std_fit_time", "mean_score_time", "std_score_time")
_ANSWERS = ("predict", "decision_function")
_SAME_SVM = {"kernel": "rbf", "max_iter": -1, "break_ties": False, "decision_function_shape": "ovr"}


class GridSearchCV(model_selection.GridSearchCV):  # type: ignore[misc]
    """A drop-in for ``sklearn.model_selection.GridSearchCV``: its arguments and its attributes.

    Whatever the engine cannot score goes to scikit-learn, and so does anything in error.
    """

    cv: Any

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Score every candidate, and with ``refit`` train the best on all rows."""
        scorings, results = self._scorings(), None
        if scorings and is_classifier(self.estimator) and set(params) <= {"groups"}:
            with suppress(ValueError, TypeError):
                cv = model_selection.check_cv(self.cv, y, classifier=True)
                splits = list(cv.split(X, y, params.get("groups")))
                if isinstance(self.cv, Iterator):
                    self.cv = splits  # An iterator can be read only once.
                results = self._results(X, y, splits, scorings)
        if results is None:
            super().fit(X, y, **params)
            return self
        scorers = {name: check_scoring(self.estimator, s) for name, s in scorings.items()}
        self.multimetric_ = isinstance(self.scoring, list | tuple | set | dict)
        self.scorer_ = scorers if self.multimetric_ else scorers["score"]
        self.cv_results_, self.n_splits_ = results, len(splits)
        if callable(self.refit):
            self.best_index_ = self.refit(results)
        elif self.refit or not self.multimetric_:
            name = self.refit if self.multimetric_ else "score"
            self.best_index_ = results[f"rank_test_{name}"].argmin()
            self.best_score_ = results[f"mean_test_{name}"][self.best_index_]
        else:
            return self
        self.best_params_ = results["params"][self.best_index_]
        if self.refit:
            start = time.perf_counter()
            self.best_estimator_ = self._with(self.best_params_).fit(X, y)
            self.refit_time_ = time.perf_counter() - start
            if hasattr(self.best_estimator_, "feature_names_in_"):
                self.feature_names_in_ = self.best_estimator_.feature_names_in_
        return self

    def _scorings(self) -> dict[str, Any]:
        """The scorers by name; none if one may want more of a model than its decisions."""
        named = self.scoring
        if isinstance(named, list | tuple | set):
            named = {name: name for name in named if isinstance(name, str)}
            named = named if len(named) == len(self.scoring) else {}
        if not isinstance(named, dict):
            named = {"score": named}
        elif not (self.refit is False or callable(self.refit) or self.refit in named):
            return {}
        wants = [getattr(s, "_response_method", "model") for s in named.values() if callable(s)]
        return named if all(np.ravel(own)[0] in _ANSWERS for own in wants) else {}

    def _with(self, params: Mapping[str, Any]) -> Any:
        return clone(self.estimator).set_params(**clone(params, safe=False))

    def _results(self, X: Any, y: Any, splits: list[Any], scorings: dict[str, Any]) -> Any:
        """``cv_results_``, or None if the engine can score no candidate."""
        candidates = list(model_selection.ParameterGrid(self.param_grid))
        parts = ["test", "train"] if self.return_train_score else ["test"]
        scored = splits + [(train, train) for train, _ in splits] * (len(parts) - 1)
        scores = np.full((len(scorings), len(candidates), len(scored)), np.nan)
        results: dict[str, Any] = {name: np.zeros(len(candidates)) for name in _TIMES}
        for model, places, cells in self._families(candidates):
            start = time.perf_counter()
            scores[:, places] = self._score(model, cells, (X, y, scored), scorings)
            seconds = time.perf_counter() - start
            results["mean_fit_time"][places] = seconds / len(places) / len(splits)
        rest = np.flatnonzero(np.isnan(scores).any(axis=(0, 2)))
        if len(rest) == len(candidates):
            return None
        theirs: Any = defaultdict(float)
        if len(rest):
            other = model_selection.GridSearchCV(**self.get_params(deep=False))
            grid = [{k: [v] for k, v in candidates[place].items()} for place in rest]
            theirs = other.set_params(param_grid=grid, cv=splits, refit=False).fit(X, y).cv_results_
        for key, column in results.items():
            column[rest] = theirs[key]
        names = dict.fromkeys(name for candidate in candidates for name in candidate)
        results |= {f"param_{name}": _masked_column(candidates, name) for name in names}
        results["params"] = candidates
        tables = scores.transpose(0, 2, 1).reshape(-1, len(splits), len(candidates))
        for (name, part), table in zip(product(scorings, parts), tables, strict=True):
            for number, column in enumerate(table):
                results[key := f"split{number}_{part}_{name}"] = column
                column[rest] = theirs[key]
            # Added up in scikit-learn's order, so that the same cells tie.
            rows = np.ascontiguousarray(table.T)
            results |= {f"mean_{part}_{name}": rows.mean(1), f"std_{part}_{name}": rows.std(1)}
            if part == "test":
                losses = np.nan_to_num(-rows.mean(1), nan=np.inf)
                results[f"rank_test_{name}"] = rankdata(losses, method="min").astype(np.int32)
        return results

    def _families(self, candidates: list[dict[str, Any]]) -> Iterator[tuple[Any, list[int], Any]]:
        """Candidates that differ only in C and gamma: our model, their places, and those values."""
        prefix = f"{self.estimator.steps[-1][0]}__" if type(self.estimator) is Pipeline else ""
        tuned, families = (f"{prefix}C", f"{prefix}gamma"), defaultdict(list)
        for place, candidate in enumerate(candidates):
            families[*((k, id(v)) for k, v in candidate.items() if k not in tuned)].append(place)
        for places in families.values():
            shared = self._with({k: v for k, v in candidates[places[0]].items() if k not in tuned})
            if (model := _on_engine(shared)) is not None:
                own = shared.get_params()
                yield model, places, [[candidates[p].get(k, own[k]) for k in tuned] for p in places]

    def _score(self, model: Any, cells: Any, data: tuple[Any, Any, Any], scorings: Any) -> Reals:
        """The scores (scorers, cells, folds) of one model at these [C, gamma], on (X, y, cv)."""
        tables, classes = prepare(model, *data, None, None)
        metrics = [metric_of(scoring, classes) for scoring in scorings.values()]
        Cs, gammas = [checks.positive("C", C) for C, _ in cells], [gamma for _, gamma in cells]
        if any(isinstance(gamma, str) for gamma in gammas):  # "scale" differs from fold to fold.
            tables = [replace(folds, splits=[split]) for folds in tables for split in folds.splits]
        solver, scores = final_svm(model)[0], []
        whole = partial(whole_table, model, *data[:2], None)
        for folds in tables:
            rows = folds.X[folds.splits[0].train]
            meant = {gamma: checks.resolved_gamma(gamma, rows) for gamma in set(gammas)}
            objective = Objective(solver, [folds], whole, metrics, thread_count(self.n_jobs))
            with serial_blas():
                places = objective.places(np.column_stack([Cs, [meant[g] for g in gammas]]))
            scores.append(objective.scores[:, places])
        return np.concatenate(scores, axis=2)


def _on_engine(estimator: Any) -> Any:
    """The same model with our SVM, or None if we have no such SVM."""
    if type(estimator) is Pipeline:
        *earlier, (name, last) = estimator.steps
        last = None if type(last) is Pipeline else _on_engine(last)
        return None if last is None else Pipeline([*earlier, (name, last)])
    if type(estimator) is svm.SVC and all(getattr(estimator, k) == v for k, v in _SAME_SVM.items()):
        return SVC(tol=estimator.tol, class_weight=estimator.class_weight)
    return estimator if isinstance(estimator, BaseSVM) else None


def _masked_column(candidates: list[dict[str, Any]], name: str) -> Any:
    """One parameter's values, masked for the candidates that lack it."""
    given = {place: own[name] for place, own in enumerate(candidates) if name in own}
    numeric = all(isinstance(value, int | float | np.number) for value in given.values())
    dtype = np.array([*given.values()]).dtype if numeric else object
    column = np.ma.MaskedArray(np.empty(len(candidates), dtype), mask=True)
    for place, value in given.items():
        column[place] = value
    return column
