"""Adds one code that somebody chose, such as WELCOME10."""

from typing import NamedTuple

from sqlalchemy import update

from fairdraw.access.actions import Caller
from fairdraw.codes.importing.code_cells import shape_fault
from fairdraw.codes.importing.store import holders_of, set_named
from fairdraw.codes.issue import encode_metadata
from fairdraw.codes.locked_codes import LockedCode
from fairdraw.codes.partner_texts import partner_readings
from fairdraw.codes.registry import register
from fairdraw.codes.rows import Code, find_codes_by_text, is_chosen, retire
from fairdraw.codes.sets import CodeSet, State, load_set, load_sets, read_sets_of, save_counts
from fairdraw.codes.spelling import HOW_READ, TYPED_LENGTH_MAX, digits_of, fold, in_ascii
from fairdraw.codes.support import lock_code
from fairdraw.errors import Expired, Fault, InvalidDocument, InvalidRequest, Remedy, Voided
from fairdraw.storage import BatchChange, Storage, Tx
from fairdraw.storage.tables import code_sets
from fairdraw.values.fields import optional_label
from fairdraw.values.metadata import Metadata

_INSERT = BatchChange.insert(
    "codes",
    "ON CONFLICT (code) DO NOTHING",
    id="int",
    code="text",
    written="text",
    chosen="int",
    state="int",
    uses_left="int",
    issued_ms="int",
    offer_version="int",
    issued_by="text",
    user_id="text",
    reference="text",
    metadata="text",
    findable="int",
)
_NEEDS_IMPORTED = Remedy(
    cli="add it to a set made with --source imported --alphabet alphanumeric",
    api='add it to a set made with source "imported" and alphabet "alphanumeric"',
    console="add it to a set of imported codes with letters",
)


class Word(NamedTuple):
    """A checked request for a chosen code."""

    written: str
    user_id: str | None
    reference: str | None
    metadata: str | None  # as JSON
    reuse: bool  # take the word from a voided code

    @property
    def code(self) -> str:
        return fold(self.written)

    @property
    def asked(self) -> tuple[object, ...]:
        """What makes a retry the same request."""
        return self._replace(written=self.code)


def read_word(
    code: str, user_id: str | None, reference: str | None, metadata: Metadata | None, *, reuse: bool
) -> Word:
    plain = None
    if isinstance(code, str) and len(code) <= TYPED_LENGTH_MAX:
        plain = in_ascii(code)
    if plain is None or len(plain) > TYPED_LENGTH_MAX:
        raise _refused(
            f"must be 1 to {TYPED_LENGTH_MAX} letters from A to Z and digits, which dashes or spaces may group; "
            "write one such as WELCOME10"
        )
    optional_label("user_id", user_id)
    optional_label("reference", reference)
    return Word(plain.upper(), user_id, reference, encode_metadata(metadata), reuse)


def reads_as_partners(storage: Storage, word: Word) -> bool:
    """It may read many rows, so it is asked before the set is locked."""
    return any(word.code in readings for readings in partner_readings(storage))


def add_word(tx: Tx, set_id: str, word: Word, caller: Caller, *, is_partners: bool) -> LockedCode:
    """Store a word as a live code. The unique index settles a race for it."""
    # The set that has the word now is locked in the same statement, which keeps the order of locks.
    holders = [holder.id for holder in read_sets_of(tx, [(None, word.code)]).values()]
    locked = {each.number: each for each in load_sets(tx, [set_id, *holders], lock=True).values()}
    code_set = load_set(tx, set_id, lock=False)
    now_ms = tx.now_ms()
    _check_set(code_set, word, now_ms)
    if is_partners:
        raise _refused(f"reads as one of a partner's codes: {HOW_READ}; choose another")
    for earlier in find_codes_by_text(tx, [(word.code,)]):
        its_set = locked.get(earlier.set_number)
        if its_set and caller.may_use(its_set.id) and is_chosen(tx, earlier):
            _take_over(tx, word, earlier, its_set)
    [row] = code_set.new_ids(1)
    live = (State.ISSUED, code_set.uses, now_ms, code_set.offer_version, caller.key_id)
    labels = (word.user_id, word.reference, word.metadata, 1 if word.reference else None)
    shown = word.written if code_set.has_letters and word.written != word.code else None
    if not register(tx, [word.code]) or not _INSERT(tx, [(row, word.code, shown, 1, *live, *labels)]):
        holder = holders_of(tx, [word.code], caller=caller).get(word.code, "another set")
        if not word.reuse:
            raise _exists(holder, "choose another")
        if read_sets_of(tx, [(None, word.code)]):
            raise _exists(holder, "only a chosen word that was voided can be reused, so choose another")
        raise _exists(
            holder, "a word cannot move between databases, so add it to a set of that one, or choose another"
        )
    code_set.issued += 1
    save_counts(tx, [code_set])
    tx.execute(update(code_sets).filter_by(number=code_set.number).values(words=code_set.words + 1))
    return lock_code(tx, (word.code,))


def _take_over(tx: Tx, word: Word, earlier: Code, its_set: CodeSet) -> None:
    """Retire the row that has the word, or say what must happen first."""
    holder = set_named(its_set.id)
    if earlier.state is not State.VOIDED and its_set.voided_ms is None:
        what = "that set, since the word is used up," if earlier.state is State.REDEEMED else "it"
        raise _exists(holder, f"choose another, or void {what} and then add it with reuse")
    if not word.reuse:
        raise _exists(holder, "that one was voided, so add it with reuse, or choose another")
    retire(tx, earlier)


def _exists(holder: str, remedy: str) -> InvalidDocument:
    return _refused(f"exists in {holder}, or reads as a code there: {HOW_READ}; {remedy}")


def _check_set(code_set: CodeSet, word: Word, now_ms: int) -> None:
    name = f"the code set {code_set.id!r}"
    if code_set.source != "imported":
        raise InvalidRequest(f"{name} takes {code_set.source} codes, not a chosen one", _NEEDS_IMPORTED)
    if code_set.voided_ms is not None:
        raise Voided(f"{name} was voided; use another")
    if code_set.is_over(now_ms):
        raise Expired(f"{name} has expired; move its expiry, or use another")
    if not code_set.has_letters and not digits_of(word.written):
        raise InvalidDocument("", [Fault("code", f"has letters, but {name} takes digits")], _NEEDS_IMPORTED)
    if fault := shape_fault(word.code, code_set):
        raise _refused(fault)
    if code_set.owner_only and word.user_id is None:
        raise InvalidDocument("", [Fault("user_id", f"{name} is owner_only; say whose code this is")])


def _refused(why: str) -> InvalidDocument:
    return InvalidDocument("", [Fault("code", why)])
