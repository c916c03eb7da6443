"""A campaign's hash-chained log. The bytes hashed here are a published format: see docs/log.md."""

from hashlib import sha256
from typing import Any

import msgspec

from fairdraw.campaigns.records import Campaign
from fairdraw.storage import BatchChange, Tx
from fairdraw.storage.tables import row_id

RECEIPT_DIGITS = 32
FIRST_HEAD = Campaign(0, "").log_head

# An entry's row: its id, its body and its receipt.
EntryRow = tuple[int, str, str]

store_entries = BatchChange.insert("log_entries", id="int", body="text", receipt="blob")


def link(head: str, body: str) -> str:
    return sha256((head + body).encode()).hexdigest()


def draw_body(
    seq: int, at_ms: int, player: str, n: int, prize: str | None, blocked: int, grant: int | None
) -> str:
    """No field here can hold a character that JSON would escape."""
    won = "" if prize is None else f',"prize":"{prize}"'
    mark = ',"blocked":true' if blocked else ""
    spent = "" if grant is None else f',"grant":{grant}'
    return f'{{"seq":{seq},"at":{at_ms},"type":"draw","player":"{player}","n":{n}{won}{mark}{spent}}}'


def extend(campaign: Campaign, at_ms: int, kind: str, /, **fields: Any) -> EntryRow:
    """Move the campaign's head past a new entry. The caller stores both."""
    campaign.log_length += 1
    campaign.log_ms = at_ms
    body = msgspec.json.encode({"seq": campaign.log_length, "at": at_ms, "type": kind, **fields}).decode()
    campaign.log_head = link(campaign.log_head, body)
    return row_id(campaign.number, campaign.log_length), body, campaign.log_head[:RECEIPT_DIGITS]


def append(tx: Tx, campaign: Campaign, kind: str, /, **fields: Any) -> None:
    """Store a new entry. The caller holds the campaign's lock and saves its row."""
    store_entries(tx, [extend(campaign, campaign.time_at(tx.now_ms()), kind, **fields)])
