"""A request's body, as files that have no name on disk and vanish when they are closed."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, cast

from python_multipart.exceptions import FormParserError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from speakerid.server.errors import ServiceError
from speakerid.server.limits import ServiceLimits

_LEAST_BYTES = 1000
"""A client has stalled if it sends less than this in the time allowed."""


async def read_body(
    request: Request, most_bytes: int, limits: ServiceLimits, cleanup: AsyncExitStack
) -> list[tuple[str, UploadFile]]:
    """The files of a multipart form with their fields. Any other body is the field ``file``."""
    chunks = _chunks(request, most_bytes, limits.stall_seconds)
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        spool = SpooledTemporaryFile(MultiPartParser.spool_max_size)  # noqa: SIM115
        file = UploadFile(cast(BinaryIO, spool), size=0)
        cleanup.push_async_callback(file.close)
        async for chunk in chunks:
            await file.write(chunk)
        await file.seek(0)
        return [("file", file)] if file.size else []
    try:
        form = await MultiPartParser(request.headers, chunks, max_files=limits.files).parse()
    except (MultiPartException, FormParserError) as error:
        raise ServiceError(
            "input",
            f"The form cannot be read ({str(error).rstrip('.')}): send a valid multipart form, "
            "or one file as the body.",
        ) from error
    cleanup.push_async_callback(form.close)
    items = form.multi_items()
    if texts := [field for field, value in items if isinstance(value, str)]:
        raise ServiceError(
            "input",
            f"The form's field {texts[0]!r} is not a file: upload files with a file name, and put "
            "options in the query.",
        )
    return cast(list[tuple[str, UploadFile]], items)


async def _chunks(request: Request, most: int, stall_seconds: float) -> AsyncGenerator[bytes]:
    too_large = f"The upload is over the limit of {most / 1e6:,g} MB: compress it, or send parts."
    if int(request.headers.get("content-length", 0)) > most:
        raise ServiceError("too_large", too_large)
    stream, clock = request.stream(), asyncio.get_running_loop().time
    size, expected, deadline = 0, 0, 0.0
    while True:
        if size >= expected:
            expected, deadline = size + _LEAST_BYTES, clock() + stall_seconds
        try:
            async with asyncio.timeout_at(deadline):
                chunk = await anext(stream, None)
        except TimeoutError:
            raise ServiceError(
                "stalled", f"The upload stalled for {stall_seconds:g} s: send it again."
            ) from None
        if chunk is None:
            return
        if (size := size + len(chunk)) > most:
            raise ServiceError("too_large", too_large)
        yield chunk
