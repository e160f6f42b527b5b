"""One tuner with one SVM on a task, by the way that enrolment takes into the engine."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from speakerid.evaluation.comparison.tasks import Task
from speakerid.recognition import svms
from speakerid.recognition.model import Settings
from speakerid.svm import make_solver
from speakerid.svm.solver import Solver
from speakerid.svm.table import TrainingSet
from speakerid.tuning import lattice
from speakerid.tuning.metric import ACCURACY
from speakerid.tuning.objective import CellProgress, Objective, Tuner

TABLE_BOUNDS = svms.Bounds(lattice.C_RANGE, lattice.GAMMA_RANGE, grid_step=2)


@dataclass(frozen=True)
class Contender:
    """A name from ``TUNERS``, one from ``SOLVERS``, and a coding."""

    tuner: str
    svm: str = "smo"
    coding: str = "ovo"

    @property
    def machine(self) -> str:
        return self.svm if self.coding == "ovo" else f"{self.svm} {self.coding}"

    def parts(self, bounds: svms.Bounds, seed: int = 0) -> tuple[Tuner, Solver]:
        """The tuner, and the solver as it runs once loaded."""
        tuner = svms.tuner(Settings(tuner=self.tuner, seed=seed), bounds)
        return tuner, make_solver(self.svm, coding=self.coding, random_state=seed)


@dataclass(frozen=True)
class Run:
    """A finished search. ``record`` has the form of ``cv_results_``.

    The times among the ``figures`` cover the search and the final fit.
    """

    tuner: Tuner
    record: dict[str, Any]
    figures: dict[str, float]


def run(tuner: Tuner, solver: Solver, task: Task, progress: CellProgress | None = None) -> Run:
    """Search on the task's folds, and test the winner on its held-out part."""
    _warm_up(solver)
    classes, y = np.unique(task.train.y, return_inverse=True)
    metrics = svms.METRICS if task.speakers else [ACCURACY]
    wall, processor = time.perf_counter(), time.process_time()
    objective = Objective.of(solver, task.train.X, y, task.folds, metrics, progress)
    tuner.maximise(objective)
    solver.C, solver.gamma = C, gamma = objective.best
    solver.train(TrainingSet.of(task.train.X, y))
    seconds, cpu_seconds = time.perf_counter() - wall, time.process_time() - processor
    figures = {
        "C": C,
        "gamma": gamma,
        "cv_accuracy": float(objective.scores[-1, objective.best_index].mean()),
        "test_accuracy": float(np.mean(classes[solver.classify(task.test.X)] == task.test.y)),
        "cells": len(objective.cells),
        "machines": len(solver.intercept_),
        "seconds": seconds,
        "cpu_seconds": cpu_seconds,
    }
    return Run(tuner, objective.results(), figures)


def _warm_up(solver: Solver) -> None:
    """Load the solver's native code, or the first tuner would be charged for that."""
    rows = np.arange(12)
    X, y = rows[:, None] / 1.0, rows % 3
    Objective.of(solver, X, y, [(rows, rows)], [ACCURACY])([1.0, 1.0])
    solver.train(TrainingSet.of(X, y))
