"""Wang, Zhang, Chen and He: coarse-to-fine beside the full grid, GA and PSO, on four speakers."""

from collections import defaultdict
from itertools import combinations

import numpy as np

from scripts.papers.common import Rows, Setting, frames, summary, winner
from speakerid.evaluation.comparison.plots import draw
from speakerid.evaluation.comparison.runs import run
from speakerid.svm import SVC
from speakerid.tuning.coarsefine import CoarseToFine
from speakerid.tuning.grid import Grid
from speakerid.tuning.population import Genetic, Swarm

RANGES = {"C_range": (2.0**-10, 2.0**10), "gamma_range": (2.0**-10, 2.0**10)}
REPEATS = 5


def as_published(window: float) -> CoarseToFine:
    return CoarseToFine(**RANGES, coarse_step=10, step=0.1, window=window, move=False)


def windows(setting: Setting) -> Rows:
    """All four speakers: a coarse step of 10, then windows of several widths."""
    task = frames("4 speakers")
    searches = {f"±{reach}": as_published(reach) for reach in (0.5, 1, 2, 3, 5)}
    searches["our default"] = CoarseToFine(**RANGES)
    for name, search in searches.items():
        done = run(search, SVC(), task)
        yield {"Window": name, **winner(done), **summary(done)}
    tuners = {"coarse-fine": CoarseToFine, "ga": Genetic, "pso": Swarm}
    shown = {
        name: run(kind(**RANGES, random_state=0), SVC(), task) for name, kind in tuners.items()
    }
    surface = run(Grid().within(**RANGES, step=1), SVC(), task)
    setting.save(draw({"smo": shown}, {"smo": surface}), "searches")


def pairs(setting: Setting) -> Rows:
    """Each of the six pairs alone; GA and PSO from five seeds."""
    everything, spreads = defaultdict(list), defaultdict(list)
    for pair in combinations(range(4), 2):
        task = frames("4 speakers", pair)
        tuners = {
            "full grid": [Grid().within(**RANGES, step=0.1)],
            "GA": [Genetic(**RANGES, random_state=seed) for seed in range(REPEATS)],
            "PSO": [Swarm(**RANGES, random_state=seed) for seed in range(REPEATS)],
            "coarse-to-fine, as published, ±2": [as_published(2)],
            "coarse-to-fine, our default": [CoarseToFine(**RANGES)],
        }
        for name, searches in tuners.items():
            runs = [run(search, SVC(), task) for search in searches]
            everything[name] += runs
            spreads[name].append([done.figures["cv_accuracy"] for done in runs])
    for name, runs in everything.items():
        scores = 100 * np.array(spreads[name])
        yield {
            "Tuner": name,
            "CV accuracy of each pair, %": " ".join(
                f"{score:.1f}" for score in scores.mean(axis=1)
            ),
            "Spread of seeds": f"{scores.std(axis=1, ddof=1).mean():.2f}"
            if scores.shape[1] > 1
            else "",
            **summary(*runs),
        }
