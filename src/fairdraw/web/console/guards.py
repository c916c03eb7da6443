"""Suspects and the blocklist."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Annotated, cast

from litestar import Response, get, post
from litestar.params import QueryParameter

from fairdraw.api.routes.base import AnyRequest, ThisWorker, worker_of
from fairdraw.errors import InvalidRequest
from fairdraw.guards.blocks import Kind
from fairdraw.web.forms import form_page
from fairdraw.web.pages import redirect
from fairdraw.web.session import form_of, id_in, page, session_caller, signed_in, trimmed

SPANS = {"For an hour": timedelta(hours=1), "For a day": timedelta(days=1), "For 30 days": timedelta(days=30)}

Cursor = Annotated[int | None, QueryParameter()]


@get("/console/guards", **signed_in("blocks.read"))
async def show_guards(request: AnyRequest, suspects: Cursor = None, blocks: Cursor = None) -> Response[bytes]:
    return await _guards_page(request, {}, suspects=suspects, blocks=blocks)


async def _guards_page(
    request: AnyRequest,
    form: Mapping[str, str],
    fault: str = "",
    *,
    suspects: int | None = None,
    blocks: int | None = None,
) -> Response[bytes]:
    worker = worker_of(request)
    found = await worker.call(worker.app.suspects, suspects)
    blocked = await worker.call(worker.app.blocks.among, [(each.kind, each.value) for each in found.suspects])
    listed = await worker.call(worker.app.blocks.list, blocks)
    return page(
        request,
        "console/guards.html",
        status=400 if fault else 200,
        suspects=found,
        blocked=blocked,
        blocks=listed,
        spans=SPANS,
        form=form,
        fault=fault,
    )


@post("/console/guards/block", **signed_in("blocks.change"))
async def block(request: AnyRequest, worker: ThisWorker) -> Response[bytes]:
    form = await form_of(request)
    span = SPANS.get(form.get("span", ""))
    try:
        await worker.call(
            worker.app.blocks.add,
            cast(Kind, form.get("kind", "")),
            id_in(form, "value"),
            reason=trimmed(form.get("reason", "")),
            expires=datetime.now(UTC) + span if span else None,
            caller=session_caller(request),
        )
    except InvalidRequest as error:
        if "exact" in form:  # a button beside its subject, and not the Guards page's own form
            raise
        return await _guards_page(request, form, error.worded_for("console"))
    return redirect(form_page(request) or "/console/guards")


@post("/console/guards/unblock", **signed_in("blocks.change"))
async def unblock(request: AnyRequest, worker: ThisWorker) -> Response[bytes]:
    form = await form_of(request)
    kind = cast(Kind, form.get("kind", ""))
    caller = session_caller(request)
    await worker.call(worker.app.blocks.clear, kind, id_in(form, "value"), caller=caller)
    return redirect(form_page(request) or "/console/guards")


HANDLERS = [show_guards, block, unblock]
