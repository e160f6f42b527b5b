"""One request's place, uploads and work, which all end when its client leaves."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Executor, Future
from contextlib import AsyncExitStack
from typing import Annotated, Any, TypeVar

from fastapi import Depends
from fastapi.dependencies.models import Dependant
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from speakerid.server.bodies import read_body
from speakerid.server.errors import ServiceError
from speakerid.server.service import service_of

Result = TypeVar("Result")

_QUEUE_SECONDS = 0.1
_MOST_WARNINGS = 5
"""They travel in a header, of which clients take only a few kilobytes."""


class RequestJob:
    """A request that holds a place.

    ``seconds`` is how much of its audio has been decoded, and ``warnings`` say what could not be.
    """

    def __init__(self, request: Request, pool: Executor, cleanup: AsyncExitStack) -> None:
        service = service_of(request)
        self.keeper, self.limits = service.keeper, service.limits
        self.query, self.seconds = request.query_params, 0.0
        self.warnings: list[str] = []
        self._request, self._pool, self._cleanup = request, pool, cleanup
        self._abandoned = False

    async def files(self) -> list[UploadFile]:
        """One or more uploads of audio."""
        found = await read_body(self._request, self.limits.upload_bytes, self.limits, self._cleanup)
        if {field for field, _ in found} != {"file"}:
            raise ServiceError(
                "input", "The audio is missing: send it as the body, or as the form's field 'file'."
            )
        return [file for _, file in found]

    async def texts(self, what: str, *fields: str) -> list[bytes]:
        """The small uploads in exactly these fields."""
        found = await read_body(self._request, self.limits.text_bytes, self.limits, self._cleanup)
        if sorted(field for field, _ in found) != sorted(fields):
            raise ServiceError("input", f"The request's body is not as expected: send {what}.")
        return [await dict(found)[field].read() for field in fields]

    def start(self, work: Callable[[], Result]) -> asyncio.Future[Result]:
        """Hand work to a thread. The place and the uploads are kept until it is over."""
        return self._keep(self._pool.submit(work))

    async def run(self, work: Callable[[], Response]) -> Response:
        """The answer of work on a thread, unless the client leaves first."""
        return await self._answer(self.start(work))

    async def run_brief(self, work: Callable[[], Response]) -> Response:
        """``run`` for work that is seldom long, of which a few threads do a tenth more than many.

        If they are all taken for long, it gets a thread of its own after all.
        """
        submitted = service_of(self._request).few_threads.submit(work)
        future = self._keep(submitted)
        await asyncio.wait([future], timeout=_QUEUE_SECONDS)
        return await self._answer(self.start(work) if submitted.cancel() else future)

    def warn(self, message: str) -> None:
        """Tell the client what the command would print beside its answer."""
        if message not in self.warnings and len(self.warnings) < _MOST_WARNINGS:
            self.warnings.append(message)

    def check(self) -> None:
        """For the worker thread: raise if nobody waits for the result."""
        if self._abandoned:
            raise ClientDisconnect

    def _keep(self, submitted: Future[Result]) -> asyncio.Future[Result]:
        future = asyncio.wrap_future(submitted)

        async def finish() -> None:
            self._abandoned = True
            submitted.cancel()
            outcome = asyncio.gather(future, return_exceptions=True)
            if (task := asyncio.current_task()) and not task.cancelling():  # Else we are stopping.
                await outcome

        self._cleanup.push_async_callback(finish)
        return future

    async def _answer(self, future: asyncio.Future[Response]) -> Response:
        if not future.done():
            either: list[asyncio.Future[Any]] = [future, asyncio.create_task(self._disconnection())]
            try:
                await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            finally:
                either[1].cancel()
        if not future.done():
            raise ClientDisconnect
        response = future.result()
        if self.warnings:
            response.headers["speakerid-warnings"] = json.dumps(self.warnings)
        return response

    async def _disconnection(self) -> None:
        while (await self._request.receive())["type"] != "http.disconnect":
            pass


def _parameters(dependant: Dependant) -> set[str]:
    own = {field.alias for field in (*dependant.query_params, *dependant.path_params)}
    return own.union(*map(_parameters, dependant.dependencies))


def _check_query(request: Request) -> None:
    """A misspelt ``recording`` must not remove the whole speaker."""
    route = request.scope["route"]
    described = {one["name"] for one in (route.openapi_extra or {}).get("parameters", ())}
    if unknown := request.query_params.keys() - _parameters(route.dependant) - described:
        raise ServiceError(
            "input", f"There is no parameter {min(unknown)!r} here: /openapi.json lists them."
        )


def _job(changes: bool) -> Callable[[Request], AsyncIterator[RequestJob]]:
    async def job(request: Request) -> AsyncIterator[RequestJob]:
        if request.query_params:
            _check_query(request)
        service = service_of(request)
        async with AsyncExitStack() as cleanup:
            pool = cleanup.enter_context((service.changes if changes else service.requests).take())
            yield RequestJob(request, pool, cleanup)

    return job


Reading = Annotated[RequestJob, Depends(_job(changes=False))]
Changing = Annotated[RequestJob, Depends(_job(changes=True))]
