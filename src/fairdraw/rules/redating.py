"""The dates of a copy: a campaign's rules moved to another time, or pressed into a rehearsal."""

from datetime import UTC, date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from fairdraw.rules.code_sets import CodeSetSpec
from fairdraw.rules.edits import schedule_faults
from fairdraw.rules.model import Rules
from fairdraw.rules.schedules import Plan
from fairdraw.values.times import YEAR_MAX, from_ms, to_ms

REHEARSAL_WAIT_MINUTES = 1

_DAY = timedelta(days=1)
_NEVER = datetime(YEAR_MAX, 1, 1, tzinfo=UTC)  # a date that would pass this stands for no end, and stays


def moved(rules: Rules, starts: datetime | None, ends: datetime | None, created: datetime) -> Rules:
    """The rules with a new start, a new end or both, and with every other date moved along.

    A campaign with no start counts from when it was `created`.
    """
    move = _Move(rules, starts, ends, created)
    prizes = tuple(
        replace(prize, moments=tuple(sorted(move.instant(each, rules.zone) for each in prize.moments)))
        if isinstance(prize.moments, tuple)
        else prize
        for prize in rules.prizes
    )
    drawings = tuple(
        replace(drawing, opens=move.optional(drawing.opens), closes=move.optional(drawing.closes))
        for drawing in rules.drawings
    )
    return replace(
        rules,
        starts=starts or move.optional(rules.starts),
        ends=ends or move.optional(rules.ends),
        code_sets=tuple(map(move.code_set, rules.code_sets)),
        prizes=prizes,
        drawings=drawings,
    )


class _Move:
    """Moves dates by whole days on the wall clock, so that midnight stays midnight over a clock change.

    What lies at or after the campaign's end follows the end, and the rest follows the start.
    """

    def __init__(
        self, rules: Rules, starts: datetime | None, ends: datetime | None, created: datetime
    ) -> None:
        self._zone = zone = rules.zone
        self._old_end = rules.ends
        self._anchors: dict[datetime, datetime] = {}  # what coincided with the start or the end still does
        by_start = by_end = None
        if starts:
            by_start = _day_of(starts, zone) - _day_of(rules.starts or created, zone)
        if starts and rules.starts:
            self._anchors[rules.starts] = starts
        if ends and rules.ends:
            by_end = _last_day(ends, zone) - _last_day(rules.ends, zone)
            self._anchors[rules.ends] = ends
        if rules.starts and rules.ends and rules.ends - rules.starts < _DAY:
            # A sale of a few hours keeps its length when it is given another time of day.
            if starts and _wall(starts, zone).time() != time.min:
                by_start = _wall(starts, zone) - _wall(rules.starts, zone)
            if ends and _wall(ends, zone).time() != time.min:
                by_end = _wall(ends, zone) - _wall(rules.ends, zone)
        self._by_start = (by_end or timedelta()) if by_start is None else by_start
        self._by_end = self._by_start if by_end is None else by_end

    def instant(self, old: datetime, zone: tzinfo) -> datetime:
        if old in self._anchors:
            return self._anchors[old]
        shift = self._by_end if self._old_end and old >= self._old_end else self._by_start
        if not shift or shift >= _NEVER - old:
            return old
        # By way of an instant, a time that the clocks skip becomes the one an hour later.
        return from_ms(to_ms((_wall(old, zone) + shift).replace(tzinfo=zone, fold=0)))

    def optional(self, old: datetime | None, zone: tzinfo | None = None) -> datetime | None:
        return old and self.instant(old, zone or self._zone)

    def code_set(self, spec: CodeSetSpec) -> CodeSetSpec:
        zone = ZoneInfo(spec.timezone) if spec.timezone else None
        return replace(
            spec, valid_from=self.optional(spec.valid_from, zone), expires=self.optional(spec.expires, zone)
        )


def _wall(moment: datetime, zone: tzinfo) -> datetime:
    return moment.astimezone(zone).replace(tzinfo=None)


def _day_of(moment: datetime, zone: tzinfo) -> date:
    return moment.astimezone(zone).date()


def _last_day(end: datetime, zone: tzinfo) -> date:
    return from_ms(to_ms(end) - 1, zone).date()


def rehearsed(rules: Rules, ends: datetime, now_ms: int) -> Rules:
    """The rules open from now until `ends`, at all hours, with each schedule and drawing inside that time."""
    drawings = tuple(
        replace(drawing, opens=None, closes=None, wait_minutes=REHEARSAL_WAIT_MINUTES)
        for drawing in rules.drawings
    )
    code_sets = tuple(replace(spec, valid_from=None, expires=None) for spec in rules.code_sets)
    rules = replace(rules, starts=None, ends=ends, hours=None, drawings=drawings, code_sets=code_sets)
    prizes = []
    for prize in rules.prizes:
        is_scheduled = prize.pace or prize.moments == "random"
        if is_scheduled and any(schedule_faults(replace(rules, prizes=(prize,)), {prize.id: Plan(now_ms)})):
            prize = replace(prize, pace_stock=None, stock_per_day=None)  # it could not give all in the time
        prizes.append(prize)
    return replace(rules, prizes=tuple(prizes))
