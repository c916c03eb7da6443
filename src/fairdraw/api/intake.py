"""Takes in together the draws that arrive in one turn of the event loop.

A step costs far less in a loop over many requests than it does between two system calls. A request whose campaign
and caller are in fresh memory needs no task either. Any other goes back to the router, which can wait for them.
"""

import asyncio
import re
import time
from collections import defaultdict
from collections.abc import Callable

from fairdraw.access.permissions import Principal
from fairdraw.api import cors
from fairdraw.api.code_intake import CodeIntake
from fairdraw.api.fast_routes import BODY_BYTES_MAX, DRAW, ID
from fairdraw.api.replies import Replies
from fairdraw.api.wire import decode_body, idempotency_key
from fairdraw.campaigns.campaign_cache import CachedCampaign
from fairdraw.draws.messages import DrawBody
from fairdraw.errors import FairdrawError
from fairdraw.server.draw_pipeline import DrawPipeline, QueuedDraw, prepare
from fairdraw.server.http.connection import Request
from fairdraw.server.worker import Worker

# The draw's path where it needs no decoding.
_PLAIN_DRAW_PATH = re.compile(DRAW.path.replace(ID, r"([\w-]+)").encode())


class Intake:
    """Gathers whole POSTs by their target, and hands draws to their pipelines and the rest to `CodeIntake`."""

    def __init__(self, worker: Worker, replies: Replies, route_slowly: Callable[[Request], None]) -> None:
        self._worker = worker
        self._send = replies.send
        self._send_to_key = replies.send_to_key
        self._route_slowly = route_slowly
        self._codes = CodeIntake(worker, replies, route_slowly)
        self._arrived: dict[bytes, list[Request]] = defaultdict(list)

    def add(self, request: Request) -> None:
        if not self._arrived:
            asyncio.get_running_loop().call_soon(self._take_all)
        self._arrived[request.target].append(request)

    def _take_all(self) -> None:
        arrived = self._arrived
        self._arrived = defaultdict(list)
        draws: dict[DrawPipeline, list[QueuedDraw]] = defaultdict(list)
        for target, requests in arrived.items():
            if found := self._find_campaign(target):
                pipeline, campaign = found
                draws[pipeline] += self._prepare_draws(campaign, requests)
            else:
                self._codes.take(target, requests)
        for pipeline, its_draws in draws.items():
            pipeline.submit(its_draws)

    def _find_campaign(self, target: bytes) -> tuple[DrawPipeline, CachedCampaign] | None:
        """Return the campaign whose draws a target names, if it is in fresh memory."""
        found = _PLAIN_DRAW_PATH.fullmatch(target)
        if not found:
            return None
        campaign_id = found[1].decode()
        try:
            runtime = self._worker.runtime_of(campaign_id)
        except FairdrawError:
            return None  # the router will meet the same refusal, and send it
        campaign = (runtime.campaigns.peek() or {}).get(campaign_id)
        if campaign is None:
            return None
        return runtime.draws, campaign

    def _prepare_draws(self, campaign: CachedCampaign, requests: list[Request]) -> list[QueuedDraw]:
        """Authenticate and check one campaign's requests. Those that fail are answered here."""
        now = time.monotonic()
        admit = self._worker.access.admit_now
        principals: dict[str | None, Principal | None] = {}  # by header; a shop sends the same key each time
        draws = []
        for request in requests:
            try:
                headers = request.headers
                if "origin" in headers:
                    cors.allow(request, campaign)
                header = headers.get("authorization")
                if header not in principals:
                    principal = admit(header, DRAW.permission, campaign.rules.id)
                    if principal and principal.campaigns and not principal.covers(campaign.rules.id):
                        principal = None  # the slow way refuses it
                    principals[header] = principal
                principal = principals[header]
                if principal is None or len(request.body) > BODY_BYTES_MAX:
                    self._route_slowly(request)
                    continue
                body = decode_body(DRAW.decoder, request.body)
                draws.append(self.prepare_draw(request, campaign, principal, body, now))
            except Exception as error:
                self._send(request, error)
        return draws

    def prepare_draw(
        self, request: Request, campaign: CachedCampaign, principal: Principal, body: DrawBody, now: float
    ) -> QueuedDraw:
        """Make a request ready for its pipeline. Every draw over HTTP comes through here."""
        key = idempotency_key(request.headers)
        if principal.token:
            player = self._worker.direct_player(principal.token, request.peer[0], request.headers)
            draw = prepare(campaign, player, body, key, self._send, request, now)
        else:
            draw = prepare(campaign, None, body, key, self._send_to_key, request, now)
        request.discard_request()
        return draw
