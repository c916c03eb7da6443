"""Any supported file as one stream of records."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from fairdraw.codes.importing.columns import FIELDS, find_layout, places_in, split_merit
from fairdraw.codes.importing.options import Options
from fairdraw.errors import InvalidRequest
from fairdraw.files.cells import HEAD_ROWS, UNDECODED, Row, bare
from fairdraw.files.text_files import encoding_remedy, read_lines, split_rows
from fairdraw.files.workbooks import is_workbook, read_sheets
from fairdraw.values.text import shown

Notice = Callable[[str], None]


class Record(NamedTuple):
    place: str
    values: dict[str, str]
    cells: list[str]
    fault: str | None = None


def read_records(path: Path, length: int | None, options: Options, notice: Notice) -> Iterator[Record]:
    """`length` is None for a partner's codes."""
    if is_workbook(path):
        for name, rows in read_sheets(path):
            yield from _table(path, f"sheet {shown(name)}, ", rows, length, options, notice)
        return
    first = next(filter(str.strip, read_lines(path, options.encoding)), "")
    lines = read_lines(path, options.encoding)
    if re.match(r'\s*\{\s*"', first):
        yield from _json_lines(lines, options)
    else:
        rows = split_rows(lines, options.separator, lambda head: split_merit(head, length, options))
        yield from _table(path, "", rows, length, options, notice)


def _table(
    path: Path, sheet: str, rows: Iterator[Row], length: int | None, options: Options, notice: Notice
) -> Iterator[Record]:
    head = list(islice(rows, HEAD_ROWS))
    if not head:
        return
    try:
        places, header, first_line = find_layout(head, length, options)
    except InvalidRequest as error:
        message = sheet + error.worded_for(options.way_in)
        if any(UNDECODED.search("".join(cells)) for _, cells in head):
            message += f"; or {encoding_remedy(path).worded_for(options.way_in)}"
        raise InvalidRequest(message) from None
    names = header[1] if header else []
    if header and UNDECODED.search("".join(names)):
        raise InvalidRequest(f"line {header[0]}, the header, is not UTF-8", encoding_remedy(path))
    width = len(names) or max(len(cells) for _, cells in head)
    labels = [shown(name) if name.strip() else "" for name in names] or [str(n + 1) for n in range(width)]
    if unread := [label for at, label in enumerate(labels) if label and at not in places.values()]:
        notice(f"{sheet}columns not read: {', '.join(unread[:20])}")
    # In an export, spaces around a user's text are part of it.
    trim = tuple(names) != FIELDS
    for line, cells in chain(head, rows):
        if line < first_line and cells != names:
            notice(f"{sheet}line {line} is taken as a title")
        if line < first_line or cells == names:
            continue
        values = {field: cells[at] for field, at in places.items() if at < len(cells) and cells[at]}
        if trim or not sheet:
            values = {f: bare(text, trim, not sheet, f == "code") for f, text in values.items()}
        fault = None
        if not sheet and len(cells) > width and "".join(cells[width:]).strip():
            fault = f"has {len(cells)} cells, not {width}; quote cells that hold the separator"
        yield Record(f"{sheet}line {line}", values, cells, fault)


def _json_lines(lines: Iterator[str], options: Options) -> Iterator[Record]:
    decode = msgspec.json.Decoder(dict[str, Any], float_hook=str).decode
    names: list[str] = []
    places: dict[str, int] = {}
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            entry = decode(line)
            if list(entry) != names:
                places, names = places_in(list(entry), options), list(entry)
            cells = list(entry.values())
            values = {f: cells[at] for f, at in places.items() if at < len(cells) and cells[at] is not None}
            if any(type(value) not in (str, int) for value in values.values()):
                raise ValueError
        except (ValueError, RecursionError, InvalidRequest):
            fault = 'is not a JSON object with a code and plain values; write {"code": "..."} in UTF-8'
            yield Record(f"line {number}", {}, [line.strip()], fault)
        else:
            yield Record(f"line {number}", {f: str(value) for f, value in values.items()}, [line.strip()])
