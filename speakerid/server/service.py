"""What all requests share: the model, the limits, and the threads that do the work."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

from starlette.requests import HTTPConnection

from speakerid.parallel import thread_count
from speakerid.server.errors import ServiceError
from speakerid.server.keeper import ModelKeeper
from speakerid.server.limits import ServiceLimits


class Places:
    """Limits the concurrent clients of one kind, and has their threads. For the event loop only."""

    def __init__(self, kind: str, most: int, threads: int) -> None:
        self._kind, self._most, self._taken = kind, most, 0
        self._pool = ThreadPoolExecutor(threads, kind)

    @contextmanager
    def take(self) -> Iterator[Executor]:
        """Hold a place, or be refused at once."""
        if self._taken >= self._most:
            raise ServiceError(
                "busy", f"The limit of {self._most} open {self._kind} is reached: try again soon."
            )
        self._taken += 1
        try:
            yield self._pool
        finally:
            self._taken -= 1


class Service:
    """Each kind of client has its own places, so none waits for another kind."""

    def __init__(self, keeper: ModelKeeper, limits: ServiceLimits) -> None:
        self.keeper, self.limits = keeper, limits
        # A thread for each request, so that a short clip does not queue behind hours of audio.
        self.requests = Places("requests", limits.requests, limits.requests)
        self.changes = Places("changes", limits.changes, 1)
        # A thread more than cores fills the gaps in which the others wait for the interpreter.
        few = thread_count() + 1
        self.streams = Places("streams", limits.streams, few)
        self.few_threads = ThreadPoolExecutor(few, "clips")


def service_of(connection: HTTPConnection) -> Service:
    """The service that a request came to."""
    service: Service = connection.app.state.service
    return service
