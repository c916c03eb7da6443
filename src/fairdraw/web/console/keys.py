"""API keys."""

from collections.abc import Mapping
from datetime import UTC, datetime

from litestar import Response, get, post

from fairdraw.access.keys import NewKey
from fairdraw.api.routes.base import AnyRequest, PathId, ThisWorker, worker_of
from fairdraw.errors import InvalidRequest
from fairdraw.values.times import parse_instant
from fairdraw.web.console.access_form import ROLE_SUMMARIES, faults_of, ids_in, role_in, unknown_campaigns
from fairdraw.web.pages import redirect
from fairdraw.web.session import page, session_caller, signed_in, trimmed_form_of

_BLANK = {"role": "read"}


@get("/console/keys", **signed_in("keys.manage"))
async def list_keys(request: AnyRequest) -> Response[bytes]:
    return await _keys_page(request, _BLANK, {})


@post("/console/keys", **signed_in("keys.manage"))
async def create_key(request: AnyRequest, worker: ThisWorker) -> Response[bytes]:
    form = await trimmed_form_of(request)
    try:
        made = await worker.call(
            worker.app.keys.create,
            role_in(form),
            form.get("name", ""),
            ids_in(form, "code_sets"),
            campaigns=ids_in(form, "campaigns"),
            expires=_expiry_in(form),
            caller=session_caller(request),
        )
    except InvalidRequest as error:
        return await _keys_page(request, form, faults_of(error))
    return await _keys_page(request, _BLANK, {}, made)


@post("/console/keys/{id:str}/revoke", **signed_in("keys.manage"))
async def revoke_key(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    await worker.call(worker.app.keys.revoke, id, caller=session_caller(request))
    return redirect("/console/keys")


def _expiry_in(form: Mapping[str, str]) -> datetime | None:
    if not form.get("expires"):
        return None
    try:
        return parse_instant(form["expires"], UTC, end=True)
    except ValueError as error:
        raise InvalidRequest(str(error), field="expires") from None


async def _keys_page(
    request: AnyRequest, form: Mapping[str, str], faults: Mapping[str, str], made: NewKey | None = None
) -> Response[bytes]:
    worker = worker_of(request)
    keys = [key for key in reversed(await worker.call(worker.app.keys.list)) if not key.revoked]
    return page(
        request,
        "console/keys.html",
        status=400 if faults else 200,
        keys=keys,
        unknown=await unknown_campaigns(request, (key.campaigns for key in keys)),
        made=made,
        roles=ROLE_SUMMARIES,
        form=form,
        faults=faults,
    )


HANDLERS = [list_keys, create_key, revoke_key]
