"""Winners as a sheet."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from msgspec.structs import astuple

from fairdraw.errors import Busy
from fairdraw.files.sheets import Output, SheetFormat, SheetRow, write_sheet
from fairdraw.rules.claims import Claim
from fairdraw.rules.worth import NO_WORTH, Worth
from fairdraw.values.text import json_text
from fairdraw.wins.service import Extras
from fairdraw.wins.views import Win

_ALWAYS = Win.__struct_fields__[: Win.__struct_fields__.index("pin")]
_OF_DRAWINGS = ("drawing", "place", "awaits_code")
_NO_EXTRAS = Extras()


def write_wins(
    wins: Iterable[Win],
    output: Output,
    format: SheetFormat | None = None,
    *,
    bom: bool = False,
    extras: Extras = _NO_EXTRAS,
    rehearsal: bool = False,
) -> int:
    """Write wins, and return how many. The columns of `extras` come last."""
    header = list(_ALWAYS)
    if extras.pins:
        header.append("pin")
    if extras.offers:
        header += [*Worth.__struct_fields__, "metadata"]
    if extras.drawings:
        header += _OF_DRAWINGS
    if extras.claims:
        header += ["claim_deadline", "claim_answered", "lapsed"]
    header += [f"answer_{name}" for name in extras.claim_fields]
    rows = (_row(win, extras) for win in wins)
    return write_sheet(output, header, rows, format, bom=bom, rehearsal=rehearsal)


def _row(win: Win, extras: Extras) -> SheetRow:
    row = [_cell(getattr(win, name)) for name in _ALWAYS]
    if extras.pins:
        row.append(win.pin)
    elif win.pin is not None:
        raise _no_column("card with a PIN")
    if extras.offers:
        row += astuple(win.worth or NO_WORTH)
        row.append(json_text(win.metadata) if win.metadata else None)
    elif win.worth or win.metadata:
        raise _no_column("prize with a worth or metadata")
    if extras.drawings:
        row += [_cell(getattr(win, name)) for name in _OF_DRAWINGS]
    elif win.drawing:
        raise _no_column("prize of a drawing")
    if extras.claims:
        claim = win.claim or Claim((), None, None)
        row += map(_cell, (claim.deadline, claim.answered, win.lapsed))
    elif win.claim:
        raise _no_column("prize with a claim")
    answers = win.answers or {}
    if answers.keys() - extras.claim_fields:
        raise _no_column("prize with a new claim field")
    return row + [answers.get(name) for name in extras.claim_fields]


def _cell(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.isoformat()
    return int(value) if isinstance(value, bool) else value


def _no_column(what: str) -> Busy:
    return Busy(f"the first {what} was won during this export, which has no column for it; retry")
