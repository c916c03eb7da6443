"""Plays a campaign's rules against imagined traffic, with no database."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from hashlib import sha256
from statistics import fmean
from typing import get_args
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from fairdraw.campaigns.conditions import Standing
from fairdraw.codes.inventory import Supply
from fairdraw.errors import InvalidDocument, InvalidRequest
from fairdraw.forecast.results import DrawingPrizeForecast, Estimate, Forecast, PrizeForecast, Traffic
from fairdraw.forecast.runs import Run, Spread, play
from fairdraw.forecast.segments import Mix
from fairdraw.forecast.traffic import OpenSpan, batches_of
from fairdraw.forecast.warnings import drawing_warnings, limit_warnings, prize_warnings, tier_warnings
from fairdraw.rules.decide import CompiledRules
from fairdraw.rules.drawing_terms import window_of
from fairdraw.rules.edits import schedule_faults
from fairdraw.rules.model import SECRET, Rules
from fairdraw.rules.prizes import Prize
from fairdraw.rules.schedules import DAYS_MAX, Plan, instant_after, open_windows, plans_for, span_of
from fairdraw.rules.state import Tally
from fairdraw.values.times import from_ms, to_ms

DRAWS_MAX = 10_000_000
RETURNING_PLAYERS_MAX = 1_000_000  # only those who draw again are kept in memory
FORECAST_DAYS_MAX = DAYS_MAX - 2
DAYS_DEFAULT = 7
RUNS_MAX = 40
BUDGET_DEFAULT = 150_000
POINTS = 60

_BATCH_COST = 6  # in draws


def forecast(
    rules: Rules,
    players: int,
    *,
    now_ms: int,
    traffic: Traffic = "even",
    draws_per_player: int = 1,
    days: int | None = None,
    seed: int = 0,
    budget: int = BUDGET_DEFAULT,
    source: str = "",
    supplies: Mapping[str, Supply] | None = None,
    segments: Mapping[str, str] | None = None,
    standing: Standing | None = None,
) -> Forecast:
    """Forecast a campaign, as if its rules were applied at `now_ms`.

    Runs are repeated while they fit in `budget` draws.
    `supplies` say what each code set can give. Without them, only the expiries in the rules are known.
    `segments` give each one's share of the players, written as odds are.
    With the `standing` of a stored campaign it goes on from there, and counts only what is still to come.
    """
    _check(players, traffic, draws_per_player, days, seed)
    mix = Mix(rules, segments or {})
    standing = standing or Standing("open", Tally(), {}, plans_for(None, {}, rules, {}, now_ms))
    if standing.status == "closed":
        raise InvalidRequest("the campaign is closed, so no draw is to come; forecast a copy with a new id")
    zone = rules.zone
    windows = _windows(rules, now_ms, days, zone)
    first_ms = windows[0][0]
    end_ms = windows[-1][1]
    playable = _playable(rules, standing, first_ms, end_ms)
    if faults := list(schedule_faults(playable, standing.plans)):
        raise InvalidDocument(source, faults)
    times_ms = [first_ms + (end_ms - first_ms) * point // (POINTS - 1) for point in range(POINTS)]
    supplies = _supplies_from(first_ms, _declared(rules) if supplies is None else supplies)

    draws = players * draws_per_player
    batches = batches_of(windows, zone, traffic, draws)
    count = max(1, min(RUNS_MAX, budget // (draws + _BATCH_COST * len(batches))))
    seeds = (sha256(f"forecast {seed} {number}".encode()).digest() for number in range(count))
    runs = [
        play(
            CompiledRules(playable, each, standing.plans),
            standing,
            batches,
            players,
            draws_per_player > 1,
            times_ms,
            supplies,
            mix,
        )
        for each in seeds
    ]

    spread = Spread(playable, standing, runs, players, windows, supplies, mix)
    prizes = [
        _prize_forecast(prize, standing.given_of(prize.id), spread.wins(prize), runs, times_ms, zone)
        for prize in rules.prizes
    ]
    instant = {prize.id: prize for prize in prizes}
    drawings = [drawing for drawing in rules.drawings if window_of(rules, drawing).closes_ms > now_ms]
    to_come = replace(rules, drawings=tuple(drawings))
    drawing_prizes = list(_drawing_prizes(to_come, instant))
    leftovers = {prize.leftover_of for drawing in drawings for prize in drawing.prizes}
    warnings = [
        warning
        for prize, seen in zip(rules.prizes, prizes, strict=True)
        for warning in prize_warnings(
            prize,
            seen,
            runs,
            windows,
            goes_to_drawing=prize.id in leftovers,
            has_begun=bool(standing.draws.total),
        )
    ]
    warnings += tier_warnings(rules, runs, mix)
    warnings += drawing_warnings(to_come, drawing_prizes, runs[0], players, standing.draws)
    warnings += limit_warnings(runs[0])
    return Forecast(
        campaign=rules.id,
        players=players,
        draws_per_player=draws_per_player,
        traffic=traffic,
        seed=seed,
        runs=count,
        starts=from_ms(first_ms, zone),
        ends=from_ms(end_ms, zone),
        draws=runs[0].draws,  # no limit on draws depends on luck
        refused=dict(runs[0].refused),
        prizes=prizes,
        cost=_total_cost(to_come, instant),
        times=[from_ms(at_ms, zone) for at_ms in times_ms],
        warnings=warnings,
        segments={name: float(share) for name, share in mix.shares.items()},
        drawing_prizes=drawing_prizes,
        draws_before=standing.draws.total,
    )


def _check(players: int, traffic: str, draws_per_player: int, days: int | None, seed: int) -> None:
    if traffic not in get_args(Traffic):
        raise InvalidRequest("traffic is not a known shape; choose even, launch or daily")
    if players < 1 or draws_per_player < 1:
        raise InvalidRequest("there are no draws to play; give 1 or more players, and draws per player")
    if players * draws_per_player > DRAWS_MAX or (draws_per_player > 1 and players > RETURNING_PLAYERS_MAX):
        raise InvalidRequest(
            f"a forecast plays at most {DRAWS_MAX:,} draws, and {RETURNING_PLAYERS_MAX:,} players who draw "
            "more than once; divide the players, the stock and the campaign's limits by the same number"
        )
    if days is not None and not 1 <= days <= FORECAST_DAYS_MAX:
        raise InvalidRequest(f"days is out of range; give 1 to {FORECAST_DAYS_MAX:,}")
    if not 0 <= seed < 2**63:
        raise InvalidRequest("seed is out of range; give a whole number from 0, of up to 18 digits")


def _playable(rules: Rules, standing: Standing, first_ms: int, end_ms: int) -> Rules:
    """The rules with made-up moments in place of hidden ones. A prize's stock says how many there are."""
    prizes = []
    for prize in rules.prizes:
        if prize.moments == SECRET and prize.stock:
            given = min(prize.stock, standing.given_of(prize.id))
            with_end = replace(rules, ends=rules.ends or from_ms(end_ms))
            to_come = _evenly_over(open_windows(with_end, Plan(first_ms)), prize.stock - given)
            prize = replace(prize, moments=tuple(map(from_ms, [first_ms] * given + to_come)))
        prizes.append(prize)
    return replace(rules, prizes=tuple(prizes))


def _evenly_over(windows: Sequence[OpenSpan], count: int) -> list[int]:
    """The middle of each of so many equal parts of the open time."""
    open_ms = sum(end - start for start, end in windows)
    return [instant_after(windows, open_ms * (2 * part + 1) // (2 * count)) or 0 for part in range(count)]


def _declared(rules: Rules) -> dict[str, Supply]:
    return {spec.id: Supply(ends_ms=to_ms(spec.expires)) for spec in rules.code_sets if spec.expires}


def _supplies_from(first_ms: int, supplies: Mapping[str, Supply]) -> dict[str, Supply]:
    """The supplies at the first draw. A set that has ended by then has nothing to give."""
    ended = [name for name, each in supplies.items() if each.ends_ms is not None and each.ends_ms <= first_ms]
    return {**supplies, **dict.fromkeys(ended, Supply(0))}


def _windows(rules: Rules, now_ms: int, days: int | None, zone: ZoneInfo) -> list[OpenSpan]:
    plan = Plan(now_ms)
    first_ms, end_ms = span_of(rules, plan)
    try:
        if days or not rules.ends:
            cut_ms = to_ms(from_ms(first_ms, zone) + timedelta(days=days or DAYS_DEFAULT))
            end_ms = min(end_ms, cut_ms) if rules.ends else cut_ms
        if end_ms - first_ms > (FORECAST_DAYS_MAX + 1) * 86_400_000:
            raise InvalidRequest("a forecast covers at most three years; give days, or an earlier ends")
        windows = open_windows(replace(rules, ends=from_ms(end_ms)), plan)
    except (OverflowError, ValueError):
        raise InvalidRequest("the campaign runs off the end of the calendar; set earlier dates") from None
    if not windows:
        raise InvalidRequest(
            "the campaign has no open time left to forecast; set a later ends, or other hours"
        )
    return windows


def _prize_forecast(
    prize: Prize, given: int, wins: Estimate, runs: Sequence[Run], times_ms: Sequence[int], zone: ZoneInfo
) -> PrizeForecast:
    gone_ms = sorted(at_ms for run in runs if (at_ms := run.gone_ms(prize)) is not None)
    middle = len(runs) // 2
    remaining = None
    if prize.stock is not None:
        remaining = [
            max(0, prize.stock - round(fmean(_stock_gone(prize, run, point, at_ms) for run in runs)))
            for point, at_ms in enumerate(times_ms)
        ]
    return PrizeForecast(
        id=prize.id,
        name=prize.name,
        stock=prize.stock,
        wins=wins,
        cost=None if prize.value is None else _money([(prize.value, wins)]),
        sells_out=from_ms(gone_ms[middle], zone) if middle < len(gone_ms) else None,
        remaining=remaining,
        given=given,
    )


def _stock_gone(prize: Prize, run: Run, point: int, at_ms: int) -> int:
    """How much stock is gone at a point. Stock that has no codes to go with it counts as gone."""
    stopped_ms = run.stopped_ms(prize)
    if stopped_ms is not None and stopped_ms <= at_ms:
        return prize.stock or 0
    return run.given_at[point].get(prize.id, Tally()).total


def _drawing_prizes(rules: Rules, instant: Mapping[str, PrizeForecast]) -> Iterator[DrawingPrizeForecast]:
    for drawing in rules.drawings:
        for prize in drawing.prizes:
            wins = _exactly(prize.count or 0)
            if prize.leftover_of:
                stock = instant[prize.leftover_of].left or 0
                won = instant[prize.leftover_of].wins
                wins = Estimate(round(stock - won.expected, 1), stock - won.high, stock - won.low)
            value = prize.as_prize(rules.prizes).value
            cost = None if value is None else _money([(value, wins)])
            yield DrawingPrizeForecast(drawing=drawing.id, id=prize.id, name=prize.name, wins=wins, cost=cost)


def _total_cost(rules: Rules, instant: Mapping[str, PrizeForecast]) -> Estimate | None:
    """The cost of all prizes. Each instant win spares a drawing one leftover, so their ranges do not add up."""
    values = {prize.id: prize.value for prize in rules.prizes if prize.value is not None}
    parts = []
    for drawing in rules.drawings:
        for prize in drawing.prizes:
            value = prize.as_prize(rules.prizes).value
            if value is None:
                continue
            if source := prize.leftover_of:
                parts.append((value, _exactly(instant[source].left or 0)))
                values[source] = values.get(source, 0) - value
            else:
                parts.append((value, _exactly(prize.count or 0)))
    parts += [(value, instant[name].wins) for name, value in values.items()]
    return _money(parts) if parts else None


def _exactly(count: int) -> Estimate:
    return Estimate(count, count, count)


def _money(parts: Sequence[tuple[float, Estimate]]) -> Estimate:
    return Estimate(
        round(sum(value * part.expected for value, part in parts), 2),
        round(sum(min(value * part.low, value * part.high) for value, part in parts), 2),
        round(sum(max(value * part.low, value * part.high) for value, part in parts), 2),
    )
