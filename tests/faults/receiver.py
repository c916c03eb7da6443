"""A webhook receiver that remembers the events whose signature is right."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socket import SHUT_RDWR, socket
from typing import Any, Self

from standardwebhooks import Webhook

from tests.support.ports import Ports


class Receiver:
    def __init__(self) -> None:
        self._ports = Ports()
        self.url = f"http://127.0.0.1:{self._ports.first}/events"
        self.secret = ""
        self.events: list[dict[str, Any]] = []
        self.connections: set[socket] = set()
        self._listener: _Listener | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.crash()
        self._ports.release()

    def start(self) -> None:
        self._listener = _Listener(("127.0.0.1", self._ports.first), _Handler)
        self._listener.receiver = self
        threading.Thread(target=self._listener.serve_forever, args=(0.05,), daemon=True).start()

    def crash(self) -> None:
        """Refuse new connections, and drop the open ones."""
        if self._listener:
            self._listener.shutdown()
            self._listener.server_close()
            self._listener = None
        while self.connections:
            with suppress(OSError):
                self.connections.pop().shutdown(SHUT_RDWR)


class _Listener(ThreadingHTTPServer):
    request_queue_size = 128
    receiver: Receiver

    def verify_request(self, request: Any, client_address: Any) -> bool:
        self.receiver.connections.add(request)
        return True


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: _Listener

    def handle(self) -> None:
        with suppress(OSError):  # either end may be killed
            super().handle()

    def do_POST(self) -> None:
        length = int(self.headers["Content-Length"])
        if len(body := self.rfile.read(length)) < length:
            raise ConnectionResetError
        receiver = self.server.receiver
        receiver.events.append(Webhook(receiver.secret).verify(body, dict(self.headers)))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass
