"""Where every request arrives. The framework costs more than a whole draw, so fast routes are answered here."""

import asyncio
import time

from litestar.utils import normalize_path

from fairdraw.access.permissions import Principal
from fairdraw.api import cors
from fairdraw.api.fast_routes import BODY_BYTES_MAX, FastRoute, find_route
from fairdraw.api.framework import allowed_methods, build_framework
from fairdraw.api.intake import Intake
from fairdraw.api.replies import Replies
from fairdraw.api.visit import Site, VisitRoutes
from fairdraw.api.wire import decode_body, from_http, idempotency_key
from fairdraw.campaigns.records import unknown_campaign
from fairdraw.rules.file import FILE_BYTES_MAX
from fairdraw.server.draw_pipeline import DirectPlayer
from fairdraw.server.http.asgi import call_asgi, path_and_query
from fairdraw.server.http.connection import Request
from fairdraw.server.worker import Worker


class RequestRouter:
    """Sends each request to the intake of draws, the routes of a visit, another fast route, or the framework."""

    def __init__(self, worker: Worker, site: Site) -> None:
        self._worker = worker
        self._framework = build_framework(worker, site.router, site.wrong_link)
        self._visit = VisitRoutes(worker, site)
        self._replies = Replies(worker)
        self._intake = Intake(worker, self._replies, self._route_slowly)
        self._tasks: set[asyncio.Task[None]] = set()  # the loop keeps only weak references

    def serve(self, request: Request) -> None:
        if request.method == b"POST" and request.complete:
            self._intake.add(request)
            return
        try:
            if not self._visit.serve(request):
                self._route_slowly(request)
        except Exception as error:
            self._replies.send(request, error)

    def _route_slowly(self, request: Request) -> None:
        """Give a request a task, in which it can wait."""
        task = asyncio.create_task(self._route(request))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _route(self, request: Request) -> None:
        try:
            path, _ = path_and_query(request)
            if "origin" in request.headers and (found := cors.PLAYER_PATH.fullmatch(path)):
                allowed = cors.allow(request, await self._worker.find_campaign(found[1]))
                if allowed and request.method == b"OPTIONS":
                    request.answer(204, cors.PREFLIGHT, b"")
                    return
            if request.method == b"OPTIONS" and self._list_methods(request, path):
                return
            if request.method == b"POST" and (fast := find_route(normalize_path(path))):
                await self._serve_fast(request, *fast)
            else:
                await call_asgi(self._framework, request, FILE_BYTES_MAX)
        except Exception as error:
            self._replies.send(request, from_http(error))

    async def _serve_fast(self, request: Request, route: FastRoute, target: str) -> None:
        """Wait for the caller's key, the body and the campaign, in that order, and queue the request."""
        worker = self._worker
        principal = await worker.access.admit(request.headers.get("authorization"), route.permission, target)
        if not principal.covers(target):  # of the keys that can be limited, only draw keys come here
            raise unknown_campaign(target)
        body = decode_body(route.decoder, await request.read(BODY_BYTES_MAX))
        if route.answer is None:
            campaign = await worker.campaign(target)
            draw = self._intake.prepare_draw(request, campaign, principal, body, time.monotonic())
            worker.runtime_of(target).draws.submit([draw])
        else:
            caller: Principal | DirectPlayer = principal
            if principal.token:
                caller = worker.direct_player(principal.token, request.peer[0], request.headers)
            answer = await route.answer(worker, caller, target, body, idempotency_key(request.headers))
            self._replies.send(request, answer)

    def _list_methods(self, request: Request, path: str) -> bool:
        """Answer an OPTIONS, unless its path is unknown. The framework's own answer would leave out HEAD."""
        if path == "*":  # the server as a whole
            request.answer(204, [], b"")
        elif allowed := allowed_methods(self._framework, path):
            request.answer(204, [("allow", allowed)], b"")
        return request.answered
