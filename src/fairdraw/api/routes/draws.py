from typing import Annotated

from litestar import Router, get, post
from litestar.params import QueryParameter
from msgspec.structs import replace

from fairdraw.api.draw import BODY_BYTES_MAX, ROLES, DrawBody, submit_draw
from fairdraw.api.routes.base import AnyRequest, IdempotencyKey, PathId, body_within, key_of, route, worker_of
from fairdraw.draws.messages import Draw, PlayerView
from fairdraw.errors import FairdrawError

Before = Annotated[int | None, QueryParameter(description="`next_before` of the page before.")]


@post(**route(*ROLES, summary="Draw", errors=(404, 409), body=DrawBody))
async def draw(request: AnyRequest, id: PathId, once: IdempotencyKey = None) -> Draw:
    # The gateway answers this path itself, so only other spellings of it, such as with a final slash, come here.
    body = await body_within(request, BODY_BYTES_MAX)
    answer = await submit_draw(worker_of(request), id, request.headers, body)
    if isinstance(answer, FairdrawError):
        raise answer.with_traceback(None)
    return answer


@get(**route("draw", "read", summary="List one player's draws, wins and chances", errors=(404,)))
async def show_player(
    request: AnyRequest,
    id: PathId,
    user_id: Annotated[str, QueryParameter()],
    before: Before = None,
    only_wins: Annotated[bool, QueryParameter()] = False,
) -> PlayerView:
    worker = worker_of(request)
    view = await worker.call(worker.app.player, id, user_id, before=before, only_wins=only_wins)
    if key_of(request).role == "read":
        return replace(view, draws=[replace(each, code=None) for each in view.draws])
    return view


router = Router("/v1/campaigns/{id:str}/draws", tags=["Draws"], route_handlers=[draw, show_player])
