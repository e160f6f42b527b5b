"""The listening socket, and Uvicorn on it."""

import asyncio
import logging
import socket
import ssl
from pathlib import Path
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from speakerid.errors import InputError
from speakerid.server.errors import ServiceError
from speakerid.server.limits import ServiceLimits

GRACE_SECONDS = 3
"""How long open requests may take to finish once the service is told to stop."""


def resolve(host: str, port: int) -> tuple[socket.AddressFamily, Any]:
    """The family and the address to bind. IPv4 comes first, since every client tries it."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"{host!r} is no known host: give an address of this machine, or 0.0.0.0 for all."
        ) from error
    family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    return family, address


def listen_on(family: socket.AddressFamily, address: Any) -> socket.socket:
    """A socket that already queues clients."""
    try:
        listener = socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise InputError(
            f"Cannot listen on port {address[1]} of {address[0]} ({reason}): choose another "
            "--port or --host."
        ) from error
    # Connections inherit this. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def tls_context(certificate: Path, key: Path | None) -> ssl.SSLContext:
    """TLS from PEM files. Without ``key``, the certificate's file holds it."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key)
    except OSError as error:
        raise InputError(
            f"The certificate {certificate} cannot be used ({error.strerror}): give it and its "
            "--key as PEM files."
        ) from error
    return context


class _Connection(H11Protocol):
    """Uvicorn's own would wait for ever for a request, and answer a broken one in plain text."""

    stall_seconds: float
    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watch()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._watch()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._watch()

    def send_400_response(self, msg: str) -> None:
        refusal = ServiceError("input", "The request is not valid HTTP: percent-encode its URL.")
        head = b"HTTP/1.1 400 Bad Request\r\ncontent-type: application/json\r\nconnection: close"
        self.transport.write(head + b"\r\n\r\n" + refusal.response().body)
        self.transport.close()

    def _watch(self) -> None:
        waiting = self in self.connections and (not self.cycle or self.cycle.response_complete)
        if waiting and not self._timer:
            self._timer = self.loop.call_later(self.stall_seconds, self.transport.close)
        elif self._timer and not waiting:
            self._timer.cancel()
            self._timer = None


def create_server(
    app: ASGIApp, limits: ServiceLimits, tls: ssl.SSLContext | None
) -> uvicorn.Server:
    """A server that logs no request, since their paths hold names."""

    class Connection(_Connection):
        stall_seconds = limits.stall_seconds

    config = uvicorn.Config(
        app,
        http=Connection,
        lifespan="off",
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        workers=1,
        ws_max_size=limits.message_bytes,
        ws_per_message_deflate=False,
        # A pong would queue behind audio that is sent ahead. Silence is timed by the route.
        ws_ping_interval=None,
        timeout_keep_alive=round(limits.stall_seconds),
        timeout_graceful_shutdown=GRACE_SECONDS,
        ssl_context_factory=(lambda *_: tls) if tls else None,
    )
    logging.getLogger("uvicorn.error").addFilter(_is_a_fault)
    return uvicorn.Server(config)


def _is_a_fault(record: logging.LogRecord) -> bool:
    """Uvicorn also calls it an error when a stalled client is dropped, or a stop ends a request."""
    return bool(record.exc_info)
