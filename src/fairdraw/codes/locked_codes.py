"""One batch's working copy of some codes and their uses: locked and read once, written once."""

import os
from collections import Counter
from collections.abc import Iterable
from hashlib import blake2b

from msgspec.structs import astuple
from sqlalchemy import update

from fairdraw.codes.offers import NO_OFFER
from fairdraw.codes.registry import Elsewhere
from fairdraw.codes.rows import (
    Code,
    Use,
    count_redemptions_by_user,
    find_codes,
    find_codes_by_text,
    find_holds,
    find_last_redemptions,
    find_uses,
    offers_of,
)
from fairdraw.codes.sets import ISSUED, REDEEMED, VOIDED, CodeSet, lock_sets_of, save_counts
from fairdraw.codes.spelling import is_folded_only
from fairdraw.storage import BatchChange, BatchInsert, BatchUpdate, Tx, pipelined
from fairdraw.storage.backend import ColumnKind
from fairdraw.storage.tables import FIRST_DATABASE_OWNER, POSITION_MASK, codes

WIN_REVOKED = "its win was revoked"  # the reason in a code's history
WIN_LAPSED = "its win was not claimed in time"
TAG_BYTES = 4
TAGS_AT_ONCE = 256

_SPEND = BatchUpdate(
    """UPDATE codes SET state = r.state, uses_left = r.uses_left, last_use = r.last_use
       FROM @ROWS WHERE codes.id = r.id AND codes.uses_left = r.uses_before""",
    id="int",
    state="int",
    uses_left="int",
    last_use="int",
    uses_before="int",
)
_USE_COLUMNS: dict[str, ColumnKind] = {
    "code": "int",
    "n": "int",
    "tag": "text",
    "status": "text",
    "key_id": "text",
    "reference": "text",
    "user_id": "text",
    "held_ms": "int",
    "until_ms": "int",
    "redeemed_ms": "int",
    "undone_ms": "int",
    "confirmed_by": "text",
    "undone_by": "text",
    "user_hash": "int",
    "order_total": "text",
    "discount": "text",
    "currency": "text",
}
_ADD_USES = BatchInsert("uses", **_USE_COLUMNS)
_STORE_USES = BatchChange.insert(
    "uses",
    """ON CONFLICT (code, n) DO UPDATE SET status = excluded.status, until_ms = excluded.until_ms,
       redeemed_ms = excluded.redeemed_ms, undone_ms = excluded.undone_ms,
       order_total = excluded.order_total, discount = excluded.discount, currency = excluded.currency,
       confirmed_by = excluded.confirmed_by, undone_by = excluded.undone_by WHERE uses.tag = excluded.tag""",
    **_USE_COLUMNS,
)


class LockedCode:
    """A code, with those of its uses that the batch needs."""

    __slots__ = ("_checkouts", "code", "code_set", "holds", "last_use_before", "offer", "uses", "uses_before")

    def __init__(self, code: Code, code_set: CodeSet) -> None:
        self.code = code
        self.code_set = code_set
        self.offer = NO_OFFER
        self.uses_before = code.uses_left
        self.last_use_before = code.last_use or 0
        self.uses: dict[int, Use] = {}
        self.holds: dict[int, Use] = {}  # those in force
        self._checkouts: dict[tuple[str, str | None], int] = {}  # by reference and user: their latest hold

    def add_hold(self, hold: Use) -> None:
        self.holds[hold.n] = hold
        if hold.reference:
            self._checkouts[hold.reference, hold.user_id] = hold.n

    def hold_of(self, reference: str | None, user_id: str | None) -> Use | None:
        """The hold in force of one checkout. Only a reference tells a checkout from others."""
        if not reference or (reference, user_id) not in self._checkouts:
            return None
        return self.holds.get(self._checkouts[reference, user_id])

    def user_hash(self, user_id: str) -> int:
        """What one user's uses of this code are counted by. A replacement carries on its original's counts."""
        original = (self.code.original or self.code.id).to_bytes(8)
        return int.from_bytes(blake2b(original + user_id.encode(), digest_size=8).digest(), signed=True)

    def last_redemption(self) -> Use | None:
        redeemed = [use for use in self.uses.values() if use.status == "redeemed"]
        return max(redeemed, key=lambda use: use.n, default=None)


def void_code(
    tx: Tx, locked: LockedCode, key_id: str, reason: str | None, replaced_by: int | None = None
) -> None:
    """End a code for good. The caller holds its set's lock."""
    code = locked.code
    if code.state is VOIDED:
        return
    locked.code_set.count(code.state, -1)
    locked.code_set.count(VOIDED, 1)
    code.state = VOIDED
    code.voided_ms = tx.now_ms()
    code.replaced_by = replaced_by
    change = update(codes).values(
        state=code.state,
        voided_ms=code.voided_ms,
        voided_by=key_id,
        void_reason=reason,
        replaced_by=replaced_by,
    )
    tx.execute(change.filter_by(id=code.id))
    save_counts(tx, [locked.code_set])


class LockedCodes:
    """The codes that a batch names, by their texts or by (row id, number) of their uses.

    Making it locks their sets. Then come `read_codes`, `read_uses`, `read_users`, the changes in memory, and `save`.
    """

    def __init__(self, tx: Tx, texts: set[str], uses: set[tuple[int, int]]) -> None:
        self._tx = tx
        self._wanted_uses = uses
        self._wanted_texts = texts
        self._wanted_rows = [(row, None) for row in {row for row, _ in uses}]
        self._read_early: list[Code] = []
        if tx.backend.name == "sqlite":
            # No code can change within the transaction, so one look-up gives both the code and its set.
            self._read_early = find_codes_by_text(tx, [(text,) for text in texts])
            self._wanted_texts = set()
        its_sets = {code.id & ~POSITION_MASK for code in self._read_early}
        named = [(row, None) for row in its_sets] + [(None, text) for text in self._wanted_texts]
        self._sets = lock_sets_of(tx, [*self._wanted_rows, *named])
        self.by_id: dict[int, LockedCode] = {}
        self._by_text: dict[str, LockedCode] = {}
        self._elsewhere: dict[str, int] = {}
        self._changed: dict[tuple[int, int], Use] = {}
        self._only_new_uses = True
        self._tags: list[str] = []
        self._redeemed: Counter[int] = Counter()  # by user hash
        self._held: Counter[int] = Counter()

    def read_codes(self) -> None:
        def keep(code: Code) -> None:
            # A code that appeared after the locks were taken is not there yet.
            if code_set := self._sets.get(code.set_number):
                locked = LockedCode(code, code_set)
                self.by_id[code.id] = locked
                self._by_text[code.code] = locked
            elif code.set_number >= FIRST_DATABASE_OWNER:
                self._elsewhere[code.code] = code.set_number

        find_codes.then(self._tx, self._wanted_rows, keep)
        find_codes_by_text.then(self._tx, [(text,) for text in self._wanted_texts], keep)
        for code in self._read_early:
            keep(code)

    def find(self, text: str, spellings: tuple[str, ...], *, here_only: bool = False) -> LockedCode | None:
        """The code of one of these spellings. Raises Elsewhere for one of another database, unless `here_only`."""
        if text in self._elsewhere and not here_only:
            raise Elsewhere(self._elsewhere[text] - FIRST_DATABASE_OWNER)
        locked = self._by_text.get(text)
        if locked and locked.code_set.source == "partner" and is_folded_only(text, spellings):
            return None
        return locked

    def read_uses(self, now_ms: int) -> None:
        """Read the uses that were named, the holds in force, and each code's last redemption and offer."""

        def keep(use: Use) -> None:
            locked = self.by_id[use.code]
            use = locked.uses.setdefault(use.n, use)
            if use.holds_at(now_ms) and use.n not in locked.holds:
                locked.add_hold(use)
                if use.user_hash is not None:
                    self._held[use.user_hash] += 1

        used = [row for row, locked in self.by_id.items() if locked.code.last_use]
        with pipelined(self._tx):
            find_uses.then(self._tx, [use for use in self._wanted_uses if use[0] in self.by_id], keep)
            find_holds.then(self._tx, [(row, now_ms) for row in used], keep)
            find_last_redemptions.then(self._tx, [(row,) for row in used], keep)
        if any(code_set.offer or code_set.offer_version for code_set in self._sets.values()):
            found = [(locked.code, locked.code_set) for locked in self.by_id.values()]
            for row, offer in offers_of(self._tx, found).items():
                self.by_id[row].offer = offer

    def read_users(self, asked: Iterable[tuple[tuple[str, ...], str]]) -> None:
        """Where sets limit them, count the redemptions of these users, and of those whose uses were named."""
        if not any(code_set.uses_per_user for code_set in self._sets.values()):
            return
        named = (self.by_id[row].uses.get(n) for row, n in self._wanted_uses if row in self.by_id)
        hashes = {use.user_hash for use in named if use and use.user_hash is not None}
        for spellings, user_id in asked:
            found = (self._by_text[text] for text in spellings if text in self._by_text)
            hashes.update(locked.user_hash(user_id) for locked in found if locked.code_set.uses_per_user)
        self._redeemed.update(dict(count_redemptions_by_user(self._tx, [(each,) for each in hashes])))

    def taken_by(self, locked: LockedCode, user_id: str) -> int:
        """How many uses of the code this user has redeemed or holds. `read_users` must have named them."""
        user_hash = locked.user_hash(user_id)
        return self._redeemed[user_hash] + self._held[user_hash]

    def redeemed_with(self, use: Use) -> int:
        """How many redemptions of its code the user of this use has."""
        return 0 if use.user_hash is None else self._redeemed[use.user_hash]

    def open_use(self, locked: LockedCode, key_id: str, reference: str | None, user_id: str | None) -> Use:
        """Start the code's next use, as a hold. It is stored only if it is then passed to `record`."""
        if not self._tags:  # one system call serves many uses
            self._tags = os.urandom(TAG_BYTES * TAGS_AT_ONCE).hex(" ", TAG_BYTES).split()
        n = (locked.code.last_use or 0) + 1
        use = Use(locked.code.id, n, self._tags.pop(), "held", key_id, reference, user_id)
        if locked.code_set.uses_per_user and user_id is not None:
            use.user_hash = locked.user_hash(user_id)
        locked.code.last_use = n
        locked.uses[n] = use
        return use

    def record(self, locked: LockedCode, use: Use, uses_change: int = 0) -> None:
        """Note a changed use, and what it did to its code."""
        self._changed[use.code, use.n] = use
        if use.n <= locked.last_use_before:
            self._only_new_uses = False
        holds_before = len(locked.holds)
        if use.status == "held":
            locked.add_hold(use)
        else:
            locked.holds.pop(use.n, None)
        if use.user_hash is not None:
            self._held[use.user_hash] += len(locked.holds) - holds_before
            self._redeemed[use.user_hash] -= uses_change
        code = locked.code
        code.uses_left += uses_change
        code_set = locked.code_set
        if code.state is ISSUED and not code.uses_left:
            code.state = REDEEMED
            code_set.issued -= 1
            code_set.redeemed += 1
        elif code.state is REDEEMED and code.uses_left:
            code.state = ISSUED
            code_set.redeemed -= 1
            code_set.issued += 1

    def save(self) -> None:
        spent = []
        sets = {}
        for row in sorted({row for row, _ in self._changed}):
            locked = self.by_id[row]
            code = locked.code
            spent.append((row, int(code.state), code.uses_left, code.last_use, locked.uses_before))
            sets[locked.code_set.number] = locked.code_set
        _SPEND.each(self._tx, spent)
        if self._only_new_uses:  # the usual batch, which a plain insert stores for less
            _ADD_USES.send(self._tx, list(map(astuple, self._changed.values())))
        else:
            _STORE_USES.each(self._tx, list(self._changed.values()))
        save_counts(self._tx, sets.values())
