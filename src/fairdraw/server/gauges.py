"""The Prometheus page: the server's counts, and gauges that are read when it is asked for."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import Any, get_args

from sqlalchemy import select

from fairdraw.cache.redis import Feature
from fairdraw.drawings.due import find_really_due
from fairdraw.errors import Busy
from fairdraw.server.database_runtime import DatabaseRuntime
from fairdraw.server.worker import Worker
from fairdraw.storage import Tx
from fairdraw.storage.replica import Replicated
from fairdraw.storage.tables import campaigns, code_sets, prizes

READ_WAIT_S = 2

# Each gauge's meaning and labels.
_GAUGES = {
    "database_up": ("Whether the database answers.", "database"),
    "redis_up": ("Whether Redis answered its latest call.",),
    "redis_refused": ("Whether Redis, though up, refused this feature in the last minute.", "feature"),
    "replica_in_use": ("Whether the replica served the latest report.",),
    "events_waiting": ("Events not yet delivered.", "receiver"),
    "events_failed": ("Events that were given up on.", "receiver"),
    "events_oldest_seconds": ("The age of the oldest event that waits.", "receiver"),
    "campaign_draws": ("Draws stored.", "campaign"),
    "prize_given": ("Prizes given.", "campaign", "prize"),
    "prize_remaining": ("Stock left.", "campaign", "prize"),
    "drawing_waiting_seconds": ("How long a drawing has been due.", "campaign", "drawing", "waits_for"),
    "codes_ready": ("Imported or partner codes that are yet to be given.", "code_set"),
}
# A gauge's name, its value, and its labels' values.
GaugeReading = tuple[str, float, *tuple[str, ...]]


async def metrics_page(worker: Worker, *, detailed: bool) -> bytes:
    """Write the page in Prometheus's text format. A detailed one adds events and stock."""
    from prometheus_client import exposition  # see `Metrics`

    parts = [
        _database(runtime, detailed, bool(worker.app.drawings.relays)) for runtime in worker.runtimes.values()
    ]
    found = await asyncio.gather(*parts, _services(worker, detailed))
    families = worker.metrics.families() + _gauges(reading for part in found for reading in part)
    source: Any = SimpleNamespace(collect=lambda: families)
    return exposition.generate_latest(source)


async def _database(runtime: DatabaseRuntime, detailed: bool, has_relays: bool) -> list[GaugeReading]:
    up = False
    details: list[GaugeReading] = []
    with suppress(Busy, TimeoutError):
        async with asyncio.timeout(READ_WAIT_S):
            await runtime.campaigns.recent()
            up = not runtime.storage.suspended
            if detailed:
                details += await runtime.call(runtime.storage.report, _stock)
                details += await runtime.call(runtime.storage.report, partial(_drawings, has_relays))
    return [("database_up", up, runtime.storage.name), *details]


def _drawings(has_relays: bool, tx: Tx) -> list[GaugeReading]:
    waits_for = {"seal": "seal", "draw": "relay" if has_relays else "signature"}
    now_ms, due = find_really_due(tx)
    return [
        (
            "drawing_waiting_seconds",
            (now_ms - each.since_ms) / 1000,
            each.campaign,
            each.drawing,
            waits_for[each.step],
        )
        for each in due
    ]


def _stock(tx: Tx) -> list[GaugeReading]:
    running = (campaigns.c.status != "closed") & campaigns.c.rehearsal.is_(None)
    drawn = select(campaigns.c.draws + campaigns.c.blocked_draws, campaigns.c.id).where(running)
    readings: list[GaugeReading] = [("campaign_draws", count, name) for count, name in tx.execute(drawn)]
    stock = select(campaigns.c.id, *prizes.c["id", "given", "remaining"])
    for campaign, prize, given, remaining in tx.execute(
        stock.where(running, prizes.c.campaign == campaigns.c.number)
    ):
        readings.append(("prize_given", given, campaign, prize))
        if remaining is not None:
            readings.append(("prize_remaining", remaining, campaign, prize))
    ready = select(*code_sets.c["ready", "id"]).where(
        code_sets.c.source != "generated", code_sets.c.voided_ms.is_(None)
    )
    readings += [("codes_ready", count, name) for count, name in tx.execute(ready)]
    return readings


async def _services(worker: Worker, detailed: bool) -> list[GaugeReading]:
    app = worker.app
    readings: list[GaugeReading] = []
    if app.redis:
        readings.append(("redis_up", app.redis.is_up))
        readings += [("redis_refused", bool(app.redis.refusal(name)), name) for name in get_args(Feature)]
    if isinstance(app.storage, Replicated):
        readings.append(("replica_in_use", app.storage.replica_in_use))
    with suppress(Busy, TimeoutError):
        async with asyncio.timeout(READ_WAIT_S):
            backlog = await worker.call(app.events.backlog) if detailed else {}
        for receiver, figures in backlog.items():
            names = ("events_waiting", "events_failed", "events_oldest_seconds")
            readings += [(name, figure, receiver) for name, figure in zip(names, figures, strict=True)]
    return readings


def _gauges(readings: Iterable[GaugeReading]) -> list[Any]:
    from prometheus_client.core import GaugeMetricFamily

    families: dict[str, GaugeMetricFamily] = {}
    for name, value, *labels in readings:
        if name not in families:
            meaning, *label_names = _GAUGES[name]
            families[name] = GaugeMetricFamily(f"fairdraw_{name}", meaning, labels=label_names)
        families[name].add_metric(labels, float(value))
    return list(families.values())
