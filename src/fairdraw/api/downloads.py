"""Large answers. They are built in a file, so that a failure is a refusal and never half a download."""

import asyncio
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

from litestar import Response

from fairdraw.access.permissions import Principal, authorize
from fairdraw.audit.export import require_closed
from fairdraw.drawings.picking import require_sealed
from fairdraw.errors import Busy
from fairdraw.files.sheets import TEST_MARK, SheetFormat
from fairdraw.reports.export import By, write_report
from fairdraw.server.http.asgi import FILE_HEADER, HEAD_ONLY
from fairdraw.server.worker import Worker
from fairdraw.storage.win_rows import WinStatus

T = TypeVar("T")

SHEET_TYPES = {
    "csv": "text/csv",
    "jsonl": "application/jsonl",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
GZIP_TYPE = "application/gzip"
JSON_TYPE = "application/json"
BUILDS_MAX = 2
REPORT_WAIT_S = 1  # then a report answers that it is still counting
# The server opens the file at once, and can go on reading it after it is removed.
KEPT_S = 10

_builds = threading.BoundedSemaphore(BUILDS_MAX)


@contextmanager
def long_job_slot() -> Iterator[None]:
    """Hold one of the few places for long jobs, or refuse at once."""
    if not _builds.acquire(blocking=False):
        raise Busy("other downloads or uploads are under way; retry shortly")
    try:
        yield
    finally:
        _builds.release()


async def long_job(work: Callable[[], T]) -> T:
    """Run work that may take minutes, apart from the threads that serve quick calls."""
    with long_job_slot():
        return await asyncio.to_thread(work)


async def download(name: str, media_type: str, write: Callable[[Path], object]) -> Response[bytes]:
    """Answer with the file that `write` makes; a HEAD makes none."""
    return attachment(name, media_type, None if HEAD_ONLY.get() else await _build(name, write))


def attachment(name: str, media_type: str, path: Path | None) -> Response[bytes]:
    """Answer with a file, which a HEAD need not have. `name` is made of ids, so it is safe in a header."""
    headers = {FILE_HEADER: str(path or ""), "content-disposition": f'attachment; filename="{name}"'}
    return Response(b"", media_type=media_type, headers=headers)


async def _build(name: str, write: Callable[[Path], object]) -> Path:
    folder = tempfile.TemporaryDirectory(prefix="fairdraw-", ignore_cleanup_errors=True)
    path = Path(folder.name, name)
    try:
        await long_job(lambda: write(path))
    finally:
        asyncio.get_running_loop().call_later(KEPT_S, folder.cleanup)
    return path


def _file_name(name: str, ending: str, rehearsal: bool) -> str:
    return f"{TEST_MARK}-{name}.{ending}" if rehearsal else f"{name}.{ending}"


async def wins_download(
    worker: Worker,
    principal: Principal,
    id: str,
    format: SheetFormat,
    prize: str | None,
    status: WinStatus | None,
    bom: bool,
    answers: bool,
) -> Response[bytes]:
    if answers:
        authorize(principal, "claims.read")
    campaign = await worker.call(worker.app.campaigns.get, id)
    if HEAD_ONLY.get():  # no export will run, to refuse an unknown prize
        await worker.call(worker.app.wins.page, id, prize=prize, size=1)
    export = partial(
        worker.app.export_wins,
        id,
        prize=prize,
        status=status,
        bom=bom,
        with_codes=principal.may("codes.see"),
        with_answers=answers,
        caller=principal.caller(),
    )
    name = _file_name(f"{campaign.id}-wins", format, campaign.rehearsal)
    return await download(name, SHEET_TYPES[format], export)


async def report_download(
    worker: Worker, id: str, format: SheetFormat, by: By | None, bom: bool
) -> Response[bytes]:
    report = await worker.call(worker.app.reports.get, id, wait_seconds=REPORT_WAIT_S)
    name = f"{report.campaign}-report-by-{by}" if by else f"{report.campaign}-report"
    write = partial(write_report, report, format=format, by=by, bom=bom)
    return await download(_file_name(name, format, report.rehearsal), SHEET_TYPES[format], write)


async def redemptions_download(
    worker: Worker,
    principal: Principal,
    format: SheetFormat,
    bom: bool,
    *,
    campaign_id: str | None = None,
    set_id: str | None = None,
) -> Response[bytes]:
    if set_id is None:
        campaign = await worker.call(worker.app.campaigns.get, campaign_id or "")
        name = _file_name(f"{campaign.id}-redemptions", format, campaign.rehearsal)
    else:
        code_set = await worker.call(worker.app.code_sets.get, set_id)
        name = _file_name(f"{code_set.id}-redemptions", format, code_set.rehearsal is not None)
    export = partial(
        worker.app.reports.export_redemptions,
        campaign_id=campaign_id,
        set_id=set_id,
        bom=bom,
        with_codes=principal.may("codes.see"),
        with_people=principal.may("wins.read"),  # whose lists show each user_id too
        caller=principal.caller(),
    )
    return await download(name, SHEET_TYPES[format], export)


async def player_download(worker: Worker, principal: Principal, user_id: str) -> Response[bytes]:
    export = partial(
        worker.app.export_player,
        user_id,
        with_codes=principal.may("codes.see"),
        with_answers=principal.may("claims.read"),
        caller=principal.caller(),
    )
    return await download("player.json", JSON_TYPE, export)


async def audit_download(worker: Worker, id: str) -> Response[bytes]:
    campaign = await worker.call(worker.app.campaigns.get, id)
    if HEAD_ONLY.get():  # no export will run, to refuse it
        require_closed(campaign.id, campaign.state)
    name = _file_name(f"{campaign.id}-audit", "jsonl.gz", campaign.rehearsal)
    return await download(name, GZIP_TYPE, lambda path: worker.app.export_audit(id, path))


async def proof_download(worker: Worker, id: str, drawing_id: str) -> Response[bytes]:
    drawings = worker.app.drawings
    stored = await worker.call(drawings.load, id, drawing_id)
    require_sealed(stored)
    name = f"{stored.campaign.id}-{stored.drawing.id}-proof.jsonl.gz"
    return await download(name, GZIP_TYPE, partial(drawings.export, id, drawing_id))


async def campaign_file_download(worker: Worker, id: str) -> Response[bytes]:
    text = await worker.call(worker.app.campaigns.export, id)
    ending = "json" if text.startswith("{") else "toml"
    headers = {"content-disposition": f'attachment; filename="{id}.{ending}"'}
    return Response(text.encode(), media_type=f"application/{ending}", headers=headers)
