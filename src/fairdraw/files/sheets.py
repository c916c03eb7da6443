"""Streams a header and rows to CSV, JSON Lines or xlsx. Text stays text in each."""

import codecs
import csv
import io
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from decimal import Decimal
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple, get_args

import msgspec

from fairdraw.errors import InvalidRequest, Remedy

SheetFormat = Literal["csv", "jsonl", "xlsx"]
SheetRow = Sequence[str | int | Decimal | date | None]
Output = str | os.PathLike[str] | IO[bytes]

SHEET_ROWS_MAX = 1_048_576  # Excel's limit, with the header
EXACT_DIGITS_MAX = 15  # Excel rounds a longer number, so that is written as text
ROWS_PER_WRITE = 2_000
TEST_MARK = "TEST"  # on what is exported from a rehearsal

_BY_SUFFIX: dict[str, SheetFormat] = {
    "": "csv",
    ".csv": "csv",
    ".txt": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".xlsx": "xlsx",
}
# The apostrophe is among them so that a reader can always take one off.
_NEEDS_APOSTROPHE = frozenset("=+-@\t\r'")


class Sheet(NamedTuple):
    title: str | None
    header: Sequence[str]
    rows: Iterable[SheetRow]


def write_sheet(
    output: Output,
    header: Sequence[str],
    rows: Iterable[SheetRow],
    format: SheetFormat | None = None,
    *,
    bom: bool = False,
    rehearsal: bool = False,
) -> int:
    """Write to a path or a binary stream, and return the number of rows. A stream is CSV by default.

    `bom` starts a CSV file with a byte order mark, by which Excel knows it for UTF-8. xlsx needs none.
    """
    chosen = format or format_of(output)
    if chosen not in get_args(SheetFormat):
        raise InvalidRequest("format must be csv, jsonl or xlsx")
    if bom and chosen == "jsonl":
        raise InvalidRequest("JSON Lines may not start with a BOM; ask for CSV, or for no BOM")
    sheet = Sheet(None, header, rows)
    if chosen == "xlsx":
        return write_book(output, [sheet], rehearsal=rehearsal)
    if rehearsal:
        sheet = _marked_as_test(sheet)

    def write(stream: IO[bytes]) -> int:
        if chosen == "jsonl":
            return _write_jsonl(stream, sheet.header, iter(sheet.rows))
        if bom:
            stream.write(codecs.BOM_UTF8)
        return _write_csv(stream, sheet.header, iter(sheet.rows))

    return _write_to(output, write)


def write_book(output: Output, sheets: Sequence[Sheet], *, rehearsal: bool = False) -> int:
    """Write several sheets as xlsx, and return the number of rows."""
    if rehearsal:
        sheets = [_marked_as_test(sheet) for sheet in sheets]
    return _write_to(output, partial(_write_book, sheets))


def _marked_as_test(sheet: Sheet) -> Sheet:
    """Each row has the mark, since rows get pasted elsewhere, and files renamed."""
    title = f"{TEST_MARK} {sheet.title}" if sheet.title else TEST_MARK
    return Sheet(title, [*sheet.header, "rehearsal"], ([*row, TEST_MARK] for row in sheet.rows))


def _write_to(output: Output, write: Callable[[IO[bytes]], int]) -> int:
    if not isinstance(output, str | os.PathLike):
        return write(output)
    with whole_file(Path(output)) as stream:
        return write(stream)


def format_of(output: Output) -> SheetFormat:
    if not isinstance(output, str | os.PathLike):
        return "csv"
    path = Path(output)
    if path.suffix.lower() not in _BY_SUFFIX:
        raise InvalidRequest(
            f"{path}: the name gives no format", Remedy(cli="use .csv, .jsonl or .xlsx, or add --format")
        )
    return _BY_SUFFIX[path.suffix.lower()]


@contextmanager
def whole_file(path: Path) -> Iterator[IO[bytes]]:
    """A file that only its owner can read, and that appears complete or not at all."""
    try:
        if path.exists() and not path.is_file():  # a rename would replace the pipe or device
            with path.open("wb") as device:
                yield device
            return
        target = path.resolve()
        descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=".fairdraw-", suffix=".part")
        try:
            with os.fdopen(descriptor, "wb") as stream:
                yield stream
                stream.flush()
                os.fsync(descriptor)
            Path(draft).replace(target)
        finally:
            Path(draft).unlink(missing_ok=True)
    except OSError as error:
        raise InvalidRequest(f"cannot write {path}: {error.strerror}; choose another place") from None


def _write_csv(stream: IO[bytes], header: Sequence[str], rows: Iterator[SheetRow]) -> int:
    def write(batch: list[SheetRow]) -> None:
        text = io.StringIO()
        csv.writer(text).writerows(
            ["'" + cell if type(cell) is str and cell[:1] in _NEEDS_APOSTROPHE else cell for cell in row]
            for row in batch
        )
        stream.write(text.getvalue().encode())

    write([header])
    count = 0
    while batch := list(islice(rows, ROWS_PER_WRITE)):
        write(batch)
        count += len(batch)
    return count


def _write_jsonl(stream: IO[bytes], header: Sequence[str], rows: Iterator[SheetRow]) -> int:
    encoder = msgspec.json.Encoder()
    count = 0
    while batch := [dict(zip(header, row, strict=True)) for row in islice(rows, ROWS_PER_WRITE)]:
        stream.write(encoder.encode_lines(batch))
        count += len(batch)
    return count


def _write_book(sheets: Sequence[Sheet], stream: IO[bytes]) -> int:
    from xlsxwriter import Workbook  # slow to import, and few commands need it
    from xlsxwriter.exceptions import FileCreateError

    # Rows wait on disk until the book is zipped; a folder of our own lets a failure remove them.
    with tempfile.TemporaryDirectory(prefix="fairdraw-") as spool:
        book = Workbook(stream, {"constant_memory": True, "tmpdir": spool, "use_zip64": True})
        style = cache(lambda number_format: book.add_format({"num_format": number_format}))

        def new_sheet(title: str | None, header: Sequence[str]) -> Any:
            sheet = book.add_worksheet(title)
            sheet.set_column(0, len(header) - 1, 26)
            sheet.freeze_panes(1, 0)
            _write_cells(sheet, 0, header, style)
            return sheet

        try:
            count = 0
            for title, header, rows in sheets:
                sheet = new_sheet(title, header)
                line = 1
                for row in rows:
                    if line == SHEET_ROWS_MAX:
                        sheet = new_sheet(None, header)
                        line = 1
                    _write_cells(sheet, line, row, style)
                    line += 1
                    count += 1
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
        finally:
            for sheet in book.worksheets():
                with suppress(OSError):
                    sheet.row_data_fh.close()
    return count


def _write_cells(sheet: Any, line: int, row: SheetRow, style: Callable[[str], Any]) -> None:
    as_text = style("@")
    for column, cell in enumerate(row):
        if isinstance(cell, str):
            if cell.startswith("<r>") and cell.endswith("</r>"):
                # XlsxWriter would take this for its own markup, and copy it into the file unescaped.
                sheet.write_rich_string(line, column, cell[0], cell[1], cell[2:], as_text)
            elif cell:
                sheet.write_string(line, column, cell, as_text)
        elif isinstance(cell, int):
            sheet.write_number(line, column, cell)
        elif isinstance(cell, date):
            sheet.write_datetime(line, column, cell, style("yyyy-mm-dd"))
        elif cell is not None and len(cell.as_tuple().digits) > EXACT_DIGITS_MAX:
            sheet.write_string(line, column, f"{cell:f}", as_text)
        elif cell is not None:
            _, point, fraction = f"{cell:f}".partition(".")
            sheet.write_number(line, column, cell, style("#,##0" + point + "0" * len(fraction)))
