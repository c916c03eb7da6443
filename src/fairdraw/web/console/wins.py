"""A campaign's winners."""

from collections import Counter, defaultdict
from typing import Annotated, cast, get_args
from urllib.parse import urlencode

from litestar import Response, get, post
from litestar.params import QueryParameter

from fairdraw.access.permissions import redact
from fairdraw.api.downloads import wins_download
from fairdraw.api.routes.base import AnyRequest, PathId, ThisWorker
from fairdraw.drawings.views import prize_fates
from fairdraw.files.sheets import SheetFormat
from fairdraw.rules.model import Rules
from fairdraw.server.worker import Worker
from fairdraw.storage.win_rows import TAKEN_BACK, WinStatus
from fairdraw.web.console.metadata_lines import as_lines
from fairdraw.web.pages import redirect
from fairdraw.web.session import form_of, page, session_caller, signed_in, signed_in_as
from fairdraw.wins.views import Win

PAGE_SIZE = 50

Text = Annotated[str, QueryParameter()]


@get("/console/campaigns/{id:str}/wins", **signed_in("wins.read"))
async def list_wins(
    request: AnyRequest,
    worker: ThisWorker,
    id: PathId,
    after: Annotated[int, QueryParameter()] = 0,
    prize: Text = "",
    status: Text = "",
) -> Response[bytes]:
    campaign = await worker.call(worker.app.campaigns.get, id)
    wanted = cast(WinStatus, status) if status in get_args(WinStatus) else None
    found = await worker.call(
        worker.app.wins.page, id, after=after, prize=prize or None, status=wanted, size=PAGE_SIZE
    )
    filters = {"prize": prize, "status": wanted or ""}
    return page(
        request,
        "console/wins.html",
        campaign=campaign,
        wins=redact(signed_in_as(request), found.wins),
        as_lines=as_lines,
        fates=await _fates(worker, id, found.wins),
        filters=filters,
        prizes=_prize_names(campaign.rules),
        statuses=get_args(WinStatus),
        has_answers=any(prize.claim_fields for prize in campaign.rules.all_prizes()),
        here=urlencode({**filters, "after": after}),
        later=found.next_after and urlencode({**filters, "after": found.next_after}),
    )


async def _fates(worker: Worker, campaign_id: str, wins: list[Win]) -> dict[str | None, str]:
    """What became of the prizes of those of these wins that a drawing gave and that were taken back."""
    fates: dict[str | None, str] = {}
    for drawing in {win.drawing for win in wins if win.drawing and win.status in TAKEN_BACK}:
        fates |= prize_fates(await worker.call(worker.app.drawings.get, campaign_id, drawing))
    return fates


def _prize_names(rules: Rules) -> dict[str, str]:
    """What to call each id in the filter. Several prizes may share an id, and several ids a name."""
    names: dict[str, dict[str, None]] = defaultdict(dict)
    for prize in rules.all_prizes():
        names[prize.id][prize.name] = None
    labels = {prize_id: " / ".join(shared) for prize_id, shared in names.items()}
    uses = Counter(labels.values())
    return {
        prize_id: f"{label} ({prize_id})" if uses[label] > 1 else label for prize_id, label in labels.items()
    }


@get("/console/wins/{id:str}", **signed_in("wins.read"))
async def show_win(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    principal = signed_in_as(request)
    win = await worker.call(worker.app.wins.get, id, with_answers=principal.may("claims.read"))
    campaign_id = win.id.partition(".")[0]
    return page(
        request,
        "console/win.html",
        win=redact(principal, win),
        campaign_id=campaign_id,
        zone=await worker.call(worker.app.campaigns.zone_of, campaign_id),
        as_lines=as_lines,
        fates=await _fates(worker, campaign_id, [win]),
    )


@get("/console/campaigns/{id:str}/wins/download", **signed_in("wins.read"))
async def download_wins(
    request: AnyRequest,
    worker: ThisWorker,
    id: PathId,
    format: Annotated[SheetFormat, QueryParameter()] = "xlsx",
    bom: Annotated[bool, QueryParameter()] = False,
    answers: Annotated[bool, QueryParameter()] = False,
) -> Response[bytes]:
    return await wins_download(worker, signed_in_as(request), id, format, None, None, bom, answers)


@post("/console/wins/{id:str}/fulfil", **signed_in("wins.fulfil"))
async def fulfil(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    form = await form_of(request)
    note = form.get("note", "").strip() or None
    win = await worker.call(worker.app.wins.fulfil, id, note=note, caller=session_caller(request))
    return _back_to(request, win.id)


@post("/console/wins/{id:str}/revoke", **signed_in("wins.revoke"))
async def revoke(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    form = await form_of(request)
    reason = form.get("reason", "").strip()
    caller = session_caller(request)
    win = await worker.call(worker.app.wins.revoke, id, reason, restock="restock" in form, caller=caller)
    return _back_to(request, win.id)


def _back_to(request: AnyRequest, win_id: str) -> Response[bytes]:
    """Return to the page that the form was on: the win's own, or one of winners, at this win."""
    asked = request.query_params
    if asked.get("back") == "win":
        return redirect(f"/console/wins/{win_id}")
    query = urlencode(
        {
            "prize": asked.get("prize", ""),
            "status": asked.get("status", ""),
            "after": asked.get("after") or "0",
        }
    )
    return redirect(f"/console/campaigns/{win_id.partition('.')[0]}/wins?{query}#{win_id}")


HANDLERS = [list_wins, show_win, download_wins, fulfil, revoke]
