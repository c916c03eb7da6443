"""The routes of the player's page. Its script calls the API with a token."""

import re
import secrets

from litestar import Response, Router, get, post
from msgspec import Struct

from fairdraw.access.permissions import Permission
from fairdraw.access.tokens import sign_token
from fairdraw.api.framework import as_refusal, problem_response
from fairdraw.api.routes.base import (
    PUBLIC,
    AnyRequest,
    PathId,
    ThisWorker,
    body_of,
    player_in,
    response_from,
    worker_of,
)
from fairdraw.codes.images import MEDIA_TYPES, draw_image
from fairdraw.errors import NotFound, Unauthenticated
from fairdraw.rules.play import Play
from fairdraw.web.pages import render
from fairdraw.web.play.page import PlayPages, choose_language, is_sample, texts_in

# Not among `TEXTS`, since there is no campaign to replace it.
NO_SUCH_DRAW = {
    "en": "We cannot find this draw. Please check the link.",
    "zh": "找不到这个活动，请检查链接。",
}

_GUEST = re.compile(r"guest-[0-9a-f]{8}")


class QrBody(Struct, forbid_unknown_fields=True):
    code: str


def _wishes(request: AnyRequest) -> tuple[str, str]:
    """The language that the URL asks for, and those that the browser accepts."""
    return request.query_params.get("lang", ""), request.headers.get("accept-language", "")


def _show_error(request: AnyRequest, error: Exception) -> Response[bytes]:
    """The player's error page, which names no cause and does not lead to the console."""
    answer = problem_response(as_refusal(error), keyless=True, way_in="console")
    if "json" in request.headers.get("accept", ""):
        return answer
    status = answer.status_code or 500
    play = Play()
    campaign_id = request.scope.get("path_params", {}).get("id", "")
    for runtime in worker_of(request).runtimes.values():
        if campaign := (runtime.campaigns.last_known() or {}).get(campaign_id):
            play = campaign.rules.play
    language = choose_language(play, *_wishes(request))
    texts = texts_in(language, play)
    message = NO_SUCH_DRAW.get(language, NO_SUCH_DRAW["en"])
    retry = None
    if status >= 500:
        message = texts["busy"]
        retry = texts["retry"]
    return render(
        "play/error.html",
        status=status,
        framed_by="*",  # the campaign's origins may be unknown, and there is nothing here to misuse
        language=language,
        message=message,
        retry=retry,
    )


def show_wrong_link(request: AnyRequest, error: Exception) -> Response[bytes] | None:
    """The player's error page, for a link to it that was cut short or ran on."""
    if request.method in ("GET", "HEAD") and f"{request.scope['path']}/".lower().startswith("/play/"):
        return _show_error(request, error)
    return None


async def _admit_to_qr(request: AnyRequest, permission: Permission) -> None:
    """A winner may reach the till long after their token has expired, with the code still on their screen."""
    access = worker_of(request).access
    header = request.headers.get("authorization")
    campaign_id = request.path_params["id"]
    try:
        request.scope["auth"] = await access.admit(header, permission, campaign_id)
    except Unauthenticated as refusal:
        if not refusal.facts.get("expired"):
            raise
        request.scope["auth"] = await access.admit_with_grace(header, campaign_id)


@post("/play/{id:str}/qr", status_code=200, opt={"permission": "draws.read_own", "admit": _admit_to_qr})
async def draw_qr(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    """Draw a code as QR. It is never looked up, so this cannot be used to guess one."""
    await worker.admit_reader(player_in(request), id)
    body = await body_of(request, QrBody)
    return Response(await worker.call(draw_image, body.code), media_type=MEDIA_TYPES["svg"])


@post("/play/{id:str}/demo-player", status_code=200, **PUBLIC)
async def make_demo_player(request: AnyRequest, worker: ThisWorker, id: PathId) -> dict[str, str]:
    """Sign a token for the `guest` of an earlier visit, or for a new one."""
    secret = worker.app.settings.token_secret
    if not secret or not is_sample((await worker.campaign(id)).rules):
        raise NotFound("only the sample campaign has demo players; sign a token for this one")
    guest = request.query_params.get("guest", "")
    if not _GUEST.fullmatch(guest):
        guest = f"guest-{secrets.token_hex(4)}"
    return {"token": sign_token(secret, guest, id), "guest": guest}


def build_router(pages: PlayPages, *, demo: bool) -> Router:
    @get("/play/{id:str}", **PUBLIC)
    async def show_page(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
        return response_from(pages.page_for(await worker.campaign(id), *_wishes(request)), request)

    handlers = [show_page, draw_qr]
    if demo:
        handlers.append(make_demo_player)
    return Router("/", route_handlers=handlers, exception_handlers={Exception: _show_error})
