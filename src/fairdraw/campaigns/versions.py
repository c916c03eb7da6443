"""Numbered versions of a campaign's rules."""

from sqlalchemy import delete, insert, update

from fairdraw.campaigns import log
from fairdraw.errors import Fault
from fairdraw.rules.formats import LogFormat, newest_format
from fairdraw.rules.formats.faults import Invalid, Unknown
from fairdraw.rules.model import Rules
from fairdraw.rules.schedules import Plan
from fairdraw.rules.state import Campaign, Tally
from fairdraw.storage import Tx, tables
from fairdraw.storage.stored_rules import load_version
from fairdraw.values.text import json_text


def load_rules(tx: Tx, campaign: Campaign) -> Rules:
    """The campaign's current rules. Raises UnreadableCampaign."""
    return load_version(tx, campaign.number, campaign.version).decode_rules()


def format_faults(tx: Tx, campaign: Campaign, rules: Rules) -> list[Fault]:
    """What in the rules the campaign's own format cannot hold."""
    log_format = load_version(tx, campaign.number, campaign.version).format()
    try:
        log_format.check_rules(json_text(rules))
    except Unknown as unknown:
        return [_format_fault(log_format, unknown.name, "leave it out")]
    except Invalid as invalid:
        return [_format_fault(log_format, invalid.path, "change it")]
    return []


def _format_fault(log_format: LogFormat, field: str, remedy: str) -> Fault:
    if log_format is not newest_format():
        remedy += ", or start a campaign with a new id"
    return Fault(
        field, f"cannot be held by this campaign's log, which is of format {log_format.number}; {remedy}"
    )


def add_version(
    tx: Tx, campaign: Campaign, rules: Rules, plans: dict[str, Plan], given: dict[str, Tally], now_ms: int
) -> None:
    campaign.version += 1
    document = json_text(rules)
    tx.execute(
        insert(tables.rules).values(
            campaign=campaign.number,
            version=campaign.version,
            document=document,
            plans=json_text(plans),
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
