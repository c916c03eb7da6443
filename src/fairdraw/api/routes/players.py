"""Routes for a player's own browser or app."""

from typing import Annotated

from litestar import Router, get
from litestar.params import QueryParameter

from fairdraw.api.routes.base import AnyRequest, Before, PathId, problems, token_route, worker_of
from fairdraw.campaigns.campaign_cache import PublicView
from fairdraw.campaigns.records import unknown_campaign
from fairdraw.draws.messages import PlayerView
from fairdraw.values.times import system_clock


@get("/me", **token_route(summary="The token's player: draws, wins and chances", errors=(404, 429)))
async def show_me(
    request: AnyRequest,
    id: PathId,
    before: Before = None,
    only_wins: Annotated[bool, QueryParameter()] = False,
) -> PlayerView:
    worker, player = worker_of(request), request.auth
    await worker.admit_reader(player, id)
    return await worker.runtime_of(id).call(
        worker.app.player, id, player.token.user_id, before=before, only_wins=only_wins
    )


@get("/public", summary="What anyone may know of a campaign (no key)", responses=problems(400, 404, 503))
async def show_public(request: AnyRequest, id: PathId) -> PublicView:
    if listing := await worker_of(request).find_campaign(id):
        return listing.public_view(system_clock())
    raise unknown_campaign(id)


router = Router("/v1/campaigns/{id:str}", tags=["Players"], route_handlers=[show_me, show_public])
