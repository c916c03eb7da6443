"""Routes for a player's data, the action log and the audit file.

A `user_id` travels in the body here, so that erasing it leaves no copy in a proxy's log.
"""

from litestar import Response, Router, get, post
from msgspec import Struct

from fairdraw.access.actions import ActionPage
from fairdraw.access.permissions import redact
from fairdraw.api.downloads import GZIP_TYPE, audit_download
from fairdraw.api.routes.base import (
    AnyRequest,
    Before,
    IdempotencyHeader,
    PathId,
    ThisWorker,
    body_of,
    caller_of,
    principal_of,
    route,
)
from fairdraw.players.erasure import Erased
from fairdraw.players.history import PlayerFile


class PlayerBody(Struct, forbid_unknown_fields=True):
    user_id: str


@post("/players/show", **route("players.read", summary="Show everything about one player", body=PlayerBody))
async def show_player_file(request: AnyRequest, worker: ThisWorker) -> PlayerFile:
    body = await body_of(request, PlayerBody)
    return redact(principal_of(request), await worker.call(worker.app.player_file, body.user_id))


@post(
    "/players/erase",
    **route("players.erase", summary="Erase a player's personal data", errors=(422,), body=PlayerBody),
)
async def erase_player(
    request: AnyRequest, worker: ThisWorker, idempotency_key: IdempotencyHeader = None
) -> Erased:
    body = await body_of(request, PlayerBody)
    return await worker.call(worker.app.erase, body.user_id, caller=caller_of(request))


@get("/actions", **route("actions.read", summary="List who did what"))
async def list_actions(worker: ThisWorker, before: Before = None) -> ActionPage:
    return await worker.call(worker.app.actions, before)


@get(
    "/campaigns/{id:str}/audit",
    **route(
        "audit.read",
        summary="Download a closed campaign's audit file",
        errors=(404, 409),
        file_types=[GZIP_TYPE],
    ),
)
async def download_audit(worker: ThisWorker, id: PathId) -> Response[bytes]:
    return await audit_download(worker, id)


router = Router(
    "/v1", tags=["Support"], route_handlers=[show_player_file, erase_player, list_actions, download_audit]
)
