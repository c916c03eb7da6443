"""Numbered versions of a campaign's rules."""

from copy import copy

from sqlalchemy import delete, insert, update

from fairdraw.campaigns import log
from fairdraw.campaigns.records import load_campaign
from fairdraw.errors import Fault, InvalidDocument, Remedy
from fairdraw.rules.formats import newest_format
from fairdraw.rules.formats.faults import Invalid
from fairdraw.rules.formats.log_format import LogFormat
from fairdraw.rules.model import Rules
from fairdraw.rules.schedules import Plan
from fairdraw.rules.state import Campaign, Tally
from fairdraw.storage import Tx, tables
from fairdraw.storage.stored_rules import load_version
from fairdraw.values.text import json_text

_SET_ON_ITS_OWN = "make or change the set on its own and only name it here"
_MAKE_A_SET = Remedy(
    cli="`fairdraw codes create` makes or changes a set",
    api="POST /v1/code-sets makes or changes a set",
    console="make or change the set under Codes",
)


def load_rules(tx: Tx, campaign: Campaign) -> Rules:
    """The campaign's current rules. Raises UnreadableCampaign."""
    return load_version(tx, campaign.number, campaign.version).decode_rules()


def load_numbered_rules(tx: Tx, campaign_id: str, version: int) -> Rules | None:
    """A version of a campaign's rules, or None if it has no such version. Raises NotFound."""
    campaign = load_campaign(tx, campaign_id, lock=False)
    if not 0 < version <= campaign.version:
        return None
    return load_version(tx, campaign.number, version).decode_rules()


def check_format(tx: Tx, campaign: Campaign, rules: Rules, source: str) -> None:
    """Raise InvalidDocument with what the campaign's own format cannot hold of the rules."""
    log_format = load_version(tx, campaign.number, campaign.version).format()
    document = json_text(rules)
    try:
        unknown = list(log_format.unknown_rule_keys(document))
        if not unknown:
            # As the entry that it will be, since the bounds are an entry's.
            _, body, _ = log.extend(
                copy(campaign), tx.now_ms(), "rules", version=campaign.version + 1, rules=rules
            )
            log_format.check_entry(body)
            return
    except Invalid as invalid:
        field = invalid.path.removeprefix("rules.")
        remedy = "change it" if field else "shorten the lists of moments or the metadata"
        raise InvalidDocument(source, [_format_fault(log_format, field, remedy)]) from None
    faults = []
    set_remedy = None
    for field in unknown:
        if field.startswith("code_sets["):
            faults.append(_format_fault(log_format, field, _SET_ON_ITS_OWN))
            set_remedy = _MAKE_A_SET
        else:
            faults.append(_format_fault(log_format, field, "leave it out"))
    raise InvalidDocument(source, faults, set_remedy)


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
