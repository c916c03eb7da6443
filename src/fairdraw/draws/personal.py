"""The personal data that draws and grants hold. Aliases stay, so that the log verifies and no limit is reset."""

from fairdraw.storage.personal import PersonalColumns
from fairdraw.storage.tables import draws, grants

DRAWS = PersonalColumns(draws, {"user_id": None}, lambda person: person.rows_by_alias(draws))
GRANTS = PersonalColumns(grants, {"reference": None}, lambda person: person.rows_by_alias(grants))
