"""Turns a drawing's picks into wins, and gives them their codes.

The winners' are made when it is drawn, and a reserve's when a prize passes on. A win whose set has no code to give
stands all the same, and waits for one.
"""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import select

from fairdraw.access.actions import Caller, record
from fairdraw.campaigns.records import load_campaign
from fairdraw.campaigns.versions import load_rules
from fairdraw.codes.issue import available, hand_out
from fairdraw.codes.pool import Pool
from fairdraw.codes.sets import load_sets, save_counts
from fairdraw.rules.model import Rules
from fairdraw.rules.state import Campaign
from fairdraw.storage import BatchChange, Tx, outbox
from fairdraw.storage.outbox import Event, EventType
from fairdraw.storage.stored_rules import PrizesAsWon
from fairdraw.storage.tables import POSITION_MASK, campaigns, picks
from fairdraw.wins.claims import claim_row, open_claims

CODES_A_WRITE = 500  # from each set

_AWARD = BatchChange(
    """UPDATE picks SET prize = r.prize, at_ms = r.at_ms, version = r.version, awaits_code = r.awaits_code
       FROM @ROWS WHERE picks.id = r.id AND picks.prize IS NULL""",
    id="int",
    prize="text",
    at_ms="int",
    version="int",
    awaits_code="int",
)
_GIVE_CODE = BatchChange(
    """UPDATE picks SET code = r.code, awaits_code = NULL
       FROM @ROWS WHERE picks.id = r.id AND picks.awaits_code IS NOT NULL""",
    id="int",
    code="text",
)
_AWAITS_CODE = picks.c.awaits_code.is_not(None)


def award(
    tx: Tx,
    pool: Pool | None,
    campaign: Campaign,
    rules: Rules,
    drawing_id: str,
    winners: Sequence[tuple[int, str]],
) -> None:
    """Give each pick, named by its row, the prize of that id. The caller holds the campaign's lock."""
    now_ms = campaign.time_at(tx.now_ms())
    prizes = {name: rules.prize_of_drawing(drawing_id, name) for name in {name for _, name in winners}}
    awarded = []
    claims = []
    owed: dict[str, list[int]] = defaultdict(list)
    for row, name in winners:
        prize = prizes[name]
        awarded.append((row, name, now_ms, campaign.version, 1 if prize.code_set else None))
        if prize.code_set:
            owed[prize.code_set].append(row)
        if prize.has_claim:
            claims.append(claim_row(row, campaign.number, prize, now_ms))
    _AWARD.each(tx, awarded)
    open_claims.each(tx, claims)
    _give_codes(tx, pool, owed)
    _announce(tx, "draw.won", campaign, now_ms, [row for row, _ in winners])


def pass_on(tx: Tx, pool: Pool | None, campaign: Campaign, rules: Rules, drawing_id: str, prize: str) -> None:
    """Award a prize that was taken back to the next reserve, if one is left."""
    waiting = select(picks.c.id).filter_by(campaign=campaign.number, drawing=drawing_id, prize=None)
    if row := tx.execute(waiting.order_by(picks.c.place).limit(1)).scalar():
        award(tx, pool, campaign, rules, drawing_id, [(row, prize)])


def campaigns_owing(tx: Tx) -> list[str]:
    """The ids of the campaigns with a win that waits for its code."""
    return tx.column(
        select(campaigns.c.id).where(campaigns.c.number.in_(select(picks.c.campaign).where(_AWAITS_CODE)))
    )


def give_owed_codes(pool: Pool | None, campaign_id: str, caller: Caller, tx: Tx) -> int:
    """Give codes to some of the wins that wait for one, in the order of their places. Returns how many."""
    campaign = load_campaign(tx, campaign_id, lock=True)
    rules = load_rules(tx, campaign)
    as_won = PrizesAsWon(tx)
    query = select(picks.c.id, picks.c.drawing, picks.c.prize, picks.c.version).filter_by(
        campaign=campaign.number
    )
    by_prize = defaultdict(list)
    for row, drawing, prize, version in tx.execute(query.where(_AWAITS_CODE)):
        by_prize[drawing, prize, version].append(row)
    owed: dict[str, list[int]] = defaultdict(list)
    for (drawing, prize, version), rows in by_prize.items():
        # The present rules come first, so that an edit can name another set in place of a void one.
        code_set = rules.prize_of_drawing(drawing, prize).code_set
        owed[code_set or as_won.prize_as_won(campaign.number, version, prize, drawing).code_set or ""] += rows
    served = _give_codes(tx, pool, {name: sorted(rows)[:CODES_A_WRITE] for name, rows in owed.items()})
    if served:
        _announce(tx, "win.code_given", campaign, tx.now_ms(), served)
        record(tx, caller, "win.give_codes", campaign.id, f"{len(served)} given")
    return len(served)


def _give_codes(tx: Tx, pool: Pool | None, owed: dict[str, list[int]]) -> list[int]:
    """Give each set's codes to its picks while they last. Returns the picks that got one."""
    sets = load_sets(tx, owed, lock=True)
    clock_ms = tx.now_ms()
    all_served = []
    for name, rows in sorted(owed.items()):
        served = rows[: available(tx, sets[name], len(rows), clock_ms)]
        owners = tx.execute(select(picks.c.id, picks.c.user_id).where(picks.c.id.in_(served)))
        user_ids = {owner.id: owner.user_id for owner in owners}
        codes = hand_out(tx, pool, sets[name], [(user_ids[row], row, None) for row in served], clock_ms)
        _GIVE_CODE.each(tx, list(zip(served, codes, strict=True)))
        all_served += served
    save_counts(tx, sets.values())
    return all_served


def _announce(tx: Tx, kind: EventType, campaign: Campaign, at_ms: int, rows: Sequence[int]) -> None:
    events = [Event(kind, at_ms, f"{campaign.id}.{row & POSITION_MASK}", (row,)) for row in rows]
    outbox.append_unless_rehearsal(tx, campaign.number, events)
