from typing import Annotated

from litestar import Router, get, post
from litestar.params import QueryParameter
from msgspec.structs import replace

from fairdraw.api.fast_routes import DRAW
from fairdraw.api.routes.base import (
    AnyRequest,
    Before,
    IdempotencyHeader,
    OnlyDocumented,
    PathId,
    documented,
    key_of,
    route,
    worker_of,
)
from fairdraw.draws.messages import Draw, PlayerView


@post(**documented(DRAW, summary="Draw", errors=(429,)))
async def draw(id: PathId, once: IdempotencyHeader = None) -> Draw:
    raise OnlyDocumented


@get(**route("draw", "read", summary="List one player's draws, wins and chances", errors=(404,)))
async def show_player(
    request: AnyRequest,
    id: PathId,
    user_id: Annotated[str, QueryParameter()],
    before: Before = None,
    only_wins: Annotated[bool, QueryParameter()] = False,
) -> PlayerView:
    worker = worker_of(request)
    runtime = await worker.runtime_at(("campaign", id))
    view = await runtime.call(worker.app.player, id, user_id, before=before, only_wins=only_wins)
    if key_of(request).role == "read":
        return replace(view, draws=[replace(each, code=None) for each in view.draws])
    return view


router = Router(DRAW.path, tags=["Draws"], route_handlers=[draw, show_player])
