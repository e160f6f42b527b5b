"""The ``serve`` command."""

import ipaddress
import os
import signal
import socket
from pathlib import Path
from urllib.parse import quote

import click

from speakerid.blas import serial_blas
from speakerid.cli import common
from speakerid.cli.common import counted, say, warn
from speakerid.errors import import_extra
from speakerid.features.frontend import FRONT_ENDS


@click.command()
@click.option(
    "--host",
    metavar="H",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. Any but loopback needs a token.",
)
@click.option(
    "--port",
    metavar="P",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="The port; 0 picks a free one.",
)
@click.option(
    "--token",
    envvar="SPEAKERID_TOKEN",
    show_envvar=True,
    help="What clients must send. [default: none on loopback, else a new one]",
)
@click.option(
    "--allow-host",
    "aliases",
    metavar="NAME",
    multiple=True,
    help="Another name under which clients reach the service, as behind a proxy.",
)
@click.option("--certificate", type=common.PATH, metavar="FILE", help="Serve HTTPS (PEM).")
@click.option("--key", type=common.PATH, metavar="FILE", help="The certificate's private key.")
@click.option("--features", type=click.Choice(FRONT_ENDS), help="The front end of a new model.")
@common.model_option
@common.encoder_option
def serve(
    host: str,
    port: int,
    token: str | None,
    aliases: tuple[str, ...],
    certificate: Path | None,
    key: Path | None,
    features: str | None,
    model: Path,
    encoder: str | None,
) -> None:
    """Start the web page and the HTTP service, until Ctrl-C.

    There need be no model yet. Changes are saved at once, and uploads are not kept.
    """
    if key and not certificate:
        raise click.UsageError("--key needs its --certificate.")
    for module in ("fastapi", "python_multipart", "uvicorn", "websockets"):
        import_extra(module, "serve")
    from speakerid.server import network
    from speakerid.server.access import Access
    from speakerid.server.app import create_app
    from speakerid.server.keeper import ModelKeeper
    from speakerid.server.limits import ServiceLimits

    signal.signal(signal.SIGTERM, _leave)
    family, address = network.resolve(host, port)
    access = Access.choose(host, address[0], token, aliases)
    tls = network.tls_context(certificate, key) if certificate else None
    with network.listen_on(family, address) as listener, serial_blas():
        keeper, limits = ModelKeeper(model, features, encoder), ServiceLimits()
        server = network.create_server(create_app(keeper, access, limits), limits, tls)
        url = page_address("https" if tls else "http", host, *listener.getsockname()[:2])
        # A token that the user chose stays out of the logs.
        made = access.token and not token
        say(f"Serving on {url}" + (f"#token={quote(str(access.token))}" if made else ""))
        if made:
            say(f"Token: {access.token}")
        warn(f"{model} holds {counted(len(keeper.current().speakers), 'speaker')}. Ctrl-C stops.")
        if access.any_address and not tls:
            warn(
                "Warning: without --certificate, audio and the token cross the network unencrypted,"
                " and browsers on other machines allow no microphone."
            )
        # Uvicorn stops on either signal, and then raises it again for these handlers.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, server.handle_exit)
        server.run([listener])
    _leave()


def page_address(scheme: str, host: str, bound: str, port: int) -> str:
    """The URL to open. An address that stands for all of the machine's gives way to its name."""
    if ipaddress.ip_address(bound).is_unspecified:
        host = socket.gethostname()
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}/"


def _leave(*_: object) -> None:
    """A normal exit would wait for a thread that may be waiting for the model's lock."""
    os._exit(0)
