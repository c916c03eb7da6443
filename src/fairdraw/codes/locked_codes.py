"""One batch's working copy of some codes and their uses: locked and read once, written once."""

import os
from collections.abc import Sequence

from sqlalchemy import update

from fairdraw.codes.registry import FIRST_DATABASE_OWNER, Elsewhere
from fairdraw.codes.rows import Code, Use, find_codes, find_holds, find_last_redemptions, find_uses
from fairdraw.codes.sets import CodeSet, State, lock_sets_of, save_counts
from fairdraw.storage import BatchChange, Tx, pipelined
from fairdraw.storage.tables import codes

WIN_REVOKED = "its win was revoked"  # the reason in a code's history

_SPEND = BatchChange(
    """UPDATE codes SET state = r.state, uses_left = r.uses_left, last_use = r.last_use
       FROM @ROWS WHERE codes.id = r.id AND codes.uses_left = r.uses_before""",
    id="int",
    state="int",
    uses_left="int",
    last_use="int",
    uses_before="int",
)
_STORE_USES = BatchChange.insert(
    "uses",
    """ON CONFLICT (code, n) DO UPDATE SET status = excluded.status, until_ms = excluded.until_ms,
       redeemed_ms = excluded.redeemed_ms, undone_ms = excluded.undone_ms,
       confirmed_by = excluded.confirmed_by, undone_by = excluded.undone_by WHERE uses.tag = excluded.tag""",
    code="int",
    n="int",
    tag="text",
    status="text",
    key_id="text",
    reference="text",
    user_id="text",
    held_ms="int",
    until_ms="int",
    redeemed_ms="int",
    undone_ms="int",
    confirmed_by="text",
    undone_by="text",
)


class LockedCode:
    """A code, with those of its uses that the batch needs."""

    def __init__(self, code: Code, code_set: CodeSet) -> None:
        self.code = code
        self.code_set = code_set
        self.uses_before = code.uses_left
        self.uses: dict[int, Use] = {}
        self.holds: dict[int, Use] = {}  # those in force

    def last_redemption(self) -> Use | None:
        return max((use for use in self.uses.values() if use.status == "redeemed"), key=_number, default=None)


def void_code(
    tx: Tx, account: LockedCode, key_id: str, reason: str | None, replaced_by: int | None = None
) -> None:
    """End a code for good. The caller holds its set's lock."""
    code = account.code
    if code.state is State.VOIDED:
        return
    account.code_set.count(code.state, -1)
    account.code_set.count(State.VOIDED, 1)
    code.state = State.VOIDED
    code.voided_ms = tx.now_ms()
    code.replaced_by = replaced_by
    change = update(codes).values(
        state=code.state,
        voided_ms=code.voided_ms,
        voided_by=key_id,
        void_reason=reason,
        replaced_by=replaced_by,
    )
    tx.execute(change.where(codes.c.id == code.id))
    save_counts(tx, [account.code_set])


def _number(use: Use) -> int:
    return use.n


class LockedCodes:
    def __init__(self, tx: Tx, texts: set[str], uses: set[tuple[int, int]]) -> None:
        self._tx = tx
        self._wanted_uses = uses
        self._wanted: Sequence[tuple[int | None, str | None]] = [
            *((None, text) for text in texts),
            *((row, None) for row in {row for row, _ in uses}),
        ]
        self._sets = lock_sets_of(tx, self._wanted)
        self.by_id: dict[int, LockedCode] = {}
        self._by_text: dict[str, LockedCode] = {}
        self._elsewhere: dict[str, int] = {}
        self._changed: dict[tuple[int, int], Use] = {}
        self._tags = ""

    def read_codes(self) -> None:
        def keep(code: Code) -> None:
            # A code that appeared after the locks were taken is not there yet.
            if code.set_number in self._sets:
                self.by_id[code.id] = self._by_text[code.code] = LockedCode(code, self._sets[code.set_number])
            elif code.set_number >= FIRST_DATABASE_OWNER:
                self._elsewhere[code.code] = code.set_number

        find_codes.then(self._tx, self._wanted, keep)

    def find(self, text: str, *, here_only: bool = False) -> LockedCode | None:
        if text in self._elsewhere and not here_only:
            raise Elsewhere(self._elsewhere[text])
        return self._by_text.get(text)

    def read_uses(self, now_ms: int) -> None:
        def keep(use: Use) -> None:
            account = self.by_id[use.code]
            use = account.uses.setdefault(use.n, use)
            if use.holds_at(now_ms):
                account.holds[use.n] = use

        used = [row for row, account in self.by_id.items() if account.code.last_use]
        with pipelined(self._tx):
            find_uses.then(self._tx, [use for use in self._wanted_uses if use[0] in self.by_id], keep)
            find_holds.then(self._tx, [(row, now_ms) for row in used], keep)
            find_last_redemptions.then(self._tx, [(row,) for row in used], keep)

    def open_use(self, account: LockedCode, key_id: str, reference: str | None, user_id: str | None) -> Use:
        self._tags = self._tags or os.urandom(1024).hex()
        tag, self._tags = self._tags[:8], self._tags[8:]
        n = account.code.last_use = (account.code.last_use or 0) + 1
        use = account.uses[n] = Use(account.code.id, n, tag, "held", key_id, reference, user_id)
        return use

    def record(self, account: LockedCode, use: Use, uses_change: int = 0) -> None:
        """Note a changed use, and what it did to its code."""
        self._changed[use.code, use.n] = use
        if use.status == "held":
            account.holds[use.n] = use
        else:
            account.holds.pop(use.n, None)
        code = account.code
        code.uses_left += uses_change
        if code.state is not State.VOIDED:
            account.code_set.count(code.state, -1)
            code.state = State.ISSUED if code.uses_left else State.REDEEMED
            account.code_set.count(code.state, 1)

    def save(self) -> None:
        changed = [self.by_id[row] for row in sorted({row for row, _ in self._changed})]
        _SPEND.each(
            self._tx,
            [(a.code.id, a.code.state, a.code.uses_left, a.code.last_use, a.uses_before) for a in changed],
        )
        _STORE_USES.each(self._tx, list(self._changed.values()))
        save_counts(self._tx, {a.code_set.number: a.code_set for a in changed}.values())
