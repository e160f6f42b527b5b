"""Who speaks in a clip."""

from typing import Annotated

from fastapi import APIRouter, Query
from starlette.datastructures import UploadFile
from starlette.responses import JSONResponse

from speakerid.audio import Clip
from speakerid.recognition.records import verdict_record
from speakerid.recognition.results import Verdict
from speakerid.server.errors import ServiceError
from speakerid.server.jobs import Reading
from speakerid.server.routes.names import Name, find_speaker
from speakerid.server.uploads import Part, file_name, one_file, open_upload, request_body

router = APIRouter()


@router.post("/v1/identify", openapi_extra=request_body("file"))
async def identify(
    job: Reading,
    part: Part,
    closed_set: Annotated[bool, Query(description="Give the best name at any score.")] = False,
) -> JSONResponse:
    """Tell who speaks in a clip, as `speakerid identify --json` does."""
    file = await one_file(job)

    def work() -> JSONResponse:
        team = job.keeper.current()
        if not team.speakers:
            raise ServiceError(
                "nobody_enrolled", "Nobody is enrolled yet: POST audio to /v1/speakers/NAME first."
            )
        verdict = team.identify(open_upload(job, file, part), closed_set=closed_set)
        return _answer(verdict, file, part)

    return await job.run(work)


@router.post("/v1/verify/{name:path}", openapi_extra=request_body("file"))
async def verify(job: Reading, name: Name, part: Part) -> JSONResponse:
    """Tell whether a clip is of one speaker: the status is `identified` for yes."""
    file = await one_file(job)

    def work() -> JSONResponse:
        team = job.keeper.current()
        find_speaker(team, name)
        verdict = team.verify(name, open_upload(job, file, part))
        return _answer(verdict, file, part)

    return await job.run(work)


def _answer(verdict: Verdict, file: UploadFile, part: Clip) -> JSONResponse:
    chosen = {key: value for key, value in vars(part).items() if value is not None}
    del chosen["path"]
    return JSONResponse(verdict_record(verdict, file=file_name(file), **chosen))
