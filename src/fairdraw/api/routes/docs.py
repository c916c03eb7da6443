"""The OpenAPI document, and a page that shows it with no help from another host."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from litestar import Litestar, Response, Router, get
from litestar.exceptions import NotFoundException
from litestar.response import Redirect
from litestar.routes import HTTPRoute

from fairdraw.api.routes.base import PUBLIC, AnyRequest, PathId
from fairdraw.values.text import json_text

_STATIC = Path(__file__).parent.parent / "static"
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css"}
_POLICY = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'"


@get("/", **PUBLIC)
async def home() -> Redirect:
    return Redirect("/console")


@get("/openapi.json", **PUBLIC)
async def openapi(request: AnyRequest) -> Response[bytes]:
    return Response(_document(request.app), media_type="application/json")


@get("/docs", sync_to_thread=True, **PUBLIC)
def docs_page() -> Response[bytes]:
    page = (_STATIC / "docs.html").read_bytes()
    return Response(page, media_type="text/html", headers={"content-security-policy": _POLICY})


@get("/docs/{name:str}", **PUBLIC)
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
    """Build the document. Routes decode their own bodies and send their own files, so those are added here."""
    document: dict[str, Any] = app.openapi_schema.to_schema()
    operations = [
        (document["paths"][route.path_format][method.lower()], handler.opt)
        for route in app.routes
        if isinstance(route, HTTPRoute)
        for handler in route.route_handlers
        if handler.opt.get("body") or handler.opt.get("file_types")
        for method in handler.http_methods
    ]
    for operation, options in operations:
        if options["body"] is bytes:
            operation["requestBody"] = {"required": True, "content": _file_content([])}
        if options["file_types"]:
            operation["responses"]["200"]["content"] = _file_content(options["file_types"])

    bodies = [
        (operation, options["body"])
        for operation, options in operations
        if options["body"] not in (None, bytes)
    ]
    schemas, components = msgspec.json.schema_components(
        [kind for _, kind in bodies], ref_template="#/components/schemas/{name}"
    )
    for (operation, _), schema in zip(bodies, schemas, strict=True):
        operation["requestBody"] = {"required": True, "content": {"application/json": {"schema": schema}}}
    for component in components.values():
        for field in component.get("properties", {}).values():
            _put_default_in_words(field)
    document["components"]["schemas"] |= components
    for path in document["paths"].values():
        for operation in path.values():
            for parameter in operation.get("parameters", []):
                _drop_null_choice(parameter["schema"])
    return msgspec.json.encode(document)


def _file_content(media_types: Iterable[str]) -> dict[str, Any]:
    """Describe a file. Generators go by the first type that they know, and keep only this one's bytes intact."""
    schema = {"type": "string", "format": "binary"}
    return {media_type: {"schema": schema} for media_type in ("application/octet-stream", *media_types)}


def _drop_null_choice(parameter: dict[str, Any]) -> None:
    """Take null from a parameter's choices. A URL cannot hold it, and generators make several types of it."""
    if None in parameter.get("enum", []):
        parameter["enum"] = [choice for choice in parameter["enum"] if choice is not None]
        [parameter["type"]] = set(parameter["type"]) - {"null"}


def _put_default_in_words(field: dict[str, Any]) -> None:
    """Move `default` into the description: generators make such a field required, or always send it."""
    default = field.pop("default", None)
    if default is not None:
        sentence = f"Default: `{json_text(default)}`."
        field["description"] = f"{field.get('description', '')} {sentence}".lstrip()


router = Router("/", include_in_schema=False, route_handlers=[home, openapi, docs_page, docs_asset])
