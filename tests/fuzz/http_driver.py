"""Drives one HTTP connection through a stand-in transport, and compares how it frames requests with h11.

The fuzzer (`connection.py`) and the property test (`tests/server/http/test_framing.py`) share this.
"""

import asyncio
from collections import deque
from itertools import pairwise
from typing import NamedTuple

import h11

from fairdraw.server.http.connection import Connection
from fairdraw.server.http.listener import Listener
from fairdraw.server.http.messages import HttpRefusal

BODY_BYTES_MAX = 40_000
UNSENT_BYTES_MAX = 30_000  # room for the large answer, but not for the largest echo
LARGE_ANSWER = bytes(20_000)

# What else may happen between two pieces of a stream.
NOTHING, STOP_READING, READ, WAIT, HALF_CLOSE, RESET, SHUT_DOWN = EVENTS = range(7)


class Request(NamedTuple):
    method: bytes
    target: bytes
    body: bytes
    marker: str | None  # the header X-Marker, which must stay with its own request


class Transport:
    """Keeps the rules of an asyncio transport, and fails when its protocol breaks them."""

    def __init__(self, connection):
        self.connection = connection
        self.delivered, self.unsent = bytearray(), bytearray()
        self.client_reads = self.reading = True
        self.clogged = self.closing = self.lost = self.wrote_eof = False

    def get_extra_info(self, _name):
        return ("127.0.0.1", 1)

    def set_write_buffer_limits(self, high, low):
        self.high = high

    def get_write_buffer_size(self):
        return len(self.unsent)

    def is_closing(self):
        return self.closing

    def pause_reading(self):
        self.reading = False

    def resume_reading(self):
        self.reading = True

    def write(self, data):
        assert not (self.closing or self.wrote_eof), "a write after the end"
        (self.delivered if self.client_reads else self.unsent).extend(data)
        if len(self.unsent) > self.high and not self.clogged:
            self.clogged = True
            self.connection.pause_writing()

    def write_eof(self):
        assert not self.closing, "an end after the end"
        self.wrote_eof = True

    def flush(self):
        self.client_reads = True
        self.delivered += self.unsent
        self.unsent.clear()
        if self.clogged and not self.lost:
            self.clogged = False
            self.connection.resume_writing()
        if self.closing:
            self.abort()

    def close(self):
        self.closing = True
        if not self.unsent:
            self.abort()

    def abort(self):
        self.closing = True
        self.unsent.clear()
        if not self.lost:
            self.lost = True
            asyncio.get_running_loop().call_soon(self.connection.connection_lost, None)


def in_words(refusal):
    return refusal.status, [], str(refusal).encode()


class Conversation:
    """A connection, an application that records what it is asked, and a client that follows a script."""

    def __init__(self):
        self.requests = []  # those that the application read whole
        self.served = []
        self.faults = []
        self.tasks = []
        self.listener = Listener(self.serve, in_words, 75, UNSENT_BYTES_MAX)
        self.connection = Connection(self.listener.state)
        self.transport = Transport(self.connection)
        self.inbox = deque()  # sent by the client; None is the end of its stream

    def serve(self, request):
        assert all(earlier.answered for earlier in self.served), "two requests are served at once"
        self.served.append(request)
        if request.complete and request.target == b"/at-once":  # as the fast routes may
            self.reply(request, bytes(request.body))
        else:
            self.tasks.append(asyncio.create_task(self.read_and_reply(request)))

    async def read_and_reply(self, request):
        try:
            self.reply(request, await request.read(BODY_BYTES_MAX))
        except HttpRefusal as refusal:
            request.answer(*in_words(refusal))

    def reply(self, request, body):
        self.requests.append(Request(request.method, request.target, body, request.headers.get("x-marker")))
        request.answer(200, [], LARGE_ANSWER if request.target == b"/large" else body)

    async def run_until_quiet(self):
        transport, quiet_turns = self.transport, 0
        while quiet_turns < 3:
            before = (len(self.served), len(self.requests), len(self.inbox))
            if self.inbox and transport.reading and not transport.closing:
                if piece := self.inbox.popleft():
                    self.connection.data_received(piece)
                elif not self.connection.eof_received():
                    transport.close()
            await asyncio.sleep(0)
            quiet_turns += 1
            if before != (len(self.served), len(self.requests), len(self.inbox)):
                quiet_turns = 0

    def wait(self, seconds):
        self.listener.state.now += seconds
        for connection in list(self.listener.state.connections):
            connection.expire(self.listener.state.now)

    def happen(self, event):
        if event == STOP_READING:
            self.transport.client_reads = False
        elif event == READ:
            self.transport.flush()
        elif event == WAIT:
            self.wait(40)
        elif event == HALF_CLOSE:
            self.inbox.append(None)
        elif event == RESET:
            self.transport.abort()
        elif event == SHUT_DOWN:
            self.listener.state.closing = True
            self.connection.close_if_idle()

    async def run(self, pieces, events):
        asyncio.get_running_loop().set_exception_handler(lambda _, context: self.faults.append(context))
        self.connection.connection_made(self.transport)
        events = iter(events)
        for piece in pieces:
            self.inbox.append(piece)
            await self.run_until_quiet()
            self.happen(event := next(events, NOTHING))
            if event == HALF_CLOSE:
                break
        # The client falls silent, and every wait must end.
        for _ in range(5):
            await self.run_until_quiet()
            if not self.listener.state.connections:
                break
            self.wait(100)
        await self.run_until_quiet()
        assert not self.listener.state.connections, "the connection never ends"
        assert self.listener.state.send_budget.held_bytes == 0, "the send budget leaks"
        for task in self.tasks:
            assert task.done(), "a request waits for ever"
            task.result()
        assert not self.faults, self.faults


def cut(stream, places):
    ends = sorted({0, len(stream), *(place % (len(stream) + 1) for place in places)})
    return [stream[start:end] for start, end in pairwise(ends)]


def converse(loop, pieces, events=()):
    conversation = Conversation()
    loop.run_until_complete(conversation.run(pieces, events))
    return conversation


def framed_by_h11(stream):
    """The whole requests that h11 finds, and whether it stopped at something that it refuses."""
    requests = []
    while True:
        # A new parser for each request, since h11 would wait for an answer. It takes no empty line before one.
        parser = h11.Connection(h11.SERVER, max_incomplete_event_size=len(stream) + 1)
        stream = stream.lstrip(b"\r\n")
        if not stream:
            return requests, False
        parser.receive_data(stream)
        body = b""
        try:
            head = event = parser.next_event()
            while not isinstance(event, h11.EndOfMessage):
                if event is h11.NEED_DATA:
                    return requests, False
                if isinstance(event, h11.Data):
                    body += event.data
                event = parser.next_event()
        except h11.RemoteProtocolError:
            return requests, True
        markers = [value.decode("latin-1") for name, value in head.headers if name == b"x-marker"]
        requests.append(Request(head.method, head.target, body, ", ".join(markers) if markers else None))
        if parser.their_state is h11.MUST_CLOSE:
            return requests, False
        stream = parser.trailing_data[0]


def statuses_of(conversation):
    """Read the answers with h11, which fails on any that is not well formed."""
    stream, statuses = bytes(conversation.transport.delivered), []
    methods = (request.method for request in conversation.served)
    while stream:
        parser = h11.Connection(h11.CLIENT)
        # A refusal of a request that was never served has a body, unless that was a HEAD.
        method = next(methods, b"HEAD" if stream.endswith(b"\r\n\r\n") else b"GET")
        method = b"HEAD" if method == b"HEAD" else b"GET"
        parser.send(h11.Request(method=method, target="/", headers=[("host", "x")]))
        parser.receive_data(stream)
        while not isinstance(event := parser.next_event(), h11.EndOfMessage):
            assert event is not h11.NEED_DATA, "an answer is cut short"
            if isinstance(event, h11.Response):
                statuses.append(event.status_code)
        stream = parser.trailing_data[0]
    return statuses


def check_framing(loop, stream, places):
    """Fail if the cuts change what is served, or h11 frames a request otherwise. Returns what was served.

    Either parser may refuse what the other takes, but they must agree on every request that both take.
    """
    whole = converse(loop, cut(stream, []))
    split = converse(loop, cut(stream, places))
    # Bounds on pipelining and on a head's size depend on how much comes at once.
    shared = min(len(whole.requests), len(split.requests))
    assert whole.requests[:shared] == split.requests[:shared], "the cuts changed a request"
    if shared < 60 and len(stream) < BODY_BYTES_MAX:
        assert whole.requests == split.requests, "the cuts changed how many requests are served"

    theirs, refused = framed_by_h11(stream)
    theirs = [request for request in theirs if len(request.body) <= BODY_BYTES_MAX]
    for conversation in (whole, split):
        ours = conversation.requests
        assert ours[: len(theirs)] == theirs[: len(ours)], "h11 frames a request otherwise"
        assert refused or len(ours) <= len(theirs), "we served a request that h11 does not find"
        statuses = [status for status in statuses_of(conversation) if status != 413]
        assert statuses[: len(ours)] == [200] * len(ours), "a request lost its answer"
        assert statuses[len(ours) :] in ([], [400], [431]), "an answer has no request"
    return split.requests
