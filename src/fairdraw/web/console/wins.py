"""A campaign's winners."""

from typing import Annotated, get_args
from urllib.parse import urlencode

from litestar import Response, get, post
from litestar.params import QueryParameter

from fairdraw.api.routes.base import AnyRequest, PathId, worker_of
from fairdraw.api.routes.wins import wins_download
from fairdraw.files.sheets import SheetFormat
from fairdraw.web.pages import redirect
from fairdraw.web.session import form_of, page, session_of, signed_in
from fairdraw.wins.export import without_code
from fairdraw.wins.states import WinStatus

PAGE_SIZE = 50

Text = Annotated[str, QueryParameter()]


@get("/console/campaigns/{id:str}/wins", **signed_in("read"))
async def list_wins(
    request: AnyRequest,
    id: PathId,
    after: Annotated[int, QueryParameter()] = 0,
    prize: Text = "",
    status: Text = "",
) -> Response[bytes]:
    worker = worker_of(request)
    campaign = await worker.call(worker.app.campaigns.get, id)
    wanted = next((each for each in get_args(WinStatus) if each == status), None)
    found = await worker.call(
        worker.app.wins.page, id, after=after, prize=prize or None, status=wanted, size=PAGE_SIZE
    )
    filters = {"prize": prize, "status": wanted or ""}
    return page(
        request,
        "wins.html",
        campaign=campaign,
        wins=found.wins if session_of(request).is_admin else list(map(without_code, found.wins)),
        filters=filters,
        here=urlencode({**filters, "after": after}),
        later=found.next_after and urlencode({**filters, "after": found.next_after}),
    )


@get("/console/campaigns/{id:str}/wins/download", **signed_in("read"))
async def download_wins(
    request: AnyRequest, id: PathId, format: Annotated[SheetFormat, QueryParameter()] = "xlsx"
) -> Response[bytes]:
    session = session_of(request)
    return await wins_download(
        worker_of(request), session.caller(), id, format, None, None, with_codes=session.is_admin
    )


@post("/console/wins/{id:str}/fulfil", **signed_in())
async def fulfil(request: AnyRequest, id: PathId) -> Response[bytes]:
    worker, form = worker_of(request), await form_of(request)
    note = form.get("note", "").strip() or None
    win = await worker.call(worker.app.wins.fulfil, id, note=note, caller=session_of(request).caller())
    return _back_to(request, win.id)


@post("/console/wins/{id:str}/revoke", **signed_in())
async def revoke(request: AnyRequest, id: PathId) -> Response[bytes]:
    worker, form = worker_of(request), await form_of(request)
    reason, caller = form.get("reason", "").strip(), session_of(request).caller()
    win = await worker.call(worker.app.wins.revoke, id, reason, restock="restock" in form, caller=caller)
    return _back_to(request, win.id)


def _back_to(request: AnyRequest, win_id: str) -> Response[bytes]:
    query = urlencode({name: request.query_params.get(name, "") or blank for name, blank in _BLANKS.items()})
    return redirect(f"/console/campaigns/{win_id.partition('.')[0]}/wins?{query}#{win_id}")


_BLANKS = {"prize": "", "status": "", "after": "0"}

HANDLERS = [list_wins, download_wins, fulfil, revoke]
