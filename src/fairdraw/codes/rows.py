"""The rows of codes and of their uses."""

import re
from collections.abc import Iterable
from hashlib import blake2b
from typing import Literal

import msgspec
from msgspec import Struct
from sqlalchemy import ColumnElement, and_, case, func, literal_column, select, update

from fairdraw.codes.offers import NO_OFFER, Offer, load_past_offers
from fairdraw.codes.sets import DAY_MS, READY, REDEEMED, VOIDED, CodeSet, State
from fairdraw.storage import BatchQuery, Tx
from fairdraw.storage.tables import POSITION_BITS, codes, owned_by
from fairdraw.values.metadata import Metadata

CodeState = Literal["ready", "issued", "held", "redeemed", "expired", "voided"]

# A literal, because a partial index does not match a parameter.
IS_READY = codes.c.state == literal_column(str(READY))

# A hold that begins further ahead than this was made while the clock was wrong, and binds no one.
CLOCK_SLACK_MS = 60_000

# No spelling holds a tab, so a stored form with one cannot be looked up.
_RETIRED = "\t"


def before_retirement(stored: str) -> str:
    """The form in which a code was looked up, even if its word has since gone to another row."""
    return stored.partition(_RETIRED)[0]


class Code(Struct, array_like=True, gc=False):
    """A row of `codes`, without its PIN, which a till's check must not reach. `pins_of` reads that."""

    id: int
    code: str
    state: State
    uses_left: int
    issued_ms: int | None
    user_id: str | None
    draw: int | None
    last_use: int | None
    expires_ms: int | None
    reference: str | None
    voided_ms: int | None
    void_reason: str | None
    replaced_by: int | None
    issued_by: str | None
    voided_by: str | None
    written: str | None
    offer_version: int | None
    metadata: str | None
    original: int | None

    @property
    def text(self) -> str:
        """The code as people are shown it. `code` is how it is looked up."""
        return self.written or self.code

    @property
    def is_retired(self) -> bool:
        """Whether it is a voided word that was added again, as another row."""
        return _RETIRED in self.code

    def own_metadata(self) -> Metadata | None:
        """What its issue said about it."""
        return None if self.metadata is None else msgspec.json.decode(self.metadata, type=Metadata)

    @property
    def set_number(self) -> int:
        return self.id >> POSITION_BITS

    def expiry_ms(self, code_set: CodeSet) -> int | None:
        return code_set.expiry_ms(self.issued_ms, self.expires_ms)

    def state_at(self, code_set: CodeSet, holds: int, now_ms: int) -> CodeState:
        """The state that users see, given how many holds are in force."""
        if self.state is REDEEMED:
            return "redeemed"
        if self.state is VOIDED or code_set.voided_ms is not None:
            return "voided"
        if self.state is READY:
            return "ready"
        if (expiry_ms := self.expiry_ms(code_set)) is not None and now_ms >= expiry_ms:
            return "expired"
        return "held" if holds >= self.uses_left else "issued"


class Use(Struct, array_like=True, gc=False):
    """A row of `uses`: the `n`th hold or redemption of a code."""

    code: int  # its code's row id
    n: int
    tag: str  # random, so that a mistyped id names nobody else's use
    status: Literal["held", "released", "redeemed", "rolled_back"]
    key_id: str  # made the hold, or the redemption that had none
    reference: str | None
    user_id: str | None
    held_ms: int | None = None
    until_ms: int | None = None
    redeemed_ms: int | None = None
    undone_ms: int | None = None
    confirmed_by: str | None = None
    undone_by: str | None = None
    user_hash: int | None = None
    order_total: str | None = None
    discount: str | None = None
    currency: str | None = None

    @property
    def till(self) -> str:
        """The key or person that made it a redemption."""
        return self.confirmed_by or self.key_id

    @property
    def id(self) -> str:
        return f"{self.code:x}-{self.n}-{self.tag}"

    def masked_id(self, stored_code: str) -> str:
        """Its other id, for a caller who may act on it but not see its code. It does not give the first away."""
        tag = blake2b(f"{self.tag} {before_retirement(stored_code)}".encode(), digest_size=4).hexdigest()
        return f"{self.code:x}-{self.n}-{tag}"

    def holds_at(self, now_ms: int) -> bool:
        if self.status != "held":
            return False
        return (self.held_ms or 0) - CLOCK_SLACK_MS <= now_ms < (self.until_ms or 0)


def parse_use_id(use_id: str) -> tuple[int, int] | None:
    """The code's row id and the use's number, or None if this is no use's id."""
    parts = re.fullmatch(r"([0-9a-f]{1,15})-([0-9]{1,9})-[0-9a-f]{8}", use_id)
    return (int(parts[1], 16), int(parts[2])) if parts else None


CODE_ITEM = f"@ITEM({', '.join(f'c.{name}' for name in Code.__struct_fields__)})"
USE_ITEM = f"@ITEM({', '.join(f'u.{name}' for name in Use.__struct_fields__)})"

find_codes = BatchQuery(
    Code,
    f"""SELECT {CODE_ITEM} AS item FROM @ROWS CROSS JOIN codes c
        WHERE c.id = coalesce(r.id, (SELECT id FROM codes WHERE code = r.code))""",
    id="int",
    code="text",
)
find_codes_by_text = BatchQuery(
    Code, f"SELECT {CODE_ITEM} AS item FROM @ROWS CROSS JOIN codes c WHERE c.code = r.code", code="text"
)
find_uses = BatchQuery(
    Use,
    f"SELECT {USE_ITEM} AS item FROM @ROWS CROSS JOIN uses u WHERE u.code = r.code AND u.n = r.n",
    code="int",
    n="int",
)
find_holds = BatchQuery(
    Use,
    f"""SELECT {USE_ITEM} AS item FROM @ROWS CROSS JOIN uses u
        WHERE u.code = r.code AND u.status = 'held' AND u.until_ms > r.now_ms""",
    code="int",
    now_ms="int",
)
find_last_redemptions = BatchQuery(
    Use,
    f"""SELECT {USE_ITEM} AS item FROM @ROWS CROSS JOIN uses u WHERE u.code = r.code AND u.n = (
            SELECT n FROM uses WHERE code = r.code AND status = 'redeemed' ORDER BY n DESC LIMIT 1)""",
    code="int",
)
count_redemptions_by_user = BatchQuery(
    tuple[int, int],
    """SELECT @ITEM(r.user_hash, (SELECT count(*) FROM uses u WHERE u.user_hash = r.user_hash
                                  AND u.user_hash IS NOT NULL AND u.status = 'redeemed')) AS item FROM @ROWS""",
    user_hash="int",
)
find_revoked = BatchQuery(
    tuple[int],
    """SELECT @ITEM(w.id) AS item FROM @ROWS CROSS JOIN win_states w
       WHERE w.id = r.draw AND w.status IN ('revoked', 'lapsed')""",
    draw="int",
)
_PINS = BatchQuery(
    tuple[str, str | None],
    "SELECT @ITEM(c.code, c.pin) AS item FROM @ROWS CROSS JOIN codes c WHERE c.code = r.code",
    code="text",
)


def pins_of(tx: Tx, code_set: CodeSet, texts: Iterable[str]) -> dict[str, str]:
    """The PINs of those of a set's codes that have one, by code. A set without PINs costs no query."""
    if not code_set.has_pins:
        return {}
    return {code: pin for code, pin in _PINS(tx, [(text,) for text in texts]) if pin is not None}


def is_chosen(tx: Tx, code: Code) -> bool:
    return bool(tx.execute(select(codes.c.chosen).filter_by(id=code.id)).scalar())


def retire(tx: Tx, code: Code) -> None:
    """Free a word for another row. This one keeps its uses and how it is shown. The caller holds its set's lock."""
    change = update(codes).values(code=f"{code.code}{_RETIRED}{code.id:x}", written=code.text)
    tx.execute(change.filter_by(id=code.id))


def as_written(tx: Tx, code_set: CodeSet, stored: list[str]) -> list[str]:
    """Some of a set's codes as people are shown them. A set without letters costs no query."""
    if code_set.alphabet == "digits":
        return stored
    shown = {code.code: code.text for code in find_codes_by_text(tx, [(code,) for code in stored])}
    return [shown[code] for code in stored]


def offers_of(tx: Tx, found: Iterable[tuple[Code, CodeSet]]) -> dict[int, Offer]:
    """The offer that each code was issued with, by row id. A ready code would get its set's present one."""
    present: dict[int, Offer] = {}  # by the set's number
    offers = {}
    past = {}
    for code, code_set in found:
        if code.offer_version != code_set.offer_version and code.state is not READY:
            past[code.id] = (code_set.number, code.offer_version or 0)
            continue
        if code_set.number not in present:
            present[code_set.number] = code_set.present_offer()
        offers[code.id] = present[code_set.number]
    loaded = load_past_offers(tx, past.values())
    # One that is lost is damage, which `fairdraw check` reports. It must not fail the other codes' batch.
    return offers | {row: loaded.get(version, NO_OFFER) for row, version in past.items()}


def own_expiry(code_set: CodeSet) -> ColumnElement[int]:
    """`CodeSet.own_expiry_ms`, in SQL."""
    if code_set.valid_days is None:
        return codes.c.expires_ms
    by_days = codes.c.issued_ms + code_set.valid_days * DAY_MS
    return case((by_days < codes.c.expires_ms, by_days), else_=func.coalesce(codes.c.expires_ms, by_days))


def ready_with_expiry(code_set: CodeSet) -> ColumnElement[bool]:
    """The condition for a set's ready codes that have an expiry of their own."""
    return and_(IS_READY, owned_by(codes, code_set.number), codes.c.expires_ms.is_not(None))


def ready_rows(tx: Tx, code_set: CodeSet, count: int) -> list[int]:
    """The row ids of the oldest ready codes."""
    query = select(codes.c.id).where(IS_READY, owned_by(codes, code_set.number))
    return tx.column(query.order_by(codes.c.id).limit(count))
