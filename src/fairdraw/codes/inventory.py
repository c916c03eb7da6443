"""What a set holds and can still give, read without a lock or a change, for pages, warnings and forecasts.

`issue.available` is what draws and issues really do. A test holds `Stocktaker` to the same answer.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal, NamedTuple, get_args

from msgspec import Struct
from sqlalchemy import case, func, literal_column, select

from fairdraw.codes.format import Format
from fairdraw.codes.guessability import Guessing, guessing_at
from fairdraw.codes.rows import CLOCK_SLACK_MS, CodeState, own_expiry, ready_with_expiry
from fairdraw.codes.sets import CodeSet, State, room_in
from fairdraw.rules.code_sets import Alphabet, Source
from fairdraw.rules.worth import Worth
from fairdraw.storage import Tx
from fairdraw.storage.tables import POSITION_MASK, codes, owned_by, row_id, uses
from fairdraw.values.metadata import Metadata
from fairdraw.values.times import moment_or_none

Shortage = Literal["voided", "expired", "codes_expired", "empty", "exhausted"]

# As a warning about a prize words them, after the name of its set.
SHORTAGES: dict[Shortage, str] = {
    "voided": "was voided; give the prize another set",
    "expired": "has expired; move its expiry, or give the prize another set",
    "codes_expired": "holds only codes that have expired; import new ones",
    "empty": "has no codes to give; import some",
    "exhausted": "has used up all codes of its length; give the prize a set with longer codes",
}


class CodeSetView(Struct, frozen=True):
    id: str
    source: Source
    length: int | None
    check_digit: bool
    uses: int
    timezone: str
    valid_from: datetime | None
    expires: datetime | None
    voided: datetime | None
    counts: dict[CodeState, int]
    guessing: Guessing | None  # a partner's codes are not redeemed here
    pool: int | None  # hints in Redis
    changes: list[str] = []  # of its dates, worth or metadata, by the call that gave this answer
    alphabet: Alphabet | None = "digits"  # a partner's codes have none
    prefix: str | None = None
    uses_per_user: int | None = None
    owner_only: bool = False
    valid_days: int | None = None
    worth: Worth | None = None  # of the codes that it issues now
    metadata: Metadata | None = None
    rehearsal: str | None = None  # the rehearsal whose test codes it holds


def set_view(tx: Tx, code_set: CodeSet, pool_depth: int | None = None) -> CodeSetView:
    now_ms = tx.now_ms()
    zone = code_set.zone
    partner = code_set.source == "partner"
    offer = code_set.present_offer()
    return CodeSetView(
        id=code_set.id,
        source=code_set.source,
        length=None if partner else code_set.length,
        check_digit=bool(code_set.check_digit),
        uses=code_set.uses,
        timezone=code_set.timezone,
        valid_from=moment_or_none(code_set.valid_from_ms, zone),
        expires=moment_or_none(code_set.expires_ms, zone),
        voided=moment_or_none(code_set.voided_ms, zone),
        counts=_counts(tx, code_set, now_ms),
        guessing=None if partner else guessing_at(tx, code_set, now_ms),
        pool=pool_depth,
        alphabet=None if partner else code_set.alphabet,
        prefix=code_set.prefix or None,
        uses_per_user=code_set.uses_per_user,
        owner_only=bool(code_set.owner_only),
        valid_days=code_set.valid_days,
        worth=offer.worth,
        metadata=offer.metadata,
        rehearsal=code_set.rehearsal,
    )


def about_ready(view: CodeSetView) -> str:
    """What it means for this set that a code is ready, in a sentence for its operator."""
    if view.source == "partner":
        return "Ready codes wait to be won or issued. A partner's codes are never redeemed at the till here."
    return "The till refuses ready codes as unknown until they are won, issued or made live."


def _counts(tx: Tx, code_set: CodeSet, now_ms: int) -> dict[CodeState, int]:
    counts: dict[CodeState, int] = dict.fromkeys(get_args(CodeState), 0)
    counts["redeemed"] = code_set.redeemed
    if code_set.voided_ms is not None:
        counts["voided"] = code_set.ready + code_set.issued + code_set.voided
        return counts
    counts["ready"] = code_set.ready
    counts["voided"] = code_set.voided
    counts["expired"] = _count_issued_expired(tx, code_set, now_ms)
    counts["held"] = _count_held(tx, code_set, now_ms)
    counts["issued"] = code_set.issued - counts["held"] - counts["expired"]
    return counts


def _count_issued_expired(tx: Tx, code_set: CodeSet, now_ms: int) -> int:
    """How many issued codes have expired. Only those with an expiry of their own are read."""
    if code_set.valid_days and code_set.is_over(now_ms):
        return code_set.issued
    expiry = own_expiry(code_set)
    own = select(func.count()).where(
        owned_by(codes, code_set.number), expiry.is_not(None), codes.c.state == State.ISSUED
    )
    if code_set.is_over(now_ms):
        return code_set.issued - tx.number(own.where(expiry > now_ms))
    return tx.number(own.where(expiry <= now_ms))


def _count_held(tx: Tx, code_set: CodeSet, now_ms: int) -> int:
    """How many live codes have every use that is left under a hold."""
    if code_set.valid_days and code_set.is_over(now_ms):
        return 0
    ours = uses.c.code.between(row_id(code_set.number, 0), row_id(code_set.number, POSITION_MASK))
    holds = (
        select(uses.c.code, func.count().label("held"))
        .where(ours, uses.c.status == literal_column("'held'"))
        .where(uses.c.held_ms <= now_ms + CLOCK_SLACK_MS, uses.c.until_ms > now_ms)
        .group_by(uses.c.code)
        .subquery()
    )
    expiry = func.coalesce(own_expiry(code_set), code_set.expires_ms or now_ms + 1)
    query = select(func.count()).select_from(holds.join(codes, codes.c.id == holds.c.code))
    full = query.where(codes.c.state == State.ISSUED, holds.c.held >= codes.c.uses_left, expiry > now_ms)
    return tx.number(full)


class Availability(Struct, frozen=True):
    """What one set can give now."""

    left: int | None  # None is as many as are wanted
    shortage: Shortage | None = None  # why none is left
    first_expiry_ms: int | None = None  # when its ready codes begin to expire by dates of their own


class Supply(Struct, frozen=True):
    """What one set can give from now on."""

    left: int | None = None  # None is as many as are wanted
    ends_ms: int | None = None  # from then on it gives nothing


class _Expired(NamedTuple):
    """A count of a set's ready codes that are past their own expiry."""

    code_set: CodeSet
    at_ms: int
    codes: int
    next_expiry_ms: int | None

    def holds_for(self, code_set: CodeSet, now_ms: int) -> bool:
        if code_set != self.code_set or now_ms < self.at_ms:
            return False
        return self.next_expiry_ms is None or now_ms < self.next_expiry_ms


class Stocktaker:
    """Judges sets by their rows. Codes are read only where some have expired while they waited.

    That count may be long, so one who asks often keeps the stocktaker, which remembers it for the
    sets of its latest call.
    """

    def __init__(self) -> None:
        self._expired: dict[str, _Expired] = {}

    def judge(self, tx: Tx, sets: Iterable[CodeSet], now_ms: int) -> dict[str, Availability]:
        """What each of these sets can give now, by id."""
        unminted: dict[Format[Any], int] = {}
        judged = {each.id: self._judge(tx, each, now_ms, unminted) for each in sets}
        self._expired = {name: count for name, count in self._expired.items() if name in judged}
        return judged

    def _judge(
        self, tx: Tx, code_set: CodeSet, now_ms: int, unminted: dict[Format[Any], int]
    ) -> Availability:
        if code_set.voided_ms is not None:
            return Availability(0, "voided")
        if code_set.is_over(now_ms):
            return Availability(0, "expired")
        generated = code_set.source == "generated"
        if generated and code_set.format.is_boundless:
            return Availability(None)

        expired = self._count_expired(tx, code_set, now_ms)
        left = code_set.ready - expired.codes
        if generated:
            if not code_set.exhausted:
                if code_set.format not in unminted:
                    unminted[code_set.format] = room_in(tx, code_set) - code_set.ready
                left += unminted[code_set.format]
            return Availability(left, None if left else "exhausted")
        if left:
            return Availability(left, None, expired.next_expiry_ms)
        return Availability(0, "codes_expired" if expired.codes else "empty")

    def _count_expired(self, tx: Tx, code_set: CodeSet, now_ms: int) -> _Expired:
        if code_set.ready_expiry_ms is None or now_ms < code_set.ready_expiry_ms:
            return _Expired(code_set, now_ms, 0, code_set.ready_expiry_ms)
        known = self._expired.get(code_set.id)
        if known and known.holds_for(code_set, now_ms):
            return known
        expiry = codes.c.expires_ms
        query = select(func.count(case((expiry <= now_ms, 1))), func.min(case((expiry > now_ms, expiry))))
        count, next_expiry_ms = tx.execute(query.where(ready_with_expiry(code_set))).one()
        self._expired[code_set.id] = _Expired(code_set, now_ms, count, next_expiry_ms)
        return self._expired[code_set.id]


def supply_of(tx: Tx, code_set: CodeSet, now: Availability) -> Supply:
    """What a set can give from now on. It ends at its own expiry, or at that of its last ready code."""
    ends_ms = code_set.expires_ms
    if now.first_expiry_ms is not None:
        query = select(func.count(), func.max(codes.c.expires_ms)).where(ready_with_expiry(code_set))
        count, last_ms = tx.execute(query).one()
        if count == code_set.ready and (ends_ms is None or last_ms < ends_ms):
            ends_ms = last_ms
    return Supply(now.left, ends_ms)
