"""A `user_id` travels in the body here, so that erasing it leaves no copy in a proxy's log."""

from litestar import Response, Router, get, post
from msgspec import Struct

from fairdraw.access.actions import ActionPage
from fairdraw.api.downloads import download
from fairdraw.api.routes.base import (
    AnyRequest,
    Before,
    IdempotencyHeader,
    PathId,
    body_of,
    caller_of,
    route,
    worker_of,
)
from fairdraw.audit.export import require_closed
from fairdraw.players.erasure import Erased
from fairdraw.players.history import PlayerFile
from fairdraw.server.http.asgi import HEAD_ONLY
from fairdraw.server.worker import Worker

_GZIP = "application/gzip"


class PlayerBody(Struct, forbid_unknown_fields=True):
    user_id: str


@post("/players/show", **route("players.read", summary="Show everything about one player", body=PlayerBody))
async def show_player_file(request: AnyRequest) -> PlayerFile:
    worker, body = worker_of(request), await body_of(request, PlayerBody)
    return await worker.call(worker.app.player_file, body.user_id)


@post(
    "/players/erase",
    **route("players.erase", summary="Erase a player's personal data", errors=(422,), body=PlayerBody),
)
async def erase_player(request: AnyRequest, idempotency_key: IdempotencyHeader = None) -> Erased:
    worker, body = worker_of(request), await body_of(request, PlayerBody)
    return await worker.call(worker.app.erase, body.user_id, caller=caller_of(request))


@get("/actions", **route("actions.read", summary="List which key did what"))
async def list_actions(request: AnyRequest, before: Before = None) -> ActionPage:
    worker = worker_of(request)
    return await worker.call(worker.app.actions, before)


@get(
    "/campaigns/{id:str}/audit",
    **route(
        "audit.read", summary="Download a closed campaign's audit file", errors=(404, 409), file_types=[_GZIP]
    ),
)
async def download_audit(request: AnyRequest, id: PathId) -> Response[bytes]:
    return await audit_download(worker_of(request), id)


async def audit_download(worker: Worker, id: str) -> Response[bytes]:
    campaign = await worker.call(worker.app.campaigns.get, id)
    if HEAD_ONLY.get():  # no export will run, to refuse it
        require_closed(campaign.id, campaign.state)
    name = f"{campaign.id}-audit.jsonl.gz"
    return await download(name, _GZIP, lambda path: worker.app.export_audit(id, path))


router = Router(
    "/v1", tags=["Support"], route_handlers=[show_player_file, erase_player, list_actions, download_audit]
)
