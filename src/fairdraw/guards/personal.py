"""The personal data that blocks and bot verdicts hold."""

from fairdraw.storage.personal import Person, PersonalAnswers, PersonalRows, RowFilters
from fairdraw.storage.tables import blocks, guard_hits, suspects


def _ended_block(person: Person) -> RowFilters:
    """A block in force stays, since it works by the user_id."""
    ended = blocks.c.lifted_ms.is_not(None) | (blocks.c.expires_ms <= person.now_ms)
    return [(blocks.c.subject == person.subject) & ended]


BLOCKS = PersonalRows(blocks, _ended_block)
SUSPECTS = PersonalRows(suspects, lambda person: [suspects.c.subject == person.subject])
HITS = PersonalRows(guard_hits, lambda person: [guard_hits.c.user_id == person.user_id])
ANSWERS = PersonalAnswers("value", lambda _, person: {person.user_id}, {"value": "", "reason": ""})
