"""One value of the rules as the text of its field, and back."""

import re
from datetime import datetime
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from fairdraw.values.money import PLACES_DEFAULT
from fairdraw.values.text import shown
from fairdraw.values.times import as_typed
from fairdraw.web.console.editor.fields import Field
from fairdraw.web.console.metadata_lines import as_lines, read_lines
from fairdraw.web.console.typed_numbers import places_in, plain_number

DATE_KINDS = ("start", "end", "moments")

_BETWEEN_WORDS = re.compile(r"[\s,;，、]+")
_SEGMENT = re.compile(r"(.+?)\s*[:=：]\s*(.+)")
# A comma that is followed by a name. Any other belongs to a number, as in "0,5%".
_BETWEEN_SEGMENTS = re.compile(r"\n|[,;](?=[^,;:=\n]*[:=])")


def as_text(field: Field, value: Any, zone: ZoneInfo) -> str:
    """What the field shows for a value of the rules' JSON."""
    if value is None:
        return field.options[0][0] if field.options else ""
    match field.kind:
        case "tick":
            return "on" if value else ""
        case "choice":
            return str(value).lower()
        case "list" | "colours":
            return ", ".join(value)
        case "start" | "end":
            return _date_text(value, zone, end=field.kind == "end")
        case "moments":
            return "\n".join(_date_text(each, zone, end=False) for each in value)
        case "segments":
            return "\n".join(f"{name}: {odds}" for name, odds in value.items())
        case "metadata":
            return as_lines(value)
        case "cost":
            return _cost_text(value)
    return str(value)


def as_value(field: Field, text: str, currency: str) -> Any:
    """What the rules' reader is given for a field that is not empty. Raises ValueError with the remedy."""
    match field.kind:
        case "tick":
            return True
        case "list" | "colours":
            return [word for word in _BETWEEN_WORDS.split(text) if word]
        case "moments":
            return [line.strip() for line in text.split("\n") if line.strip()]
        case "segments":
            return _read_segments(text)
        case "metadata":
            return read_lines(text)
        case "whole":
            number = plain_number(text)
            return int(number) if re.fullmatch("[0-9]{1,18}", number) else number
        case "cost":
            return plain_number(text, PLACES_DEFAULT)
        case "worth":
            return plain_number(text, places_in(field.key.removeprefix("worth."), currency))
    return text


def _date_text(instant: str, zone: ZoneInfo, *, end: bool) -> str:
    """The shortest text that reads back as this instant."""
    spelling = as_typed(datetime.fromisoformat(instant), zone, end=end)
    if isinstance(spelling, datetime) and not (spelling.second or spelling.microsecond):
        return spelling.isoformat(" ", "minutes")
    return str(spelling)


def _cost_text(cost: float) -> str:
    text = f"{Decimal(str(cost)):f}".removesuffix(".0")
    return f"{text}0" if len(text.partition(".")[2]) == 3 else text  # 1.125 could be thousands


def _read_segments(text: str) -> dict[str, str]:
    odds: dict[str, str] = {}
    for part in filter(None, map(str.strip, _BETWEEN_SEGMENTS.split(text))):
        found = _SEGMENT.fullmatch(part) if len(part) < 200 else None
        if found is None:
            raise ValueError(f"{shown(part)} needs a segment, a colon and its odds, as in gold: 20%")
        if found[1] in odds:
            raise ValueError(f"names {shown(found[1])} twice; keep one of them")
        odds[found[1]] = found[2]
    return odds
