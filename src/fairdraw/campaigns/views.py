"""A campaign as operators and programs see it."""

from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

from msgspec import Struct
from sqlalchemy import select

from fairdraw.campaigns.edits import hide_moments
from fairdraw.campaigns.hours import open_span
from fairdraw.campaigns.records import Campaign, Status, load_given
from fairdraw.campaigns.rules import Rules
from fairdraw.campaigns.versions import load_rules
from fairdraw.storage import Tx, tables
from fairdraw.times import day_of, day_start_ms, to_ms

Phase = Literal["not_started", "open", "outside_hours", "paused", "ended", "closed"]


class PrizeView(Struct, frozen=True):
    id: str
    name: str
    odds: str | None
    stock: int | None
    remaining: int | None
    given: int
    given_today: int


class CampaignView(Struct, frozen=True):
    id: str
    name: str
    state: Phase
    version: int
    starts: datetime | None
    ends: datetime | None
    draws: int
    draws_today: int
    prizes: list[PrizeView]
    rules: Rules
    commitment: str
    log_length: int
    log_head: str


def phase_of(rules: Rules, status: Status, now_ms: int) -> Phase:
    if status == "closed":
        return status
    if rules.ends and now_ms >= to_ms(rules.ends):
        return "ended"
    if status == "open" and rules.starts and now_ms < to_ms(rules.starts):
        return "not_started"
    if status == "open" and rules.hours:
        zone = ZoneInfo(rules.timezone)
        opens_ms, closes_ms = open_span(rules.hours, day_of(now_ms, zone), zone)
        if not opens_ms <= now_ms < closes_ms:
            return "outside_hours"
    return status


def view_of(tx: Tx, campaign: Campaign) -> CampaignView:
    rules = load_rules(tx, campaign.number, campaign.version)
    given = load_given(tx, [campaign])[campaign.number]
    now_ms = campaign.time_at(tx.now_ms())
    zone = ZoneInfo(rules.timezone)
    today_ms = day_start_ms(day_of(now_ms, zone), zone)
    commitment = select(tables.campaigns.c.commitment).where(tables.campaigns.c.number == campaign.number)
    return CampaignView(
        id=campaign.id,
        name=rules.name,
        state=phase_of(rules, campaign.status, now_ms),
        version=campaign.version,
        starts=rules.starts,
        ends=rules.ends,
        draws=campaign.draws.total + campaign.blocked_draws,
        draws_today=campaign.draws.since(today_ms),
        prizes=[
            PrizeView(
                id=prize.id,
                name=prize.name,
                odds=prize.odds,
                stock=prize.stock,
                remaining=None if prize.stock is None else prize.stock - given[prize.id].total,
                given=given[prize.id].total,
                given_today=given[prize.id].since(today_ms),
            )
            for prize in rules.prizes
        ],
        rules=hide_moments(rules),
        commitment=tx.execute(commitment).scalar_one().hex(),
        log_length=campaign.log_length,
        log_head=campaign.log_head,
    )
