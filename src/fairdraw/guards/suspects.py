"""Bot verdicts, kept for operators. Enough of them add a timed block."""

import threading
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from sqlalchemy import select

from fairdraw.errors import InvalidRequest
from fairdraw.guards.blocks import NewBlock, blocked_among, next_revisions, store_blocks
from fairdraw.guards.bots import EVIDENCE_MS, BotSign
from fairdraw.guards.windows import RequestFacts
from fairdraw.storage import BatchChange, BatchQuery, Storage, Tx, pruning
from fairdraw.storage.paging import newest_first
from fairdraw.storage.tables import blocks, suspects
from fairdraw.values.text import json_text
from fairdraw.values.times import from_ms

VERDICTS_TO_BLOCK = 10
PENDING_MAX = 500
KEPT_MAX = 100_000
KEPT_MS = 30 * 86_400_000
PAGE_SIZE = 200


class Suspect(Struct, frozen=True):
    kind: str
    value: str
    campaign: str
    verdicts: int
    reasons: dict[str, str]  # the latest for each signal
    enforced: bool
    last_seen: datetime


class SuspectPage(Struct, frozen=True):
    suspects: list[Suspect]  # latest first
    next_before: int | None


class _Pending(Struct):
    first_ms: int
    enforced: bool
    block_minutes: int
    verdicts: int = 0
    reasons: dict[str, str] = {}


class _Stored(NamedTuple):
    subject: str
    campaign: str
    verdicts: int = 0
    strikes: int = 0  # the verdicts that count towards a block
    last_ms: int = 0
    reasons: str = "{}"


_FIND = BatchQuery(
    _Stored,
    """SELECT @ITEM(s.subject, s.campaign, s.verdicts, s.strikes, s.last_ms, s.reasons) AS item
       FROM @ROWS CROSS JOIN suspects s WHERE s.subject = r.subject AND s.campaign = r.campaign""",
    subject="text",
    campaign="text",
)
_STORE = BatchChange.insert(
    "suspects",
    """ON CONFLICT (subject, campaign) DO UPDATE SET revision = excluded.revision, verdicts = excluded.verdicts,
       strikes = excluded.strikes, last_ms = excluded.last_ms, enforced = excluded.enforced,
       reasons = excluded.reasons""",
    subject="text",
    campaign="text",
    revision="int",
    verdicts="int",
    strikes="int",
    last_ms="int",
    enforced="int",
    reasons="text",
)


class Verdicts:
    """Gathers verdicts in memory and stores them in the background, so a flood of bots costs few writes."""

    def __init__(self) -> None:
        self._pending: dict[tuple[str, str], _Pending] = {}
        self._lock = threading.Lock()

    def note(self, facts: RequestFacts, signs: list[BotSign]) -> None:
        rules = facts.policy.rules
        with self._lock:
            for kind, name in {(sign.kind, sign.name) for sign in signs}:
                key = (f"{kind}:{name}", facts.policy.campaign_id)
                if key in self._pending or len(self._pending) < PENDING_MAX:
                    fresh = _Pending(facts.at_ms, rules.bots == "enforce", rules.block_minutes)
                    pending = self._pending.setdefault(key, fresh)
                    pending.verdicts += 1
                    pending.reasons.update((each.signal, each.reason) for each in signs if each.kind == kind)

    def flush(self, storage: Storage) -> None:
        with self._lock:
            pending, self._pending = self._pending, {}
        if pending:
            storage.write(partial(_store, pending))


def _store(pending: dict[tuple[str, str], _Pending], tx: Tx) -> None:
    revisions = next_revisions(tx, len(pending))  # its lock also orders servers that add to one count
    stored = {(row.subject, row.campaign): row for row in _FIND(tx, list(pending))}
    subjects = {subject for subject, _ in pending}
    blocked = blocked_among(tx, subjects)
    lifts = select(blocks.c.subject, blocks.c.lifted_ms).where(blocks.c.subject.in_(subjects))
    lifted = {row.subject: row.lifted_ms for row in tx.execute(lifts)}
    now_ms = tx.now_ms()
    rows = []
    new_blocks = []
    for (key, new), revision in zip(pending.items(), revisions, strict=True):
        subject, campaign = key
        if new.first_ms <= (lifted.get(subject) or 0):
            continue
        old = stored.get(key) or _Stored(subject, campaign)
        reasons = msgspec.json.decode(old.reasons) | new.reasons
        strikes = 0
        if new.enforced and subject not in blocked:
            strikes = new.verdicts
            if abs(now_ms - old.last_ms) < EVIDENCE_MS:
                strikes += old.strikes
        if strikes >= VERDICTS_TO_BLOCK and new.block_minutes:
            why = "; ".join(new.reasons.values())
            new_blocks.append(NewBlock(subject, why, now_ms + new.block_minutes * 60_000, automatic=True))
            strikes = 0
        text = json_text(reasons)
        rows.append((*key, revision, old.verdicts + new.verdicts, strikes, now_ms, int(new.enforced), text))
    _STORE.each(tx, rows)
    if new_blocks:
        store_blocks(tx, new_blocks)


def list_suspects(tx: Tx, before: int | None) -> SuspectPage:
    if before is not None and not 0 <= before < 2**62:
        raise InvalidRequest("before must be the next_before of an earlier page")
    rows, next_before = newest_first(tx, select(suspects), suspects.c.revision, before, PAGE_SIZE)
    return SuspectPage(list(map(suspect_of, rows)), next_before)


def suspect_of(row: Any) -> Suspect:
    kind, _, value = row.subject.partition(":")
    reasons = msgspec.json.decode(row.reasons)
    return Suspect(kind, value, row.campaign, row.verdicts, reasons, bool(row.enforced), from_ms(row.last_ms))


def prune(tx: Tx) -> bool:
    """Forget one chunk of the oldest, and say whether more may be left."""
    by_age = select(suspects.c.revision).order_by(suspects.c.revision.desc())
    surplus = tx.number(by_age.offset(KEPT_MAX).limit(1))
    more = pruning.delete_chunk(tx, suspects.c.revision, suspects.c.revision <= surplus)
    return pruning.prune_by_age(tx, suspects.c.last_ms, KEPT_MS) or more
