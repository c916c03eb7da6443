"""What a user asks of a code set."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

Source = Literal["generated", "imported", "partner"]

LENGTH_DEFAULT = 12
LENGTH_MAX = 18
USES_MAX = 1_000_000_000


class CodeSetSpec(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A field left as None takes its default in a new set, and stays as it is in an existing one."""

    id: str
    source: Source | None = None
    length: int | None = None
    check_digit: bool | None = None
    uses: int | None = None
    timezone: str | None = None
    valid_from: datetime | None = None
    expires: datetime | None = None  # the first instant at which codes are no longer valid
