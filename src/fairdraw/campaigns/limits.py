"""What a limit to campaigns lets a key or a person apply, and the code sets that come with it."""

from collections.abc import Iterator
from functools import partial

from sqlalchemy import select

from fairdraw.access.actions import Caller
from fairdraw.access.limits import REHEARSAL_SUFFIX, holders_reaching, ids_within
from fairdraw.campaigns.code_sets import VERSIONS_A_QUERY, Declarations, rules_that_mention, sets_in
from fairdraw.campaigns.records import load_campaigns
from fairdraw.campaigns.versions import load_rules
from fairdraw.codes.sets import load_sets
from fairdraw.errors import Fault, InvalidDocument
from fairdraw.rules.model import Rules
from fairdraw.storage import Tx, tables
from fairdraw.storage.databases import Databases
from fairdraw.storage.placements import placed_elsewhere
from fairdraw.storage.stored_rules import load_versions

_SETS_A_QUERY = 200


def check_within_limit(tx: Tx, caller: Caller, rules: Rules, source: str) -> None:
    """Refuse rules that reach past the caller's limit, or that would bring a real campaign into someone else's."""
    if problem := _id_problem(tx, caller, rules):
        raise InvalidDocument(source, [Fault("id", problem)])
    if caller.campaigns is not None and (problems := list(_set_problems(tx, caller.campaigns, rules))):
        raise InvalidDocument(source, [Fault("code_sets", each) for each in problems])


def _id_problem(tx: Tx, caller: Caller, rules: Rules) -> str | None:
    if not caller.covers(rules.id):
        return f"is not one of your campaigns ({', '.join(caller.campaigns or ())}); ask an admin to add it"
    if rules.rehearsal or not rules.id.endswith(REHEARSAL_SUFFIX):
        return None
    if caller.campaigns is not None and rules.id not in caller.campaigns:
        return "is yours only for a rehearsal; add rehearsal = true"
    if holders := tx.read_home(partial(holders_reaching, rules.id)):
        return (
            f"is that of a rehearsal, so the limit of {holders[0]} would cover this real campaign; "
            "choose another, or add rehearsal = true"
        )
    return None


def _set_problems(tx: Tx, limit: tuple[str, ...], rules: Rules) -> Iterator[str]:
    """These come before the usual faults, which would name the other campaigns."""
    new = sets_in(rules) - _sets_ever_used(tx, limit)
    taken = {*load_sets(tx, new, lock=True), *placed_elsewhere(tx, "code_set", new)}
    for set_id in sorted(taken):
        yield f'the id "{set_id}" is taken; give yours another id, or ask an admin to add that set to your campaign'
    stored = load_campaigns(tx, [rules.id], lock=False)
    old = load_rules(tx, stored[0]) if stored else None
    if changed := Declarations(tx, old, rules, lock=False).changed.keys() - taken:
        for set_id in sorted(changed - _own_sets(limit, tx)):
            yield f'the set "{set_id}" is shared, so you cannot change it; ask an admin, or give yours a new id'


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
