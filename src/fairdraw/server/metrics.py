"""What a server counts for Prometheus. It is updated for each batch, never for each draw."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any

from fairdraw.server.batcher import BATCH_MAX, BatchObserver
from fairdraw.server.live_statistics import Counts

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
SIZES = (1, 3, 10, 30, 100, 300, BATCH_MAX)

_SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"


@contextmanager
def shared_by_workers(workers: int) -> Iterator[None]:
    """Let several workers add up their counts, through files that start empty with each server."""
    os.environ.pop(_SHARED_FOLDER, None)
    if workers == 1:
        yield
        return
    with TemporaryDirectory(prefix="fairdraw-metrics-", ignore_cleanup_errors=True) as folder:
        os.environ[_SHARED_FOLDER] = folder
        yield


class Metrics:
    """One process's counters and histograms."""

    def __init__(self) -> None:
        # The library chooses between its modes when it is imported, which must follow `shared_by_workers`.
        from prometheus_client import CollectorRegistry, Counter, Histogram, multiprocess

        own = CollectorRegistry()
        self._source: Any = own
        if _SHARED_FOLDER in os.environ:
            self._source = multiprocess.MultiProcessCollector(None)  # type: ignore[no-untyped-call]

        def histogram(name: str, meaning: str, buckets: Iterable[float]) -> Histogram:
            return Histogram(f"fairdraw_{name}", meaning, ["database"], buckets=list(buckets), registry=own)

        self._draws = Counter(
            "fairdraw_draw_requests", "Draw requests, by outcome or refusal.", ["outcome"], registry=own
        )
        self._refusals = Counter(
            "fairdraw_refusals",
            "Refusals of draws, grants, issues and redemptions.",
            ["reason"],
            registry=own,
        )
        self._batches = (
            histogram("batch_size", "Requests in one batch.", SIZES),
            histogram("queue_wait_seconds", "How long a batch's first request queued.", SECONDS),
            histogram("batch_seconds", "How long a batch took, with its commit.", SECONDS),
        )
        # A series that begins above zero hides its first rise from an alert.
        for outcome in ("won", "lost", "busy"):
            self._draws.labels(outcome)
        for reason in ("busy", "internal_error"):
            self._refusals.labels(reason)

    def batch_observer(self, database: str) -> BatchObserver:
        size, wait, duration = (each.labels(database) for each in self._batches)

        def observe(requests: int, waited_s: float, took_s: float) -> None:
            size.observe(requests)
            wait.observe(waited_s)
            duration.observe(took_s)

        return observe

    def count_draws(self, counted: Iterable[Counts]) -> None:
        for counts in counted:
            for outcome, count in counts.outcomes.items():
                self._draws.labels(outcome).inc(count)

    def count_refusal(self, reason: str) -> None:
        self._refusals.labels(reason).inc()

    def families(self) -> list[Any]:
        found = list(self._source.collect())
        for family in found:
            family.samples = [sample for sample in family.samples if not sample.name.endswith("_created")]
        return found
