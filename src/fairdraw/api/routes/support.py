"""Routes for a player's data, the action log and the audit file.

A `user_id` travels in the body here, so that erasing it leaves no copy in a proxy's log.
"""

from typing import Annotated

from litestar import Response, Router, get, post
from msgspec import Meta, Struct

from fairdraw.access.actions import ActionPage
from fairdraw.access.permissions import redact
from fairdraw.api.downloads import GZIP_TYPE, JSON_TYPE, audit_download, player_download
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


class EraseBody(PlayerBody, forbid_unknown_fields=True):
    dry_run: Annotated[bool, Meta(description="Erase nothing, and give only the warnings.")] = False


@post("/players/show", **route("players.read", summary="Show everything about one player", body=PlayerBody))
async def show_player_file(request: AnyRequest, worker: ThisWorker) -> PlayerFile:
    body = await body_of(request, PlayerBody)
    principal = principal_of(request)
    return redact(
        principal, await worker.call(worker.app.player_file, body.user_id, caller=principal.caller())
    )


@post(
    "/players/export",
    **route(
        "players.read",
        summary="Download all that is held about a player",
        body=PlayerBody,
        file_types=[JSON_TYPE],
    ),
)
async def export_player(request: AnyRequest, worker: ThisWorker) -> Response[bytes]:
    body = await body_of(request, PlayerBody)
    return await player_download(worker, principal_of(request), body.user_id)


@post(
    "/players/erase",
    **route("players.erase", summary="Erase a player's personal data", errors=(422,), body=EraseBody),
)
async def erase_player(
    request: AnyRequest, worker: ThisWorker, idempotency_key: IdempotencyHeader = None
) -> Erased:
    body = await body_of(request, EraseBody)
    return await worker.call(worker.app.erase, body.user_id, dry_run=body.dry_run, caller=caller_of(request))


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
    "/v1",
    tags=["Support"],
    route_handlers=[show_player_file, export_player, erase_player, list_actions, download_audit],
)
