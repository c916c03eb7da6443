"""What a limit to campaigns lets a key or a person apply, and the code sets that come with it."""

from functools import partial

from sqlalchemy import select

from fairdraw.access.actions import REHEARSAL_SUFFIX, Caller
from fairdraw.campaigns.code_sets import VERSIONS_A_QUERY, rules_that_mention, sets_in
from fairdraw.campaigns.records import load_campaigns
from fairdraw.codes.sets import load_sets
from fairdraw.errors import Fault, InvalidDocument
from fairdraw.rules.model import Rules
from fairdraw.storage import Tx, tables
from fairdraw.storage.databases import Databases
from fairdraw.storage.placements import placed_elsewhere
from fairdraw.storage.stored_rules import load_versions

_SETS_A_QUERY = 200


def ids_within(limit: tuple[str, ...]) -> list[str]:
    """Every id that the limit covers."""
    return sorted({*limit, *(campaign_id + REHEARSAL_SUFFIX for campaign_id in limit)})


def check_within_limit(tx: Tx, caller: Caller, rules: Rules, source: str) -> None:
    """Refuse rules for another's campaign, and those that would take up another's code set."""
    if caller.campaigns is None:
        return
    if not caller.covers(rules.id):
        yours = ", ".join(caller.campaigns)
        raise InvalidDocument(
            source, [Fault("id", f"is not one of your campaigns ({yours}); ask an admin to add it")]
        )
    if rules.id not in caller.campaigns and not rules.rehearsal:
        raise InvalidDocument(source, [Fault("id", "is yours only for a rehearsal; add rehearsal = true")])
    new = sets_in(rules) - _sets_ever_used(tx, caller.campaigns)
    taken = {*load_sets(tx, new, lock=True), *placed_elsewhere(tx, "code_set", new)}
    remedy = "give yours another id, or ask an admin to add that set to your campaign"
    faults = [Fault("code_sets", f'the id "{set_id}" is taken; {remedy}') for set_id in sorted(taken)]
    if faults:
        raise InvalidDocument(source, faults)


def own_sets(databases: Databases, limit: tuple[str, ...]) -> tuple[str, ...]:
    """The sets that these campaigns use or once used, but for any that holds another campaign's codes too."""
    found: set[str] = set()
    for storage in {databases.of_campaign(campaign_id) for campaign_id in ids_within(limit)}:
        found |= storage.read(partial(_own_sets, limit))
    return tuple(sorted(found))


def _sets_ever_used(tx: Tx, limit: tuple[str, ...]) -> set[str]:
    numbers = [campaign.number for campaign in load_campaigns(tx, ids_within(limit), lock=False)]
    stored = tables.rules.c
    rows = tx.execute(select(stored.campaign, stored.version).where(stored.campaign.in_(numbers)))
    versions = [(number, version) for number, version in rows]
    used: set[str] = set()
    for first in range(0, len(versions), VERSIONS_A_QUERY):
        for rules in load_versions(tx, versions[first : first + VERSIONS_A_QUERY]).values():
            used |= sets_in(rules.decode_rules())
    return used


def _own_sets(limit: tuple[str, ...], tx: Tx) -> set[str]:
    used = _sets_ever_used(tx, limit)
    candidates = sorted(used)
    for first in range(0, len(candidates), _SETS_A_QUERY):
        for _, _, theirs in rules_that_mention(
            tx, candidates[first : first + _SETS_A_QUERY], ids_within(limit)
        ):
            used -= theirs
    return used
