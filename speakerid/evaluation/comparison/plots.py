"""Pictures of searches: their paths over the score surface, the J curve, the generations."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from speakerid.evaluation.comparison.runs import Run
from speakerid.svm.table import Reals
from speakerid.tuning.icmd import ICMD
from speakerid.tuning.population import PopulationTuner

_COLUMNS = 4
_SURFACE_DEPTH = 15.0  # points below the best over which the colours are spread


def draw(searches: Mapping[str, Mapping[str, Run]], surfaces: Mapping[str, Run]) -> Figure:
    """A band of panels for each SVM, from its fitted searches by tuner and its grid search."""
    bands = {machine: _panels(found, surfaces[machine]) for machine, found in searches.items()}
    longest = max(map(len, bands.values()))
    lines = -(-longest // _COLUMNS)
    columns = -(-longest // lines)
    figure = Figure(figsize=(4 * columns, (3.2 * lines + 0.3) * len(bands)), layout="constrained")
    parts = figure.subfigures(len(bands), squeeze=False)[:, 0]
    for part, (machine, panels) in zip(parts, bands.items(), strict=True):
        part.suptitle(f"SVM: {machine}", fontweight="bold")
        for place, panel in enumerate(panels, 1):
            panel(part.add_subplot(lines, columns, place))
    return figure


def _panels(searches: Mapping[str, Run], surface: Run) -> list[Callable[[Axes], None]]:
    panels: list[Callable[[Axes], None]] = [
        partial(draw_path, name, search, surface) for name, search in searches.items()
    ]
    tuners = {name: search.tuner for name, search in searches.items()}
    panels += [partial(draw_distances, t) for t in tuners.values() if isinstance(t, ICMD)]
    if evolved := {name: t for name, t in tuners.items() if isinstance(t, PopulationTuner)}:
        panels.append(partial(draw_generations, evolved))
    return panels


def draw_path(name: str, search: Run, surface: Run, axes: Axes) -> None:
    """The cells that a search tried, and how its best moved, over a grid search's scores."""
    cells, scores = _cells(surface), 100 * surface.record["mean_test_score"]
    C, gamma = np.unique(cells[:, 0]), np.unique(cells[:, 1])
    floor = max(scores.min(), scores.max() - _SURFACE_DEPTH)
    image = scores.reshape(len(C), len(gamma)).T
    mesh = axes.pcolormesh(C, gamma, image, shading="nearest", vmin=floor, vmax=scores.max())
    extend = "min" if floor > scores.min() else "neither"
    axes.figure.colorbar(mesh, ax=axes, extend=extend, label="cross-validated score, %")
    tried = _cells(search)
    path = tried[_leaders(search)]
    axes.scatter(tried[:, 0], tried[:, 1], s=9, color="white", edgecolors="black", linewidths=0.4)
    axes.plot(*path.T, color="crimson", marker="o", markersize=3, linewidth=1.2)
    axes.plot(*path[-1], marker="*", markersize=14, color="crimson", markeredgecolor="white")
    title = f"{name}: {len(tried):,} cells, {search.figures['cv_accuracy']:.1%}"
    axes.set(title=title, xlabel="log2 C", ylabel="log2 gamma")


def draw_distances(search: ICMD, axes: Axes) -> None:
    """ICMD's J against gamma, with the maximum that it took."""
    gamma, distances = np.log2(search.gammas_), search.distances_
    axes.plot(gamma, distances, marker=".")
    axes.plot(gamma[distances.argmax()], distances.max(), "*", markersize=14, color="crimson")
    axes.set(title="icmd: distance of the class means", xlabel="log2 gamma", ylabel="J")


def draw_generations(searches: Mapping[str, PopulationTuner], axes: Axes) -> None:
    """The best and the mean score of each generation."""
    for number, (name, search) in enumerate(searches.items()):
        generations, (best, mean) = 1 + np.arange(len(search.history_)), 100 * search.history_.T
        axes.plot(generations, best, ".-", color=f"C{number}", label=f"{name}, best")
        axes.plot(generations, mean, "x:", markersize=3, color=f"C{number}", label=f"{name}, mean")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.legend(fontsize="small")
    axes.set(title="Progress", xlabel="generation", ylabel="cross-validated score, %")


def _cells(search: Run) -> Reals:
    return np.log2([search.record["param_C"], search.record["param_gamma"]]).T


def _leaders(search: Run) -> list[int]:
    """The best cell so far, after each batch."""
    scores, batches = search.record["mean_test_score"], search.record["iter"]
    ranks, C = search.record["rank_test_score"], search.record["param_C"]
    ends = [*(np.flatnonzero(np.diff(batches)) + 1), len(scores)]
    return [int(np.lexsort((C[:end], ranks[:end]))[0]) for end in ends]
