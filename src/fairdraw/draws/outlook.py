"""When each prize will run out, at the pace of its latest wins."""

from datetime import datetime

from sqlalchemy import func, select

from fairdraw.campaigns.records import load_campaign
from fairdraw.campaigns.views import CampaignView
from fairdraw.storage import Tx
from fairdraw.storage.tables import draws, owned_by
from fairdraw.times import from_ms, to_ms

WINS_SAMPLED = 2_000
SAMPLE_MS_MAX = 600_000
SAMPLE_MS_MIN = 10_000
HORIZON_MS = 365 * 86_400_000


def run_out_times(view: CampaignView, tx: Tx) -> dict[str, datetime | None]:
    """For prizes that are being won and have stock left. None if it outlasts the campaign.

    Moments and pacing set their own speed, and an estimate would only hint at the next moment.
    """
    number, now_ms = load_campaign(tx, view.id, lock=False).number, tx.now_ms()
    wins = select(draws.c.prize, draws.c.at_ms).where(owned_by(draws, number), draws.c.prize.is_not(None))
    latest = wins.order_by(draws.c.id.desc()).limit(WINS_SAMPLED).subquery()
    by_prize = select(latest.c.prize, func.count(), func.min(latest.c.at_ms)).group_by(latest.c.prize)
    rows = tx.execute(by_prize.where(latest.c.at_ms > now_ms - SAMPLE_MS_MAX)).all()
    counts = {row[0]: row[1] for row in rows}
    span_ms = max(SAMPLE_MS_MIN, now_ms - min((row[2] for row in rows), default=now_ms))
    end_ms = to_ms(view.ends) if view.ends else now_ms + HORIZON_MS
    times: dict[str, datetime | None] = {}
    for prize, rule in zip(view.prizes, view.rules.prizes, strict=True):
        if prize.remaining and prize.id in counts and not (rule.moments or rule.pace):
            wait_ms = prize.remaining * span_ms // counts[prize.id]
            if rule.stock_per_day and prize.remaining > (today := rule.stock_per_day - prize.given_today):
                wait_ms = max(wait_ms, -((today - prize.remaining) // rule.stock_per_day) * 86_400_000)
            times[prize.id] = from_ms(now_ms + wait_ms) if now_ms + wait_ms < end_ms else None
    return times
