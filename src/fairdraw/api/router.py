"""Where every request arrives. A framework costs more than a whole draw, so batched routes are answered here."""

import asyncio
import re
from typing import Any

import msgspec
from litestar import Router

from fairdraw.access.authenticator import is_token
from fairdraw.access.keys import Key
from fairdraw.api import cors
from fairdraw.api.fast_routes import BODY_BYTES_MAX, DRAW, ROUTES, BatchedRoute
from fairdraw.api.framework import allowed_methods, build_framework
from fairdraw.api.players import Player, player_of, queue_draw
from fairdraw.api.wire import decode_body, idempotency_key, problem
from fairdraw.draws.messages import SpeltDraw
from fairdraw.errors import FairdrawError
from fairdraw.rules.file import FILE_BYTES_MAX
from fairdraw.server.http.asgi import call_asgi, path_and_query
from fairdraw.server.http.request import Exchange
from fairdraw.server.worker import Worker

_DRAW_TARGET = re.compile(rb"/v1/campaigns/([\w-]+)/draws")
_encode = msgspec.json.Encoder().encode


class Gateway:
    def __init__(self, worker: Worker, site: Router) -> None:
        self._worker = worker
        self._framework = build_framework(worker, site)
        self._tasks: set[asyncio.Task[None]] = set()  # the loop keeps only weak references

    def serve(self, exchange: Exchange) -> None:
        try:
            if self._draw_at_once(exchange):
                return
        except Exception as error:
            self._reply(exchange, error)
            return
        task = asyncio.create_task(self._serve(exchange))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _draw_at_once(self, exchange: Exchange) -> bool:
        """Queue a draw without a task, if it is whole and all that it needs is in fresh memory."""
        found = _DRAW_TARGET.fullmatch(exchange.target)
        if not (found and exchange.complete and exchange.method == b"POST"):
            return False
        worker, headers, campaign_id = self._worker, exchange.headers, found[1].decode()
        lane = worker.lane_of(campaign_id)
        listings = lane.campaigns.peek()
        listing = listings and listings.get(campaign_id)
        if not listing or len(exchange.body) > BODY_BYTES_MAX:
            return False
        if "origin" in headers:
            cors.allow(exchange, listing)
        caller = self._known_caller(DRAW, campaign_id, exchange)
        if caller is None:
            return False
        reply = self._reply_to_key if type(caller) is Key else self._reply
        body = decode_body(DRAW.decoder, exchange.body)
        queue_draw(worker, lane, listing, caller, body, idempotency_key(headers), reply, exchange)
        exchange.discard_request()
        return True

    async def _serve(self, exchange: Exchange) -> None:
        worker, headers = self._worker, exchange.headers
        try:
            path, _ = path_and_query(exchange)
            if "origin" in headers and (found := cors.PLAYER_PATH.fullmatch(path)):
                allowed = cors.allow(exchange, await worker.listing(found[1]))
                if allowed and exchange.method == b"OPTIONS":
                    exchange.answer(204, cors.PREFLIGHT, b"")
                    return
            if exchange.method == b"OPTIONS" and self._list_methods(exchange, path):
                return
            for route in ROUTES if exchange.method == b"POST" else ():
                if found := route.path.fullmatch(path):
                    caller = self._known_caller(route, found[1], exchange) or await worker.access.authorize(
                        headers.get("authorization"), route.roles
                    )
                    body = await exchange.read(BODY_BYTES_MAX)
                    self._reply(exchange, await route.submit(worker, caller, found[1], headers, body))
                    return
            await call_asgi(self._framework, exchange, FILE_BYTES_MAX)
        except Exception as error:
            self._reply(exchange, error)

    def _list_methods(self, exchange: Exchange, path: str) -> bool:
        """Answer an OPTIONS, unless its path is unknown. The framework's own answer would leave out HEAD."""
        if path == "*":  # the server as a whole
            exchange.answer(204, [], b"")
        elif allowed := allowed_methods(self._framework, path):
            exchange.answer(204, [("allow", allowed)], b"")
        return exchange.answered

    def _known_caller(self, route: BatchedRoute, target: str, exchange: Exchange) -> Key | Player | None:
        headers, access = exchange.headers, self._worker.access
        authorization = headers.get("authorization")
        if route.takes_tokens and is_token(authorization):
            token = access.player(authorization, target)
            return player_of(self._worker, token, exchange.peer[0], headers)
        return access.known(authorization, route.roles)

    def _reply(self, exchange: Exchange, answer: Any, has_key: bool = False) -> None:
        if isinstance(answer, Exception):
            known = answer if isinstance(answer, FairdrawError) else FairdrawError
            self._worker.metrics.count_refusal(known.reason)
            has_key = has_key or self._worker.access.holds_key(exchange.headers.get("authorization"))
            exchange.answer(*problem(answer, keyless=not has_key))
        else:
            exchange.answer_json(answer.json if type(answer) is SpeltDraw else _encode(answer))

    def _reply_to_key(self, exchange: Exchange, answer: Any) -> None:
        """Reply to a queued draw that came with a valid key, whose headers are gone by now."""
        self._reply(exchange, answer, True)
