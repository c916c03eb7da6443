"""The draw route's own part, shared by the thin handler and the framework."""

import asyncio
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from fairdraw.api.wire import decode_body, idempotency_key
from fairdraw.api.worker import Worker
from fairdraw.draws.messages import Draw, draw_request
from fairdraw.errors import FairdrawError
from fairdraw.keys import Role

BODY_BYTES_MAX = 16_384
ROLES: tuple[Role, ...] = ("draw",)


class Client(Struct, frozen=True, gc=False, forbid_unknown_fields=True):
    """What the shop's server knows of the player's connection."""

    ip: Annotated[str, Meta(max_length=64)] | None = None
    user_agent: Annotated[str, Meta(max_length=2048)] | None = None
    device_id: Annotated[str, Meta(max_length=256)] | None = None


class DrawBody(Struct, frozen=True, gc=False, forbid_unknown_fields=True):
    user_id: str
    client: Client | None = None


_DECODER = msgspec.json.Decoder(DrawBody)


def submit_draw(
    worker: Worker, campaign_id: str, headers: Any, body: bytes
) -> "asyncio.Future[Draw | FairdrawError]":
    asked = decode_body(_DECODER, body)
    request = draw_request(campaign_id, asked.user_id, idempotency_key(headers))
    return worker.batcher.submit(worker.app.settle_draws, request)
