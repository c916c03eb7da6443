"""What the framework's routes are declared with, and the guard that stands before them all."""

from collections.abc import Awaitable, Iterable
from typing import Annotated, Any, TypeVar

import msgspec
from litestar import Request, Response
from litestar.connection import ASGIConnection
from litestar.di import NamedDependency
from litestar.handlers import BaseRouteHandler
from litestar.openapi import ResponseSpec
from litestar.params import HeaderParameter, PathParameter, QueryParameter, SkipValidation

from fairdraw.access.actions import Caller
from fairdraw.access.permissions import ROLES, Permission, Principal, key_roles_with
from fairdraw.api.campaign_limit import hold_to_limit
from fairdraw.api.fast_routes import FastRoute
from fairdraw.api.prepared import Prepared
from fairdraw.api.wire import PROBLEM_TYPE, Problem, decode_body, idempotency_key
from fairdraw.errors import Forbidden
from fairdraw.server.draw_pipeline import DirectPlayer
from fairdraw.server.http.asgi import BODY_LIMIT
from fairdraw.server.worker import Worker

T = TypeVar("T")

AnyRequest = Request[Any, Any, Any]
ThisWorker = NamedDependency[SkipValidation[Worker]]  # the framework passes it to a parameter named `worker`
PathId = Annotated[str, PathParameter()]
After = Annotated[
    str, QueryParameter(pattern=r"^[A-Za-z0-9_-]{0,64}$", description="`next` of the page before.")
]
Before = Annotated[int | None, QueryParameter(description="`next_before` of the page before.")]
IdempotencyHeader = Annotated[
    str | None,
    HeaderParameter(name="Idempotency-Key", description="A retry with the same key gets the first result."),
]

_MEANINGS = {
    400: "`invalid_request`",
    401: "`unauthenticated`",
    403: "`forbidden` or `blocked`",
    404: "`not_found`",
    409: "Refused; `reason` says why",
    412: "`stale_version`",
    413: "`too_large`",
    422: "`key_reused`",
    429: "`rate_limited`: wait for `Retry-After` seconds",
    503: "`busy`: retry with the same idempotency key",
}


async def guard(connection: ASGIConnection[Any, Any, Any, Any], handler: BaseRouteHandler) -> None:
    """Run before every route and page. One that is not declared `PUBLIC`, or with a permission, is refused."""
    if "permission" not in handler.opt:
        raise Forbidden("this route declares no permission, so it admits nobody; please report this bug")
    if handler.opt["permission"] is not None:
        request = connection.app.request_class(connection.scope, connection.receive)
        await handler.opt["admit"](request, handler.opt["permission"])


# Options for a route or a page that needs no key, token or session.
PUBLIC: dict[str, Any] = {"opt": {"permission": None}}


def route(
    permission: Permission,
    *,
    summary: str,
    errors: tuple[int, ...] = (),
    body: Any = None,
    file_types: Iterable[str] = (),
) -> dict[str, Any]:
    """Options for a route that needs a key or a token with this permission.

    `body` is the type that it reads, or `bytes` for a file. If it answers with a file, name the `file_types`.
    """
    admitted: list[str] = [*key_roles_with(permission)]
    if permission in ROLES["player"]:
        admitted.append("player token")
    if body:
        errors = (*errors, 413)
    return {
        "status_code": 200,
        "summary": f"{summary} ({', '.join(admitted)})",
        "security": [{"key": []}],
        "opt": {"permission": permission, "admit": _admit, "body": body, "file_types": tuple(file_types)},
        "responses": problems(400, 401, 403, 503, *errors),
    }


async def _admit(request: AnyRequest, permission: Permission) -> None:
    header = request.headers.get("authorization")
    campaign_id = request.path_params.get("id", "")
    principal = await worker_of(request).access.admit(header, permission, campaign_id)
    request.scope["auth"] = await hold_to_limit(request, principal, permission)


def problems(*statuses: int) -> dict[int, ResponseSpec]:
    return {
        status: ResponseSpec(
            Problem, generate_examples=False, description=_MEANINGS[status], media_type=PROBLEM_TYPE
        )
        for status in sorted(statuses)
    }


def documented(fast: FastRoute, *, summary: str, errors: tuple[int, ...] = ()) -> dict[str, Any]:
    """Options for a handler that only describes a fast route, and raises OnlyDocumented."""
    return route(fast.permission, summary=summary, errors=(404, 409, *errors), body=fast.decoder.type)


class OnlyDocumented(AssertionError):
    """The router answers every spelling of a fast route's path, so no request reaches its handler."""


async def answer_of(pending: Awaitable[Any], kind: type[T]) -> T:
    """Wait for a batched request, whose refusal comes as a value, and raise that. An answer may come as JSON."""
    answer = await pending
    if isinstance(answer, bytes):
        return msgspec.json.decode(answer, type=kind)
    if not isinstance(answer, kind):
        raise answer.with_traceback(None)
    return answer


def worker_of(request: AnyRequest) -> Worker:
    worker: Worker = request.app.state.worker
    return worker


def principal_of(request: AnyRequest) -> Principal:
    principal: Principal = request.auth
    return principal


def caller_of(request: AnyRequest) -> Caller:
    return principal_of(request).caller(idempotency_key(request.headers))


def player_in(request: AnyRequest) -> DirectPlayer:
    """The player of a request that was admitted with a token."""
    peer = request.client.host if request.client else ""
    return worker_of(request).direct_player(request.auth.token, peer, request.headers)


async def body_within(request: AnyRequest, bytes_max: int) -> bytes:
    """The body of a route that has a limit of its own."""
    extensions: Any = request.scope["extensions"]
    extensions[BODY_LIMIT]["bytes_max"] = bytes_max
    return await request.body()


async def body_of(request: AnyRequest, kind: type[T]) -> T:
    return decode_body(msgspec.json.Decoder(kind), await request.body())


def with_version(content: T, version: int, status: int = 200) -> Response[T]:
    return Response(content, headers={"etag": f'"{version}"'}, status_code=status)


def response_from(prepared: Prepared, request: AnyRequest) -> Response[bytes]:
    variant = prepared.variant_for(request.headers)
    return Response(variant.body, status_code=variant.status, headers=dict(variant.headers))
