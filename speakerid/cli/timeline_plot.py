"""A recording's turns, drawn under its spectrogram."""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import librosa.display
import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import FuncFormatter, MultipleLocator

from speakerid.audio import Clip, MemoryClip, rechunk
from speakerid.cli.turns import clock, who
from speakerid.errors import InputError
from speakerid.features.extraction import blocks_of
from speakerid.features.mfcc import FRAME, HOP, Framer, power_spectra
from speakerid.files import replacing
from speakerid.names import printable
from speakerid.recognition.sources import start_of
from speakerid.units import RATE, Floats

Bar = tuple[float, float, str | None]
"""A turn's start, end and label; None is a stranger."""

MAX_COLUMNS = 2048
MAX_ROWS = 30
"""Speakers with a row of their own. Those who spoke least share one more."""

_FFT = 512
_BANDS = 64
_RANGE_DB = 70
_TICKS = (0.1, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600)
_LONGEST_LABEL = 30
_WIDER_FONTS = ("Noto Sans CJK JP", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS")
"""For names in scripts that Matplotlib's own font lacks."""


def check_path(path: Path) -> None:
    """Refuse, before any work is done, a path at which no picture can be saved."""
    if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"{path} is not a picture's name: end it in .png, .svg or .pdf.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent} for the plot: make it first.")


def save_plot(title: str, audio: Clip | MemoryClip, turns: Sequence[Bar], path: Path) -> None:
    """Draw the spectrogram with a row of turns for each speaker below it."""
    installed = [font for font in _WIDER_FONTS if font in fontManager.get_font_names()]
    fonts = rc_context({"font.family": ["DejaVu Sans", *installed], "svg.fonttype": "none"})
    with fonts, warnings.catch_warnings(), replacing(path) as file:
        # A letter that no font has is drawn as a box, which is all that the warning says.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        _figure(title, audio, _rows(turns)).savefig(file, format=path.suffix[1:].lower(), dpi=120)


def _figure(title: str, audio: Clip | MemoryClip, rows: dict[str | None, list[Bar]]) -> Figure:
    lower = 0.3 * max(len(rows), 2)
    figure = Figure(figsize=(12, 3.8 + lower), layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=(3, lower))
    _draw_spectrogram(above, *spectrogram(blocks_of(audio)), start_of(audio))
    above.set_title(printable(title), parse_math=False)
    _draw_turns(below, rows)
    return figure


def spectrogram(blocks: Iterable[Floats]) -> tuple[Floats, float]:
    """Mel powers shaped (bands, columns), and the seconds that they cover.

    Whenever there are too many columns, neighbours are averaged, so memory stays flat. The FFT is
    our own because librosa's compiles unrelated code for many seconds on its first use.
    """
    framer, window = Framer(), np.hanning(FRAME).astype(np.float32)
    mel = librosa.filters.mel(sr=RATE, n_fft=_FFT, n_mels=_BANDS)
    columns = np.zeros((2 * MAX_COLUMNS, _BANDS), np.float32)
    frames, width = 0, 1
    for block in rechunk(blocks, MAX_COLUMNS // 2 * HOP):
        powers = power_spectra(framer.push(block), window) @ mel.T
        np.add.at(columns, (frames + np.arange(len(powers))) // width, powers)
        frames += len(powers)
        if frames > MAX_COLUMNS * width:
            columns[:MAX_COLUMNS], columns[MAX_COLUMNS:] = columns[0::2] + columns[1::2], 0
            width *= 2
    count = max(-(-frames // width), 2)
    return columns[:count].T / np.float32(width), count * width * HOP / RATE


def _draw_spectrogram(axes: Axes, powers: Floats, seconds: float, start: float) -> None:
    librosa.display.specshow(
        10 * np.log10(powers / (powers.max() or 1) + 1e-12),
        x_coords=start + (np.arange(powers.shape[1]) + 0.5) * seconds / powers.shape[1],
        x_axis="s",
        y_axis="mel",
        sr=RATE,
        cmap="magma",
        vmin=-_RANGE_DB,
        vmax=0,
        ax=axes,
    )
    axes.set_xlabel("")


def _rows(turns: Sequence[Bar]) -> dict[str | None, list[Bar]]:
    """The turns by speaker, with those who spoke longest first; "" stands for all the rest."""
    seconds: Counter[str | None] = Counter()
    for start, end, label in turns:
        seconds[label] += round(10 * (end - start))
    rows: dict[str | None, list[Bar]] = {name: [] for name, _ in seconds.most_common(MAX_ROWS)}
    for turn in turns:
        rows.setdefault(turn[2] if turn[2] in rows else "", []).append(turn)
    return rows


def _draw_turns(axes: Axes, rows: dict[str | None, list[Bar]]) -> None:
    for row, (speaker, turns) in enumerate(rows.items()):
        spans = [(start, end - start) for start, end, _ in turns]
        axes.broken_barh(spans, (row - 0.35, 0.7), color=f"C{row % 7}" if speaker else "0.6")
    axes.set_yticks(range(len(rows)), [_label(speaker) for speaker in rows], parse_math=False)
    axes.set_ylim(max(len(rows), 1) - 0.5, -0.5)
    seconds = np.ptp(axes.get_xlim())
    tick = next((tick for tick in _TICKS if seconds <= 12 * tick), 3600 * (seconds // 21_600))
    axes.xaxis.set_major_locator(MultipleLocator(tick))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda at, _: clock(at, 1 if tick < 1 else 0)))
    axes.set_xlabel("Time")


def _label(speaker: str | None) -> str:
    label = printable(who(speaker)) or "(others)"
    return label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 3]}..."
