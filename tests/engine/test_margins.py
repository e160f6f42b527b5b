"""Tuning by held-out margins, as enrolment does, and its solver in NumPy."""

from itertools import combinations

import numpy as np
import pytest
from sklearn import svm

from speakerid.recognition import svms
from speakerid.recognition.model import Settings
from speakerid.svm import LSSVC, make_solver
from speakerid.svm.codes import CODES, OutputCode
from speakerid.svm.smo import lockstep
from speakerid.svm.table import TrainingSet
from speakerid.tuning import TUNERS
from speakerid.tuning.objective import Objective

ROWS = np.arange(120)
CV = [(ROWS[:40], ROWS[80:]), (ROWS[40:80], ROWS[80:])]  # no fold trains on the test rows


@pytest.fixture(scope="module")
def team():
    random, y = np.random.default_rng(0), ROWS % 4
    X = random.normal(size=(4, 30))[y] + 0.5 * random.normal(size=(120, 30))
    return X / np.linalg.norm(X, axis=1, keepdims=True), y


def test_the_score_is_the_mean_capped_margin_of_the_worst_pair(team):
    (X, y), (train, test) = team, CV[0]
    model = svm.SVC(C=4, gamma=0.5, decision_function_shape="ovo").fit(X[train], y[train])
    leads = np.full((len(test), 4, 4), np.inf)
    for (a, b), outputs in zip(
        combinations(range(4), 2), model.decision_function(X[test]).T, strict=True
    ):
        leads[:, a, b], leads[:, b, a] = outputs, -outputs
    expected = svms.margin_worth(leads[np.arange(len(test)), y[test]].min(axis=1)).mean()
    score = Objective.of(make_solver("smo"), X, y, CV[:1], svms.METRICS)
    assert score([4, 0.5]) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("coding", CODES)
def test_a_perfect_code_word_has_a_margin_of_one(coding):
    words, y = CODES[coding](6), np.arange(6)
    assert OutputCode(words).margins(words[None] / 1, y) == pytest.approx(1)
    assert OutputCode(words).margins(words[None] / 1, y[::-1]) == pytest.approx(-1)


@pytest.mark.parametrize("tuner", TUNERS)
@pytest.mark.parametrize(
    ("solver", "coding"), [("smo", "ovo"), ("smooth", "ovo"), ("lssvm", "ovo"), ("lssvm", "moc")]
)
def test_where_accuracy_ties_the_weakest_corner_does_not_win(team, tuner, solver, coding):
    settings = Settings(tuner=tuner, svm=solver, coding=coding)
    X, y = team
    C, _, accuracy = svms.tune(settings, X, y, CV, svms.Bounds(step=0.5), lambda *_: None)
    assert svms.Bounds.C_range[0] < C
    assert accuracy == 1


def test_a_class_that_a_fold_never_trains_on_has_a_margin_of_minus_one(team):
    X, y = team
    score = Objective.of(LSSVC(), X, y, [(ROWS[y < 3], ROWS[y == 3])], svms.METRICS)
    assert score([1, 1]) == -1


@pytest.mark.parametrize("most", [lockstep._MOST_VALUES, 0], ids=["numpy", "handed over"])
@pytest.mark.parametrize(("C", "gamma"), [(0.01, 0.06), (2, 1), (64, 0.06)])
def test_the_numpy_solver_agrees_with_scikit_learn(team, C, gamma, most, monkeypatch):
    """On classes of unequal size that overlap, with some rows repeated."""
    monkeypatch.setattr(lockstep, "_MOST_VALUES", most)
    X, y = team[0][ROWS % 100], np.where(ROWS % 7, team[1], 0)
    solver = lockstep.LockstepSolver(C=C, gamma=gamma)
    fitted = solver.train(TrainingSet.of(X, y))._outputs(X)
    theirs = svm.SVC(C=C, gamma=gamma, tol=1e-6, decision_function_shape="ovo").fit(X, y)
    np.testing.assert_allclose(fitted, theirs.decision_function(X), atol=5e-3)
    cells = [(C, gamma), (C / 2, gamma), (C, 2 * gamma)]
    ours, compiled = (
        Objective.of(own, X, y, CV, svms.METRICS)(cells) for own in (solver, make_solver("smo"))
    )
    np.testing.assert_allclose(ours, compiled, atol=3e-3)
