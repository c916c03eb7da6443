"""Code sets: creating, filling and downloading them."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from litestar import Response, get, post
from litestar.params import QueryParameter
from msgspec.structs import replace

from fairdraw.api.downloads import SHEET_TYPES, download, long_job
from fairdraw.api.routes.base import After, AnyRequest, PathId, ThisWorker, body_within, worker_of
from fairdraw.codes.inventory import CodeSetView
from fairdraw.codes.service import PAGE_SIZE
from fairdraw.codes.sets import DATES, latest_redating
from fairdraw.errors import FairdrawError, InvalidDocument, InvalidRequest, UnknownCode
from fairdraw.files.sheets import SheetFormat
from fairdraw.web.pages import redirect
from fairdraw.web.session import form_of, page, session_caller, signed_in

GENERATE_MAX = 500_000
UPLOAD_BYTES_MAX = 20_000_000

_SET_FIELDS = ("id", "source", "length", "uses", "valid_from", "expires", "timezone")
_TEXT_OPTIONS = ("column", "encoding", "date_order")
_SWITCHES = ("issued", "no_header", "pad_zeros", "mixed_lengths", "dry_run")


@get("/console/code-sets", **signed_in("code_sets.read"))
async def list_sets(request: AnyRequest, after: After = "") -> Response[bytes]:
    return await _sets_page(request, after, {}, {})


@post("/console/code-sets", **signed_in("code_sets.change"))
async def create_set(request: AnyRequest, worker: ThisWorker) -> Response[bytes]:
    form = await form_of(request)
    caller = session_caller(request)
    table: dict[str, Any] = {name: form.get(name, "").strip() or None for name in _SET_FIELDS}
    table["check_digit"] = "check_digit" in form or None
    try:
        view = await worker.call(worker.app.code_sets.declare, table, only_new=True, caller=caller)
    except InvalidDocument as error:
        return await _sets_page(request, "", form, dict(error.faults))
    return redirect(f"/console/code-sets/{view.id}")


async def _sets_page(
    request: AnyRequest, after: str, form: dict[str, str], faults: dict[str, str]
) -> Response[bytes]:
    worker = worker_of(request)
    sets = await worker.call(worker.app.code_sets.list, after)
    later = sets[-1].id if len(sets) == PAGE_SIZE else None
    return page(
        request,
        "console/code_sets.html",
        status=400 if faults else 200,
        sets=sets,
        later=later,
        form=form,
        faults=faults,
    )


@get("/console/code-sets/{id:str}", **signed_in("code_sets.read"))
async def show_set(
    request: AnyRequest,
    worker: ThisWorker,
    id: PathId,
    stored: Annotated[int, QueryParameter()] = 0,
    redated: Annotated[bool, QueryParameter()] = False,
) -> Response[bytes]:
    view = await worker.call(worker.app.code_sets.get, id)
    if redated:
        recent = await worker.call(worker.app.actions)
        view = replace(view, changes=latest_redating(view.id, recent.actions))
    return _set_page(request, view, {}, {}, stored)


@post("/console/code-sets/{id:str}", **signed_in("code_sets.change"))
async def change_dates(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    form = await form_of(request)
    sets = worker.app.code_sets
    view = await worker.call(sets.get, id)  # so that this creates none
    dates = {name: form.get(name, "").strip() or None for name in DATES}
    try:
        changed = await worker.call(sets.declare, {"id": id, **dates}, caller=session_caller(request))
    except InvalidDocument as error:
        return _set_page(request, view, form, dict(error.faults))
    if changed.changes:
        return redirect(f"/console/code-sets/{view.id}?redated=1")
    return redirect(f"/console/code-sets/{view.id}")


def _set_page(
    request: AnyRequest, view: CodeSetView, form: dict[str, str], faults: dict[str, str], stored: int = 0
) -> Response[bytes]:
    return page(
        request,
        "console/code_set.html",
        status=400 if faults else 200,
        set=view,
        form=form,
        faults=faults,
        stored=stored,
        generate_max=GENERATE_MAX,
        upload_max=UPLOAD_BYTES_MAX,
    )


@post("/console/code-sets/{id:str}/generate", **signed_in("code_sets.change"))
async def generate(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    count = (await form_of(request)).get("count", "").strip()
    if not (count.isdecimal() and len(count) < 10 and 0 < int(count) <= GENERATE_MAX):
        raise InvalidRequest(f"Ask for 1 to {GENERATE_MAX:,} codes. For more, use `fairdraw codes generate`.")
    sets = worker.app.code_sets
    caller = session_caller(request)
    stored = await long_job(lambda: sum(sets.generate_in_chunks(id, int(count), caller=caller)))
    return redirect(f"/console/code-sets/{id}?stored={stored}")


@post("/console/code-sets/{id:str}/upload", **signed_in("code_sets.change"))
async def upload(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    """Import the file in the body. It is sent once to be previewed and again to be stored, so none is kept here."""
    content = await body_within(request, UPLOAD_BYTES_MAX)
    query = request.query_params
    options: dict[str, Any] = {name: query.get(name) or None for name in _TEXT_OPTIONS}
    options |= {name: name in query for name in _SWITCHES}
    sets = worker.app.code_sets
    caller = session_caller(request)

    def work() -> dict[str, Any]:
        with tempfile.TemporaryDirectory(prefix="fairdraw-") as folder:
            path = Path(folder, "upload")
            path.write_bytes(content)
            try:
                return {
                    "report": sets.import_file(id, path, caller=caller, way_in="console", **options),
                    "faults": [],
                }
            except InvalidDocument as error:
                return {"report": None, "faults": [": ".join(filter(None, fault)) for fault in error.faults]}
            except FairdrawError as error:
                return {"report": None, "faults": [error.worded_for("console")]}

    return page(request, "console/upload.html", dry_run=options["dry_run"], **await long_job(work))


@get("/console/code-sets/{id:str}/download", **signed_in("code_sets.export"))
async def download_codes(
    request: AnyRequest,
    worker: ThisWorker,
    id: PathId,
    format: Annotated[SheetFormat, QueryParameter()] = "csv",
) -> Response[bytes]:
    view = await worker.call(worker.app.code_sets.get, id)
    export = partial(worker.app.code_sets.export, id, caller=session_caller(request))
    return await download(f"{view.id}.{format}", SHEET_TYPES[format], export)


@post("/console/code-sets/{id:str}/void", **signed_in("code_sets.change"))
async def void_set(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    view = await worker.call(worker.app.code_sets.void, id, caller=session_caller(request))
    return redirect(f"/console/code-sets/{view.id}")


@post("/console/code", **signed_in("codes.support"))
async def look_up(request: AnyRequest, worker: ThisWorker) -> Response[bytes]:
    """Show a code's history; with `void`, void it first. The code is posted, so that the browser keeps no copy."""
    form = await form_of(request)
    code = form.get("code", "")
    codes = worker.app.codes
    if "void" in form:
        reason = form.get("reason", "").strip() or None
        await worker.call(codes.void, code, reason=reason, caller=session_caller(request))
    try:
        return page(request, "console/code.html", history=await worker.call(codes.history, code))
    except UnknownCode:
        return page(request, "console/code.html", status=404, history=None)


HANDLERS = [
    list_sets,
    create_set,
    show_set,
    change_dates,
    generate,
    upload,
    download_codes,
    void_set,
    look_up,
]
