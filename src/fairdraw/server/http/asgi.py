"""Serves a request with an ASGI application."""

import asyncio
from contextvars import ContextVar
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from httptools import HttpParserInvalidURLError, parse_url

from fairdraw.server.http.connection import Request
from fairdraw.server.http.messages import HttpRefusal

BODY_LIMIT = "fairdraw.body_limit"
FILE_HEADER = "fairdraw-file"  # on an answer: send this file as its body

# A HEAD reaches the application as a GET. This tells it that a costly body need not be made.
HEAD_ONLY = ContextVar("head_only", default=False)


def path_and_query(request: Request) -> tuple[str, bytes]:
    try:
        url = parse_url(request.target)
    except HttpParserInvalidURLError:
        raise HttpRefusal(400, "the URL cannot be read; percent-encode its special characters") from None
    return unquote(url.path or b"/"), url.query or b""


async def call_asgi(application: Any, request: Request, bytes_max: int) -> None:
    path, query = path_and_query(request)
    body_limit = {"bytes_max": bytes_max}  # a route may change it before it reads
    HEAD_ONLY.set(request.method == b"HEAD")
    scope = {
        "type": "http",
        "asgi": {"version": "3.0", "spec_version": "2.3"},
        "http_version": "1.1",
        "method": "GET" if HEAD_ONLY.get() else request.method.decode(),
        "scheme": "http",
        "path": path,
        "raw_path": path.encode(),
        "root_path": "",
        "query_string": query,
        "headers": [
            (name.encode("latin-1"), value.encode("latin-1")) for name, value in request.headers.items()
        ],
        "client": request.peer,
        "server": None,
        "extensions": {BODY_LIMIT: body_limit},
    }
    start: dict[str, Any] = {}
    parts: list[bytes] = []
    received = False

    async def receive() -> dict[str, Any]:
        # A large body is read only when a route asks, which is after its caller was authenticated.
        nonlocal received
        if received:
            await asyncio.Future()  # the caller only wants to hear of a disconnection
        received = True
        return {"type": "http.request", "body": await request.read(body_limit["bytes_max"])}

    async def send(message: dict[str, Any]) -> None:
        if message["type"] == "http.response.start":
            start.update(message)
        else:
            parts.append(message.get("body", b""))

    await application(scope, receive, send)
    headers = [(name.decode().lower(), value.decode("latin-1")) for name, value in start["headers"]]
    file = dict(headers).get(FILE_HEADER)
    headers = [header for header in headers if header[0] != FILE_HEADER]
    if file is None:
        request.answer(start["status"], headers, b"".join(parts))
    elif HEAD_ONLY.get():
        request.answer_unsized(start["status"], headers)
    else:
        await request.answer_file(start["status"], headers, Path(file))
