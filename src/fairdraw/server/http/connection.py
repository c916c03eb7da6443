"""One client's connection: its requests are parsed as they come, and answered one at a time."""

import asyncio
from collections import deque
from typing import TYPE_CHECKING, Any

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser

from fairdraw.api.wire import problem
from fairdraw.errors import FairdrawError, HeadTooLarge, InvalidRequest
from fairdraw.server.http.request import EAGER_BYTES, Request, encode_headers, unfinished
from fairdraw.server.http.send_budget import Priority

if TYPE_CHECKING:
    from fairdraw.server.http.listener import Listener

HEAD_BYTES_MAX = 65_536
PIPELINED_MAX = 64
RECEIVE_WAIT_S = 10
UPLOAD_BYTES_PER_S_MIN = 100_000  # a body that keeps this pace earns more time
SEND_WAIT_S = 60
LINGER_S = 2
# A connection may hold this much outside the send budget. A draw's answer is smaller, and so costs no counting.
UNCOUNTED_BYTES_MAX = 2_048

# Joining two of these with a comma, as for a list, would make a third value that nobody sent.
_SINGLETONS = frozenset({"authorization", "host", "idempotency-key", "origin", "x-csrf-token"})

# The parser gathers a header without bound, so it is fed in slices, which are counted.
_SLICE_BYTES = 16_384
_NAMES_KEPT_MAX = 500


class _Names(dict[bytes, str]):
    def __missing__(self, name: bytes) -> str:
        lowered = name.decode("latin-1").lower()
        if len(self) < _NAMES_KEPT_MAX and len(name) < 50:
            self[name] = lowered
        return lowered


_NAMES = _Names()


class Connection(asyncio.Protocol):
    def __init__(self, listener: "Listener") -> None:
        self._listener = listener
        self._parser = HttpRequestParser(self)
        self._target = b""
        self._headers: dict[str, str] = {}
        self._unparsed_bytes = 0  # fed since the last head, or piece of a body
        self._incoming: Request | None = None  # its body is on the way
        self._line: deque[Request] = deque()  # not yet answered
        self._serving = False  # the first in line is with the application
        self._paused = self._upgrading = False
        self._clogged: asyncio.Event | None = None
        self._unsent_bytes = 0  # when the client was last given time to read
        self._receive_by = 0.0  # for a request that has begun
        self._close_by = listener.now + RECEIVE_WAIT_S  # for a connection that waits on its client
        self.is_receiving = True  # False once no more of any request will be read

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        transport.set_write_buffer_limits(high=UNCOUNTED_BYTES_MAX, low=0)
        self.peer: tuple[str, int] = (transport.get_extra_info("peername") or ("", 0))[:2]
        self._listener.admit(self)

    def connection_lost(self, _error: Exception | None) -> None:
        self._listener.connections.discard(self)
        self._stop_receiving()
        self._line.clear()
        self._incoming = None
        self.resume_writing()
        del self._parser  # like the exchanges, it refers back to this connection

    def eof_received(self) -> bool:
        """A client may close its side and still wait for its answers."""
        self._stop_receiving()
        if self._incoming and not self._serving and self._line:
            self._line.pop()
        return bool(self._line)

    def data_received(self, data: bytes) -> None:
        if len(data) <= _SLICE_BYTES:
            self._parse(data)
        else:
            for start in range(0, len(data), _SLICE_BYTES):
                self._parse(data[start : start + _SLICE_BYTES])
        line = self._line
        if (self._incoming or self._target) and self.is_receiving:
            self._receive_by = self._receive_by or self._listener.now + RECEIVE_WAIT_S
        elif len(line) == 1 and not (self._serving or self._clogged or self._paused):  # the usual case
            self._serving = True
            self._listener.serve(line[0])
            return
        self._advance()

    def _parse(self, data: bytes) -> None:
        if not self.is_receiving:
            return
        self._unparsed_bytes += len(data)
        try:
            self._parser.feed_data(data)
        except HttpParserUpgrade as upgrade:
            self._decline_upgrade(data[upgrade.args[0] :])
        except HttpParserError:
            self.refuse(
                InvalidRequest("this is not a well-formed HTTP/1.1 request; check the URL and headers")
            )
        if self._unparsed_bytes > HEAD_BYTES_MAX:
            self.refuse(
                HeadTooLarge(f"a request's URL and headers may have {HEAD_BYTES_MAX} bytes; send less")
            )

    def on_url(self, part: bytes) -> None:
        self._target += part

    def on_header(self, raw_name: bytes, raw_value: bytes) -> None:
        name, value, headers = _NAMES[raw_name], raw_value.decode("latin-1").rstrip(" \t"), self._headers
        if name in headers:
            self._repeat_header(name, value)
        else:
            headers[name] = value

    def _repeat_header(self, name: str, value: str) -> None:
        if name not in _SINGLETONS:
            self._headers[name] += ("; " if name == "cookie" else ", ") + value
        elif name == "host" or value != self._headers[name]:
            self.refuse(InvalidRequest(f"the header {name.title()} came more than once; send only one"))

    def on_headers_complete(self) -> None:
        parser = self._parser
        if parser.should_upgrade():
            self._upgrading = True
            return
        request = Request(self, parser.get_method(), self._target, self._headers, parser.should_keep_alive())
        self._target, self._headers, self._unparsed_bytes = b"", {}, 0
        if not self.is_receiving:
            return
        if parser.get_http_version() != "1.1":
            request.keep_alive = False
            request.headers.pop("expect", None)  # HTTP/1.0 has no interim answers
        self._incoming = request
        self._line.append(request)

    def on_body(self, part: bytes) -> None:
        self._unparsed_bytes = 0
        if request := self._incoming:
            if not request.body:
                request.body = part
            elif isinstance(request.body, bytes):
                request.body = bytearray(request.body + part)
            else:
                request.body += part
            if self._receive_by:
                self._receive_by += len(part) / UPLOAD_BYTES_PER_S_MIN

    def on_message_complete(self) -> None:
        if request := self._incoming:
            request.complete = True
            request.wake()
            self._incoming, self._receive_by, self._unparsed_bytes = None, 0.0, 0
            if self._headers:  # trailers
                self._headers = {}
            if not request.keep_alive or len(self._line) >= PIPELINED_MAX:
                self.is_receiving = False

    def _decline_upgrade(self, rest: bytes) -> None:
        """Java's client offers HTTP/2 with every request. The parser then skips the body, so it starts again."""
        method, headers = self._parser.get_method(), self._headers
        if not self._upgrading or headers.pop("upgrade", None) is None or method == b"CONNECT":
            self.refuse(InvalidRequest("this server speaks only HTTP/1.1, and is no proxy"))
            return
        version, lines = self._parser.get_http_version().encode(), encode_headers(list(headers.items()))
        head = b"%b %b HTTP/%b\r\n%b\r\n" % (method, self._target, version, lines)
        self._parser, self._target, self._headers, self._upgrading = HttpRequestParser(self), b"", {}, False
        self._parse(head + rest)

    def _advance(self) -> None:
        """Serve the first in line if it is ready, and read only while there is room for what comes."""
        line, incoming = self._line, self._incoming
        if line and not (self._serving or self._clogged or self._transport.is_closing()):
            first = line[0]
            if first.complete or not _is_small(first):
                self._serving = True
                self._listener.serve(first)
        if incoming:
            incoming.wake()
        full = len(line) > 1 or (incoming is not None and len(incoming.body) > incoming.bytes_max)
        if full != self._paused and not self._transport.is_closing():
            self._paused = full
            self._transport.pause_reading() if full else self._transport.resume_reading()

    def ask_for_body(self, request: Request) -> None:
        if request.headers.get("expect", "").lower() == "100-continue" and not self._transport.is_closing():
            self._transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        self._receive_by = self._listener.now + RECEIVE_WAIT_S
        self._advance()

    def usual_headers(self, request: Request) -> bytes:
        if not request.complete or self._listener.closing or not (self.is_receiving or len(self._line) > 1):
            request.keep_alive = False
        return self._listener.date if request.keep_alive else self._listener.date + b"connection: close\r\n"

    def send(self, request: Request, data: bytes, more: bytes = b"") -> None:
        """Send the whole of an answer, or its last part."""
        if request.answered or self._transport.is_closing():
            return
        request.answered, self._serving = True, False
        self._line.popleft()
        self._transport.write(data)
        if more:
            self._transport.write(more)
        if self._clogged:
            priority = Priority.READ if request.method in (b"GET", b"HEAD") else Priority.CHANGE
            self._allow_time_to_read()
            self._listener.send_budget.hold(self, [data, more], priority)
        else:
            self._close_by = self._listener.now + self._listener.idle_wait_s
        if not request.keep_alive or not (self.is_receiving or self._line):
            self._close()
        elif self._line or self._paused:
            self._receive_by = self._receive_by and self._listener.now + RECEIVE_WAIT_S
            asyncio.get_running_loop().call_soon(self._advance)

    async def send_part(self, data: bytes) -> bool:
        """Says whether the client is still there."""
        if not self._transport.is_closing():
            self._transport.write(data)
            if clogged := self._clogged:
                self._listener.send_budget.hold(self, [data], Priority.DOWNLOAD)
                await clogged.wait()
        return not self._transport.is_closing()

    def pause_writing(self) -> None:
        self._clogged = asyncio.Event()
        self._allow_time_to_read()

    def _allow_time_to_read(self) -> None:
        self._unsent_bytes = self._transport.get_write_buffer_size()
        self._close_by = self._listener.now + SEND_WAIT_S

    def resume_writing(self) -> None:
        if clogged := self._clogged:
            self._clogged = None
            self._listener.send_budget.release(self)
            wait_s = self._listener.idle_wait_s if self.is_receiving else LINGER_S
            self._close_by = self._listener.now + wait_s
            clogged.set()
            self._advance()

    def refuse(self, error: FairdrawError) -> None:
        """End the connection, after the answers to whole requests that came before."""
        was_receiving, broken = self.is_receiving, self._incoming
        self._stop_receiving()
        if broken and self._line and (len(self._line) > 1 or not self._serving):
            self._line.pop()
        if was_receiving and not self._line:
            method = self._parser.get_method() if broken or self._target else b""  # a HEAD gets no body
            self._line.append(refused := Request(self, method, b"", {}, keep_alive=False))
            refused.answer(*problem(error))

    def expire(self, now: float) -> None:
        waits_on_client = not self._line or self._line[0] is self._incoming
        if self.is_receiving and waits_on_client and 0 < self._receive_by < now:
            self.refuse(unfinished())
        elif now > self._close_by and self._clogged:
            if self._transport.get_write_buffer_size() < self._unsent_bytes:
                self._allow_time_to_read()
            else:
                self._transport.abort()
        elif now > self._close_by and not (self._line or self._receive_by):
            if self._transport.is_closing():
                self._transport.abort()
            else:  # what is left to send gets its time
                self._close_by = now + SEND_WAIT_S
                self._transport.close()

    def close_if_idle(self) -> None:
        if not (self._serving or (self._line and self._line[0].complete)):
            self._transport.close()

    def abort(self) -> None:
        self._transport.abort()

    def _stop_receiving(self) -> None:
        self.is_receiving, self._receive_by = False, 0.0
        if self._incoming:
            self._incoming.wake()

    def _close(self) -> None:
        """Closing on unread input resets the connection, which can destroy the answer. So that is drained."""
        self._stop_receiving()
        self._line.clear()
        self._incoming = None
        if not self._clogged:
            self._close_by = self._listener.now + LINGER_S
        if not self._transport.is_closing():  # the send budget may have dropped it
            self._transport.write_eof()
        self._advance()


def _is_small(request: Request) -> bool:
    """Whether to wait for all of its body before the application hears of it."""
    length = request.declared_length
    return length is not None and length <= EAGER_BYTES and "expect" not in request.headers
