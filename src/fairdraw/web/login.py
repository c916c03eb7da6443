"""Signing in with a key, and out again."""

from functools import partial

from litestar import Response, get, post

from fairdraw.access import sessions
from fairdraw.api.routes.base import PUBLIC, AnyRequest, ThisWorker
from fairdraw.errors import Forbidden, Unauthenticated
from fairdraw.values.addresses import client_address
from fairdraw.web.forms import OWN_PAGE
from fairdraw.web.pages import redirect
from fairdraw.web.session import COOKIE, form_of, page, signed_in, signed_in_as, start_page

_attempts = sessions.SignInAttempts()


@get("/console/login", **PUBLIC)
async def show_login(request: AnyRequest) -> Response[bytes]:
    return page(request, "login.html", next="/console", error=None)


@post("/console/login", **PUBLIC)
async def log_in(request: AnyRequest, worker: ThisWorker) -> Response[bytes]:
    form = await form_of(request)
    back = form["next"] if OWN_PAGE.fullmatch(form.get("next", "")) else "/console"
    refuse = partial(page, request, "login.html", next=back)
    if request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none"):
        return refuse(status=403, error="Sign in from this page, not from another site.")

    peer = request.client.host if request.client else ""
    address = client_address(peer, request.headers.getall("x-forwarded-for", []), worker.proxies)
    if not _attempts.begin(address):
        return refuse(status=429, error="Too many wrong keys. Wait a minute, then try again.")
    try:
        principal = await worker.access.admit(f"Bearer {form.get('key', '').strip()}", "pages.sign_in")
    except Unauthenticated:
        return refuse(status=401, error="That key is unknown or revoked.")
    except Forbidden:
        return refuse(status=403, error="That key is for programs. Use an admin, read or redeem key.")
    _attempts.forgive(address)

    if replaced := request.cookies.get(COOKIE):
        await worker.call(worker.app.storage.write, partial(sessions.end_session, replaced))
    token = await worker.call(worker.app.storage.write, partial(sessions.open_session, principal.key_id))
    response = redirect(back if principal.may("campaigns.read") else start_page(principal))
    origin = request.headers.get("origin", "")
    secure = request.headers.get("x-forwarded-proto") == "https" or origin.startswith("https")
    response.set_cookie(
        COOKIE, token, max_age=sessions.LIFE_MS // 1000, httponly=True, samesite="lax", secure=secure
    )
    return response


@post("/console/logout", **signed_in("pages.sign_in"))
async def log_out(request: AnyRequest, worker: ThisWorker) -> Response[bytes]:
    await worker.call(worker.app.storage.write, partial(sessions.end_session, request.cookies[COOKIE]))
    response = redirect(start_page(signed_in_as(request)))
    response.delete_cookie(COOKIE)
    return response
