"""Lets a campaign's own web pages call its player routes."""

import re
from typing import Any

from fairdraw.api.wire import Headers
from fairdraw.api.worker import Worker

_PLAYER_PATH = re.compile("/v1/campaigns/([^/]+)/(?:draws|exchanges|me|public)/?")

PREFLIGHT: Headers = [
    ("access-control-allow-methods", "GET, POST"),
    ("access-control-allow-headers", "Authorization, Content-Type, Idempotency-Key"),
    ("access-control-max-age", "600"),
]


class CrossOrigin:
    """A connection whose every answer, refusals too, may be read by one origin."""

    def __init__(self, protocol: Any, origin: str) -> None:
        self._protocol = protocol
        self._headers = [
            ("access-control-allow-origin", origin),
            ("access-control-expose-headers", "Retry-After"),
            ("vary", "Origin"),
        ]

    def __call__(self) -> Any:
        return self._protocol()

    def __aiter__(self) -> Any:
        return self._protocol.__aiter__()

    def response_bytes(self, status: int, headers: Headers, body: bytes) -> None:
        self._protocol.response_bytes(status, headers + self._headers, body)


async def allows(worker: Worker, path: str, origin: str) -> bool:
    found = _PLAYER_PATH.fullmatch(path)
    listing = found and await worker.listing(found[1])
    return bool(listing and (origin in listing.rules.origins or "*" in listing.rules.origins))
