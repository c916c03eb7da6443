"""What is examined alike in both kinds of database."""

import statistics
import time
from collections.abc import Callable, Iterator

from sqlalchemy import func, select

from fairdraw.campaigns.seeds import Seeds
from fairdraw.errors import SetupError
from fairdraw.operations.doctor.findings import Verdict, graded, level_of
from fairdraw.storage import Storage, Tx
from fairdraw.storage.campaign_database import identity
from fairdraw.storage.schema import LATEST
from fairdraw.storage.tables import campaigns

COMMITS_MAX = 21
COMMITS_MIN = 3
COMMITS_S_MAX = 1.0
COMMIT_MS_WARNING = 10
COMMIT_MS_FAILURE = 100
LOG_AHEAD_MS_MAX = 5_000


def commit_latency(storage: Storage, touch: Callable[[Tx], object], remedy: str) -> Verdict:
    """Time some commits, without their waits for a lock. `touch` must make each sync, and change nothing."""

    def work(tx: Tx) -> float:
        touch(tx)
        return time.perf_counter()

    times_ms: list[float] = []
    deadline = time.monotonic() + COMMITS_S_MAX
    while len(times_ms) < (COMMITS_MAX if time.monotonic() < deadline else COMMITS_MIN):
        began = storage.write(work)
        times_ms.append((time.perf_counter() - began) * 1000)
    median_ms = statistics.median(times_ms)
    return graded(
        "commit",
        level_of(failure=median_ms > COMMIT_MS_FAILURE, warning=median_ms > COMMIT_MS_WARNING),
        f"median {median_ms:,.1f} ms, slowest {max(times_ms):,.1f} ms, of {len(times_ms)} commits",
        f"every answer waits for a commit; {remedy}",
        round(median_ms, 2),
    )


def contents(storage: Storage, seeds: Seeds) -> Iterator[Verdict]:
    """Examine the schema, the secret and the logs' times. Raises if fairdraw would refuse the database."""
    revision = storage.read(Tx.stored_revision)
    if revision is None:
        if storage.backend.name == "postgresql":
            storage.read(lambda tx: tx.backend.prepare(tx.connection))  # there it only looks
        yield Verdict(
            "schema",
            "warning",
            "it has no tables yet",
            "if this is the right URL, `fairdraw check` makes them",
        )
        return
    if revision != LATEST:
        yield Verdict(
            "schema",
            "warning",
            f"revision {revision}, from an older fairdraw",
            "back it up, then run `fairdraw migrate`; a server or the first write would do that too",
        )
        return
    if (own := storage.read(identity)) and own.id != storage.name:
        raise SetupError(f"it is the database {own.id!r}; correct its URL")
    yield Verdict("schema", "ok", f"revision {revision}")
    try:
        if storage.read(seeds.check):
            yield Verdict("secret", "ok", "FAIRDRAW_SECRET opens the seeds")
    except SetupError as error:
        yield failure_of("secret", error)
    if (ahead_ms := storage.read(_log_ahead_ms)) > LOG_AHEAD_MS_MAX:
        yield Verdict(
            "log_time",
            "failure",
            f"a campaign's log is {ahead_ms // 1000:,} s ahead of the database's clock, so its time stands still",
            "set that machine's clock right; if it is, wait that long or start a new campaign",
            ahead_ms,
        )


def failure_of(check: str, error: Exception, remedy: str | None = None) -> Verdict:
    """Make a verdict of an error that reads `cause; remedy`."""
    cause, _, own_remedy = str(error).rpartition("; ")
    return Verdict(check, "failure", cause or str(error), remedy or own_remedy)


def _log_ahead_ms(tx: Tx) -> int:
    latest = select(func.max(campaigns.c.log_ms)).where(campaigns.c.status != "closed")
    return tx.number(latest) - tx.now_ms()
