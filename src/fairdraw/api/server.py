"""Starts granian."""

import logging.config
import resource
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from granian import Granian
from granian.constants import HTTPModes, Interfaces, Loops
from granian.http import HTTP1Settings
from granian.log import LogLevels
from litestar import Router

from fairdraw import logs
from fairdraw.api.gateway import Gateway
from fairdraw.api.metrics import shared_by_workers
from fairdraw.api.worker import edge_of
from fairdraw.app import Fairdraw
from fairdraw.errors import SetupError
from fairdraw.settings import Settings

# granian leaves connections past this unanswered, so it is far above the queue's own bound.
CONNECTIONS_MAX = 16_000
HEAD_BYTES_MAX = 65_536
SHUTDOWN_WAIT_S = 20


def serve(
    settings: Settings, site: Callable[[], Router], host: str, port: int, workers: int, banner: str = ""
) -> None:
    """Serve until SIGTERM or SIGINT. `banner` goes to stdout once requests are taken."""
    log_config = logs.server_config(settings.log_level)
    logging.config.dictConfig(log_config)
    # Migrate, or fail with a clear message, once and before any worker starts.
    edge_of(settings)
    with Fairdraw(settings=settings) as app:
        app.storage.read(app.vault.check)
        if workers > 1 and any(storage.backend.name == "sqlite" for storage in app.databases.all):
            raise SetupError(
                "SQLite has one writer, and more workers only slow it; leave out --workers, or use PostgreSQL"
            )
    address = free_address(host, port)
    _allow_open_files(CONNECTIONS_MAX + 1024)
    load: Any = partial(Gateway, settings, site, url_of(address, port), banner)
    server = Granian(
        "fairdraw",
        address=address,
        port=port,
        interface=Interfaces.RSGI,
        workers=workers,
        loop=Loops.uvloop,
        http=HTTPModes.http1,
        http1_settings=HTTP1Settings(max_buffer_size=HEAD_BYTES_MAX),
        websockets=False,
        backlog=4096,
        backpressure=CONNECTIONS_MAX,
        respawn_failed_workers=True,
        workers_kill_timeout=SHUTDOWN_WAIT_S,
        log_level=LogLevels.warning,
        log_dictconfig=log_config,
    )
    with shared_by_workers(workers):
        server.serve(target_loader=load, wrap_loader=False)


def url_of(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def free_address(host: str, port: int) -> str:
    """granian shares its port, so a second server would silently take half of the first one's requests."""
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        socket.create_server(address, family=family).close()
    except OSError as error:
        raise SetupError(
            f"cannot listen on {host} port {port}: {(error.strerror or '').partition(' (')[0]}; "
            "choose another with --port or FAIRDRAW_PORT"
        ) from None
    return str(address[0])


def _allow_open_files(wanted: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))
