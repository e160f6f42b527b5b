"""Who may use the service: the token, the ``Host`` header, and pages of other origins."""

import ipaddress
import re
import secrets
import socket
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from speakerid.errors import InputError
from speakerid.server.errors import ServiceError

_TOKEN = re.compile(r"[!-~]+")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?")
_POLICY = (
    b"default-src 'self'; media-src blob:; base-uri 'none'; form-action 'none'; "
    b"frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


@dataclass(frozen=True)
class Access:
    """The token, if one is needed, and the hosts besides loopback that requests may name.

    ``any_address`` admits every IP address as a host. Unlike a name, an address cannot be rebound
    by another site, and a container does not know its own from outside.
    """

    token: str | None = None
    names: frozenset[str] = frozenset()
    any_address: bool = False

    @classmethod
    def choose(cls, host: str, address: str, token: str | None, aliases: Collection[str]) -> Self:
        """The rules for ``host``, bound at ``address``. Aliases mean that a proxy leads here."""
        if token is not None and not _TOKEN.fullmatch(token):
            raise InputError("The token cannot be sent in a header: use ASCII without spaces.")
        names = {host.lower()}
        for alias in aliases:
            if (name := _host_name(alias)) is None:
                raise InputError(f"{alias!r} is no host name: give one like voices.example.org.")
            names.add(name)
        if exposed := not ipaddress.ip_address(address).is_loopback:
            machine = socket.gethostname().lower()
            names |= {machine, f"{machine.partition('.')[0]}.local"}
        if token is None and (exposed or aliases):
            token = secrets.token_urlsafe(24)
        return cls(token, frozenset(names), exposed)

    def check(self, request: HTTPConnection) -> None:
        """Raise unless the request may go on. Only what is below /v1/ knows of people."""
        host = request.headers.get("host", "").lower()
        if not self._serves(_host_name(host)):
            raise ServiceError(
                "host",
                "The service does not answer to this Host: use the address that it printed, or "
                "start it with --allow-host NAME.",
            )
        private = request.scope["path"].startswith("/v1/")
        origin = request.headers.get("origin", f"http://{host}").lower()
        # An image or a script comes without an Origin. A link to the page may come from anywhere.
        embedded = private and request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if embedded or origin not in (f"http://{host}", f"https://{host}"):
            raise ServiceError(
                "origin", "Other sites may not use the service: call it from a program or its page."
            )
        if private and self.token:
            given = _token_of(request).encode(errors="replace")
            if not secrets.compare_digest(given, self.token.encode()):
                raise ServiceError(
                    "token",
                    "The token is missing or wrong: open the address that the service printed, or "
                    "send 'Authorization: Bearer TOKEN'.",
                )

    def _serves(self, name: str | None) -> bool:
        if name == "localhost" or name in self.names:
            return True
        try:
            return ipaddress.ip_address(name or "").is_loopback or self.any_address
        except ValueError:
            return False


def _host_name(host: str) -> str | None:
    match = _HOST.fullmatch(host.lower())
    return match[1] or match[2] if match else None


def _token_of(request: HTTPConnection) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return token.strip()
    # A browser cannot give a WebSocket a header.
    return request.query_params.get("token", "") if request.scope["type"] == "websocket" else ""


class AccessMiddleware:
    """Applies ``Access`` before anything is read, and tells browsers to keep answers private."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        app = self._app
        try:
            self._access.check(HTTPConnection(scope))
        except ServiceError as error:
            app = error.response()
        await app(scope, receive, send_with_headers)
