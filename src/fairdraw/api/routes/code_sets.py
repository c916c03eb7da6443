"""Routes for code sets, and for issuing from them."""

from typing import Any

from litestar import Router, get, post
from msgspec import Struct

from fairdraw.api.fast_routes import ISSUE
from fairdraw.api.routes.base import (
    After,
    AnyRequest,
    IdempotencyHeader,
    OnlyDocumented,
    PathId,
    ThisWorker,
    body_of,
    caller_of,
    documented,
    route,
)
from fairdraw.codes.inventory import CodeSetView
from fairdraw.codes.issue import Issued
from fairdraw.codes.service import PAGE_SIZE
from fairdraw.rules.code_sets import CodeSetSpec


class CodeSetPage(Struct):
    code_sets: list[CodeSetView]
    next: str | None


@post(
    **route(
        "code_sets.change", summary="Create a code set, or change its dates", errors=(422,), body=CodeSetSpec
    )
)
async def create_code_set(
    request: AnyRequest, worker: ThisWorker, idempotency_key: IdempotencyHeader = None
) -> CodeSetView:
    table = await body_of(request, dict[str, Any])
    return await worker.call(worker.app.code_sets.declare, table, caller=caller_of(request))


@get(**route("code_sets.read", summary="List code sets"))
async def list_code_sets(worker: ThisWorker, after: After = "") -> CodeSetPage:
    page = await worker.call(worker.app.code_sets.list, after)
    return CodeSetPage(page, page[-1].id if len(page) == PAGE_SIZE else None)


@get("/{id:str}", **route("code_sets.read", summary="Show a code set", errors=(404,)))
async def show_code_set(worker: ThisWorker, id: PathId) -> CodeSetView:
    return await worker.call(worker.app.code_sets.get, id)


@post("/{id:str}/issues", **documented(ISSUE, summary="Issue codes", errors=(422,)))
async def issue_codes(id: PathId, idempotency_key: IdempotencyHeader = None) -> Issued:
    raise OnlyDocumented


@post("/{id:str}/void", **route("code_sets.change", summary="Void a whole set, for good", errors=(404,)))
async def void_code_set(
    request: AnyRequest, worker: ThisWorker, id: PathId, idempotency_key: IdempotencyHeader = None
) -> CodeSetView:
    return await worker.call(worker.app.code_sets.void, id, caller=caller_of(request))


router = Router(
    "/v1/code-sets",
    tags=["Code sets"],
    route_handlers=[create_code_set, list_code_sets, show_code_set, issue_codes, void_code_set],
)
