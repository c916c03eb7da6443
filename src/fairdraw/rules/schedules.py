"""When a prize's stock becomes available: by moments, or by pace. Pure; docs/reference/log.md specifies both."""

import hmac
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from zoneinfo import ZoneInfo

from msgspec import Struct

from fairdraw.rules.model import Rules
from fairdraw.rules.phases import open_span
from fairdraw.rules.prizes import Prize
from fairdraw.rules.state import HOUR_MS, Tally
from fairdraw.values.times import day_of, day_start_ms, to_ms

DAYS_MAX = 1_100
CALENDARS_MAX = 32  # each has at most 270 kB
# A schedule's start cuts its first day, and the next one too where the clocks go back over midnight.
_CUT_DAYS = 2


class Plan(Struct, frozen=True, forbid_unknown_fields=True):
    """Where a prize's schedule begins: when it got one, and how many had been given by then."""

    since_ms: int
    given: int = 0


def plans_for(
    old: Rules | None, old_plans: Mapping[str, Plan], new: Rules, given: Mapping[str, Tally], now_ms: int
) -> dict[str, Plan]:
    """The plans under new rules. A prize keeps its plan while it is scheduled in the same way."""
    before = {prize.id: _schedule_kind(prize) for prize in old.prizes} if old else {}
    plans = {}
    for prize in new.prizes:
        kind = _schedule_kind(prize)
        if kind is None:
            continue
        if before.get(prize.id) == kind:
            plans[prize.id] = old_plans[prize.id]
        else:
            plans[prize.id] = Plan(now_ms, given.get(prize.id, Tally()).total)
    return plans


def _schedule_kind(prize: Prize) -> str | None:
    if prize.moments is not None:
        return "moments"
    return "pace" if prize.pace else None


def span_of(rules: Rules, plan: Plan) -> tuple[int, int]:
    """When a schedule begins and ends. One added to a running campaign covers only what is left of it."""
    first_ms = max(plan.since_ms, to_ms(rules.starts)) if rules.starts else plan.since_ms
    end_ms = to_ms(rules.ends) if rules.ends else first_ms
    return first_ms, end_ms


def open_windows(rules: Rules, plan: Plan) -> list[tuple[int, int]]:
    """The open time of a schedule, one window for each local day."""
    first_ms, end_ms = span_of(rules, plan)
    zone = rules.zone
    first_day = day_of(first_ms, zone)
    days = range(first_day, min(day_of(end_ms, zone), first_day + DAYS_MAX) + 1)
    return [(start, end) for _, start, end in _windows(zone, rules.hours, days, first_ms, end_ms)]


def instant_after(windows: Iterable[tuple[int, int]], open_ms: int) -> int | None:
    """The instant before which this much of the windows has passed. None if they are over by then."""
    for start, end in windows:
        if open_ms < end - start:
            return start + open_ms
        open_ms -= end - start
    return None


def _windows(
    zone: ZoneInfo, hours: str | None, days: range, first_ms: int, end_ms: int
) -> Iterator[tuple[int, int, int]]:
    """Each day that is open between two instants, with the start and the end of its window."""
    for day in days:
        opens_ms, closes_ms = open_span(hours, day, zone)
        start = max(opens_ms, first_ms)
        end = min(closes_ms, end_ms)
        if start < end:
            yield day, start, end


class Calendar:
    """The windows of a run of days and the hours in them, as packed arrays."""

    def __init__(self, zone: ZoneInfo, hours: str | None, days: range, first_ms: int, end_ms: int) -> None:
        self.days = array("q")
        self.starts = array("q")
        self.hour_starts = array("q")
        # What lies before each window, and then the total.
        self.open_ms_before = array("q", [0])
        self.hours_before = array("q", [0])
        for day, start, end in _windows(zone, hours, days, first_ms, end_ms):
            into_hour = (start - day_start_ms(day_of(start, zone), zone)) % HOUR_MS
            self.days.append(day)
            self.starts.append(start)
            self.hour_starts.append(start)
            self.hour_starts.extend(range(start - into_hour + HOUR_MS, end, HOUR_MS))
            self.open_ms_before.append(self.open_ms_before[-1] + end - start)
            self.hours_before.append(len(self.hour_starts))

    def size_bytes(self) -> int:
        return sum(column.__sizeof__() for column in vars(self).values())

    def instant_at(self, open_ms: int) -> int:
        """The instant before which this much open time has passed."""
        window = bisect_right(self.open_ms_before, open_ms) - 1
        return self.starts[window] + open_ms - self.open_ms_before[window]


def needs_calendar(rules: Rules) -> bool:
    return any(prize.pace or prize.moments == "random" for prize in rules.prizes)


def calendar_of(rules: Rules) -> Calendar:
    """The one calendar that all of a campaign's schedules share. It is the only slow part of them."""
    zone = rules.zone
    end_ms = to_ms(rules.ends) if rules.ends else 0
    last_day = day_of(end_ms, zone)
    first_day = last_day - DAYS_MAX
    if rules.starts:
        first_day = max(first_day, day_of(to_ms(rules.starts), zone))
    return _cached_calendar(zone, rules.hours, range(first_day, last_day + 1), 0, end_ms)


_cached_calendar = lru_cache(CALENDARS_MAX)(Calendar)


def prepare_calendar(rules: Rules) -> None:
    """Build the calendar ahead of a transaction, which then finds it in the cache."""
    if needs_calendar(rules):
        calendar_of(rules)


class OpenTime:
    """A plan's windows: its first days, which are its own, and then the rest of the campaign's calendar."""

    def __init__(self, rules: Rules, plan: Plan) -> None:
        first_ms, end_ms = span_of(rules, plan)
        zone = rules.zone
        first_day = day_of(first_ms, zone)
        own_days = range(first_day, min(first_day + _CUT_DAYS, day_of(end_ms, zone) + 1))
        self._own = own = Calendar(zone, rules.hours, own_days, first_ms, end_ms)
        self._shared = shared = calendar_of(rules)
        self._days_skipped = bisect_left(shared.days, first_day + _CUT_DAYS)
        self._hours_skipped = shared.hours_before[self._days_skipped]
        self._ms_skipped = shared.open_ms_before[self._days_skipped]
        self.days = len(own.starts) + len(shared.starts) - self._days_skipped
        self.hours = len(own.hour_starts) + len(shared.hour_starts) - self._hours_skipped
        self.length_ms = own.open_ms_before[-1] + shared.open_ms_before[-1] - self._ms_skipped

    def days_begun(self, now_ms: int) -> int:
        later = bisect_right(self._shared.starts, now_ms, self._days_skipped) - self._days_skipped
        return bisect_right(self._own.starts, now_ms) + later

    def hours_begun(self, now_ms: int) -> int:
        later = bisect_right(self._shared.hour_starts, now_ms, self._hours_skipped) - self._hours_skipped
        return bisect_right(self._own.hour_starts, now_ms) + later

    def instant_at(self, open_ms: int) -> int:
        """The instant before which this much open time has passed."""
        own_ms = self._own.open_ms_before[-1]
        if open_ms < own_ms:
            return self._own.instant_at(open_ms)
        return self._shared.instant_at(open_ms - own_ms + self._ms_skipped)


class Moments:
    """A prize's secret instants, in order. The one that is due next has the index of the count given."""

    def __init__(self, rules: Rules, prize: Prize, plan: Plan, seed: bytes) -> None:
        self.prize = prize
        self._seed = seed
        self._time = OpenTime(rules, plan) if prize.moments == "random" else None

    def at(self, index: int) -> int | None:
        count = self.prize.stock or 0
        if index >= count:
            return None
        if isinstance(self.prize.moments, tuple):
            return to_ms(self.prize.moments[index])
        if self._time is None or not self._time.days:
            return None
        # The open time is cut into equal slots, and the seed picks one instant in each.
        low = self._time.length_ms * index // count
        high = self._time.length_ms * (index + 1) // count
        fields = (b"moment", self.prize.id.encode(), index.to_bytes(8))
        message = b"".join(len(field).to_bytes(4) + field for field in fields)
        share = int.from_bytes(hmac.digest(self._seed, message, "sha256"))  # of 2**256
        offset = low + (share * (high - low) >> 256)
        return self._time.instant_at(offset)


class Pace:
    """Releases a prize's stock at the start of each hour or day in which the campaign is open."""

    def __init__(self, rules: Rules, prize: Prize, plan: Plan) -> None:
        self._prize = prize
        self._given_before = plan.given
        self.to_release = max(0, (prize.stock or 0) - plan.given)
        time = OpenTime(rules, plan)
        self.periods = time.hours if prize.pace == "hour" else time.days
        self.periods_begun = time.hours_begun if prize.pace == "hour" else time.days_begun

    def released(self, periods: int) -> int:
        """How many the first periods release."""
        if self._prize.pace_stock is not None:
            return min(self.to_release, self._prize.pace_stock * periods)
        return -(-self.to_release * periods // max(1, self.periods))  # rounded up

    def allows(self, given: Tally, now_ms: int, day_start_ms: int) -> bool:
        periods = self.periods_begun(now_ms)
        if not periods:
            return False
        if self._prize.carry_over:
            return given.total - self._given_before < self.released(periods)
        if self._prize.pace == "hour":
            spent = given.this_hour(now_ms, day_start_ms)
        else:
            spent = given.since(day_start_ms)
        allowed = self._prize.pace_stock or self.released(periods) - self.released(periods - 1)
        return spent < allowed
