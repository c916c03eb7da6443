"""Routes for a campaign's report, and for the export of redemptions."""

from typing import Annotated

from litestar import Response, Router, get
from litestar.params import QueryParameter

from fairdraw.api.downloads import REPORT_WAIT_S, SHEET_TYPES, redemptions_download, report_download
from fairdraw.api.routes.base import AnyRequest, PathId, ThisWorker, principal_of, route
from fairdraw.files.sheets import SheetFormat
from fairdraw.reports.export import By
from fairdraw.reports.views import Report

Format = Annotated[SheetFormat, QueryParameter()]
Bom = Annotated[bool, QueryParameter(description="Start a CSV file with a BOM, for Excel.")]
OneTable = Annotated[By | None, QueryParameter(description="Only this table.")]


@get("/campaigns/{id:str}/report", **route("reports.read", summary="Show a campaign's report", errors=(404,)))
async def show_report(worker: ThisWorker, id: PathId) -> Report:
    return await worker.call(worker.app.reports.get, id, wait_seconds=REPORT_WAIT_S)


@get(
    "/campaigns/{id:str}/report/export",
    **route("reports.read", summary="Download a report", errors=(404,), file_types=SHEET_TYPES.values()),
)
async def export_report(
    worker: ThisWorker, id: PathId, format: Format = "csv", by: OneTable = None, bom: Bom = False
) -> Response[bytes]:
    return await report_download(worker, id, format, by, bom)


@get(
    "/campaigns/{id:str}/redemptions/export",
    **route(
        "reports.read",
        summary="Download its prizes' redemptions",
        errors=(404,),
        file_types=SHEET_TYPES.values(),
    ),
)
async def export_campaign_redemptions(
    request: AnyRequest, worker: ThisWorker, id: PathId, format: Format = "csv", bom: Bom = False
) -> Response[bytes]:
    return await redemptions_download(worker, principal_of(request), format, bom, campaign_id=id)


@get(
    "/code-sets/{id:str}/redemptions/export",
    **route(
        "reports.read", summary="Download a set's redemptions", errors=(404,), file_types=SHEET_TYPES.values()
    ),
)
async def export_set_redemptions(
    request: AnyRequest, worker: ThisWorker, id: PathId, format: Format = "csv", bom: Bom = False
) -> Response[bytes]:
    return await redemptions_download(worker, principal_of(request), format, bom, set_id=id)


router = Router(
    "/v1",
    tags=["Reports"],
    route_handlers=[show_report, export_report, export_campaign_redemptions, export_set_redemptions],
)
