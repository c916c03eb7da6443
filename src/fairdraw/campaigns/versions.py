"""Numbered versions of a campaign's rules."""

import msgspec
from sqlalchemy import delete, insert, select, update

from fairdraw.campaigns import log
from fairdraw.campaigns.records import Campaign
from fairdraw.campaigns.rules import Rules
from fairdraw.campaigns.tally import Tally
from fairdraw.errors import Fault
from fairdraw.storage import Tx, tables


def load_rules(tx: Tx, campaign_number: int, version: int) -> Rules:
    stored = tables.rules.c
    query = select(stored.document).where(stored.campaign == campaign_number, stored.version == version)
    return msgspec.json.decode(tx.execute(query).scalar_one(), type=Rules)


def edit_faults(campaign: Campaign, old: Rules, new: Rules, given: dict[str, Tally]) -> list[Fault]:
    """What in `new` would rewrite the past."""
    faults = []
    if campaign.draws.total or campaign.blocked_draws:
        if new.timezone != old.timezone:
            faults.append(Fault("timezone", f'is frozen after the first draw; keep "{old.timezone}"'))
        kept = {prize.id for prize in new.prizes}
        faults += [
            Fault(
                "prizes",
                f'"{prize.id}" cannot be removed or renamed after the first draw; '
                'keep it, and stop it with odds = "0%"',
            )
            for prize in old.prizes
            if prize.id not in kept
        ]
    for at, prize in enumerate(new.prizes):
        count = given.get(prize.id, Tally()).total
        if prize.stock is not None and prize.stock < count:
            message = f"is the total ever to be given, and {count} already were; write {count} or more"
            faults.append(Fault(f"prizes[{at}].stock", message))
    return faults


def add_version(tx: Tx, campaign: Campaign, rules: Rules, given: dict[str, Tally]) -> None:
    campaign.version += 1
    document = msgspec.json.encode(rules).decode()
    tx.execute(
        insert(tables.rules).values(campaign=campaign.number, version=campaign.version, document=document)
    )
    log.append(tx, campaign, "rules", version=campaign.version, rules=rules)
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
            tx.execute(insert(prizes).values(**row, given=0, given_today=0, last_given_ms=0))
