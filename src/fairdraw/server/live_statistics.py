"""How draw requests fare, interval by interval, gathered from all servers for the live view."""

import secrets
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from itertools import dropwhile
from statistics import fmean

import msgspec
from msgspec import Struct
from sqlalchemy import select

from fairdraw.storage import BatchChange, Tx, pruning
from fairdraw.storage.tables import pulses
from fairdraw.values.text import json_text
from fairdraw.values.times import from_ms

INTERVAL_MS = 2_000
SHOWN_MS = 300_000
KEPT_MS = 900_000
LATEST_SAMPLES = 3
SUSTAINED_SAMPLES = 15
QUIET_SHARE = 0.25  # of the present rate
# Each is a quarter above the last, from 1 ms to 28 s, so a percentile is right to within that.
LATENCY_EDGES_MS = [1.25**step for step in range(47)]


class Counts(Struct, array_like=True):
    """One process's counts for one campaign in one interval."""

    outcomes: dict[str, int] = {}  # `won`, `lost`, or a refusal's reason; a retry counts again
    latencies: dict[int, int] = {}  # by the index of an edge


class IntervalSample(Struct, frozen=True):
    at: datetime
    answers_per_s: float
    wins_per_s: float
    refusals: dict[str, int]
    p50_ms: float | None
    p99_ms: float | None


class Summary(Struct, frozen=True):
    answers_per_s: float
    sustained_per_s: float  # over a longer time, for the sell-out estimate
    has_stopped: bool  # there were draws, but none in that time
    p99_ms: float | None
    refusals: list[tuple[str, int]]  # commonest first


_STORE = BatchChange.insert("pulses", campaign="text", at_ms="int", writer="text", beat="text")


class LiveStatistics:
    """One process's counts. `note` and `take` belong to the event loop."""

    def __init__(self) -> None:
        self._counts: dict[str, Counts] = {}

    def note(self, campaign_id: str, outcome: str, latency_ms: float, count: int = 1) -> None:
        counts = self._counts.get(campaign_id)
        if counts is None:
            counts = self._counts[campaign_id] = Counts()
        counts.outcomes[outcome] = counts.outcomes.get(outcome, 0) + count
        if outcome == "lost" or outcome == "won":
            edge = bisect_left(LATENCY_EDGES_MS, latency_ms)
            counts.latencies[edge] = counts.latencies.get(edge, 0) + count

    def take(self) -> dict[str, Counts]:
        """Return the counts by campaign, and start again from none."""
        taken = self._counts
        self._counts = {}
        return taken


def commit_counts(tx: Tx, batch: Sequence[dict[str, Counts]]) -> list[None]:
    """Store counts. They queue with the draws, since a second writer would make those wait for SQLite's lock."""
    at_ms = (tx.now_ms() + INTERVAL_MS // 2) // INTERVAL_MS * INTERVAL_MS  # the nearest interval's end
    rows = [
        (campaign_id, at_ms, secrets.token_hex(6), json_text(counts))
        for by_campaign in batch
        for campaign_id, counts in by_campaign.items()
    ]
    _STORE(tx, rows)
    return [None] * len(batch)


def read_samples(tx: Tx, campaign_id: str) -> list[IntervalSample]:
    """Return the last five minutes, oldest first and with no gaps, but for the interval still being stored."""
    end_ms = (tx.now_ms() - INTERVAL_MS // 2) // INTERVAL_MS * INTERVAL_MS
    times = range(end_ms - SHOWN_MS + INTERVAL_MS, end_ms + 1, INTERVAL_MS)
    outcomes: dict[int, Counter[str]] = {at_ms: Counter() for at_ms in times}
    latencies: dict[int, Counter[int]] = {at_ms: Counter() for at_ms in times}
    recent = select(pulses.c.at_ms, pulses.c.beat).where(
        pulses.c.campaign == campaign_id, pulses.c.at_ms.between(times[0], end_ms)
    )
    for at_ms, text in tx.execute(recent):
        counts = msgspec.json.decode(text, type=Counts)
        outcomes[at_ms].update(counts.outcomes)
        latencies[at_ms].update(counts.latencies)
    return [_sample(at_ms, outcomes[at_ms], latencies[at_ms]) for at_ms in times]


def _sample(at_ms: int, outcomes: Counter[str], latencies: Counter[int]) -> IntervalSample:
    return IntervalSample(
        at=from_ms(at_ms),
        answers_per_s=(outcomes["won"] + outcomes["lost"]) * 1000 / INTERVAL_MS,
        wins_per_s=outcomes["won"] * 1000 / INTERVAL_MS,
        refusals={reason: count for reason, count in outcomes.items() if reason not in ("won", "lost")},
        p50_ms=_percentile(latencies, 0.5),
        p99_ms=_percentile(latencies, 0.99),
    )


def summarize(samples: Sequence[IntervalSample]) -> Summary:
    """Reduce samples to the live view's headline figures."""
    refusals: Counter[str] = Counter()
    for sample in samples:
        refusals.update(sample.refusals)
    latest = samples[-LATEST_SAMPLES:]
    present_per_s = fmean(sample.answers_per_s for sample in latest)
    # The quiet before a rush, test draws and all, would make its stock seem to last.
    quiet_per_s = present_per_s * QUIET_SHARE
    busy = list(dropwhile(lambda sample: sample.answers_per_s <= quiet_per_s, samples[-SUSTAINED_SAMPLES:]))
    return Summary(
        answers_per_s=present_per_s,
        sustained_per_s=sum(sample.answers_per_s for sample in busy) / max(len(busy), LATEST_SAMPLES),
        has_stopped=not busy and any(sample.answers_per_s for sample in samples),
        p99_ms=max((sample.p99_ms for sample in latest if sample.p99_ms), default=None),
        refusals=refusals.most_common(),
    )


def _percentile(latencies: Counter[int], share: float) -> float | None:
    rank = latencies.total() * share
    for edge in sorted(latencies):
        rank -= latencies[edge]
        if rank <= 0:
            return round(LATENCY_EDGES_MS[min(edge, len(LATENCY_EDGES_MS) - 1)], 1)
    return None


def prune(tx: Tx) -> bool:
    """Forget one chunk of counts that are old, or from a clock that was ahead; say whether more may be left."""
    at_ms = pulses.c.at_ms
    unseen = (at_ms < pruning.cutoff_ms(tx, KEPT_MS)) | (at_ms > tx.now_ms() + KEPT_MS)
    return pruning.delete_chunk(tx, at_ms, unseen)
