"""What an operator would want to change before launch."""

from collections.abc import Iterator, Sequence
from math import ceil
from statistics import fmean, median

from fairdraw.forecast.results import DrawingPrizeForecast, ForecastWarning, PrizeForecast, WarningKind
from fairdraw.forecast.runs import Run
from fairdraw.forecast.segments import Mix
from fairdraw.forecast.traffic import MINUTE_MS, OpenSpan
from fairdraw.rules.decide import Refusal
from fairdraw.rules.drawing_terms import window_of
from fairdraw.rules.model import SECRET, Rules
from fairdraw.rules.prizes import Prize, segments_of
from fairdraw.rules.state import Tally
from fairdraw.values.times import to_ms


def prize_warnings(
    prize: Prize,
    seen: PrizeForecast,
    runs: Sequence[Run],
    windows: Sequence[OpenSpan],
    *,
    goes_to_drawing: bool,
    has_begun: bool,
) -> Iterator[ForecastWarning]:
    def warning(kind: WarningKind, text: str) -> ForecastWarning:
        return ForecastWarning(kind, prize.id, f"{prize.id}: {text}")

    first = "next" if has_begun else "first"
    if prize.moments == SECRET and seen.left:
        text = "its secret moments are played as if evenly spread; list the instants for a closer forecast"
        yield warning("secret_moments", text)
    left = (seen.left or 0) - seen.wins.expected
    stopped_runs = sum(run.stopped_ms(prize) is not None for run in runs)
    if seen.sells_out and 2 * stopped_runs > len(runs):
        lasts_ms = to_ms(seen.sells_out) - windows[0][0]
        when = f"after the {first} {_duration(lasts_ms)}" if lasts_ms else "from the start"
        text = (
            f'its code set "{prize.code_set}" has no codes to give {when}; '
            "add codes, move their expiry, or use another set"
        )
        yield warning("out_of_codes", text)
    elif prize.moments:
        if left >= 0.1 and not goes_to_drawing:
            text = (
                f"about {ceil(left):,} of {prize.stock:,} moments may go unclaimed, "
                "with no eligible draw after them; have fewer, list earlier ones, or loosen the limits"
            )
            yield warning("moments_unclaimed", text)
    elif seen.sells_out:
        gone_ms = to_ms(seen.sells_out)
        open_before_ms = sum(max(0, min(end, gone_ms) - start) for start, end in windows)
        if 2 * open_before_ms < sum(end - start for start, end in windows):
            remedy = "slow its pace" if prize.pace else "pace it by the hour or by the day"
            text = f"gone in the {first} {_duration(gone_ms - windows[0][0])}; add stock, or {remedy}"
            yield warning("gone_early", text)
    elif prize.stock and 2 * left > prize.stock and not goes_to_drawing:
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
            f"{len(windows)} days; raise its stock per day, or pace it by the hour"
        )
        yield warning("gone_early_daily", text)


def tier_warnings(rules: Rules, runs: Sequence[Run], mix: Mix) -> Iterator[ForecastWarning]:
    if (named := segments_of(rules.prizes)) and not mix.shares:
        text = f"every player had the plain odds; give the share of players in {', '.join(named)}"
        yield ForecastWarning("no_segments", None, text)
    longest = runs[0].longest
    for prize in rules.prizes:
        if prize.guaranteed_by and prize.guaranteed_by > longest:
            text = (
                f"{prize.id}: it is guaranteed by draw {prize.guaranteed_by:,}, and no player made more than "
                f"{longest:,}; give more draws per player, or raise the limits"
            )
            yield ForecastWarning("guarantee_unreached", prize.id, text)
    if (unmet := fmean(run.unmet for run in runs)) >= 0.1:
        text = (
            f"about {ceil(unmet):,} of the players reach a guarantee and still win nothing; "
            "add stock or codes, or loosen the prize's pace and caps"
        )
        yield ForecastWarning("guarantee_unmet", None, text)


def drawing_warnings(
    rules: Rules, prizes: Sequence[DrawingPrizeForecast], run: Run, players: int, before: Tally
) -> Iterator[ForecastWarning]:
    for drawing in rules.drawings:
        window = window_of(rules, drawing)
        entrants = min(players, sum(count for at_ms, count in run.made if window.holds(at_ms)))
        if before.last_ms >= window.opens_ms:
            entrants += before.total  # at most, so that the warning is never false
        winners = round(sum(prize.wins.expected for prize in prizes if prize.drawing == drawing.id))
        if entrants < winners:
            text = (
                f"the drawing {drawing.id} has more prizes ({winners:,}) than entrants ({entrants:,}), "
                "so some stay unawarded unless grants or imports add entrants"
            )
            yield ForecastWarning("few_entrants", None, text)


def limit_warnings(run: Run) -> Iterator[ForecastWarning]:
    tried = run.draws + run.refused.total()
    for limit, count in run.refused.most_common():
        if limit == Refusal.NOT_OPEN.value:
            text = (
                f"{count:,} of {tried:,} draws come while no drawing takes tickets, and are refused; "
                "move the drawings' opens and closes if that is not meant"
            )
        else:
            name = limit.replace("_", " ").replace("user", "player")
            text = (
                f"the limit on {name} turns away {count:,} of {tried:,} draws; raise it if that is not meant"
            )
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
