"""Single codes, for support: a code's page, its holds and redemptions, and finding all by their reference."""

import hmac
import re
from typing import Annotated, Literal

from litestar import Response, get, post
from litestar.params import QueryParameter

from fairdraw.api.routes.base import After, AnyRequest, PathId, ThisWorker, answer_of, worker_of
from fairdraw.codes.browsing import StoredCode, history_at, locate
from fairdraw.codes.descriptions import in_currency
from fairdraw.codes.messages import Redemption, use_request
from fairdraw.codes.rows import parse_use_id
from fairdraw.codes.search import find_issued
from fairdraw.codes.support import CodeHistory
from fairdraw.errors import NotFound, UnknownCode
from fairdraw.players.handles import make_handle, user_id_of
from fairdraw.values.fields import check_label
from fairdraw.web.console.metadata_lines import as_lines
from fairdraw.web.pages import redirect
from fairdraw.web.session import (
    Session,
    page,
    session_caller,
    signed_in,
    signed_in_as,
    trimmed_form_of,
)

Undoing = Literal["rollback", "release"]
Done = Literal["issued", "added", "rollback", "release"]

_LINK = re.compile(r"([0-9a-f]{1,15})-[0-9a-f]{32}")


def page_of(request: AnyRequest, code: StoredCode) -> str:
    """The address of a code's page, which holds for this session.

    It names the code's row, and proves knowledge of the code, so that no one can count through the rows. The proof is
    keyed by the session, so that whoever reads a log of addresses cannot work the code out.
    """
    session: Session = request.auth
    proof = hmac.digest(session.csrf.encode(), code.text.encode(), "sha256")[:16]
    return f"/console/codes/{code.row:x}-{proof.hex()}"


async def redirect_to_code(request: AnyRequest, text: str, done: Done) -> Response[bytes]:
    worker = worker_of(request)
    code = await worker.call(locate, worker.app.databases, text, session_caller(request))
    return redirect(f"{page_of(request, code)}?done={done}")


@post("/console/code", **signed_in("codes.support"))
async def look_up(request: AnyRequest, worker: ThisWorker) -> Response[bytes]:
    """Show a code's page; with `void`, void it first. The code is posted, so that it is in no address."""
    form = await trimmed_form_of(request)
    try:
        code = await worker.call(locate, worker.app.databases, form.get("code", ""), session_caller(request))
    except UnknownCode:
        return page(request, "console/code.html", status=404, history=None)
    if "void" in form:
        reason = form.get("reason") or None
        await worker.call(worker.app.codes.void, code.text, reason=reason, caller=session_caller(request))
    return redirect(page_of(request, code))


@get("/console/codes/{id:str}", **signed_in("codes.support"))
async def show_code(
    request: AnyRequest,
    worker: ThisWorker,
    id: PathId,
    use: Annotated[int | None, QueryParameter(ge=1)] = None,
    done: Annotated[Done | None, QueryParameter()] = None,
) -> Response[bytes]:
    """A code's page. It has the latest uses, unless the one numbered `use` is older than those."""
    link = _LINK.fullmatch(id)
    if link is None:
        raise _stale_link()
    row = int(link[1], 16)
    history = await worker.call(history_at, worker.app.databases, row, None)
    if history is None or not session_caller(request).may_use(history.status.code_set):
        raise _stale_link()
    address = page_of(request, StoredCode(row, history.status.code))
    if not hmac.compare_digest(address, f"/console/codes/{id}"):
        raise _stale_link()
    if use and history.next_before and use < history.next_before:
        earlier = await worker.call(history_at, worker.app.databases, row, use)
        return _code_page(request, address, earlier or history, done, is_latest=False)
    return _code_page(request, address, history, done)


def _stale_link() -> NotFound:
    return NotFound(
        "A link to a code works only for whoever opened it, until they sign out. Look the code up again."
    )


def _code_page(
    request: AnyRequest,
    address: str,
    history: CodeHistory,
    done: Done | None = None,
    *,
    is_latest: bool = True,
) -> Response[bytes]:
    return page(
        request,
        "console/code.html",
        history=history,
        address=address,
        done=done,
        is_latest=is_latest,
        standing=_standing(history),
        metadata=as_lines(history.status.metadata),
        in_currency=in_currency,
    )


def _standing(history: CodeHistory) -> set[tuple[str | None, str]]:
    """The redemptions and holds that can still be undone, each as its id and the event that made it so."""
    happened = {(event.id, event.event) for event in history.events}
    endings = {"redeemed": ("rolled_back",), "held": ("redeemed", "released", "timed_out")}
    return {
        (use_id, event)
        for use_id, event in happened
        if event in endings and not any((use_id, ending) in happened for ending in endings[event])
    }


@post("/console/code-uses", **signed_in("codes.support"))
async def ask_for_uses(request: AnyRequest, worker: ThisWorker) -> Response[bytes]:
    """A reference may be a customer's name, so it is posted, and the address has a handle in its place."""
    reference = (await trimmed_form_of(request)).get("reference", "")
    handle = await worker.call(make_handle, worker.app.storage, check_label("reference", reference))
    return redirect(f"/console/code-uses?of={handle}")


@get("/console/code-uses", **signed_in("codes.support"))
async def find_uses(
    request: AnyRequest,
    worker: ThisWorker,
    of: Annotated[str, QueryParameter()] = "",
    after: After = "",
    codes_after: After = "",
) -> Response[bytes]:
    if not of:
        return redirect(
            "/console/code-sets" if signed_in_as(request).may("code_sets.read") else "/console/players"
        )
    reference = await worker.call(user_id_of, worker.app.storage, of)
    caller = session_caller(request)
    found = await worker.call(worker.app.codes.redemptions, reference, after=after or None, caller=caller)
    issued, later = await worker.call(
        find_issued, worker.app.databases, reference, codes_after or None, None, caller.code_sets
    )
    return page(
        request,
        "console/code_uses.html",
        issued={page_of(request, StoredCode(row, code.code)): code for row, code in issued.items()},
        later_issued=later,
        as_lines=as_lines,
        reference=reference,
        handle=of,
        found=found,
        links={use.id: page_with(request, use.id, use.code) for use in found.redemptions},
        in_currency=in_currency,
    )


@post("/console/code-uses/{id:str}/rollback", **signed_in("codes.support"))
async def roll_back(request: AnyRequest, id: PathId) -> Response[bytes]:
    return await _undo(request, "rollback", id)


@post("/console/code-uses/{id:str}/release", **signed_in("codes.support"))
async def release(request: AnyRequest, id: PathId) -> Response[bytes]:
    return await _undo(request, "release", id)


async def _undo(request: AnyRequest, verb: Undoing, use_id: str) -> Response[bytes]:
    asked = use_request(session_caller(request), verb, use_id)
    use = await answer_of(worker_of(request).at_till(asked), Redemption)
    return redirect(f"{page_with(request, use.id, use.code)}&done={verb}")


def page_with(request: AnyRequest, use_id: str, code: str) -> str:
    """The address of its code's page, at the part of the history that has this use."""
    place = parse_use_id(use_id)
    assert place is not None
    row, n = place
    return f"{page_of(request, StoredCode(row, code))}?use={n}"


HANDLERS = [look_up, show_code, ask_for_uses, find_uses, roll_back, release]
