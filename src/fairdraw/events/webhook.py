"""Signs an event as Standard Webhooks has it, POSTs it, and judges the answer.

A request goes to a checked address, within a total time and a total size. httpcore follows no redirect and reads no
proxy variable. It is given its connection, so it never looks up a name.
"""

import socket
import ssl
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any, NamedTuple

import httpcore
from standardwebhooks import Webhook

from fairdraw.errors import FairdrawError
from fairdraw.events.addresses import AddressPolicy, Target, parse_target
from fairdraw.events.deliveries import RETRY_AFTER_S_MAX, Delivery, Outcome, Result
from fairdraw.events.receivers import ReceiverWithSecret, open_secret

ANSWER_BYTES_MAX = 65_536
# Longer than a lease, which is renewed meanwhile. A server that stops waits for no request.
REQUEST_S_MAX = 15.0

_GONE = 410
_OVERLOADED = (429, 502, 503, 504)
_ADDRESSES_MAX = 3
_TIME_OUTS = (httpcore.TimeoutException, TimeoutError)
_BREAKS = (httpcore.NetworkError, httpcore.RemoteProtocolError)


class NoAnswer(Exception):
    """A request that got no status. Its message is never in the receiver's own words."""


class HttpAnswer(NamedTuple):
    status: int
    headers: dict[str, str]  # by names in lower case


@cache
def system_trust() -> ssl.SSLContext:
    return ssl.create_default_context()


class _Budget:
    """What one request may still take."""

    def __init__(self, timeout_s: float) -> None:
        self._deadline = time.monotonic() + timeout_s
        self.bytes_read = 0

    def seconds_left(self) -> float:
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError
        return left


class _BoundedStream(httpcore.NetworkStream):
    """A connection that keeps to its request's budget. httpcore's own time-outs start anew with each byte."""

    def __init__(self, stream: httpcore.NetworkStream, budget: _Budget) -> None:
        self._stream = stream
        self.budget = budget

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        room = ANSWER_BYTES_MAX - self.budget.bytes_read
        if room <= 0:
            raise httpcore.RemoteProtocolError("the answer is too long")
        data = self._stream.read(min(max_bytes, room), self.budget.seconds_left())
        self.budget.bytes_read += len(data)
        return data

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._stream.write(buffer, self.budget.seconds_left())

    def close(self) -> None:
        self._stream.close()

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)


class _Connection(NamedTuple):
    http: httpcore.HTTP11Connection
    stream: _BoundedStream


class HttpClient:
    """One thread's connection to one URL, kept open between requests."""

    def __init__(self, target: Target, policy: AddressPolicy, timeout_s: float) -> None:
        self._target = target
        self._policy = policy
        self._timeout_s = timeout_s
        scheme = "https" if target.secure else "http"
        self._url = httpcore.URL(scheme=scheme, host=target.host, port=target.port, target=target.path)
        self._connection: _Connection | None = None

    def post(self, headers: dict[str, str], body: bytes) -> HttpAnswer:
        """Send one request. Raises NoAnswer, or PrivateAddress before anything is sent."""
        budget = _Budget(self._timeout_s)
        try:
            return self._post({"host": self._target.authority, **headers}, body, budget)
        except (*_TIME_OUTS, *_BREAKS, OSError) as error:
            self.close()
            raise NoAnswer(self._describe(error, budget)) from None

    def close(self) -> None:
        if self._connection:
            self._connection.http.close()
            self._connection = None

    def _post(self, headers: dict[str, str], body: bytes, budget: _Budget) -> HttpAnswer:
        kept = self._connection
        if kept and kept.http.is_available() and not kept.http.has_expired():
            kept.stream.budget = budget
            try:
                return self._exchange(kept.http, headers, body)
            except _BREAKS:
                # With nothing read, the receiver closed an idle connection just as it was used again.
                if budget.bytes_read:
                    raise
        self.close()
        stream = _BoundedStream(self._connect(budget), budget)
        self._connection = _Connection(httpcore.HTTP11Connection(self._url.origin, stream), stream)
        return self._exchange(self._connection.http, headers, body)

    def _exchange(self, http: httpcore.HTTP11Connection, headers: dict[str, str], body: bytes) -> HttpAnswer:
        with http.stream("POST", self._url, headers=list(headers.items()), content=body) as response:
            # The body is read only so that the connection can be kept.
            with suppress(*_TIME_OUTS, *_BREAKS):
                response.read()
            named = {name.decode().lower(): value.decode("latin-1") for name, value in response.headers}
            return HttpAnswer(response.status, named)

    def _connect(self, budget: _Budget) -> httpcore.NetworkStream:
        target = self._target
        addresses = _in_order_of_trial(self._policy.addresses_of(target.host, budget.seconds_left()))
        failure: Exception = socket.gaierror()
        for tried, address in enumerate(addresses):
            share_s = budget.seconds_left() / (len(addresses) - tried)
            try:
                stream = httpcore.SyncBackend().connect_tcp(address, target.port, share_s)
            except (httpcore.ConnectError, httpcore.ConnectTimeout) as error:
                failure = error
                continue
            if not target.secure:
                return stream
            try:
                return stream.start_tls(system_trust(), target.host, budget.seconds_left())
            except TimeoutError:
                stream.close()
                raise
        raise failure

    def _describe(self, error: Exception, budget: _Budget) -> str:
        cause = error.__cause__ or error  # httpcore wraps the system's errors
        if isinstance(error, _TIME_OUTS):
            return f"no answer in {self._timeout_s:g} s"
        if isinstance(cause, socket.gaierror):
            return "its host name was not found"
        if isinstance(cause, ssl.SSLCertVerificationError):
            return f"its certificate was refused: {cause.verify_message}"
        if isinstance(cause, OSError) and cause.strerror:
            return f"the connection failed: {cause.strerror}"
        if budget.bytes_read == 0:
            return "the connection failed: closed without an answer"
        return f"its answer is not HTTP, or has over {ANSWER_BYTES_MAX} bytes of headers"


def _in_order_of_trial(addresses: list[str]) -> list[str]:
    """The addresses to try. Each family gets a turn, so that a dead IPv6 route cannot hide a working IPv4 one."""
    first_of_family: dict[bool, str] = {}
    for address in addresses:
        first_of_family.setdefault(":" in address, address)
    return list(dict.fromkeys([*first_of_family.values(), *addresses]))[:_ADDRESSES_MAX]


class WebhookSender:
    """Sends one thread's events to one webhook."""

    def __init__(
        self,
        stored: ReceiverWithSecret,
        policy: AddressPolicy,
        passphrase: str | None,
        timeout_s: float = REQUEST_S_MAX,
    ) -> None:
        self._client = HttpClient(parse_target(stored.receiver.url or ""), policy, timeout_s)
        self._stored_secret = stored.stored_secret
        self._passphrase = passphrase
        self._signer: Webhook | None = None

    def send(self, batch: Sequence[Delivery]) -> Result:
        [delivery] = batch
        try:
            answer = self._client.post(self._headers(delivery), delivery.payload)
        except (NoAnswer, FairdrawError) as error:
            return Result(Outcome.UNREACHABLE, str(error))
        return _judge(answer)

    def close(self) -> None:
        self._client.close()

    def _headers(self, delivery: Delivery) -> dict[str, str]:
        self._signer = self._signer or Webhook(open_secret(self._passphrase, self._stored_secret))
        now = datetime.now(UTC)
        return {
            "user-agent": "fairdraw",
            "content-type": "application/json",
            "webhook-id": delivery.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(delivery.id, now, delivery.payload.decode()),
        }


def _judge(answer: HttpAnswer) -> Result:
    if 200 <= answer.status < 300:
        return Result(Outcome.DELIVERED)
    note = f"answered {answer.status}"
    if answer.status == _GONE:
        return Result(Outcome.HOPELESS, note)
    if 300 <= answer.status < 400:
        note += "; redirects are not followed"
    wait_s = min(max(_asked_wait_s(answer.headers), 0), RETRY_AFTER_S_MAX)
    if wait_s:
        note += f"; it asked for a wait of {wait_s:.0f} s"
    outcome = Outcome.UNREACHABLE if answer.status in _OVERLOADED else Outcome.REJECTED
    return Result(outcome, note, wait_s)


def _asked_wait_s(headers: dict[str, str]) -> float:
    """The seconds that Retry-After asks for, or 0 where it is missing or cannot be read."""
    text = headers.get("retry-after", "")
    if text.isascii() and text.isdigit():
        return float(text)
    until = _http_date(text)
    if until is None:
        return 0
    # The receiver's own clock, where it tells us, since ours may differ.
    now = _http_date(headers.get("date", "")) or datetime.now(UTC)
    return (until - now).total_seconds()


def _http_date(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC)
