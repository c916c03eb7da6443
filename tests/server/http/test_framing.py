"""Where one request ends and the next begins, compared with h11; and what fuzzing the connection found."""

import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fuzz.http_driver import (
    EVENTS,
    NOTHING,
    SHUT_DOWN,
    STOP_READING,
    Request,
    check_framing,
    converse,
    cut,
    statuses_of,
)

GET = b"GET /echo HTTP/1.1\r\nHost: x\r\n\r\n"
POST = b"POST /echo HTTP/1.1\r\nHost: x\r\n"

ODD_HEADERS = [
    b"Expect: 100-continue",
    b"EXPECT:100-Continue",
    b"Connection: keep-alive",
    b"Connection: Upgrade\r\nUpgrade: h2c",
    b"X-Empty:",
    b"X-Latin: \xe9\t\xff ",
    b"X-Content-Length: 9",
    b"Cookie: a=1\r\nCookie: b=2",
    b"Idempotency-Key: k\r\nidempotency-key: k",
]
DAMAGE = [
    *(b"\r", b"\n", b"\r\n", b" ", b"\t", b"\0", b"0", b":", b";", b","),
    b"\r\nContent-Length: 1",
    b"\r\nTransfer-Encoding: chunked",
    b"\r\nConnection: close",
]

pieces_of_body = st.binary(min_size=1, max_size=20) | st.sampled_from([GET, b"0\r\n\r\n", b"x" * 9_000])
places = st.lists(st.integers(0, 1_000) | st.integers(0, 100_000), max_size=12)


@st.composite
def requests(draw):
    """A well-formed request's bytes, and what it must be read as."""
    method = draw(st.sampled_from([b"GET", b"HEAD", b"POST", b"PUT"]))
    target = draw(st.sampled_from([b"/echo", b"/at-once", b"/large", b"/a%20b?c=d", b"http://x/y"]))
    marker = draw(st.none() | st.text("abc", min_size=1, max_size=3))
    parts = draw(st.lists(pieces_of_body, max_size=3))
    body = sent = b"".join(parts)
    headers = [b"Host: x", *draw(st.lists(st.sampled_from(ODD_HEADERS), max_size=3, unique=True))]
    if marker:
        headers.append(b"x-MARKER: \t%b " % marker.encode())
    if draw(st.booleans()):
        headers.append(b"Transfer-Encoding: Chunked")
        size_line = draw(st.sampled_from([b"%x", b"00%X", b"%x;name=value"]))
        sent = b"".join(size_line % len(part) + b"\r\n" + part + b"\r\n" for part in parts)
        sent += b"0\r\n" + draw(st.sampled_from([b"", b"X-Marker: trailer\r\n"])) + b"\r\n"
    elif body:
        headers.append(draw(st.sampled_from([b"Content-Length: %d", b"content-length:00%d "])) % len(body))
    head = b"\r\n".join([b"%b %b HTTP/1.1" % (method, target), *draw(st.permutations(headers))])
    return head + b"\r\n\r\n" + sent, Request(method, target, body, marker)


pipelines = st.lists(requests(), min_size=1, max_size=4)


@pytest.fixture(scope="module")
def loop():
    loop = asyncio.new_event_loop()
    yield loop
    loop.close()


@settings(max_examples=150)
@given(pipelines, places)
def test_well_formed_requests_are_all_served_wherever_they_are_cut(loop, pipeline, places):
    stream = b"".join(sent for sent, _ in pipeline)

    assert check_framing(loop, stream, places) == [request for _, request in pipeline]


@settings(max_examples=200)
@given(pipelines, places, st.integers(0, 400), st.sampled_from(DAMAGE), st.integers(0, 2))
def test_a_damaged_request_is_refused_or_framed_as_h11_frames_it(loop, pipeline, places, at, damage, lost):
    stream = b"".join(sent for sent, _ in pipeline)
    at %= len(stream)

    check_framing(loop, stream[:at] + damage + stream[at + lost :], places)


@settings(max_examples=100)
@given(pipelines, places, st.lists(st.sampled_from(EVENTS), min_size=2, max_size=12))
def test_a_connection_ends_cleanly_whatever_its_client_does(loop, pipeline, places, events):
    served = converse(loop, cut(b"".join(sent for sent, _ in pipeline), places), events).requests

    assert served == [request for _, request in pipeline][: len(served)]


@pytest.mark.parametrize(
    "sent",
    [
        b"CONNECT x:1 HTTP/1.1\r\nHost: x\r\n\r\n",
        POST + b"Bad Name: x\r\n\r\n",
        POST + b"X: " + b"x" * 90_000,
    ],
    ids=["tunnel", "malformed", "too large"],
)
def test_a_refused_client_that_stays_silent_is_disconnected(loop, sent):
    assert converse(loop, [sent]).transport.lost


def test_a_length_may_have_more_zeros_than_python_converts(loop):
    head = POST + b"Content-Length: " + b"0" * 5_000 + b"2\r\n\r\n"

    assert [request.body for request in converse(loop, [head, b"ab"]).requests] == [b"ab"]


def test_an_offer_to_upgrade_does_not_make_http_1_0_persistent(loop):
    old = b"GET /echo HTTP/1.0\r\nConnection: upgrade\r\nUpgrade: h2c\r\n\r\n"

    assert len(converse(loop, [old + GET]).requests) == 1


def test_http_1_0_is_sent_no_interim_answer(loop):
    head = b"POST /echo HTTP/1.0\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n"

    assert converse(loop, [head, b"a"]).transport.delivered.startswith(b"HTTP/1.1 200")


def test_a_refused_head_gets_no_body(loop):
    conversation = converse(loop, [b"HEAD /echo HTTP/1.1\r\nHost: x\r\nHost: x\r\n\r\n"])

    assert statuses_of(conversation) == [400]
    assert conversation.transport.delivered.endswith(b"\r\n\r\n")


def test_a_connection_that_is_shut_down_in_mid_request_ends_though_its_client_reads_nothing(loop):
    pieces = [GET, GET, POST + b"Content-Length: 2\r\n\r\na"]

    conversation = converse(loop, pieces, [STOP_READING, NOTHING, SHUT_DOWN])

    assert conversation.transport.lost
