"""What a set can still give, judged without a lock or a change, for pages, warnings and forecasts.

`supply.available` is what draws and issues really do. A test holds the two to the same answer.
"""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from sqlalchemy import case, func, select

from fairdraw.codes.format import Format
from fairdraw.codes.rows import IS_READY
from fairdraw.codes.sets import CodeSet
from fairdraw.codes.views import room_in
from fairdraw.storage import Tx
from fairdraw.storage.tables import codes, owned_by

Shortage = Literal["voided", "expired", "codes_expired", "empty", "exhausted"]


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
        unminted: dict[Format, int] = {}
        judged = {each.id: self._judge(tx, each, now_ms, unminted) for each in sets}
        self._expired = {name: count for name, count in self._expired.items() if name in judged}
        return judged

    def _judge(self, tx: Tx, code_set: CodeSet, now_ms: int, unminted: dict[Format, int]) -> Availability:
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
        count, next_expiry_ms = tx.execute(query.where(*_ready_with_expiry(code_set))).one()
        self._expired[code_set.id] = _Expired(code_set, now_ms, count, next_expiry_ms)
        return self._expired[code_set.id]


def supply_of(tx: Tx, code_set: CodeSet, now: Availability) -> Supply:
    """Look ahead: a set ends at its own expiry, or at that of its last ready code."""
    ends_ms = code_set.expires_ms
    if now.first_expiry_ms is not None:
        query = select(func.count(), func.max(codes.c.expires_ms)).where(*_ready_with_expiry(code_set))
        count, last_ms = tx.execute(query).one()
        if count == code_set.ready and (ends_ms is None or last_ms < ends_ms):
            ends_ms = last_ms
    return Supply(now.left, ends_ms)


def _ready_with_expiry(code_set: CodeSet) -> tuple[Any, ...]:
    return IS_READY, owned_by(codes, code_set.number), codes.c.expires_ms.is_not(None)
