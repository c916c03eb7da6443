"""A campaign's report, and the downloads that go with it."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

from litestar import Response, get
from litestar.params import QueryParameter

from fairdraw.api.downloads import REPORT_WAIT_S, redemptions_download, report_download
from fairdraw.api.routes.base import AnyRequest, PathId, ThisWorker
from fairdraw.errors import StillCounting
from fairdraw.files.sheets import SheetFormat
from fairdraw.reports.export import By
from fairdraw.reports.views import Report
from fairdraw.web.console.charts import Chart, bars
from fairdraw.web.session import page, signed_in, signed_in_as

RELOAD_S = 2  # while it is still counting
DAYS_SHOWN_MAX = 400
TILLS_SHOWN_MAX = 200

Format = Annotated[SheetFormat, QueryParameter()]
Bom = Annotated[bool, QueryParameter()]


class Column(NamedTuple):
    name: str
    label: str
    needs: str  # it is shown once this total is above zero
    is_headline: bool = False


_COLUMNS = (
    Column("players", "Players", "draws", is_headline=True),
    Column("new_players", "New players", "draws"),
    Column("draws", "Draws", "draws", is_headline=True),
    Column("blocked", "Blocked", "blocked"),
    Column("wins", "Wins", "wins", is_headline=True),
    Column("revoked", "Revoked", "revoked"),
    Column("lapsed", "Lapsed", "lapsed"),
    Column("cost", "Cost", "cost", is_headline=True),
    Column("codes_issued", "Codes issued", "codes_issued", is_headline=True),
    Column("redemptions", "Redemptions", "codes_issued", is_headline=True),
    Column("rolled_back", "Rolled back", "rolled_back"),
)
_CHARTS = {
    "Draws and players": ("draws", "players"),
    "Wins": ("wins",),
    "Codes": ("codes_issued", "redemptions"),
    "Cost": ("cost",),
}


@get("/console/campaigns/{id:str}/report", **signed_in("reports.read"))
async def show_report(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    campaign = await worker.call(worker.app.campaigns.get, id)
    try:
        report = await worker.call(worker.app.reports.get, id, wait_seconds=REPORT_WAIT_S)
    except StillCounting as counting:
        answer = page(
            request, "console/report.html", campaign=campaign, report=None, percent=counting.facts["percent"]
        )
        answer.headers["refresh"] = str(RELOAD_S)
        return answer
    columns = [column for column in _COLUMNS if float(getattr(report.totals, column.needs))]
    return page(
        request,
        "console/report.html",
        campaign=campaign,
        report=report,
        columns=columns,
        days=report.days[-DAYS_SHOWN_MAX:],
        tills=report.tills[:TILLS_SHOWN_MAX],
        charts=dict(_charts(report, columns)),
    )


def _charts(report: Report, columns: list[Column]) -> Iterator[tuple[str, Chart]]:
    days = report.days[-DAYS_SHOWN_MAX:]
    labels = {column.name: column.label for column in columns}
    for title, names in _CHARTS.items():
        if names[0] in labels:
            yield title, bars({labels[name]: [float(getattr(day, name)) for day in days] for name in names})
    by_currency = zip(*map(report.discounts_of, days), strict=True)
    for currency, amounts in zip(report.currencies, by_currency, strict=True):
        yield f"Discounts, {currency or 'no currency'}", bars({"Discounts": list(map(float, amounts))})


@get("/console/campaigns/{id:str}/report/download", **signed_in("reports.read"))
async def download_report(
    worker: ThisWorker,
    id: PathId,
    format: Format = "xlsx",
    by: Annotated[By | None, QueryParameter()] = None,
    bom: Bom = False,
) -> Response[bytes]:
    return await report_download(worker, id, format, by, bom)


@get("/console/campaigns/{id:str}/redemptions/download", **signed_in("reports.read"))
async def download_campaign_redemptions(
    request: AnyRequest, worker: ThisWorker, id: PathId, format: Format = "xlsx", bom: Bom = False
) -> Response[bytes]:
    return await redemptions_download(worker, signed_in_as(request), format, bom, campaign_id=id)


@get("/console/code-sets/{id:str}/redemptions/download", **signed_in("reports.read"))
async def download_set_redemptions(
    request: AnyRequest, worker: ThisWorker, id: PathId, format: Format = "xlsx", bom: Bom = False
) -> Response[bytes]:
    return await redemptions_download(worker, signed_in_as(request), format, bom, set_id=id)


HANDLERS = [show_report, download_report, download_campaign_redemptions, download_set_redemptions]
