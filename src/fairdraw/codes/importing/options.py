"""What an import is told, and what it reports."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Literal

from msgspec import Struct

from fairdraw.errors import WayIn
from fairdraw.files.dates import DateOrder

ImportPhase = Literal["reading", "comparing", "storing"]
# Called with the phase, the rows just done, and the phase's total where it is known.
Progress = Callable[[ImportPhase, int, int | None], None]

LISTED_MAX = 50
SAMPLE_SIZE = 10


class Options(Struct, frozen=True, kw_only=True):
    issued: bool = False
    dry_run: bool = False
    rejects: str | Path | None = None
    column: str | None = None
    no_header: bool = False
    encoding: str | None = None
    separator: str | None = None
    date_order: DateOrder | None = None
    pad_zeros: bool = False
    mixed_lengths: bool = False
    way_in: WayIn = "cli"  # in whose terms faults give their remedies


class Sample(Struct, frozen=True):
    """A new code, as it was read."""

    code: str
    state: str
    uses_left: int
    user_id: str | None
    reference: str | None
    expires: datetime | None


class Report(Struct):
    rows: int = 0
    new: int = 0
    stored: int = 0
    already_present: int = 0
    repeated: int = 0
    rejected: int = 0
    interrupted: bool = False
    notices: list[str] = []
    faults: list[str] = []
    sample: list[Sample] = []  # in a dry run

    def notice(self, message: str) -> None:
        if len(self.notices) < LISTED_MAX:
            self.notices.append(message)
        elif len(self.notices) == LISTED_MAX:
            self.notices.append("further notices are left out")
