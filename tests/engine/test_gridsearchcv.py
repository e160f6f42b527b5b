"""The drop-in beside scikit-learn's own GridSearchCV."""

import pickle

import numpy as np
import pytest
from sklearn import model_selection
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from speakerid import svm
from speakerid.tuning import GridSearchCV

X, y = load_wine(return_X_y=True, as_frame=True)
X, y = X.iloc[:, :4], y.map({0: "red", 1: "white", 2: "pink"})
EXACT = SVC(tol=1e-7)
PIPELINE = make_pipeline(StandardScaler(), PCA(), EXACT)
CELLS = {"C": [0.5, 4], "gamma": ["scale", 0.1, "auto"]}
F2 = make_scorer(fbeta_score, beta=2, average="macro")
MIXED = [{"C": [1, 8], "class_weight": [None, "balanced"]}, {"kernel": ["linear"], "C": [0.1]}]
STEPS = Pipeline([("scale", StandardScaler()), ("model", RidgeClassifier())])


@pytest.mark.parametrize(
    ("estimator", "grid", "options", "their_fits"),
    [
        (EXACT, CELLS, {}, 1),
        (EXACT, {"gamma": np.logspace(-2, 0, 3)}, {"return_train_score": True, "cv": 3}, 1),
        (
            PIPELINE,
            {"svc__C": [1, 9], "svc__gamma": ["scale", 1], "pca__n_components": [2, 3]},
            {},
            1,
        ),
        (EXACT, MIXED, {"return_train_score": True}, 6),
        (EXACT, CELLS, {"scoring": ["accuracy", "f1_macro"], "refit": "f1_macro"}, 1),
        (EXACT, CELLS, {"scoring": {"f2": F2, "top": "top_k_accuracy"}, "refit": False}, 0),
        (EXACT, CELLS, {"refit": lambda results: 3}, 1),
        (STEPS, [{"model": [EXACT], "model__C": [1, 9]}, {"model__alpha": [1e4]}], {}, 1),
        (EXACT, {"kernel": ["linear"]}, {}, 6),
        (EXACT, {"C": [1, 9]}, {"scoring": lambda model, X, y: -len(model.support_)}, 11),
    ],
)
def test_it_has_the_results_and_attributes_of_scikit_learn(
    estimator, grid, options, their_fits, monkeypatch
):
    theirs = model_selection.GridSearchCV(estimator, grid, **options).fit(X, y)
    fits, fit = [], SVC.fit
    monkeypatch.setattr(SVC, "fit", lambda *given: fits.append(1) or fit(*given))
    ours = GridSearchCV(estimator, grid, **options).fit(X, y)
    assert len(fits) == their_fits
    assert {n for n in vars(ours) if n[-1] == "_"} == {n for n in vars(theirs) if n[-1] == "_"}
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for key, expected in theirs.cv_results_.items():
        found = ours.cv_results_[key]
        if key.startswith("param"):
            assert repr(found) == repr(expected)
        elif not key.endswith("time"):
            np.testing.assert_allclose(found, expected, atol=1e-12, err_msg=key)
    if ours.refit:
        assert ours.best_params_ == theirs.best_params_
        assert type(ours.best_estimator_) is type(theirs.best_estimator_)
        assert ours.score(X, y) == theirs.score(X, y)


def test_groups_weights_and_folds_given_once_mean_what_they_do_in_scikit_learn():
    rows = np.arange(len(y))
    for cv, given, grid in [
        (lambda: model_selection.GroupKFold(3), {"groups": rows % 7}, CELLS),
        (lambda: 3, {"sample_weight": 1 + rows % 3}, CELLS),
        (lambda: model_selection.StratifiedKFold(3).split(X, y), {}, {"kernel": ["linear"]}),
    ]:
        ours, theirs = (
            kind(EXACT, grid, cv=cv()).fit(X, y, **given).cv_results_["mean_test_score"]
            for kind in (GridSearchCV, model_selection.GridSearchCV)
        )
        np.testing.assert_allclose(ours, theirs)


def test_a_regressor_and_a_bad_value_are_scikit_learns_to_handle():
    target = X.iloc[:, 0].round()
    ours, theirs = (
        kind(SVR(), {"C": [1, 9]}).fit(X, target)
        for kind in (GridSearchCV, model_selection.GridSearchCV)
    )
    assert pickle.loads(pickle.dumps(ours)).best_score_ == theirs.best_score_
    with pytest.warns(FitFailedWarning), pytest.warns(UserWarning, match="non-finite"):
        assert GridSearchCV(SVC(), {"C": [-1, 1]}).fit(X, y).best_params_ == {"C": 1}
    with pytest.raises(ValueError, match="refit"):
        GridSearchCV(SVC(), CELLS, scoring=["accuracy", "f1_macro"]).fit(X, y)


def test_probabilities_come_from_the_calibrator_that_the_error_names():
    for ask in (lambda: svm.SVC(probability=True).fit(X, y), lambda: svm.SVC().predict_proba):
        with pytest.raises((ValueError, AttributeError), match="CalibratedClassifierCV"):
            ask()
    model = CalibratedClassifierCV(make_pipeline(StandardScaler(), svm.SVC())).fit(X, y)
    assert (model.classes_[model.predict_proba(X).argmax(axis=1)] == y).mean() > 0.85
