"""The way in for players' requests: who they are, where they come from, and whether there is room."""

import asyncio
import time
from collections.abc import Callable
from typing import Annotated, Any

from msgspec import Meta, Struct, json

from fairdraw.access.tokens import PlayerToken
from fairdraw.campaigns.campaign_cache import CachedCampaign
from fairdraw.campaigns.records import unknown_campaign
from fairdraw.draws.messages import NOT_DRAWN, Draw, EncodedDraw, draw_request
from fairdraw.errors import FairdrawError, Forbidden, InvalidRequest, RateLimited, Shed
from fairdraw.guards.visits import RequestFacts, visit_of
from fairdraw.rules.model import Rules
from fairdraw.server.database_runtime import DatabaseRuntime
from fairdraw.server.worker import Worker
from fairdraw.values.addresses import Address, client_address, parse_address
from fairdraw.values.times import system_clock


class Client(Struct, frozen=True, gc=False, forbid_unknown_fields=True):
    """What the shop's server knows of the player's connection. With a token, only `device_id` is read."""

    ip: Annotated[str, Meta(max_length=64)] | None = None
    user_agent: Annotated[str, Meta(max_length=2048)] | None = None
    device_id: Annotated[str, Meta(max_length=256)] | None = None

    def address(self) -> Address | None:
        if not self.ip:
            return None
        address = parse_address(self.ip)
        if address is None:
            raise InvalidRequest("client.ip must be one IPv4 or IPv6 address; leave it out if it is unknown")
        return address


class DrawBody(Struct, frozen=True, gc=False, forbid_unknown_fields=True):
    user_id: Annotated[str, Meta(description="Required with a key; a token names its own.")] | None = None
    client: Client | None = None


class Player(Struct, frozen=True):
    """A player who calls for themselves, as their connection shows them."""

    token: PlayerToken
    address: Address | None
    user_agent: str | None


Outcome = Draw | EncodedDraw | FairdrawError

_NO_CLIENT = Client()


def player_of(worker: Worker, token: PlayerToken, peer: str, headers: Any) -> Player:
    user_agent = headers.get("user-agent")
    address = client_address(peer, [headers.get("x-forwarded-for", "")], worker.proxies)
    return Player(token, address, user_agent and user_agent[:2048])


async def listing_of(worker: Worker, campaign_id: str) -> CachedCampaign:
    listing = await worker.listing(campaign_id, latest=True)
    if listing is None:
        raise unknown_campaign(campaign_id)
    return listing


async def draw(
    worker: Worker, caller: Any, campaign_id: str, body: DrawBody, once: str | None
) -> Draw | FairdrawError:
    listing = await listing_of(worker, campaign_id)
    answer: asyncio.Future[Draw | FairdrawError] = asyncio.get_running_loop().create_future()
    queue_draw(worker, worker.runtime_of(campaign_id), listing, caller, body, once, _resolve, answer)
    return await answer


def _resolve(future: "asyncio.Future[Draw | FairdrawError]", answer: Outcome) -> None:
    if not future.done():
        future.set_result(json.decode(answer.json, type=Draw) if isinstance(answer, EncodedDraw) else answer)


def queue_draw(
    worker: Worker,
    runtime: DatabaseRuntime,
    listing: CachedCampaign,
    caller: Any,
    body: DrawBody,
    once: str | None,
    reply: Callable[[Any, Outcome], None],
    asker: Any,
) -> None:
    """Raises for a bad request. Any other outcome goes to `reply(asker, outcome)`, now or after the commit."""
    rules, guards = listing.rules, worker.guards
    campaign_id = rules.id
    client = body.client or _NO_CLIENT
    user_id, device_id = body.user_id, client.device_id
    if isinstance(caller, Player):
        if user_id not in (None, caller.token.user_id):
            raise Forbidden("a player token draws only for its own player; leave user_id out")
        user_id, device_id = caller.token.user_id, caller.token.device_id or device_id
        address, user_agent = caller.address, caller.user_agent
    else:
        address, user_agent = client.address(), client.user_agent
    if device_id and not device_id.isprintable():
        raise InvalidRequest("client.device_id must be printable text; leave it out if it is unknown")
    request = draw_request(campaign_id, user_id or "", once)

    pending = _Pending(worker, rules, reply, asker, time.monotonic())
    try:
        if guards is None:
            runtime.batcher.enqueue(runtime.draws, request, pending)
        else:
            now_ms = system_clock()
            visit = visit_of(
                listing.policy, now_ms, request.user_id, request.key, address, device_id, user_agent
            )
            attempt = guards.admit(visit, request, rules.when_blocked == "refuse")
            runtime.batcher.enqueue(runtime.draws, attempt, pending)
            pending.visit = attempt.visit
    except FairdrawError as refusal:
        pending.set_result(refusal)


class _Pending(Struct, gc=False):
    """A draw that waits for its batch. It stands in for a future, which costs several times as much."""

    worker: Worker
    rules: Rules
    reply: Callable[[Any, Outcome], None]
    asker: Any
    started: float
    visit: RequestFacts | None = None

    def done(self) -> bool:
        return self.asker is None

    def set_result(self, answer: Outcome) -> None:
        worker, rules, asker, self.asker = self.worker, self.rules, self.asker, None
        if not isinstance(answer, FairdrawError):
            outcome: str = answer.outcome
        else:
            outcome = answer.reason
            if isinstance(answer, RateLimited) and self.visit and worker.guards:
                worker.guards.trails.take_back(rules.id, self.visit.at_ms, self.visit.trails, answer)
            if isinstance(answer, Shed) and rules.when_busy == "no_prize":
                answer = NOT_DRAWN
        worker.pulse.note(rules.id, outcome, (time.monotonic() - self.started) * 1000)
        self.reply(asker, answer)


async def admit_reader(worker: Worker, player: Player, campaign_id: str) -> None:
    """Reading has the same limits as drawing, counted apart, in each process's own memory."""
    listing = await listing_of(worker, campaign_id)
    if worker.guards:
        now_ms = system_clock()
        visit = visit_of(listing.policy, now_ms, player.token.user_id, None, player.address, None, None)
        worker.guards.trails.admit(f"{campaign_id}/me", now_ms, visit.trails)
