"""The scripts, styles and pictures of all pages, which are served flat from /static."""

import re
from base64 import b64encode
from functools import cache
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote

from litestar import Response, get
from litestar.exceptions import NotFoundException

from fairdraw.api.prepared import Prepared
from fairdraw.api.routes.base import PUBLIC, AnyRequest, PathId, response_from

_MEDIA_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}
_PLAY = (
    *("play_calls.js", "play_tokens.js", "play_standing.js", "play_watch.js", "play_edits.js"),
    *("play_terms.js", "play_odds.js", "play_labels.js", "play_game.js", "play_prizes.js"),
)
_PLAY_FULL = (*_PLAY, "play_drawings.js", "play_claims.js", "play_exchange.js")
# Files that are also served as one, to spare each visitor requests.
_BUNDLES = {
    "wheel.js": (*_PLAY, "play_wheel.js", "play.js"),
    "wheel_full.js": (*_PLAY_FULL, "play_wheel.js", "play.js"),
    "grid.js": (*_PLAY, "play_grid.js", "play.js"),
    "grid_full.js": (*_PLAY_FULL, "play_grid.js", "play.js"),
    "proof_page.js": ("proof_roll.js", "proof.js"),
    "proof_page.css": ("base.css", "proof.css"),
    "redeem.js": (
        *("till_words.js", "till_screen.js", "till_calls.js", "till_keys.js", "till_sound.js"),
        *("till_camera.js", "till_counter.js", "till_gate.js", "till.js"),
    ),
}
_FINGERPRINTED = re.compile(r"(\w+)\.[0-9a-f]{10}(\.\w+)")

_FOR_GOOD = "max-age=31536000, public, immutable"
_FOR_A_DAY = "max-age=86400, public"


@cache
def _contents() -> dict[str, bytes]:
    """Every file's bytes, by its bare name."""
    paths = Path(__file__).parent.glob("**/static/*")
    contents = {path.name: path.read_bytes() for path in paths if path.suffix in _MEDIA_TYPES}
    for name, parts in _BUNDLES.items():
        contents[name] = b"\n".join(contents[part] for part in parts)
    return contents


@cache
def _fingerprinted(name: str) -> str:
    """A name that changes with the content. In a query, a server that ignored it could answer with other bytes."""
    stem, _, suffix = name.rpartition(".")
    return f"{stem}.{sha256(_contents()[name]).hexdigest()[:10]}.{suffix}"


@cache
def _prepared(name: str, cache_control: str) -> Prepared:
    return Prepared(_MEDIA_TYPES[Path(name).suffix], _contents()[name], {"cache-control": cache_control})


@cache
def prepared_files() -> dict[str, Prepared]:
    """Every file's answer, by its bare name and by its fingerprinted one."""
    bare = {name: _prepared(name, _FOR_A_DAY) for name in _contents()}
    return bare | {_fingerprinted(name): _prepared(name, _FOR_GOOD) for name in _contents()}


def file_url(name: str) -> str:
    return f"/static/{_fingerprinted(name)}"


def inline_url(name: str) -> str:
    """A small picture as a URL that needs no request."""
    return f"data:{_MEDIA_TYPES[Path(name).suffix]},{quote(_contents()[name].strip())}"


def inline_style(*names: str, own: str = "") -> tuple[str, str]:
    """Style sheets as one text for a page to hold, and the source by which a security policy allows just that.

    `own` is the page's own rules, which come last.
    """
    content = b"".join(_contents()[name] for name in names) + own.encode()
    return content.decode(), f"'sha256-{b64encode(sha256(content).digest()).decode()}'"


@get("/static/{name:str}", **PUBLIC)
async def static_file(request: AnyRequest, name: PathId) -> Response[bytes]:
    if prepared := prepared_files().get(name):
        return response_from(prepared, request)
    # During an upgrade, another server's page names its own files. Ours may do, but must not be kept as those.
    found = _FINGERPRINTED.fullmatch(name)
    if found and (bare := found[1] + found[2]) in _contents():
        return response_from(_prepared(bare, "no-store"), request)
    raise NotFoundException
