"""What an operator would want to change before launch."""

from collections.abc import Iterator, Sequence
from math import ceil
from statistics import median

from fairdraw.forecast.results import ForecastWarning, PrizeForecast
from fairdraw.forecast.runs import Run
from fairdraw.forecast.traffic import MINUTE_MS, Window
from fairdraw.rules.model import SECRET
from fairdraw.rules.prizes import Prize
from fairdraw.values.times import to_ms


def prize_warnings(
    prize: Prize, seen: PrizeForecast, runs: Sequence[Run], windows: Sequence[Window]
) -> Iterator[ForecastWarning]:
    def warning(text: str) -> tuple[str, str]:
        return prize.id, f"{prize.id}: {text}"

    if prize.moments == SECRET:
        text = "its secret moments are played as random ones; list the instants for a closer forecast"
        yield ForecastWarning("secret_moments", *warning(text))
    left = (prize.stock or 0) - seen.wins.expected
    stopped_runs = sum(run.stopped_ms(prize) is not None for run in runs)
    if seen.sells_out and 2 * stopped_runs > len(runs):
        lasts_ms = to_ms(seen.sells_out) - windows[0][0]
        when = f"after the first {_duration(lasts_ms)}" if lasts_ms else "from the start"
        text = (
            f'its code set "{prize.code_set}" has no codes to give {when}; '
            "add codes, move their expiry, or use another set"
        )
        yield ForecastWarning("out_of_codes", *warning(text))
    elif prize.moments:
        if left >= 0.1:
            text = (
                f"about {ceil(left):,} of {prize.stock:,} moments may go unclaimed, "
                "with no eligible draw after them; have fewer, list earlier ones, or loosen the limits"
            )
            yield ForecastWarning("moments_unclaimed", *warning(text))
    elif seen.sells_out:
        gone_ms = to_ms(seen.sells_out)
        open_before_ms = sum(max(0, min(end, gone_ms) - start) for start, end in windows)
        if 2 * open_before_ms < sum(end - start for start, end in windows):
            remedy = "lower its pace_stock" if prize.pace else 'give it a pace, such as pace = "hour"'
            text = f"gone in the first {_duration(gone_ms - windows[0][0])}; add stock, or {remedy}"
            yield ForecastWarning("gone_early", *warning(text))
    elif prize.stock and 2 * left > prize.stock:
        text = f"about {left:,.0f} of {prize.stock:,} will be left over; lower its stock, or make it easier to win"
        yield ForecastWarning("left_over", *warning(text))

    early_ms = [
        lasted_ms
        for run in runs
        for window, at_ms in run.day_gone_ms.get(prize.id, {}).items()
        if 2 * (lasted_ms := at_ms - windows[window][0]) < windows[window][1] - windows[window][0]
    ]
    if not prize.moments and (days := round(len(early_ms) / len(runs))):
        text = (
            f"the day's stock is gone in the first {_duration(median(early_ms))} on {days} of "
            f"{len(windows)} days; raise stock_per_day, or pace it by the hour"
        )
        yield ForecastWarning("gone_early_daily", *warning(text))


def limit_warnings(run: Run) -> Iterator[ForecastWarning]:
    tried = run.draws + run.refused.total()
    for limit, count in run.refused.most_common():
        text = f"limits.{limit} turns away {count:,} of {tried:,} draws; raise it if that is not meant"
        yield ForecastWarning("turned_away", None, text)


def _duration(span_ms: float) -> str:
    minutes = max(1, ceil(span_ms / MINUTE_MS))
    if minutes < 120:
        return "minute" if minutes == 1 else f"{minutes} minutes"
    return f"{ceil(minutes / 60)} hours" if minutes <= 48 * 60 else f"{ceil(minutes / 1440)} days"
