"""Uploaded audio as the library takes it. A file's name is a label, and is never opened."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import PureWindowsPath
from typing import Annotated, Any

from fastapi import Depends, Query
from starlette.datastructures import UploadFile

from speakerid.audio import Clip, MemoryClip, track_info
from speakerid.diarization.clips import joined
from speakerid.diarization.turns import LabelledTurn
from speakerid.errors import AudioError
from speakerid.names import printable
from speakerid.server.errors import ServiceError
from speakerid.server.jobs import Job
from speakerid.units import RATE, Floats

_LONGEST_NAME = 255

_BINARY = {"type": "string", "format": "binary"}


def request_body(*fields: str, bare: bool = True) -> dict[str, Any]:
    """OpenAPI's description of a form with these files; ``bare`` admits one as the whole body."""
    form = {"type": "object", "required": fields, "properties": dict.fromkeys(fields, _BINARY)}
    content = {"multipart/form-data": {"schema": form}}
    if bare:
        content["application/octet-stream"] = {"schema": {**_BINARY}}
    return {"requestBody": {"required": True, "content": content}}


async def _part(
    start: Annotated[float | None, Query(description="Begin at this second.")] = None,
    end: Annotated[float | None, Query(description="Stop at this second.")] = None,
    channel: Annotated[int | None, Query(description="Only this channel, from 0.")] = None,
    track: Annotated[int | None, Query(description="This sound track, from 0.")] = None,
) -> Clip:
    return Clip("The audio", start, end, channel, track)


Part = Annotated[Clip, Depends(_part)]


@dataclass(frozen=True, eq=False, kw_only=True)
class Upload(MemoryClip):
    """Audio that is counted as it is decoded. With ``spans``, it is those stretches end to end."""

    job: Job = field(repr=False)
    spans: Sequence[LabelledTurn] = ()

    def __iter__(self) -> Iterator[Floats]:
        return joined(self._counted(), self.spans) if self.spans else self._counted()

    def _counted(self) -> Iterator[Floats]:
        seconds = 0.0
        for block in super().__iter__():
            self.job.check()
            self.job.seconds = seconds = seconds + len(block) / RATE
            if seconds > self.job.limits.audio_seconds + 1e-6:
                raise _too_long(self.job)
            yield block


def file_name(file: UploadFile) -> str | None:
    """The name that a form gave a file, without any folder."""
    return printable(PureWindowsPath(file.filename or "").name[-_LONGEST_NAME:]) or None


def open_upload(
    job: Job, file: UploadFile, part: Clip, spans: Sequence[LabelledTurn] = ()
) -> Upload:
    """For a worker thread. Audio that says that it is too long, and is, is refused at once."""
    part = replace(part, path=file_name(file) or "the audio")
    upload = Upload(file.file, part, job=job, spans=spans)
    last = (part.start or 0) + job.limits.audio_seconds
    stated = 0.0
    with suppress(AudioError):  # The library reports it, and goes on with any other files.
        stated = track_info(upload).seconds or 0.0
    if min(stated, part.end or stated) > last:
        try:
            beyond = list(MemoryClip(file.file, replace(part, start=last, end=last + 0.1)))
        except AudioError:  # The header overstates, as that of an unfinished recording does.
            beyond = []
        if beyond:
            raise _too_long(job)
    return upload


async def one_file(job: Job) -> UploadFile:
    """The audio of a request that takes a single recording."""
    file, *others = await job.files()
    if others:
        raise ServiceError("input", "This request takes one file: send one request for each.")
    return file


def _too_long(job: Job) -> ServiceError:
    return ServiceError(
        "too_long",
        f"The audio is over the limit of {job.limits.audio_seconds / 3600:g} hours: split it, or "
        "give 'start' and 'end'.",
    )
