"""A webhook receiver on loopback, whose answers a test chooses."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.support.daemon import wait_until


class Request(NamedTuple):
    path: str
    headers: dict
    body: bytes
    status: object

    @property
    def id(self):
        return self.headers["webhook-id"]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        inbox, body = self.server, self.rfile.read(int(self.headers["content-length"]))
        answer = inbox.answer
        inbox.requests.append(Request(self.path, dict(self.headers), body, answer))
        if callable(answer):
            self.close_connection = True
            with suppress(OSError):
                answer(self)
            return
        self.send_response(answer)
        self.send_header("location", "/elsewhere")
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


class Inbox(ThreadingHTTPServer):
    """`answer` is a status, or a function that is given the request's handler."""

    request_queue_size = 64

    def __init__(self, answer=204, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answer = answer
        self.requests = []
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A sender that is killed resets its connections."""

    def taken(self):
        """Payloads by event id."""
        return {each.id: json.loads(each.body) for each in list(self.requests) if each.status == 204}

    def wait_for(self, count):
        wait_until(lambda: len(self.taken()) >= count, f"{count} events", 30)
        return list(self.taken().values())


def hang(handler):
    handler.server.closing.wait(60)


def asks_to_wait(status, retry_after, date=None):
    def answer(handler):
        handler.send_response_only(status)
        handler.send_header("Retry-After", retry_after)
        if date:
            handler.send_header("Date", date)
        handler.end_headers()

    return answer


def wait_for_backlog(app, receiver, waiting=0, failed=0):
    def reached():
        outbox_is_empty = not any(count_rows(storage, "outbox") for storage in app.databases.all)
        return outbox_is_empty and app.events.backlog()[receiver.id][:2] == (waiting, failed)

    wait_until(reached, f"{waiting} waiting and {failed} failed", 30)


def count_rows(storage, table, condition="true"):
    return storage.read(
        lambda tx: tx.connection.exec_driver_sql(f"SELECT count(*) FROM {table} WHERE {condition}").scalar()
    )
