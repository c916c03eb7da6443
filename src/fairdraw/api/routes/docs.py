"""The OpenAPI document, and a page that shows it with no help from another host."""

from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from litestar import Litestar, Response, Router, get
from litestar.exceptions import NotFoundException
from litestar.response import Redirect
from litestar.routes import HTTPRoute

from fairdraw.api.routes.base import AnyRequest, PathId

_STATIC = Path(__file__).parent.parent / "static"
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css"}
_POLICY = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'"


@get("/")
async def home() -> Redirect:
    return Redirect("/console")


@get("/openapi.json")
async def openapi(request: AnyRequest) -> Response[bytes]:
    return Response(_document(request.app), media_type="application/json")


@get("/docs", sync_to_thread=True)
def docs_page() -> Response[bytes]:
    page = (_STATIC / "docs.html").read_bytes()
    return Response(page, media_type="text/html", headers={"content-security-policy": _POLICY})


@get("/docs/{name:str}")
async def docs_asset(name: PathId) -> Response[bytes]:
    if name not in _assets():
        raise NotFoundException
    return Response(_assets()[name], media_type=_MEDIA_TYPES[Path(name).suffix])


@cache
def _assets() -> dict[str, bytes]:
    """Read the page's files once, so that all who wait for one share its bytes."""
    return {path.name: path.read_bytes() for path in _STATIC.iterdir() if path.suffix in _MEDIA_TYPES}


@cache
def _document(app: Litestar) -> bytes:
    """Routes decode their own bodies, as the thin handler does, so those are added here."""
    document: dict[str, Any] = app.openapi_schema.to_schema()
    bodies = [
        (document["paths"][route.path_format][method.lower()], handler.opt["body"])
        for route in app.routes
        if isinstance(route, HTTPRoute)
        for handler in route.route_handlers
        if handler.opt.get("body")
        for method in handler.http_methods
    ]
    schemas, components = msgspec.json.schema_components(
        [kind for _, kind in bodies], ref_template="#/components/schemas/{name}"
    )
    for (operation, _), schema in zip(bodies, schemas, strict=True):
        operation["requestBody"] = {"required": True, "content": {"application/json": {"schema": schema}}}
    document["components"]["schemas"] |= components
    return msgspec.json.encode(document)


router = Router("/", include_in_schema=False, route_handlers=[home, openapi, docs_page, docs_asset])
