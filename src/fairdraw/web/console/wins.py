"""A campaign's winners."""

from typing import Annotated, get_args
from urllib.parse import urlencode

from litestar import Response, get, post
from litestar.params import QueryParameter

from fairdraw.access.permissions import redact
from fairdraw.api.routes.base import AnyRequest, PathId, worker_of
from fairdraw.api.routes.wins import wins_download
from fairdraw.files.sheets import SheetFormat
from fairdraw.web.pages import redirect
from fairdraw.web.session import form_of, page, signed_in, signed_in_as
from fairdraw.wins.states import WinStatus

PAGE_SIZE = 50

Text = Annotated[str, QueryParameter()]


@get("/console/campaigns/{id:str}/wins", **signed_in("wins.read"))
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
        wins=redact(signed_in_as(request), found.wins),
        filters=filters,
        here=urlencode({**filters, "after": after}),
        later=found.next_after and urlencode({**filters, "after": found.next_after}),
    )


@get("/console/campaigns/{id:str}/wins/download", **signed_in("wins.read"))
async def download_wins(
    request: AnyRequest, id: PathId, format: Annotated[SheetFormat, QueryParameter()] = "xlsx"
) -> Response[bytes]:
    return await wins_download(worker_of(request), signed_in_as(request), id, format, None, None)


@post("/console/wins/{id:str}/fulfil", **signed_in("wins.fulfil"))
async def fulfil(request: AnyRequest, id: PathId) -> Response[bytes]:
    worker, form = worker_of(request), await form_of(request)
    note = form.get("note", "").strip() or None
    win = await worker.call(worker.app.wins.fulfil, id, note=note, caller=signed_in_as(request).caller())
    return _back_to(request, win.id)


@post("/console/wins/{id:str}/revoke", **signed_in("wins.revoke"))
async def revoke(request: AnyRequest, id: PathId) -> Response[bytes]:
    worker, form = worker_of(request), await form_of(request)
    reason, caller = form.get("reason", "").strip(), signed_in_as(request).caller()
    win = await worker.call(worker.app.wins.revoke, id, reason, restock="restock" in form, caller=caller)
    return _back_to(request, win.id)


def _back_to(request: AnyRequest, win_id: str) -> Response[bytes]:
    query = urlencode({name: request.query_params.get(name, "") or blank for name, blank in _BLANKS.items()})
    return redirect(f"/console/campaigns/{win_id.partition('.')[0]}/wins?{query}#{win_id}")


_BLANKS = {"prize": "", "status": "", "after": "0"}

HANDLERS = [list_wins, download_wins, fulfil, revoke]
