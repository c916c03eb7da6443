"""Reads request bodies within a size and a time."""

import asyncio
from typing import Any

from fairdraw.errors import InvalidRequest, TooLarge

BODY_WAIT_S = 10


class BodyReader:
    """A timer for each request would cost more than reading it, so one sweep serves them all."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._reading: set[Any] = set()
        self._sweep(set())

    async def read(self, headers: Any, protocol: Any, bytes_max: int) -> bytes:
        length = headers.get("content-length")
        if length is None or "transfer-encoding" in headers:
            return await _read_chunks(protocol, bytes_max)
        if int(length) > bytes_max:
            raise _too_large(bytes_max)
        pending = protocol()
        self._reading.add(pending)
        try:
            body: bytes = await pending
        except (asyncio.CancelledError, RuntimeError):
            raise _unfinished() from None
        finally:
            self._reading.discard(pending)
        return body

    def _sweep(self, at_last_sweep: set[Any]) -> None:
        for pending in at_last_sweep & self._reading:
            pending.cancel()
        self._loop.call_later(BODY_WAIT_S / 2, self._sweep, set(self._reading))


async def _read_chunks(protocol: Any, bytes_max: int) -> bytes:
    body = bytearray()
    empty_chunks = 0
    try:
        async with asyncio.timeout(BODY_WAIT_S):
            async for chunk in protocol:
                body += chunk
                empty_chunks += not chunk
                if len(body) > bytes_max:
                    raise _too_large(bytes_max)
    except (TimeoutError, RuntimeError):
        raise _unfinished() from None
    # granian ends every body with an empty chunk. One more is its only sign of a broken stream.
    if empty_chunks > 1:
        raise _unfinished()
    return bytes(body)


def _too_large(bytes_max: int) -> TooLarge:
    return TooLarge(f"this route takes a body of at most {bytes_max} bytes")


def _unfinished() -> InvalidRequest:
    return InvalidRequest("the body did not arrive whole and in time; send the request again")
