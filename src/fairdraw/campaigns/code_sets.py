"""The code sets that a campaign's rules declare or name."""

from collections.abc import Iterator

from fairdraw.campaigns.rules import Rules
from fairdraw.codes.declare import declare, spec_faults
from fairdraw.codes.sets import load_sets
from fairdraw.errors import Fault
from fairdraw.storage import Tx
from fairdraw.storage.placements import placed_elsewhere


class Declarations:
    def __init__(self, tx: Tx, old: Rules | None, rules: Rules) -> None:
        self._tx = tx
        self._declared = {f"code_sets[{at}].id": spec.id for at, spec in enumerate(rules.code_sets)}
        self._named = {
            f"prizes[{at}].code_set": p.code_set for at, p in enumerate(rules.prizes) if p.code_set
        }
        self._named |= {f"exchanges[{at}].code_set": each.code_set for at, each in enumerate(rules.exchanges)}
        self._existing = load_sets(tx, {*self._declared.values(), *self._named.values()}, lock=True)
        # An unchanged declaration must not undo dates that were since changed on the set itself.
        self._changed = {
            at: spec for at, spec in enumerate(rules.code_sets) if old is None or spec not in old.code_sets
        }

    def faults(self) -> Iterator[Fault]:
        for at, spec in self._changed.items():
            for fault in spec_faults(self._tx, spec, self._existing.get(spec.id)):
                yield Fault(f"code_sets[{at}].{fault.field}", fault.message)
        declared = set(self._declared.values())
        undeclared = {field: name for field, name in self._named.items() if name not in declared}
        absent = {f: name for f, name in (self._declared | undeclared).items() if name not in self._existing}
        elsewhere = placed_elsewhere(self._tx, "code_set", absent.values())
        for field, name in absent.items():
            if name in elsewhere:
                remedy = "a campaign can use only sets of its own database, so declare one with a new id"
                yield Fault(field, f'the set "{name}" is in the database "{elsewhere[name]}"; {remedy}')
            elif name not in declared:
                yield Fault(field, f'there is no code set "{name}"; add [[code_sets]] with id = "{name}"')

    def store(self) -> None:
        for spec in self._changed.values():
            declare(self._tx, spec, self._existing.get(spec.id))
