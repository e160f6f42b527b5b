from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from speakerid.errors import InputError
from speakerid.svm import LSSVC, SVC, SmoothSVC, dense
from speakerid.svm.solver import Solver
from speakerid.tuning import (
    TUNERS,
    GeneticSearch,
    GridSearch,
    ICMDSearch,
    SwarmSearch,
    icmd,
    make_search,
)

SVMS = [
    LSSVC(),
    LSSVC(coding="ova", class_weight="balanced"),
    LSSVC(coding="moc"),
    LSSVC(coding="ecoc"),
    SmoothSVC(tol=1e-10),
    SmoothSVC(tol=1e-10, max_basis=25, class_weight="balanced"),
    SmoothSVC(kernel="linear"),
]
SMALL = {"population": 3, "generations": 2, "random_state": 0, "cv": 2, "n_jobs": 1}


def mean_margin(model, X, y):
    return model.decision_function(X)[np.arange(len(y)), y].mean()


@pytest.mark.parametrize("roomy", [True, False])
@pytest.mark.parametrize("svm", SVMS, ids=str)
def test_shared_cross_validation_equals_explicit_refits(blobs, svm, roomy, monkeypatch):
    if not roomy:
        monkeypatch.setattr(dense, "_KEPT_DISTANCES", 0)
        monkeypatch.setattr(dense, "_BLOCK_VALUES", 1000)
    X, y, _ = blobs
    cells = {"C": [0.01, 1, 10, 100, 1e4], "gamma": [1e-3, 0.5]}
    ours = GridSearch(svm, **cells, scoring=mean_margin).fit(X, y).cv_results_
    theirs = GridSearchCV(svm, cells, cv=3, scoring=mean_margin).fit(X, y).cv_results_
    assert ours["mean_test_score"] == pytest.approx(theirs["mean_test_score"], abs=1e-6)


@pytest.mark.parametrize("svm", SVMS[:5], ids=str)
def test_weights_and_folds_that_lack_a_class_score_as_refits_do(blobs, svm):
    X, y, weights = (part[np.argsort(blobs[1])] for part in blobs)
    cells = {"C": [1, 10, 30, 100, 300], "gamma": [0.3]}
    ours = GridSearch(svm, **cells, cv=KFold(4)).fit(X, y, sample_weight=weights)
    theirs = GridSearchCV(svm, cells, cv=KFold(4)).fit(X, y, sample_weight=weights)
    assert ours.cv_results_["mean_test_score"] == pytest.approx(
        theirs.cv_results_["mean_test_score"]
    )


@pytest.mark.parametrize("cv", [LeaveOneOut(), KFold(20, shuffle=True, random_state=0)], ids=str)
@pytest.mark.parametrize("svm", SVMS[:4], ids=str)
def test_many_folds_are_scored_without_refits_as_with_them(blobs, svm, cv, monkeypatch):
    X, y, weights = (part[:45] for part in blobs)

    def margin(model, X, y, sample_weight):
        return mean_margin(model, X, y)

    def scores():
        search = GridSearch(
            svm, C=[0.01, 10, 2**15], gamma=[1e-4, 0.5], cv=cv, scoring=margin, refit=False
        )
        return search.fit(X, y, sample_weight=weights).cv_results_["mean_test_score"]

    with monkeypatch.context() as patch:
        if svm.class_weight is None:  # Balanced weights differ from fold to fold.
            patch.setattr(LSSVC, "_solve", None)
        found = scores()
    monkeypatch.setattr(LSSVC, "cross_validator", Solver.cross_validator)
    assert found == pytest.approx(scores(), abs=1e-7)


def brute_force_distance(X, y, gamma):
    def mean(a, b):
        return np.exp(-gamma * cdist(X[y == a], X[y == b], "sqeuclidean")).mean()

    return np.mean([mean(a, a) + mean(b, b) - 2 * mean(a, b) for a, b in combinations(set(y), 2)])


@pytest.mark.parametrize("block", [1, 2000, 10**6])
def test_icmd_takes_the_gamma_of_the_largest_distance_and_scores_only_that(
    blobs, block, monkeypatch
):
    monkeypatch.setattr(icmd, "_BLOCK_VALUES", block)
    X, y, _ = blobs
    search = ICMDSearch(LSSVC()).fit(X, y)
    expected = [brute_force_distance(X, y, 2.0**power) for power in range(-15, 11)]
    assert search.distances_ == pytest.approx(expected, abs=1e-10)
    assert set(search.cv_results_["param_gamma"]) == {2.0 ** (np.argmax(expected) - 15)}
    assert search.cv_results_["param_C"].tolist() == [2.0**power for power in range(-10, 16)]
    assert search.n_splits_ == 10


def test_icmd_counts_a_weight_as_repeats_of_the_row(blobs):
    X, y, weights = blobs
    repeated = np.arange(len(y)).repeat(weights.astype(int))
    search = ICMDSearch(LSSVC(), C=[1], gamma=[0.2], cv=2).fit(X, y, sample_weight=weights)
    assert search.distances_[0] == pytest.approx(
        brute_force_distance(X[repeated], y[repeated], 0.2)
    )


def test_icmd_measures_the_rows_that_a_pipeline_hands_on(blobs):
    X, y, _ = blobs
    search = ICMDSearch(make_pipeline(StandardScaler(), LSSVC()), C=[1], gamma=[0.2], cv=2)
    expected = brute_force_distance((X - X.mean(0)) / X.std(0), y, 0.2)
    assert search.fit(1000 * X, y).distances_[0] == pytest.approx(expected)


@pytest.mark.parametrize("kind", [GeneticSearch, SwarmSearch])
class TestPopulations:
    def test_a_seed_repeats_the_search_and_no_cell_is_scored_twice(self, blobs, kind):
        counts = []
        bounds = {"C_range": (0.5, 100), "gamma_range": (2**-6, 1), "step": 0.5}
        first, again, other = (
            kind(
                LSSVC(),
                **bounds,
                random_state=seed,
                n_jobs=jobs,
                progress=lambda done, _: counts.append(done),
            )
            .fit(*blobs[:2])
            .cv_results_
            for seed, jobs in ((1, 1), (1, 2), (2, 1))
        )
        assert first["params"] == again["params"] != other["params"]
        cells = np.log2([other["param_C"], other["param_gamma"]]).T
        assert len(np.unique(cells, axis=0)) == len(cells) == counts[-1]
        assert 2 * cells == pytest.approx(np.round(2 * cells))
        assert ((cells >= [-1, -6]) & (cells <= [np.log2(100), 0])).all()

    def test_it_climbs_to_the_peak_of_a_smooth_score_and_then_stops(self, blobs, kind):
        def fit_of_outputs(model, X, y):
            return -np.mean((model.decision_function(X) - (2 * y - 1)) ** 2)

        X, y = blobs[0], (blobs[1] > 0).astype(int)
        search = kind(LSSVC(), scoring=fit_of_outputs, random_state=0).fit(X, y)
        grid = make_search("grid", LSSVC(), step=0.5, scoring=fit_of_outputs).fit(X, y)
        assert search.history_[0, 0] < grid.best_score_ - 1e-3 < search.best_score_
        assert len(search.history_) < search.generations
        assert np.ptp(search.history_[-search.patience - 1 :, 0]) == 0

    def test_a_perfect_score_ends_the_search(self, kind):
        y = np.arange(30) % 3
        assert len(kind(LSSVC(), random_state=0).fit(np.eye(3)[y], y).history_) == 1


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (LSSVC(coding="dense"), "coding"),
        (SmoothSVC(kernel="poly"), "kernel"),
        (SmoothSVC(t=0), "t is"),
        (SmoothSVC(max_basis=0.5), "max_basis"),
        (GeneticSearch(LSSVC(), population=1), "population"),
        (GeneticSearch(LSSVC(), population=10**12), "limit"),
        (GeneticSearch(LSSVC(), mutation=2), "mutation"),
        (SwarmSearch(LSSVC(), inertia=0.5), "inertia"),
        (SwarmSearch(LSSVC(), C_range=(4, 1)), "C_range"),
    ],
)
def test_a_bad_argument_is_refused_by_name(blobs, model, name):
    with pytest.raises(InputError, match=name):
        model.fit(*blobs[:2])


@pytest.mark.parametrize("svm", [SVC, LSSVC, SmoothSVC])
@pytest.mark.parametrize("tuner", TUNERS)
def test_every_tuner_finds_a_good_cell_for_every_svm(tuner, svm):
    points = np.random.default_rng(0).normal(size=(400, 2))
    rings = np.array(["in", "on", "out"])[np.digitize(np.hypot(*points.T), [0.9, 1.5])]
    search = make_search(tuner, svm(), step=1, random_state=0).fit(points[:150], rings[:150])
    assert search.score(points[150:], rings[150:]) > 0.8


@pytest.mark.parametrize(
    "model",
    [
        *(LSSVC(coding=coding) for coding in ("ovo", "ova", "moc", "ecoc")),
        SmoothSVC(),
        SmoothSVC(kernel="linear"),
        GeneticSearch(LSSVC(), C_range=(1, 4), gamma_range=(0.1, 1), **SMALL),
        SwarmSearch(LSSVC(), C_range=(1, 4), gamma_range=(0.1, 1), **SMALL),
        ICMDSearch(LSSVC(), C=[1, 4], gamma=[0.1, 1], cv=2),
    ],
    ids=lambda model: str(model)[:28],
)
def test_scikit_learns_checks_pass(model):
    results = check_estimator(model, on_fail=None, on_skip=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    # sklearn.svm.SVC fails these too: gamma="scale" and the folds ignore the weights.
    assert not {k: v for k, v in failed.items() if "sample_weight_equivalence" not in k}
