"""When each prize will run out, at the present pace."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from math import sqrt
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import select

from fairdraw.campaigns.records import load_campaign
from fairdraw.campaigns.views import CampaignView
from fairdraw.rules.prizes import segments_of
from fairdraw.rules.schedules import Plan, instant_after, open_windows
from fairdraw.storage import Tx
from fairdraw.storage.tables import draws, owned_by
from fairdraw.values.times import from_ms, to_ms

WINS_SAMPLED = 2_000
DRAWS_SAMPLED = 2_000  # for the mix of segments
WINS_ENOUGH = 20  # fewer show mostly luck, so the prize's odds are the better guide
LOOKS_MS = (5_000, 15_000, 45_000, 150_000, 600_000)
LUCK_SIGMAS = 3  # a pace that differs by more has changed
HORIZON_DAYS = 365

_ALL_PLAIN: dict[str | None, float] = {None: 1}


class _Pace(NamedTuple):
    wins: int
    span_ms: int


def run_out_times(view: CampaignView, draws_per_s: float, tx: Tx) -> dict[str, datetime | None]:
    """When each prize that is being won will run out. None if it outlasts the campaign.

    Moments and pacing set their own speed, and an estimate would only hint at the next moment.
    """
    if view.state != "open":
        return {}
    campaign = load_campaign(tx, view.id, lock=False)
    now_ms = campaign.time_at(tx.now_ms())
    counts, span_ms = _latest_wins(tx, campaign.number, now_ms)
    mix = _latest_mix(tx, campaign.number) if segments_of(view.rules.prizes) else _ALL_PLAIN
    horizon_ms = now_ms + HORIZON_DAYS * 86_400_000
    end_ms = min(to_ms(view.ends), horizon_ms) if view.ends else horizon_ms
    windows = open_windows(replace(view.rules, ends=from_ms(end_ms)), Plan(now_ms))  # one a day, from today
    limits = view.rules.limits
    times: dict[str, datetime | None] = {}
    for prize, rule in zip(view.prizes, view.rules.prizes, strict=True):
        per_ms = counts.get(prize.id, 0) / span_ms
        if rule.odds and counts.get(prize.id, 0) < WINS_ENOUGH:
            rolled_per_ms = draws_per_s * rule.mean_odds(mix) / 1000
            # Odds say nothing of guaranteed wins, so those that were seen still count.
            per_ms = max(per_ms, rolled_per_ms) if rule.guaranteed_by else rolled_per_ms
        if not (prize.left and per_ms) or rule.moments or rule.pace or rule.stock_per_day == 0:
            continue
        takes_ms = prize.left / per_ms
        draws_needed = max(prize.left, round(takes_ms * draws_per_s / 1000))
        if limits.draws is not None and draws_needed > limits.draws - campaign.draws.total:
            times[prize.id] = None
            continue
        # The pace and each daily limit give an earliest time, and the latest of those holds.
        bounds = [
            instant_after(windows, round(takes_ms)),
            _at_daily_limit(windows, prize.left, takes_ms, rule.stock_per_day, prize.given_today),
            _at_daily_limit(windows, draws_needed, takes_ms, limits.draws_per_day, view.draws_today),
        ]
        times[prize.id] = None if None in bounds else from_ms(max(at_ms or 0 for at_ms in bounds))
    return times


def _at_daily_limit(
    windows: Sequence[tuple[int, int]], needed: int, takes_ms: float, per_day: int | None, used_today: int
) -> int | None:
    """When a daily limit lets through the last of so many, which would otherwise take `takes_ms`. None is never."""
    if per_day is None:
        return 0
    if per_day == 0:
        return None
    after_today = needed - max(0, per_day - used_today)
    if after_today <= 0:
        return 0
    full_days, before_last = divmod(after_today - 1, per_day)
    return instant_after(windows[1 + full_days :], round(takes_ms * (before_last + 1) / needed))


def _latest_mix(tx: Tx, number: int) -> dict[str | None, float]:
    """Each segment's share of the latest draws."""
    latest = select(draws.c.segment).where(owned_by(draws, number)).order_by(draws.c.id.desc())
    counts = Counter(tx.column(latest.limit(DRAWS_SAMPLED)))
    return {segment: count / counts.total() for segment, count in counts.items()} or _ALL_PLAIN


def _latest_wins(tx: Tx, number: int, now_ms: int) -> tuple[Counter[str], int]:
    """Count the wins since the pace last changed, by prize, and give the time that they took."""
    wins = select(draws.c.prize, draws.c.at_ms).where(owned_by(draws, number), draws.c.prize.is_not(None))
    latest = tx.execute(wins.order_by(draws.c.id.desc()).limit(WINS_SAMPLED)).all()
    count, span_ms = _present_pace([now_ms - at_ms for _, at_ms in latest])
    return Counter(prize for prize, _ in latest[:count]), span_ms


def _present_pace(ages_ms: Sequence[int]) -> _Pace:
    """Look back as far as the pace has been the same, by the ages of the wins from the newest on.

    A long look steadies the estimate, but the quiet before a rush would make its stock seem to last.
    """
    present = _Pace(0, LOOKS_MS[-1])
    for look_ms in LOOKS_MS:
        count = bisect_left(ages_ms, look_ms)
        if not count:
            continue
        longer = _Pace(count, max(ages_ms[count - 1], _span_ms_min(count)))
        expected = longer.wins * present.span_ms / longer.span_ms
        if present.wins and abs(present.wins - expected) > LUCK_SIGMAS * sqrt(expected + 1):
            break
        present = longer
    return present


def _span_ms_min(wins: int) -> int:
    """A few wins that came together show no speed. A full sample may cover a mere second, and is right."""
    if wins == WINS_SAMPLED:
        return 1
    return 1_000 if wins >= WINS_ENOUGH else 10_000
