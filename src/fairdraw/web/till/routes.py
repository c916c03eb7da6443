"""The cashier's till."""

from litestar import Response, get, post
from msgspec import Struct

from fairdraw.api.routes.base import AnyRequest, body_of, settled, worker_of
from fairdraw.api.wire import idempotency_key
from fairdraw.codes.redemption import CodeStatus, Redemption, code_request, use_request
from fairdraw.web.session import page, signed_in, signed_in_as


class CodeBody(Struct, forbid_unknown_fields=True):
    code: str


class UndoBody(Struct, forbid_unknown_fields=True):
    id: str


@get("/redeem", **signed_in("codes.redeem"))
async def show_till(request: AnyRequest) -> Response[bytes]:
    return page(request, "till.html")


@post("/redeem/check", **signed_in("codes.redeem"))
async def check(request: AnyRequest) -> CodeStatus:
    worker, body = worker_of(request), await body_of(request, CodeBody)
    asked = code_request(worker.app.settings, signed_in_as(request).caller(), "check", body.code)
    return await settled(worker.at_till(asked), CodeStatus)


@post("/redeem/redeem", **signed_in("codes.redeem"))
async def redeem(request: AnyRequest) -> Redemption:
    worker, body = worker_of(request), await body_of(request, CodeBody)
    caller = signed_in_as(request).caller(idempotency_key(request.headers))
    asked = code_request(worker.app.settings, caller, "redeem", body.code)
    return await settled(worker.at_till(asked), Redemption)


@post("/redeem/undo", **signed_in("codes.redeem"))
async def undo(request: AnyRequest) -> Redemption:
    worker, body = worker_of(request), await body_of(request, UndoBody)
    asked = use_request(signed_in_as(request).caller(), "rollback", body.id)
    return await settled(worker.at_till(asked), Redemption)


HANDLERS = [show_till, check, redeem, undo]
