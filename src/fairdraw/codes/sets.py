"""A code set: its row with its counts, the lock on its codes, and how it is declared."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from enum import IntEnum
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Struct
from sqlalchemy import ColumnElement, func, insert, select, update

from fairdraw.access.actions import Action, Caller, record
from fairdraw.codes.format import Format, format_of
from fairdraw.codes.offers import Offer, decode_offer
from fairdraw.errors import Fault, NotFound, Remedy
from fairdraw.rules.code_sets import LENGTH_DEFAULT, Alphabet, CodeSetSpec, Source
from fairdraw.rules.worth import NO_WORTH
from fairdraw.storage import BatchChange, BatchQuery, Tx
from fairdraw.storage.backend import ColumnKind
from fairdraw.storage.placements import claim_here
from fairdraw.storage.tables import POSITION_BITS, code_sets, past_offers, row_id
from fairdraw.values.fields import ID_PATTERN
from fairdraw.values.text import json_text
from fairdraw.values.times import format_end, format_moment, from_ms, to_ms

# All that can change in a set. New dates hold for all its codes, and a new offer for those yet to be issued.
DATES = ("valid_from", "expires", "timezone")
OFFER = ("worth", "metadata")
DAY_MS = 86_400_000

_REDATE = "code_set.redate"
_REOFFER = "code_set.change_offer"


class State(IntEnum):
    """A code's state as it is stored. `held` and `expired` follow from the clock."""

    READY = 0
    ISSUED = 1
    REDEEMED = 2
    VOIDED = 3


# For a redemption's path. In Python 3.11 each `State.READY` costs as much as a call, and that path has seven.
READY, ISSUED, REDEEMED, VOIDED = State


class CodeSet(Struct, array_like=True):
    """A row of `code_sets`. Its counts change in memory, and `save_counts` stores them."""

    number: int
    id: str
    source: Source = "generated"
    length: int = LENGTH_DEFAULT
    check_digit: int = 0
    uses: int = 1
    timezone: str = "UTC"
    valid_from_ms: int | None = None
    expires_ms: int | None = None
    voided_ms: int | None = None
    last_position: int = 0
    exhausted: int = 0  # every code of its format exists
    ready_expiry_ms: int | None = None  # no ready code's own expiry is earlier
    ready: int = 0
    issued: int = 0
    redeemed: int = 0
    voided: int = 0
    has_pins: int = 0  # at least one of its codes has a PIN
    alphabet: Alphabet = "digits"
    prefix: str = ""
    uses_per_user: int | None = None
    owner_only: int = 0
    valid_days: int | None = None
    offer: str | None = None  # as JSON
    offer_version: int | None = None  # None until it first changes
    words: int = 0  # how many of its codes were chosen
    rehearsal: str | None = None  # the id of the rehearsal that it belongs to

    @property
    def format(self) -> Format[Any]:
        return format_of(self.alphabet, self.prefix, self.length, bool(self.check_digit))

    @property
    def has_letters(self) -> bool:
        """Whether its codes are stored folded."""
        return self.alphabet == "alphanumeric"

    @property
    def whole_length(self) -> int:
        return len(self.prefix) + self.length

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def present_offer(self) -> Offer:
        """What a code that is issued now is worth."""
        return decode_offer(self.offer)

    def own_expiry_ms(self, issued_ms: int | None, stored_ms: int | None) -> int | None:
        """A code's own expiry: by `valid_days`, or the one that an import or a replacement stored, if sooner."""
        if self.valid_days is None or issued_ms is None:
            return stored_ms
        by_days_ms = issued_ms + self.valid_days * DAY_MS
        return by_days_ms if stored_ms is None else min(by_days_ms, stored_ms)

    def expiry_ms(self, issued_ms: int | None, stored_ms: int | None = None) -> int | None:
        """When one of its codes expires. With `valid_days`, that is never after the set does."""
        own_ms = self.own_expiry_ms(issued_ms, stored_ms)
        if own_ms is None:
            return self.expires_ms
        if self.valid_days is None or self.expires_ms is None:
            return own_ms
        return min(own_ms, self.expires_ms)

    @property
    def has_issued(self) -> bool:
        """Whether someone holds a code that its dates bear on. A redemption can be rolled back."""
        return bool(self.issued or self.redeemed)

    def is_over(self, now_ms: int) -> bool:
        return self.voided_ms is not None or (self.expires_ms is not None and now_ms >= self.expires_ms)

    def moment(self, instant_ms: int | None) -> datetime | None:
        """An instant, if there is one, in the set's time zone."""
        return None if instant_ms is None else _moment_in(self.timezone, instant_ms)

    def count(self, state: State, change: int) -> None:
        match state:
            case State.READY:
                self.ready += change
            case State.ISSUED:
                self.issued += change
            case State.REDEEMED:
                self.redeemed += change
            case State.VOIDED:
                self.voided += change

    def new_ids(self, count: int) -> range:
        """Reserve row ids for this many new codes."""
        first = row_id(self.number, self.last_position + 1)
        self.last_position += count
        return range(first, first + count)


@lru_cache(maxsize=64)  # a batch's answers share one instant
def _moment_in(timezone: str, instant_ms: int) -> datetime:
    return from_ms(instant_ms, ZoneInfo(timezone))


_COLUMNS = ", ".join(f"s.{name}" for name in CodeSet.__struct_fields__)
_SELECT = f"""SELECT @ITEM({_COLUMNS}) AS item
              FROM code_sets s WHERE s.id IN (SELECT r.id FROM @ROWS) ORDER BY s.id"""
_READ = BatchQuery(CodeSet, _SELECT, id="text")
_LOCK = BatchQuery(CodeSet, _SELECT + " @LOCKED", id="text")
_SELECT_BY_CODE = f"""SELECT @ITEM({_COLUMNS}) AS item FROM code_sets s WHERE s.number IN (
        SELECT coalesce(r.id, (SELECT id FROM codes WHERE code = r.code)) >> {POSITION_BITS} FROM @ROWS)
    ORDER BY s.id"""
_READ_BY_CODE = BatchQuery(CodeSet, _SELECT_BY_CODE, id="int", code="text")
_LOCK_BY_CODE = BatchQuery(CodeSet, _SELECT_BY_CODE + " @LOCKED", id="int", code="text")
_COUNTS: dict[str, ColumnKind] = dict.fromkeys(
    ("last_position", "exhausted", "ready_expiry_ms", "ready", "issued", "redeemed", "voided", "has_pins"),
    "int",
)
_SAVE = BatchChange(
    f"""UPDATE code_sets SET {", ".join(f"{name} = r.{name}" for name in _COUNTS)}
        FROM @ROWS WHERE code_sets.number = r.number""",
    number="int",
    **_COUNTS,
)
_number_and_counts = attrgetter("number", *_COUNTS)


def load_sets(tx: Tx, ids: Iterable[str], *, lock: bool) -> dict[str, CodeSet]:
    """Those of these sets that exist, by id. Whoever changes a set's codes must hold that set's lock."""
    sets: dict[str, CodeSet] = {}
    query = _LOCK if lock else _READ
    wanted = [(set_id,) for set_id in ids if ID_PATTERN.fullmatch(set_id)]
    query.then(tx, wanted, lambda row: sets.update({row.id: row}))
    return sets


def sets_by_number(tx: Tx, numbers: Iterable[int]) -> dict[int, CodeSet]:
    """Those of these sets that this database has, without their locks."""
    ids = tx.column(select(code_sets.c.id).where(code_sets.c.number.in_(numbers)))
    return {code_set.number: code_set for code_set in load_sets(tx, ids, lock=False).values()}


def load_set(tx: Tx, set_id: str, *, lock: bool) -> CodeSet:
    sets = load_sets(tx, [set_id], lock=lock)
    if set_id not in sets:
        raise unknown_set(set_id)
    return sets[set_id]


def unknown_set(set_id: str) -> NotFound:
    name = repr(set_id) if ID_PATTERN.fullmatch(set_id) else "of that id"
    return NotFound(
        f"there is no code set {name}",
        Remedy(
            cli="`fairdraw codes create` makes one",
            api="POST /v1/code-sets makes one",
            console="make one on the Codes page",
        ),
    )


def lock_sets_of(tx: Tx, wanted: Sequence[tuple[int | None, str | None]]) -> dict[int, CodeSet]:
    """Lock the sets of some codes, each named by its row's id or by its text. Returns them by number."""
    return {found.number: found for found in _LOCK_BY_CODE(tx, wanted)}


def read_sets_of(tx: Tx, wanted: Sequence[tuple[int | None, str | None]]) -> dict[int, CodeSet]:
    """As `lock_sets_of`, but with no lock, and it may be `pipelined`."""
    sets: dict[int, CodeSet] = {}
    _READ_BY_CODE.then(tx, wanted, lambda row: sets.update({row.number: row}))
    return sets


def save_counts(tx: Tx, sets: Iterable[CodeSet]) -> None:
    _SAVE.each(tx, [_number_and_counts(code_set) for code_set in sets])


def room_in(tx: Tx, code_set: CodeSet) -> int:
    """The most that a generated set could still give: its ready codes, and what no set has taken."""
    sets = code_sets.c
    shape = (sets.alphabet, sets.prefix, sets.length, sets.check_digit)
    total = func.sum(sets.ready + sets.issued + sets.redeemed + sets.voided)
    totals = select(*shape, total).where(sets.source == "generated", as_long_as(code_set)).group_by(*shape)
    taken = sum(
        int(count)
        for alphabet, prefix, length, check_digit, count in tx.execute(totals)
        if code_set.format.contains(format_of(alphabet, prefix, length, bool(check_digit)))
    )
    return max(0, code_set.format.size - taken) + code_set.ready


def as_long_as(code_set: CodeSet) -> ColumnElement[bool]:
    """The condition for the sets whose codes, with their prefixes, are as long as this one's."""
    return func.length(code_sets.c.prefix) + code_sets.c.length == code_set.whole_length


class SetChange(NamedTuple):
    name: str
    old: str
    new: str

    def __str__(self) -> str:
        return f"{self.name}: {self.old} -> {self.new}"


def set_changes(old: CodeSet, new: CodeSet) -> list[SetChange]:
    changes = []
    for name, old_ms, new_ms in (
        ("valid_from", old.valid_from_ms, new.valid_from_ms),
        ("expires", old.expires_ms, new.expires_ms),
    ):
        if old_ms != new_ms:
            changes.append(SetChange(name, _written(name, old_ms, old), _written(name, new_ms, new)))
    if old.timezone != new.timezone:
        changes.append(SetChange("timezone", f'"{old.timezone}"', f'"{new.timezone}"'))
    for name in OFFER:
        before = _as_json(getattr(old.present_offer(), name))
        after = _as_json(getattr(new.present_offer(), name))
        if before != after:
            changes.append(SetChange(name, before, after))
    return changes


def record_changes(tx: Tx, caller: Caller, set_id: str, changes: Sequence[str]) -> None:
    """Log a change of dates or of the offer, whichever way it was made."""
    for operation, names in ((_REDATE, DATES), (_REOFFER, OFFER)):
        if lines := [line for line in changes if line.startswith(names)]:
            record(tx, caller, operation, set_id, "; ".join(lines))


def latest_redating(set_id: str, newest_first: Iterable[Action]) -> list[str]:
    """The changes in a set's latest change of dates, if these actions hold one."""
    for action in newest_first:
        if action.operation == _REDATE and action.target == set_id and action.detail:
            return action.detail.split("; ")
    return []


def spec_faults(tx: Tx, spec: CodeSetSpec, existing: CodeSet | None) -> list[Fault]:
    """What keeps this spec from creating a set, or from applying to the one that exists."""
    if existing is None:
        new = as_declared(CodeSet(0, spec.id), spec)
        if new.alphabet == "digits" and new.prefix and not new.prefix.isdigit():
            return [
                Fault(
                    "prefix",
                    'has letters, but the alphabet is "digits"; choose "alphanumeric", or use digits',
                )
            ]
        if tx.storage.home and new.source == "generated" and not new.format.is_boundless:
            least = f"{new.format.boundless_from} or more random {new.format.unit}s"
            return [Fault("length", f"must leave {least} outside the home database; raise it")]
        return []
    remedy = "only its dates, worth and metadata can change, so leave this out or use a new set"
    faults = [
        Fault(name, f"the set {spec.id!r} already has {_setting(existing, name)}; {remedy}")
        for name, value in _fixed(spec).items()
        if value != getattr(existing, name)
    ]
    merged = as_declared(existing, spec)
    if merged.valid_from_ms and merged.expires_ms and merged.expires_ms <= merged.valid_from_ms:
        faults.append(
            Fault("expires", f"the set {spec.id!r} would expire before it is valid; give both dates")
        )
    return faults


def declare(tx: Tx, spec: CodeSetSpec, existing: CodeSet | None, rehearsal: str | None = None) -> None:
    """Create the set, or change its dates and its offer. The spec must have no `spec_faults`."""
    if existing is None:
        new = as_declared(CodeSet(claim_here(tx, "code_set", spec.id), spec.id, rehearsal=rehearsal), spec)
        tx.execute(insert(code_sets).values(**msgspec.structs.asdict(new), created_ms=tx.now_ms()))
        return
    changed = _dates(spec)
    offer = _offer(existing, spec)
    if offer != existing.offer:
        version = existing.offer_version or 0
        past = {"code_set": existing.number, "version": version, "offer": json_text(existing.present_offer())}
        tx.execute(insert(past_offers).values(past))
        changed |= {"offer": offer, "offer_version": version + 1}
    if changed:
        tx.execute(update(code_sets).filter_by(number=existing.number).values(changed))


def as_declared(code_set: CodeSet, spec: CodeSetSpec) -> CodeSet:
    """The set as it would be with this spec applied."""
    return msgspec.structs.replace(code_set, **_fixed(spec), **_dates(spec), offer=_offer(code_set, spec))


def spec_of(code_set: CodeSet) -> CodeSetSpec:
    """What declares a new set like this one. It leaves out the defaults."""
    plain = CodeSet(0, code_set.id)

    def unusual(name: str) -> Any:
        value = getattr(code_set, name)
        return None if value == getattr(plain, name) else value

    offer = code_set.present_offer()
    is_dated = code_set.valid_from_ms or code_set.expires_ms or code_set.valid_days
    return CodeSetSpec(
        id=code_set.id,
        source=unusual("source"),
        length=unusual("length"),
        check_digit=bool(code_set.check_digit) or None,
        uses=unusual("uses"),
        timezone=code_set.timezone if is_dated else unusual("timezone"),
        valid_from=code_set.moment(code_set.valid_from_ms),
        expires=code_set.moment(code_set.expires_ms),
        alphabet=unusual("alphabet"),
        prefix=unusual("prefix"),
        uses_per_user=code_set.uses_per_user,
        owner_only=bool(code_set.owner_only) or None,
        valid_days=code_set.valid_days,
        worth=offer.worth,
        metadata=offer.metadata,
    )


def _fixed(spec: CodeSetSpec) -> dict[str, Any]:
    return _stated(
        source=spec.source,
        alphabet=spec.alphabet,
        prefix=spec.prefix,
        length=spec.length,
        check_digit=_as_number(spec.check_digit),
        uses=spec.uses,
        uses_per_user=spec.uses_per_user,
        owner_only=_as_number(spec.owner_only),
        valid_days=spec.valid_days,
    )


def _offer(code_set: CodeSet, spec: CodeSetSpec) -> str | None:
    """The set's offer with this spec applied. An empty table takes that part away."""
    present = code_set.present_offer()
    worth = present.worth if spec.worth is None else spec.worth
    metadata = present.metadata if spec.metadata is None else spec.metadata
    return Offer(None if worth == NO_WORTH else worth, metadata or None).encode()


def _as_number(flag: bool | None) -> int | None:
    return None if flag is None else int(flag)


def _as_json(value: object) -> str:
    return "not set" if value is None else json_text(value)


def _dates(spec: CodeSetSpec) -> dict[str, Any]:
    return _stated(
        timezone=spec.timezone,
        valid_from_ms=spec.valid_from and to_ms(spec.valid_from),
        expires_ms=spec.expires and to_ms(spec.expires),
    )


def _setting(code_set: CodeSet, name: str) -> str:
    value = getattr(code_set, name)
    return f"no {name}" if value in (None, "") else f"{name} = {value}"


def _written(name: str, instant_ms: int | None, code_set: CodeSet) -> str:
    if instant_ms is None:
        return "not set"
    moment = from_ms(instant_ms, code_set.zone)
    return format_end(moment) if name == "expires" else format_moment(moment)


def _stated(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
