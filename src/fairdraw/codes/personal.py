"""The personal data that codes and their redemptions hold."""

from collections.abc import Iterator

from sqlalchemy import func, select

from fairdraw.codes.rows import Use
from fairdraw.storage import Tx
from fairdraw.storage.personal import Person, PersonalAnswers, PersonalColumns, RowFilters, chunks
from fairdraw.storage.tables import codes, uses

_SHOWN = func.coalesce(codes.c.written, codes.c.code)


def _their_codes(person: Person) -> RowFilters:
    return [codes.c.id.in_(chunk) for chunk in chunks(person.codes)]


def _named_uses(person: Person) -> RowFilters:
    return [uses.c.user_id == person.user_id]


def _unnamed_uses(person: Person) -> RowFilters:
    """Uses of their codes that name no customer, or have their id as the reference. A word's users are strangers."""
    is_theirs = uses.c.user_id.is_(None) | (uses.c.reference == person.user_id)
    own_codes = select(codes.c.id).where(codes.c.chosen.is_(None)).correlate(None)
    return [uses.c.code.in_(own_codes.where(theirs)) & is_theirs for theirs in _their_codes(person)]


def _uses_with_a_reference(tx: Tx, person: Person) -> Iterator[tuple[str, str, Use]]:
    """Each with its code, as that is stored and as it is shown."""
    query = select(codes.c.code, _SHOWN, *(uses.c[name] for name in Use.__struct_fields__))
    query = query.join_from(uses, codes, codes.c.id == uses.c.code).where(uses.c.reference.is_not(None))
    for theirs in (*_named_uses(person), *_unnamed_uses(person)):
        for stored, shown, *row in tx.execute(query.where(theirs)):
            yield stored, shown, Use(*row)


def _use_ids(tx: Tx, person: Person) -> set[str]:
    ids = set()
    for stored, _, use in _uses_with_a_reference(tx, person):
        ids |= {use.id, use.masked_id(stored)}
    return ids


def _used_codes(tx: Tx, person: Person) -> set[str]:
    return {shown for _, shown, _ in _uses_with_a_reference(tx, person)}


def _labelled_codes(tx: Tx, person: Person) -> set[str]:
    labelled = select(_SHOWN).where(codes.c.metadata.is_not(None) | codes.c.reference.is_not(None))
    return {shown for theirs in _their_codes(person) for shown in tx.column(labelled.where(theirs))}


CODES = PersonalColumns(
    codes, {"user_id": None, "reference": None, "metadata": None, "void_reason": None}, _their_codes
)
USES = PersonalColumns(uses, {"user_id": None, "reference": None}, _named_uses)
UNNAMED_USES = PersonalColumns(uses, {"reference": None}, _unnamed_uses)
ANSWERS = PersonalAnswers("id", _use_ids, {"reference": None}, counted=False)
STATUS_ANSWERS = PersonalAnswers("code", _used_codes, {"reference": None}, counted=False, marked_by="state")
ISSUE_ANSWERS = PersonalAnswers(
    "code", _labelled_codes, {"metadata": None, "issue_reference": None}, counted=False
)
