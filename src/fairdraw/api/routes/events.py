from litestar import Router

router = Router("/v1", tags=["Events"], route_handlers=[])
