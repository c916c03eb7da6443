"""Renders templates and serves static files, for the console, the till and the wheel alike."""

from datetime import datetime
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, Environment, FileSystemLoader, PrefixLoader, StrictUndefined
from litestar import Response, get
from litestar.datastructures import CacheControlHeader
from litestar.exceptions import NotFoundException

from fairdraw.api.routes.base import PUBLIC, PathId

_HERE = Path(__file__).parent
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

# No inline script or style, and nothing from another host.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'self'"
)


@cache
def _assets() -> dict[str, bytes]:
    """Every static file, by its bare name, since all are served from /static."""
    return {path.name: path.read_bytes() for path in _HERE.glob("**/static/*") if path.suffix in _MEDIA_TYPES}


@cache
def _asset_url(name: str) -> str:
    return f"/static/{name}?v={sha256(_assets()[name]).hexdigest()[:10]}"


def _when(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S} {moment.tzname()}" if moment else "–"


def _number(count: int | None) -> str:
    return "–" if count is None else f"{count:,}"


# "base.html" is a shared template, and "till/till.html" is in till/templates.
_own_templates = {site: FileSystemLoader(_HERE / site / "templates") for site in ("console", "till", "play")}
_templates = Environment(
    loader=ChoiceLoader([FileSystemLoader(_HERE / "templates"), PrefixLoader(_own_templates)]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals["asset"] = _asset_url
_templates.filters |= {"when": _when, "number": _number}


def render(template: str, *, status: int = 200, framed_by: str = "'none'", **values: Any) -> Response[bytes]:
    headers = {
        "content-security-policy": f"{POLICY}; frame-ancestors {framed_by}",
        "cache-control": "no-store",
        "x-content-type-options": "nosniff",
        "referrer-policy": "same-origin",
    }
    html = _templates.get_template(template).render(values).encode()
    return Response(html, status_code=status, media_type="text/html", headers=headers)


def redirect(path: str) -> Response[bytes]:
    return Response(b"", status_code=303, media_type="text/plain", headers={"location": path})


@get("/static/{name:str}", cache_control=CacheControlHeader(public=True, max_age=86_400), **PUBLIC)
async def static_file(name: PathId) -> Response[bytes]:
    if name not in _assets():
        raise NotFoundException
    return Response(_assets()[name], media_type=_MEDIA_TYPES[Path(name).suffix])
