"""Rows, headings, and the text of a cell."""

import re
import unicodedata
from functools import lru_cache

# A row that holds something: its line, and its cells.
Row = tuple[int, list[str]]

HEAD_ROWS = 50
UNDECODED = re.compile(r"[\ud800-\udfff]")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
SPREADSHEET_ERROR = re.compile(r"#{3,}|#N/A|#[A-Z/0]+[!?]")

_TEXT_FORMULA = re.compile(r'\s*="([^"]*)"\s*|\s+"([^"]*)"\s*')


@lru_cache(maxsize=1024)
def heading_key(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))


def bare(text: str, trim: bool, is_csv: bool, is_number: bool) -> str:
    """A cell without what keeps a spreadsheet from reading it as a number or a formula."""
    if is_csv and '"' in text and trim and (quoted := _TEXT_FORMULA.fullmatch(text)):
        return quoted[1] or quoted[2] or ""
    if trim:
        text = text.strip()
    if is_csv and text.startswith("'") and (is_number or text[1:].startswith(FORMULA_STARTS)):
        return text[1:]
    return text
