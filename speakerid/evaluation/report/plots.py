"""The page's pictures. They hold no names: those are in HTML, where any script stays text."""

import base64
import io
from collections.abc import Mapping
from statistics import NormalDist

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from speakerid.evaluation.metrics.detection import Detection
from speakerid.evaluation.metrics.intervals import Numbers
from speakerid.recognition.scoring import THRESHOLD

BLUE, RED, GREY = "#1f63a8", "#c8431f", "#667080"

_DET_TICKS = np.array([0.001, 0.01, 0.05, 0.2, 0.5, 0.8])
_DET_LIMITS = np.array([0.0005, 0.9])
_DET_POINTS = 2000
_MOST_VECTOR_DOTS = 1500


def det_curve(claims: Detection, true: str, false: str) -> str:
    """Misses against false alarms on normal-deviate axes."""
    misses, alarms = claims.curve
    # Thinned evenly along the drawn line, which keeps the detail where errors are rare.
    x, y = _deviates(alarms), _deviates(misses)
    _, kept = np.unique(np.round((y - x) * _DET_POINTS / 10), return_index=True)
    passed = claims.scores >= THRESHOLD
    now = _deviates(np.array([passed[~claims.true].mean(), 1 - passed[claims.true].mean()]))
    eer = _deviates(np.array([claims.eer.value]))
    limits = tuple(_deviates(_DET_LIMITS) + np.array([-0.1, 0.1]))
    axes = _axes()
    axes.plot(limits, limits, color=GREY, linewidth=0.6, linestyle=":")
    axes.plot(x[kept], y[kept], color=BLUE)
    axes.plot(eer, eer, "D", color=GREY, label="Equal errors")
    axes.plot(*now, "o", color=RED, label="At the threshold")
    for axis, title in [(axes.xaxis, f"{false} accepted"), (axes.yaxis, f"{true} missed")]:
        axis.set_ticks(_deviates(_DET_TICKS), [f"{100 * tick:g}%" for tick in _DET_TICKS])
        axis.set_label_text(title)
    axes.set(xlim=limits, ylim=limits)
    axes.grid(linewidth=0.3)
    _legend(axes)
    return _address(axes)


def score_histogram(true: Mapping[str, Numbers], false: Mapping[str, Numbers]) -> str:
    """The scores of claims that should pass and of those that should not, with the threshold."""
    axes = _axes()
    for groups, colour in [(true, BLUE), (false, RED)]:
        for label, scores in groups.items():
            if len(scores):
                counts, edges = np.histogram(scores, 20, (0, 1))
                shares = counts / len(scores)
                axes.stairs(shares, edges, fill=True, color=colour, alpha=0.55, label=label)
    axes.axvline(THRESHOLD, color="black", linestyle="--", linewidth=1, label="Threshold")
    axes.set(xlabel="Score", ylabel="Share of each kind", xlim=(0, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    _legend(axes)
    return _address(axes)


def confusion_map(cells: Mapping[tuple[int, int], float], size: int) -> str:
    """A dot for each cell, however many speakers. Place ``size`` is strangers, and no name."""
    rows, columns = np.array(list(cells), float).T
    right = rows == columns
    apart = size * 1.05
    rows[rows == size], columns[columns == size] = apart, apart
    area = max((220 / size) ** 2, 5) * (0.25 + 0.75 * np.array(list(cells.values())))
    axes = _axes()
    dense = len(cells) > _MOST_VECTOR_DOTS
    for kind, colour in [(right, BLUE), (~right, RED)]:
        axes.scatter(columns[kind], rows[kind], area[kind], colour, linewidths=0, rasterized=dense)
    for axis, last in [(axes.xaxis, "none"), (axes.yaxis, "strangers")]:
        axis.set_ticks([0, size // 2 - 1, apart], ["1", f"{size // 2:,}", last])
    limits = (-0.03 * size, 1.09 * size)
    axes.set(xlabel="Name given", ylabel="Speaker", xlim=limits, ylim=limits[::-1])
    return _address(axes)


def data_address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _deviates(rates: Numbers) -> Numbers:
    """Rates as normal deviates; one beyond the axes is drawn at their edge."""
    grid = np.linspace(-4, 4, 801)
    return np.asarray(np.interp(rates.clip(*_DET_LIMITS), list(map(NormalDist().cdf, grid)), grid))


def _axes() -> Axes:
    axes = Figure(figsize=(5, 4.2), layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _legend(axes: Axes) -> None:
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)


def _address(axes: Axes) -> str:
    picture = io.BytesIO()
    figure = axes.get_figure(root=True)
    assert figure is not None
    with mpl.rc_context({"svg.hashsalt": "speakerid"}):
        figure.savefig(picture, format="svg", dpi=200, metadata={"Date": None})
    return data_address("image/svg+xml", picture.getvalue())
