"""Uploading a file. It is sent for each preview and again to be stored, so none is kept here."""

import asyncio
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from litestar import Response, post

from fairdraw.api.downloads import long_job_slot
from fairdraw.api.routes.base import AnyRequest, PathId, ThisWorker, body_within
from fairdraw.errors import FairdrawError, InvalidDocument, InvalidRequest
from fairdraw.files.importing.progress import Preview
from fairdraw.web.console.typed_numbers import plain_number
from fairdraw.web.console.upload_choices import CHOICES_BYTES_MAX, Choices, decode_choices, lay_out
from fairdraw.web.session import page, session_caller, signed_in

UPLOAD_BYTES_MAX = 20_000_000

LINES_MAX = 2_000_000


class Importer(NamedTuple):
    """One kind of upload. Its calls take the file's path, and then its options."""

    preview: Callable[..., Preview[Any]]
    store: Callable[..., object]
    template: str  # of the preview; it extends upload.html
    texts: tuple[str, ...]  # the fields of its form that other uploads lack
    switches: tuple[str, ...]


@post("/console/code-sets/{id:str}/upload", **signed_in("code_sets.change"))
async def upload(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    sets = worker.app.code_sets
    importer = Importer(
        preview=partial(sets.preview_import, id, caller=session_caller(request)),
        store=partial(sets.import_file, id),
        template="console/upload_codes.html",
        texts=("date_order",),
        switches=("issued", "pad_zeros", "mixed_lengths"),
    )

    def offers_issued() -> bool:
        return "issued" not in request.query_params and sets.get(id).source != "partner"

    return await take_upload(request, importer, offers_issued=offers_issued)


async def take_upload(request: AnyRequest, importer: Importer, **values: Any) -> Response[bytes]:
    """Store the file in the body, or with `dry_run`, preview it with `values`. Answers with a part of a page."""
    with long_job_slot():  # before the body is read, so that only a few files are ever in memory
        choices, content = await _choices_and_file(request)
        return await asyncio.to_thread(_import, request, importer, choices, content, values)


def _import(
    request: AnyRequest, importer: Importer, choices: Choices, content: memoryview, values: dict[str, Any]
) -> Response[bytes]:
    query = request.query_params
    options: dict[str, Any] = {"way_in": "console", "lines_max": LINES_MAX, **choices.as_options()}
    options |= {
        name: query.get(name) or None for name in ("column", "encoding", "separator", *importer.texts)
    }
    if options.get("tickets"):
        options["tickets"] = plain_number(options["tickets"])
    options |= {name: name in query for name in ("no_header", *importer.switches)}
    with tempfile.TemporaryDirectory(prefix="fairdraw-") as folder:
        path = Path(folder, "upload")
        path.write_bytes(content)
        try:
            if "dry_run" in query:
                shown = lay_out(importer.preview(path, **options), choices)
                return page(request, importer.template, **values, **shown)
            report = importer.store(path, caller=session_caller(request), **options)
            return page(request, "console/upload_result.html", report=report, faults=[])
        except InvalidDocument as error:
            faults = [": ".join(filter(None, fault)) for fault in error.faults]
        except FairdrawError as error:
            faults = [error.worded_for("console")]
    return page(request, "console/upload_result.html", report=None, faults=faults)


async def _choices_and_file(request: AnyRequest) -> tuple[Choices, memoryview]:
    """Split the body, which starts with as many bytes of choices as `X-Choices-Length` says.

    Choices quote the file and may be many, so a URL, which is short and gets logged, is no place for them.
    """
    stated = request.headers.get("x-choices-length", "0")
    if not (stated.isdecimal() and len(stated) < 10 and int(stated) <= CHOICES_BYTES_MAX):
        raise InvalidRequest("These choices are too many to send. Mend the file, and choose it again.")
    length = int(stated)
    body = memoryview(await body_within(request, length + UPLOAD_BYTES_MAX))
    return decode_choices(bytes(body[:length])), body[length:]


HANDLERS = [upload]
