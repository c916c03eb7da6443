"""Routes for probes and for Prometheus."""

from contextlib import suppress

from litestar import Response, Router, get
from msgspec import Struct

from fairdraw.api.routes.base import PUBLIC, AnyRequest, ThisWorker
from fairdraw.errors import Busy, NotReady
from fairdraw.server.gauges import metrics_page


class Health(Struct):
    status: str = "ok"


@get("/healthz", summary="The process is alive", **PUBLIC)
async def healthz() -> Health:
    return Health()


@get("/readyz", summary="The database answers and takes writes; 503 if not", **PUBLIC)
async def readyz(worker: ThisWorker) -> Health:
    try:
        await worker.access.keys.latest()
    except Busy:
        raise NotReady("the database is not answering") from None  # the cause is not for strangers
    if not await worker.write_probe.can_write():
        raise NotReady(
            "this server cannot write to the database, which another process may have locked; "
            "the server's log says why"
        )
    return Health()


@get(
    "/metrics",
    summary="Prometheus metrics; a read key adds events and stock",
    media_type="text/plain",
    **PUBLIC,
)
async def metrics(request: AnyRequest, worker: ThisWorker) -> Response[bytes]:
    authorization = request.headers.get("authorization")
    detailed = False
    if authorization:
        with suppress(Busy):  # the page matters most when the key cannot be looked up
            detailed = bool(await worker.access.admit(authorization, "metrics.read"))
    return Response(await metrics_page(worker, detailed=detailed), media_type="text/plain; version=0.0.4")


router = Router("/", tags=["Health"], route_handlers=[healthz, readyz, metrics])
