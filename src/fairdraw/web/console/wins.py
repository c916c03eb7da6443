"""Winners: the search, a campaign's list, and one win."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Annotated, Any, cast, get_args
from urllib.parse import urlencode

from litestar import Response, get, post
from litestar.params import QueryParameter
from msgspec.structs import replace

from fairdraw.access.permissions import redact
from fairdraw.api.downloads import wins_download
from fairdraw.api.routes.base import After, AnyRequest, PathId, ThisWorker
from fairdraw.campaigns.limits import own_sets
from fairdraw.codes.browsing import history_at, locate
from fairdraw.drawings.views import prize_fates
from fairdraw.errors import InvalidRequest, UnknownCode
from fairdraw.files.sheets import SheetFormat
from fairdraw.players.handles import make_handle, user_id_of
from fairdraw.rules.model import Rules
from fairdraw.server.worker import Worker
from fairdraw.storage.win_rows import TAKEN_BACK, WinStatus
from fairdraw.web.console.codes import page_of
from fairdraw.web.console.metadata_lines import as_lines
from fairdraw.web.forms import form_page
from fairdraw.web.pages import redirect
from fairdraw.web.session import page, session_caller, signed_in, signed_in_as, trimmed_form_of
from fairdraw.wins.search import CAMPAIGNS_A_PAGE, FOUND_MAX, campaigns_with_wins, search
from fairdraw.wins.views import Win

PAGE_SIZE = 50

Text = Annotated[str, QueryParameter()]


@get("/console/wins", **signed_in("wins.read"))
async def show_winners(
    request: AnyRequest, worker: ThisWorker, after: After = "", found: Text = ""
) -> Response[bytes]:
    """The search and the campaigns with wins; or, given the handle of a player, the wins that were `found`."""
    if found:
        text = await worker.call(user_id_of, worker.app.storage, found)
        return await _results(request, worker, text, await _search(request, worker, text))
    listed = await worker.call(campaigns_with_wins, worker.app.databases, after, session_caller(request))
    later = listed[-1].id if len(listed) == CAMPAIGNS_A_PAGE else None
    return page(request, "console/winners.html", listed=listed, later=later)


@post("/console/wins", **signed_in("wins.read"))
async def search_wins(request: AnyRequest, worker: ThisWorker) -> Response[bytes]:
    """The text is posted, so that no code and no `user_id` is in an address."""
    text = (await trimmed_form_of(request)).get("text", "")
    wins = await _search(request, worker, text)
    if not wins:
        return await _results(request, worker, text, wins)
    if len(wins) == 1:
        return redirect(f"/console/wins/{wins[0].id}")
    return redirect(f"/console/wins?found={await worker.call(make_handle, worker.app.storage, text)}")


async def _search(request: AnyRequest, worker: Worker, text: str) -> list[Win]:
    principal = signed_in_as(request)
    app = worker.app
    # Whoever may not see codes must not be able to try them out either.
    by_code = principal.may("codes.see")
    return await worker.call(search, app.databases, app.wins, text, principal.caller(), by_code=by_code)


async def _results(request: AnyRequest, worker: Worker, text: str, wins: list[Win]) -> Response[bytes]:
    return page(
        request,
        "console/wins_found.html",
        text=text,
        wins=redact(signed_in_as(request), wins),
        is_cut=len(wins) == FOUND_MAX,
        **await facts_of_wins(worker, wins),
    )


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
    wanted = _status_in(status)
    found = await worker.call(
        worker.app.wins.page, id, after=after, prize=prize or None, status=wanted, size=PAGE_SIZE
    )
    filters = {"prize": prize, "status": wanted or ""}
    return page(
        request,
        "console/wins.html",
        campaign=campaign,
        wins=redact(signed_in_as(request), found.wins),
        filters=filters,
        prizes=_prize_names(campaign.rules),
        statuses=get_args(WinStatus),
        has_answers=any(prize.claim_fields for prize in campaign.rules.all_prizes()),
        later=found.next_after and urlencode({**filters, "after": found.next_after}),
        **await facts_of_wins(worker, found.wins),
    )


def _status_in(text: str) -> WinStatus | None:
    return cast(WinStatus, text) if text in get_args(WinStatus) else None


async def facts_of_wins(worker: Worker, wins: list[Win], campaign_ids: Iterable[str] = ()) -> dict[str, Any]:
    """What the macros of win_parts.html need beside the wins."""
    ids = {*campaign_ids, *(win.campaign for win in wins)}
    campaigns = {id: await worker.call(worker.app.campaigns.get, id) for id in ids}
    fates: dict[str | None, str] = {}  # what became of a drawing's prize that was taken back
    for id, drawing in {
        (win.campaign, win.drawing) for win in wins if win.drawing and win.status in TAKEN_BACK
    }:
        fates |= prize_fates(await worker.call(worker.app.drawings.get, id, drawing))
    return {"campaigns": campaigns, "fates": fates, "as_lines": as_lines}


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
    facts = await facts_of_wins(worker, [win])
    return page(
        request,
        "console/win.html",
        win=redact(principal, win),
        campaign=facts["campaigns"][win.campaign],
        **await _facts_of_code(request, worker, win),
        **facts,
    )


async def _facts_of_code(request: AnyRequest, worker: Worker, win: Win) -> dict[str, Any]:
    """The page and the state of the win's code, if this person may open it."""
    unknown = {"code_page": None, "code_state": None}
    if win.code is None or not signed_in_as(request).may("codes.support"):
        return unknown
    caller = session_caller(request)
    if caller.campaigns is not None:
        caller = replace(
            caller, code_sets=await worker.call(own_sets, worker.app.databases, caller.campaigns)
        )
    try:
        code = await worker.call(locate, worker.app.databases, win.code, caller)
    except UnknownCode:
        return unknown
    history = await worker.call(history_at, worker.app.databases, code.row, None)
    return {"code_page": page_of(request, code), "code_state": history.status.state if history else None}


@get("/console/campaigns/{id:str}/wins/download", **signed_in("wins.read"))
async def download_wins(
    request: AnyRequest,
    worker: ThisWorker,
    id: PathId,
    format: Annotated[SheetFormat, QueryParameter()] = "xlsx",
    bom: Annotated[bool, QueryParameter()] = False,
    answers: Annotated[bool, QueryParameter()] = False,
    prize: Text = "",
    status: Text = "",
) -> Response[bytes]:
    principal = signed_in_as(request)
    return await wins_download(worker, principal, id, format, prize or None, _status_in(status), bom, answers)


@post("/console/wins/{id:str}/fulfil", **signed_in("wins.fulfil"))
async def fulfil(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    form = await trimmed_form_of(request)
    note = form.get("note") or None
    # The service takes a repeat in silence, but whoever is about to post a second parcel must be told.
    if (await worker.call(worker.app.wins.get, id)).status == "fulfilled":
        raise InvalidRequest(
            "This win was fulfilled already, so do not send its prize again. Nothing was changed."
        )
    win = await worker.call(worker.app.wins.fulfil, id, note=note, caller=session_caller(request))
    return _back_to(request, win)


@post("/console/wins/{id:str}/revoke", **signed_in("wins.revoke"))
async def revoke(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    form = await trimmed_form_of(request)
    reason = form.get("reason", "")
    if (await worker.call(worker.app.wins.get, id)).status in TAKEN_BACK:
        raise InvalidRequest("This win was revoked already, or has lapsed. Nothing was changed.")
    caller = session_caller(request)
    win = await worker.call(worker.app.wins.revoke, id, reason, restock="restock" in form, caller=caller)
    return _back_to(request, win)


def _back_to(request: AnyRequest, win: Win) -> Response[bytes]:
    """Return to the page that the form was on, at this win."""
    return redirect(f"{form_page(request) or f'/console/wins/{win.id}'}#{win.id}")


HANDLERS = [show_winners, search_wins, list_wins, show_win, download_wins, fulfil, revoke]
