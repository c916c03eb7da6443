"""Before launch: export, copy or rehearse a campaign, and play and delete a rehearsal."""

import secrets
from functools import partial
from hashlib import sha256
from typing import Annotated, Any
from urllib.parse import urlencode

from litestar import Response, get, post
from litestar.params import QueryParameter

from fairdraw.access.limits import REHEARSAL_SUFFIX
from fairdraw.access.tokens import sign_test_token
from fairdraw.api.downloads import campaign_file_download, long_job
from fairdraw.api.routes.base import AnyRequest, PathId, ThisWorker, answer_of, worker_of
from fairdraw.campaigns.records import rehearsal_of
from fairdraw.campaigns.views import CampaignView
from fairdraw.codes.issue import Issued, issue_request
from fairdraw.draws.grants import Grant, grant_request
from fairdraw.errors import Forbidden, InvalidDocument, InvalidRequest, NotFound
from fairdraw.rules.prizes import segments_of
from fairdraw.server.worker import Worker
from fairdraw.values.fields import ID_PATTERN
from fairdraw.values.times import from_ms
from fairdraw.web.console.own_words import own_words
from fairdraw.web.pages import redirect
from fairdraw.web.session import page, session_caller, signed_in, signed_in_as, trimmed_form_of

CHANCES = 10
PLAYERS_MAX = 999
LENGTHS = {15: "15 minutes", 60: "An hour", 1_440: "A day", 10_080: "A week"}  # by minutes

Player = Annotated[int, QueryParameter(ge=1, le=PLAYERS_MAX)]
Segment = Annotated[str, QueryParameter(max_length=64)]


async def note_rehearsal(request: AnyRequest) -> None:
    """Run before each page of the console, so that one about a rehearsal, or its wins or sets, is marked."""
    path = request.scope["path_template"]
    named = request.path_params.get("id", "")
    if request.scope.get("auth") is None or not ("{id}" in path and path.startswith("/console/")):
        return
    kind = path.split("/")[2]
    if kind == "wins":
        named = named.rpartition(".")[0]
    if kind in ("campaigns", "wins", "code-sets") and ID_PATTERN.fullmatch(named):
        worker = worker_of(request)
        request.state.rehearsal = await worker.call(
            worker.app.storage.read, lambda tx: rehearsal_of(tx, named, is_set=kind == "code-sets")
        )


@get("/console/campaigns/{id:str}/rehearsal", **signed_in("campaigns.read"))
async def show_rehearsal(
    request: AnyRequest, worker: ThisWorker, id: PathId, player: Player = 1, segment: Segment = ""
) -> Response[bytes]:
    campaign = await worker.call(worker.app.campaigns.get, id)
    if campaign.rehearsal:
        return await _try_page(request, campaign, player, segment)
    return await _copy_page(request, campaign)


def _rehearsal_id(campaign_id: str) -> str:
    usual = campaign_id + REHEARSAL_SUFFIX
    if ID_PATTERN.fullmatch(usual):
        return usual
    # Too long. A shortened id must not end in the suffix, or a limit to another campaign could cover it.
    return f"{campaign_id[:50]}-test-{sha256(campaign_id.encode()).hexdigest()[:8]}"


async def _copy_page(request: AnyRequest, campaign: CampaignView, **shown: Any) -> Response[bytes]:
    worker = worker_of(request)
    try:
        existing = await worker.call(worker.app.campaigns.get, _rehearsal_id(campaign.id))
    except NotFound:
        existing = None
    minutes = "60" if campaign.drawings else "10080"
    values: dict[str, Any] = {"form": {"minutes": minutes}, "faults": {}, "copied": None, "refusal": None}
    lengths = [(str(each), words) for each, words in LENGTHS.items()]
    return page(
        request, "console/copy.html", campaign=campaign, existing=existing, lengths=lengths, **values | shown
    )


async def _try_page(
    request: AnyRequest, campaign: CampaignView, player: int, segment: str, code: str | None = None
) -> Response[bytes]:
    worker = worker_of(request)
    segments = segments_of(campaign.rules.prizes)
    if segment not in segments:
        segment = ""
    token = None
    secret = await worker.test_secret_of(campaign.id)
    if secret and signed_in_as(request).may("campaigns.change"):
        token = sign_test_token(secret, _user_id(player), campaign.id, segment or None)
    own = await worker.call(worker.app.player, campaign.id, _user_id(player))
    return page(
        request,
        "console/rehearsal.html",
        campaign=campaign,
        player=player,
        players_max=PLAYERS_MAX,
        segment=segment,
        segments=segments,
        token=token,
        own=own,
        chances=CHANCES,
        has_relays=bool(worker.app.drawings.relays),
        code=code,
    )


def _user_id(player: int) -> str:
    return f"test-player-{player}"


@get("/console/campaigns/{id:str}/file", **signed_in("campaigns.read"))
async def download_file(worker: ThisWorker, id: PathId) -> Response[bytes]:
    return await campaign_file_download(worker, id)


@post("/console/campaigns/{id:str}/rehearsal", **signed_in("campaigns.change"))
async def rehearse(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    chosen = (await trimmed_form_of(request)).get("minutes")
    minutes = next((each for each in LENGTHS if str(each) == chosen), max(LENGTHS))
    now_ms = await worker.call(worker.app.storage.read, lambda tx: tx.now_ms())
    ends = from_ms((now_ms // 60_000 + 1 + minutes) * 60_000)
    new_id = _rehearsal_id(id)
    campaigns = worker.app.campaigns
    try:
        await worker.call(
            campaigns.copy, id, new_id, ends=ends, rehearsal=True, caller=session_caller(request)
        )
    except InvalidDocument as refusal:
        campaign = await worker.call(campaigns.get, id)
        return await _copy_page(request, campaign, status=400, refusal=own_words(refusal.faults[0].message))
    except Forbidden as refusal:
        campaign = await worker.call(campaigns.get, id)
        cause = f"this campaign's id is too long for the usual name, and {refusal.cause}"
        return await _copy_page(request, campaign, status=403, refusal=cause)
    return redirect(f"/console/campaigns/{new_id}/rehearsal")


@post("/console/campaigns/{id:str}/copy", **signed_in("campaigns.change"))
async def copy(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    form = await trimmed_form_of(request)
    campaigns = worker.app.campaigns
    campaign = await worker.call(campaigns.get, id)
    dates = {name: form.get(name) or None for name in ("starts", "ends")}
    try:
        copied = await worker.call(
            campaigns.copy,
            id,
            form.get("new_id", ""),
            starts=dates["starts"],
            ends=dates["ends"],
            caller=session_caller(request),
        )
    except InvalidDocument as refusal:
        faults = {
            fault.field if fault.field in ("new_id", *dates) else "": own_words(fault.message)
            for fault in refusal.faults
        }
        return await _copy_page(request, campaign, status=400, form=form, faults=faults)
    except Forbidden as refusal:
        return await _copy_page(request, campaign, status=403, form=form, faults={"new_id": refusal.cause})
    return await _copy_page(request, campaign, copied=copied)


async def _rehearsal(worker: Worker, campaign_id: str) -> CampaignView:
    campaign = await worker.call(worker.app.campaigns.get, campaign_id)
    if not campaign.rehearsal:
        raise InvalidRequest("This is a real campaign. Only a rehearsal has test players.")
    return campaign


@post("/console/campaigns/{id:str}/test-chances", **signed_in("campaigns.change"))
async def give_chances(
    request: AnyRequest, worker: ThisWorker, id: PathId, player: Player = 1, segment: Segment = ""
) -> Response[bytes]:
    await _rehearsal(worker, id)
    reference = f"test {secrets.token_hex(8)}"
    grant = grant_request(session_caller(request), id, _user_id(player), reference, CHANCES, None)
    await answer_of(worker.home.batcher.submit(worker.app.commit_grants, grant), Grant)
    query = urlencode({"player": player, "segment": segment})
    return redirect(f"/console/campaigns/{id}/rehearsal?{query}")


@post("/console/campaigns/{id:str}/test-code", **signed_in("campaigns.change"))
async def give_code(
    request: AnyRequest, worker: ThisWorker, id: PathId, player: Player = 1, segment: Segment = ""
) -> Response[bytes]:
    campaign = await _rehearsal(worker, id)
    set_id = (await trimmed_form_of(request)).get("code_set", "")
    if set_id not in (exchange.code_set for exchange in campaign.rules.exchanges):
        raise InvalidRequest("This rehearsal no longer takes those codes. Go back, and reload the page.")
    issue = issue_request(set_id, 1, _user_id(player), session_caller(request))
    issued = await answer_of(worker.home.issues.ask(issue), Issued)
    return await _try_page(request, campaign, player, segment, code=issued.codes[0])


@post("/console/campaigns/{id:str}/delete", **signed_in("campaigns.change"))
async def delete(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    await long_job(partial(worker.app.campaigns.delete, id, caller=session_caller(request)))
    original = id.removesuffix(REHEARSAL_SUFFIX)
    if original != id and signed_in_as(request).covers(original) and await worker.find_campaign(original):
        return redirect(f"/console/campaigns/{original}/rehearsal")
    return redirect("/console/campaigns")


HANDLERS = [show_rehearsal, download_file, rehearse, copy, give_chances, give_code, delete]
