"""Who speaks in a clip."""

from typing import Annotated

from fastapi import APIRouter, Query
from starlette.datastructures import UploadFile
from starlette.responses import JSONResponse, Response

from speakerid.recognition.records import verdict_record
from speakerid.recognition.results import Verdict
from speakerid.server.errors import ServiceError
from speakerid.server.jobs import Reading, RequestJob
from speakerid.server.routes.names import Name, find_speaker
from speakerid.server.uploads import audio_request, chosen_part, file_name, one_file, open_upload

router = APIRouter()


@router.post("/v1/identify", openapi_extra=audio_request())
async def identify(
    job: Reading,
    closed_set: Annotated[bool, Query(description="Give the best name at any score.")] = False,
) -> Response:
    """Tell who speaks in a clip, as `speakerid identify --json` does."""
    file = await one_file(job)

    def work() -> Response:
        team = job.keeper.current()
        if not team.speakers:
            raise ServiceError(
                "nobody_enrolled", "Nobody is enrolled yet: POST audio to /v1/speakers/NAME first."
            )
        verdict = team.identify(open_upload(job, file), closed_set=closed_set)
        return _answer(job, file, verdict)

    return await job.run_brief(work)


@router.post("/v1/verify/{name:path}", openapi_extra=audio_request())
async def verify(job: Reading, name: Name) -> Response:
    """Tell whether a clip is of one speaker: the status is `identified` for yes."""
    file = await one_file(job)

    def work() -> Response:
        team = job.keeper.current()
        find_speaker(team, name)
        verdict = team.verify(name, open_upload(job, file))
        return _answer(job, file, verdict)

    return await job.run_brief(work)


def _answer(job: RequestJob, file: UploadFile, verdict: Verdict) -> Response:
    return JSONResponse(verdict_record(verdict, file=file_name(file), **chosen_part(job)))
