"""Routes for API keys."""

from datetime import datetime

from litestar import Router, get, post
from msgspec import Struct
from msgspec.structs import asdict

from fairdraw.access.keys import Key, NewKey
from fairdraw.access.permissions import Role
from fairdraw.api.routes.base import AnyRequest, PathId, ThisWorker, body_of, caller_of, route


class KeyBody(Struct, forbid_unknown_fields=True):
    role: Role
    name: str = ""
    code_sets: list[str] | None = None
    campaigns: list[str] | None = None
    expires: datetime | None = None


class KeyList(Struct):
    keys: list[Key]


@post(**route("keys.manage", summary="Create a key; never replayed", errors=(409,), body=KeyBody))
async def create_key(request: AnyRequest, worker: ThisWorker) -> NewKey:
    body = await body_of(request, KeyBody)
    return await worker.call(worker.app.keys.create, **asdict(body), caller=caller_of(request))


@get(**route("keys.manage", summary="List keys"))
async def list_keys(worker: ThisWorker) -> KeyList:
    return KeyList(await worker.call(worker.app.keys.list))


@post("/{id:str}/revoke", **route("keys.manage", summary="Revoke a key", errors=(404,)))
async def revoke_key(request: AnyRequest, worker: ThisWorker, id: PathId) -> Key:
    return await worker.call(worker.app.keys.revoke, id, caller=caller_of(request))


router = Router("/v1/keys", tags=["Keys"], route_handlers=[create_key, list_keys, revoke_key])
