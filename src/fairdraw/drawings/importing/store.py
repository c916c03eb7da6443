"""Puts checked entries into a drawing, and logs them."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from sqlalchemy import select

from fairdraw.campaigns import log
from fairdraw.campaigns.records import save_campaigns
from fairdraw.drawings.records import StoredDrawing, load_drawing
from fairdraw.errors import InvalidRequest, NotOpen
from fairdraw.rules.drawings import TicketRule
from fairdraw.rules.formats.v2 import ENTRANTS_AN_ENTRY_MAX
from fairdraw.rules.tickets import IMPORTED_TICKETS_MAX
from fairdraw.storage import BatchChange, BatchQuery, Tx
from fairdraw.storage.tables import entrants
from fairdraw.values.times import format_end, from_ms

CHUNK_ROWS = ENTRANTS_AN_ENTRY_MAX

# The subqueries make either database look each row up by the key, also while its statistics say the table is empty.
_STORED = BatchQuery(
    tuple[str, int],
    """SELECT @ITEM(@HEX(digest), tickets) AS item FROM (
           SELECT r.digest, (SELECT e.tickets FROM entrants e
                             WHERE e.campaign = r.campaign AND e.drawing = r.drawing AND e.digest = r.digest) AS tickets
           FROM @ROWS) found WHERE tickets IS NOT NULL""",
    campaign="int",
    drawing="text",
    digest="blob",
)
_INSERT = BatchChange.insert(
    "entrants", campaign="int", drawing="text", digest="blob", player="blob", tickets="int", user_id="text"
)


class Entry(Struct, frozen=True, gc=False):
    digest: str  # in hex, as is the alias
    alias: str
    tickets: int
    user_id: str


def require_open(stored: StoredDrawing, clock_ms: int) -> int:
    """Refuse an entry after the close, and return the campaign's time."""
    if stored.campaign.status == "closed":
        raise NotOpen("the campaign is closed, so its drawings take no entries", state="closed")
    now_ms = stored.campaign.time_at(clock_ms)
    if now_ms >= stored.window.closes_ms:
        closes = from_ms(stored.window.closes_ms, stored.rules.zone)
        raise NotOpen(
            f"the drawing {stored.drawing.id!r} closed at {format_end(closes)}, "
            "and an entry after the close cannot count",
            state="ended",
            closes=closes.isoformat(),
        )
    return now_ms


def stored_tickets(stored: StoredDrawing, entries: Sequence[Entry], tx: Tx) -> dict[str, int]:
    """The tickets of those of these entries that the drawing has, by digest. They come in order of digest."""
    span = entrants.c.digest.between(bytes.fromhex(entries[0].digest), bytes.fromhex(entries[-1].digest))
    if not tx.column(select(entrants.c.tickets).filter_by(**stored.key).where(span).limit(1)):
        return {}  # as all through a first import
    number = stored.campaign.number
    return dict(_STORED(tx, [(number, stored.drawing.id, entry.digest) for entry in entries]))


def store_entries(
    campaign_id: str, drawing_id: str, rule: TicketRule, entries: Sequence[Entry], tx: Tx
) -> list[Entry]:
    """Store and log those that are still new, and return them. `rule` is the one that they were checked by."""
    stored = load_drawing(tx, campaign_id, drawing_id, lock=True)
    now_ms = require_open(stored, tx.now_ms())
    if stored.drawing.tickets != rule:
        raise InvalidRequest("the drawing's `tickets` was edited during the import; run it again")
    present = stored_tickets(stored, entries, tx)
    if any(present.get(entry.digest, entry.tickets) != entry.tickets for entry in entries):
        raise InvalidRequest(
            "another import has just stored one of these entries with other tickets; run this again to find the line"
        )
    new = [entry for entry in entries if entry.digest not in present]
    campaign = stored.campaign
    _INSERT.each(
        tx,
        [(campaign.number, drawing_id, each.digest, each.alias, each.tickets, each.user_id) for each in new],
    )
    logged = [
        log.extend(campaign, now_ms, "entrants", drawing=drawing_id, players=each) for each in _by_alias(new)
    ]
    log.store_entries(tx, logged)
    save_campaigns(tx, [campaign])
    return new


def _by_alias(entries: Sequence[Entry]) -> Iterator[dict[str, int]]:
    """The `players` of the log's entries. There is one, unless a player's rows add up to more than it may hold."""
    players: dict[str, int] = {}
    for entry in entries:
        alias = entry.alias
        if players.get(alias, 0) + entry.tickets > IMPORTED_TICKETS_MAX:
            yield players
            players = {}
        players[alias] = players.get(alias, 0) + entry.tickets
    if players:
        yield players
