"""Signing in, by a password, a key or an invitation's link, and out again."""

from collections.abc import Callable
from functools import partial
from typing import Any, ParamSpec, TypeVar

from litestar import Response, get, post

from fairdraw.access import passwords, sessions
from fairdraw.access.accounts import SignedIn
from fairdraw.access.permissions import Principal
from fairdraw.access.staff import LINK_PAGE
from fairdraw.api.framework import problem_response
from fairdraw.api.routes.base import PUBLIC, AnyRequest, ThisWorker, worker_of
from fairdraw.errors import Forbidden, RateLimited, Unauthenticated
from fairdraw.values.addresses import client_address
from fairdraw.web.forms import OWN_PAGE
from fairdraw.web.lane import Lane
from fairdraw.web.pages import redirect
from fairdraw.web.session import COOKIE, form_of, page, signed_in, signed_in_as, start_page

P = ParamSpec("P")
T = TypeVar("T")

LOGIN_PAGE = "/console/login"
TILL_PAGE = "/redeem"
BROWSER_COOKIE = "fairdraw_browser"
BROWSER_KNOWN_S = 365 * 86_400
HASHES_WAITING_MAX = 32
HASH_WAIT_S = 10

_attempts = sessions.SignInAttempts()
_hashing = Lane(HASHES_WAITING_MAX, HASH_WAIT_S)


@get(LOGIN_PAGE, **PUBLIC)
async def show_login(request: AnyRequest) -> Response[bytes]:
    return page(request, "login.html", next="/console", error=None)


@post(LOGIN_PAGE, **PUBLIC)
async def log_in(request: AnyRequest) -> Response[Any]:
    form = await form_of(request)
    back = form["next"] if OWN_PAGE.fullmatch(form.get("next", "")) else "/console"
    try:
        entry = await _check_credentials(request, form)
    except (Unauthenticated, Forbidden, RateLimited) as refusal:
        if _is_script(request):
            return problem_response(refusal, keyless=True, way_in="console")
        email = form.get("email", "")
        return page(request, "login.html", status=refusal.status, next=back, error=refusal.cause, email=email)
    return await _enter(request, entry, back)


@get(LINK_PAGE, **PUBLIC)
async def show_join(request: AnyRequest) -> Response[bytes]:
    """The link's token is after its #, so the page's script reads it, and a mail scanner spends nothing."""
    return page(request, "join.html", password_length=passwords.LENGTH_MIN)


@post(f"{LINK_PAGE}/check", status_code=200, **PUBLIC)
async def check_link(request: AnyRequest, worker: ThisWorker) -> dict[str, str]:
    form = await form_of(request)
    member = await worker.call(worker.app.accounts.invited_by, form.get("token", ""))
    return {"email": member.email, "name": member.name, "role": member.role}


@post(LINK_PAGE, **PUBLIC)
async def join(request: AnyRequest, worker: ThisWorker) -> Response[Any]:
    _refuse_other_sites(request)
    form = await form_of(request)
    typed = (form.get(name, "") for name in ("token", "name", "password"))
    return await _enter(request, await with_hashing(request, worker.app.accounts.join, *typed), "/console")


@post("/console/logout", **signed_in("pages.sign_in"))
async def log_out(request: AnyRequest, worker: ThisWorker) -> Response[bytes]:
    await worker.call(worker.app.storage.write, partial(sessions.end_session, request.cookies[COOKIE]))
    # Whoever signs in next may have another role, and "/console" leads each to their own start.
    is_cashier = start_page(signed_in_as(request)) == TILL_PAGE
    response = redirect(TILL_PAGE if is_cashier else "/console")
    response.delete_cookie(COOKIE)
    return response


async def with_hashing(request: AnyRequest, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run work that hashes a password, off the event loop. One runs at a time, so a flood leaves draws a core."""
    async with _hashing.turn():
        return await worker_of(request).call(work, *args, **kwargs)


def mark_browser(request: AnyRequest, response: Response[Any], mark: str) -> None:
    response.set_cookie(
        BROWSER_COOKIE,
        mark,
        max_age=BROWSER_KNOWN_S,
        path=LOGIN_PAGE,
        httponly=True,
        samesite="strict",
        secure=is_https(request),
    )


def is_https(request: AnyRequest) -> bool:
    origin = request.headers.get("origin", "")
    return request.headers.get("x-forwarded-proto") == "https" or origin.startswith("https")


async def _check_credentials(request: AnyRequest, form: dict[str, str]) -> SignedIn:
    _refuse_other_sites(request)
    worker = worker_of(request)
    peer = request.client.host if request.client else ""
    address = client_address(peer, request.headers.getall("x-forwarded-for", []), worker.proxies)
    if not _attempts.begin(address):
        raise RateLimited("too many wrong tries; wait a minute, then try again", retry_after=60)
    if form.get("email") and not form.get("key"):
        mark = request.cookies.get(BROWSER_COOKIE, "")
        sign_in = worker.app.accounts.sign_in
        entry = await with_hashing(request, sign_in, form["email"], form.get("password", ""), address, mark)
    else:
        entry = await _check_key(request, form.get("key", "").strip())
    _attempts.forgive(address)
    return entry


async def _check_key(request: AnyRequest, key: str) -> SignedIn:
    worker = worker_of(request)
    try:
        principal = await worker.access.admit(f"Bearer {key}", "pages.sign_in")
    except Unauthenticated:
        raise Unauthenticated("that key is unknown or revoked, or has expired") from None
    except Forbidden:
        raise Forbidden("that key is for programs; use one whose role is not draw or issue") from None
    token = await worker.call(worker.app.storage.write, partial(sessions.open_session, principal.key_id))
    return SignedIn(principal, token)


async def _enter(request: AnyRequest, entry: SignedIn, wanted: str) -> Response[Any]:
    """Give the browser its new session, in place of any other, and send it on."""
    worker = worker_of(request)
    if replaced := request.cookies.get(COOKIE):
        await worker.call(worker.app.storage.write, partial(sessions.end_session, replaced))
    target = _page_for(entry.principal, wanted)
    response: Response[Any] = redirect(target)
    if _is_script(request):
        answer = {"id": entry.principal.key_id, "csrf": sessions.csrf_token(entry.token), "next": target}
        response = Response(answer, status_code=200)
    life_s = sessions.LIFE_MS // 1000
    response.set_cookie(
        COOKIE, entry.token, max_age=life_s, httponly=True, samesite="lax", secure=is_https(request)
    )
    if entry.browser_mark:
        mark_browser(request, response, entry.browser_mark)
    return response


def _page_for(principal: Principal, wanted: str) -> str:
    """The page that was asked for, unless it is on the other side: the till or the console."""
    start = start_page(principal)
    if wanted.startswith(TILL_PAGE):
        return wanted if principal.may("codes.redeem") else start
    return start if wanted == "/console" or start == TILL_PAGE else wanted


def _refuse_other_sites(request: AnyRequest) -> None:
    if request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none"):
        raise Forbidden("sign in from this page, not from another site")


def _is_script(request: AnyRequest) -> bool:
    return "json" in request.headers.get("accept", "")


HANDLERS = [show_login, log_in, show_join, check_link, join, log_out]
