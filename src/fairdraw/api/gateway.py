"""The RSGI application. A framework costs more than a whole draw, so batched routes are answered here."""

import asyncio
import gc
import os
import signal
from collections.abc import Callable
from typing import Any

import msgspec
from litestar import Router

from fairdraw.api import cors
from fairdraw.api.access import is_token
from fairdraw.api.batched import BODY_BYTES_MAX, ROUTES, BatchedRoute
from fairdraw.api.bodies import BodyReader
from fairdraw.api.bridge import call_asgi
from fairdraw.api.framework import build_framework
from fairdraw.api.players import Player, player_of
from fairdraw.api.wire import problem
from fairdraw.api.worker import Worker
from fairdraw.app import Fairdraw
from fairdraw.campaigns.file import FILE_BYTES_MAX
from fairdraw.errors import FairdrawError
from fairdraw.keys import Key
from fairdraw.logs import get_logger
from fairdraw.settings import Settings

log = get_logger(__name__)

_JSON_HEADERS = [("content-type", "application/json")]  # no cache stores the answer to a POST
_PARENT_CHECK_S = 0.25
_encode = msgspec.json.Encoder().encode


class Gateway:
    def __init__(self, settings: Settings, site: Callable[[], Router], url: str, banner: str) -> None:
        self._site = site
        self._settings = settings
        self._url = url
        self._banner = banner
        self._parent = os.getppid()

    def __rsgi_init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._worker = Worker(Fairdraw(settings=self._settings), loop)
        self._bodies = BodyReader(loop)
        self._framework = build_framework(self._worker, self._site())
        # Requests make many short-lived objects and next to no cycles.
        gc.freeze()
        gc.set_threshold(20_000, 10, 10)
        loop.call_later(0.05, self._announce)
        self._follow_parent(loop)

    def __rsgi_del__(self, loop: asyncio.AbstractEventLoop) -> None:
        loop.run_until_complete(self._worker.close())
        log.info("stopped", pid=os.getpid())

    async def __rsgi__(self, scope: Any, protocol: Any) -> None:
        headers = scope.headers
        try:
            path, worker = scope.path, self._worker
            if (origin := headers.get("origin")) and await cors.allows(worker, path, origin):
                protocol = cors.CrossOrigin(protocol, origin)
                if scope.method == "OPTIONS":
                    protocol.response_bytes(204, cors.PREFLIGHT, b"")
                    return
            for route in ROUTES if scope.method == "POST" else ():
                if found := route.path.fullmatch(path):
                    caller = worker.access.known(
                        headers.get("authorization"), route.roles
                    ) or await self._caller(route, found[1], scope)
                    body = await self._bodies.read(headers, protocol, BODY_BYTES_MAX)
                    answer = await route.submit(worker, caller, found[1], headers, body)
                    if isinstance(answer, FairdrawError):
                        self._refuse(protocol, answer)
                    else:
                        protocol.response_bytes(200, _JSON_HEADERS, _encode(answer))
                    return
            await call_asgi(self._framework, scope, protocol, self._bodies, FILE_BYTES_MAX)
        except Exception as error:
            self._refuse(protocol, error)

    def _refuse(self, protocol: Any, error: Exception) -> None:
        self._worker.metrics.count_refusal(
            (error if isinstance(error, FairdrawError) else FairdrawError).reason
        )
        protocol.response_bytes(*problem(error))

    async def _caller(self, route: BatchedRoute, target: str, scope: Any) -> Key | Player:
        headers, access = scope.headers, self._worker.access
        authorization = headers.get("authorization")
        if route.takes_tokens and is_token(authorization):
            token = access.player(authorization, target)
            return player_of(self._worker, token, scope.client, headers, headers.get_all("x-forwarded-for"))
        return await access.authorize(authorization, route.roles)

    def _announce(self) -> None:
        log.info("serving", url=self._url, database=self._worker.app.storage.backend.label, pid=os.getpid())
        if self._banner:
            print(self._banner, flush=True)

    def _follow_parent(self, loop: asyncio.AbstractEventLoop) -> None:
        """A worker whose supervisor was killed would otherwise hold the port for ever."""
        if os.getppid() == self._parent:
            loop.call_later(_PARENT_CHECK_S, self._follow_parent, loop)
        else:
            signal.raise_signal(signal.SIGTERM)
