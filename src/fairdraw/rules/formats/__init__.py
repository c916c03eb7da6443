"""The formats of a campaign's log. A campaign keeps the one that its `create` entry names.

A released format never changes. A new key or kind of entry takes a new module, listed here.
"""

from collections.abc import Callable
from typing import NamedTuple

from fairdraw.rules.formats import v1
from fairdraw.rules.formats.faults import Unknown


class LogFormat(NamedTuple):
    """One format's checks. Each takes JSON, and raises Unknown or Invalid."""

    number: int
    check_entry: Callable[[str], None]
    check_rules: Callable[[str], None]
    check_rule_keys: Callable[[str], None]


FORMATS = {1: LogFormat(1, v1.check_entry, v1.check_rules, v1.check_rule_keys)}


def newest_format() -> LogFormat:
    """The format of new campaigns."""
    return FORMATS[max(FORMATS)]


def format_numbered(number: int) -> LogFormat:
    if number not in FORMATS:
        raise Unknown("format", str(number))
    return FORMATS[number]
