"""Text and CSV, in whatever encoding and with whatever separator they were saved."""

import codecs
import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from fairdraw.errors import InvalidRequest, Remedy
from fairdraw.files.cells import HEAD_ROWS, Row
from fairdraw.values.text import shown

LINE_CHARS_MAX = 100_000
SAMPLE_BYTES = 65_536

# How well the first rows make sense when split at some separator. The greatest wins.
Merit = Callable[[Sequence[Row]], tuple[int, ...]]

_NO_SEPARATOR = "\x1f"
_SEPARATORS = (_NO_SEPARATOR, "\t", ";", ",", "|")
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def _sample(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(SAMPLE_BYTES)


def _encoding_of(sample: bytes) -> str:
    """Tell a Unicode encoding by its byte order mark, or else by where its zero bytes fall."""
    for mark, name in _MARKS:
        if sample.startswith(mark):
            return name
    zeros = [sample[offset::4].count(0) for offset in range(4)]
    if sum(zeros) * 20 <= len(sample):
        return "utf-8"
    if len(sample) // 4 in (zeros[0], zeros[3]) and min(zeros[1], zeros[2]):
        return "utf-32-le" if zeros[3] > zeros[0] else "utf-32-be"
    return "utf-16-le" if zeros[1] + zeros[3] > zeros[0] + zeros[2] else "utf-16-be"


def encoding_remedy(path: Path) -> Remedy:
    """How to read a file that is not UTF-8, with a guess at its encoding."""
    from charset_normalizer import from_bytes  # slow to load, and seldom needed

    guess = from_bytes(_sample(path)).best()
    names = dict.fromkeys(["cp1252", guess.encoding if guess and guess.encoding != "ascii" else "gb18030"])
    rest = f"such as {' or '.join(names)}, or save it as UTF-8"
    return Remedy(
        cli=f"name the file's encoding with --encoding, {rest}",
        api=f"name the file's encoding in the encoding parameter, {rest}",
        console=f"name the file's Encoding under Reading options, {rest}",
    )


def read_lines(path: Path, encoding: str | None) -> Iterator[str]:
    """Read a file's lines, with any bytes that are not UTF-8 marked.

    Legacy encodings agree on ASCII, so only the cells with such a mark are in doubt.
    """
    encoding = encoding or _encoding_of(_sample(path))
    try:
        with path.open(encoding=encoding, errors="surrogateescape", newline="") as file:
            for number, line in enumerate(iter(lambda: file.readline(LINE_CHARS_MAX), ""), 1):
                if len(line) == LINE_CHARS_MAX:
                    raise InvalidRequest(f"line {number} is too long; put each entry on a line of its own")
                yield line.lstrip("\ufeff").rstrip("\x1a")
    except LookupError:
        raise InvalidRequest(f"the encoding {shown(encoding)} is unknown; try cp1252 or utf-8") from None
    except UnicodeError:
        raise InvalidRequest(f"is cut short, or is not {encoding} text", encoding_remedy(path)) from None


def split_rows(lines: Iterator[str], separator: str | None, merit: Merit) -> Iterator[Row]:
    """Split lines into cells, at the separator that is given, that the file states, or that has most merit."""
    head = list(islice(lines, 4 * HEAD_ROWS))
    if head and (stated := re.fullmatch(r'"?sep=(.)"?[,;\s]*', head[0], re.IGNORECASE)):
        separator = separator or stated[1]
        head[0] = "\n"  # so that line numbers stay true
    separator = separator or max(_SEPARATORS, key=lambda each: merit(_leading(_rows(head, each))))
    separator = {"tab": "\t", "\\t": "\t", "none": _NO_SEPARATOR}.get(separator, separator)
    if len(separator) != 1 or separator in '"\r\n ':
        raise InvalidRequest(
            f"{shown(separator)} is no separator", Remedy(cli="give --separator , ; | tab or none")
        )
    return _rows(chain(head, lines), separator)


def _rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    # Strict, or a stray quote would swallow the rows after it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=False, strict=True)
    line = 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise InvalidRequest(
            f'line {line} has a quote (") that does not close at the end of its cell; '
            "close it, and double any quote inside"
        ) from None


def head_rows(lines: Iterator[str], merit: Merit) -> list[Row]:
    """The first rows of a file that may not be CSV at all."""
    return _leading(split_rows(islice(lines, 4 * HEAD_ROWS), None, merit))


def _leading(rows: Iterator[Row]) -> list[Row]:
    head: list[Row] = []
    with suppress(InvalidRequest):  # the sample may end inside a cell
        head.extend(islice(rows, HEAD_ROWS))
    return head
