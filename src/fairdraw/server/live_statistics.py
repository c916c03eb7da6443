"""How draw requests fare, second by second, gathered from all servers for the live view."""

import secrets
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from datetime import datetime

import msgspec
from msgspec import Struct
from sqlalchemy import select

from fairdraw.storage import BatchChange, Tx, pruning
from fairdraw.storage.tables import pulses
from fairdraw.values.times import from_ms

BEAT_MS = 2_000
SHOWN_MS = 300_000
KEPT_MS = 900_000
# Each is a quarter above the last, from 1 ms to 28 s, so a percentile is right to within that.
LATENCY_EDGES_MS = [1.25**step for step in range(47)]


class Beat(Struct, array_like=True):
    outcomes: dict[str, int] = {}  # `won`, `lost`, or a refusal's reason; a retry counts again
    latencies: dict[int, int] = {}  # by the index of an edge


class Sample(Struct, frozen=True):
    at: datetime
    answers_per_s: float
    wins_per_s: float
    refusals: dict[str, int]
    p50_ms: float | None
    p99_ms: float | None


_STORE = BatchChange.insert("pulses", campaign="text", at_ms="int", writer="text", beat="text")


class LiveStatistics:
    """One process's counts. `note` and `take` belong to the event loop."""

    def __init__(self) -> None:
        self._beats: dict[str, Beat] = {}

    def note(self, campaign_id: str, outcome: str, latency_ms: float) -> None:
        beat = self._beats.get(campaign_id) or self._beats.setdefault(campaign_id, Beat())
        beat.outcomes[outcome] = beat.outcomes.get(outcome, 0) + 1
        if outcome == "lost" or outcome == "won":
            edge = bisect_left(LATENCY_EDGES_MS, latency_ms)
            beat.latencies[edge] = beat.latencies.get(edge, 0) + 1

    def take(self) -> dict[str, Beat]:
        beats, self._beats = self._beats, {}
        return beats


def commit_beats(tx: Tx, batch: Sequence[dict[str, Beat]]) -> list[None]:
    """It takes its turn with the draws, since a second writer would make them wait for SQLite's lock."""
    at_ms = (tx.now_ms() + BEAT_MS // 2) // BEAT_MS * BEAT_MS
    beats = [each for beats in batch for each in beats.items()]
    _STORE(
        tx, [(name, at_ms, secrets.token_hex(6), msgspec.json.encode(beat).decode()) for name, beat in beats]
    )
    return [None] * len(batch)


def read_pulse(tx: Tx, campaign_id: str) -> list[Sample]:
    """The last five minutes, oldest first, with no gaps. The beat that servers are still storing is left out."""
    end_ms = (tx.now_ms() - BEAT_MS // 2) // BEAT_MS * BEAT_MS
    totals: dict[int, tuple[Counter[str], Counter[int]]] = {
        at_ms: (Counter(), Counter()) for at_ms in range(end_ms - SHOWN_MS + BEAT_MS, end_ms + 1, BEAT_MS)
    }
    recent = select(pulses.c.at_ms, pulses.c.beat).where(
        pulses.c.campaign == campaign_id, pulses.c.at_ms.between(min(totals), end_ms)
    )
    for at_ms, text in tx.execute(recent):
        beat = msgspec.json.decode(text, type=Beat)
        totals[at_ms][0].update(beat.outcomes)
        totals[at_ms][1].update(beat.latencies)
    return [
        Sample(
            at=from_ms(at_ms),
            answers_per_s=(outcomes["won"] + outcomes["lost"]) * 1000 / BEAT_MS,
            wins_per_s=outcomes["won"] * 1000 / BEAT_MS,
            refusals={reason: count for reason, count in outcomes.items() if reason not in ("won", "lost")},
            p50_ms=_percentile(latencies, 0.5),
            p99_ms=_percentile(latencies, 0.99),
        )
        for at_ms, (outcomes, latencies) in totals.items()
    ]


def _percentile(latencies: Counter[int], share: float) -> float | None:
    rank = latencies.total() * share
    for edge in sorted(latencies):
        rank -= latencies[edge]
        if rank <= 0:
            return round(LATENCY_EDGES_MS[min(edge, len(LATENCY_EDGES_MS) - 1)], 1)
    return None


def prune(tx: Tx) -> bool:
    """Forget one chunk of beats that are old, or from a clock that was ahead; say whether more may be left."""
    at_ms = pulses.c.at_ms
    unseen = (at_ms < pruning.cutoff_ms(tx, KEPT_MS)) | (at_ms > tx.now_ms() + KEPT_MS)
    return pruning.delete_chunk(tx, at_ms, unseen)
