"""Adds draws, wins and redemptions to a tally. The database groups them, and Python sees only the groups."""

from collections.abc import Sequence
from decimal import Decimal
from functools import cache, partial
from typing import NamedTuple, TypeVar
from zoneinfo import ZoneInfo

from msgspec import Struct

from fairdraw.codes.offers import load_offers
from fairdraw.storage import BatchQuery, Tx, report_changes
from fairdraw.storage.report_changes import Change
from fairdraw.storage.stored_rules import PrizesAsWon
from fairdraw.storage.tables import POSITION_BITS, POSITION_MASK, row_id
from fairdraw.storage.win_rows import WinStatus, load_wins
from fairdraw.values.times import day_of

# SQLite knows no time zones. But every zone's midnight falls on a quarter of an hour, so rows are grouped by those.
QUARTER_MS = 900_000

NO_CURRENCY = ""

Key = TypeVar("Key", int, str)


class Counts(Struct, omit_defaults=True):
    """The figures of one day, prize or till. docs/guides/reports.md defines them."""

    players: int = 0
    new_players: int = 0
    draws: int = 0
    blocked: int = 0
    wins: int = 0
    revoked: int = 0
    lapsed: int = 0
    cost: Decimal = Decimal(0)
    codes_issued: int = 0
    redemptions: int = 0
    rolled_back: int = 0
    discounts: dict[str, Decimal] = {}  # by currency

    def add_discount(self, currency: str, amount: Decimal) -> None:
        """A currency whose discounts have all been rolled back leaves no trace, as in a count from the start."""
        total = self.discounts.pop(currency, 0) + amount
        if total:
            self.discounts[currency] = total


class Tally(Struct):
    """All that has been counted of one campaign."""

    days: dict[int, Counts] = {}  # by the local date's ordinal
    prizes: dict[str, Counts] = {}  # by `prize_key`
    tills: dict[str, Counts] = {}  # by the id of the key or the person


def prize_key(drawing: str | None, prize: str) -> str:
    """Prizes of different drawings may share an id."""
    return f"{drawing or ''}/{prize}"


class _Draws(NamedTuple):
    quarter: int
    previous_quarter: int | None  # of each player's draw before; None for a sure first of its day
    draws: int
    new_players: int
    blocked: int


class _Wins(NamedTuple):
    quarter: int
    drawing: str | None
    prize: str
    version: int
    status: WinStatus
    wins: int
    codes: int


class _Uses(NamedTuple):
    quarter: int
    drawing: str | None
    prize: str
    till: str
    code_set: int
    offer_version: int
    currency: str | None  # of the order
    discount: str | None
    redemptions: int
    rolled_back: int


# The batch is one row: a span of a campaign's log.
_SPAN = "span AS MATERIALIZED (SELECT * FROM @ROWS)"
_IN_SPAN = "BETWEEN (SELECT first_id FROM span) AND (SELECT last_id FROM span)"

# `draws_today` leaves out draws that spent a grant. So only for a player who has had one is the draw before looked up.
_DRAWS = BatchQuery(
    _Draws,
    f"""WITH {_SPAN}
        SELECT @ITEM(quarter, previous, count(*), count(*) FILTER (WHERE n = 1), sum(blocked)) AS item FROM (
            SELECT d.at_ms / {QUARTER_MS} AS quarter, d.n, d.blocked, CASE
                WHEN d.n = 1 OR (d.earned IS NULL AND d.draws_today = 1) THEN NULL
                WHEN d.earned IS NULL THEN d.at_ms
                ELSE (SELECT at_ms FROM draws WHERE campaign = d.campaign AND player = d.player AND n = d.n - 1)
            END / {QUARTER_MS} AS previous
            FROM draws d WHERE d.id {_IN_SPAN}) AS drawn
        GROUP BY quarter, previous""",
    first_id="int",
    last_id="int",
)


def _wins_in(table: str, drawing: str) -> BatchQuery[_Wins]:
    return BatchQuery(
        _Wins,
        f"""WITH {_SPAN}
            SELECT @ITEM(quarter, drawing, prize, version, status, count(*), count(code)) AS item FROM (
                SELECT w.at_ms / {QUARTER_MS} AS quarter, {drawing} AS drawing, w.prize, w.version, w.code,
                       coalesce((SELECT status FROM win_states WHERE id = w.id), 'pending') AS status
                FROM {table} w WHERE w.id {_IN_SPAN} AND w.prize IS NOT NULL) AS won
            GROUP BY quarter, drawing, prize, version, status""",
        first_id="int",
        last_id="int",
    )


_INSTANT_WINS = _wins_in("draws", "CAST(NULL AS TEXT)")
_DRAWN_WINS = _wins_in("picks", "w.drawing")

# `won_codes` has the codes of a span's wins, and those that replaced them.
WITH_WON_CODES = f"""
    WITH RECURSIVE {_SPAN}, won_codes(id, replaced_by, last_use) AS (
        SELECT c.id, c.replaced_by, c.last_use
        FROM (SELECT code FROM draws WHERE id {_IN_SPAN} AND prize IS NOT NULL AND code IS NOT NULL
              UNION ALL SELECT code FROM picks WHERE id {_IN_SPAN} AND code IS NOT NULL) AS w
        CROSS JOIN codes c WHERE c.code = w.code
        UNION ALL
        SELECT c.id, c.replaced_by, c.last_use FROM won_codes CROSS JOIN codes c WHERE c.id = won_codes.replaced_by)"""


def _grouped_uses(found: str, redemptions: str, rolled_back: str) -> str:
    """Group the uses `u` with their codes `c`. Each adds these two numbers to its group's."""
    group = "quarter, drawing, prize, till, code_set, offer_version, currency, discount"
    return f"""
        SELECT @ITEM({group}, sum(redemptions), sum(rolled_back)) AS item FROM (
            SELECT u.redeemed_ms / {QUARTER_MS} AS quarter, (SELECT drawing FROM picks WHERE id = c.draw) AS drawing,
                   coalesce((SELECT prize FROM draws WHERE id = c.draw),
                            (SELECT prize FROM picks WHERE id = c.draw)) AS prize,
                   coalesce(u.confirmed_by, u.key_id) AS till,
                   c.id >> {POSITION_BITS} AS code_set, coalesce(c.offer_version, 0) AS offer_version,
                   u.currency, u.discount, {redemptions} AS redemptions, {rolled_back} AS rolled_back
            FROM {found}) AS used
        GROUP BY {group}"""


_USES = BatchQuery(
    _Uses,
    WITH_WON_CODES
    + _grouped_uses(
        """won_codes w CROSS JOIN codes c CROSS JOIN uses u
           WHERE w.last_use IS NOT NULL AND c.id = w.id AND u.code = w.id AND u.redeemed_ms IS NOT NULL""",
        redemptions="CASE WHEN u.status = 'redeemed' THEN 1 ELSE 0 END",
        rolled_back="CASE WHEN u.status = 'redeemed' THEN 0 ELSE 1 END",
    ),
    first_id="int",
    last_id="int",
)
_CHANGED_USES = BatchQuery(
    _Uses,
    _grouped_uses(
        "@ROWS CROSS JOIN codes c CROSS JOIN uses u WHERE c.id = r.code AND u.code = r.code AND u.n = r.n",
        redemptions=f"CASE WHEN r.kind = {report_changes.REDEEMED} THEN 1 ELSE -1 END",
        rolled_back=f"CASE WHEN r.kind = {report_changes.REDEEMED} THEN 0 ELSE 1 END",
    ),
    win="int",
    kind="int",
    code="int",
    n="int",
)


class Counting:
    """Counts one campaign's rows, as one snapshot shows them, into a tally."""

    def __init__(self, tx: Tx, campaign_number: int, zone: ZoneInfo, tally: Tally) -> None:
        tx.plan_lookups()
        self._tx = tx
        self._number = campaign_number
        self._tally = tally
        self._prizes = PrizesAsWon(tx)
        self._day_of = cache(partial(_day_of_quarter, zone))
        self.rows = 0  # about how many it has read

    def add_span(self, after: int, last: int) -> None:
        """Count the draws at these positions of the log, and the redemptions of all that was won there."""
        if after >= last:
            return
        span = [(row_id(self._number, after + 1), row_id(self._number, last))]
        self.rows += last - after
        for draws in _DRAWS(self._tx, span):
            self._add_draws(draws)
        for wins in _INSTANT_WINS(self._tx, span):
            self._add_wins(wins)
        self._add_uses(_USES(self._tx, span))

    def add_drawn_wins(self) -> None:
        """Count all the wins of drawings. Those change in place, and are few, so no stored tally has them."""
        for wins in _DRAWN_WINS(self._tx, [(row_id(self._number, 1), row_id(self._number, POSITION_MASK))]):
            self._add_wins(wins)

    def add_changes(self, changes: Sequence[Change]) -> None:
        """Count what has become of wins since `add_span` counted them."""
        of_uses = [change for change in changes if change[1] != report_changes.TAKEN_BACK]
        self._add_uses(_CHANGED_USES(self._tx, of_uses))
        taken_back = [win for win, kind, _, _ in changes if kind == report_changes.TAKEN_BACK]
        for win in load_wins(self._tx, taken_back):
            if win.drawing is None:
                self._take_back(
                    _Wins(win.at_ms // QUARTER_MS, None, win.prize, win.version, win.status, 1, 0)
                )

    def _add_draws(self, group: _Draws) -> None:
        day = self._day(group.quarter)
        day.draws += group.draws
        day.new_players += group.new_players
        day.blocked += group.blocked
        previous = group.previous_quarter
        if previous is None or self._day_of(previous) != self._day_of(group.quarter):
            day.players += group.draws

    def _add_wins(self, group: _Wins) -> None:
        for counts in self._day_and_prize(group):
            counts.wins += group.wins
            counts.codes_issued += group.codes
            counts.cost += self._cost_of(group)
        if group.status in ("revoked", "lapsed"):
            self._take_back(group)

    def _take_back(self, group: _Wins) -> None:
        for counts in self._day_and_prize(group):
            counts.cost -= self._cost_of(group)
            if group.status == "lapsed":
                counts.lapsed += group.wins
            else:
                counts.revoked += group.wins

    def _cost_of(self, group: _Wins) -> Decimal:
        prize = self._prizes.prize_as_won(self._number, group.version, group.prize, group.drawing)
        return Decimal(str(prize.value or 0)) * group.wins  # by its text, a value of 9.99 stays 9.99

    def _add_uses(self, groups: Sequence[_Uses]) -> None:
        offers = load_offers(self._tx, {(group.code_set, group.offer_version) for group in groups})
        for group in groups:
            self.rows += abs(group.redemptions) + group.rolled_back
            figures = (*self._day_and_prize(group), _counts_in(self._tally.tills, group.till))
            for counts in figures:
                counts.redemptions += group.redemptions
                counts.rolled_back += group.rolled_back
            if group.discount is not None:
                currency = offers[group.code_set, group.offer_version].currency or group.currency
                for counts in figures:
                    counts.add_discount(currency or NO_CURRENCY, Decimal(group.discount) * group.redemptions)

    def _day(self, quarter: int) -> Counts:
        return _counts_in(self._tally.days, self._day_of(quarter))

    def _day_and_prize(self, group: _Wins | _Uses) -> tuple[Counts, Counts]:
        return self._day(group.quarter), _counts_in(self._tally.prizes, prize_key(group.drawing, group.prize))


def _day_of_quarter(zone: ZoneInfo, quarter: int) -> int:
    return day_of(quarter * QUARTER_MS, zone)


def _counts_in(figures: dict[Key, Counts], key: Key) -> Counts:
    if key not in figures:
        figures[key] = Counts()
    return figures[key]
