"""Song, Jiang, Luo and Yao: ICMD beside the 26 x 26 grid, both with ten folds."""

import numpy as np
from matplotlib.figure import Figure

from scripts.papers.common import SETS, Rows, Setting, summary, uci_task, winner
from speakerid.evaluation.comparison.plots import draw_distances
from speakerid.evaluation.comparison.runs import run
from speakerid.svm import SVC
from speakerid.tuning.grid import Grid
from speakerid.tuning.icmd import ICMD

GRID = {"C": 2.0 ** np.arange(-10, 16), "gamma": 2.0 ** np.arange(-15, 11)}


def against_the_grid(setting: Setting) -> Rows:
    figure = Figure(figsize=(14, 2.8), layout="constrained")
    for name, axes in zip(SETS, figure.subplots(1, len(SETS)), strict=True):
        task = uci_task(name, folds=10)
        runs = {"grid": run(Grid(**GRID), SVC(), task), "ICMD": run(ICMD(), SVC(), task)}
        for tuner, done in runs.items():
            yield {"Set": name, "Tuner": tuner, **winner(done), **summary(done)}
        draw_distances(runs["ICMD"].tuner, axes)
        axes.axvline(np.log2(runs["grid"].figures["gamma"]), color="grey", ls=":")
        axes.set_title(name)
    setting.save(figure, "icmd")
