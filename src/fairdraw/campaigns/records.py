"""A campaign's row and its prizes' rows, as one transaction reads and changes them."""

from collections.abc import Iterable, Sequence

from sqlalchemy import select

from fairdraw.errors import NotFound, Remedy
from fairdraw.rules.state import Campaign, Tally
from fairdraw.storage import BatchChange, BatchQuery, Tx, tables
from fairdraw.values.fields import ID_PATTERN

_SELECT = """SELECT @ITEM(c.number, c.id, c.status, c.version, @HEX(c.rules_hash), c.log_length, @HEX(c.log_head),
                         c.log_ms, @ITEM(c.draws, c.draws_today, c.last_draw_ms), c.blocked_draws,
                         c.dry_sets, c.grants) AS item
             FROM campaigns c WHERE c.id IN (SELECT r.id FROM @ROWS) ORDER BY c.id"""
_READ = BatchQuery(Campaign, _SELECT, id="text")
_LOCK = BatchQuery(Campaign, _SELECT + " @LOCKED", id="text")
_SAVE = BatchChange(
    """UPDATE campaigns SET status = r.status, version = r.version, rules_hash = r.rules_hash,
              log_length = r.log_length, log_head = r.log_head, log_ms = r.log_ms, draws = r.draws,
              draws_today = r.draws_today, last_draw_ms = r.last_draw_ms, blocked_draws = r.blocked_draws,
              dry_sets = r.dry_sets, grants = r.grants
       FROM @ROWS WHERE campaigns.number = r.number""",
    number="int",
    status="text",
    version="int",
    rules_hash="blob",
    log_length="int",
    log_head="blob",
    log_ms="int",
    draws="int",
    draws_today="int",
    last_draw_ms="int",
    blocked_draws="int",
    dry_sets="text",
    grants="int",
)
_GIVEN = BatchQuery(
    tuple[int, str, Tally],
    """SELECT @ITEM(p.campaign, p.id, @ITEM(p.given, p.given_today, p.last_given_ms, p.given_this_hour)) AS item
       FROM @ROWS CROSS JOIN prizes p WHERE p.campaign = r.campaign""",
    campaign="int",
)
_TAKE_STOCK = BatchChange(
    """UPDATE prizes SET remaining = remaining - r.taken, given = given + r.taken,
              given_today = r.given_today, last_given_ms = r.last_given_ms, given_this_hour = r.given_this_hour
       FROM @ROWS WHERE prizes.campaign = r.campaign AND prizes.id = r.id
                   AND (remaining IS NULL OR remaining >= r.taken)""",
    campaign="int",
    id="text",
    taken="int",
    given_today="int",
    last_given_ms="int",
    given_this_hour="int",
)


def unknown_campaign(campaign_id: str) -> NotFound:
    name = repr(campaign_id) if ID_PATTERN.fullmatch(campaign_id) else "of that id"
    return NotFound(
        f"there is no campaign {name}",
        Remedy(
            cli="`fairdraw campaign list` shows them",
            api="GET /v1/campaigns lists them",
            console="check the address, or choose one from the list",
        ),
    )


def load_campaigns(tx: Tx, ids: Iterable[str], *, lock: bool) -> list[Campaign]:
    return (_LOCK if lock else _READ)(tx, [(each,) for each in ids if ID_PATTERN.fullmatch(each)])


def load_campaign(tx: Tx, campaign_id: str, *, lock: bool) -> Campaign:
    for campaign in load_campaigns(tx, [campaign_id], lock=lock):
        return campaign
    raise unknown_campaign(campaign_id)


def rehearsal_of(tx: Tx, name: str, *, is_set: bool = False) -> str | None:
    """The id of the rehearsal that this campaign is, or that this code set belongs to. None for a real one."""
    if is_set:
        return tx.execute(select(tables.code_sets.c.rehearsal).filter_by(id=name)).scalar()
    return tx.execute(select(tables.campaigns.c.id).filter_by(id=name, rehearsal=1)).scalar()


def save_campaigns(tx: Tx, changed: Iterable[Campaign]) -> None:
    rows = [
        (
            *(c.number, c.status, c.version, c.rules_hash, c.log_length, c.log_head, c.log_ms),
            *(c.draws.total, c.draws.on_last_day, c.draws.last_ms, c.blocked_draws, c.dry_sets, c.grants),
        )
        for c in changed
    ]
    _SAVE.each(tx, rows)


def load_given(tx: Tx, campaigns: Sequence[Campaign]) -> dict[int, dict[str, Tally]]:
    """How many of each prize were given, by campaign number."""
    given: dict[int, dict[str, Tally]] = {campaign.number: {} for campaign in campaigns}
    _GIVEN.then(tx, [(number,) for number in given], lambda row: given[row[0]].update({row[1]: row[2]}))
    return given


def take_stock(tx: Tx, changes: Iterable[tuple[int, str, Tally, Tally]]) -> None:
    """Each change is a campaign's number, a prize's id, and its tally before and after."""
    _TAKE_STOCK.each(
        tx,
        [
            (number, prize, new.total - old.total, new.on_last_day, new.last_ms, new.in_last_hour)
            for number, prize, old, new in changes
        ],
    )
