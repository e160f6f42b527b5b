"""The one way to spread work: a ``Map``, which whoever starts the work chooses and passes down.

``thread_map`` is the default. The command line passes ``fork_map``, and a Dask cluster has a
third. Numba's own parallel layer aborts under concurrent callers and after a fork, so it is not
used.
"""

import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from itertools import chain, islice
from numbers import Integral
from typing import Any, Protocol, TypeVar

from speakerid.blas import serial_blas
from speakerid.errors import AudioError, InputError, SpeakerIdError

Job = TypeVar("Job")
Result = TypeVar("Result")

_WORTH_FORKING = 64
_CHUNK = 16
_inherited: Callable[[Any], Any]


class Map(Protocol):
    """Like the built-in ``map``: lazy and in order, but it runs a little ahead on many cores."""

    def __call__(
        self, work: Callable[[Job], Result], jobs: Iterable[Job], /
    ) -> Iterator[Result]: ...


def thread_count(n_jobs: int | None = None) -> int:
    """How many threads ``n_jobs`` asks for: None and -1 mean every core, -2 all but one."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs is {n_jobs!r}: give a number of threads, or -1 for every core.")
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    if n_jobs is None:
        return cores
    return n_jobs if n_jobs > 0 else max(cores + 1 + n_jobs, 1)


def thread_map(
    work: Callable[[Job], Result], jobs: Iterable[Job], threads: int | None = None
) -> Iterator[Result]:
    """A ``Map`` on threads, one a core by default. A single job runs on the caller's thread."""
    jobs, several = _at_least(2, jobs)
    threads = (threads or thread_count()) if several else 1
    if threads > 1:
        yield from pool_map(ThreadPoolExecutor(threads), work, jobs, threads)
    else:
        yield from map(work, jobs)


def fork_map(work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
    """A ``Map`` on forked processes, for many jobs so short that threads would queue for the GIL.

    Workers inherit ``work``; jobs and results are pickled. Only a program that knows all its
    threads may fork, and only on Linux do the system's libraries survive it.
    """
    workers = thread_count()
    jobs, many = _at_least(_WORTH_FORKING, jobs)
    if workers == 1 or not many or sys.platform != "linux":
        yield from thread_map(work, jobs)
        return
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start_worker, (work,))
    chunks = iter(lambda: list(islice(jobs, _CHUNK)), [])
    try:
        yield from chain.from_iterable(pool_map(pool, _do_chunk, chunks, workers))
    except BrokenProcessPool as error:
        raise SpeakerIdError("A worker process was killed: free some memory and retry.") from error


def pool_map(
    pool: Executor, work: Callable[[Job], Result], jobs: Iterable[Job], workers: int
) -> Iterator[Result]:
    """``map`` on a pool, which is then shut down.

    A finished pool leaves no thread behind, so a fork may follow. An interrupted one does not wait.
    """
    pending: deque[Future[Result]] = deque()

    def oldest() -> Result:
        result = pending[0].result()
        pending.popleft()
        return result

    try:
        for job in jobs:
            pending.append(pool.submit(work, job))
            if len(pending) > 4 * workers:
                yield oldest()
        while pending:
            yield oldest()
    finally:
        pool.shutdown(wait=not pending, cancel_futures=True)


def attempt(work: Callable[[Job], Result], job: Job) -> Result | AudioError:
    """The result, or why the audio could not be read: one bad file does not end a batch."""
    try:
        return work(job)
    except AudioError as error:
        return error.with_traceback(None)


def attempt_all(
    work: Callable[[Job], Result], jobs: Iterable[Job], workers: Map = thread_map
) -> Iterator[Result | AudioError]:
    """``attempt`` on every job, in order."""
    return workers(Stages(work), jobs)


class Stages:
    """Work in which each stage takes the result of the one before. An ``AudioError`` ends a job.

    ``last`` takes the results of several jobs at once, and gives one for each.
    A forked worker does one stage for a whole chunk of jobs before the next. That stage's code and
    weights then stay in the processor's cache, which saves a quarter of a short clip's time.
    """

    def __init__(
        self, *stages: Callable[[Any], Any], last: Callable[[list[Any]], list[Any]] = list
    ) -> None:
        self._stages, self._last = stages, last

    def __call__(self, job: Any) -> Any:
        """The last stage's result, or the error."""
        return self.each([job])[0]

    @serial_blas()
    def each(self, jobs: list[Any]) -> list[Any]:
        """The same for several jobs."""
        for stage in self._stages:
            jobs = [job if isinstance(job, AudioError) else attempt(stage, job) for job in jobs]
        results = iter(self._last([job for job in jobs if not isinstance(job, AudioError)]))
        return [job if isinstance(job, AudioError) else next(results) for job in jobs]


def _at_least(count: int, jobs: Iterable[Job]) -> tuple[Iterator[Job], bool]:
    """The jobs, and whether there are so many."""
    rest = iter(jobs)
    first = list(islice(rest, count))
    return chain(first, rest), len(first) == count


def _start_worker(work: Callable[[Any], Any]) -> None:
    global _inherited
    _inherited = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """An orphan would wait for jobs forever, and keep the model's lock that it inherited."""
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _do_chunk(chunk: list[Any]) -> list[Any]:
    return _inherited.each(chunk) if isinstance(_inherited, Stages) else [*map(_inherited, chunk)]
