"""The personal data that the action log holds: the target of an action on a player's block."""

from fairdraw.storage.personal import PersonalColumns
from fairdraw.storage.tables import actions

ACTIONS = PersonalColumns(
    actions, {"target": "account:"}, lambda person: [actions.c.target == person.subject]
)
