from litestar import Router, get
from msgspec import Struct

from fairdraw.api.routes.base import PUBLIC, AnyRequest, worker_of
from fairdraw.errors import Busy, NotReady


class Health(Struct):
    status: str = "ok"


@get("/healthz", summary="The process is alive", **PUBLIC)
async def healthz() -> Health:
    return Health()


@get("/readyz", summary="The database answers and takes writes; 503 if not", **PUBLIC)
async def readyz(request: AnyRequest) -> Health:
    worker = worker_of(request)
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


router = Router("/", tags=["Health"], route_handlers=[healthz, readyz])
