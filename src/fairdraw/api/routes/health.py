from litestar import Router, get
from msgspec import Struct

from fairdraw.api.routes.base import AnyRequest, worker_of
from fairdraw.errors import Busy


class Health(Struct):
    status: str = "ok"


@get("/healthz", summary="The process is alive")
async def healthz() -> Health:
    return Health()


@get("/readyz", summary="The database answers; 503 if not")
async def readyz(request: AnyRequest) -> Health:
    try:
        await worker_of(request).access.keys.latest()
    except Busy:
        raise Busy("the database is not answering") from None  # the cause is not for strangers
    return Health()


router = Router("/", tags=["Health"], route_handlers=[healthz, readyz])
