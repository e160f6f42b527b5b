"""The page's files, and what tells that the service is up. None of it needs the token."""

from dataclasses import asdict
from importlib.resources import files

from fastapi import APIRouter
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from speakerid.errors import SpeakerIdError
from speakerid.server.errors import ServiceError
from speakerid.server.jobs import Reading

# The system's own table is not to be trusted: on Windows it may call a script plain text.
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_FILES = {
    file.name: (file.read_bytes(), kind)
    for file in (files("speakerid.server") / "page").iterdir()
    if (kind := _TYPES.get(file.name.rpartition(".")[2]))
}

router = APIRouter()


@router.get("/", include_in_schema=False)
async def page() -> Response:
    """The page."""
    return await page_file("index.html")


@router.get("/page/{name}", include_in_schema=False)
async def page_file(name: str) -> Response:
    """A file of the page, from memory: no request reaches the disk."""
    if name not in _FILES:
        raise HTTPException(404)
    content, kind = _FILES[name]
    return Response(content, media_type=kind)


@router.get("/health")
async def health(job: Reading) -> Response:
    """Tell that the service is ready for requests, and its limits."""

    def work() -> Response:
        try:
            job.keeper.current()
        except SpeakerIdError as error:
            raise ServiceError(
                "model", "The model cannot be read: GET /v1/speakers tells why."
            ) from error
        return JSONResponse({"status": "ready", "limits": asdict(job.limits)})

    return await job.run(work)
