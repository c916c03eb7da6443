"""What the framework's routes are declared with."""

from collections.abc import Awaitable, Iterable
from typing import Annotated, Any, TypeVar

import msgspec
from litestar import Request, Response
from litestar.connection import ASGIConnection
from litestar.handlers import BaseRouteHandler
from litestar.openapi import ResponseSpec
from litestar.params import HeaderParameter, PathParameter, QueryParameter

from fairdraw.access.actions import Caller
from fairdraw.access.authenticator import is_token
from fairdraw.access.keys import Key, Role
from fairdraw.api.fast_routes import FastRoute
from fairdraw.api.wire import PROBLEM_TYPE, Problem, decode_body, idempotency_key
from fairdraw.server.http.asgi import BODY_LIMIT
from fairdraw.server.worker import Worker

T = TypeVar("T")

AnyRequest = Request[Any, Any, Any]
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


def route(
    *roles: Role,
    summary: str,
    errors: tuple[int, ...] = (),
    body: Any = None,
    tokens: bool = False,
    file_types: Iterable[str] = (),
) -> dict[str, Any]:
    """Options for a route that these roles, and admins, may call.

    `body` is the type that it reads, or `bytes` for a file. If it answers with a file, name the `file_types`.
    """

    async def guard(connection: ASGIConnection[Any, Any, Any, Any], handler: BaseRouteHandler) -> None:
        authorization = connection.headers.get("authorization")
        if tokens and is_token(authorization):
            await _admit_token(connection, handler)
        else:
            connection.scope["auth"] = await worker_of(connection).access.authorize(authorization, roles)

    return {
        "guards": [guard],
        "status_code": 200,
        "summary": f"{summary} ({', '.join((*roles, 'admin', *(['player token'] if tokens else [])))})",
        "security": [{"key": []}],
        "opt": {"body": body, "file_types": tuple(file_types)},
        "responses": problems(400, 401, 403, 503, *errors, *((413,) if body else ())),
    }


def token_route(*, summary: str, errors: tuple[int, ...]) -> dict[str, Any]:
    return route(summary=summary, errors=errors) | {
        "guards": [_admit_token],
        "summary": f"{summary} (player token)",
    }


async def _admit_token(connection: ASGIConnection[Any, Any, Any, Any], _: BaseRouteHandler) -> None:
    worker, headers = worker_of(connection), connection.headers
    token = worker.access.player(headers.get("authorization"), connection.path_params["id"])
    peer = connection.client.host if connection.client else ""
    connection.scope["auth"] = worker.direct_player(token, peer, headers)


def problems(*statuses: int) -> dict[int, ResponseSpec]:
    return {
        status: ResponseSpec(
            Problem, generate_examples=False, description=_MEANINGS[status], media_type=PROBLEM_TYPE
        )
        for status in sorted(statuses)
    }


def documented(fast: FastRoute, *, summary: str, errors: tuple[int, ...] = ()) -> dict[str, Any]:
    """Options for a handler that only describes a fast route, and raises OnlyDocumented."""
    kind = fast.decoder.type
    return route(
        *fast.roles, summary=summary, errors=(404, 409, *errors), body=kind, tokens=fast.takes_tokens
    )


class OnlyDocumented(AssertionError):
    """The router answers every spelling of a fast route's path, so no request reaches its handler."""


async def settled(pending: Awaitable[Any], kind: type[T]) -> T:
    answer = await pending
    if not isinstance(answer, kind):
        raise answer.with_traceback(None)
    return answer


def worker_of(connection: ASGIConnection[Any, Any, Any, Any]) -> Worker:
    worker: Worker = connection.app.state.worker
    return worker


def key_of(request: AnyRequest) -> Key:
    key: Key = request.auth
    return key


def caller_of(request: AnyRequest) -> Caller:
    return Caller(key_of(request).id, idempotency_key(request.headers), key_of(request).code_sets)


async def body_within(request: AnyRequest, bytes_max: int) -> bytes:
    """The body of a route that has a limit of its own."""
    extensions: Any = request.scope["extensions"]
    extensions[BODY_LIMIT]["bytes_max"] = bytes_max
    return await request.body()


async def body_of(request: AnyRequest, kind: type[T]) -> T:
    return decode_body(msgspec.json.Decoder(kind), await request.body())


def with_version(content: T, version: int, status: int = 200) -> Response[T]:
    return Response(content, headers={"etag": f'"{version}"'}, status_code=status)
