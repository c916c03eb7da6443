"""The code sets that a campaign's rules declare or name, and when the campaign may change one."""

from collections.abc import Collection, Iterator

from msgspec.structs import replace
from sqlalchemy import or_, select

from fairdraw.codes.sets import (
    DATES,
    OFFER,
    CodeSet,
    SetChange,
    as_declared,
    declare,
    load_sets,
    set_changes,
    spec_faults,
)
from fairdraw.errors import Fault, Remedy, UnreadableCampaign
from fairdraw.rules.code_sets import CodeSetSpec
from fairdraw.rules.model import Rules
from fairdraw.storage import Tx, tables
from fairdraw.storage.placements import placed_elsewhere
from fairdraw.storage.stored_rules import StoredRules, load_versions
from fairdraw.values.text import json_text

USERS_SHOWN_MAX = 3
VERSIONS_A_QUERY = 20


class Declarations:
    """What applying `rules` over `old` does to code sets.

    Every apply locks all the sets that it names. So no other campaign can begin to use a set between
    the search for its users and its change.
    """

    def __init__(self, tx: Tx, old: Rules | None, rules: Rules, *, lock: bool) -> None:
        self._tx = tx
        self._old = old
        self._rules = rules
        self._rehearsal = rules.id if rules.rehearsal else None
        self._existing = load_sets(tx, sets_in(rules), lock=lock)
        self._before = {spec.id: spec for spec in old.code_sets} if old else {}
        self._specs = [_news_in(spec, self._before.get(spec.id)) for spec in rules.code_sets]
        self.changed: dict[str, list[SetChange]] = {}
        self.sets = dict(self._existing)  # as they are once this is stored
        for spec in self._specs:
            existing = self._existing.get(spec.id)
            self.sets[spec.id] = as_declared(existing or CodeSet(0, spec.id, rehearsal=self._rehearsal), spec)
            if existing and (changes := set_changes(existing, self.sets[spec.id])):
                self.changed[spec.id] = changes

    @property
    def are_all_new(self) -> bool:
        return not self._existing

    def faults(self) -> Iterator[Fault]:
        users = self._other_users()
        for at, spec in enumerate(self._specs):
            for fault in spec_faults(self._tx, spec, self._existing.get(spec.id)):
                yield Fault(f"code_sets[{at}].{fault.field}", fault.message)
            if spec.id in self.changed and (obstacle := self._obstacle(spec.id, users[spec.id])):
                changes = self.changed[spec.id]
                yield Fault(f"code_sets[{at}].{changes[0].name}", _refusal(spec.id, obstacle, changes))
        yield from self._naming_faults()

    def remedy(self) -> Remedy | None:
        """How to change a set that `faults` will not let this campaign change."""
        users = self._other_users()
        for set_id in self.changed:
            if self._obstacle(set_id, users[set_id]):
                return Remedy(
                    cli=f"`fairdraw codes create {set_id}` changes that set",
                    api="POST /v1/code-sets changes that set",
                )
        return None

    def with_set_changes(self, changes: list[str]) -> list[str]:
        """Add what happens to the sets themselves to the rules' difference.

        A set's line takes the place of the rules' line for that setting, whose old value the set may not have.
        """
        lines = {
            f"code_sets.{set_id}.{change.name}": f"code_sets.{set_id}.{change}"
            for set_id, of_set in self.changed.items()
            for change in of_set
        }
        # The rules' difference has a line for each part of a worth, and the set's has one for the whole.
        whole = [line for line in changes if not line.startswith(tuple(f"{name}." for name in lines))]
        merged = [lines.pop(line.partition(":")[0], line) for line in whole]
        return [*merged, *lines.values()]

    def changes_of(self, names: Collection[str]) -> dict[str, list[str]]:
        """The changes of these settings in words, by set."""
        lines = {
            set_id: [str(change) for change in changes if change.name in names]
            for set_id, changes in self.changed.items()
        }
        return {set_id: of_set for set_id, of_set in lines.items() if of_set}

    def warnings(self) -> Iterator[str]:
        """Settings that will not be as the rules say."""
        for set_id in self.changes_of(OFFER):
            if self._existing[set_id].has_issued:
                yield f'the codes that the set "{set_id}" has issued keep the worth and metadata that they had'
        for spec in self._rules.code_sets:
            actual = self.sets[spec.id]
            for change in set_changes(actual, as_declared(actual, spec)):
                yield (
                    f'the set "{spec.id}" keeps {change.name} = {change.old}, to which it was changed after '
                    f"the campaign declared {change.new}; make the file agree, or change it back on the set itself"
                )
            before = self._before.get(spec.id, spec)
            for name in ("valid_from", "expires"):
                if getattr(before, name) and not getattr(spec, name):
                    yield f'the set "{spec.id}" keeps its {name}: leaving a date out does not remove it; give another'
            for name in OFFER:
                is_left_out = getattr(before, name) and getattr(spec, name) is None
                if is_left_out and getattr(actual.present_offer(), name):
                    yield f'the set "{spec.id}" keeps its {name}, though it is left out; {name} = {{}} removes it'

    def store(self) -> None:
        for spec in self._specs:
            if spec.id in self.changed or spec.id not in self._existing:
                declare(self._tx, spec, self._existing.get(spec.id), self._rehearsal)

    def _obstacle(self, set_id: str, users: list[str]) -> str | None:
        """Why this campaign may not change the set."""
        if users:
            names = ", ".join(f'"{name}"' for name in users[:USERS_SHOWN_MAX])
            if len(users) > USERS_SHOWN_MAX:
                names += f" and {len(users) - USERS_SHOWN_MAX:,} more"
            return f"is used by the campaign{'s' if len(users) > 1 else ''} {names}"
        is_ours = self._old is not None and set_id in sets_in(self._old)
        if self._existing[set_id].has_issued and not is_ours:
            return "has issued codes already"
        return None

    def _other_users(self) -> dict[str, list[str]]:
        """For each set that would change, the other campaigns that use it, closed ones too."""
        users: dict[str, set[str]] = {set_id: set() for set_id in self.changed}
        for campaign_id, is_current, used in rules_that_mention(self._tx, self.changed, [self._rules.id]):
            for set_id in used.intersection(users):
                # Players may hold codes from rules that have since moved on to another set.
                if is_current or self._existing[set_id].has_issued:
                    users[set_id].add(campaign_id)
        return {set_id: sorted(names) for set_id, names in users.items()}

    def _naming_faults(self) -> Iterator[Fault]:
        """The sets that do not exist here, or are across the line between rehearsals and real campaigns."""
        rules = self._rules
        declared = {spec.id for spec in rules.code_sets}
        fields = {f"code_sets[{at}].id": spec.id for at, spec in enumerate(rules.code_sets)}
        named = {f"prizes[{at}].code_set": each.code_set for at, each in enumerate(rules.prizes)}
        named |= {f"exchanges[{at}].code_set": each.code_set for at, each in enumerate(rules.exchanges)}
        for at, drawing in enumerate(rules.drawings):
            for rank, prize in enumerate(drawing.prizes):
                named[f"drawings[{at}].prizes[{rank}].code_set"] = prize.code_set
        fields |= {field: name for field, name in named.items() if name and name not in declared}
        for field, name in fields.items():
            if name in self._existing and self._existing[name].rehearsal != self._rehearsal:
                yield Fault(field, _kept_apart(self._existing[name]))
        absent = {field: name for field, name in fields.items() if name not in self._existing}
        elsewhere = placed_elsewhere(self._tx, "code_set", absent.values())
        for field, name in absent.items():
            if name in elsewhere:
                remedy = "a campaign can use only sets of its own database, so declare one with a new id"
                yield Fault(field, f'the set "{name}" is in the database "{elsewhere[name]}"; {remedy}')
            elif name not in declared:
                yield Fault(field, f'there is no code set "{name}"; add [[code_sets]] with id = "{name}"')


def sets_in(rules: Rules) -> set[str]:
    """The ids of the sets that rules declare, give as prizes or take in exchange."""
    names = {spec.id for spec in rules.code_sets}
    names.update(prize.code_set for prize in rules.prizes if prize.code_set)
    names.update(prize.code_set for drawing in rules.drawings for prize in drawing.prizes if prize.code_set)
    names.update(exchange.code_set for exchange in rules.exchanges)
    return names


def rules_that_mention(
    tx: Tx, set_ids: Collection[str], own_ids: Collection[str]
) -> Iterator[tuple[str, bool, set[str]]]:
    """Other campaigns' versions that may name these sets: the campaign, whether it is its latest, its sets."""
    if not set_ids:
        return
    stored, campaign = tables.rules.c, tables.campaigns.c
    mentions = or_(*(stored.document.contains(f'"{set_id}"', autoescape=True) for set_id in set_ids))
    query = select(campaign.number, stored.version, campaign.version).where(
        stored.campaign == campaign.number, campaign.id.not_in(own_ids), mentions
    )
    is_current = {(number, version): version == latest for number, version, latest in tx.execute(query)}
    wanted = list(is_current)
    for first in range(0, len(wanted), VERSIONS_A_QUERY):
        for key, rules in load_versions(tx, wanted[first : first + VERSIONS_A_QUERY]).items():
            yield rules.campaign_id, is_current[key], _sets_used(rules, set_ids)


def _sets_used(rules: StoredRules, suspected: Collection[str]) -> set[str]:
    try:
        return sets_in(rules.decode_rules())
    except UnreadableCampaign:
        # Newer rules may use a set under a key that is not known here, so any mention counts.
        return {set_id for set_id in suspected if f'"{set_id}"' in (rules.document or "")}


def _news_in(spec: CodeSetSpec, before: CodeSetSpec | None) -> CodeSetSpec:
    """Leave out each setting that is declared as before, so as not to undo a change made on the set itself."""
    if before is None:
        return spec
    # As text, since in metadata 1, 1.0 and true differ.
    same = [name for name in OFFER if json_text(getattr(spec, name)) == json_text(getattr(before, name))]
    same += [name for name in DATES if getattr(spec, name) == getattr(before, name)]
    return replace(spec, **dict.fromkeys(same))


def _kept_apart(code_set: CodeSet) -> str:
    if code_set.rehearsal:
        return f'the set "{code_set.id}" holds the test codes of a rehearsal, and is for no other campaign; use another'
    return (
        f'the set "{code_set.id}" is real, and a rehearsal uses only its own sets; declare one with a new id'
    )


def _refusal(set_id: str, obstacle: str, changes: list[SetChange]) -> str:
    return (
        f'the set "{set_id}" {obstacle}, so this campaign may not change it ({", ".join(map(str, changes))}); '
        "give the set a new id, or leave out its dates, timezone, worth and metadata to use it as it is. "
        "To change it for all who use it, change the set itself"
    )
