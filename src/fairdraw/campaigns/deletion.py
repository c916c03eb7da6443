"""Deletes a rehearsal, with its code sets and all that it stored. A real campaign is never deleted.

One transaction does it, unless the rehearsal took a load test. Then it is closed and marked `deleting` until
the last one, and deleting it again finishes what a crash interrupted.

Its ids keep their placements, which servers remember for good. Its number is never given again, since a job
that is under way may still hold it.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from msgspec import Struct
from sqlalchemy import Column, ColumnElement, Table, delete, func, insert, select, tuple_, update

from fairdraw.access.actions import Caller, record, write_once
from fairdraw.campaigns import log
from fairdraw.campaigns.records import load_campaign, rehearsal_of
from fairdraw.codes.sets import load_sets
from fairdraw.errors import InvalidRequest
from fairdraw.rules.state import Campaign
from fairdraw.storage import Storage, Tx, tables
from fairdraw.storage.bulk import write_chunk
from fairdraw.storage.idempotency import IdempotencyStore, forget_answers
from fairdraw.storage.tables import (
    POSITION_BITS,
    POSITION_MASK,
    campaigns,
    code_sets,
    codes,
    counters,
    row_id,
)

CHUNK = 5_000  # rows in one transaction

_LAST_DELETED = "last deleted campaign"
_ISSUED = re.compile(r'\{"codes":\["(\w+)"')

Owned = Callable[[Any], ColumnElement[bool]]


def _in_range(column: Column[Any], first: int = 0) -> tuple[Table, Owned]:
    """The rows whose ids are made of their owner's number."""
    return column.table, lambda number: column.between(row_id(number, first), row_id(number, POSITION_MASK))


def _naming(column: Column[Any]) -> tuple[Table, Owned]:
    return column.table, lambda owner: column == owner


# Every table that holds something of a campaign or a set. A test fails on a table that is left out.
BY_CAMPAIGN_NUMBER = (
    _naming(tables.report_changes.c.campaign),
    _in_range(tables.claims.c.id),
    _in_range(tables.win_states.c.id),
    _in_range(tables.picks.c.id),
    _in_range(tables.draws.c.id),
    _in_range(tables.grants.c.id),
    _naming(tables.entrants.c.campaign),
    _naming(tables.ticket_pages.c.campaign),
    # The first entry names the format, without which no rules are read.
    _in_range(tables.log_entries.c.id, first=2),
)
BY_CAMPAIGN_ID = (
    _naming(tables.pulses.c.campaign),
    _naming(tables.suspects.c.campaign),
    _naming(tables.guard_hits.c.campaign),
)
BY_SET_NUMBER = (
    _in_range(tables.uses.c.code),
    _in_range(codes.c.id),
    _naming(tables.past_offers.c.code_set),
)
# These go with the campaign's own row, so that it can be listed until then.
WITH_THE_CAMPAIGN = (
    _in_range(tables.log_entries.c.id),
    _naming(tables.report_tallies.c.campaign),
    _naming(tables.drawings.c.campaign),
    _naming(tables.prizes.c.campaign),
    _naming(tables.rules.c.campaign),
    _naming(campaigns.c.number),
)


class Deleted(Struct, frozen=True):
    id: str
    code_sets: list[str]


class _Stored(NamedTuple):
    campaign: Campaign
    set_ids: list[str]
    rows: list[tuple[Table, ColumnElement[bool]]]  # where it may have many


def delete_rehearsal(storage: Storage, campaign_id: str, caller: Caller, chunk: int = CHUNK) -> Deleted:
    key = caller.scoped_key("campaign.delete", campaign_id)
    if answered := storage.read(lambda tx: IdempotencyStore(tx, [key]).find(key, Deleted)):
        return answered
    since_ms = storage.read(lambda tx: log.created_ms(tx, _rehearsal(tx, campaign_id, lock=False)))
    # Or else a test script that is run again, on a new rehearsal, would be told of grants and codes that are gone.
    forget_answers(storage, since_ms, lambda openings: storage.read(partial(_about, campaign_id, openings)))
    while storage.read(partial(_has_more_rows, campaign_id, chunk)):
        write_chunk(storage, partial(_delete_some, campaign_id, chunk))
    return write_once(storage, key, partial(_delete_rest, campaign_id, caller), Deleted)


def _rehearsal(tx: Tx, campaign_id: str, *, lock: bool) -> Campaign:
    campaign = load_campaign(tx, campaign_id, lock=lock)
    if not rehearsal_of(tx, campaign_id):
        raise InvalidRequest(
            f"{campaign_id!r} is a real campaign, and only a rehearsal can be deleted; close it instead"
        )
    return campaign


def _about(campaign_id: str, openings: set[str], tx: Tx) -> set[str]:
    """Of these kept answers, those that give the rehearsal's state, or one of its grants, wins or issues."""
    its_own = (f'{{"id":"{campaign_id}.', f'{{"id":"{campaign_id}","name":')
    chosen = {opening for opening in openings if opening.startswith(its_own)}
    issued = {found[1]: opening for opening in openings if (found := _ISSUED.match(opening))}
    sets = load_sets(tx, _set_ids(tx, campaign_id), lock=False)
    numbers = {each.number for each in sets.values()}
    for row, code in tx.execute(select(codes.c.id, codes.c.code).where(codes.c.code.in_(issued))):
        if row >> POSITION_BITS in numbers:
            chosen.add(issued[code])
    return chosen


def _set_ids(tx: Tx, campaign_id: str) -> list[str]:
    return tx.column(select(code_sets.c.id).filter_by(rehearsal=campaign_id))


def _find(tx: Tx, campaign_id: str, *, lock: bool) -> _Stored:
    campaign = _rehearsal(tx, campaign_id, lock=lock)
    sets = load_sets(tx, _set_ids(tx, campaign_id), lock=lock)
    rows = [(table, owned(campaign.number)) for table, owned in BY_CAMPAIGN_NUMBER]
    rows += [(table, owned(campaign_id)) for table, owned in BY_CAMPAIGN_ID]
    rows += [(table, owned(each.number)) for each in sets.values() for table, owned in BY_SET_NUMBER]
    return _Stored(campaign, sorted(sets), rows)


def _has_more_rows(campaign_id: str, count: int, tx: Tx) -> bool:
    for table, condition in _find(tx, campaign_id, lock=False).rows:
        some = select(*table.primary_key).where(condition).limit(count + 1).subquery()
        count -= tx.number(select(func.count()).select_from(some))
        if count < 0:
            return True
    return False


def _delete_some(campaign_id: str, count: int, tx: Tx) -> None:
    """Stop the rehearsal and its sets from gaining rows, and delete this many."""
    campaign, _, rows = _find(tx, campaign_id, lock=True)
    tx.execute(update(campaigns).filter_by(number=campaign.number).values(status="closed", deleting=1))
    tx.execute(update(code_sets).filter_by(rehearsal=campaign_id).values(voided_ms=tx.now_ms()))
    for table, condition in rows:
        key = list(table.primary_key)
        some = select(*key).where(condition).limit(count).correlate(None)
        count -= tx.execute(delete(table).where(tuple_(*key).in_(some))).rowcount
        if not count:
            return


def _delete_rest(campaign_id: str, caller: Caller, tx: Tx) -> Deleted:
    campaign, set_ids, rows = _find(tx, campaign_id, lock=True)
    rows += [(table, owned(campaign.number)) for table, owned in WITH_THE_CAMPAIGN]
    for table, condition in rows:
        tx.execute(delete(table).where(condition))
    tx.execute(delete(code_sets).filter_by(rehearsal=campaign_id))
    if tx.backend.name == "sqlite":  # PostgreSQL's sequence never goes back
        highest = max(campaign.number, _last_deleted(tx))
        tx.execute(delete(counters).filter_by(name=_LAST_DELETED))
        tx.execute(insert(counters).values(name=_LAST_DELETED, total=highest))
    record(tx, caller, "campaign.delete", campaign_id)
    return Deleted(campaign_id, set_ids)


def _last_deleted(tx: Tx) -> int:
    return tx.number(select(counters.c.total).filter_by(name=_LAST_DELETED))


def unused_number(tx: Tx) -> dict[str, int]:
    """The number to give a new campaign, where SQLite would choose a deleted one's."""
    if tx.backend.name != "sqlite":
        return {}
    return {"number": max(tx.number(select(func.max(campaigns.c.number))), _last_deleted(tx)) + 1}
