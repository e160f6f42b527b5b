"""What `listen` and `enroll --mic` draw in a terminal while they run."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from speakerid import Decision
from speakerid.cli.turns import clock, who
from speakerid.names import printable
from speakerid.recognition.records import cut_score
from speakerid.recognition.turns import Conversation

_REDRAW = 0.05
_WIDTH = 64
_QUIETEST = -70.0
_LOUD = -9.0
_COLOURS = ("cyan", "magenta", "green", "blue", "bright_red", "bright_cyan", "bright_magenta")
_LINES_ABOVE_TURNS = 8

Drawing = Callable[[], RenderableType]


@contextmanager
def redrawn(screen: Console) -> Iterator[Callable[[Drawing], None]]:
    """A part of the screen that each drawing replaces in one write, and that is cleared at the end.

    Drawings that come faster than the eye can follow are never made.
    """
    drawn = 0.0
    with Live(console=screen, auto_refresh=False, transient=True, vertical_overflow="crop") as live:

        def draw(drawing: Drawing) -> None:
            nonlocal drawn
            if time.monotonic() - drawn >= _REDRAW:
                live.update(drawing(), refresh=True)
                drawn = time.monotonic()

        yield draw


def listening(
    screen: Console, source: str, now: Decision, conversation: Conversation
) -> RenderableType:
    """The level, who speaks now, and as many recent turns as fit, newest first."""
    colours = {
        name: _COLOURS[index % len(_COLOURS)] if name else "yellow"
        for index, name in enumerate(conversation.seconds)
    }
    meters = _meters(screen, now.level)
    if now.status in ("identified", "unknown"):
        colour = colours.get(now.speaker, "default" if now else "yellow")
        speaker = _line(who(now.speaker), f"bold {colour}")
        meters.add_row("Score", _bar(now.score, colour), f"{cut_score(now.score):.2f}")
    else:
        speaker = _line("(no speech)" if now.status == "no_speech" else "...", "dim")
        meters.add_row("Score", _bar(0, "dim"), "")
    meters.add_row("Speaker", speaker, "")
    turns = _grid(screen)
    shown = max(0, screen.height - _LINES_ABOVE_TURNS)
    for turn in list(reversed(conversation.turns))[:shown]:
        name = _line(who(turn.speaker), colours[turn.speaker])
        turns.add_row(clock(turn.start, 0), name, f"{turn.end - turn.start:.1f} s")
    title = _line(f"{clock(now.time, 0)}  Ctrl-C stops  {source}", "dim")
    return Group(title, "", meters, "", _line("Recent turns", "dim"), turns)


def recording(screen: Console, level: float, speech: float, goal: float) -> RenderableType:
    """The level, and the seconds of speech so far."""
    meters = _meters(screen, level)
    meters.add_row("Speech", _bar(speech / goal, "cyan"), f"{speech:.1f} s")
    return meters


def _meters(screen: Console, level: float) -> Table:
    grid = _grid(screen)
    bar = _bar(1 - level / _QUIETEST, "red" if level > _LOUD else "green")
    grid.add_row("Level", bar, f"{max(level, -99):.0f} dB")
    return grid


def _grid(screen: Console) -> Table:
    """Columns of fixed width that never wrap, so that nothing jumps as the text changes."""
    grid = Table.grid(padding=(0, 1))
    grid.add_column(width=7, no_wrap=True, style="dim")
    # The last columns stay free, or the echo of Ctrl-C would wrap and leave a line behind.
    grid.add_column(width=max(min(screen.width - 3, _WIDTH) - 16, 1), no_wrap=True)
    grid.add_column(width=7, no_wrap=True, justify="right")
    return grid


def _bar(share: float, colour: str) -> ProgressBar:
    return ProgressBar(1, share, complete_style=colour, finished_style=colour)


def _line(text: str, style: str) -> Text:
    return Text(printable(text), style, no_wrap=True, overflow="ellipsis")
