"""What a user asks of a code set."""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal, get_args
from zoneinfo import ZoneInfo

from msgspec import Struct

from fairdraw.values.fields import Table

Source = Literal["generated", "imported", "partner"]

LENGTH_DEFAULT = 12
LENGTH_MAX = 18
USES_MAX = 1_000_000_000


class CodeSetSpec(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A code set's settings. One left as None takes its default in a new set, and stays in an existing one."""

    id: str
    source: Source | None = None
    length: int | None = None
    check_digit: bool | None = None
    uses: int | None = None
    timezone: str | None = None
    valid_from: datetime | None = None
    expires: datetime | None = None  # the first instant at which codes are no longer valid


_SOURCES: tuple[Source, ...] = get_args(Source)
_NOT_FOR_PARTNERS = ("length", "check_digit", "uses")


def parse_code_set(data: Mapping[str, object], source: str = "") -> CodeSetSpec:
    """Read a code set that stands alone. Raises InvalidDocument with every fault."""
    table = Table(data)
    spec = read_code_set(table, "UTC")
    table.refuse_unknown_keys()
    table.raise_faults(source)
    return spec


def read_code_set(table: Table, default_timezone: str) -> CodeSetSpec:
    """Read a code set's table. The caller refuses unknown keys, since it knows where they may belong."""
    set_id = table.required_id("id")
    stated_timezone = table.timezone("timezone")
    timezone = stated_timezone or default_timezone
    valid_from, expires = table.period("valid_from", "expires", ZoneInfo(timezone))
    spec = CodeSetSpec(
        id=set_id,
        source=table.choice("source", _SOURCES),
        length=table.whole("length", 1, LENGTH_MAX),
        check_digit=table.boolean("check_digit"),
        uses=table.whole("uses", 1, USES_MAX),
        timezone=timezone if stated_timezone or valid_from or expires else None,
        valid_from=valid_from,
        expires=expires,
    )
    if spec.source == "partner":
        for key in _NOT_FOR_PARTNERS:
            if getattr(spec, key) is not None:
                table.fault(key, "does not apply to a partner's codes, which it redeems itself; remove it")
    elif spec.check_digit and spec.length == 1:
        table.fault("length", "counts the check digit, so 1 leaves no room for a code; write 2 or more")
    return spec
