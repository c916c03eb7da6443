"""Reads typed values from a decoded TOML table or JSON object, and collects every fault."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import datetime, tzinfo
from difflib import get_close_matches
from functools import cache
from typing import TypeVar
from zoneinfo import available_timezones

from fairdraw.errors import Fault, InvalidDocument, InvalidRequest
from fairdraw.values.text import SHOWN_CHARS_MAX, narrow, shown
from fairdraw.values.times import parse_instant

T = TypeVar("T")
Given = TypeVar("Given")
Choice = TypeVar("Choice", bound=str)

ID_CHARS_MAX = 64
ID_PATTERN = re.compile(rf"[A-Za-z0-9][A-Za-z0-9_-]{{0,{ID_CHARS_MAX - 1}}}")
COUNT_MAX = 10**15
TEXT_CHARS_MAX = 200
FAULTS_MAX = 100

# Controls, line breaks, lone surrogates, and the marks that reorder the text around them.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_WHOLE = re.compile(r"[+-]?[0-9](?:_?[0-9]){0,30}")


def _nearest(word: str, known: Iterable[str]) -> str | None:
    matches = get_close_matches(word[:SHOWN_CHARS_MAX].lower(), list(known), n=1, cutoff=0.7)
    return matches[0] if matches else None


def _string(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{shown(value)} is not text; write it in double quotes")
    return value


def _parse_id(value: object) -> str:
    text = _string(value)
    if not ID_PATTERN.fullmatch(text):
        raise ValueError(
            f"{shown(text)} is not an id; use 1 to 64 ASCII letters, digits, - and _, "
            "starting with a letter or a digit"
        )
    return text


def _parse_text(value: object) -> str:
    text = _string(value)
    if not text.strip():
        raise ValueError("is empty; write some text, or leave the key out")
    if len(text) > TEXT_CHARS_MAX:
        raise ValueError(f"has {len(text)} characters; shorten it to {TEXT_CHARS_MAX}")
    if control := _CONTROL.search(text):
        raise ValueError(f"holds the control character U+{ord(control[0]):04X}; remove it")
    return text


def _parse_whole(value: object, low: int, high: int) -> int:
    if isinstance(value, str) and _WHOLE.fullmatch(narrow(value)):
        value = int(narrow(value))
    # Floats are refused even when whole: 1.000 is a thousand to many who write it.
    if isinstance(value, bool) or not isinstance(value, int):
        raise ValueError(f"{shown(value)} is not a whole number; write digits only, or leave the key out")
    if not low <= value <= high:
        raise ValueError(f"{shown(value)} is out of range; write {low} to {high}, or leave the key out")
    return value


def _parse_boolean(value: object) -> bool:
    word = narrow(value).lower() if isinstance(value, str) else shown(value)
    if word not in ("true", "false"):
        raise ValueError(f"{shown(value)} is neither true nor false; write true or false")
    return word == "true"


def _parse_choice(value: object, choices: Collection[Choice]) -> Choice:
    for choice in choices:
        if isinstance(value, str) and narrow(value).lower() == choice:
            return choice
    raise ValueError(f"{shown(value)} is not a choice; write {' or '.join(map(shown, choices))}")


@cache
def _zone_names() -> dict[str, str]:
    # "localtime" would mean a different zone on each server.
    return {name.lower(): name for name in available_timezones() - {"localtime", "Factory"}}


def _parse_zone_name(value: object) -> str:
    names = _zone_names()
    wanted = narrow(_string(value)).lower().replace(" ", "_")
    if wanted in names:
        return names[wanted]
    remedy = 'write an IANA name such as "Asia/Shanghai" or "UTC"'
    # The names that look like "GMT+8" have the opposite sign, so an offset gets no suggestion.
    if not any(map(str.isdigit, wanted)):
        same_city = (name for name in sorted(names) if name.endswith(f"/{wanted}"))
        if near := next(same_city, None) or _nearest(wanted, names):
            remedy = f'did you mean "{names[near]}"?'
    raise ValueError(f"{shown(value)} is not a time zone; {remedy}")


class Table:
    """One table of a document. A reader returns None for a key that is left out, null or faulty.

    Reading a key is what makes it known: read them all, call `refuse_unknown_keys` on each table,
    then `raise_faults` on any one of them.
    """

    def __init__(self, data: object, path: str = "", parent: "Table | None" = None) -> None:
        self.path = path
        self._faults: list[Fault] = parent._faults if parent else []
        self._known: list[str] = []
        self._data: Mapping[object, object] = {}
        self._unreadable = False
        if isinstance(data, Mapping):
            self._data = data
        else:
            self.fault("", f"{shown(data)} is not a table; write keys with values (in JSON, an object)")
            self._unreadable = True

    def has(self, key: str) -> bool:
        return self._data.get(key) is not None

    def is_filled(self, key: str) -> bool:
        """Whether a key holds more than an empty list or table."""
        return bool(self._data.get(key))

    def fault(self, key: str, message: str) -> None:
        """Record a fault of a key, or with an empty key, of the table."""
        if self._unreadable or len(self._faults) > FAULTS_MAX:
            return
        if len(self._faults) == FAULTS_MAX:
            self._faults.append(Fault("", f"has more faults; mend these {FAULTS_MAX} and try again"))
        else:
            self._faults.append(Fault(self._path_of(key), message))

    def read(self, key: str, parse: Callable[[object], T]) -> T | None:
        """Read a key with a function that raises ValueError, with the remedy, for a bad value."""
        self._known.append(key)
        if not self.has(key):
            return None
        try:
            return parse(self._data[key])
        except ValueError as error:
            self.fault(key, str(error))
            return None

    def id(self, key: str) -> str | None:
        return self.read(key, _parse_id)

    def required_id(self, key: str) -> str:
        """An id that must be there. It is empty only where a fault was recorded."""
        if not self.has(key):
            self.fault(key, f'is missing; add one, such as {key} = "spring"')
        return self.id(key) or ""

    def text(self, key: str) -> str | None:
        return self.read(key, _parse_text)

    def whole(self, key: str, low: int = 0, high: int = COUNT_MAX) -> int | None:
        return self.read(key, lambda value: _parse_whole(value, low, high))

    def boolean(self, key: str) -> bool | None:
        return self.read(key, _parse_boolean)

    def choice(self, key: str, choices: Collection[Choice]) -> Choice | None:
        return self.read(key, lambda value: _parse_choice(value, choices))

    def timezone(self, key: str) -> str | None:
        return self.read(key, _parse_zone_name)

    def period(self, start_key: str, end_key: str, zone: tzinfo) -> tuple[datetime | None, datetime | None]:
        """A start and an end, each optional, in that order."""
        start = self.read(start_key, lambda value: parse_instant(value, zone, end=False))
        end = self.read(end_key, lambda value: parse_instant(value, zone, end=True))
        if start and end and end <= start:
            self.fault(end_key, f"{shown(end)} is not after {start_key}, {shown(start)}; move one of them")
        return start, end

    def each(self, key: str, parse: Callable[[object], T], count_max: int) -> tuple[T, ...] | None:
        """A list of values. One value alone is a list of one."""
        value = self.read(key, lambda value: value if isinstance(value, list | tuple) else [value])
        if value is None:
            return None
        if len(value) > count_max:
            self.fault(key, f"has {len(value)} entries; keep at most {count_max}")
        parsed = []
        for index, item in enumerate(value[:count_max]):
            try:
                parsed.append(parse(item))
            except ValueError as error:
                self.fault(f"{key}[{index}]", str(error))
        return tuple(parsed)

    def table(self, key: str) -> "Table":
        """A table inside this one; an empty one if it is left out."""
        value = self.read(key, lambda value: value)
        if isinstance(value, list):
            self.fault(key, f"is a list; write [{key}] with single brackets (in JSON, an object)")
            value = None
        return Table({} if value is None else value, self._path_of(key), self)

    def tables(self, key: str, count_max: int, *, required: bool = False) -> list["Table"]:
        value = self.read(key, lambda value: value)
        if value is None:
            value = ()
        if not isinstance(value, list | tuple):
            self.fault(key, f"is not a list; start each entry with [[{key}]] (in JSON, use an array)")
            return []
        if required and not value:
            self.fault(key, f"needs at least one entry; add a [[{key}]] table")
        if len(value) > count_max:
            self.fault(key, f"has {len(value)} entries; keep at most {count_max}")
        path = self._path_of(key)
        return [Table(item, f"{path}[{index}]", self) for index, item in enumerate(value[:count_max])]

    def refuse_unknown_keys(self, places: Mapping[str, Collection[str]] | None = None) -> None:
        """Record a fault for each key never read. `places` maps a phrase like "under [limits]" to its keys."""
        for key in map(str, self._data):
            if len(self._faults) > FAULTS_MAX:
                return
            if key in self._known:
                continue
            near = _nearest(key, self._known)
            if homes := [place for place, keys in (places or {}).items() if key in keys]:
                message = f"is in the wrong table; move it {' or '.join(homes)}"
                message += f', or did you mean "{near}"?' if near else ""
            elif near:
                message = f'unknown key; did you mean "{near}"?'
            else:
                message = f"unknown key; remove it, or use one of: {', '.join(self._known)}"
            self.fault(key if ID_PATTERN.fullmatch(key) else shown(key), message)

    @staticmethod
    def refuse_repeated_ids(tables: Sequence["Table"], ids: Sequence[str]) -> None:
        first_with: dict[str, Table] = {}
        for table, its_id in zip(tables, ids, strict=True):
            first = first_with.setdefault(its_id, table)
            if its_id and first is not table:
                table.fault("id", f'"{its_id}" is already the id of {first.path}; choose another')

    def raise_faults(self, source: str) -> None:
        if self._faults:
            raise InvalidDocument(source, self._faults)

    def _path_of(self, key: str) -> str:
        return ".".join(filter(None, (self.path, key)))


LABEL_LENGTH_MAX = 256
_LABEL = re.compile(rf"[^\x00-\x1f\x7f-\x9f\ud800-\udfff]{{1,{LABEL_LENGTH_MAX}}}")


def check_label(name: str, value: str) -> str:
    """The shop's own name for something, such as a `user_id` or a `reference`."""
    if not isinstance(value, str) or not _LABEL.fullmatch(value):
        raise InvalidRequest(
            f"{name} must be a string of 1 to {LABEL_LENGTH_MAX} characters, without control characters"
        )
    return value


def parse_lines(value: object, chars_max: int) -> str:
    """A person's text of one or more lines, trimmed. Raises ValueError, which never repeats the text."""
    if not isinstance(value, str):
        raise ValueError("is not text; send it as a string")
    text = value.replace("\r\n", "\n").strip()
    if not text:
        raise ValueError("is missing or empty; fill it in")
    if len(text) > chars_max:
        raise ValueError(f"has {len(text):,} characters; shorten it to {chars_max:,}")
    if control := _CONTROL.search(text.replace("\n", "")):
        raise ValueError(f"holds the control character U+{ord(control[0]):04X}; remove it")
    return text


def optional_label(name: str, value: str | None) -> str | None:
    return None if value is None else check_label(name, value)


def read_field(name: str, parse: Callable[[Given], T], value: Given) -> T:
    """Read one field of a request, with a function that raises ValueError for a bad value."""
    try:
        return parse(value)
    except ValueError as error:
        raise InvalidDocument("", [Fault(name, str(error))]) from None
