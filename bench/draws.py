"""The standard workload over HTTP: fairdraw on each database, beside both peers."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from operator import attrgetter
from pathlib import Path
from statistics import median

import httpx

from bench.contestant import Contestant, create_key, start_fairdraw
from bench.databases import empty_databases
from bench.options import BenchError, Options
from bench.peers import CLASSIC, start_peers
from bench.report import table, verdict
from bench.rounds import alternate, median_ratio
from bench.wrk import Wrk

RATE_RATIO_MIN = 2.5
P99_RATIO_MAX = 1 / 3
MEMORY_MB_MAX = 200
RATE, P99 = attrgetter("rate"), attrgetter("p99_ms")


def run(options: Options) -> str:
    wrk = Wrk(Path(__file__).with_name("draw.lua"), options.connections)
    with ExitStack() as stack:
        ours: list[tuple[Contestant, str]] = []
        for database, url in stack.enter_context(empty_databases()).items():
            workers = 1 if database == "SQLite" else options.workers
            name = f"fairdraw, {database}, {workers} worker{'s' if workers > 1 else ''}"
            ours.append((stack.enter_context(start_fairdraw(name, url, "--workers", workers)), url))
        peers = stack.enter_context(start_peers())
        everyone = [*peers.values(), *(contestant for contestant, _ in ours)]

        alternate(everyone, wrk, "/v1/campaigns/bench/draws", options)

        targets = [
            row for contestant, url in ours for row in _targets(contestant, url, peers.get(CLASSIC.name))
        ]
        parts = [
            f"Medians of {options.rounds} x {options.seconds} s, {options.connections} connections.",
            _figures(everyone, list(peers.values())),
            table(["Server", "Target", "Measured", "Result"], targets),
        ]
        if peers:
            parts.append("The peers are small reconstructions of well-known designs, not anyone's product.")
        return "\n\n".join(parts)


def _figures(everyone: Sequence[Contestant], peers: Sequence[Contestant]) -> str:
    header = ["Server", "Draws/s", "Range", "p99, ms", "Refused", "Socket errors"]
    rows = []
    for contestant in everyone:
        loads = contestant.rounds
        rates = [load.rate for load in loads]
        rows.append(
            [
                contestant.name,
                f"{median(rates):,.0f}",
                f"{min(rates):,.0f}-{max(rates):,.0f}",
                f"{median(load.p99_ms for load in loads):,.0f}",
                f"{sum(load.refusals for load in loads) / sum(load.answers for load in loads):.1%}",
                f"{sum(load.socket_errors for load in loads):,}",
                *(f"{median_ratio(contestant, peer, RATE):.2f}" for peer in peers),
            ]
        )
    return table([*header, *(f"Rate / {peer.name}" for peer in peers)], rows)


def _targets(contestant: Contestant, database_url: str, classic: Contestant | None) -> Iterator[list[str]]:
    name = contestant.name
    stored, answered = _stored_draws(contestant, database_url), contestant.successes
    if stored < answered:
        raise BenchError(f"{name} answered {answered:,} draws with 200, but stored only {stored:,}")
    yield [name, "Stores every answered draw", f"{stored:,} stored, {answered:,} answered", verdict(True)]
    if classic:
        rate, p99 = median_ratio(contestant, classic, RATE), median_ratio(contestant, classic, P99)
        yield [
            name,
            f"Rate at least {RATE_RATIO_MIN} times classic's",
            f"{rate:.2f}",
            verdict(rate >= RATE_RATIO_MIN),
        ]
        yield [
            name,
            f"p99 under {P99_RATIO_MAX:.2f} of classic's",
            f"{p99:.2f}",
            verdict(p99 < P99_RATIO_MAX),
        ]
    if memory := contestant.peak_memory_mb():
        target = f"Peak under {MEMORY_MB_MAX} MB resident per worker"
        yield [name, target, f"{memory:.0f} MB", verdict(memory < MEMORY_MB_MAX)]


def _stored_draws(contestant: Contestant, database_url: str) -> int:
    response = httpx.get(
        f"{contestant.url}/v1/campaigns/bench",
        headers={"Authorization": f"Bearer {create_key(database_url, 'admin')}"},
        timeout=60,
        trust_env=False,
    )
    return int(response.raise_for_status().json()["draws"])
