"""Writes rules as a campaign file, the way that a person would have typed it."""

from contextlib import suppress
from datetime import datetime, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
import tomlkit
from tomlkit.exceptions import ConvertError

from fairdraw.errors import InvalidDocument, TooLarge
from fairdraw.rules.edits import hide_moments
from fairdraw.rules.file import FILE_BYTES_MAX, parse_toml
from fairdraw.rules.model import Rules
from fairdraw.values.text import json_text
from fairdraw.values.times import as_typed

_ENDS = ("ends", "closes", "expires")  # a date alone includes that day
_INLINE = ("worth", "metadata", "odds_by_segment")
_SECTIONS = ("limits", "guards", "play")


def write_file(rules: Rules, *, with_moments: bool = False) -> str:
    """The text of a file that `parse_toml` reads as these rules, with "secret" for each list of moments.

    It is TOML. Only rules that TOML cannot hold, such as a null in metadata, are written as JSON.
    `with_moments` is for lists that the reader typed in themselves.
    """
    shown = rules if with_moments else hide_moments(rules)
    compact = json_text(shown)
    with suppress(ConvertError, InvalidDocument, TooLarge):
        text = _as_toml(shown)
        if json_text(parse_toml(text)) == compact:
            return text
    indented = msgspec.json.format(compact) + "\n"
    return indented if len(indented.encode()) <= FILE_BYTES_MAX else compact


def _as_toml(rules: Rules) -> str:
    document = msgspec.to_builtins(rules, builtin_types=[datetime])
    for name in _SECTIONS:
        if not document.get(name):
            document.pop(name, None)
    drop_implied_zones(document, rules.timezone)
    return tomlkit.dumps(_table(document, rules.zone))


def drop_implied_zones(document: dict[str, Any], timezone: str) -> None:
    """Leave out each code set's zone that it would take from its campaign anyway."""
    for code_set in document.get("code_sets", ()):
        is_dated = code_set.keys() & {"valid_from", "expires", "valid_days"}
        if is_dated and code_set.get("timezone") == timezone:
            del code_set["timezone"]


def _table(table: dict[str, Any], zone: tzinfo) -> dict[str, Any]:
    if "timezone" in table:
        zone = ZoneInfo(table["timezone"])
    return {key: _value(key, value, zone) for key, value in table.items()}


def _value(key: str, value: Any, zone: tzinfo) -> Any:
    match value:
        case datetime():
            return as_typed(value, zone, end=key in _ENDS)
        case dict() if key in _INLINE:
            inline = tomlkit.inline_table()
            inline.update(value)
            return inline
        case dict() if key in _SECTIONS:
            return _table(value, zone)
        case [dict(), *_]:
            return [_table(each, zone) for each in value]
        case float() if value.is_integer():
            return int(value)
        case str() if "\n" in value:
            return tomlkit.string(value, multiline=True)
    return value
