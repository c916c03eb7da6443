"""The parts of HTTP messages that need no connection: headers, an answer's head, and refusals."""

from http import HTTPStatus

Headers = list[tuple[str, str]]

_STATUS_LINES = {
    status.value: b"HTTP/1.1 %d %b\r\n" % (status, status.phrase.encode()) for status in HTTPStatus
}


class HttpRefusal(Exception):
    """A request that the server itself turns down, with status 400, 413, 431 or 503."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def encode_headers(headers: Headers) -> bytes:
    lines = "".join([f"{name}: {value}\r\n" for name, value in headers])
    if not len(headers) == lines.count("\r") == lines.count("\n"):
        raise ValueError("a header holds a line break")
    return lines.encode("latin-1")


def begin_head(status: int, headers: Headers, length: int | None) -> bytes:
    """Encode an answer's status line and its own headers, without the empty line that ends a head."""
    headers = [(name, value) for name, value in headers if name != "content-length"]
    if length is not None and status not in (204, 304):
        headers.append(("content-length", str(length)))
    return _STATUS_LINES[status] + encode_headers(headers)
