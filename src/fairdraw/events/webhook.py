"""One signed POST, within a total time and a total size."""

import io
import socket
import ssl
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from http.client import HTTPConnection, HTTPException
from typing import Any

from standardwebhooks import Webhook

from fairdraw.errors import FairdrawError
from fairdraw.events.addresses import AddressPolicy, parse_target
from fairdraw.events.parcels import Outcome, Parcel, Result
from fairdraw.events.receivers import Listener, open_secret

REQUEST_S_MAX = 5.0
ANSWER_BYTES_MAX = 65_536

_ADDRESSES_MAX = 3
_OVERLOADED = (429, 502, 503, 504)


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


class _Budget:
    """What one request may still take."""

    def __init__(self) -> None:
        self._deadline = time.monotonic() + REQUEST_S_MAX
        self.bytes_left = ANSWER_BYTES_MAX

    def seconds_left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left


class _Wire(io.RawIOBase):
    """Stands in for the socket of one request. A socket's own time-out starts anew with each byte."""

    def __init__(self, connected: socket.socket, budget: _Budget) -> None:
        self._socket = connected
        self._budget = budget

    def sendall(self, data: bytes) -> None:
        self._socket.settimeout(self._budget.seconds_left())
        self._socket.sendall(data)

    def makefile(self, _mode: str) -> io.BufferedReader:
        return io.BufferedReader(_Wire(self._socket, self._budget))

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._budget.bytes_left <= 0:
            raise HTTPException
        self._socket.settimeout(self._budget.seconds_left())
        count = self._socket.recv_into(buffer, min(len(buffer), self._budget.bytes_left))
        self._budget.bytes_left -= count
        return count


class WebhookSender:
    """One thread's connection to a webhook, kept open between events."""

    def __init__(self, listener: Listener, policy: AddressPolicy, passphrase: str | None) -> None:
        self._target = parse_target(listener.receiver.url or "")
        self._stored_secret = listener.stored_secret
        self._passphrase = passphrase
        self._policy = policy
        self._signer: Webhook | None = None
        self._socket: socket.socket | None = None

    def send(self, parcels: Sequence[Parcel]) -> Result:
        [parcel] = parcels
        try:
            status = self._post(self._headers(parcel), parcel.payload)
        except (OSError, HTTPException, ValueError, FairdrawError) as error:
            self.close()
            return Result(Outcome.UNREACHABLE, _describe(error))
        if 200 <= status < 300:
            return Result(Outcome.DELIVERED)
        note = f"answered {status}" + ("; redirects are not followed" if 300 <= status < 400 else "")
        if status == 410:
            return Result(Outcome.HOPELESS, note)
        return Result(Outcome.UNREACHABLE if status in _OVERLOADED else Outcome.REJECTED, note)

    def close(self) -> None:
        if self._socket:
            self._socket.close()
            self._socket = None

    def _headers(self, parcel: Parcel) -> dict[str, str]:
        self._signer = self._signer or Webhook(open_secret(self._passphrase, self._stored_secret))
        now = datetime.now(UTC)
        return {
            "host": self._target.authority,
            "user-agent": "fairdraw",
            "content-type": "application/json",
            "webhook-id": parcel.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(parcel.id, now, parcel.payload.decode()),
        }

    def _post(self, headers: dict[str, str], body: bytes) -> int:
        budget = _Budget()
        if self._socket:
            # The receiver may have closed a connection that was idle.
            with suppress(ConnectionError, ssl.SSLError):
                return self._exchange(_Wire(self._socket, budget), headers, body)
            self.close()
        self._socket = self._connect(budget)
        return self._exchange(_Wire(self._socket, budget), headers, body)

    def _exchange(self, wire: _Wire, headers: dict[str, str], body: bytes) -> int:
        http = HTTPConnection(self._target.host, self._target.port)
        http.auto_open, http.sock = 0, wire  # it must never connect by itself
        http.request("POST", self._target.path, body, headers)
        with http.getresponse() as answer:
            # The status is all that counts. The body is read only so that the connection can be kept.
            reusable = False
            with suppress(OSError, HTTPException, ValueError):
                if not answer.will_close and answer.status >= 200:
                    answer.read(ANSWER_BYTES_MAX)
                    reusable = answer.isclosed()
            if not reusable:
                self.close()
            return answer.status

    def _connect(self, budget: _Budget) -> socket.socket:
        target = self._target
        addresses = self._policy.addresses_of(target.host)
        # Each family gets its turn, so that a dead IPv6 route cannot hide a working IPv4 one.
        firsts = {":" in address: address for address in reversed(addresses)}.values()
        addresses = list(dict.fromkeys([*addresses[:1], *firsts, *addresses]))[:_ADDRESSES_MAX]
        failure: OSError = socket.gaierror()
        for tried, address in enumerate(addresses):
            try:
                share_s = budget.seconds_left() / (len(addresses) - tried)
                plain = socket.create_connection((address, target.port), share_s)
            except OSError as error:
                failure = error
                continue
            self._socket = plain  # so that a failure below closes it
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            plain.settimeout(budget.seconds_left())
            return _tls().wrap_socket(plain, server_hostname=target.host) if target.secure else plain
        raise failure


def _describe(error: Exception) -> str:
    """Never in the receiver's own words."""
    if isinstance(error, FairdrawError):
        return str(error)
    if isinstance(error, TimeoutError):
        return f"no answer in {REQUEST_S_MAX:g} s"
    if isinstance(error, socket.gaierror):
        return "its host name was not found"
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate was refused: {error.verify_message}"
    if isinstance(error, OSError):
        return f"the connection failed: {error.strerror or 'closed without an answer'}"
    return f"its answer is not HTTP, or has over {ANSWER_BYTES_MAX} bytes of headers"
