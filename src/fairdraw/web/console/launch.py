"""The list of campaigns, and one campaign as it runs."""

from functools import partial
from itertools import zip_longest
from typing import Any

from litestar import Response, get, post
from litestar.exceptions import NotFoundException

from fairdraw.api.downloads import audit_download
from fairdraw.api.routes.base import After, AnyRequest, PathId, ThisWorker
from fairdraw.app import Fairdraw
from fairdraw.campaigns.records import load_campaign
from fairdraw.campaigns.sell_out_estimate import run_out_times
from fairdraw.campaigns.service import PAGE_SIZE
from fairdraw.codes.sets import load_sets
from fairdraw.server.live_statistics import read_samples, summarize
from fairdraw.values.times import from_ms
from fairdraw.web.console.charts import chart
from fairdraw.web.pages import redirect
from fairdraw.web.session import page, session_caller, signed_in, signed_in_as, start_page


@get(["/console", "/console/campaigns"], **signed_in("pages.sign_in"))
async def list_campaigns(request: AnyRequest, worker: ThisWorker, after: After = "") -> Response[bytes]:
    principal = signed_in_as(request)
    if not principal.may("campaigns.read"):
        return redirect(start_page(principal))
    campaigns = await worker.call(worker.app.campaigns.list, after, caller=principal.caller())
    later = campaigns[-1].id if len(campaigns) == PAGE_SIZE else None
    down = [name for name, storage in worker.app.databases.others.items() if storage.suspended]
    # Someone with a limit can create only a campaign that it names.
    has_free_id = principal.campaigns is None or {*principal.campaigns} - {each.id for each in campaigns}
    may_create = principal.may("campaigns.change") and has_free_id
    return page(
        request, "console/campaigns.html", campaigns=campaigns, later=later, down=down, may_create=may_create
    )


@get("/console/campaigns/{id:str}", **signed_in("campaigns.read"))
async def show_launch(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    return page(request, "console/launch.html", **await worker.call(_figures, worker.app, id))


@get("/console/campaigns/{id:str}/live", **signed_in("campaigns.read"))
async def show_live(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    return page(request, "console/live.html", **await worker.call(_figures, worker.app, id))


def _figures(app: Fairdraw, campaign_id: str) -> dict[str, Any]:
    campaign = app.campaigns.get(campaign_id)
    storage = app.databases.of_campaign(campaign_id)
    samples = app.storage.read(lambda tx: read_samples(tx, campaign_id))
    prizes = zip(campaign.rules.prizes, campaign.prizes, strict=True)
    codes_left = {rule.code_set: prize.codes_left for rule, prize in prizes if rule.code_set}
    sets = list(storage.read(lambda tx: load_sets(tx, codes_left, lock=False)).values())
    depths = (app.pool.depths(sets) if app.pool else None) or []
    summary = summarize(samples)
    rates = {"draws": [s.answers_per_s for s in samples]}
    # The statistics count a consolation as a win, so with one, that line would only hide the other.
    if not any(prize.consolation for prize in campaign.rules.prizes):
        rates["wins"] = [s.wins_per_s for s in samples]
    run_out = {}
    if not summary.has_stopped:
        run_out = storage.read(partial(run_out_times, campaign, summary.sustained_per_s))
    stored, clock_ms = storage.read(lambda tx: (load_campaign(tx, campaign_id, lock=False), tx.now_ms()))
    return {
        "campaign": campaign,
        "zone": campaign.rules.zone,
        "now": from_ms(stored.time_at(clock_ms)),
        "counted_draws": stored.draws.total,  # blocked players' draws use up no limit
        "rate": summary.answers_per_s,
        "p99_ms": summary.p99_ms,
        "rates": chart(rates),
        "latencies": chart({"median": [s.p50_ms for s in samples], "p99": [s.p99_ms for s in samples]}),
        "refusals": summary.refusals,
        "run_out": run_out,
        "sets": list(zip_longest(sets, depths)),
        "codes_left": codes_left,
        "has_pool": app.pool is not None,
    }


@post("/console/campaigns/{id:str}/state/{verb:str}", **signed_in("campaigns.change"))
async def change_state(request: AnyRequest, worker: ThisWorker, id: PathId, verb: PathId) -> Response[bytes]:
    campaigns = worker.app.campaigns
    change = {"pause": campaigns.pause, "resume": campaigns.resume, "close": campaigns.close}.get(verb)
    if change is None:
        raise NotFoundException
    campaign = await worker.call(change, id, caller=session_caller(request))
    return redirect(f"/console/campaigns/{campaign.id}")


@get("/console/campaigns/{id:str}/audit", **signed_in("audit.read"))
async def download_audit(worker: ThisWorker, id: PathId) -> Response[bytes]:
    return await audit_download(worker, id)


HANDLERS = [list_campaigns, show_launch, show_live, change_state, download_audit]
