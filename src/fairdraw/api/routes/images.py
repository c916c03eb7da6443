"""Images of codes. The code is never looked up, so this route cannot be used to guess one."""

from litestar import Response, Router, post
from msgspec import Struct

from fairdraw.api.routes.base import AnyRequest, body_of, route, worker_of
from fairdraw.codes.images import MEDIA_TYPES, ImageFormat, ImageKind, draw_image


class ImageBody(Struct, forbid_unknown_fields=True):
    code: str
    kind: ImageKind = "qr"
    format: ImageFormat = "svg"


@post(
    "/codes/image",
    **route(
        "draw",
        "issue",
        "redeem",
        summary="Draw a code as QR or Code 128",
        body=ImageBody,
        file_types=MEDIA_TYPES.values(),
    ),
)
async def code_image(request: AnyRequest) -> Response[bytes]:
    body = await body_of(request, ImageBody)
    content = await worker_of(request).call(draw_image, body.code, body.kind, body.format)
    return Response(content, media_type=MEDIA_TYPES[body.format])


router = Router("/v1", tags=["Codes"], route_handlers=[code_image])
