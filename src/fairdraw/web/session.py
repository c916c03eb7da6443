"""Who is at the browser: the session's cookie, its role, and the CSRF check."""

import hmac
import re
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

from litestar import Response
from litestar.connection import ASGIConnection
from litestar.handlers import BaseRouteHandler
from msgspec import Struct

from fairdraw.access import sessions
from fairdraw.access.actions import Caller
from fairdraw.access.keys import Key, Role
from fairdraw.api.framework import as_refusal
from fairdraw.api.routes.base import AnyRequest, worker_of
from fairdraw.api.wire import problem
from fairdraw.errors import FairdrawError, Forbidden, InvalidRequest, Unauthenticated
from fairdraw.web.pages import render

COOKIE = "fairdraw_session"
FIELDS_MAX = 3_000
OWN_PAGE = re.compile(r"/(console|redeem)(/[\w.-]+)*", re.ASCII)


class Session(Struct, frozen=True):
    key: Key
    csrf: str

    @property
    def is_admin(self) -> bool:
        return self.key.role == "admin"

    def caller(self, idempotency_key: str | None = None) -> Caller:
        return Caller(self.key.id, idempotency_key, self.key.code_sets)


def signed_in(*roles: Role) -> dict[str, Any]:
    """Options for a page or an action that these roles, and admins, may use.

    A POST must carry the session's CSRF token: in the header `X-CSRF-Token`, or in the form field `csrf`.
    """

    async def guard(connection: ASGIConnection[Any, Any, Any, Any], _: BaseRouteHandler) -> None:
        request: AnyRequest = connection.app.request_class(connection.scope, connection.receive)
        session = await _session_of(request)
        request.scope["auth"] = session
        if not session.is_admin and session.key.role not in roles:
            raise Forbidden(f"A {session.key.role} key may not do this. Sign in with another key.")
        if request.method != "GET":
            sent = request.headers.get("x-csrf-token") or (await form_of(request)).get("csrf", "")
            if not hmac.compare_digest(sent.encode(), session.csrf.encode()):
                raise Forbidden("This form is out of date. Go back, reload the page, and try again.")

    return {"guards": [guard], "status_code": 200}


async def _session_of(request: AnyRequest) -> Session:
    worker = worker_of(request)
    if token := request.cookies.get(COOKIE):
        key_id = await worker.call(worker.app.storage.read, partial(sessions.key_id_of, token))
        for key in (await worker.access.keys.recent()).values() if key_id else ():
            if key.id == key_id:
                return Session(key, sessions.csrf_token(token))
    raise Unauthenticated("Sign in to go on.")


def session_of(request: AnyRequest) -> Session:
    session: Session = request.auth
    return session


async def form_of(request: AnyRequest) -> dict[str, str]:
    try:
        return dict(
            parse_qsl((await request.body()).decode(), keep_blank_values=True, max_num_fields=FIELDS_MAX)
        )
    except ValueError:
        raise InvalidRequest("This form cannot be read. Reload the page and try again.") from None


def page(request: AnyRequest, template: str, *, status: int = 200, **values: Any) -> Response[bytes]:
    return render(template, status=status, session=_confirmed(request), path=request.url.path, **values)


def _confirmed(request: AnyRequest) -> Session | None:
    """The request's session, if its guard found one. On the wheel's routes, `auth` holds a player."""
    auth = request.scope.get("auth")
    return auth if isinstance(auth, Session) else None


def show_error(request: AnyRequest, error: Exception) -> Response[bytes]:
    """A script's request gets a problem document, and a person a page."""
    refusal = as_refusal(error)
    keyless = _confirmed(request) is None
    status, headers, body = problem(refusal, keyless=keyless, way_in="console")
    if "json" in request.headers.get("accept", "") or "x-csrf-token" in request.headers:
        return Response(body, status_code=status, media_type=headers[0][1], headers=dict(headers[1:]))
    if isinstance(error, Unauthenticated):
        back = request.url.path if request.method == "GET" else "/console"
        return page(
            request, "login.html", status=200 if request.method == "GET" else 401, next=back, error=None
        )
    if not isinstance(refusal, FairdrawError):
        message = "Something went wrong. The server's log has its place."
    elif keyless and status >= 500:
        message = "The service is busy or unavailable. Try again in a moment."
    else:
        message = refusal.worded_for("console")
    came_from = re.sub(r"^https?://[^/]*|\?.*", "", request.headers.get("referer", ""))
    # Only a form's own page is offered, since one that was reached by a POST cannot be opened again.
    offered = request.method == "POST" and OWN_PAGE.fullmatch(came_from) and came_from != request.url.path
    return page(request, "error.html", status=status, message=message, back=came_from if offered else None)
