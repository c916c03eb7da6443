"""The option --expires, which blocks, grants and keys take."""

import re
from datetime import UTC, datetime, timedelta

from fairdraw.errors import InvalidRequest
from fairdraw.values.times import parse_instant

_UNITS = {"m": "minutes", "h": "hours", "d": "days"}


def parse_expiry(text: str | None) -> datetime | None:
    """Read --expires: a span from now, or a date or time."""
    if text is None:
        return None
    if span := re.fullmatch(r"([0-9]{1,5}) ?([mhd])", text.strip()):
        return datetime.now(UTC) + timedelta(**{_UNITS[span[2]]: int(span[1])})
    try:
        return parse_instant(text, UTC, end=True)
    except ValueError as error:
        raise InvalidRequest(f"--expires: {error}, or a span such as 30m, 12h or 7d") from None
