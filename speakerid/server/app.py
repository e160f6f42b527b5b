"""The application: the routes, inside the access rules and the errors' one form."""

from importlib.metadata import version

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError, WebSocketRequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from speakerid.server.access import Access, AccessMiddleware
from speakerid.server.errors import ErrorMiddleware, pass_on
from speakerid.server.keeper import ModelKeeper
from speakerid.server.limits import ServiceLimits
from speakerid.server.routes import listen, page, speakers, turns, verdicts
from speakerid.server.service import Service

_DESCRIPTION = """Audio is the request's body, whatever its content type, or the multipart field
`file`. Where the service has a token, send `Authorization: Bearer TOKEN`.

The WebSocket `/v1/listen?rate=HZ` takes 16-bit mono samples as binary messages, and answers with a
decision for every 0.1 s. A text message ends the utterance, and gets its verdict with `final` set.
"""


class ErrorBody(BaseModel):
    """`code` is for programs, and `message` gives the cause and the cure."""

    status: str
    code: str
    message: str


def create_app(keeper: ModelKeeper, access: Access, limits: ServiceLimits) -> FastAPI:
    """The ASGI application for one model."""
    app = FastAPI(
        title="speakerid",
        version=version("speakerid"),
        description=_DESCRIPTION,
        responses={"default": {"model": ErrorBody, "description": "An error"}},
        generate_unique_id_function=lambda route: route.name,
        docs_url=None,  # These two pages load scripts from elsewhere.
        redoc_url=None,
        redirect_slashes=False,
        # Paths hold names, which no setting of the environment may send anywhere.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.service = Service(keeper, limits)
    for module in (verdicts, speakers, turns, listen, page):
        app.include_router(module.router)
    for kind in (HTTPException, RequestValidationError, WebSocketRequestValidationError):
        app.add_exception_handler(kind, pass_on)
    app.add_middleware(ErrorMiddleware, stall_seconds=limits.stall_seconds)
    app.add_middleware(AccessMiddleware, access=access)
    return app
