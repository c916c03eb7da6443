"""One request, and the way to answer it."""

import asyncio
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING

from fairdraw.api.wire import Headers
from fairdraw.errors import InvalidRequest, TooLarge

if TYPE_CHECKING:
    from fairdraw.server.http.connection import Connection

# A body up to this size is read before anyone asks for it. A larger one waits until its sender is known.
EAGER_BYTES = 16_384
FILE_CHUNK_BYTES = 262_144
# A larger body is not joined to its head, so that all who ask for one static file share its bytes.
_COPIED_BYTES_MAX = 16_384

_STATUS_LINES = {
    status.value: b"HTTP/1.1 %d %b\r\n" % (status, status.phrase.encode()) for status in HTTPStatus
}
# No cache stores the answer to a POST, so this needs no Cache-Control.
_JSON = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n%b%b\r\n%b"


class Request:
    __slots__ = (
        "_arrival",
        "_connection",
        "answered",
        "body",
        "bytes_max",
        "complete",
        "headers",
        "keep_alive",
        "method",
        "more_headers",
        "target",
    )

    def __init__(
        self,
        connection: "Connection",
        method: bytes,
        target: bytes,
        headers: dict[str, str],
        keep_alive: bool,
    ) -> None:
        self._connection = connection
        self.method = method
        self.target = target
        self.headers = headers  # by lower-case name; a repeated list is joined with commas
        self.keep_alive = keep_alive
        self.body: bytes | bytearray = b""
        self.bytes_max = EAGER_BYTES
        self.complete = self.answered = False
        self.more_headers = b""  # go with any answer
        self._arrival: asyncio.Event | None = None

    @property
    def peer(self) -> tuple[str, int]:
        return self._connection.peer

    @property
    def declared_length(self) -> int | None:
        length = self.headers.get("content-length")
        if length is None:
            return None
        return int(length.lstrip("0") or 0)  # Python refuses thousands of digits, even zeros

    async def read(self, bytes_max: int) -> bytes:
        self.bytes_max = bytes_max
        if (self.declared_length or 0) > bytes_max:
            raise _too_large(bytes_max)
        if not self.complete:
            self._arrival = asyncio.Event()
            self._connection.ask_for_body(self)
            while not self.complete and len(self.body) <= bytes_max:
                if not self._connection.is_receiving:
                    raise unfinished()
                await self._arrival.wait()
                self._arrival.clear()
        if len(self.body) > bytes_max:
            raise _too_large(bytes_max)
        return bytes(self.body)

    def discard_request(self) -> None:
        """Memory is far cheaper to free and reuse now, while it is in the processor's cache."""
        self.headers.clear()
        self.body = self.target = b""

    def wake(self) -> None:
        if self._arrival:
            self._arrival.set()

    def answer_json(self, body: bytes) -> None:
        connection = self._connection
        connection.send(self, _JSON % (len(body), connection.usual_headers(self), self.more_headers, body))

    def answer(self, status: int, headers: Headers, body: bytes) -> None:
        head = self._head(status, headers, len(body))
        if self.method == b"HEAD":
            self._connection.send(self, head)
        elif len(body) <= _COPIED_BYTES_MAX:
            self._connection.send(self, head + body)
        else:
            self._connection.send(self, head, body)

    def answer_unsized(self, status: int, headers: Headers) -> None:
        """Answer a HEAD whose body was not made, so that its length is unknown."""
        self._connection.send(self, self._head(status, headers, None))

    async def answer_file(self, status: int, headers: Headers, path: Path) -> None:
        """It waits for its reader, so a slow one costs one chunk of memory."""
        with path.open("rb") as file:
            data = self._head(status, headers, path.stat().st_size)
            while data and await self._connection.send_part(data):
                data = await asyncio.to_thread(file.read, FILE_CHUNK_BYTES)
        self._connection.send(self, b"")

    def _head(self, status: int, headers: Headers, length: int | None) -> bytes:
        sized = [] if length is None or status in (204, 304) else [("content-length", str(length))]
        lines = encode_headers([*(each for each in headers if each[0] != "content-length"), *sized])
        usual = self._connection.usual_headers(self)
        return b"".join([_STATUS_LINES[status], lines, usual, self.more_headers, b"\r\n"])


def encode_headers(headers: Headers) -> bytes:
    lines = "".join([f"{name}: {value}\r\n" for name, value in headers])
    if not len(headers) == lines.count("\r") == lines.count("\n"):
        raise ValueError("a header holds a line break")
    return lines.encode("latin-1")


def _too_large(bytes_max: int) -> TooLarge:
    return TooLarge(f"this route takes a body of at most {bytes_max} bytes")


def unfinished() -> InvalidRequest:
    return InvalidRequest("the request did not arrive whole and in time; send it again")
