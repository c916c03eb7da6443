"""A report, as the library, the API and the console give it. docs/guides/reports.md defines each figure."""

from collections.abc import Collection, Iterator
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import msgspec
from msgspec import Struct

from fairdraw.access.names import names_of
from fairdraw.reports.counting import NO_CURRENCY, Counting, Counts, Tally, prize_key
from fairdraw.rules.model import Rules
from fairdraw.storage import Tx
from fairdraw.values.money import PLACES_DEFAULT, in_units_of
from fairdraw.values.times import from_ms

QUIET_DAYS_MAX = 62  # a longer gap between two days with figures is left out


class Money(Struct, frozen=True):
    amount: str
    currency: str | None  # None where neither the code nor the order named one


class _Redeemed(Struct, frozen=True, kw_only=True):
    redemptions: int
    rolled_back: int
    discounts: list[Money]  # one for each currency


class _Won(_Redeemed, frozen=True, kw_only=True):
    wins: int
    revoked: int
    lapsed: int
    cost: str
    codes_issued: int


class ReportTotals(_Won, frozen=True, kw_only=True):
    players: int
    draws: int
    blocked: int


class ReportDay(ReportTotals, frozen=True, kw_only=True):
    day: date
    new_players: int


class ReportPrize(_Won, frozen=True, kw_only=True):
    prize: str
    name: str
    drawing: str | None


class ReportTill(_Redeemed, frozen=True, kw_only=True):
    till: str
    name: str


class Report(Struct, frozen=True):
    campaign: str
    timezone: str
    as_of: datetime
    totals: ReportTotals
    days: list[ReportDay]  # oldest first
    prizes: list[ReportPrize]  # in the order of the rules
    tills: list[ReportTill]  # the busiest first
    rehearsal: bool

    @property
    def currencies(self) -> list[str | None]:
        """Those in which discounts were given."""
        return [money.currency for money in self.totals.discounts]

    def discounts_of(self, row: _Redeemed) -> list[str]:
        """A row's discounts in each of `currencies`."""
        amounts = {money.currency: money.amount for money in row.discounts}
        return [
            amounts.get(currency) or f"{in_units_of(currency, Decimal(0)):f}" for currency in self.currencies
        ]


def report_of(tx: Tx, number: int, rules: Rules, tally: Tally) -> Report:
    """The report of a tally that is current in this snapshot."""
    tally = msgspec.json.decode(msgspec.json.encode(tally), type=Tally)  # a stored one has no drawn wins
    Counting(tx, number, rules.zone, tally).add_drawn_wins()
    days = [
        ReportDay(day=date.fromordinal(day), **_figures(ReportDay, tally.days.get(day, Counts())))
        for day in _with_quiet_days(tally.days)
    ]
    names = names_of(tx, tally.tills)
    tills = [
        ReportTill(till=till, name=names.get(till, till), **_figures(ReportTill, counts))
        for till, counts in tally.tills.items()
    ]
    tills.sort(key=lambda till: (-till.redemptions, till.name, till.till))
    totals = ReportTotals(**_figures(ReportTotals, _sum_of(tally.days.values())))
    as_of = from_ms(tx.now_ms(), rules.zone)
    return Report(
        rules.id, rules.timezone, as_of, totals, days, _prizes(rules, tally), tills, rules.rehearsal
    )


def _with_quiet_days(days: Collection[int]) -> Iterator[int]:
    previous = None
    for day in sorted(days):
        if previous is not None and day - previous - 1 <= QUIET_DAYS_MAX:
            yield from range(previous + 1, day)
        yield day
        previous = day


def _prizes(rules: Rules, tally: Tally) -> list[ReportPrize]:
    """Every prize under its present name, whether or not it was won."""
    names = {prize_key(None, prize.id): prize.name for prize in rules.prizes}
    for drawing in rules.drawings:
        names |= {prize_key(drawing.id, prize.id): prize.name for prize in drawing.prizes}
    prizes = []
    for key in [*names, *sorted(tally.prizes.keys() - names.keys())]:
        drawing_id, _, prize_id = key.partition("/")
        figures = _figures(ReportPrize, tally.prizes.get(key, Counts()))
        prizes.append(
            ReportPrize(prize=prize_id, name=names.get(key, prize_id), drawing=drawing_id or None, **figures)
        )
    return prizes


def _sum_of(days: Collection[Counts]) -> Counts:
    total = Counts()
    for name in set(Counts.__struct_fields__) - {"discounts"}:
        setattr(total, name, sum((getattr(day, name) for day in days), getattr(total, name)))
    for day in days:
        for currency, amount in day.discounts.items():
            total.add_discount(currency, amount)
    total.players = total.new_players  # one who comes back on another day is still one player
    return total


def _figures(kind: type[_Redeemed], counts: Counts) -> dict[str, Any]:
    """Those of the counts that a kind of row has, with money as text."""
    figures = {name: getattr(counts, name) for name in kind.__struct_fields__ if hasattr(counts, name)}
    figures["discounts"] = [
        Money(f"{amount:f}", None if currency == NO_CURRENCY else currency)
        for currency, amount in sorted(counts.discounts.items())
    ]
    if "cost" in figures:
        figures["cost"] = _cost_text(counts.cost)
    return figures


def _cost_text(cost: Decimal) -> str:
    """With two decimal places, or as many more as it needs."""
    _, _, fraction = f"{cost.normalize():f}".partition(".")
    return f"{cost:.{max(PLACES_DEFAULT, len(fraction))}f}"
