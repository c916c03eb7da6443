"""The player's wheel. The page holds only what is public; its script calls the API with a token."""

import math
import re
import secrets

from litestar import Response, Router, get, post
from msgspec import Struct

from fairdraw.access.tokens import sign_token
from fairdraw.api.framework import as_refusal, problem_response
from fairdraw.api.routes.base import (
    PUBLIC,
    AnyRequest,
    PathId,
    ThisWorker,
    body_of,
    player_in,
    route,
    worker_of,
)
from fairdraw.codes.images import MEDIA_TYPES, draw_image
from fairdraw.errors import NotFound
from fairdraw.rules.model import Rules
from fairdraw.rules.play import TEXTS, Play
from fairdraw.values.text import json_text
from fairdraw.values.times import system_clock
from fairdraw.web.pages import render

BACKGROUND = "#2b1655"
ACCENT = "#ffc53d"
SEGMENTS = ("#d6246e", "#ff9f45", "#0b7f86", "#ffdd6b", "#6741d9", "#8fdc7a")

# Not among `TEXTS`, since there is no campaign to replace it.
NO_SUCH_DRAW = {
    "en": "We cannot find this draw. Please check the link.",
    "zh": "找不到这个活动，请检查链接。",
}


class QrBody(Struct, forbid_unknown_fields=True):
    code: str


def choose_language(play: Play, asked: str, accepted: str) -> str:
    """Pick the first known language: the URL's, then the campaign's, then the browser's, best first."""
    known = play.languages()
    for wish in (asked, play.language or "", *accepted.split(",", 20)):
        tag = wish.partition(";")[0].strip().lower()
        for language in (tag, tag.partition("-")[0]):
            if language in known:
                return language
    return "en"


def ink_on(colour: str) -> str:
    """Black or white, whichever has more contrast: by WCAG's measure, never under 4.5 to 1."""
    red, green, blue = (_linear(byte / 255) for byte in bytes.fromhex(colour[1:]))
    return "#000000" if 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.179 else "#ffffff"


def _linear(channel: float) -> float:
    """Undo sRGB's gamma."""
    if channel <= 0.04045:
        return channel / 12.92
    return math.pow((channel + 0.055) / 1.055, 2.4)


def _is_sample(rules: Rules) -> bool:
    """Whether this is the demo's campaign. A user's own may share its database, and even its id."""
    named = re.fullmatch(r"demo(-\d+)?", rules.id) is not None
    return named and {prize.code_set for prize in rules.prizes} - {None} == {"demo-vouchers"}


def _wording(request: AnyRequest, play: Play) -> tuple[str, dict[str, str]]:
    """The visitor's language, and the texts in it."""
    language = choose_language(
        play, request.query_params.get("lang", ""), request.headers.get("accept-language", "")
    )
    built_in = TEXTS.get(language.partition("-")[0], TEXTS["en"])
    return language, built_in | (play.texts or {}).get(language, {})


def _show_error(request: AnyRequest, error: Exception) -> Response[bytes]:
    """The player's error page, which names no cause and does not lead to the console."""
    answer = problem_response(as_refusal(error), keyless=True, way_in="console")
    if "json" in request.headers.get("accept", ""):
        return answer
    status = answer.status_code or 500
    play = Play()
    for runtime in worker_of(request).runtimes.values():
        if campaign := (runtime.campaigns.last_known() or {}).get(request.path_params["id"]):
            play = campaign.rules.play
    language, texts = _wording(request, play)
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


async def _wheel(request: AnyRequest, campaign_id: str, *, demo: bool) -> Response[bytes]:
    campaign = await worker_of(request).campaign(campaign_id)
    rules = campaign.rules
    play = rules.play
    language, texts = _wording(request, play)
    background = play.background or BACKGROUND
    accent = play.accent or ACCENT
    setup = {
        "campaign": campaign.public_view(system_clock()),
        "texts": texts,
        "pictures": play.pictures or {},
        "colours": {
            "page": background,
            "on-page": ink_on(background),
            "accent": accent,
            "on-accent": ink_on(accent),
        },
        "segments": [(colour, ink_on(colour)) for colour in play.segments or SEGMENTS],
        "origins": rules.origins,
        "demo": demo and _is_sample(rules),
    }
    response = render(
        "play/play.html",
        framed_by=" ".join(("'self'", *rules.origins)),
        name=rules.name,
        play=play,
        language=language,
        texts=texts,
        # Inside a script element, only "<" can end the data.
        setup=json_text(setup).replace("<", "\\u003c"),
    )
    response.headers |= {"vary": "accept-language", "cache-control": "no-cache"}
    return response


@get("/play/{id:str}", **PUBLIC)
async def show_wheel(request: AnyRequest, id: PathId) -> Response[bytes]:
    return await _wheel(request, id, demo=False)


@post("/play/{id:str}/qr", **route("draws.read_own", summary="A code as QR"))
async def draw_qr(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    """Draw a code as QR. It is never looked up, so this cannot be used to guess one."""
    await worker.admit_reader(player_in(request), id)
    body = await body_of(request, QrBody)
    return Response(await worker.call(draw_image, body.code), media_type=MEDIA_TYPES["svg"])


@get("/play/{id:str}", **PUBLIC)
async def show_demo_wheel(request: AnyRequest, id: PathId) -> Response[bytes]:
    return await _wheel(request, id, demo=True)


@post("/play/{id:str}/demo-player", status_code=200, **PUBLIC)
async def make_demo_player(worker: ThisWorker, id: PathId) -> dict[str, str]:
    secret = worker.app.settings.token_secret
    if not secret or not _is_sample((await worker.campaign(id)).rules):
        raise NotFound("only the sample campaign has demo players; sign a token for this one")
    return {"token": sign_token(secret, f"guest-{secrets.token_hex(4)}", id)}


def build_router(*, demo: bool) -> Router:
    handlers = [show_demo_wheel, make_demo_player] if demo else [show_wheel]
    return Router("/", route_handlers=[*handlers, draw_qr], exception_handlers={Exception: _show_error})
