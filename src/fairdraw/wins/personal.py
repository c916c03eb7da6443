"""The personal data that wins hold."""

from sqlalchemy import select

from fairdraw.storage.personal import Person, PersonalAnswers, PersonalColumns, RowFilters
from fairdraw.storage.tables import draws, win_states


def _states(person: Person) -> RowFilters:
    return [win_states.c.id.in_(select(draws.c.id).where(theirs)) for theirs in person.rows_by_alias(draws)]


STATES = PersonalColumns(win_states, {"note": None, "reason": None}, _states)
ANSWERS = PersonalAnswers(
    "user_id", lambda _, person: {person.user_id}, {"user_id": None, "note": None, "reason": None}
)
