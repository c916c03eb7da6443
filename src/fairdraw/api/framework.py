"""The Litestar application that serves all but the fast routes."""

from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version

from litestar import Litestar, Response, Router
from litestar.datastructures import CacheControlHeader, State
from litestar.di import Provide
from litestar.exceptions import HTTPException, MethodNotAllowedException, NotFoundException
from litestar.openapi import OpenAPIConfig
from litestar.openapi.spec import Components, SecurityScheme
from litestar.types import Method
from litestar.utils import normalize_path

from fairdraw.api.routes import (
    blocks,
    campaigns,
    code_sets,
    codes,
    docs,
    drawings,
    draws,
    events,
    health,
    keys,
    reports,
    staff,
    support,
    wins,
)
from fairdraw.api.routes.base import PUBLIC, AnyRequest, guard, worker_of
from fairdraw.api.wire import PROBLEM_TYPE, from_http, problem
from fairdraw.errors import InvalidRequest, MethodNotAllowed, NotFound, WayIn
from fairdraw.server.worker import Worker

_ROUTERS = (
    draws.router,
    draws.players_router,
    draws.chances_router,
    campaigns.router,
    drawings.router,
    wins.router,
    reports.router,
    support.router,
    codes.router,
    code_sets.router,
    blocks.router,
    keys.router,
    staff.router,
    events.router,
    health.router,
    docs.router,
)
_METHODS: tuple[Method, ...] = ("GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")


# Given a request for which there is no route, the page that says so, unless a problem document will do.
WrongLinkPage = Callable[[AnyRequest, Exception], Response[bytes] | None]


def build_framework(worker: Worker, site: Router, wrong_link: WrongLinkPage = lambda *_: None) -> Litestar:
    def not_found(request: AnyRequest, error: Exception) -> Response[bytes]:
        return wrong_link(request, error) or _as_problem(request, error)

    return Litestar(
        route_handlers=[*_ROUTERS, site],
        guards=[guard],
        dependencies={"worker": Provide(worker_of, sync_to_thread=False)},
        state=State({"worker": worker}),
        exception_handlers={Exception: _as_problem, NotFoundException: not_found},
        cache_control=CacheControlHeader(no_store=True),
        request_max_body_size=None,  # `call_asgi` bounds it
        logging_config=None,
        openapi_config=OpenAPIConfig(
            title="fairdraw",
            version=version("fairdraw"),
            description="Errors are RFC 9457 problem documents with a stable `reason`.",
            components=Components(security_schemes={"key": SecurityScheme(type="http", scheme="bearer")}),
            operation_id_creator=lambda handler, *_: handler.handler_name,
            # The framework always serves its own, unfinished copy of the document.
            openapi_router=Router("/schema", route_handlers=[], include_in_schema=False, **PUBLIC),
            render_plugins=[],
            enabled_endpoints=set(),
        ),
    )


def allowed_methods(framework: Litestar, path: str) -> str:
    """List the methods that a path takes, for the header `Allow`. It is empty for an unknown path."""
    allowed: list[str] = []
    for method in _METHODS:
        with suppress(NotFoundException, MethodNotAllowedException):
            framework.asgi_router.handle_routing(normalize_path(path), method)
            allowed += ["GET", "HEAD"] if method == "GET" else [method]
    return ", ".join(allowed)


def as_refusal(error: Exception) -> Exception:
    """Turn the framework's and the HTTP server's own refusals into fairdraw's."""
    if isinstance(error, NotFoundException):
        error = NotFound("there is no such route; /docs lists them")
    elif isinstance(error, HTTPException) and error.status_code < 500:
        faults = error.extra if isinstance(error.extra, list) else []
        detail = "; ".join(f"{fault.get('key')}: {fault.get('message')}" for fault in faults) or error.detail
        error = InvalidRequest(f"{detail[:300]}; see /docs")
    return from_http(error)


def _as_problem(request: AnyRequest, error: Exception) -> Response[bytes]:
    if isinstance(error, MethodNotAllowedException):
        allowed = allowed_methods(request.app, request.scope["path"])
        error = MethodNotAllowed(f"this route takes only {allowed}; see /docs", allow=allowed)
    keyless = not worker_of(request).access.holds_key(request.headers.get("authorization"))
    return problem_response(as_refusal(error), keyless=keyless)


def problem_response(error: Exception, *, keyless: bool, way_in: WayIn = "api") -> Response[bytes]:
    status, headers, body = problem(error, keyless=keyless, way_in=way_in)
    others = {name: value for name, value in headers if name != "content-type"}
    return Response(body, status_code=status, media_type=PROBLEM_TYPE, headers=others)
