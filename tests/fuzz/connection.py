"""Fuzzes the HTTP connection with atheris. Arguments go to libFuzzer, and override the bounds below.

    python -m tests.fuzz.connection -max_total_time=600

An input is a stream of requests, then 8 bytes that say where to cut it, and 8 that say what happens between.
The byte FE in the stream repeats the byte before it, so that short inputs reach the bounds on sizes.
"""

import asyncio
import re
import sys
import tempfile
from pathlib import Path

import atheris

# llhttp is compiled and gives no coverage, so h11's stands in for it.
with atheris.instrument_imports(include=["fairdraw.server.http", "h11"]):
    from tests.fuzz.http_driver import EVENTS, check_framing, converse, cut

BOUNDS = ["-max_total_time=600", "-rss_limit_mb=1024", "-timeout=20", "-max_len=8192"]
SCRIPT_BYTES = 16
REPEATS = 5_000
REPEAT_MARKS_MAX = 20

_HEAD = b"POST /echo HTTP/1.1\r\nHost: x\r\n"
SEEDS = [
    b"GET /large HTTP/1.1\r\nHost: x\r\n\r\nHEAD /at-once HTTP/1.1\r\nHost: x\r\nX-Marker: a\r\n\r\n",
    b"GET /at-once HTTP/1.0\r\nConnection: keep-alive\r\n\r\n",
    _HEAD + b"Content-Length: 3\r\nIdempotency-Key: k\r\nIdempotency-Key: k\r\n\r\nabc",
    _HEAD + b"Content-Length: 3\r\nExpect: 100-continue\r\nConnection: close\r\n\r\nabc",
    _HEAD + b"Transfer-Encoding: chunked\r\n\r\n2;x=y\r\nab\r\n0\r\nX-Marker: trailer\r\n\r\n",
    _HEAD + b"Connection: upgrade\r\nUpgrade: h2c\r\nContent-Length: 1\r\n\r\na",
    _HEAD + b"Content-Length: 50000\r\nCookie: a\r\nCookie: b\r\n\r\n",
    _HEAD + b"X-Marker: " + b"a\xfe" * 12 + b"\r\nContent-Length: 20000\r\n\r\n" + b"b\xfe" * 4,
    _HEAD + b"Transfer-Encoding: chunked\r\n\r\nafc8\r\n" + b"b\xfe" * 9 + b"\r\n0\r\n\r\n",
    b"GET /large HTTP/1.1\r\nHost: x\r\n\r\n" * 65,
    b"CONNECT x:1 HTTP/1.1\r\nHost: x\r\n\r\n",
]

_loop = asyncio.new_event_loop()


def try_input(data):
    stream, script = data[:-SCRIPT_BYTES], data[-SCRIPT_BYTES:]
    stream = re.sub(rb"(?s)(.)\xfe", lambda found: found[1] * REPEATS, stream, count=REPEAT_MARKS_MAX)
    places = [len(stream) * byte // 255 for byte in script[:8]]
    check_framing(_loop, stream, places)
    converse(_loop, cut(stream, places), [byte % len(EVENTS) for byte in script[8:]])


def main():
    with tempfile.TemporaryDirectory(prefix="fairdraw-fuzz-") as corpus:
        for number, seed in enumerate(SEEDS):
            script = bytes(range(20, 255, 30)) + bytes([number]) + bytes(7)
            Path(corpus, str(number)).write_bytes(seed + SEEDS[number - 1] + script)
        # libFuzzer replays files, or explores folders; it does not take both.
        replaying = any(Path(argument).is_file() for argument in sys.argv[1:])
        atheris.Setup([sys.argv[0], *BOUNDS, *sys.argv[1:], *([] if replaying else [corpus])], try_input)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
