"""Who is at the browser: the session's cookie, its permission, and the CSRF check."""

import hmac
import re
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

from litestar import Response
from msgspec import Struct

from fairdraw.access import sessions
from fairdraw.access.permissions import Permission, Principal, authorize
from fairdraw.api.framework import as_refusal
from fairdraw.api.routes.base import AnyRequest, worker_of
from fairdraw.api.wire import problem
from fairdraw.errors import FairdrawError, Forbidden, InvalidRequest, Unauthenticated
from fairdraw.web.pages import render

COOKIE = "fairdraw_session"
FIELDS_MAX = 3_000
OWN_PAGE = re.compile(r"/(console|redeem)(/[\w.-]+)*", re.ASCII)


class Session(Struct, frozen=True):
    principal: Principal
    csrf: str


def signed_in(permission: Permission) -> dict[str, Any]:
    """Options for a page or an action that needs a session with this permission.

    A POST must carry the session's CSRF token: in the header `X-CSRF-Token`, or in the form field `csrf`.
    """
    return {"opt": {"permission": permission, "admit": _admit}, "status_code": 200}


async def _admit(request: AnyRequest, permission: Permission) -> None:
    session = await _find_session(request)
    request.scope["auth"] = session  # before any refusal, whose page has the menu too
    try:
        authorize(session.principal, permission)
    except Forbidden:
        raise Forbidden(
            f"A {session.principal.role} key may not do this. Sign in with another key."
        ) from None
    if request.method != "GET":
        sent = request.headers.get("x-csrf-token") or (await form_of(request)).get("csrf", "")
        if not hmac.compare_digest(sent.encode(), session.csrf.encode()):
            raise Forbidden("This form is out of date. Go back, reload the page, and try again.")


async def _find_session(request: AnyRequest) -> Session:
    worker = worker_of(request)
    if token := request.cookies.get(COOKIE):
        key_id = await worker.call(worker.app.storage.read, partial(sessions.key_id_of, token))
        if key_id and (principal := await worker.access.with_key_id(key_id)):
            return Session(principal, sessions.csrf_token(token))
    raise Unauthenticated("Sign in to go on.")


def start_page(principal: Principal) -> str:
    return "/console" if principal.may("campaigns.read") else "/redeem"


def signed_in_as(request: AnyRequest) -> Principal:
    session: Session = request.auth
    return session.principal


async def form_of(request: AnyRequest) -> dict[str, str]:
    try:
        return dict(
            parse_qsl((await request.body()).decode(), keep_blank_values=True, max_num_fields=FIELDS_MAX)
        )
    except ValueError:
        raise InvalidRequest("This form cannot be read. Reload the page and try again.") from None


def page(request: AnyRequest, template: str, *, status: int = 200, **values: Any) -> Response[bytes]:
    """Render a page. Its template asks `may(permission)` before it shows a control."""
    session = _confirmed(request)
    if session:
        values["may"] = session.principal.may
    return render(template, status=status, session=session, path=request.url.path, **values)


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
    session = _confirmed(request)
    start = start_page(session.principal) if session else "/console"
    return page(
        request,
        "error.html",
        status=status,
        message=message,
        back=came_from if offered else None,
        start=start,
    )
