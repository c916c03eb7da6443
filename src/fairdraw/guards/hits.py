"""Which devices and address ranges stopped a player, since a draw itself keeps neither."""

import threading
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import partial
from typing import Any

from msgspec import Struct
from sqlalchemy import select

from fairdraw.guards.blocks import Block, block_of, blocked_among
from fairdraw.guards.suspects import KEPT_MAX, KEPT_MS, Suspect, suspect_of
from fairdraw.guards.windows import RequestFacts
from fairdraw.storage import BatchChange, Storage, Tx, pruning
from fairdraw.storage.tables import blocks, guard_hits, suspects
from fairdraw.values.times import from_ms

PENDING_MAX = 2_000

_Hit = tuple[str, str, str]  # a user_id, a subject and a campaign

_STORE = BatchChange.insert(
    "guard_hits",
    "ON CONFLICT (user_id, subject, campaign) DO UPDATE SET last_ms = excluded.last_ms",
    user_id="text",
    subject="text",
    campaign="text",
    last_ms="int",
)


class Hit(Struct, frozen=True):
    kind: str  # device or ip
    value: str
    campaign: str
    last_seen: datetime
    block: Block | None  # while it is in force
    verdict: Suspect | None  # until it is cleared


class Hits:
    """Gathers hits in memory and stores them in the background. A request that no guard doubts never comes here."""

    def __init__(self) -> None:
        self._pending: dict[_Hit, bool] = {}  # whether it is a verdict, and so needs no confirming
        self._lock = threading.Lock()

    def note(self, facts: RequestFacts, subjects: Iterable[str], *, judged: bool = False) -> None:
        """Note subjects that were judged to be bots, or else that may be on the blocklist."""
        with self._lock:
            for subject in subjects:
                if len(self._pending) < PENDING_MAX and not subject.startswith("account:"):
                    hit = (facts.user_id, subject, facts.policy.campaign_id)
                    self._pending[hit] = judged or self._pending.get(hit, False)

    def flush(self, storage: Storage) -> None:
        with self._lock:
            pending, self._pending = self._pending, {}
        if not pending:
            return
        blocked = storage.read(lambda tx: blocked_among(tx, {subject for _, subject, _ in pending}))
        # In one order, so that two servers cannot deadlock.
        if hits := sorted(hit for hit, judged in pending.items() if judged or hit[1] in blocked):
            storage.write(partial(_store, hits))


def _store(hits: list[_Hit], tx: Tx) -> None:
    now_ms = tx.now_ms()
    _STORE.each(tx, [(*hit, now_ms) for hit in hits])


def hits_of(tx: Tx, rows: Sequence[Any]) -> list[Hit]:
    """Show whole rows of `guard_hits`, each with what stands against its subject now."""
    subjects = {row.subject for row in rows}
    in_force = tx.execute(select(blocks).where(blocks.c.subject.in_(blocked_among(tx, subjects))))
    blocked = {row.subject: block_of(row) for row in in_force}
    judged = tx.execute(select(suspects).where(suspects.c.subject.in_(subjects)))
    verdicts = {(row.subject, row.campaign): suspect_of(row) for row in judged}
    hits = []
    for row in rows:
        kind, _, value = row.subject.partition(":")
        verdict = verdicts.get((row.subject, row.campaign))
        hits.append(Hit(kind, value, row.campaign, from_ms(row.last_ms), blocked.get(row.subject), verdict))
    return hits


def prune(tx: Tx) -> bool:
    """Forget one chunk of the oldest, as of verdicts, and say whether more may be left."""
    last_ms = guard_hits.c.last_ms
    surplus_ms = tx.number(select(last_ms).order_by(last_ms.desc()).offset(KEPT_MAX).limit(1))
    more = pruning.delete_chunk(tx, last_ms, last_ms <= surplus_ms)
    return pruning.prune_by_age(tx, last_ms, KEPT_MS) or more
