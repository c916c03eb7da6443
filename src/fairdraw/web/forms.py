"""Makes every form of the console act once, and end in a redirect.

A handler redirects, or returns a page: its faults, a preview, a new key. `keep_answers` stores either, and sends the
browser from a page back to the form's own address, where `show_kept_page` finds it. So a reload or Back is always
a GET, and a repeat of the form, at any server, gets the first one's answer. A script's POST has no field `once`, and
passes as it is. A download must be a GET.
"""

import asyncio
import re
from functools import partial
from secrets import token_hex
from typing import Any, cast
from urllib.parse import parse_qsl, urlencode

from litestar.types import ASGIApp, Message, Receive, Scope, Send
from msgspec.structs import replace

from fairdraw.access.permissions import Principal
from fairdraw.access.submissions import Answer, Submission
from fairdraw.api.routes.base import AnyRequest, worker_of
from fairdraw.errors import Busy, FairdrawError, InvalidRequest
from fairdraw.server.worker import Worker

OWN_PAGE = re.compile(r"/(console|redeem)(/[\w.-]+)*(\?[\w=&%+.~-]*)?", re.ASCII)
WAIT_S = 30  # of a repeat, for the first one's answer

_POLL_S = 0.1
_CLAIMED = "fairdraw.submission"
_ANSWER_ID = re.compile(r"[0-9a-f]{32}")
_ONCE = re.compile(rb'(?<=name="once" value=")[0-9a-f]{32}')
_MARKS = ("answer", "unsent")


class Answered(Exception):
    """The request has its answer, and must not reach its handler."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer


def new_once() -> str:
    """The field `once` for the forms of one showing of a page."""
    return token_hex(16)


def form_page(request: AnyRequest, **marks: str) -> str | None:
    """The address of the page that a form was sent from, if it is one of ours."""
    path, _, query = re.sub(r"^https?://[^/]*", "", request.headers.get("referer", "")).partition("?")
    if request.method != "POST" or not OWN_PAGE.fullmatch(path):
        return None
    return address_of(path, query, **marks)


def address_of(path: str, query: str, **marks: str) -> str:
    """A page's address with its filters, and with these marks in place of any that it had."""
    fields = [(name, value) for name, value in parse_qsl(query, keep_blank_values=True) if name not in _MARKS]
    return f"{path}?{urlencode([*fields, *marks.items()])}".removesuffix("?")


def is_navigation(request: AnyRequest) -> bool:
    """Whether the answer becomes the browser's page, unlike that of a script or a frame."""
    headers = request.headers
    return "x-csrf-token" not in headers and headers.get("sec-fetch-dest", "document") == "document"


async def show_kept_page(request: AnyRequest, token: str, principal: Principal) -> None:
    """Raise Answered if the address names a page that is kept for this session, with its present role and limit."""
    answer_id = request.query_params.get("answer", "")
    if not _ANSWER_ID.fullmatch(answer_id):
        return
    worker = worker_of(request)
    answer = await worker.call(worker.app.storage.read, Submission(token, answer_id).answer)
    if answer and answer.seen_as == _access_of(principal):
        # Or else a form that failed could not be tried again from this page.
        raise Answered(replace(answer, body=_ONCE.sub(new_once().encode(), answer.body)))


def _access_of(principal: Principal) -> str:
    return " ".join([principal.role, *(principal.campaigns or ())])


async def claim(request: AnyRequest, token: str, principal: Principal) -> None:
    """Let a form through the first time. For a repeat, raise Answered once the first has its answer."""
    worker = worker_of(request)
    storage = worker.app.storage
    submission = Submission.of(token, request.url.path, await request.body())
    address = form_page(request, answer=submission.id) or f"/console?answer={submission.id}"
    if await worker.call(storage.write, submission.claim):
        cast(dict[str, Any], request.scope)[_CLAIMED] = partial(_keep, worker, submission, principal, address)
        return
    for _ in range(int(WAIT_S / _POLL_S)):
        if not await worker.call(storage.read, submission.is_running):
            break
        await asyncio.sleep(_POLL_S)
    else:
        raise Busy(
            "This form was sent already, and is still being done. Look in a while before you send it again."
        )
    answer = await worker.call(storage.read, submission.answer)
    if answer is None:
        raise InvalidRequest("This form was sent some time ago. Reload its page to send it again.")
    raise Answered(_redirect_to(answer.headers.get("location", address)))


def keep_answers(app: ASGIApp) -> ASGIApp:
    """Middleware that keeps the answer of a claimed form."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        messages: list[Any] = []

        async def collect(message: Message) -> None:
            messages.append(message)

        await app(scope, receive, collect)
        if keep := cast(dict[str, Any], scope).get(_CLAIMED):
            start, *parts = messages
            headers = {name.decode().lower(): value.decode("latin-1") for name, value in start["headers"]}
            body = b"".join(each["body"] for each in parts)
            if redirect := await keep(Answer(start["status"], headers, body)):
                encoded = [(name.encode(), value.encode()) for name, value in redirect.headers.items()]
                messages = [
                    {**start, "status": redirect.status, "headers": encoded},
                    {**parts[-1], "body": b""},
                ]
        for message in messages:
            await send(message)

    return serve


async def _keep(
    worker: Worker, submission: Submission, principal: Principal, address: str, answer: Answer
) -> Answer | None:
    """Store the answer. If it is a page, return the redirect that takes its place."""
    storage = worker.app.storage
    is_page = answer.headers.get("content-type", "").startswith("text/html")
    try:
        packed = await worker.call(submission.pack, replace(answer, seen_as=_access_of(principal)))
        await worker.call(storage.write, partial(submission.keep, packed))
    except FairdrawError:
        return None  # the deed is done, so its answer must get through
    if is_page and "set-cookie" not in answer.headers:
        return _redirect_to(address)
    return None


def _redirect_to(address: str) -> Answer:
    return Answer(303, {"location": address, "cache-control": "no-store", "content-type": "text/plain"}, b"")
