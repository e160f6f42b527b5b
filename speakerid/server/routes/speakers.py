"""Listing, enrolling, renaming and removing speakers."""

from itertools import pairwise
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, ValidationError
from starlette.responses import JSONResponse, Response

from speakerid.diarization.turns import LabelledTurn
from speakerid.errors import InputError
from speakerid.names import clean_name
from speakerid.recognition.records import enrolment_record, recording_records, speaker_records
from speakerid.server.jobs import Changing, Reading
from speakerid.server.routes.names import Name, find_speaker
from speakerid.server.uploads import audio_request, chosen_part, open_upload

_SPAN = r"\d{1,9}(\.\d+)?-\d{1,9}(\.\d+)?"
_SPANS = f"^{_SPAN}(,{_SPAN})*$"
_SPEAKER = "/v1/speakers/{name:path}"

router = APIRouter()


class Renaming(BaseModel):
    """The new name."""

    name: str


@router.get("/v1/speakers")
async def speakers(job: Reading) -> Response:
    """List the speakers, as `speakerid speakers --json` does."""
    return await job.run(lambda: JSONResponse(speaker_records(job.keeper.current().model)))


@router.get(_SPEAKER)
async def recordings(job: Reading, name: Name) -> Response:
    """List one speaker's recordings."""

    def work() -> Response:
        team = job.keeper.current()
        find_speaker(team, name)
        return JSONResponse(recording_records(team.recordings(name)))

    return await job.run(work)


@router.post(_SPEAKER, openapi_extra=audio_request())
async def enroll(
    job: Changing,
    name: Name,
    force: Annotated[bool, Query(description="Take audio that sounds unlike them.")] = False,
    spans: Annotated[
        str | None,
        Query(description="Only these seconds, as in 3.2-9.6,15-21", pattern=_SPANS),
    ] = None,
) -> Response:
    """Add audio to a new or enrolled speaker. The answer comes once the model is on disk."""
    if spans and chosen_part(job).keys() & {"start", "end"}:
        raise InputError("'spans' takes the place of 'start' and 'end': give one or the other.")
    stretches = _stretches(spans, name) if spans else []
    files = await job.files()

    def work() -> Response:
        uploads = [open_upload(job, file, stretches) for file in files]
        with job.keeper.editing() as team:
            return JSONResponse(enrolment_record(team.enroll(name, *uploads, force=force)))

    return await job.run(work)


@router.patch(
    _SPEAKER,
    openapi_extra={
        "requestBody": {"content": {"application/json": {"schema": Renaming.model_json_schema()}}}
    },
)
async def rename(job: Changing, name: Name) -> Response:
    """Give a speaker another name."""
    form = 'the new name as JSON, as in {"name": "Ada"}'
    (body,) = await job.texts(form, "file")

    def work() -> Response:
        try:
            new = clean_name(Renaming.model_validate_json(body).name)
        except ValidationError as error:
            raise InputError(f"The request's body is not as expected: send {form}.") from error
        with job.keeper.editing() as team:
            find_speaker(team, name)
            team.rename(name, new)
        return JSONResponse(speaker_records(team.model)[find_speaker(team, new)])

    return await job.run(work)


@router.delete(_SPEAKER)
async def remove(
    job: Changing,
    name: Name,
    recording: Annotated[int | None, Query(description="Only this recording, from 1.")] = None,
) -> Response:
    """Delete a speaker from the model, or one of their recordings."""

    def work() -> Response:
        with job.keeper.editing() as team:
            find_speaker(team, name)
            job.check()
            team.remove(name, recording=recording)
        return JSONResponse({"status": "removed", "speaker": name, "recording": recording})

    return await job.run(work)


def _stretches(spans: str, name: str) -> list[LabelledTurn]:
    pairs = sorted([float(time) for time in span.split("-")] for span in spans.split(","))
    if any(earlier > later for earlier, later in pairwise(time for p in pairs for time in p)):
        raise InputError("The spans overlap or run backwards: give them as in 3.2-9.6,15-21.")
    return [LabelledTurn(start, end, name, 1.0, name) for start, end in pairs]
