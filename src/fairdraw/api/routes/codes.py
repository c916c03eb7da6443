"""Routes for single codes. A code travels in the body, never in the path, where proxies would log it."""

from typing import Annotated, Any, Literal

import msgspec
from litestar import Response, Router, get, post
from litestar.params import QueryParameter
from msgspec import Struct

from fairdraw.api.fast_routes import CHECK, HOLD, REDEEM
from fairdraw.api.routes.base import (
    AnyRequest,
    IdempotencyHeader,
    OnlyDocumented,
    PathId,
    ThisWorker,
    answer_of,
    body_of,
    caller_of,
    documented,
    principal_of,
    route,
    worker_of,
)
from fairdraw.codes.images import MEDIA_TYPES, ImageFormat, ImageKind, draw_image
from fairdraw.codes.messages import CodeStatus, Redemption, use_request
from fairdraw.codes.search import CodePage, RedemptionPage
from fairdraw.codes.support import CodeHistory
from fairdraw.errors import Fault, InvalidDocument

Reference = Annotated[str, QueryParameter(description="As it was given, to the character.")]
PageAfter = Annotated[str | None, QueryParameter(description="`next` of the page before.")]


class VoidBody(Struct, forbid_unknown_fields=True):
    code: str
    reason: str | None = None


class HistoryBody(Struct, forbid_unknown_fields=True):
    code: str
    before: int | None = None


@get(
    "/codes",
    **route("codes.issue", summary="Find codes by their issue's reference; an issue key, only its own"),
)
async def find_codes(
    request: AnyRequest, worker: ThisWorker, reference: Reference, after: PageAfter = None
) -> CodePage:
    principal = principal_of(request)
    issued_by = None if principal.may("codes.support") else principal.key_id
    return await worker.call(worker.app.codes.find, reference, after=after, issued_by=issued_by)


@post("/codes/check", **documented(CHECK, summary="Check a code; spends nothing", errors=(429,)))
async def check_code() -> CodeStatus:
    raise OnlyDocumented


@post("/redemptions", **documented(REDEEM, summary="Redeem a code", errors=(422, 429)))
async def redeem_code(idempotency_key: IdempotencyHeader = None) -> Redemption:
    raise OnlyDocumented


@get("/redemptions", **route("codes.redeem", summary="Find holds and redemptions by their reference"))
async def find_redemptions(
    request: AnyRequest,
    worker: ThisWorker,
    reference: Reference,
    after: PageAfter = None,
) -> RedemptionPage:
    principal = principal_of(request)
    return await worker.call(
        worker.app.codes.redemptions,
        reference,
        after=after,
        caller=principal.caller(),
        sees_codes=principal.may("codes.support"),
    )


@post("/holds", **documented(HOLD, summary="Hold one use of a code during a checkout", errors=(422, 429)))
async def hold_code(idempotency_key: IdempotencyHeader = None) -> Redemption:
    raise OnlyDocumented


@post("/redemptions/{id:str}/rollback", **route("codes.redeem", summary="Give a use back", errors=(404, 409)))
async def roll_back(request: AnyRequest, id: PathId, idempotency_key: IdempotencyHeader = None) -> Redemption:
    return await _change_use(request, "rollback", id)


@post("/holds/{id:str}/confirm", **route("codes.redeem", summary="Redeem what is held", errors=(404, 409)))
async def confirm_hold(
    request: AnyRequest, id: PathId, idempotency_key: IdempotencyHeader = None
) -> Redemption:
    if _has_order_total(await request.body()):
        fault = Fault(
            "order_total",
            "cannot be given here, since a hold is confirmed at the total that it has; for a new total, "
            "hold the code again, or redeem it, with the hold's reference",
        )
        raise InvalidDocument("", [fault])
    return await _change_use(request, "confirm", id)


def _has_order_total(body: bytes) -> bool:
    """Any other body of a confirmation is ignored, even one that is not JSON."""
    try:
        return msgspec.json.decode(body, type=dict[str, Any]).get("order_total") is not None
    except (ValueError, RecursionError):
        return False


@post("/holds/{id:str}/release", **route("codes.redeem", summary="Free what is held", errors=(404, 409)))
async def release_hold(
    request: AnyRequest, id: PathId, idempotency_key: IdempotencyHeader = None
) -> Redemption:
    return await _change_use(request, "release", id)


async def _change_use(
    request: AnyRequest, verb: Literal["confirm", "release", "rollback"], id: str
) -> Redemption:
    answer = worker_of(request).at_till(use_request(caller_of(request), verb, id))
    return await answer_of(answer, Redemption)


@post(
    "/codes/history",
    **route("codes.support", summary="Show all that happened to a code", errors=(404,), body=HistoryBody),
)
async def code_history(request: AnyRequest, worker: ThisWorker) -> CodeHistory:
    body = await body_of(request, HistoryBody)
    return await worker.call(
        worker.app.codes.history, body.code, before=body.before, caller=principal_of(request).caller()
    )


@post(
    "/codes/void",
    **route(
        "codes.void_own",
        summary="Void a code; an issue key, only its own",
        errors=(404, 409, 422),
        body=VoidBody,
    ),
)
async def void_code(
    request: AnyRequest, worker: ThisWorker, idempotency_key: IdempotencyHeader = None
) -> CodeStatus:
    body = await body_of(request, VoidBody)
    codes = worker.app.codes
    void = codes.void if principal_of(request).may("codes.support") else codes.void_as_issuer
    return await worker.call(void, body.code, reason=body.reason, caller=caller_of(request))


@post(
    "/codes/replace",
    **route("codes.support", summary="Replace a lost code", errors=(404, 409, 422), body=VoidBody),
)
async def replace_code(
    request: AnyRequest, worker: ThisWorker, idempotency_key: IdempotencyHeader = None
) -> CodeStatus:
    body = await body_of(request, VoidBody)
    return await worker.call(
        worker.app.codes.replace, body.code, reason=body.reason, caller=caller_of(request)
    )


class ImageBody(Struct, forbid_unknown_fields=True):
    code: str
    kind: ImageKind = "qr"
    format: ImageFormat = "svg"


@post(
    "/codes/image",
    **route(
        "codes.image",
        summary="Draw a code as QR or Code 128",
        body=ImageBody,
        file_types=MEDIA_TYPES.values(),
    ),
)
async def code_image(request: AnyRequest, worker: ThisWorker) -> Response[bytes]:
    # The code is never looked up, so this route cannot be used to guess one.
    body = await body_of(request, ImageBody)
    content = await worker.call(draw_image, body.code, body.kind, body.format)
    return Response(content, media_type=MEDIA_TYPES[body.format])


router = Router(
    "/v1",
    tags=["Codes"],
    route_handlers=[
        find_codes,
        check_code,
        redeem_code,
        find_redemptions,
        roll_back,
        hold_code,
        confirm_hold,
        release_hold,
        code_history,
        void_code,
        replace_code,
        code_image,
    ],
)
