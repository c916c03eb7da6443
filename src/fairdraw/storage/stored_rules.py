"""The one way to read stored rules. It refuses what this fairdraw would only half understand."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import msgspec
from msgspec import Struct

from fairdraw.errors import Remedy, UnreadableCampaign
from fairdraw.rules.formats import LogFormat, format_numbered
from fairdraw.rules.formats.faults import Invalid, Unknown
from fairdraw.storage import BatchQuery, Tx
from fairdraw.storage.tables import row_id

T = TypeVar("T")


class _Create(Struct):
    format: int


class StoredRules(Struct, frozen=True, array_like=True):
    """One version of a campaign's rules, not yet decoded."""

    number: int
    version: int
    campaign_id: str
    create_entry: str | None
    document: str | None
    plans: str | None

    def format(self) -> LogFormat:
        """The format that the campaign was created with. Raises UnreadableCampaign."""
        with reading(self.campaign_id):
            log_format = format_numbered(msgspec.json.decode(self.create_entry or "", type=_Create).format)
            log_format.check_entry(self.create_entry or "")
        return log_format

    def decode(self, kind: type[T]) -> T:
        """The rules, or the part of them that `kind` names. Raises UnreadableCampaign."""
        log_format = self.format()
        with reading(self.campaign_id):
            log_format.check_rule_keys(self.document or "")
            return msgspec.json.decode(self.document or "", type=kind)


_STORED = BatchQuery(
    StoredRules,
    """SELECT @ITEM(c.number, r.version, c.id, e.body, v.document, v.plans) AS item
       FROM @ROWS CROSS JOIN campaigns c
       LEFT JOIN log_entries e ON e.id = r.first_entry
       LEFT JOIN rules v ON v.campaign = c.number AND v.version = r.version
       WHERE c.number = r.number""",
    number="int",
    version="int",
    first_entry="int",
)


def load_versions(tx: Tx, wanted: Iterable[tuple[int, int]]) -> dict[tuple[int, int], StoredRules]:
    """Load rules by campaign number and version, in one query."""
    rows = [(number, version, row_id(number, 1)) for number, version in set(wanted)]
    return {(each.number, each.version): each for each in _STORED(tx, rows)}


def load_version(tx: Tx, campaign_number: int, version: int) -> StoredRules:
    return load_versions(tx, [(campaign_number, version)])[campaign_number, version]


@contextmanager
def reading(campaign_id: str) -> Iterator[None]:
    """Turn a fault in a campaign's stored JSON into UnreadableCampaign."""
    try:
        yield
    except Unknown as unknown:
        raise UnreadableCampaign(
            f"the campaign {campaign_id!r} has {unknown}, so it needs a newer fairdraw; upgrade this one"
        ) from None
    except (Invalid, msgspec.DecodeError):
        raise UnreadableCampaign(
            f"the campaign {campaign_id!r} is damaged, or needs a newer fairdraw",
            Remedy(
                cli="run `fairdraw check`",
                api="ask whoever runs the server to check its database",
                console="ask whoever runs the server to check its database",
            ),
        ) from None
