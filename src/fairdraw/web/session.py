"""What the console and the till share: the session's cookie, the CSRF check, forms and error pages."""

import hmac
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

from litestar import Response
from msgspec import Struct
from msgspec.structs import replace

from fairdraw.access import sessions
from fairdraw.access.actions import Caller
from fairdraw.access.permissions import Permission, Principal, authorize
from fairdraw.access.staff import is_person
from fairdraw.api.campaign_limit import hold_to_limit
from fairdraw.api.framework import as_refusal, problem_response
from fairdraw.api.routes.base import AnyRequest, body_within, worker_of
from fairdraw.errors import FairdrawError, Forbidden, InvalidRequest, Unauthenticated
from fairdraw.web import forms
from fairdraw.web.pages import redirect, render

COOKIE = "fairdraw_session"

_PADDING = " \t\r\n\xa0\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"


class Session(Struct, frozen=True):
    principal: Principal
    csrf: str


class FormBounds(Struct, frozen=True):
    fields_max: int
    bytes_max: int | None = None  # None is the bound of every request


USUAL_BOUNDS = FormBounds(fields_max=3_000)


class _OutOfDate(Forbidden):
    """The form's page was served to another session."""


def signed_in(permission: Permission, bounds: FormBounds = USUAL_BOUNDS) -> dict[str, Any]:
    """Options for a page or an action that needs a session with this permission.

    A POST must carry the session's CSRF token: in the header `X-CSRF-Token`, or in the form field `csrf`.
    """
    return {"opt": {"permission": permission, "admit": _admit, "form_bounds": bounds}, "status_code": 200}


async def _admit(request: AnyRequest, permission: Permission) -> None:
    session = await _find_session(request)
    request.scope["auth"] = session  # before any refusal, whose page has the menu too
    try:
        authorize(session.principal, permission)
    except Forbidden:
        raise Forbidden(_not_allowed(session.principal)) from None
    request.scope["auth"] = replace(
        session, principal=await hold_to_limit(request, session.principal, permission)
    )
    token = request.cookies[COOKIE]
    if request.method == "GET":
        await forms.show_kept_page(request, token, session.principal)
        return
    sent = request.headers.get("x-csrf-token") or (await form_of(request)).get("csrf", "")
    if not hmac.compare_digest(sent.encode(), session.csrf.encode()):
        raise _OutOfDate("This form is out of date. Go back, reload the page, and try again.")
    if forms.is_navigation(request) and "once" in await form_of(request):
        await forms.claim(request, token, session.principal)


def _not_allowed(principal: Principal) -> str:
    if is_person(principal.key_id):
        limit = ", limited to some campaigns," if principal.campaigns else ""
        return f"Your role {principal.role}{limit} does not allow this. An admin can change that."
    return f"A {principal.role} key may not do this. Sign in with another key."


async def _find_session(request: AnyRequest) -> Session:
    worker = worker_of(request)
    if token := request.cookies.get(COOKIE):
        key_id = await worker.call(worker.app.storage.read, partial(sessions.key_id_of, token))
        if key_id and (principal := await worker.session_holder(key_id)):
            return Session(principal, sessions.csrf_token(token))
    raise Unauthenticated("Sign in to go on.")


def start_page(principal: Principal) -> str:
    if principal.may("campaigns.read"):
        return "/console"
    return "/console/wins" if principal.may("wins.read") else "/redeem"


def signed_in_as(request: AnyRequest) -> Principal:
    session: Session = request.auth
    return session.principal


def session_caller(request: AnyRequest) -> Caller:
    return signed_in_as(request).caller()


async def form_of(request: AnyRequest) -> dict[str, str]:
    bounds: FormBounds = request.route_handler.opt.get("form_bounds", USUAL_BOUNDS)
    body = await (body_within(request, bounds.bytes_max) if bounds.bytes_max else request.body())
    try:
        return dict(parse_qsl(body.decode(), keep_blank_values=True, max_num_fields=bounds.fields_max))
    except ValueError:
        raise InvalidRequest("This form cannot be read. Reload the page and try again.") from None


async def trimmed_form_of(request: AnyRequest) -> dict[str, str]:
    return {name: trimmed(text) for name, text in (await form_of(request)).items()}


def trimmed(text: str) -> str:
    """Without the spaces, seen and unseen, that come along when text is pasted."""
    return text.strip(_PADDING)


def id_in(form: dict[str, str], name: str) -> str:
    """An id from a form. A typed one is trimmed; one that the page filled in is marked `exact`."""
    text = form.get(name, "")
    return text if "exact" in form else trimmed(text)


def page(request: AnyRequest, template: str, *, status: int = 200, **values: Any) -> Response[bytes]:
    """Render a page. Its template asks `may(permission)` before it shows a control."""
    session = _confirmed(request)
    if session:
        values["may"] = session.principal.may
        values["once"] = forms.new_once()
    values.setdefault("rehearsal", request.state.get("rehearsal"))
    return render(template, status=status, session=session, path=request.url.path, **values)


def _confirmed(request: AnyRequest) -> Session | None:
    """The request's session, if its guard found one."""
    session: Session | None = request.scope.get("auth")
    return session


def show_error(request: AnyRequest, error: Exception, template: str) -> Response[bytes]:
    """Answer a failed request: a script's with a problem document, and a person's with this error page."""
    if isinstance(error, forms.Answered):
        kept = error.answer
        return Response(kept.body, status_code=kept.status, headers=kept.headers)
    session = _confirmed(request)
    refusal = as_refusal(error)
    answer = problem_response(refusal, keyless=session is None, way_in="console")
    if "json" in request.headers.get("accept", "") or "x-csrf-token" in request.headers:
        return answer
    # The browser has kept the form, and offers it again once its sender has a session.
    if isinstance(error, Unauthenticated | _OutOfDate) and (back := forms.form_page(request, unsent="1")):
        return redirect(back)
    if isinstance(error, Unauthenticated):
        if request.method == "GET":
            wanted = forms.address_of(request.url.path, request.url.query)
            return page(request, "login.html", next=wanted, error=None)
        return page(request, "login.html", status=401, next="/console", error=None)
    if not isinstance(refusal, FairdrawError):
        message = "Something went wrong. The server's log has its place."
    elif session is None and refusal.status >= 500:
        message = "The service is busy or unavailable. Try again in a moment."
    else:
        message = refusal.worded_for("console")
    status = answer.status_code or 500
    start = start_page(session.principal) if session else "/console"
    return page(request, template, status=status, message=message, back=forms.form_page(request), start=start)
