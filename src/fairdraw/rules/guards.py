"""A campaign's `[guards]` table."""

import re
from typing import Any, Literal

from msgspec import Struct

from fairdraw.values.addresses import parse_range
from fairdraw.values.fields import Table
from fairdraw.values.text import shown

REQUESTS_PER_IP_MAX = 10_000
REQUESTS_PER_PLAYER_MAX = 1_000
LIST_MAX = 200
# The evidence on one account or device is its latest requests, this many.
EVIDENCE_MAX = 64

_ORIGIN = re.compile(r"([a-z][a-z0-9+.-]*)://([a-z0-9.-]{1,253}|\[[0-9a-f:]+\])(?::([0-9]{1,5}))?/?")


class GuardRules(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A campaign's guard settings. 0 turns a check off. Requests are counted in any 60 seconds."""

    requests_per_ip: int = 200
    requests_per_user: int = 60
    requests_per_device: int = 120
    gateways: tuple[str, ...] = ()
    bots: Literal["enforce", "observe", "off"] = "enforce"
    accounts_per_device: int = 8
    devices_per_account: int = 6
    addresses_per_account: int = 10
    block_minutes: int = 60


def read_guards(table: Table) -> GuardRules:
    stated: dict[str, Any] = {
        "requests_per_ip": table.whole("requests_per_ip", 0, REQUESTS_PER_IP_MAX),
        "requests_per_user": table.whole("requests_per_user", 0, REQUESTS_PER_PLAYER_MAX),
        "requests_per_device": table.whole("requests_per_device", 0, REQUESTS_PER_PLAYER_MAX),
        "gateways": table.each("gateways", parse_range, LIST_MAX),
        "bots": table.choice("bots", ("enforce", "observe", "off")),
        "accounts_per_device": table.whole("accounts_per_device", 0, EVIDENCE_MAX - 1),
        "devices_per_account": table.whole("devices_per_account", 0, EVIDENCE_MAX - 1),
        "addresses_per_account": table.whole("addresses_per_account", 0, EVIDENCE_MAX - 1),
        "block_minutes": table.whole("block_minutes", 0, 525_600),
    }
    defaults = GuardRules()
    return GuardRules(
        **{key: value for key, value in stated.items() if value not in (None, getattr(defaults, key))}
    )


def parse_origin(value: object) -> str:
    """An origin, spelt as a browser sends it. Raises ValueError."""
    if value == "*":
        return "*"
    if not isinstance(value, str) or not (found := _ORIGIN.fullmatch(value.strip().lower())):
        raise ValueError(
            f'{shown(value)} is not an origin; write one like "https://shop.example", with no path'
        )
    scheme, host, port = found.groups()
    usual = port is None or (scheme, port) in (("http", "80"), ("https", "443"))
    return f"{scheme}://{host}" if usual else f"{scheme}://{host}:{port}"
