"""A player's part in a campaign's drawings, as staff see it."""

from msgspec import Struct
from sqlalchemy import select

from fairdraw.campaigns.drawings import DrawingState
from fairdraw.drawings.entrants import tickets_of
from fairdraw.drawings.records import load_drawings
from fairdraw.rules.state import Campaign
from fairdraw.storage import Tx
from fairdraw.storage.tables import POSITION_MASK, picks


class Entry(Struct, frozen=True):
    """A player's part in one drawing."""

    drawing: str
    state: DrawingState
    tickets: int
    place: int | None  # among its winners and reserves
    win: str | None  # None while they are a reserve


def entries_of(tx: Tx, campaign: Campaign, alias: bytes) -> list[Entry]:
    """One for each drawing in which they have a ticket."""
    picked = tx.execute(select(picks).filter_by(campaign=campaign.number, player=alias)).all()
    places = {row.drawing: row.place for row in picked}
    won = {row.drawing: f"{campaign.id}.{row.id & POSITION_MASK}" for row in picked if row.prize}
    entries = []
    for stored in load_drawings(tx, campaign):
        name = stored.drawing.id
        if tickets := tickets_of(tx, stored, alias.hex()):
            entries.append(Entry(name, stored.state, tickets, places.get(name), won.get(name)))
    return entries
