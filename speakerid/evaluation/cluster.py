"""The per-file work of an evaluation, on a Dask cluster whose workers see the same files."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from speakerid.audio import Clip
from speakerid.errors import AudioError, InputError, SpeakerIdError, import_extra
from speakerid.parallel import Job, Result

CONNECT_SECONDS = 10
WORKER_SECONDS = 60
"""How long a cluster may be without any worker."""

_MOST_IN_TASK = 32
_TASKS_A_THREAD = 4


@dataclass(frozen=True)
class Cluster:
    """A ``Map`` on a scheduler's workers."""

    client: Any

    def __call__(self, work: Callable[[Job], Result], jobs: Iterable[Job], /) -> Iterator[Result]:
        unseen, listed = 0, list(jobs)
        for job, result in zip(listed, self._results(work, listed), strict=True):
            if isinstance(result, AudioError):
                # The fault may be the worker's view of the files, and not the file's.
                result = work(job)
                unseen += not isinstance(result, AudioError)
            yield result
        if unseen:
            logging.getLogger(__name__).warning(
                "The workers could not read %d clips, which were done here: "
                "give them the corpus under the same path.",
                unseen,
            )

    def _results(self, work: Callable[[Job], Result], jobs: list[Job]) -> Iterator[Result]:
        # Nothing is scattered: what a task is made from stays with the scheduler, which can
        # then run it again when a worker dies.
        waiting: deque[Any] = deque()
        done = 0
        with _failures_explained():
            while done < len(jobs) or waiting:
                ahead = _TASKS_A_THREAD * self._threads()
                size = min(len(jobs) // ahead + 1, _MOST_IN_TASK)
                while done < len(jobs) and len(waiting) < ahead:
                    batch = [_absolute(job) for job in jobs[done : done + size]]
                    waiting.append(self.client.submit(_do_batch, work, batch, pure=False))
                    done += size
                yield from self._result(waiting.popleft())

    def _result(self, future: Any) -> Any:
        """A timeout on ``result`` would cover the download too, which a slow link never ends."""
        while not future.done():
            try:
                future.exception(timeout=1)
            except TimeoutError:
                self._threads()
        return future.result()

    def _threads(self) -> int:
        """The cluster's threads, once it has any."""
        if threads := sum(self.client.nthreads().values()):
            return int(threads)
        try:
            self.client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError as error:
            raise InputError(
                f"The cluster has had no worker for {WORKER_SECONDS} s: start some with "
                "'dask worker ADDRESS'."
            ) from error
        return 1


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    """Use a running scheduler."""
    distributed = import_extra("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError, TypeError) as error:
        raise InputError(
            f"No Dask scheduler answers at '{address}': give its address, as in tcp://HOST:8786."
        ) from error
    # Dask logs a lost scheduler with tracebacks, and we report it in one sentence.
    log = logging.getLogger("distributed.client")
    level = log.level
    log.setLevel(logging.CRITICAL)
    try:
        with client:
            yield Cluster(client)
    finally:
        log.setLevel(level)


@contextmanager
def _failures_explained() -> Iterator[None]:
    """Dask has no common error: it raises its own, the network's and whatever a worker raised."""
    try:
        yield
    except SpeakerIdError:
        raise
    except Exception as error:
        raise SpeakerIdError(
            f"The cluster failed ({type(error).__name__}): see its logs, and check that the "
            "scheduler and the workers are running and have this version of speakerid."
        ) from error


def _absolute(job: Any) -> Any:
    """Workers have another working directory. Links stay as they are."""
    return replace(job, path=os.path.abspath(job.path)) if isinstance(job, Clip) else job  # noqa: PTH100


def _do_batch(work: Callable[[Job], Result], jobs: list[Job]) -> list[Result]:
    return list(map(work, jobs))
