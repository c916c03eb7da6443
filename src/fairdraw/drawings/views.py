"""A drawing as operators and programs see it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import select

from fairdraw.campaigns.drawings import DrawingState
from fairdraw.campaigns.records import load_given
from fairdraw.drawings.records import StoredDrawing
from fairdraw.rules import beacon
from fairdraw.rules.drawing_terms import ranked_prizes
from fairdraw.rules.drawings import TicketRule
from fairdraw.storage import Tx
from fairdraw.storage.tables import POSITION_MASK, picks, win_states
from fairdraw.storage.win_rows import TAKEN_BACK, WinStatus
from fairdraw.values.times import format_moment, from_ms, moment_or_none
from fairdraw.wins import states

STANDING: tuple[WinStatus, ...] = ("pending", "fulfilled")


class Placed(Struct, frozen=True):
    """A winner or a reserve."""

    place: int  # in the one ordered list, from 1
    alias: str
    user_id: str | None  # None once it is erased
    prize: str | None  # these three are None for a reserve
    win: str | None
    status: WinStatus | None
    passed_to: int | None = None  # the place that got a forfeited prize, if a reserve was left


class DrawingPrizeView(Struct, frozen=True):
    id: str
    name: str
    count: int
    unawarded: int | None  # once it is drawn: how many no one holds, for want of entrants or reserves


class DrawingView(Struct, frozen=True):
    campaign: str
    id: str
    name: str
    state: DrawingState
    opens: datetime | None
    closes: datetime
    round: int
    round_due: datetime
    ticket_rule: TicketRule
    prizes: list[DrawingPrizeView]
    entrants: int | None  # None in a list, until it is sealed: counting them reads every draw
    tickets: int | None
    digest: str | None
    sealed: datetime | None
    sealed_late: bool  # when its round was already known
    signature: str | None
    drawn: datetime | None
    winners: list[Placed]  # who hold a prize now, by its rank
    reserves: list[Placed]  # who still wait, next first
    forfeited: list[Placed]  # whose win lapsed or was revoked
    warnings: list[str] = []  # of erased or blocked winners and reserves, and of a slow clock


def without_players(view: DrawingView) -> DrawingView:
    """The view for those who may not know who won: its places have only their aliases."""
    lists = {name: getattr(view, name) for name in ("winners", "reserves", "forfeited")}
    return replace(view, **{name: [replace(each, user_id=None) for each in of] for name, of in lists.items()})


def seal_advice(view: DrawingView) -> str:
    """What an operator must know once a drawing is sealed."""
    due = format_moment(view.round_due)
    if view.sealed_late:
        return (
            f"This seal is late: round {view.round} was due at {due}, so the digest cannot show that the list "
            "was fixed before its winners could be known. The proof will say so."
        )
    return (
        f"Post this digest where you cannot change it, such as a public post or a mail to your auditor, before {due}. "
        f"Round {view.round} is due then, and only a digest that was public earlier shows that the list came first."
    )


def prize_fates(view: DrawingView) -> dict[str | None, str]:
    """What became of the prize of each forfeited win, by the win's id."""
    return {
        each.win: f"The prize passed to place {each.passed_to}."
        if each.passed_to
        else "No reserve was left, so the prize is unawarded."
        for each in view.forfeited
    }


def view_of(tx: Tx, stored: StoredDrawing) -> DrawingView:
    campaign = stored.campaign
    zone = stored.rules.zone
    window = stored.window
    opens = stored.drawing.opens or stored.rules.starts
    if stored.terms:
        prizes = stored.terms.prizes
    else:
        prizes = ranked_prizes(stored.rules, stored.drawing, load_given(tx, [campaign])[campaign.number])
    placed = _placed(tx, stored) if stored.signature else []
    ranks: dict[str | None, int] = {prize.id: rank for rank, prize in enumerate(prizes)}
    winners = sorted((each for each in placed if each.status in STANDING), key=lambda each: ranks[each.prize])
    held = Counter(winner.prize for winner in winners)
    return DrawingView(
        campaign=campaign.id,
        id=stored.drawing.id,
        name=stored.drawing.name,
        state=stored.state,
        opens=opens.astimezone(zone) if opens else None,
        closes=from_ms(window.closes_ms, zone),
        round=window.round,
        round_due=from_ms(beacon.due_ms(window.round), zone),
        ticket_rule=stored.drawing.tickets,
        prizes=[
            DrawingPrizeView(
                each.id, each.name, each.count, each.count - held[each.id] if stored.signature else None
            )
            for each in prizes
        ],
        entrants=stored.seal.entrants if stored.seal else None,
        tickets=stored.seal.tickets if stored.seal else None,
        digest=stored.seal.digest if stored.seal else None,
        sealed=moment_or_none(stored.sealed_ms, zone),
        sealed_late=beacon.is_late(stored.sealed_ms, window.round),
        signature=stored.signature,
        drawn=moment_or_none(stored.drawn_ms, zone),
        winners=winners,
        reserves=[each for each in placed if each.prize is None],
        forfeited=[each for each in placed if each.prize and each.status not in STANDING],
    )


def _placed(tx: Tx, stored: StoredDrawing) -> list[Placed]:
    query = select(picks, states.STATUS.label("status"), win_states.c.revoked_ms).filter_by(**stored.key)
    query = query.outerjoin(win_states, win_states.c.id == picks.c.id).order_by(picks.c.place)
    placed = []
    rows = tx.execute(query).all()
    for row in rows:
        if row.prize is None:
            placed.append(Placed(row.place, row.player.hex(), row.user_id, None, None, None))
        else:
            win = f"{stored.campaign.id}.{row.id & POSITION_MASK}"
            placed.append(Placed(row.place, row.player.hex(), row.user_id, row.prize, win, row.status))
    heirs = _heirs(rows, len(stored.terms.awards()) if stored.terms else 0)
    return [replace(each, passed_to=heirs.get(each.place)) for each in placed]


def _heirs(rows: Sequence[Any], winning_places: int) -> dict[int, int | None]:
    """Which place each forfeited one passed to: a prize's nth forfeit went to the nth reserve that got that prize."""
    reserves: dict[str, list[int]] = defaultdict(list)
    for row in reversed(rows[winning_places:]):
        reserves[row.prize].append(row.place)
    forfeited = sorted((row for row in rows if row.status in TAKEN_BACK), key=lambda row: row.revoked_ms)
    return {row.place: reserves[row.prize].pop() if reserves[row.prize] else None for row in forfeited}
