"""When a prize's stock becomes available: by moments, or by pace. Pure; docs/log.md specifies both."""

import hmac
from bisect import bisect_right
from collections.abc import Mapping
from itertools import accumulate
from zoneinfo import ZoneInfo

from msgspec import Struct

from fairdraw.campaigns.hours import open_span
from fairdraw.campaigns.rules import Prize, Rules
from fairdraw.campaigns.tally import HOUR_MS, Tally
from fairdraw.times import day_of, day_start_ms, to_ms

DAYS_MAX = 1_100


class Plan(Struct, frozen=True):
    """Where a prize's schedule begins: when it got one, and how many had been given by then."""

    since_ms: int
    given: int = 0


def plans_for(
    old: Rules | None, old_plans: Mapping[str, Plan], new: Rules, given: Mapping[str, Tally], now_ms: int
) -> dict[str, Plan]:
    """A prize keeps its plan through every edit that leaves it scheduled in the same way."""
    before = {prize.id: _kind(prize) for prize in old.prizes} if old else {}
    return {
        prize.id: old_plans[prize.id]
        if before.get(prize.id) == kind
        else Plan(now_ms, given.get(prize.id, Tally()).total)
        for prize in new.prizes
        if (kind := _kind(prize))
    }


def _kind(prize: Prize) -> str | None:
    return "moments" if prize.moments is not None else prize.pace and "pace"


def span_of(rules: Rules, plan: Plan) -> tuple[int, int]:
    """A schedule that is added to a running campaign covers only what is left of it."""
    first_ms = max(plan.since_ms, to_ms(rules.starts)) if rules.starts else plan.since_ms
    return first_ms, to_ms(rules.ends) if rules.ends else first_ms


def open_windows(rules: Rules, plan: Plan) -> list[tuple[int, int]]:
    """The open time of a schedule, one window for each local day."""
    first_ms, end_ms = span_of(rules, plan)
    zone = ZoneInfo(rules.timezone)
    first_day = day_of(first_ms, zone)
    days = range(first_day, min(day_of(end_ms, zone), first_day + DAYS_MAX) + 1)
    spans = (open_span(rules.hours, day, zone) for day in days)
    return [
        (start, end)
        for opens, closes in spans
        if (start := max(opens, first_ms)) < (end := min(closes, end_ms))
    ]


class Moments:
    """A prize's secret instants, in order. The one that is due next has the index of the count given."""

    def __init__(self, rules: Rules, prize: Prize, plan: Plan, seed: bytes) -> None:
        self.prize = prize
        self._seed = seed
        self._listed = list(map(to_ms, prize.moments)) if isinstance(prize.moments, tuple) else None
        self._windows = open_windows(rules, plan) if self._listed is None else []
        self._elapsed = [0, *accumulate(end - start for start, end in self._windows)]

    def at(self, index: int) -> int | None:
        count = self.prize.stock or 0
        if index >= count:
            return None
        if self._listed is not None:
            return self._listed[index]
        if not self._windows:
            return None
        low, high = (self._elapsed[-1] * edge // count for edge in (index, index + 1))
        fields = (b"moment", self.prize.id.encode(), index.to_bytes(8))
        message = b"".join(len(field).to_bytes(4) + field for field in fields)
        offset = low + (int.from_bytes(hmac.digest(self._seed, message, "sha256")) * (high - low) >> 256)
        window = bisect_right(self._elapsed, offset) - 1
        return self._windows[window][0] + offset - self._elapsed[window]


class Pace:
    """Releases a prize's stock at the start of each hour or day in which the campaign is open."""

    def __init__(self, rules: Rules, prize: Prize, plan: Plan) -> None:
        self._prize = prize
        self._given_before = plan.given
        self.to_release = max(0, (prize.stock or 0) - plan.given)
        windows = open_windows(rules, plan)
        self.days = len(windows)
        self.starts = [start for start, _ in windows]
        if prize.pace == "hour":
            zone = ZoneInfo(rules.timezone)
            self.starts = [
                max(hour, start)
                for start, end in windows
                for hour in range(
                    start - (start - day_start_ms(day_of(start, zone), zone)) % HOUR_MS, end, HOUR_MS
                )
            ]

    def released(self, periods: int) -> int:
        """How many the first periods release."""
        if self._prize.pace_stock is not None:
            return min(self.to_release, self._prize.pace_stock * periods)
        return -(-self.to_release * periods // max(1, len(self.starts)))

    def allows(self, given: Tally, now_ms: int, day_start_ms: int) -> bool:
        periods = bisect_right(self.starts, now_ms)
        if not periods:
            return False
        if self._prize.carry_over:
            return given.total - self._given_before < self.released(periods)
        spent = (
            given.this_hour(now_ms, day_start_ms) if self._prize.pace == "hour" else given.since(day_start_ms)
        )
        return spent < (self._prize.pace_stock or self.released(periods) - self.released(periods - 1))
