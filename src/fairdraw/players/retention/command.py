"""Retention on demand, for the library and the command line."""

from collections import Counter

from msgspec import Struct

from fairdraw.access.actions import Caller
from fairdraw.errors import SetupError
from fairdraw.players.retention.periods import Periods
from fairdraw.players.retention.sweep import Sweep
from fairdraw.storage import Tx
from fairdraw.storage.databases import Databases


class Retained(Struct, frozen=True):
    removed: dict[str, int]  # by table: the rows that lost their personal data, or in a dry run would
    needed: int  # rows that are old enough, and were kept for something that is still live


def apply_retention(
    databases: Databases, periods: Periods, caller: Caller, *, dry_run: bool, again: bool
) -> Retained:
    """One whole pass over every database, by the clock as it is."""
    require_periods(periods)
    removed: Counter[str] = Counter()
    needed = 0
    for storage in databases.complete():
        sweep = Sweep(storage, periods, storage.read(Tx.now_ms), caller, dry_run=dry_run, again=again)
        for _ in sweep.steps():
            pass
        removed += sweep.removed
        needed += sweep.needed
    return Retained(dict(sorted(removed.items())), needed)


def require_periods(periods: Periods) -> None:
    if not periods.are_set:
        raise SetupError(
            "no retention period is set, so nothing is removed; "
            "set FAIRDRAW_RETENTION_DAYS, FAIRDRAW_WINNER_RETENTION_DAYS or both"
        )
