from datetime import datetime

from litestar import Router, get, post
from msgspec import Struct

from fairdraw.api.routes.base import AnyRequest, Before, IdempotencyKey, body_of, caller_of, route, worker_of
from fairdraw.guards.blocks import Block, BlockPage, Kind
from fairdraw.guards.suspects import SuspectPage


class SubjectBody(Struct, forbid_unknown_fields=True):
    kind: Kind
    value: str


class BlockBody(SubjectBody):
    reason: str = ""
    expires: datetime | None = None


@post("/blocks", **route(summary="Block an account, a device or a range", errors=(422,), body=BlockBody))
async def add_block(request: AnyRequest, once: IdempotencyKey = None) -> Block:
    worker, body = worker_of(request), await body_of(request, BlockBody)
    add = worker.app.blocks.add
    return await worker.call(
        add, body.kind, body.value, reason=body.reason, expires=body.expires, caller=caller_of(request)
    )


@post(
    "/blocks/remove",
    **route(summary="Lift a block and clear its evidence", errors=(404, 422), body=SubjectBody),
)
async def remove_block(request: AnyRequest, once: IdempotencyKey = None) -> Block:
    worker, body = worker_of(request), await body_of(request, SubjectBody)
    return await worker.call(worker.app.blocks.remove, body.kind, body.value, caller=caller_of(request))


@get("/blocks", **route("read", summary="List the blocks in force"))
async def list_blocks(request: AnyRequest, before: Before = None) -> BlockPage:
    worker = worker_of(request)
    return await worker.call(worker.app.blocks.list, before)


@get("/suspects", **route("read", summary="List bot verdicts, with their reasons"))
async def list_suspects(request: AnyRequest, before: Before = None) -> SuspectPage:
    worker = worker_of(request)
    return await worker.call(worker.app.suspects, before)


router = Router("/v1", tags=["Guards"], route_handlers=[add_block, remove_block, list_blocks, list_suspects])
