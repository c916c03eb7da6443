"""What a draw is asked with and answered with."""

from datetime import datetime
from hashlib import blake2b
from typing import Literal

from msgspec import Struct

from fairdraw.storage.idempotency import check_key
from fairdraw.values.fields import check_label


class DrawRequest(Struct, gc=False, array_like=True):
    """Checked before it queues, so that it cannot fail its batch."""

    campaign_id: str
    user_id: str
    key: int | None  # a hash of the idempotency key; it need only differ among one player's draws
    blocked: bool = False  # judged to be a bot
    subjects: tuple[str, ...] = ()  # to look up in the blocklist


def draw_request(campaign_id: str, user_id: str, idempotency_key: str | None) -> DrawRequest:
    key = None
    if idempotency_key is not None:
        key = int.from_bytes(
            blake2b(check_key(idempotency_key).encode(), digest_size=8).digest(), signed=True
        )
    return DrawRequest(campaign_id, check_label("user_id", user_id), key)


class PrizeWon(Struct, frozen=True, gc=False):
    id: str
    name: str


class Draw(Struct, frozen=True, gc=False):
    id: str | None
    outcome: Literal["won", "lost", "not_drawn"]
    prize: PrizeWon | None
    code: str | None
    draws_left: int | None
    consolation: bool
    n: int | None  # its number among the player's draws
    at: datetime | None
    receipt: str | None


class EncodedDraw(Struct, frozen=True, array_like=True, gc=False):
    """A draw as a writer process hands it back: ready to send, with what the guards and counts need."""

    outcome: str
    draws_left: int | None
    json: bytes


NOT_DRAWN = Draw(None, "not_drawn", None, None, None, False, None, None, None)


class PlayerView(Struct, frozen=True):
    user_id: str
    draws_made: int
    draws_left: int | None
    wins: int  # without consolation prizes
    prizes_won: dict[str, int]
    draws: list[Draw]  # newest first
    revoked: list[str]  # the ids of those among them whose win was taken back
    next_before: int | None
