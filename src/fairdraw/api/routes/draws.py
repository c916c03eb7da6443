"""Routes for draws and chances, and those that a player's own browser or app calls."""

from typing import Annotated

from litestar import Router, get, post
from litestar.params import QueryParameter
from msgspec import Struct

from fairdraw.access.permissions import redact
from fairdraw.api.fast_routes import DRAW, EXCHANGE, GRANT
from fairdraw.api.routes.base import (
    PUBLIC,
    AnyRequest,
    Before,
    IdempotencyHeader,
    OnlyDocumented,
    PathId,
    ThisWorker,
    answer_of,
    body_of,
    caller_of,
    documented,
    player_in,
    principal_of,
    problems,
    route,
)
from fairdraw.campaigns.campaign_cache import PublicView
from fairdraw.campaigns.records import unknown_campaign
from fairdraw.draws.grants import Grant
from fairdraw.draws.messages import Draw, PlayerView
from fairdraw.values.times import system_clock


@post(**documented(DRAW, summary="Draw", errors=(429,)))
async def draw(id: PathId, idempotency_key: IdempotencyHeader = None) -> Draw:
    raise OnlyDocumented


@get(**route("draws.read", summary="List one player's draws, wins and chances", errors=(404,)))
async def show_player(
    request: AnyRequest,
    worker: ThisWorker,
    id: PathId,
    user_id: Annotated[str, QueryParameter()],
    before: Before = None,
    only_wins: Annotated[bool, QueryParameter()] = False,
    segment: Annotated[str | None, QueryParameter(description="Whose odds to show.")] = None,
) -> PlayerView:
    runtime = await worker.runtime_at(("campaign", id))
    view = await runtime.call(
        worker.app.player, id, user_id, before=before, only_wins=only_wins, segment=segment
    )
    return redact(principal_of(request), view)


router = Router(DRAW.path, tags=["Draws"], route_handlers=[draw, show_player])


@get(
    "/me", **route("draws.read_own", summary="The token's player: draws, wins and chances", errors=(404, 429))
)
async def show_me(
    request: AnyRequest,
    worker: ThisWorker,
    id: PathId,
    before: Before = None,
    only_wins: Annotated[bool, QueryParameter()] = False,
) -> PlayerView:
    asked = worker.own_view_request(player_in(request), await worker.campaign(id), before, only_wins)
    return await answer_of(worker.runtime_of(id).reads.read(asked), PlayerView)


@get(
    "/public",
    summary="What anyone may know of a campaign (no key)",
    responses=problems(400, 404, 503),
    **PUBLIC,
)
async def show_public(worker: ThisWorker, id: PathId) -> PublicView:
    if campaign := await worker.find_campaign(id):
        return campaign.public_view(system_clock())
    raise unknown_campaign(id)


players_router = Router("/v1/campaigns/{id:str}", tags=["Players"], route_handlers=[show_me, show_public])


class RefundBody(Struct, forbid_unknown_fields=True):
    reference: str
    count: int | None = None  # None takes all that is unspent


@post("/grants", **documented(GRANT, summary="Grant a player chances", errors=(422,)))
async def grant_chances(id: PathId, idempotency_key: IdempotencyHeader = None) -> Grant:
    raise OnlyDocumented


@post(
    "/grants/revoke",
    **route("grants.change", summary="Take back unspent chances", errors=(404, 422), body=RefundBody),
)
async def revoke_grant(
    request: AnyRequest, worker: ThisWorker, id: PathId, idempotency_key: IdempotencyHeader = None
) -> Grant:
    body = await body_of(request, RefundBody)
    return await worker.call(
        worker.app.revoke_grant, id, body.reference, body.count, caller=caller_of(request)
    )


@post("/exchanges", **documented(EXCHANGE, summary="Exchange a code for chances", errors=(422, 429)))
async def exchange_code(id: PathId, idempotency_key: IdempotencyHeader = None) -> Grant:
    raise OnlyDocumented


chances_router = Router(
    "/v1/campaigns/{id:str}", tags=["Chances"], route_handlers=[grant_chances, revoke_grant, exchange_code]
)
