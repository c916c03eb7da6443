"""Numbered versions of a campaign's rules."""

import msgspec
from sqlalchemy import delete, insert, select, update

from fairdraw.campaigns import log
from fairdraw.campaigns.records import Campaign
from fairdraw.campaigns.rules import Rules
from fairdraw.campaigns.schedules import Plan
from fairdraw.campaigns.tally import Tally
from fairdraw.storage import Tx, tables


def load_rules(tx: Tx, campaign_number: int, version: int) -> Rules:
    stored = tables.rules.c
    query = select(stored.document).where(stored.campaign == campaign_number, stored.version == version)
    return msgspec.json.decode(tx.execute(query).scalar_one(), type=Rules)


def load_plans(tx: Tx, campaign_number: int, version: int) -> dict[str, Plan]:
    stored = tables.rules.c
    query = select(stored.plans).where(stored.campaign == campaign_number, stored.version == version)
    return msgspec.json.decode(tx.execute(query).scalar() or "{}", type=dict[str, Plan])


def add_version(
    tx: Tx, campaign: Campaign, rules: Rules, plans: dict[str, Plan], given: dict[str, Tally], now_ms: int
) -> None:
    campaign.version += 1
    document = msgspec.json.encode(rules).decode()
    tx.execute(
        insert(tables.rules).values(
            campaign=campaign.number,
            version=campaign.version,
            document=document,
            plans=msgspec.json.encode(plans).decode(),
        )
    )
    log.store_entries(tx, [log.extend(campaign, now_ms, "rules", version=campaign.version, rules=rules)])
    campaign.rules_hash = campaign.log_head

    prizes = tables.prizes
    ours = prizes.c.campaign == campaign.number
    tx.execute(delete(prizes).where(ours, prizes.c.id.not_in([prize.id for prize in rules.prizes])))
    for prize in rules.prizes:
        if prize.id in given:
            remaining = None if prize.stock is None else prize.stock - given[prize.id].total
            tx.execute(update(prizes).where(ours, prizes.c.id == prize.id).values(remaining=remaining))
        else:
            row = {"campaign": campaign.number, "id": prize.id, "remaining": prize.stock}
            tx.execute(
                insert(prizes).values(**row, given=0, given_today=0, last_given_ms=0, given_this_hour=0)
            )
