"""Wu and Liang: the piecewise entropy function beside Lee and Mangasarian's SSVM.

Both forms run in one plain solver, so that only the function differs. SmoothSVC runs beside them.
"""

import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler

from scripts.papers.common import Rows, Setting, clusters, uci
from speakerid.evaluation.comparison import tables
from speakerid.svm import SmoothSVC

SMOOTHINGS = (0.1, 0.01, 0.005)
UCI = ("bupa", "cleveland", "ionosphere", "pima", "tic-tac-toe", "wpbc")
BOARD_GAMMA = 2.0

Parts = Sequence[tuple[tables.LabelledRows, tables.LabelledRows]]
Predictor = Callable[[np.ndarray], np.ndarray]


def ssvm_form(x, t):
    """The function and its slope, as Lee and Mangasarian write them, with a = 1 / t."""
    power = np.exp(-x / t)
    return x + t * np.log(1 + power), 1 / (1 + power)


def piecewise_form(x, t):
    power = np.exp(-np.abs(x) / t)
    return np.maximum(x, 0) + t * np.log(1 + power), np.where(x > 0, 1, power) / (1 + power)


def newton(form, X, y, C, t) -> Predictor:
    A = y[:, None] * np.column_stack([X, np.ones(len(X))])
    w = np.zeros(A.shape[1])

    def objective(w):
        return (C * np.sum(form(1 - A @ w, t)[0] ** 2) + w @ w) / 2

    for _ in range(200):
        p, slope = form(1 - A @ w, t)
        gradient, curvature = w - C * (p * slope) @ A, slope**2 + p * slope * (1 - slope) / t
        step = -np.linalg.solve(np.eye(len(w)) + C * (A.T * curvature) @ A, gradient)
        value = objective(w)
        if -gradient @ step < 1e-10 * value:
            break
        while objective(w + step) > value + 1e-4 * gradient @ step:
            step /= 2
        w += step
    return lambda rows: np.sign(rows @ w[:-1] + w[-1])


def product(X, y, C, t) -> Predictor:
    return SmoothSVC(kernel="linear", C=C, t=t).fit(X, y).predict


def three_ways(parts: Parts, C: float, t: float) -> dict[str, object]:
    """Each solver's mean test accuracy and its processor seconds in all, or "overflow"."""
    product(np.eye(2), np.array([1, -1]), C, t)  # loads the native code
    solvers = {
        "SSVM form": partial(newton, ssvm_form),
        "Piecewise form": partial(newton, piecewise_form),
        "SmoothSVC": product,
    }
    cells: dict[str, object] = {"t": t}
    for name, solver in solvers.items():
        start = time.process_time()
        try:
            with np.errstate(over="raise"):
                right = [np.mean(solver(*train, C, t)(test.X) == test.y) for train, test in parts]
            cells[name] = f"{np.mean(right):.2%}, {time.process_time() - start:.3f} s"
        except FloatingPointError:
            cells[name] = "overflow"
    return cells


def on_clusters(setting: Setting) -> Rows:
    for size in (10_000, 100_000, 1_000_000):
        rows = clusters(size + size // 10, 10)
        parts = [(rows.take(np.s_[:size]), rows.take(np.s_[size:]))]
        for t in (*SMOOTHINGS, 1e-6):
            yield {"Rows": f"{size:,}", **three_ways(parts, 1, t)}


def on_tables(setting: Setting) -> Rows:
    for name in UCI:
        X, labels = uci(name)
        y, parts = np.where(labels == labels.min(), -1, 1), []
        for train, test in StratifiedKFold(10, shuffle=True, random_state=0).split(X, y):
            rows = tables.LabelledRows(StandardScaler().fit(X[train]).transform(X), y)
            parts.append((rows.take(train), rows.take(test)))
        for t in SMOOTHINGS:
            yield {"Set": name, **three_ways(parts, 1, t)}


def on_checkerboard(setting: Setting) -> Rows:
    """1,000 points of a 4 x 4 board, with the whole kernel, at the paper's C and a larger one."""
    ticks = np.linspace(0.02, 3.98, 100)
    X = np.random.default_rng(0).uniform(0, 4, (1000, 2))
    board = np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2)
    y, truth = (np.where(np.floor(points).sum(axis=1) % 2, 1, -1) for points in (X, board))
    kernel = partial(rbf_kernel, Y=X, gamma=BOARD_GAMMA)
    parts = [(tables.LabelledRows(kernel(X), y), tables.LabelledRows(kernel(board), truth))]
    figure = Figure(figsize=(8, 4.1), layout="constrained")
    for C, axes in zip((0.001, 1000), figure.subplots(1, 2), strict=True):
        yield {"C": C, **three_ways(parts, C, 0.01)}
        model = SmoothSVC(C=C, gamma=BOARD_GAMMA, t=0.01, max_basis=len(X)).fit(X, y)
        sides = model.decision_function(board).reshape(len(ticks), -1)
        axes.contourf(ticks, ticks, sides, [-np.inf, 0, np.inf], colors=["white", "lightsteelblue"])
        axes.scatter(*X.T, s=4, c=np.where(y > 0, "navy", "darkorange"))
        axes.set(title=f"C = {C:g}: {model.score(board, truth):.1%}", xlim=(0, 4), ylim=(0, 4))
    setting.save(figure, "checkerboard")
