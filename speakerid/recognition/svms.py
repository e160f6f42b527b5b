"""The one place where a team's settings choose the engine's search and solver."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, cast

import numpy as np

from speakerid.recognition.model import Settings, Tuning
from speakerid.svm import make_solver
from speakerid.svm.codes import Code, OutputCode
from speakerid.svm.smo.lockstep import LockstepSolver
from speakerid.svm.solver import Solver
from speakerid.svm.table import Indices, Machine, Reals, TrainingSet
from speakerid.tuning import TUNERS
from speakerid.tuning.metric import ACCURACY, mean_margin
from speakerid.tuning.objective import CellProgress, Objective, Tuner
from speakerid.units import Floats


@dataclass(frozen=True)
class Bounds:
    """Where the tuner looks: plain values, and a step in log2 (None for the tuner's own).

    The defaults suit unit vectors, whose squared distances lie between 0 and 4.
    """

    C_range: tuple[float, float] = (2**-1, 2**5)
    gamma_range: tuple[float, float] = (2**-4, 2**0)
    step: float | None = None
    grid_step: float = 0.25  # the full grid's own step suits only the wide ranges of tables


def margin_worth(margins: Reals) -> Reals:
    """What a held-out row is worth, given the lead of its speaker over the nearest rival.

    Accuracy ties at 100% on speakers. This is 1 less the hinge loss, so a lead counts up to 1.
    """
    return np.minimum(margins, 1)


METRICS = mean_margin(margin_worth), ACCURACY
"""The first steers the search, and the last is reported."""


def solver(settings: Settings, tuning: Tuning | None = None) -> Solver:
    """The settings' solver, at the tuned C and gamma if they are given."""
    cell: dict[str, Any] = {} if tuning is None else {"C": tuning.C, "gamma": tuning.gamma}
    if settings.svm == "smo":
        return LockstepSolver(**cell)
    return make_solver(settings.svm, coding=settings.coding, random_state=settings.seed, **cell)


def tuner(settings: Settings, bounds: Bounds) -> Tuner:
    """The settings' tuner, within the bounds."""
    step = bounds.step or (bounds.grid_step if settings.tuner == "grid" else None)
    chosen: Tuner = resolve_name(TUNERS[settings.tuner])(random_state=settings.seed)
    return chosen.within(bounds.C_range, bounds.gamma_range, step)


def tune(
    settings: Settings,
    X: Floats,
    y: Indices,
    cv: list[tuple[Indices, Indices]],
    bounds: Bounds,
    report: CellProgress,
) -> tuple[float, float, float]:
    """The C and gamma of the best held-out margins, and the held-out accuracy there.

    Labels count from 0. ``cv`` holds each fold's training rows and test rows.
    """
    objective = Objective.of(solver(settings), X.astype(np.float64), y, cv, METRICS, report)
    tuner(settings, bounds).maximise(objective)
    return *objective.best, float(objective.scores[-1, objective.best_index].mean())


def fit_pairs(
    settings: Settings, tuning: Tuning, X: Floats, y: Indices, pairs: Indices
) -> list[Machine]:
    """A one-vs-one machine for each pair of labels."""
    # Our own solver works in single precision, so a large team's rows need no wider copy.
    rows = cast(Reals, X) if settings.svm == "smo" else X.astype(np.float64)
    return solver(settings, tuning).train_pairs(TrainingSet.of(rows, y), pairs, tuning.gamma)


def fit_codes(
    settings: Settings, tuning: Tuning, X: Floats, y: Indices
) -> tuple[Code, Reals, Reals]:
    """The code words (classes, machines), coefficients (machines, rows) and biases."""
    fitted = solver(settings, tuning).train(TrainingSet.of(X.astype(np.float64), y))
    return cast(OutputCode, fitted.coding_).words, fitted.dual_coef_, fitted.intercept_
