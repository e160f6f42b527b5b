"""Who speaks when, and those turns as RTTM, as CSV or on a transcript.

The service keeps nothing between requests, so a client sends the turns back, with any new labels.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import replace
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import TypeAdapter, ValidationError
from starlette.responses import JSONResponse, Response, StreamingResponse

from speakerid.diarization.formats import csv_table, rttm, turn_record
from speakerid.diarization.transcripts import decode_transcript, label_transcript
from speakerid.diarization.turns import Diarization, LabelledTurn
from speakerid.errors import InputError
from speakerid.names import clean_name
from speakerid.server.jobs import Reading, RequestJob
from speakerid.server.uploads import audio_request, file_name, one_file, open_upload, request_body

_REPORT_SECONDS = 0.25
_TURNS = TypeAdapter(list[LabelledTurn])

Format = Literal["json", "rttm", "csv"]

router = APIRouter()


@router.post("/v1/diarize", openapi_extra=audio_request())
async def diarize(
    job: Reading,
    speakers: Annotated[int | None, Query(ge=1, description="The number of voices.")] = None,
    by_channel: Annotated[bool, Query(description="One party is on each channel.")] = False,
    format: Format = "json",
    progress: Annotated[bool, Query(description="Report in JSON Lines on the way.")] = False,
) -> Response:
    """Tell who speaks when, as `speakerid diarize` does. Nobody need be enrolled."""
    if progress and format != "json":
        raise InputError("Progress comes only with JSON: leave out 'format', and use /v1/convert.")
    file = await one_file(job)
    upload = open_upload(job, file)
    state: dict[str, object] = {"status": "working", "seconds": 0, "total": None}

    def report(_: str, seconds: int, total: int | None) -> None:
        state.update(seconds=seconds, total=total)

    def find() -> Diarization:
        team = job.keeper.current()
        return team.diarize(upload, speakers=speakers, by_channel=by_channel, progress=report)

    def named(turns: Iterable[LabelledTurn]) -> list[LabelledTurn]:
        return [replace(turn, file=file_name(file)) for turn in turns]

    def last_line() -> str:
        found = find()
        turns, clean = (list(map(turn_record, named(some))) for some in (found, found.clean))
        length = round(job.seconds, 2)
        return _line(status="done", seconds=length, turns=turns, clean=clean, warnings=job.warnings)

    if not progress:
        return await job.run(lambda: _formatted(named(find()), format))
    return StreamingResponse(_reporting(job, last_line, state), media_type="application/x-ndjson")


@router.post("/v1/convert", openapi_extra=request_body("file"))
async def convert(job: Reading, format: Format) -> Response:
    """Write the JSON turns that /v1/diarize gave as RTTM or CSV."""
    (turns,) = await job.texts("the turns that /v1/diarize gave", "file")
    return await job.run(lambda: _formatted(_read_turns(turns), format))


@router.post("/v1/label", openapi_extra=request_body("turns", "transcript", bare=False))
async def label(job: Reading) -> Response:
    """Put the JSON turns that /v1/diarize gave on SRT, WebVTT or Whisper's JSON."""
    form = "a form with the files 'turns' and 'transcript'"
    turns, transcript = await job.texts(form, "turns", "transcript")

    def work() -> Response:
        text = decode_transcript(transcript)
        return Response(label_transcript(text, _read_turns(turns)), media_type="text/plain")

    return await job.run(work)


async def _reporting(
    job: RequestJob, work: Callable[[], str], state: dict[str, object]
) -> AsyncIterator[str]:
    """Lines on the way, then the work's own, or the error that ``ErrorMiddleware`` puts there."""
    future = job.start(work)
    while not future.done():
        yield _line(**state)
        await asyncio.wait([future], timeout=_REPORT_SECONDS)
    yield future.result()


def _line(**record: object) -> str:
    return json.dumps(record) + "\n"


def _formatted(turns: list[LabelledTurn], format: Format) -> Response:
    if format == "json":
        return JSONResponse(list(map(turn_record, turns)))
    if format == "csv":
        return Response(csv_table(turns), media_type="text/csv")
    return Response(rttm(turns), media_type="text/plain")


def _read_turns(text: bytes) -> list[LabelledTurn]:
    cure = "send the JSON array that /v1/diarize gave"
    try:
        turns = _TURNS.validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        cause = " ".join(map(str, (*first["loc"], first["msg"])))
        raise InputError(f"The turns cannot be read ({cause}): {cure}.") from error
    if not all(0 <= turn.start <= turn.end < 1e9 for turn in turns):
        raise InputError(f"A turn's times cannot be right: {cure}.")
    return [replace(turn, label=clean_name(turn.label)) for turn in turns]
