"""What a running campaign has to offer now, and when that next changes, as far as the public may know.

Nothing here depends on a secret moment: such a prize counts as on offer while its stock allows.
"""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from fairdraw.rules.model import Rules
from fairdraw.rules.phases import open_span
from fairdraw.rules.prizes import Prize
from fairdraw.rules.schedules import Pace
from fairdraw.rules.state import HOUR_MS, Tally
from fairdraw.values.times import day_of, day_start_ms, to_ms

PrizeOut = Literal["today", "this_hour"]
DrawsOut = Literal["today", "for_good"]

_DAYS_AHEAD = 3  # today's hours may be over, and a clock change may swallow tomorrow's


class Prospects(Struct, frozen=True, cache_hash=True):
    """The defaults are those of a campaign that is over."""

    prizes_out: tuple[tuple[str, PrizeOut], ...] = ()  # by id, those whose stock is held back for later
    draws_out: DrawsOut | None = None
    next_opening_ms: int | None = None
    changes_ms: int | None = None


def is_rationed(prize: Prize) -> bool:
    return prize.stock_per_day is not None or prize.pace is not None


def prospects_of(
    rules: Rules, paces: Mapping[str, Pace], draws: Tally, given: Mapping[str, Tally], now_ms: int
) -> Prospects:
    """`given` has the counts of the rationed prizes, by id."""
    zone = rules.zone
    today = day_of(now_ms, zone)
    today_ms = day_start_ms(today, zone)
    prizes_out = tuple(
        (prize.id, out)
        for prize in filter(is_rationed, rules.prizes)
        if (out := _prize_out(prize, paces.get(prize.id), given.get(prize.id, Tally()), now_ms, today_ms))
    )
    next_opening_ms = _next_opening_ms(rules, now_ms)

    turns_ms = [next_opening_ms, open_span(rules.hours, today, zone)[1], day_start_ms(today + 1, zone)]
    turns_ms += [to_ms(time) for time in (rules.starts, rules.ends) if time]
    if any(out == "this_hour" for _, out in prizes_out):
        turns_ms.append(now_ms - (now_ms - today_ms) % HOUR_MS + HOUR_MS)
    changes_ms = min((ms for ms in turns_ms if ms is not None and ms > now_ms), default=None)
    return Prospects(prizes_out, _draws_out(rules, draws, today_ms), next_opening_ms, changes_ms)


def _prize_out(prize: Prize, pace: Pace | None, given: Tally, now_ms: int, today_ms: int) -> PrizeOut | None:
    if prize.stock_per_day is not None and given.since(today_ms) >= prize.stock_per_day:
        return "today"
    if pace and pace.periods_begun(now_ms) and not pace.allows(given, now_ms, today_ms):
        return "this_hour" if prize.pace == "hour" else "today"
    return None


def _draws_out(rules: Rules, draws: Tally, today_ms: int) -> DrawsOut | None:
    limits = rules.limits
    if limits.draws_per_day == 0 or (limits.draws is not None and draws.total >= limits.draws):
        return "for_good"
    if limits.draws_per_day is not None and draws.since(today_ms) >= limits.draws_per_day:
        return "today"
    return None


def _next_opening_ms(rules: Rules, now_ms: int) -> int | None:
    """The first open instant of the next day of play that has yet to begin."""
    zone = rules.zone
    starts_ms = to_ms(rules.starts) if rules.starts else 0
    first_day = day_of(max(now_ms, starts_ms), zone)
    for day in range(first_day, first_day + _DAYS_AHEAD):
        opens_ms, closes_ms = open_span(rules.hours, day, zone)
        opens_ms = max(opens_ms, starts_ms)
        if rules.ends and opens_ms >= to_ms(rules.ends):
            break
        if now_ms < opens_ms < closes_ms:
            return opens_ms
    return None
