"""The action log: who did what."""

from litestar import Response, get

from fairdraw.api.routes.base import AnyRequest, Before, ThisWorker
from fairdraw.web.session import page, signed_in


@get("/console/actions", **signed_in("actions.read"))
async def list_actions(request: AnyRequest, worker: ThisWorker, before: Before = None) -> Response[bytes]:
    return page(request, "console/actions.html", log=await worker.call(worker.app.actions, before))


HANDLERS = [list_actions]
