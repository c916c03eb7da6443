"""Where every request arrives. A framework costs more than a whole draw, so batched routes are answered here."""

import asyncio
import re
from typing import Any

import msgspec
from litestar import Router

from fairdraw.access.authenticator import is_token
from fairdraw.access.keys import Key
from fairdraw.api import cors
from fairdraw.api.fast_routes import BODY_BYTES_MAX, DRAW, ROUTES, FastRoute
from fairdraw.api.framework import allowed_methods, build_framework
from fairdraw.api.players import Player, player_of, queue_draw
from fairdraw.api.wire import decode_body, from_http, idempotency_key, problem
from fairdraw.draws.messages import EncodedDraw
from fairdraw.errors import FairdrawError
from fairdraw.rules.file import FILE_BYTES_MAX
from fairdraw.server.http.asgi import call_asgi, path_and_query
from fairdraw.server.http.connection import Request
from fairdraw.server.worker import Worker

_DRAW_TARGET = re.compile(rb"/v1/campaigns/([\w-]+)/draws")
_encode = msgspec.json.Encoder().encode


class RequestRouter:
    def __init__(self, worker: Worker, site: Router) -> None:
        self._worker = worker
        self._framework = build_framework(worker, site)
        self._tasks: set[asyncio.Task[None]] = set()  # the loop keeps only weak references

    def serve(self, request: Request) -> None:
        try:
            if self._draw_at_once(request):
                return
        except Exception as error:
            self._reply(request, error)
            return
        task = asyncio.create_task(self._serve(request))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _draw_at_once(self, request: Request) -> bool:
        """Queue a draw without a task, if it is whole and all that it needs is in fresh memory."""
        found = _DRAW_TARGET.fullmatch(request.target)
        if not (found and request.complete and request.method == b"POST"):
            return False
        worker, headers, campaign_id = self._worker, request.headers, found[1].decode()
        runtime = worker.runtime_of(campaign_id)
        listings = runtime.campaigns.peek()
        listing = listings and listings.get(campaign_id)
        if not listing or len(request.body) > BODY_BYTES_MAX:
            return False
        if "origin" in headers:
            cors.allow(request, listing)
        caller = self._known_caller(DRAW, campaign_id, request)
        if caller is None:
            return False
        reply = self._reply_to_key if type(caller) is Key else self._reply
        body = decode_body(DRAW.decoder, request.body)
        queue_draw(worker, runtime, listing, caller, body, idempotency_key(headers), reply, request)
        request.discard_request()
        return True

    async def _serve(self, request: Request) -> None:
        worker, headers = self._worker, request.headers
        try:
            path, _ = path_and_query(request)
            if "origin" in headers and (found := cors.PLAYER_PATH.fullmatch(path)):
                allowed = cors.allow(request, await worker.listing(found[1]))
                if allowed and request.method == b"OPTIONS":
                    request.answer(204, cors.PREFLIGHT, b"")
                    return
            if request.method == b"OPTIONS" and self._list_methods(request, path):
                return
            for route in ROUTES if request.method == b"POST" else ():
                if found := route.path.fullmatch(path):
                    caller = self._known_caller(route, found[1], request) or await worker.access.authorize(
                        headers.get("authorization"), route.roles
                    )
                    body = await request.read(BODY_BYTES_MAX)
                    self._reply(request, await route.submit(worker, caller, found[1], headers, body))
                    return
            await call_asgi(self._framework, request, FILE_BYTES_MAX)
        except Exception as error:
            self._reply(request, from_http(error))

    def _list_methods(self, request: Request, path: str) -> bool:
        """Answer an OPTIONS, unless its path is unknown. The framework's own answer would leave out HEAD."""
        if path == "*":  # the server as a whole
            request.answer(204, [], b"")
        elif allowed := allowed_methods(self._framework, path):
            request.answer(204, [("allow", allowed)], b"")
        return request.answered

    def _known_caller(self, route: FastRoute, target: str, request: Request) -> Key | Player | None:
        headers, access = request.headers, self._worker.access
        authorization = headers.get("authorization")
        if route.takes_tokens and is_token(authorization):
            token = access.player(authorization, target)
            return player_of(self._worker, token, request.peer[0], headers)
        return access.known(authorization, route.roles)

    def _reply(self, request: Request, answer: Any, has_key: bool = False) -> None:
        if isinstance(answer, Exception):
            known = answer if isinstance(answer, FairdrawError) else FairdrawError
            self._worker.metrics.count_refusal(known.reason)
            has_key = has_key or self._worker.access.holds_key(request.headers.get("authorization"))
            request.answer(*problem(answer, keyless=not has_key))
        else:
            request.answer_json(answer.json if type(answer) is EncodedDraw else _encode(answer))

    def _reply_to_key(self, request: Request, answer: Any) -> None:
        """Reply to a queued draw that came with a valid key, whose headers are gone by now."""
        self._reply(request, answer, True)
