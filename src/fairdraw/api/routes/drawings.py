"""Routes that show, seal, draw and prove a campaign's drawings."""

from functools import partial

from litestar import Response, Router, get, post
from msgspec import Struct

from fairdraw.api.downloads import GZIP_TYPE, long_job, long_job_slot, proof_download
from fairdraw.api.routes.base import AnyRequest, PathId, ThisWorker, body_of, caller_of, principal_of, route
from fairdraw.api.routes.entrants import import_entrants
from fairdraw.drawings.views import DrawingView, without_players
from fairdraw.values.text import json_text


class DrawingList(Struct):
    drawings: list[DrawingView]


class SignatureBody(Struct, forbid_unknown_fields=True):
    """It has the fields of a relay's answer, so that one can be sent on as it came."""

    signature: str | None = None
    round: int | None = None
    randomness: str | None = None

    def pasted(self) -> str | None:
        if self.round is None and self.randomness is None:
            return self.signature
        return json_text(self)


@get(**route("drawings.read", summary="List a campaign's drawings", errors=(404,)))
async def list_drawings(request: AnyRequest, worker: ThisWorker, id: PathId) -> DrawingList:
    return DrawingList([_as_seen(request, view) for view in await worker.call(worker.app.drawings.list, id)])


@get("/{drawing:str}", **route("drawings.read", summary="Show a drawing", errors=(404,)))
async def show_drawing(request: AnyRequest, worker: ThisWorker, id: PathId, drawing: PathId) -> DrawingView:
    counting = await worker.counting_for(id)
    if not await counting.is_long(id, drawing):
        return _as_seen(request, await worker.call(worker.app.drawings.get, id, drawing))
    with long_job_slot():
        return _as_seen(request, await counting.count_long(id, drawing))


@post("/{drawing:str}/seal", **route("drawings.run", summary="Seal a drawing", errors=(404, 409)))
async def seal_drawing(request: AnyRequest, worker: ThisWorker, id: PathId, drawing: PathId) -> DrawingView:
    counting = await worker.counting_for(id)
    return _as_seen(request, await counting.seal(id, drawing, caller_of(request)))


@post(
    "/{drawing:str}/draw",
    **route("drawings.run", summary="Draw a sealed drawing", errors=(404, 409), body=SignatureBody),
)
async def draw_drawing(request: AnyRequest, worker: ThisWorker, id: PathId, drawing: PathId) -> DrawingView:
    body = await body_of(request, SignatureBody)
    draw = partial(worker.app.drawings.draw, id, drawing, body.pasted(), caller=caller_of(request))
    return _as_seen(request, await long_job(draw))


@get(
    "/{drawing:str}/proof",
    **route(
        "drawings.read", summary="Download a drawing's proof file", errors=(404, 409), file_types=[GZIP_TYPE]
    ),
)
async def download_proof(worker: ThisWorker, id: PathId, drawing: PathId) -> Response[bytes]:
    return await proof_download(worker, id, drawing)


def _as_seen(request: AnyRequest, view: DrawingView) -> DrawingView:
    return view if principal_of(request).may("wins.read") else without_players(view)


router = Router(
    "/v1/campaigns/{id:str}/drawings",
    tags=["Drawings"],
    route_handlers=[list_drawings, show_drawing, seal_drawing, draw_drawing, download_proof, import_entrants],
)
