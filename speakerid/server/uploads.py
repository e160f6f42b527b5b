"""Uploaded audio as the library takes it. A file's name is a label, and is never opened."""

import logging
import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import PureWindowsPath
from typing import Any, BinaryIO

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, ValidationError
from starlette.datastructures import UploadFile

from speakerid.audio import Clip, MemoryClip, track_info
from speakerid.diarization.clips import joined
from speakerid.diarization.turns import LabelledTurn
from speakerid.errors import AudioError
from speakerid.names import printable
from speakerid.server.errors import ServiceError
from speakerid.server.jobs import RequestJob
from speakerid.units import RATE, Floats

_LONGEST_NAME = 255
_SHORT_SECONDS = 10
"""Only past this is the header asked for the length, which would slow a short clip by a tenth."""

_BINARY = {"type": "string", "format": "binary"}

_decoding = threading.local()


class _PartQuery(BaseModel):
    start: float | None = Field(None, description="Begin at this second.")
    end: float | None = Field(None, description="Stop at this second.")
    channel: int | None = Field(None, description="Only this channel, from 0.")
    track: int | None = Field(None, description="This sound track, from 0.")


def request_body(*fields: str, bare: bool = True) -> dict[str, Any]:
    """OpenAPI's description of a form with these files; ``bare`` admits one as the whole body."""
    form = {"type": "object", "required": fields, "properties": dict.fromkeys(fields, _BINARY)}
    content = {"multipart/form-data": {"schema": form}}
    if bare:
        content["application/octet-stream"] = {"schema": {**_BINARY}}
    return {"requestBody": {"required": True, "content": content}}


def audio_request() -> dict[str, Any]:
    """OpenAPI's description of a request that brings audio, and may choose a part of it."""
    schemas = _PartQuery.model_json_schema()["properties"].items()
    parameters = [{"name": name, "in": "query", "schema": schema} for name, schema in schemas]
    return request_body("file") | {"parameters": parameters}


def chosen_part(job: RequestJob) -> dict[str, Any]:
    """The given ones of ``start``, ``end``, ``channel`` and ``track``.

    As FastAPI's own parameters, the four would take a quarter of the event loop's time.
    """
    try:
        return _PartQuery.model_validate(dict(job.query)).model_dump(exclude_none=True)
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from error


@dataclass(frozen=True, eq=False, kw_only=True)
class Upload(MemoryClip):
    """Audio that is counted as it is decoded. With ``spans``, it is those stretches end to end."""

    data: BinaryIO = field(repr=False, kw_only=False)
    job: RequestJob = field(repr=False)
    spans: Sequence[LabelledTurn] = ()

    def __iter__(self) -> Iterator[Floats]:
        return joined(self._counted(), self.spans) if self.spans else self._counted()

    def _counted(self) -> Iterator[Floats]:
        seconds, most = 0.0, self.job.limits.audio_seconds
        _decoding.job = self.job
        for block in super().__iter__():
            self.job.check()
            before, seconds = seconds, seconds + len(block) / RATE
            self.job.seconds = seconds
            if seconds > most + 1e-6 or (before <= _SHORT_SECONDS < seconds and self._lasts(most)):
                raise ServiceError(
                    "too_long",
                    f"The audio is over the limit of {most / 3600:g} hours: split it, or give "
                    "'start' and 'end'.",
                )
            yield block
            _decoding.job = self.job  # Another thread may go on with the reading.

    def _lasts(self, seconds: float) -> bool:
        """Whether the header promises more than this, and the audio is really there."""
        last, position = (self.part.start or 0) + seconds, self.data.tell()
        beyond = []
        with suppress(AudioError):  # An unfinished recording's header overstates.
            if min(track_info(self).seconds or 0, self.part.end or math.inf) > last:
                beyond = list(MemoryClip(self.data, replace(self.part, start=last, end=last + 0.1)))
        self.data.seek(position)
        return bool(beyond)


def file_name(file: UploadFile) -> str | None:
    """The name that a form gave a file, without any folder."""
    if not file.filename:
        return None
    return printable(PureWindowsPath(file.filename).name[-_LONGEST_NAME:]) or None


def open_upload(job: RequestJob, file: UploadFile, spans: Sequence[LabelledTurn] = ()) -> Upload:
    """The part of this file that the request chose."""
    part = Clip(file_name(file) or "the audio", **chosen_part(job))
    return Upload(file.file, part, job=job, spans=spans)


async def one_file(job: RequestJob) -> UploadFile:
    """The audio of a request that takes a single recording."""
    file, *others = await job.files()
    if others:
        raise ServiceError("input", "This request takes one file: send one request for each.")
    return file


def _tell_the_client(record: logging.LogRecord) -> bool:
    """What goes unread of an upload is the client's business, and its name is not for the log."""
    if job := getattr(_decoding, "job", None):
        job.warn(record.getMessage().replace("--track", "?track="))
    return not job


logging.getLogger("speakerid.audio.decoder").addFilter(_tell_the_client)
