"""Keeps each campaign's tally, so that a report reads only what has happened since.

A tally has counted the log up to its `position`. A step reads one snapshot with no lock. It takes the noted changes
of wins up to there, and drops those of later wins, which it has yet to read. Only when the snapshot holds no more
changes does it read on in the log, so each change counts once: by its note, or by its row.

A campaign's log commits in order, and notes are deleted one by one, so no order of commits can hide either. A step
is stored only if the tally is still the one that it read, so any number of servers may take steps.
"""

import random
from functools import partial

import msgspec
from msgspec import Struct
from sqlalchemy import delete, func, insert, select, update

from fairdraw.campaigns.records import load_campaign
from fairdraw.campaigns.versions import load_rules
from fairdraw.reports.counting import Counting, Tally
from fairdraw.rules.model import Rules
from fairdraw.storage import Storage, Tx
from fairdraw.storage.bulk import write_chunk
from fairdraw.storage.report_changes import Change
from fairdraw.storage.tables import campaigns, report_changes, report_tallies, row_id
from fairdraw.values.text import json_text

FORMAT = 1  # a new one makes every campaign count again

# A server leaves a smaller backlog to the reports that are asked for, which read it in a few milliseconds.
BACKLOG_ROWS = 2_000
BACKLOG_NOTES = 100

_decode_changes = msgspec.json.Decoder(list[Change]).decode


class Stride(Struct, frozen=True):
    """The most that one step reads."""

    positions: int = 20_000
    notes: int = 1_000  # rows of `report_changes`


class Step(Struct):
    """A campaign's tally, taken further in memory."""

    number: int
    rules: Rules
    log_length: int
    basis: str  # all that a stored tally takes for granted
    stamp: int | None  # of the stored tally that it began from
    tally: Tally
    position: int
    notes: list[int] = []  # the tags of those that it has used up
    rows: int = 0  # about how many it has read
    is_current: bool = False

    @property
    def percent(self) -> int:
        return min(99, 100 * self.position // self.log_length)


def begin(tx: Tx, campaign_id: str) -> Step:
    """Load the stored tally, or start an empty one where none fits."""
    campaign = load_campaign(tx, campaign_id, lock=False)
    rules = load_rules(tx, campaign)
    basis = f"{FORMAT} {rules.timezone}"
    stored = tx.execute(select(report_tallies).filter_by(campaign=campaign.number)).first()
    stamp = stored.stamp if stored else None
    step = Step(campaign.number, rules, campaign.log_length, basis, stamp, Tally(), position=0)
    if stored and stored.basis == basis:
        step.tally = msgspec.json.decode(stored.tally, type=Tally)
        step.position = stored.position
    return step


def advance(tx: Tx, step: Step, stride: Stride) -> Step:
    """Count some more of the snapshot in which `step` began."""
    counting = Counting(tx, step.number, step.rules.zone, step.tally)
    query = select(report_changes.c.tag, report_changes.c.changes).filter_by(campaign=step.number)
    notes = tx.execute(query.limit(stride.notes)).all()
    last_counted = row_id(step.number, step.position)
    changes = (change for note in notes for change in _decode_changes(note.changes))
    counting.add_changes([change for change in changes if change[0] <= last_counted])
    step.notes = [note.tag for note in notes]
    if len(notes) < stride.notes:
        last = min(step.log_length, step.position + stride.positions)
        counting.add_span(step.position, last)
        step.position = last
        step.is_current = last == step.log_length
    step.rows = counting.rows
    return step


def store(storage: Storage, step: Step) -> None:
    """Store a step, unless another has been stored since it began."""
    row = _row(step.basis, step.position, step.tally)  # encoded with no lock held
    write_chunk(storage, partial(_store, step, row))


def _store(step: Step, row: dict[str, int | str], tx: Tx) -> None:
    if step.stamp is not None:
        change = update(report_tallies).filter_by(campaign=step.number, stamp=step.stamp)
        if not tx.execute(change.values(row)).rowcount:
            return
    elif _has_no_tally(tx, step.number):  # of two that race, one repeats the key, and so runs again
        tx.execute(insert(report_tallies).values(campaign=step.number, **row))
    else:
        return
    if step.notes:
        notes = delete(report_changes).filter_by(campaign=step.number)
        tx.execute(notes.where(report_changes.c.tag.in_(step.notes)))


def _has_no_tally(tx: Tx, number: int) -> bool:
    """False also for a campaign that has been deleted."""
    tally = select(report_tallies.c.campaign).filter_by(campaign=number)
    return bool(tx.column(select(campaigns.c.id).where(campaigns.c.number == number, ~tally.exists())))


def discard(campaign_id: str, tx: Tx) -> None:
    """Throw a tally away. An empty one takes its place, whose stamp turns away the steps that are under way."""
    number = load_campaign(tx, campaign_id, lock=False).number
    tx.execute(delete(report_tallies).filter_by(campaign=number))
    tx.execute(insert(report_tallies).values(campaign=number, **_row("", 0, Tally())))


def _row(basis: str, position: int, tally: Tally) -> dict[str, int | str]:
    return {"stamp": random.getrandbits(62), "basis": basis, "position": position, "tally": json_text(tally)}


def campaigns_behind(tx: Tx) -> list[str]:
    """The ids of the campaigns whose backlog is worth a step, at a few look-ups each."""
    position = select(report_tallies.c.position).where(report_tallies.c.campaign == campaigns.c.number)
    unread = campaigns.c.log_length - func.coalesce(position.scalar_subquery(), 0)
    notes = select(report_changes.c.tag).where(report_changes.c.campaign == campaigns.c.number)
    has_many_notes = notes.offset(BACKLOG_NOTES - 1).limit(1).scalar_subquery().is_not(None)
    tx.plan_lookups()
    return tx.column(select(campaigns.c.id).where((unread >= BACKLOG_ROWS) | has_many_notes))
