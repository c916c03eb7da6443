"""Renders templates, for the console, the till, the player's page and the proof alike."""

from datetime import datetime, tzinfo
from decimal import Decimal
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, Environment, FileSystemLoader, PrefixLoader, StrictUndefined
from litestar import Response

from fairdraw.values.times import format_end, format_minute, format_moment
from fairdraw.web.static_files import file_url, inline_url

_HERE = Path(__file__).parent

# No inline script, no inline style but one that is named by its hash, and nothing from another host.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src {styles}; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors {framed_by}"
)


def _when(moment: datetime | None, zone: tzinfo | None = None) -> str:
    return format_moment(moment, zone) if moment else "–"


def _until(end: datetime | None, zone: tzinfo | None = None) -> str:
    return format_end(end, zone) if end else "–"


def _number(count: int | None) -> str:
    return "–" if count is None else f"{count:,}"


def _figure(figure: int | str) -> str:
    """A count, or money in text, with its thousands grouped."""
    return f"{Decimal(figure):,f}"


# "base.html" is a shared template, and "till/till.html" is in till/templates.
_own_templates = {
    site: FileSystemLoader(_HERE / site / "templates") for site in ("console", "till", "play", "proof")
}
_templates = Environment(
    loader=ChoiceLoader([FileSystemLoader(_HERE / "templates"), PrefixLoader(_own_templates)]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {"asset": file_url, "inline": inline_url}
_templates.filters |= {
    "when": _when,
    "until": _until,
    "minute": format_minute,
    "number": _number,
    "figure": _figure,
}


def page_headers(framed_by: str, styles: str = "'self'") -> dict[str, str]:
    return {
        "content-security-policy": _POLICY.format(styles=styles, framed_by=framed_by),
        "cache-control": "no-store",
        "x-content-type-options": "nosniff",
        "referrer-policy": "same-origin",
    }


def render_html(template: str, /, **values: Any) -> bytes:
    return _templates.get_template(template).render(values).encode()


def render(template: str, *, status: int = 200, framed_by: str = "'none'", **values: Any) -> Response[bytes]:
    html = render_html(template, **values)
    return Response(html, status_code=status, media_type="text/html", headers=page_headers(framed_by))


def redirect(path: str) -> Response[bytes]:
    return Response(b"", status_code=303, media_type="text/plain", headers={"location": path})
