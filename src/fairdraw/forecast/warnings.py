"""What an operator would want to change before launch."""

from collections.abc import Iterator, Sequence
from math import ceil
from statistics import median

from fairdraw.forecast.results import ForecastWarning, PrizeForecast, WarningKind
from fairdraw.forecast.runs import Run
from fairdraw.forecast.traffic import MINUTE_MS, OpenSpan
from fairdraw.rules.model import SECRET
from fairdraw.rules.prizes import Prize
from fairdraw.values.times import to_ms


def prize_warnings(
    prize: Prize, seen: PrizeForecast, runs: Sequence[Run], windows: Sequence[OpenSpan]
) -> Iterator[ForecastWarning]:
    def warning(kind: WarningKind, text: str) -> ForecastWarning:
        return ForecastWarning(kind, prize.id, f"{prize.id}: {text}")

    if prize.moments == SECRET:
        text = "its secret moments are played as random ones; list the instants for a closer forecast"
        yield warning("secret_moments", text)
    left = (prize.stock or 0) - seen.wins.expected
    stopped_runs = sum(run.stopped_ms(prize) is not None for run in runs)
    if seen.sells_out and 2 * stopped_runs > len(runs):
        lasts_ms = to_ms(seen.sells_out) - windows[0][0]
        when = f"after the first {_duration(lasts_ms)}" if lasts_ms else "from the start"
        text = (
            f'its code set "{prize.code_set}" has no codes to give {when}; '
            "add codes, move their expiry, or use another set"
        )
        yield warning("out_of_codes", text)
    elif prize.moments:
        if left >= 0.1:
            text = (
                f"about {ceil(left):,} of {prize.stock:,} moments may go unclaimed, "
                "with no eligible draw after them; have fewer, list earlier ones, or loosen the limits"
            )
            yield warning("moments_unclaimed", text)
    elif seen.sells_out:
        gone_ms = to_ms(seen.sells_out)
        open_before_ms = sum(max(0, min(end, gone_ms) - start) for start, end in windows)
        if 2 * open_before_ms < sum(end - start for start, end in windows):
            remedy = "lower its pace_stock" if prize.pace else 'give it a pace, such as pace = "hour"'
            text = f"gone in the first {_duration(gone_ms - windows[0][0])}; add stock, or {remedy}"
            yield warning("gone_early", text)
    elif prize.stock and 2 * left > prize.stock:
        text = f"about {left:,.0f} of {prize.stock:,} will be left over; lower its stock, or make it easier to win"
        yield warning("left_over", text)

    early_ms = []  # how long the day's stock lasted, on each day that it went in the first half
    for run in runs:
        for window, gone_ms in run.day_gone_ms.get(prize.id, {}).items():
            start, end = windows[window]
            if 2 * (gone_ms - start) < end - start:
                early_ms.append(gone_ms - start)
    days = round(len(early_ms) / len(runs))
    if days and not prize.moments:
        text = (
            f"the day's stock is gone in the first {_duration(median(early_ms))} on {days} of "
            f"{len(windows)} days; raise stock_per_day, or pace it by the hour"
        )
        yield warning("gone_early_daily", text)


def limit_warnings(run: Run) -> Iterator[ForecastWarning]:
    tried = run.draws + run.refused.total()
    for limit, count in run.refused.most_common():
        text = f"limits.{limit} turns away {count:,} of {tried:,} draws; raise it if that is not meant"
        yield ForecastWarning("turned_away", None, text)


def _duration(span_ms: float) -> str:
    minutes = max(1, ceil(span_ms / MINUTE_MS))
    if minutes == 1:
        return "minute"
    if minutes < 120:
        return f"{minutes} minutes"
    if minutes <= 48 * 60:
        return f"{ceil(minutes / 60)} hours"
    return f"{ceil(minutes / 1440)} days"
