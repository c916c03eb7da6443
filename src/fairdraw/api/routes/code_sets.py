"""Routes for code sets, and for issuing from them."""

from functools import partial
from typing import Any

from litestar import Router, get, post
from msgspec import Struct
from msgspec.structs import asdict

from fairdraw.api.downloads import long_job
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
from fairdraw.codes.activation import Activated
from fairdraw.codes.inventory import CodeSetView
from fairdraw.codes.issue import Issued
from fairdraw.codes.messages import CodeStatus
from fairdraw.codes.service import PAGE_SIZE
from fairdraw.rules.code_sets import CodeSetSpec
from fairdraw.values.metadata import Metadata


class CodeSetPage(Struct):
    code_sets: list[CodeSetView]
    next: str | None


class AddBody(Struct, forbid_unknown_fields=True):
    code: str
    user_id: str | None = None
    reference: str | None = None
    metadata: Metadata | None = None
    reuse: bool = False  # take the word from a chosen code that was voided, or whose set was


class ActivateBody(Struct, forbid_unknown_fields=True):
    sell_out: bool = False  # go ahead even if a campaign's prize needs these codes


@post(
    **route(
        "code_sets.change",
        summary="Create a code set, or change its dates, worth or metadata",
        errors=(422,),
        body=CodeSetSpec,
    )
)
async def create_code_set(
    request: AnyRequest, worker: ThisWorker, idempotency_key: IdempotencyHeader = None
) -> CodeSetView:
    table = await body_of(request, dict[str, Any])
    return await worker.call(worker.app.code_sets.declare, table, caller=caller_of(request))


@get(**route("code_sets.read", summary="List code sets"))
async def list_code_sets(request: AnyRequest, worker: ThisWorker, after: After = "") -> CodeSetPage:
    page = await worker.call(worker.app.code_sets.list, after, caller=caller_of(request))
    return CodeSetPage(page, page[-1].id if len(page) == PAGE_SIZE else None)


@get("/{id:str}", **route("code_sets.read", summary="Show a code set", errors=(404,)))
async def show_code_set(worker: ThisWorker, id: PathId) -> CodeSetView:
    return await worker.call(worker.app.code_sets.get, id)


@post("/{id:str}/issues", **documented(ISSUE, summary="Issue codes", errors=(422,)))
async def issue_codes(id: PathId, idempotency_key: IdempotencyHeader = None) -> Issued:
    raise OnlyDocumented


@post(
    "/{id:str}/codes",
    **route(
        "code_sets.change", summary="Add a chosen code, such as a word", errors=(404, 409, 422), body=AddBody
    ),
)
async def add_code(
    request: AnyRequest, worker: ThisWorker, id: PathId, idempotency_key: IdempotencyHeader = None
) -> CodeStatus:
    body = await body_of(request, AddBody)
    return await worker.call(worker.app.codes.add, id, **asdict(body), caller=caller_of(request))


@post(
    "/{id:str}/activate",
    **route("code_sets.change", summary="Make ready codes live", errors=(404, 409, 422), body=ActivateBody),
)
async def activate_code_set(
    request: AnyRequest, worker: ThisWorker, id: PathId, idempotency_key: IdempotencyHeader = None
) -> Activated:
    body = await body_of(request, ActivateBody)
    activate = worker.app.code_sets.activate
    return await long_job(partial(activate, id, sell_out=body.sell_out, caller=caller_of(request)))


@post("/{id:str}/void", **route("code_sets.change", summary="Void a whole set, for good", errors=(404,)))
async def void_code_set(
    request: AnyRequest, worker: ThisWorker, id: PathId, idempotency_key: IdempotencyHeader = None
) -> CodeSetView:
    return await worker.call(worker.app.code_sets.void, id, caller=caller_of(request))


router = Router(
    "/v1/code-sets",
    tags=["Code sets"],
    route_handlers=[
        create_code_set,
        list_code_sets,
        show_code_set,
        issue_codes,
        add_code,
        activate_code_set,
        void_code_set,
    ],
)
