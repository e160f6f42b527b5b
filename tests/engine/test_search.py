import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import svm
from sklearn.datasets import load_wine, make_blobs, make_classification, make_friedman1
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from scripts.benchmarks import tuning_tables
from speakerid.errors import InputError
from speakerid.svm import SVC
from speakerid.svm.table import Fold, Folds
from speakerid.tuning import TUNERS, CoarseToFineSearch, GridSearch, make_search

CELLS = {"C": [0.25, 2, 16], "gamma": [0.02, 0.3]}


def table(classes=3):
    return make_classification(240, 8, n_informative=5, n_classes=classes, random_state=0)


def scores(search):
    return search.cv_results_["mean_test_score"]


@pytest.mark.parametrize("name", ["4 speakers", "heart"])
def test_every_cell_of_the_wide_grid_scores_as_in_scikit_learn(data, name):
    task, grid = tuning_tables.load(data, name), tuning_tables.WIDE
    ours = GridSearch(SVC(), **grid, cv=task.splits).fit(task.X, task.y)
    theirs = GridSearchCV(svm.SVC(), grid, cv=task.splits).fit(task.X, task.y)
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    np.testing.assert_allclose(scores(ours), scores(theirs), atol=0.01)


@pytest.mark.parametrize(
    ("classes", "scoring", "cv"),
    [
        (3, None, 4),
        (3, "f1_macro", GroupKFold(3)),
        (2, "roc_auc", ShuffleSplit(2, train_size=0.5, test_size=0.3, random_state=0)),
        (3, "top_k_accuracy", 3),
    ],
)
@pytest.mark.parametrize("cache_size", [1024, 0.01])
def test_scoring_folds_and_weights_mean_what_they_do_in_scikit_learn(
    classes, scoring, cv, cache_size
):
    X, y = table(classes)
    given = {"sample_weight": np.random.default_rng(0).uniform(0.5, 2, len(y))}
    if isinstance(cv, GroupKFold):
        given["groups"] = np.arange(len(y)) // 20
    options, search = {"class_weight": "balanced", "tol": 1e-6}, {"scoring": scoring, "cv": cv}
    ours = GridSearch(SVC(**options, cache_size=cache_size), **CELLS, **search).fit(X, y, **given)
    theirs = GridSearchCV(svm.SVC(**options), CELLS, **search).fit(X, y, **given)
    np.testing.assert_allclose(scores(ours), scores(theirs), atol=1e-3)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=1e-3)


def test_equal_classes_under_a_very_narrow_kernel_score_as_in_scikit_learn():
    """Kernel values far below single precision decide these cells."""
    X, y = make_classification(600, 30, n_informative=10, flip_y=0, random_state=0)
    cells = {"C": [0.125, 0.5, 2, 8], "gamma": [2, 8]}
    theirs = GridSearchCV(svm.SVC(), cells, cv=3).fit(X, y)
    assert theirs.best_score_ > 0.7
    np.testing.assert_allclose(
        scores(GridSearch(SVC(), **cells).fit(X, y)), scores(theirs), atol=0.01
    )


def test_a_pipeline_on_a_data_frame_is_fitted_fold_by_fold():
    pytest.importorskip("pandas")
    X, y = load_wine(return_X_y=True, as_frame=True)
    y = y.map({0: "red", 1: "white", 2: "pink"})
    ours = GridSearch(make_pipeline(StandardScaler(), SVC()), **CELLS).fit(X, y)
    grid = {f"svc__{name}": values for name, values in CELLS.items()}
    theirs = GridSearchCV(make_pipeline(StandardScaler(), svm.SVC()), grid, cv=3).fit(X, y)
    np.testing.assert_allclose(scores(ours), scores(theirs))
    assert ours.best_params_ == theirs.best_params_
    assert list(ours.feature_names_in_) == list(X.columns)


def test_a_class_that_a_fold_never_trains_on_counts_as_wrong():
    X, y = make_blobs(90, centers=3, shuffle=False, random_state=0)
    ours = GridSearch(SVC(), **CELLS, cv=KFold(3)).fit(X, y)
    assert not scores(ours).any()


def test_groups_stay_together_when_cv_is_a_number():
    random = np.random.default_rng(0)
    groups = np.arange(300) % 60
    X, y = random.normal(size=(60, 5))[groups], groups % 2
    search = GridSearch(SVC(), C=[100], gamma=[5])
    assert search.fit(X, y).best_score_ == 1
    assert search.fit(X, y, groups=groups).best_score_ < 0.7


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
@settings(derandomize=True, deadline=None, max_examples=40)
@given(seed=st.integers(0, 10**6), repeats=st.booleans(), cache=st.sampled_from([1024, 0.01]))
def test_warm_starts_reach_the_solution_of_a_fresh_fit(seed, repeats, cache):
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(90, 3)), np.arange(90) % 2
    X = X.round() if repeats else X
    weights = random.uniform(0.3, 3, 90)
    train, test = np.arange(60), np.arange(60, 90)

    def margin(model, X, y, sample_weight=None):
        return np.mean(model.decision_function(X) ** 2)

    ranges = {"C_range": (0.1, 500), "gamma_range": (0.01, 2), "coarse_step": 3}
    model = SVC(tol=1e-6, cache_size=cache)
    search = CoarseToFineSearch(model, **ranges, cv=[(train, test)], scoring=margin)
    search.fit(X, y, sample_weight=weights)
    for cell, score in zip(search.cv_results_["params"][::3], scores(search)[::3], strict=True):
        fresh = svm.SVC(**cell, tol=1e-6).fit(X[train], y[train], weights[train])
        assert score == pytest.approx(margin(fresh, X[test], None), rel=0.02, abs=1e-3)


@pytest.mark.parametrize(("rows", "cache_size"), [(240, 1024), (3000, 1024), (3000, 1)])
def test_the_threads_change_nothing(rows, cache_size):
    X, y = make_classification(rows, 8, n_informative=5, n_classes=3, random_state=0)
    model = SVC(cache_size=cache_size)
    one, many = (CoarseToFineSearch(model, n_jobs=n).fit(X, y) for n in (1, 8))
    assert one.cv_results_["params"] == many.cv_results_["params"]
    np.testing.assert_array_equal(scores(one), scores(many))


def test_coarse_to_fine_nears_the_full_grid_with_few_cells_and_none_twice():
    X, y = table()
    search, full = CoarseToFineSearch(SVC()).fit(X, y), make_search("grid", SVC(), step=0.5)
    cells = {tuple(np.log2([*cell.values()]).round(4)) for cell in search.cv_results_["params"]}
    assert len(cells) == len(scores(search)) < 100
    assert search.best_score_ > max(scores(search)[search.cv_results_["iter"] == 0])
    assert search.best_score_ > full.fit(X, y).best_score_ - 0.025


def test_on_a_large_table_only_scores_from_all_rows_are_recorded():
    X, y = make_classification(2400, 8, n_informative=5, n_classes=3, random_state=0)
    search = CoarseToFineSearch(SVC()).fit(X, y)
    first = search.cv_results_["params"][0]
    exact = GridSearchCV(svm.SVC(), {name: [first[name]] for name in first}, cv=3).fit(X, y)
    assert sum(search.cv_results_["iter"] == 0) <= 9
    assert scores(search)[0] == pytest.approx(exact.best_score_, abs=0.002)
    assert search.best_score_ > GridSearch(SVC()).fit(X, y).best_score_ - 0.005


def test_on_a_large_table_the_default_search_predicts_as_well_as_the_grid(data):
    task = tuning_tables.load(data, "satimage")
    ours, grid = (kind(SVC()).fit(task.X, task.y) for kind in (CoarseToFineSearch, GridSearch))
    assert ours.score(task.X_test, task.y_test) > grid.score(task.X_test, task.y_test) - 0.005


@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("parity beside an easy class", 0.87),
        ("thin shells", 0.92),
        ("parity that decides a close case", 0.98),
    ],
)
def test_structure_that_no_sample_shows_is_found_on_all_rows(name, least):
    """The wide grid scores 0.89, 0.93 and 1, and the samples' choice 0.75, 0.75 and 0.95."""
    task = tuning_tables.load(None, name)
    assert CoarseToFineSearch(SVC()).fit(task.X, task.y).score(task.X_test, task.y_test) > least


def test_without_samples_a_large_table_gets_the_whole_walk():
    X, y = make_classification(1500, 8, n_informative=5, random_state=0)
    sampled, whole = (CoarseToFineSearch(SVC(), sample=on).fit(X, y) for on in (True, False))
    assert len(scores(sampled)) <= 4
    assert sum(whole.cv_results_["iter"] == 0) == 30


@pytest.mark.parametrize("scoring", [None, "roc_auc", "f1"])
def test_a_class_too_rare_for_a_sample_is_still_learned(scoring):
    X, y = make_friedman1(6500, 10, noise=0, random_state=0)
    X, y = StandardScaler().fit_transform(X), y > np.quantile(y, 0.96)
    given = {"sample_weight": np.random.default_rng(0).uniform(0.5, 2, 1500)}
    search = CoarseToFineSearch(SVC(), scoring=scoring).fit(X[:1500], y[:1500], **given)
    assert search.predict(X[1500:])[y[1500:]].mean() > 0.4


def test_a_sample_does_not_fall_in_step_with_the_order_of_the_rows():
    rows = np.arange(900)
    folds = Folds(rows[:, None] % 3.0, rows // 450, 2, [Fold(rows, rows, rows / 1, rows / 1)])
    (split,) = folds.thinned(3, 2).splits
    assert np.bincount(folds.y[split.train]).tolist() == [150, 150]
    assert np.bincount(split.train % 3).min() > 75
    np.testing.assert_array_equal(split.weights, split.train)
    np.testing.assert_array_equal(split.test_weights, split.test)


@pytest.mark.parametrize(
    ("columns", "cache_size", "stretch"), [(5, 1024, 1), (70, 1024, 1), (5, 1, 1), (5, 1, 1000)]
)
def test_every_way_to_the_kernel_scores_as_in_scikit_learn(columns, cache_size, stretch):
    """From the columns, from kept distances, in parts, and in parts in double precision."""
    X, y = make_classification(2000, columns, n_informative=3, random_state=0)
    X[:, 0] *= stretch
    cells = {"C": [0.5, 2, 64], "gamma": [0.1 / columns, 1 / columns]}
    ours = GridSearch(SVC(cache_size=cache_size), **cells, refit=False).fit(X, y)
    theirs = GridSearchCV(svm.SVC(), cells, cv=3, refit=False).fit(X, y)
    np.testing.assert_allclose(scores(ours), scores(theirs), atol=0.002)


def test_on_a_plateau_the_smallest_cost_wins_at_once():
    X, y = make_blobs(90, centers=[[0, 0], [5, 5], [0, 9]], cluster_std=0.1, random_state=0)
    search = CoarseToFineSearch(SVC(), C_range=(0.5, 32), gamma_range=(2**-4, 1)).fit(X, y)
    assert search.best_params_ == {"C": 0.5, "gamma": 2**-4}
    assert len(scores(search)) <= 10


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("tuner", TUNERS)
def test_a_score_that_is_never_a_number_is_refused(tuner):
    X, y = table()[0], np.arange(240) < 2
    with pytest.raises(InputError, match="not a number"):
        make_search(tuner, SVC(), step=4, scoring="roc_auc", cv=3).fit(X, y)


def test_cells_whose_score_is_not_a_number_rank_last_with_a_warning():
    def hit_rate(model, X, y):
        named = model.predict(X) == 1
        return y[named].mean() if named.any() else np.nan

    X, y = table()
    with pytest.warns(UserWarning, match="not a number at 1 cells"):
        search = GridSearch(SVC(), C=[1e-3, 4], gamma=[0.1], scoring=hit_rate).fit(X, y == 1)
    assert search.best_params_["C"] == 4


def test_a_star_import_gives_the_searches_and_the_svms():
    names = {}
    exec("from speakerid.tuning import *; from speakerid.svm import *", names)
    assert {"GridSearch", "CoarseToFineSearch", "ICMDSearch", "SVC", "LSSVC"} <= set(names)


@pytest.mark.parametrize(
    ("build", "word"),
    [
        (lambda: GridSearch(svm.SVC()), "speakerid.svm"),
        (lambda: GridSearch(SVC(), C=[]), "C"),
        (lambda: GridSearch(SVC(), gamma=[-1]), "gamma"),
        (lambda: GridSearch(SVC(), scoring=["f1", "accuracy"]), "scoring"),
        (lambda: GridSearch(SVC(), scoring="neg_log_loss"), "CalibratedClassifierCV"),
        (lambda: GridSearch(SVC(), refit="f1"), "refit"),
        (lambda: GridSearch(SVC(), cv=[([0, 1, 999], [2])]), "cv"),
        (lambda: GridSearch(SVC(), C=np.arange(1, 1000), gamma=np.arange(1, 1000)), "limit"),
        (lambda: make_search("grid", SVC(), step=1e-12), "limit"),
        (lambda: make_search("best", SVC()), "coarse-fine"),
        (lambda: CoarseToFineSearch(SVC(), step=1e-9), "limit"),
        (lambda: CoarseToFineSearch(SVC(), C_range=(4, 1)), "C_range"),
    ],
)
def test_a_search_that_cannot_be_run_is_refused_with_the_reason(build, word):
    with pytest.raises(InputError, match=word):
        build().fit(*table())
