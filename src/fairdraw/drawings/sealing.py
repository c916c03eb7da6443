"""Seals a drawing: ends its entries, lists its entrants, and logs the digest.

Each step gives the same result whenever and by whomever it is taken. So any number of servers may seal at once, and
one that crashes leaves nothing to mend.
"""

from functools import partial
from itertools import islice

from sqlalchemy import insert, select

from fairdraw.access.actions import Caller, record
from fairdraw.campaigns import log
from fairdraw.campaigns.records import load_campaign, load_given, save_campaigns
from fairdraw.drawings.entrants import list_entrants
from fairdraw.drawings.records import StoredDrawing, load_drawing
from fairdraw.errors import NotOpen
from fairdraw.rules.chain import RECEIPT_DIGITS
from fairdraw.rules.drawing_terms import Terms, terms_of
from fairdraw.rules.tickets import Seal, Sealer
from fairdraw.storage import Storage, Tx, outbox
from fairdraw.storage.bulk import write_chunk
from fairdraw.storage.outbox import Event
from fairdraw.storage.tables import campaigns, ticket_pages
from fairdraw.values.text import json_text
from fairdraw.values.times import format_end, from_ms
from fairdraw.wins.lapses import lapse_first

PAGES_A_WRITE = 50


def seal(storage: Storage, campaign_id: str, drawing_id: str, caller: Caller) -> None:
    stored, terms = storage.write(partial(close, campaign_id, drawing_id))
    if stored.seal:
        return
    sealer = Sealer(terms)
    pages = list_entrants(storage, stored)
    while numbered := {sealer.add(page): page.lines for page in islice(pages, PAGES_A_WRITE)}:
        write_chunk(storage, partial(_store_pages, stored, numbered))
    storage.write(partial(_log_seal, campaign_id, drawing_id, sealer.seal(), caller))


def close(campaign_id: str, drawing_id: str, tx: Tx) -> tuple[StoredDrawing, Terms]:
    """Fix the terms. The entry also holds the log's time past the close, so no clock can let in a later ticket."""
    stored = load_drawing(tx, campaign_id, drawing_id, lock=True)
    if stored.terms:
        return stored, stored.terms
    campaign = stored.campaign
    require_unclosed(stored)
    now_ms = campaign.time_at(tx.now_ms())
    if now_ms < stored.window.closes_ms:
        closes = from_ms(stored.window.closes_ms, stored.rules.zone)
        raise NotOpen(
            f"the drawing {drawing_id!r} takes entries until {format_end(closes)}; seal it then",
            state="open",
            closes=closes.isoformat(),
        )
    if any(prize.leftover_of for prize in stored.drawing.prizes):
        lapse_first(tx, campaign, stored.window.closes_ms)  # what was not claimed is left over too
        stored = load_drawing(tx, campaign_id, drawing_id, lock=True)
        campaign = stored.campaign
    commitment = tx.execute(select(campaigns.c.commitment).filter_by(number=campaign.number)).scalar_one()
    terms = terms_of(
        stored.rules, stored.drawing, commitment.hex(), load_given(tx, [campaign])[campaign.number]
    )
    log.store_entries(tx, [log.extend(campaign, now_ms, "close_drawing", drawing=drawing_id)])
    save_campaigns(tx, [campaign])
    stored.change(tx, terms=json_text(terms))
    return stored, terms


def _store_pages(stored: StoredDrawing, numbered: dict[int, bytes], tx: Tx) -> None:
    load_campaign(tx, stored.campaign.id, lock=True)  # another sealer may be storing the same pages
    first = ticket_pages.c.first_ticket
    present = set(tx.column(select(first).filter_by(**stored.key).where(first.in_(numbered))))
    for number in numbered.keys() - present:
        tx.execute(insert(ticket_pages).values(**stored.key, first_ticket=number, lines=numbered[number]))


def _log_seal(campaign_id: str, drawing_id: str, seal: Seal, caller: Caller, tx: Tx) -> None:
    stored = load_drawing(tx, campaign_id, drawing_id, lock=True)
    if stored.seal:
        return
    require_unclosed(stored)
    campaign = stored.campaign
    facts = {"entrants": seal.entrants, "tickets": seal.tickets, "digest": seal.digest}
    log.append(tx, campaign, "seal", drawing=drawing_id, **facts)
    save_campaigns(tx, [campaign])
    stored.change(tx, **facts, sealed_ms=campaign.log_ms, receipt=campaign.log_head[:RECEIPT_DIGITS])
    event = Event("drawing.sealed", campaign.log_ms, stored.subject, ())
    outbox.append_unless_rehearsal(tx, campaign.number, [event])
    record(tx, caller, "drawing.seal", stored.subject)


def require_unclosed(stored: StoredDrawing) -> None:
    if stored.campaign.status == "closed":
        raise NotOpen(
            "the campaign was closed while this drawing had no entrants, so it is over", state="closed"
        )
