"""Every failure as one JSON object, with a code for programs and the cause and cure for people."""

import asyncio
import logging
from contextlib import suppress

from fastapi.exceptions import RequestValidationError, WebSocketRequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketDisconnect

from speakerid.errors import AudioError, InputError, NoSpeechError, SpeakerIdError, WrongVoiceError
from speakerid.recognition.voice_check import FORCE

STATUS = {
    "input": 400,
    "token": 401,
    "host": 403,
    "origin": 403,
    "not_found": 404,
    "method": 405,
    "stalled": 408,
    "nobody_enrolled": 409,
    "wrong_voice": 409,
    "too_large": 413,
    "too_long": 413,
    "audio": 422,
    "no_speech": 422,
    "fault": 500,
    "busy": 503,
    "model": 503,
    "stopping": 503,
    "storage": 507,
}
"""Each code's HTTP status. A WebSocket is closed with 4000 plus that number."""

_FORCE = "enrol it anyway with ?force=true"
_HEADERS = {"token": {"WWW-Authenticate": "Bearer"}, "busy": {"Retry-After": "1"}}


class ServiceError(Exception):
    """A request that is refused. ``code`` is a key of ``STATUS``."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code

    def record(self) -> dict[str, object]:
        """The JSON object."""
        return {"status": "error", "code": self.code, "message": str(self)}

    def response(self) -> JSONResponse:
        """The HTTP response, which also serves to deny a WebSocket."""
        return JSONResponse(self.record(), STATUS[self.code], _HEADERS.get(self.code))


def explain(error: BaseException) -> ServiceError:
    """What a client is told of an exception. Only one that is our own fault is logged."""
    match error:
        case ServiceError():
            return error
        case WrongVoiceError():
            return ServiceError("wrong_voice", str(error).replace(FORCE, _FORCE))
        case NoSpeechError():
            return ServiceError("no_speech", str(error))
        case AudioError():
            return ServiceError("audio", str(error))
        case InputError():
            return ServiceError("input", str(error))
        case SpeakerIdError():
            return ServiceError("model", str(error))
        case RequestValidationError() | WebSocketRequestValidationError():
            first = error.errors()[0]
            cause = f"The parameter '{first['loc'][-1]}' is wrong ({first['msg']})"
            return ServiceError("input", f"{cause}: /openapi.json describes it.")
        case HTTPException():
            code, what = ("method", "method") if error.status_code == 405 else ("not_found", "path")
            return ServiceError(code, f"No request has this {what}: /openapi.json lists them.")
        case asyncio.CancelledError():
            return ServiceError("stopping", "The service is stopping: try again once it is back.")
        case MemoryError():
            return ServiceError("busy", "The service ran out of memory: send less at once.")
        case OSError():
            cause = f"The service cannot store its data ({error.strerror})"
            return ServiceError("storage", f"{cause}: free some space on its machine.")
    logging.getLogger("uvicorn.error").error("A request failed.", exc_info=error)
    return ServiceError("fault", "The service failed: please report the error that it printed.")


async def pass_on(_: HTTPConnection, error: Exception) -> None:
    """An exception handler that leaves the framework's own errors to ``ErrorMiddleware``."""
    raise error


class ErrorMiddleware:
    """Answers with ``explain``, and lets go of a client that does not read its answer."""

    def __init__(self, app: ASGIApp, stall_seconds: float) -> None:
        self._app, self._stall_seconds = app, stall_seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = streaming = False

        async def send_in_time(message: Message) -> None:
            nonlocal started, streaming
            started, streaming = True, message.get("more_body", False)
            try:
                async with asyncio.timeout(self._stall_seconds):
                    await send(message)
            except (TimeoutError, OSError):
                raise ClientDisconnect from None

        try:
            await self._app(scope, receive, send_in_time)
        except (ClientDisconnect, WebSocketDisconnect):
            pass
        except (Exception, asyncio.CancelledError) as error:
            refusal = explain(error)
            with suppress(ClientDisconnect):
                if scope["type"] == "websocket":
                    # A browser cannot read a denied handshake, so the reason is a message.
                    if not started:
                        await WebSocket(scope, receive, send_in_time).accept()
                    text = bytes(refusal.response().body).decode()
                    await send_in_time({"type": "websocket.send", "text": text})
                    code = 4000 + STATUS[refusal.code]
                    await send_in_time({"type": "websocket.close", "code": code})
                elif not started:
                    await refusal.response()(scope, receive, send_in_time)
                elif streaming:
                    line = bytes(refusal.response().body) + b"\n"
                    await send_in_time({"type": "http.response.body", "body": line})
