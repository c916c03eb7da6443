"""Adds entries to a campaign's log."""

from typing import Any

import msgspec
from sqlalchemy import select

from fairdraw.rules.chain import RECEIPT_DIGITS, link
from fairdraw.rules.state import Campaign
from fairdraw.storage import BatchChange, Tx
from fairdraw.storage.tables import log_entries, row_id
from fairdraw.values.text import json_text

# An entry's row: its id, its body and its receipt.
EntryRow = tuple[int, str, str]

store_entries = BatchChange.insert("log_entries", id="int", body="text", receipt="blob")


def extend(campaign: Campaign, at_ms: int, kind: str, /, **fields: Any) -> EntryRow:
    """Move the campaign's head past a new entry. The caller stores both."""
    campaign.log_length += 1
    campaign.log_ms = at_ms
    body = json_text({"seq": campaign.log_length, "at": at_ms, "type": kind, **fields})
    campaign.log_head = link(campaign.log_head, body)
    return row_id(campaign.number, campaign.log_length), body, campaign.log_head[:RECEIPT_DIGITS]


def append(tx: Tx, campaign: Campaign, kind: str, /, **fields: Any) -> None:
    """Store a new entry. The caller holds the campaign's lock and saves its row."""
    store_entries(tx, [extend(campaign, campaign.time_at(tx.now_ms()), kind, **fields)])


def created_ms(tx: Tx, campaign: Campaign) -> int:
    first = select(log_entries.c.body).filter_by(id=row_id(campaign.number, 1))
    return int(msgspec.json.decode(tx.execute(first).scalar_one())["at"])
