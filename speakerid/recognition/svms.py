"""The one place where a team's settings choose the engine's search and solver."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import numpy as np

from speakerid.recognition.model import Settings, Tuning
from speakerid.svm import SOLVERS
from speakerid.svm.table import Indices, Machine, Reals
from speakerid.units import Floats

GRID_STEP = 0.25
"""In log2. The grid's own step suits the wide ranges of tables, and would leave 12 cells here."""


@dataclass(frozen=True)
class Bounds:
    """Where the tuner looks: plain values, and a step in log2 (None for the tuner's own).

    The defaults suit unit vectors, whose squared distances lie between 0 and 4.
    """

    C_range: tuple[float, float] = (2**-1, 2**5)
    gamma_range: tuple[float, float] = (2**-4, 2**0)
    step: float | None = None


def check(settings: Settings) -> None:
    """Raise the error of a solver whose extra is not installed."""
    _estimator(settings, None).check_settings()


def tune(
    settings: Settings,
    X: Floats,
    y: Indices,
    cv: list[tuple[Indices, Indices]],
    bounds: Bounds,
    report: Callable[[int, int | None], None],
) -> tuple[float, float, float]:
    """The best C and gamma for rows with labels from 0, and their cross-validated score."""
    from speakerid.tuning import make_search

    if (settings.tuner, settings.svm) == ("coarse-fine", "smo"):
        from speakerid.tuning import direct, zoom

        step = zoom.Zoom.step if bounds.step is None else bounds.step
        walk = zoom.Zoom(bounds.C_range, bounds.gamma_range, step=step)
        score = direct.tune(X.astype(np.float64), y, cv, walk, report)
        return *score.best, score.best_score
    search = make_search(
        settings.tuner,
        _estimator(settings, None),
        C_range=bounds.C_range,
        gamma_range=bounds.gamma_range,
        step=bounds.step or (GRID_STEP if settings.tuner == "grid" else None),
        cv=cv,
        refit=False,
        random_state=settings.seed,
        progress=report,
    ).fit(X, y)
    C, gamma = (float(search.best_params_[name]) for name in ("C", "gamma"))
    return C, gamma, float(search.best_score_)


def fit_pairs(
    settings: Settings, tuning: Tuning, X: Floats, y: Indices, pairs: Indices
) -> list[Machine]:
    """A one-vs-one machine for each pair of labels."""
    if settings.svm == "smo":
        from speakerid.tuning import direct

        return direct.fit_pairs(X, y, pairs, tuning.C, tuning.gamma)
    return list(_estimator(settings, tuning).fit_pairs(X, y, pairs))


def fit_codes(
    settings: Settings, tuning: Tuning, X: Floats, y: Indices
) -> tuple[Any, Reals, Reals]:
    """The code words (classes, machines), coefficients (machines, rows) and biases."""
    fitted = _estimator(settings, tuning).fit(X, y)
    return fitted.code_, fitted.dual_coef_, fitted.intercept_


def _estimator(settings: Settings, tuning: Tuning | None) -> Any:
    estimator = resolve_name(SOLVERS[settings.svm])()
    values: dict[str, object] = {"coding": settings.coding, "random_state": settings.seed}
    if tuning is not None:
        values |= {"C": tuning.C, "gamma": tuning.gamma}
    return estimator.set_params(**{k: values[k] for k in estimator.get_params() if k in values})
