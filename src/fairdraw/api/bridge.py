"""Serves an RSGI request with an ASGI application."""

import asyncio
from pathlib import Path
from typing import Any

from fairdraw.api.bodies import BodyReader

BODY_LIMIT = "fairdraw.body_limit"
FILE_HEADER = "fairdraw-file"  # on an answer: send this file as its body


async def call_asgi(application: Any, scope: Any, protocol: Any, bodies: BodyReader, bytes_max: int) -> None:
    host, _, port = scope.client.rpartition(":")
    body_limit = {"bytes_max": bytes_max}  # a route may change it before it reads
    asgi_scope = {
        "type": "http",
        "asgi": {"version": "3.0", "spec_version": "2.3"},
        "http_version": scope.http_version,
        "method": scope.method,
        "scheme": scope.scheme,
        "path": scope.path,
        "raw_path": scope.path.encode(),
        "root_path": "",
        "query_string": scope.query_string.encode(),
        "headers": _asgi_headers(scope.headers),
        "client": (host.strip("[]"), int(port)),
        "server": None,
        "extensions": {BODY_LIMIT: body_limit},
    }
    start: dict[str, Any] = {}
    parts: list[bytes] = []
    received = False

    async def receive() -> dict[str, Any]:
        # The body is read only when a route asks, which is after its caller was authenticated.
        nonlocal received
        if received:
            await asyncio.Future()  # the caller only wants to hear of a disconnection
        received = True
        body = await bodies.read(scope.headers, protocol, body_limit["bytes_max"])
        return {"type": "http.request", "body": body}

    async def send(message: dict[str, Any]) -> None:
        if message["type"] == "http.response.start":
            start.update(message)
        else:
            parts.append(message.get("body", b""))

    await application(asgi_scope, receive, send)
    headers = [(name.decode(), value.decode("latin-1")) for name, value in start["headers"]]
    if path := dict(headers).get(FILE_HEADER):
        kept = [header for header in headers if header[0] not in (FILE_HEADER, "content-length")]
        protocol.response_file(
            start["status"], [*kept, ("content-length", str(Path(path).stat().st_size))], path
        )
    else:
        protocol.response_bytes(start["status"], headers, b"".join(parts))


def _asgi_headers(headers: Any) -> list[tuple[bytes, bytes]]:
    """granian hides a value that is not ASCII. Passing it on as empty lets a route refuse it."""
    readable = headers.items()
    hidden = set(headers.keys()).difference(name for name, _ in readable)
    return [(name.encode(), value.encode()) for name, value in (*readable, *((name, "") for name in hidden))]
