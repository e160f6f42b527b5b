import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_matrix
from sklearn import svm
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.utils.estimator_checks import check_estimator

from scripts.benchmarks.tuning_tables import text
from speakerid.errors import InputError
from speakerid.svm import LSSVC, SVC, LibSVC, SmoothSVC
from speakerid.svm.smo import decomposition, kernel
from speakerid.tuning import CoarseToFineSearch, GridSearch, ICMDSearch


def table(rows=300, classes=3, columns=8):
    options = {"n_informative": min(columns, 5), "n_redundant": 0, "flip_y": 0.05}
    return make_classification(rows, columns, n_classes=classes, random_state=0, **options)


def optimality_gap(X, signs, costs, gamma, coef):
    """How far the dual's optimality conditions are from holding, worked out afresh."""
    alpha = signs * coef
    assert (alpha >= 0).all()
    assert (alpha <= costs).all()
    assert abs(coef.sum()) <= 1e-8 * costs.max()
    g = signs - rbf_kernel(X - X.mean(axis=0), gamma=gamma) @ coef
    rises = np.where(signs > 0, alpha < costs, alpha > 0)
    falls = np.where(signs > 0, alpha > 0, alpha < costs)
    return g[rises].max(initial=-np.inf) - g[falls].min(initial=np.inf)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    seed=st.integers(0, 10**6),
    rows=st.integers(2, 150),
    columns=st.integers(1, 12),
    log_C=st.integers(-8, 9),
    log_gamma=st.integers(-15, 8),
    repeats=st.booleans(),
)
def test_the_solution_meets_the_optimality_conditions(
    seed, rows, columns, log_C, log_gamma, repeats
):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    X = X.round() if repeats else X
    y = np.r_[0, 1, random.integers(0, 2, rows - 2)]
    weights = np.r_[1, 1, random.choice([0, 0.5, 1, 3], rows - 2)]
    C, gamma = 2.0**log_C, 2.0**log_gamma
    model = SVC(C=C, gamma=gamma).fit(X, y, weights)
    coef = np.zeros(rows)
    coef[model.support_] = model.dual_coef_[0]
    # The kernel is held in single precision, and C multiplies its rounding.
    assert optimality_gap(X, 2.0 * y - 1, C * weights, gamma, coef) < 1.1e-3 + 2e-5 * C


@pytest.mark.parametrize("cache_size", [1, 1024])
def test_a_table_solved_in_parts_is_optimal_whatever_the_threads(cache_size):
    X, y = table(4000, classes=2)
    one, two = (SVC(C=8, gamma=0.2, cache_size=cache_size, n_jobs=n).fit(X, y) for n in (1, 2))
    coef = np.zeros(len(y))
    coef[one.support_] = one.dual_coef_[0]
    assert optimality_gap(X, 2.0 * y - 1, np.full(len(y), 8.0), 0.2, coef) < 2e-3
    np.testing.assert_array_equal(one.dual_coef_, two.dual_coef_)


def test_no_kernel_row_is_read_before_it_is_worked_out(monkeypatch):
    """A working set begins with coefficients whose rows no step has asked for yet."""

    def poisoned(*shape):
        matrix = kernel.aligned(*shape)
        matrix[:] = np.nan
        return matrix

    monkeypatch.setattr(decomposition, "aligned", poisoned)
    X, y = table(2500, classes=2, columns=4)
    model = SVC(C=2000, gamma=0.05).fit(X, y)
    coef = np.zeros(len(y))
    coef[model.support_] = model.dual_coef_[0]
    assert optimality_gap(X, 2.0 * y - 1, np.full(len(y), 2000.0), 0.05, coef) < 0.02


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 5}])
def test_it_decides_as_scikit_learn_does(classes, class_weight):
    X, y = table(600, classes)
    weights = np.random.default_rng(0).uniform(0.2, 2, 300)
    options = {"C": 3, "class_weight": class_weight, "tol": 1e-6}
    ours, theirs = (kind(**options).fit(X[:300], y[:300], weights) for kind in (SVC, svm.SVC))
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    np.testing.assert_array_equal(ours.support_, theirs.support_)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)
    np.testing.assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=5e-3)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-3)


def test_unscaled_columns_far_from_the_origin_lose_nothing():
    X, y = table(classes=2)
    X = X * [1000, 1, 1, 1, 1, 1, 1, 1] + 1e6
    ours, theirs = SVC(gamma=0.01).fit(X, y), svm.SVC(gamma=0.01).fit(X - 1e6, y)
    expected = theirs.decision_function(X - 1e6 + 0.5)
    np.testing.assert_allclose(ours.decision_function(X + 0.5), expected, atol=5e-3)
    np.testing.assert_array_equal(ours.predict(X + 0.5), ours.decision_function(X + 0.5) > 0)


@pytest.mark.parametrize(("columns", "C"), [(8, 100), (61, 1)])
def test_predictions_on_the_boundary_follow_the_decision_function(columns, C):
    X, y = table(classes=2, columns=columns)
    model = SVC(C=C).fit(X, y)
    low, high = X[model.predict(X) == 0][:100], X[model.predict(X) == 1][:100]
    for _ in range(25):
        middle = (low + high) / 2
        above = model.decision_function(middle)[:, None] > 0
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    assert not model.predict(low).any()
    assert model.predict(high).all()


@pytest.mark.parametrize("classes", [2, 5, 25])
@pytest.mark.parametrize("kind", [np.float32, np.sign])
def test_many_wide_rows_get_the_labels_of_scikit_learn(classes, kind):
    X, y = make_classification(2500, 51, n_informative=12, n_classes=classes, random_state=0)
    X = kind(X)
    X[-1], X[-2] = X[:500].mean(axis=0), 1e12
    ours, theirs = (model(tol=1e-7).fit(X[:500], y[:500]) for model in (SVC, svm.SVC))
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "inf"), (1e30, "scale")])
def test_one_bad_value_far_down_a_table_is_refused(value, word):
    X, y = table(5000)
    model = SVC().fit(X[:100], y[:100])
    X[-3, 2] = value
    for call in (model.predict, model.decision_function, lambda X: model.fit(X, y)):
        with pytest.raises(InputError, match=word):
            call(X)


@pytest.mark.parametrize("kind", [SVC, LibSVC])
@pytest.mark.parametrize("repeats", [1, 6])
def test_fit_pairs_favours_the_first_class_of_each_pair(kind, repeats):
    if kind is LibSVC:
        pytest.importorskip("libsvm")
    X, y = table(classes=4)
    pairs = [(0, 1), (0, 3)] * repeats + [(3, 1), (1, 0)]
    machines = kind(C=2, gamma=0.1).fit_pairs(X, y, pairs)
    for (a, b), (coef, bias) in zip(pairs, machines, strict=True):
        rows = np.r_[np.flatnonzero(y == a), np.flatnonzero(y == b)]
        expected = svm.SVC(C=2, gamma=0.1).fit(X[rows], y[rows] == a).decision_function(X)
        outputs = rbf_kernel(X, X[rows], gamma=0.1) @ coef + bias
        np.testing.assert_allclose(outputs, expected, atol=5e-3)


def test_libsvm_predicts_the_same_and_refuses_row_weights():
    pytest.importorskip("libsvm")
    X, y = table()
    ours, theirs = (kind(class_weight={1: 3}, tol=1e-6).fit(X, y) for kind in (SVC, LibSVC))
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    with pytest.raises(InputError, match="sample_weight"):
        LibSVC().fit(X, y, np.arange(len(y)) + 1)


def test_sparse_rows_string_labels_and_pickling_change_nothing():
    X, y = table()
    names = np.array(["ada", "ben", "cy"])
    model = pickle.loads(pickle.dumps(SVC().fit(csr_matrix(X), names[y])))
    np.testing.assert_array_equal(model.predict(csr_matrix(X)), names[SVC().fit(X, y).predict(X)])


@pytest.mark.parametrize("cache_size", [1024, 1])
def test_sparse_text_stays_sparse_and_decides_as_in_scikit_learn(cache_size):
    """Made dense, these rows would be past the limit."""
    X, y = text(1400, 200_000)
    ours, theirs = (
        k(tol=1e-6, cache_size=cache_size).fit(X[:1300], y[:1300]) for k in (SVC, svm.SVC)
    )
    expected = theirs.decision_function(X[1300:])
    np.testing.assert_allclose(ours.decision_function(X[1300:]), expected, atol=1e-4)
    np.testing.assert_array_equal(ours.predict(X[1300:]), expected > 0)


@pytest.mark.parametrize(
    "model", [SVC(), LSSVC(), SmoothSVC(), SmoothSVC(kernel="linear")], ids=str
)
def test_every_svm_is_tuned_on_sparse_rows_as_on_dense_ones(model):
    X, y = text(150, 3000)
    y[::3] = 2
    pipeline = make_pipeline(MaxAbsScaler(), model)
    sparse, dense = (
        ICMDSearch(pipeline, C=[1, 8], gamma=[0.01, 0.1], cv=3).fit(rows, y)
        for rows in (X, X.toarray())
    )
    np.testing.assert_allclose(*(s.cv_results_["mean_test_score"] for s in (sparse, dense)))
    np.testing.assert_allclose(sparse.decision_function(X), dense.decision_function(X), atol=5e-3)
    np.testing.assert_array_equal(sparse.predict(X.toarray()), dense.predict(X))


def test_a_fit_that_is_cut_short_says_so():
    X, y = table()
    with pytest.warns(ConvergenceWarning, match="3 SVM fits"):
        assert SVC(max_iter=5).fit(X, y).fit_status_ == 1
    with pytest.warns(ConvergenceWarning):
        GridSearch(SVC(max_iter=5), C=[1], gamma=[0.1], refit=False).fit(X, y)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("kernel", "poly"),
        ("C", 0),
        ("C", np.nan),
        ("gamma", "wide"),
        ("gamma", -1),
        ("tol", 0),
        ("max_iter", 0),
        ("n_jobs", 0),
        ("class_weight", "even"),
    ],
)
def test_an_argument_that_cannot_be_used_is_refused_by_name(name, value):
    with pytest.raises(InputError, match=name):
        SVC(**{name: value}).fit(*table())


def test_tables_past_the_limits_are_refused():
    with pytest.raises(InputError, match="limit"):
        SVC().fit(csr_matrix((1000, 10**9)), np.arange(1000) % 2)
    with pytest.raises(InputError, match="limit"):
        SVC().fit(np.zeros((5000, 1)), np.arange(5000))
    with pytest.raises(InputError, match="scale"):
        SVC().fit([[0.0], [1e30]], [0, 1])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [SVC(), GridSearch(SVC(), C=[1, 8], gamma=[0.1, 1], cv=2), CoarseToFineSearch(SVC(), cv=2)],
    ids=lambda estimator: type(estimator).__name__,
)
def test_scikit_learn_accepts_it_as_an_estimator(estimator):
    results = check_estimator(estimator, on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    # scikit-learn's own SVC fails the checks that compare weights with repeated rows.
    assert not {name: why for name, why in failed.items() if "weight_equivalence" not in name}
