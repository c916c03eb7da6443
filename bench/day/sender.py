"""Sends requests at their planned times, whether or not earlier ones were answered."""

import asyncio
import gc
import time
from array import array
from collections import deque
from typing import Any

from httptools import HttpResponseParser

from bench.day.crowd import Crowd, Request
from bench.options import BenchError, progress

CONNECTIONS = 800
LATE_S_MAX = 30


class _Line(asyncio.Protocol):
    def __init__(self, sender: "_Sender") -> None:
        self._sender = sender
        self._parser = HttpResponseParser(self)
        self._body = b""

    def connection_made(self, transport: Any) -> None:
        self.transport = transport

    def connection_lost(self, _error: Exception | None) -> None:
        self._sender.broken = True

    def send(self, planned_s: float, request: Request) -> None:
        self._planned_s, self._request, self._body = planned_s, request, b""
        self.transport.write(request.wire)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_body(self, part: bytes) -> None:
        self._body += part

    def on_message_complete(self) -> None:
        sender, now_s = self._sender, time.perf_counter()
        sender.latencies.append(now_s - self._planned_s)
        sender.crowd.hear(self._request, self._parser.get_status_code(), self._body, now_s)
        sender.idle.append(self)
        sender.flush()


class _Sender:
    def __init__(self, crowd: Crowd) -> None:
        self.crowd = crowd
        self.idle: deque[_Line] = deque()
        self.waiting: deque[tuple[float, Request]] = deque()  # for a connection; that time counts too
        self.latencies = array("d")
        self.broken = False

    def flush(self) -> None:
        while self.idle and self.waiting:
            self.idle.popleft().send(*self.waiting.popleft())


async def send_all(port: int, crowd: Crowd, per_s: float) -> "array[float]":
    """Every request's seconds from its planned time to its answer."""
    loop, sender = asyncio.get_running_loop(), _Sender(crowd)
    for _ in range(CONNECTIONS):
        sender.idle.append((await loop.create_connection(lambda: _Line(sender), "127.0.0.1", port))[1])
    lines = list(sender.idle)
    gc.disable()  # its pauses would count as the server's
    try:
        start_s, planned, more = time.perf_counter(), 0, True
        while more or len(sender.latencies) < planned:
            now_s = time.perf_counter()
            while more and (planned_s := start_s + planned / per_s) <= now_s:
                if request := crowd.next(planned_s):
                    sender.waiting.append((planned_s, request))
                    planned += 1
                    if planned % 200_000 == 0:
                        progress(f"{planned:,} requests sent")
                more = request is not None
            sender.flush()
            if sender.broken or now_s - start_s - len(sender.latencies) / per_s > LATE_S_MAX:
                raise BenchError(f"the server closed a connection, or fell {LATE_S_MAX} s behind")
            await asyncio.sleep(0.001)
    finally:
        gc.enable()
        for line in lines:
            line.transport.close()
    return sender.latencies
