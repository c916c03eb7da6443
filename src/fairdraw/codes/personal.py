"""The personal data that codes and their redemptions hold."""

from sqlalchemy import select

from fairdraw.codes.rows import Use
from fairdraw.storage import Tx
from fairdraw.storage.personal import Person, PersonalAnswers, PersonalColumns
from fairdraw.storage.tables import codes, uses

_BLANKS = {"user_id": None, "reference": None}


def _uses_with_a_reference(tx: Tx, person: Person) -> set[str]:
    query = select(uses).where(uses.c.user_id == person.user_id, uses.c.reference.is_not(None))
    return {Use(**row).id for row in tx.execute(query).mappings()}


CODES = PersonalColumns(codes, _BLANKS, lambda person: [codes.c.user_id == person.user_id])
USES = PersonalColumns(uses, _BLANKS, lambda person: [uses.c.user_id == person.user_id])
ANSWERS = PersonalAnswers("id", _uses_with_a_reference, {"reference": None}, counted=False)
