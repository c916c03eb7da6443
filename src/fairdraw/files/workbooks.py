"""Streams the sheets of an xlsx file, with every cell as text.

Spreadsheet libraries hold a whole sheet, or all shared strings, in memory; this holds one row.
"""

import re
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, XMLPullParser
from zipfile import BadZipFile, ZipFile

from fairdraw.errors import InvalidRequest
from fairdraw.files.cells import Row

EXACT_DIGITS_MAX = 15
ELEMENT_BYTES_MAX = 8 << 20
COLUMNS_MAX = 16_384

_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_BLOCK_BYTES = 1 << 16
_DAMAGE = (BadZipFile, ParseError, zlib.error, LookupError, ValueError, OverflowError, EOFError, RuntimeError)
_UNREADABLE = "is not a readable xlsx workbook; save it again as xlsx without a password, or as CSV"
# The built-in number formats that show a date, by id.
_DATE_FORMAT_IDS = (*range(14, 18), *range(27, 32), 36, *range(50, 59))
_DATE_FORMATS = {str(number): "d" for number in _DATE_FORMAT_IDS} | {"22": "d h"}
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")


def is_workbook(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(4)
    if start == _OLD_OFFICE:
        raise InvalidRequest("is an xls file, or has a password; save it as xlsx without one, or as CSV")
    return start == b"PK\x03\x04"


def read_sheets(path: Path) -> Iterator[tuple[str, Iterator[Row]]]:
    try:
        with ZipFile(path) as archive, closing(sqlite3.connect("")) as strings:
            book = _Workbook(archive, strings)
            for name, part in book.sheets:
                yield name, book.rows(part)
    except _DAMAGE:
        raise InvalidRequest(_UNREADABLE) from None


@lru_cache(maxsize=256)
def _local(tag: str) -> str:
    return tag.rpartition("}")[2]


@lru_cache(maxsize=COLUMNS_MAX)
def _column(letters: str) -> int:
    """The index of a column: A is 0, and AA is 26."""
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters))) - 1


def _text(element: Element) -> str:
    """An element's text, without the phonetic guides."""
    runs = (run for child in element if _local(child.tag) in ("t", "r") for run in child.iter())
    text = "".join(run.text or "" for run in runs if _local(run.tag) == "t")
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text) if "_x" in text else text


class _Workbook:
    def __init__(self, archive: ZipFile, strings: sqlite3.Connection) -> None:
        self._archive = archive
        self._strings = strings  # the shared strings, in a temporary database
        by_id = {}
        by_kind = {}
        for link in self._elements("xl/_rels/workbook.xml.rels", "Relationship"):
            target = link.attrib["Target"]
            part = target[1:] if target.startswith("/") else f"xl/{target}"
            by_id[link.attrib["Id"]] = part
            by_kind[link.attrib["Type"].rpartition("/")[2]] = part
        self.sheets = []  # each one's name, and its part of the archive
        for sheet in self._elements("xl/workbook.xml", "sheet"):
            attributes = {_local(name): value for name, value in sheet.items()}
            self.sheets.append((sheet.attrib["name"], by_id[attributes["id"]]))
        flags = {each.get("date1904") for each in self._elements("xl/workbook.xml", "workbookPr")}
        first_day = date(1904, 1, 1) if flags & {"1", "true"} else date(1899, 12, 30)
        self._epoch = datetime.combine(first_day, time())
        self._formats = self._read_formats(by_kind["styles"]) if "styles" in by_kind else []
        strings.execute("CREATE TABLE strings (text BLOB)")
        if shared := by_kind.get("sharedStrings"):
            texts = ((_text(each).encode(errors="surrogatepass"),) for each in self._elements(shared, "si"))
            strings.executemany("INSERT INTO strings VALUES (?)", texts)

    def rows(self, part: str) -> Iterator[Row]:
        line = 0
        try:
            for row in self._elements(part, "row"):
                line = int(row.get("r", line + 1))
                cells: list[str] = []
                for cell in row:
                    at = min(_column(cell.get("r", "").rstrip("0123456789")[:3]), COLUMNS_MAX)
                    cells += [""] * (at - len(cells)) + [self._value(cell)]
                if "".join(cells).strip():
                    yield line, cells
        except _DAMAGE:
            raise InvalidRequest(_UNREADABLE) from None

    def _elements(self, part: str, name: str) -> Iterator[Element]:
        parser: XMLPullParser[Element] = XMLPullParser(("start", "end"))
        parents: list[Element] = []
        held_bytes = 0
        with self._archive.open(part) as file:
            while block := file.read(_BLOCK_BYTES):
                parser.feed(block)
                held_bytes += len(block)
                if held_bytes > ELEMENT_BYTES_MAX:
                    raise InvalidRequest("has a row or a style sheet of over 8 MB; save it as CSV")
                for event, element in parser.read_events():  # type: ignore[misc]
                    assert isinstance(element, Element)
                    if event == "start":
                        parents.append(element)
                    elif _local(parents.pop().tag) == name:
                        yield element
                        parents[-1].remove(element)
                        held_bytes = 0
            parser.close()

    def _read_formats(self, part: str) -> list[str]:
        """Each style's number format, less its literal text."""
        known = _DATE_FORMATS | {
            each.attrib["numFmtId"]: re.sub(r'"[^"]*"|\[[^]]*]|[\\_*].|[- ]', "", each.attrib["formatCode"])
            for each in self._elements(part, "numFmt")
        }
        styles = [style for group in self._elements(part, "cellXfs") for style in group]
        return [known.get(style.get("numFmtId", ""), "").lower() for style in styles]

    def _value(self, cell: Element) -> str:
        kind = cell.get("t", "n")
        value = ""
        for child in cell:
            if _local(child.tag) == "is":
                return _text(child)
            if _local(child.tag) == "v":
                value = child.text or ""
        if value and kind == "s":
            found = self._strings.execute("SELECT text FROM strings WHERE rowid = ?", (int(value) + 1,))
            return bytes(found.fetchall()[0][0]).decode(errors="surrogatepass")
        if kind == "b":
            return "TRUE" if value == "1" else "FALSE"
        if not value or kind != "n":
            return value
        style = int(cell.get("s", 0))
        return self._number(float(value), self._formats[style] if style < len(self._formats) else "")

    def _number(self, number: float, shown_as: str) -> str:
        if ("d" in shown_as or "y" in shown_as) and 0 < number < 2_900_000:
            moment = self._epoch + timedelta(seconds=round(number * 86_400))
            return (moment.date() if number.is_integer() and "h" not in shown_as else moment).isoformat()
        if abs(number) >= 10**EXACT_DIGITS_MAX:
            return f"{number:.5E}"  # as the spreadsheet shows it, since its last digits are gone
        if not number.is_integer():
            return repr(number)
        if shown_as.strip("0"):
            return str(int(number))
        return str(int(number)).zfill(len(shown_as))  # a format such as 00000 keeps leading zeros
