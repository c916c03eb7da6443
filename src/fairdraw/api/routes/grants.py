from litestar import Router, post
from msgspec import Struct

from fairdraw.api.fast_routes import EXCHANGE, GRANT
from fairdraw.api.routes.base import (
    AnyRequest,
    IdempotencyHeader,
    OnlyDocumented,
    PathId,
    body_of,
    caller_of,
    documented,
    route,
    worker_of,
)
from fairdraw.draws.grant_rows import Grant


class RefundBody(Struct, forbid_unknown_fields=True):
    reference: str


@post("/grants", **documented(GRANT, summary="Grant a player chances", errors=(422,)))
async def grant_chances(id: PathId, once: IdempotencyHeader = None) -> Grant:
    raise OnlyDocumented


@post(
    "/grants/revoke", **route("draw", summary="Take back unspent chances", errors=(404, 422), body=RefundBody)
)
async def revoke_grant(request: AnyRequest, id: PathId, once: IdempotencyHeader = None) -> Grant:
    worker, body = worker_of(request), await body_of(request, RefundBody)
    return await worker.call(worker.app.revoke_grant, id, body.reference, caller=caller_of(request))


@post("/exchanges", **documented(EXCHANGE, summary="Exchange a code for chances", errors=(422, 429)))
async def exchange_code(id: PathId, once: IdempotencyHeader = None) -> Grant:
    raise OnlyDocumented


router = Router(
    "/v1/campaigns/{id:str}", tags=["Chances"], route_handlers=[grant_chances, revoke_grant, exchange_code]
)
