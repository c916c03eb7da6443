"""The way in for players' requests: who they are, where they come from, and whether there is room."""

import time
from typing import Annotated, Any

from msgspec import Meta, Struct

from fairdraw.api.worker import Worker
from fairdraw.campaigns.directory import Listing
from fairdraw.campaigns.records import unknown_campaign
from fairdraw.draws.guarded import Attempt
from fairdraw.draws.messages import NOT_DRAWN, Draw, draw_request
from fairdraw.errors import FairdrawError, Forbidden, InvalidRequest, RateLimited, Shed
from fairdraw.guards.addresses import Address, client_address, parse_address
from fairdraw.guards.tokens import PlayerToken
from fairdraw.guards.visits import visit_of
from fairdraw.times import system_clock


class Client(Struct, frozen=True, gc=False, forbid_unknown_fields=True):
    """What the shop's server knows of the player's connection. With a token, only `device_id` is read."""

    ip: Annotated[str, Meta(max_length=64)] | None = None
    user_agent: Annotated[str, Meta(max_length=2048)] | None = None
    device_id: Annotated[str, Meta(max_length=256)] | None = None


class DrawBody(Struct, frozen=True, gc=False, forbid_unknown_fields=True):
    user_id: Annotated[str, Meta(description="Required with a key; a token names its own.")] | None = None
    client: Client | None = None


class Player(Struct, frozen=True):
    """A player who calls for themselves, as their connection shows them."""

    token: PlayerToken
    address: Address | None
    user_agent: str | None


_NO_CLIENT = Client()


def player_of(
    worker: Worker, token: PlayerToken, peer: str, headers: Any, forwarded_for: list[str]
) -> Player:
    user_agent = headers.get("user-agent")
    return Player(
        token, client_address(peer, forwarded_for, worker.proxies), user_agent and user_agent[:2048]
    )


async def listing_of(worker: Worker, campaign_id: str) -> Listing:
    listing = await worker.listing(campaign_id, latest=True)
    if listing is None:
        raise unknown_campaign(campaign_id)
    return listing


async def draw(
    worker: Worker, caller: Any, campaign_id: str, body: DrawBody, once: str | None
) -> Draw | FairdrawError:
    client = body.client or _NO_CLIENT
    user_id, device_id = body.user_id, client.device_id
    if isinstance(caller, Player):
        if user_id not in (None, caller.token.user_id):
            raise Forbidden("a player token draws only for its own player; leave user_id out")
        user_id, device_id = caller.token.user_id, caller.token.device_id or device_id
        address, user_agent = caller.address, caller.user_agent
    else:
        address, user_agent = parse_address(client.ip) if client.ip else None, client.user_agent
        if client.ip and address is None:
            raise InvalidRequest("client.ip must be one IPv4 or IPv6 address; leave it out if it is unknown")
    if device_id and not device_id.isprintable():
        raise InvalidRequest("client.device_id must be printable text; leave it out if it is unknown")
    request = draw_request(campaign_id, user_id or "", once)

    lane = worker.lane_of(campaign_id)
    listings = lane.campaigns.peek()
    if not (listing := listings and listings.get(campaign_id)):
        listing = await listing_of(worker, campaign_id)
        lane = worker.lane_of(campaign_id)
    rules, guards = listing.rules, worker.guards
    started = time.monotonic()
    try:
        if guards is None:
            answer = await lane.batcher.submit(worker.app.settle_draws, request)
        else:
            now_ms = system_clock()
            visit = visit_of(
                listing.policy, now_ms, request.user_id, request.key, address, device_id, user_agent
            )
            guards.trails.admit(campaign_id, now_ms, visit.trails)
            attempt = Attempt(visit, request, rules.when_blocked == "refuse")
            answer = await lane.batcher.submit(lane.guarded_draws, attempt)
            if isinstance(answer, RateLimited):
                guards.trails.take_back(campaign_id, now_ms, visit.trails, answer)
    except FairdrawError as refusal:
        answer = refusal
    outcome = answer.outcome if isinstance(answer, Draw) else answer.reason
    worker.pulse.note(campaign_id, outcome, (time.monotonic() - started) * 1000)
    return NOT_DRAWN if isinstance(answer, Shed) and rules.when_busy == "no_prize" else answer


async def admit_reader(worker: Worker, player: Player, campaign_id: str) -> None:
    """Reading has the same limits as drawing, counted apart, in each process's own memory."""
    listing = await listing_of(worker, campaign_id)
    if worker.guards:
        now_ms = system_clock()
        visit = visit_of(listing.policy, now_ms, player.token.user_id, None, player.address, None, None)
        worker.guards.trails.admit(f"{campaign_id}/me", now_ms, visit.trails)
