"""What all commands share: results on stdout, everything else on stderr."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import TYPE_CHECKING, Annotated

import msgspec
from cyclopts import Parameter
from rich.cells import cell_len

from fairdraw.errors import InvalidRequest
from fairdraw.settings import Settings, load_settings
from fairdraw.values.text import json_text
from fairdraw.values.times import format_end, format_moment

if TYPE_CHECKING:
    from fairdraw.app import Fairdraw

# With the marks that break a line, or reorder the text around them.
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


@Parameter(name="*", group="Common")
@dataclass(frozen=True, kw_only=True)
class Common:
    """The options of every command."""

    database_url: Annotated[str | None, Parameter(help="In place of FAIRDRAW_DATABASE_URL.")] = None
    json: Annotated[bool, Parameter(help="Print the result as JSON.")] = False

    def settings(self) -> Settings:
        return load_settings(database_url=self.database_url)

    def open(self) -> "Fairdraw":
        from fairdraw.app import Fairdraw  # `audit verify` goes without the database's code

        return Fairdraw(settings=self.settings())

    def show(self, result: object, text: str) -> None:
        """Print a command's result: as JSON if that was asked for, or else as `text`."""
        if self.json:
            sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(result)) + b"\n")
        elif text:
            print(_inert(text))
        sys.stdout.flush()


DEFAULTS = Common()
Bom = Annotated[bool, Parameter(help="Start a CSV file with a BOM, so that Excel reads it as UTF-8.")]
Yes = Annotated[bool, Parameter(alias="-y", help="Do not ask first.")]


def tell(message: str) -> None:
    """Print on stderr, apart from the result."""
    print(_inert(message), file=sys.stderr)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        tell(f"Warning: {warning}.")


def tell_if_rehearsal(fairdraw: "Fairdraw", campaign_id: str) -> None:
    if fairdraw.campaigns.is_rehearsal(campaign_id):
        tell("This is a rehearsal, so no prize is real.")


def tell_next_page(before: int | None) -> None:
    if before is not None:
        tell(f"For the next page, add --before {before}.")


def confirm(question: str, yes: bool) -> None:
    """Ask before going on, unless --yes was given. Any answer but yes raises InvalidRequest."""
    if yes:
        return
    if not sys.stdin.isatty():
        raise InvalidRequest(f"{question} Add --yes to go ahead.")
    print(f"{_inert(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise InvalidRequest("Nothing was changed.")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Plain columns that are never cut short, so that they can be copied and piped."""
    lines = [[cell(value) for value in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(_padded(line, widths) for line in lines)


def facts_table(heading: tuple[str, str], facts: Mapping[str, object]) -> str:
    """A name and a value on each line. A value of None has no line."""
    return table(heading, [(name, value) for name, value in facts.items() if value is not None])


def _padded(line: list[str], widths: list[int]) -> str:
    cells = [text + " " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True)]
    return "  ".join(cells).rstrip()


def counts_note(counts: dict[str, int]) -> str:
    """A short sentence for each count that is not zero, to add to a result."""
    return "".join(f" {label}: {count:,}." for label, count in counts.items() if count)


def cell(value: object) -> str:
    """A value as a table shows it."""
    if isinstance(value, datetime):
        return format_moment(value)
    if isinstance(value, dict):
        return json_text(value)
    return "-" if value is None else str(value)


def moment_cell(moment: datetime | None, zone: tzinfo) -> str | None:
    return format_moment(moment, zone) if moment else None


def end_cell(end: datetime | None, zone: tzinfo | None = None) -> str | None:
    return format_end(end, zone) if end else None


def _inert(text: str) -> str:
    """Escape control characters, since users' text must not drive the terminal."""
    return _CONTROLS.sub(_escaped, text)


def _escaped(found: re.Match[str]) -> str:
    point = ord(found[0])
    return f"\\x{point:02x}" if point <= 0xFF else f"\\u{point:04x}"
