"""Progress on standard error: a bar in a terminal, a line now and then in a log."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial

from speakerid.cli.common import console, warn
from speakerid.parallel import Job, Map, Result

_BAR_DELAY = 0.4
_REDRAW = 0.1
_LOG_INTERVAL = 5.0

# A worker forked in the middle of an import or a write would inherit its lock, held for ever.
_busy = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_busy.acquire, after_in_parent=_busy.release, after_in_child=_busy.release
    )


@dataclass
class _Work:
    label: str
    done: int = 0
    total: int | None = None
    finished: threading.Event = field(default_factory=threading.Event)

    def update(self, label: str, done: int, total: int | None) -> None:
        self.label, self.done, self.total = label, done, total

    def count(self) -> str:
        if self.total and self.total > 1:
            return f"{self.done:,} of {self.total:,}"
        return f"{self.done:,}" if self.done > 1 else ""


@contextmanager
def _bar(work: _Work) -> Iterator[Callable[[], None]]:
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    with Progress(
        "{task.description}",
        BarColumn(),
        "{task.fields[count]}",
        TimeElapsedColumn(),
        console=console(stderr=True),
        transient=True,
        auto_refresh=False,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task(work.label, total=None, count="")

        def draw() -> None:
            bar.update(task, description=work.label, count=work.count())
            bar.update(task, completed=work.done, total=work.total, refresh=True)

        yield draw


def _draw_bar(work: _Work) -> None:
    if work.finished.wait(_BAR_DELAY):
        return  # Quick work never pays for importing Rich.
    with ExitStack() as stack:
        with _busy:
            draw = stack.enter_context(_bar(work))
        while not work.finished.wait(_REDRAW):
            with _busy:
                draw()


def _write_log(work: _Work) -> None:
    while not work.finished.wait(_LOG_INTERVAL):
        with _busy:
            warn(f"{work.label}... {work.count()}".rstrip())


@contextmanager
def stages(label: str) -> Iterator[Callable[[str, int, int | None], None]]:
    """Show that work goes on. The callback takes a label, how much is done, and any total.

    A label is our own text, never the user's.
    """
    work = _Work(label)
    show = _draw_bar if sys.stderr.isatty() else _write_log
    thread = threading.Thread(target=show, args=(work,), daemon=True)
    thread.start()
    try:
        yield work.update
    finally:
        work.finished.set()
        thread.join()


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int | None], None]]:
    """``stages`` for work that has only one."""
    with stages(label) as update:
        yield partial(update, label)


def counting(workers: Map, update: Callable[[int, int | None], None]) -> Map:
    """The same ``Map``, telling ``progress``'s callback of each finished job."""

    def counted(work: Callable[[Job], Result], jobs: Iterable[Job], /) -> Iterator[Result]:
        total = len(jobs) if isinstance(jobs, Sized) else None
        for done, result in enumerate(workers(work, jobs), 1):
            update(done, total)
            yield result

    return counted
