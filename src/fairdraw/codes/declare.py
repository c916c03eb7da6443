"""Creates a code set, or changes its dates."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import insert, update

from fairdraw.access.actions import Action, Caller, record
from fairdraw.codes.sets import CodeSet
from fairdraw.errors import Fault
from fairdraw.rules.code_sets import CodeSetSpec
from fairdraw.storage import Tx
from fairdraw.storage.placements import claim_here
from fairdraw.storage.tables import code_sets
from fairdraw.values.times import from_ms, to_ms

DATES = ("valid_from", "expires", "timezone")  # all that can change in a set

_REDATE = "code_set.redate"


class DateChange(NamedTuple):
    name: str
    old: str
    new: str

    def __str__(self) -> str:
        return f"{self.name}: {self.old} -> {self.new}"


def date_changes(old: CodeSet, new: CodeSet) -> list[DateChange]:
    changes = []
    for name, old_ms, new_ms in (
        ("valid_from", old.valid_from_ms, new.valid_from_ms),
        ("expires", old.expires_ms, new.expires_ms),
    ):
        if old_ms != new_ms:
            changes.append(DateChange(name, _written(old_ms, old), _written(new_ms, new)))
    if old.timezone != new.timezone:
        changes.append(DateChange("timezone", f'"{old.timezone}"', f'"{new.timezone}"'))
    return changes


def record_redating(tx: Tx, caller: Caller, set_id: str, changes: Iterable[str]) -> None:
    """Log a change of dates, whichever way it was made."""
    record(tx, caller, _REDATE, set_id, "; ".join(changes))


def latest_redating(set_id: str, newest_first: Iterable[Action]) -> list[str]:
    """The changes in a set's latest change of dates, if these actions hold one."""
    for action in newest_first:
        if action.operation == _REDATE and action.target == set_id and action.detail:
            return action.detail.split("; ")
    return []


def spec_faults(tx: Tx, spec: CodeSetSpec, existing: CodeSet | None) -> list[Fault]:
    if existing is None:
        new = as_declared(CodeSet(0, spec.id), spec)
        if tx.storage.home and new.source == "generated" and not new.format.is_boundless:
            return [
                Fault("length", "must leave 10 or more random digits outside the home database; raise it")
            ]
        return []
    remedy = "only its dates can change, so leave this out or use a new set"
    faults = [
        Fault(name, f"the set {spec.id!r} already has {name} = {getattr(existing, name)}; {remedy}")
        for name, value in _fixed(spec).items()
        if value != getattr(existing, name)
    ]
    merged = as_declared(existing, spec)
    if merged.valid_from_ms and merged.expires_ms and merged.expires_ms <= merged.valid_from_ms:
        faults.append(
            Fault("expires", f"the set {spec.id!r} would expire before it is valid; give both dates")
        )
    return faults


def declare(tx: Tx, spec: CodeSetSpec, existing: CodeSet | None) -> None:
    """For a spec with no faults."""
    if existing is None:
        new = as_declared(CodeSet(claim_here(tx, "code_set", spec.id), spec.id), spec)
        tx.execute(insert(code_sets).values(**msgspec.structs.asdict(new), created_ms=tx.now_ms()))
    elif dates := _dates(spec):
        tx.execute(update(code_sets).where(code_sets.c.number == existing.number).values(dates))


def as_declared(code_set: CodeSet, spec: CodeSetSpec) -> CodeSet:
    return msgspec.structs.replace(code_set, **_fixed(spec), **_dates(spec))


def _fixed(spec: CodeSetSpec) -> dict[str, Any]:
    check_digit = None if spec.check_digit is None else int(spec.check_digit)
    return _stated(source=spec.source, length=spec.length, check_digit=check_digit, uses=spec.uses)


def _dates(spec: CodeSetSpec) -> dict[str, Any]:
    return _stated(
        timezone=spec.timezone,
        valid_from_ms=spec.valid_from and to_ms(spec.valid_from),
        expires_ms=spec.expires and to_ms(spec.expires),
    )


def _written(instant_ms: int | None, code_set: CodeSet) -> str:
    return "not set" if instant_ms is None else from_ms(instant_ms, code_set.zone).isoformat()


def _stated(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
