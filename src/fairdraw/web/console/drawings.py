"""One drawing: its state, its steps and its result."""

from functools import partial

from litestar import Response, get, post

from fairdraw.api.downloads import long_job, proof_download
from fairdraw.api.routes.base import AnyRequest, PathId, ThisWorker
from fairdraw.drawings.relays import public_address
from fairdraw.drawings.views import DrawingView, prize_fates, seal_advice
from fairdraw.errors import BeaconUnavailable, InvalidRequest
from fairdraw.server.worker import Worker
from fairdraw.values.times import from_ms
from fairdraw.web.console.own_words import own_words
from fairdraw.web.pages import redirect
from fairdraw.web.session import page, session_caller, signed_in, trimmed_form_of

_PAGE = "/console/campaigns/{id:str}/drawings/{drawing:str}"


@get(_PAGE, **signed_in("drawings.read"))
async def show_drawing(
    request: AnyRequest, worker: ThisWorker, id: PathId, drawing: PathId
) -> Response[bytes]:
    return await _page(request, worker, id, drawing)


async def _page(
    request: AnyRequest, worker: Worker, id: str, drawing: str, pasted: str = "", fault: str | None = None
) -> Response[bytes]:
    app = worker.app
    counting = await worker.counting_for(id)
    is_long = await counting.is_long(id, drawing)
    view = await worker.call(app.drawings.get, id, drawing, count=not is_long)
    now_ms = await worker.call(app.databases.of_campaign(id).read, lambda tx: tx.now_ms())
    return page(
        request,
        "console/drawing.html",
        status=400 if fault else 200,
        campaign=await worker.call(app.campaigns.get, id),
        drawing=view,
        now=from_ms(now_ms),
        warnings=list(map(own_words, view.warnings)),
        advice=seal_advice(view),
        fates=prize_fates(view),
        has_relays=bool(app.drawings.relays),
        address=public_address(view.round),
        pasted=pasted,
        faults={"signature": fault} if fault else {},
    )


@post(f"{_PAGE}/seal", **signed_in("drawings.run"))
async def seal(request: AnyRequest, worker: ThisWorker, id: PathId, drawing: PathId) -> Response[bytes]:
    counting = await worker.counting_for(id)
    return _back_to(await counting.seal(id, drawing, session_caller(request)))


@post(f"{_PAGE}/draw", **signed_in("drawings.run"))
async def draw(request: AnyRequest, worker: ThisWorker, id: PathId, drawing: PathId) -> Response[bytes]:
    pasted = (await trimmed_form_of(request)).get("signature", "")
    work = partial(worker.app.drawings.draw, id, drawing, pasted or None, caller=session_caller(request))
    try:
        return _back_to(await long_job(work))
    except (InvalidRequest, BeaconUnavailable) as refusal:
        fault = refusal.worded_for("console")
        return await _page(request, worker, id, drawing, pasted, fault[0].upper() + fault[1:])


@get(f"{_PAGE}/proof", **signed_in("drawings.read"))
async def download_proof(worker: ThisWorker, id: PathId, drawing: PathId) -> Response[bytes]:
    return await proof_download(worker, id, drawing)


def _back_to(view: DrawingView) -> Response[bytes]:
    return redirect(f"/console/campaigns/{view.campaign}/drawings/{view.id}")


HANDLERS = [show_drawing, seal, draw, download_proof]
