"""Reads a list or a table of things to block."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from fairdraw.errors import InvalidRequest, Remedy
from fairdraw.files.cells import HEAD_ROWS, Row, bare, heading_key
from fairdraw.files.dates import DateOrder
from fairdraw.files.text_files import head_rows, read_lines, split_rows
from fairdraw.files.workbooks import is_workbook, read_sheets
from fairdraw.values.addresses import parse_address
from fairdraw.values.text import narrow, shown

_KIND_WORDS = {
    "account": "account accounts accountid user userid",
    "device": "device devices deviceid",
    "ip": "ip ips ipaddress ipv4 ipv6 cidr range iprange network",
}
_FIELD_WORDS = {
    "kind": "kind type",
    "value": "value values",
    "reason": "reason note comment",
    "expires": "expires expiry expiration expiresat expireson expirydate until validuntil",
}
KINDS = {word: kind for kind, words in _KIND_WORDS.items() for word in words.split()}
_FIELDS = {word: field for field, words in _FIELD_WORDS.items() for word in words.split()}
_IP_COMMENT = re.compile(r"[#;].*", re.DOTALL)
_NAME_COMMENT = re.compile(r"(^|\s)#.*", re.DOTALL)
_TABLE_COMMENT = re.compile(r"\s*#+\s+\S")


class Reading(Struct, frozen=True, kw_only=True):
    kind: str | None = None
    encoding: str | None = None
    date_order: DateOrder | None = None


class Record(NamedTuple):
    place: str
    values: dict[str, str]
    fault: str | None = None


Notice = Callable[[str], None]


def read_records(path: Path, reading: Reading, notice: Notice) -> Iterator[Record]:
    kind = reading.kind
    if is_workbook(path):
        for name, rows in read_sheets(path):
            yield from _records(f"sheet {shown(name)}, ", rows, kind, notice)
        return

    def merit(rows: Sequence[Row]) -> tuple[int, ...]:
        header = _find_header(rows, kind)
        return (1, len(header[1])) if header else (0, 0)

    if _find_header(head_rows(read_lines(path, reading.encoding), merit), kind):
        rows = split_rows(read_lines(path, reading.encoding), None, merit)
    else:
        lines = enumerate(read_lines(path, reading.encoding), 1)
        rows = ((line, [text]) for line, text in lines if text.strip() and not text.startswith("sep="))
    yield from _records("", rows, kind, notice)


def _records(sheet: str, rows: Iterator[Row], kind: str | None, notice: Notice) -> Iterator[Record]:
    head = list(islice(rows, HEAD_ROWS))
    if header := _find_header(head, kind):
        yield from _table(sheet, chain(head, rows), header, kind, notice)
    elif head and kind is None:
        raise InvalidRequest(
            f"{sheet}has no header with kind and value",
            Remedy(
                cli="add one, or for a plain list give --kind",
                api="add one, or for a plain list give the kind parameter",
            ),
        )
    elif kind:
        yield from _list(sheet, chain(head, rows), kind)


def _find_header(head: Sequence[Row], kind: str | None) -> Row | None:
    rows = [row for row in head if not re.match(r"\s*[#;].", row[1][0])]
    for row in rows:
        keys = [heading_key(cell[:200]) for cell in row[1] if cell.strip()]
        if "value" in map(_FIELDS.get, keys) and (len(keys) > 1 or row is rows[0] or kind == "ip"):
            return row
    for row in rows:
        # A column may be headed by its kind. But "ip" beside an address is data, and so may "user" be.
        keys = [heading_key(cell[:200]) for cell in row[1] if cell.strip()]
        named = [key for key in keys if key in KINDS]
        plain = any(key in _FIELDS for key in keys) or any(key.endswith("id") for key in named)
        if named and (plain or (len(keys) == 1 and (row is rows[0] or kind == "ip"))):
            return row
    return None


def _list(sheet: str, rows: Iterator[Row], kind: str) -> Iterator[Record]:
    comment = _IP_COMMENT if kind == "ip" else _NAME_COMMENT
    for line, cells in rows:
        text = comment.sub("", "\t".join(cells)).strip().strip(",;").strip()
        if len(text) > 1 and text[0] == text[-1] == '"':
            text = text[1:-1].replace('""', '"')
        if not text:
            continue
        fault = None
        if re.search(r"[,;\t]", text):
            fault = f"{shown(text)} looks like several cells; add a header that names the `value` column"
        yield Record(f"{sheet}line {line}", {"kind": kind, "value": _bare(text, sheet)}, fault)


def _table(
    sheet: str, rows: Iterator[Row], header: Row, kind: str | None, notice: Notice
) -> Iterator[Record]:
    header_line, names = header
    places, kind = _places(f"{sheet}line {header_line}", names, kind)
    if unread := [shown(name) for at, name in enumerate(names) if name.strip() and at not in places.values()]:
        notice(f"{sheet}columns not read: {', '.join(unread[:20])}")
    for line, cells in rows:
        if cells == names or (_TABLE_COMMENT.match(cells[0]) and places.get("reason") != 0):
            continue
        values = {field: _bare(cells[at], sheet) for field, at in places.items() if at < len(cells)}
        values["kind"] = values.get("kind") or kind or ""
        if line < header_line and not _is_data(values, "kind" in places):
            notice(f"{sheet}line {line} is taken as a title")
            continue
        fault = None
        if "".join(cells[len(names) :]).strip():
            fault = f"has {len(cells)} cells, not {len(names)}; quote cells that hold the separator"
        yield Record(f"{sheet}line {line}", values, fault)


def _places(place: str, names: list[str], kind: str | None) -> tuple[dict[str, int], str | None]:
    """Which column holds what, and the kind of rows that state none."""
    keys = [heading_key(name[:200]) for name in names]
    fields = [_FIELDS.get(key) for key in keys]
    if "value" not in fields:
        named = [at for at, key in enumerate(keys) if key in KINDS and kind in (None, KINDS[key])]
        if len(named) != 1:
            raise InvalidRequest(
                f"{place}: cannot tell which column to block",
                Remedy(
                    cli="head it `value`, or give the --kind that it holds",
                    api="head it `value`, or give the kind parameter for what it holds",
                ),
            )
        fields[named[0]], kind = "value", KINDS[keys[named[0]]]
    places: dict[str, int] = {}
    for at, field in enumerate(fields):
        if field and places.setdefault(field, at) != at:
            raise InvalidRequest(f"{place}: two columns mean {field}; rename one")
    if kind is None and "kind" not in places:
        raise InvalidRequest(
            f"{place}: has no kind column",
            Remedy(cli="add one, or give --kind", api="add one, or give the kind parameter"),
        )
    return places, kind


def _is_data(values: dict[str, str], states_kind: bool) -> bool:
    """Rows above the header, as in joined files, are no title."""
    value = values.get("value", "")
    is_address = parse_address(narrow(value).partition("/")[0]) is not None
    return is_address or bool(value and states_kind and heading_key(values["kind"][:200]) in KINDS)


def _bare(text: str, sheet: str) -> str:
    return bare(text, True, not sheet, text.strip()[1:2].isdigit())
