"""Images of codes. The code is never looked up, so this route cannot be used to guess one."""

from litestar import Response, Router, post
from litestar.openapi import ResponseSpec
from msgspec import Struct

from fairdraw.api.routes.base import AnyRequest, body_of, route, worker_of
from fairdraw.codes.images import MEDIA_TYPES, ImageFormat, ImageKind, draw_image


class ImageBody(Struct, forbid_unknown_fields=True):
    code: str
    kind: ImageKind = "qr"
    format: ImageFormat = "svg"


_OPTIONS = route("draw", "issue", "redeem", summary="Draw a code as QR or Code 128", body=ImageBody)
_OPTIONS["responses"][200] = ResponseSpec(
    bytes, generate_examples=False, description="An SVG or PNG image, as `format` asks", media_type="image/*"
)


@post("/codes/image", **_OPTIONS)
async def code_image(request: AnyRequest) -> Response[bytes]:
    body = await body_of(request, ImageBody)
    content = await worker_of(request).call(draw_image, body.code, body.kind, body.format)
    return Response(content, media_type=MEDIA_TYPES[body.format])


router = Router("/v1", tags=["Codes"], route_handlers=[code_image])
