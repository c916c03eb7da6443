"""Winners as a sheet."""

from collections.abc import Iterable
from datetime import datetime

import msgspec

from fairdraw.files.sheets import Output, SheetFormat, SheetRow, write_sheet
from fairdraw.wins.service import Win


def write_wins(wins: Iterable[Win], output: Output, format: SheetFormat | None = None) -> int:
    return write_sheet(output, Win.__struct_fields__, map(_row, wins), format)


def _row(win: Win) -> SheetRow:
    row = []
    for value in msgspec.structs.astuple(win):
        if isinstance(value, datetime):
            value = value.isoformat()
        elif isinstance(value, bool):
            value = int(value)
        row.append(value)
    return row
