"""API keys, and what was done with them."""

from typing import cast, get_args

from litestar import Response, get, post

from fairdraw.access.keys import NewKey
from fairdraw.access.permissions import Role
from fairdraw.api.routes.base import AnyRequest, Before, PathId, ThisWorker, worker_of
from fairdraw.web.pages import redirect
from fairdraw.web.session import form_of, page, session_caller, signed_in


@get("/console/keys", **signed_in("keys.manage"))
async def list_keys(request: AnyRequest, before: Before = None) -> Response[bytes]:
    return await _keys_page(request, None, before)


@post("/console/keys", **signed_in("keys.manage"))
async def create_key(request: AnyRequest, worker: ThisWorker) -> Response[bytes]:
    form = await form_of(request)
    role = cast(Role, form.get("role", ""))
    name = form.get("name", "").strip()
    sets = form.get("code_sets", "").replace(",", " ").split() or None
    made = await worker.call(worker.app.keys.create, role, name, sets, caller=session_caller(request))
    return await _keys_page(request, made, None)


@post("/console/keys/{id:str}/revoke", **signed_in("keys.manage"))
async def revoke_key(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    await worker.call(worker.app.keys.revoke, id, caller=session_caller(request))
    return redirect("/console/keys")


async def _keys_page(request: AnyRequest, made: NewKey | None, before: int | None) -> Response[bytes]:
    worker = worker_of(request)
    keys = [key for key in reversed(await worker.call(worker.app.keys.list)) if not key.revoked]
    actions = await worker.call(worker.app.actions, before)
    return page(request, "console/keys.html", keys=keys, made=made, roles=get_args(Role), actions=actions)


HANDLERS = [list_keys, create_key, revoke_key]
