"""The per-file work of an evaluation, on a Dask cluster whose workers see the same files."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from speakerid.audio import Clip
from speakerid.errors import AudioError, InputError, SpeakerIdError, import_extra
from speakerid.parallel import attempt

Result = TypeVar("Result")

CONNECT_SECONDS = 10
WORKER_SECONDS = 60
"""How long a cluster may be without any worker."""

_MOST_IN_TASK = 32
_TASKS_A_THREAD = 4


@dataclass(frozen=True)
class Cluster:
    """A connection to a scheduler."""

    client: Any

    def each(
        self, work: Callable[[Clip], Result], clips: Sequence[Clip]
    ) -> Iterator[Result | AudioError]:
        """What ``recognition.parallel.each`` gives, in the same order."""
        unseen = 0
        for clip, result in zip(clips, self._results(work, clips), strict=True):
            if isinstance(result, AudioError):
                # The fault may be the worker's view of the files, and not the file's.
                result = attempt(work, clip)
                unseen += not isinstance(result, AudioError)
            yield result
        if unseen:
            logging.getLogger(__name__).warning(
                "The workers could not read %d clips, which were done here: "
                "give them the corpus under the same path.",
                unseen,
            )

    def _results(
        self, work: Callable[[Clip], Result], clips: Sequence[Clip]
    ) -> Iterator[Result | AudioError]:
        # Nothing is scattered: what a task is made from stays with the scheduler, which can
        # then run it again when a worker dies.
        waiting: deque[Any] = deque()
        done = 0
        with _failures_explained():
            while done < len(clips) or waiting:
                ahead = _TASKS_A_THREAD * self._threads()
                size = min(len(clips) // ahead + 1, _MOST_IN_TASK)
                while done < len(clips) and len(waiting) < ahead:
                    batch = [_absolute(clip) for clip in clips[done : done + size]]
                    waiting.append(self.client.submit(_attempt_all, work, batch, pure=False))
                    done += size
                yield from self._result(waiting.popleft())

    def _result(self, future: Any) -> Any:
        while True:
            try:
                return future.result(timeout=1)
            except TimeoutError:
                self._threads()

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


def _absolute(clip: Clip) -> Clip:
    return replace(clip, path=os.path.abspath(clip.path))  # noqa: PTH100 (links stay as they are)


def _attempt_all(work: Callable[[Clip], Result], clips: list[Clip]) -> list[Result | AudioError]:
    return [attempt(work, clip) for clip in clips]
