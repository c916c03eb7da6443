"""What a draw is asked with, answered with and refused with."""

import struct
from datetime import datetime
from hashlib import blake2b
from typing import Annotated, Literal

from msgspec import Meta, Struct

from fairdraw.codes.won import CodeStanding
from fairdraw.errors import Blocked, FairdrawError, InvalidRequest, LimitReached, NotOpen
from fairdraw.rules.claims import Claim
from fairdraw.rules.decide import CompiledRules, Refusal
from fairdraw.rules.phases import Phase, phase_of
from fairdraw.rules.state import Status
from fairdraw.rules.worth import Worth
from fairdraw.storage.idempotency import check_key
from fairdraw.values.addresses import Address, parse_address
from fairdraw.values.fields import check_label
from fairdraw.values.metadata import Metadata
from fairdraw.values.times import from_ms
from fairdraw.wins.own import ClaimStanding, DrawingWin

USER_AGENT_MAX = 2048

_KEY_HASH = blake2b(digest_size=8)  # copying it is quicker than making another
_SIGNED_64 = struct.Struct(">q")


class Client(Struct, frozen=True, gc=False, forbid_unknown_fields=True):
    """What the shop's server knows of the player's connection. With a token, only `device_id` is read."""

    ip: Annotated[str, Meta(max_length=64)] | None = None
    user_agent: Annotated[str, Meta(max_length=USER_AGENT_MAX)] | None = None
    device_id: Annotated[str, Meta(max_length=256)] | None = None

    def address(self) -> Address | None:
        if not self.ip:
            return None
        address = parse_address(self.ip)
        if address is None:
            raise InvalidRequest("client.ip must be one IPv4 or IPv6 address; leave it out if it is unknown")
        return address


class DrawBody(Struct, frozen=True, gc=False, forbid_unknown_fields=True):
    user_id: Annotated[str, Meta(description="Required with a key; a token names its own.")] | None = None
    client: Client | None = None
    segment: (
        Annotated[str, Meta(description="For `odds_by_segment`. With a key only; a token names its own.")]
        | None
    ) = None


class DrawRequest(Struct, gc=False, array_like=True):
    """One draw, as its transaction takes it. It is checked before it queues, so it cannot fail its batch."""

    campaign_id: str
    user_id: str
    key: int | None  # a hash of the idempotency key; it need only differ among one player's draws
    blocked: bool = False  # judged to be a bot
    subjects: tuple[str, ...] = ()  # to look up in the blocklist
    segment: str | None = None


def draw_request(
    campaign_id: str, user_id: str, idempotency_key: str | None, segment: str | None = None
) -> DrawRequest:
    key = None
    if idempotency_key is not None:
        digest = _KEY_HASH.copy()
        digest.update(check_key(idempotency_key).encode())
        [key] = _SIGNED_64.unpack(digest.digest())
    request = DrawRequest(campaign_id, check_label("user_id", user_id), key)
    if segment is not None:
        request.segment = check_label("segment", segment)
    return request


class PrizeWon(Struct, frozen=True, gc=False):
    id: str
    name: str


class Draw(Struct, frozen=True, gc=False, omit_defaults=True):
    id: str | None
    outcome: Literal["won", "lost", "not_drawn"]
    prize: PrizeWon | None
    code: str | None
    draws_left: int | None
    consolation: bool
    n: int | None  # its number among the player's draws
    at: datetime | None
    receipt: str | None
    pin: str | None = None  # of a partner's card
    worth: Worth | None = None  # of its code
    metadata: Metadata | None = None  # its code's set's, overlaid by the prize's
    segment: str | None = None  # whose odds it had, if not the plain ones
    claim: Claim | None = None  # as it was when won
    drawings: tuple[str, ...] = ()  # the ids of those that it entered


class EncodedDraw(Struct, frozen=True, array_like=True, gc=False):
    """A draw as a writer process hands it back: ready to send, with what the guards and counts need."""

    outcome: str
    draws_left: int | None
    json: bytes


DrawOutcome = Draw | EncodedDraw | FairdrawError

NOT_DRAWN = Draw(None, "not_drawn", None, None, None, False, None, None, None)


# A winner whose win lapsed or was revoked has `forfeited`.
DrawingOutcome = Literal["won", "reserve", "forfeited", "not_picked"]


class OwnTickets(Struct, frozen=True, gc=False):
    """A player's part in one drawing."""

    tickets: int
    place: int | None  # among its winners and reserves, from 1
    outcome: DrawingOutcome | None  # None until it is drawn, and for one who has no ticket


class PlayerView(Struct, frozen=True):
    """One player in one campaign.

    A list of their prizes joins the won `draws` with `drawing_wins`, and looks each id up in `codes` and `claims`.
    A claim whose state is `open` or `answered` takes a form with its `fields`, for POST /v1/campaigns/{id}/claims.
    The answers are never shown again, so a correction starts from an empty form.
    """

    user_id: str
    draws_made: int
    draws_left: int | None
    wins: int  # without consolation prizes
    prizes_won: dict[str, int]
    draws: list[Draw]  # newest first
    revoked: list[str]  # the ids of those among them whose win was taken back: revoked or lapsed
    next_before: int | None
    codes: dict[str, CodeStanding] = {}  # by the id of each draw or drawing's win that gave one
    drawings: dict[str, OwnTickets] = {}  # by the drawing's id
    segment: str | None = None  # the one that was asked for, if a prize names it
    odds: dict[str, str] = {}  # that segment's, or else the plain ones, by prize
    alias: str | None = None  # where the campaign has a public proof, to find the player there
    drawing_wins: list[DrawingWin] = []  # all of them on every page, newest first
    claims: dict[str, ClaimStanding] = {}  # by the id of each draw or drawing's win that has one
    draws_earned: int = 0  # how many of `draws_made` spent a granted chance
    blocked: bool | None = None  # only /me looks: whether the blocklist would refuse this caller's draw


_LIMITS = {
    Refusal.DRAWS_PER_USER: "this player has no chances left",
    Refusal.DRAWS: "the campaign has made all its draws",
    Refusal.DRAWS_PER_USER_PER_DAY: "this player has no chances left today",
    Refusal.DRAWS_PER_DAY: "the campaign has made all of today's draws",
}


def blocked() -> Blocked:
    """Refuse a blocked request. It is given no cause, which would teach a script what to change."""
    return Blocked("this request was blocked; if that is a mistake, ask the shop")


def not_open(phase: Phase) -> NotOpen:
    if phase == "ended":
        return NotOpen("the campaign has ended", state=phase)
    return NotOpen(f"the campaign is {phase}", state=phase)


def _no_drawing_open(compiled: CompiledRules, now_ms: int) -> NotOpen:
    ends = compiled.rules.ends
    to_come = [window.opens_ms for window in compiled.windows.values() if window.opens_ms > now_ms]
    opens = from_ms(min(to_come), compiled.zone) if to_come else None
    if opens is None or (ends and opens >= ends):
        return NotOpen("entries have closed: no drawing takes tickets any more", state="ended")
    starts = opens.isoformat()
    return NotOpen(
        f"no drawing takes tickets now; the next opens at {starts}", state="not_started", starts=starts
    )


def explain(refusal: Refusal, compiled: CompiledRules, status: Status, now_ms: int) -> FairdrawError:
    """Put one of `decide`'s refusals into words, and say when to come back if that is known."""
    rules = compiled.rules
    if refusal is Refusal.NOT_OPEN:
        phase = phase_of(rules, status, now_ms)
        if phase == "open":
            return _no_drawing_open(compiled, now_ms)
        if phase == "not_started" and rules.starts:
            starts = rules.starts.isoformat()
            return NotOpen(f"the campaign starts at {starts}", state=phase, starts=starts)
        if phase == "outside_hours":
            return NotOpen(
                f"the campaign is open {rules.hours} ({rules.timezone})", state=phase, hours=rules.hours
            )
        return not_open(phase)
    daily_limits = {
        Refusal.DRAWS_PER_USER_PER_DAY: rules.limits.draws_per_user_per_day,
        Refusal.DRAWS_PER_DAY: rules.limits.draws_per_day,
    }
    tomorrow = from_ms(compiled.day_start_ms(now_ms, days_on=1), compiled.zone)
    runs_tomorrow = rules.ends is None or rules.ends > tomorrow
    if daily_limits.get(refusal) and runs_tomorrow:
        resets = tomorrow.isoformat()
        return LimitReached(
            f"{_LIMITS[refusal]}; the limit resets at {resets}", limit=refusal.value, resets_at=resets
        )
    return LimitReached(_LIMITS[refusal], limit=refusal.value, resets_at=None)
