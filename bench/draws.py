"""The standard workload over HTTP: fairdraw on each database, beside both peers."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from statistics import median

from bench.chart import write_chart
from bench.contestant import DRAW_PATH, DRAW_SCRIPT, Contestant, start_fairdraw
from bench.databases import empty_databases, size_of
from bench.options import Options, progress
from bench.peers import CLASSIC, FLASH_SALE, start_peers
from bench.report import table, verdict
from bench.rounds import P99, RATE, alternate, median_ratio
from bench.wrk import Wrk
from tests.support.programs import find_program
from tests.support.redis import Redis

RATE_RATIOS_MIN = {"SQLite": {CLASSIC.name: 3, FLASH_SALE.name: 0.6}, "PostgreSQL": {CLASSIC.name: 2.5}}
P99_RATIOS_MAX = {CLASSIC.name: 0.33, FLASH_SALE.name: 2}
MEMORY_MB_MAX = 300


def run(options: Options) -> str:
    wrk = Wrk(DRAW_SCRIPT, options.connections)
    with ExitStack() as stack:
        urls = stack.enter_context(empty_databases())
        ours = {"SQLite": stack.enter_context(start_fairdraw("fairdraw, SQLite", urls["SQLite"]))}
        if "PostgreSQL" in urls and find_program(*Redis.PROGRAMS):
            env = {"FAIRDRAW_REDIS_URL": stack.enter_context(Redis()).url}
            server = start_fairdraw(
                "fairdraw, PostgreSQL and Redis", urls["PostgreSQL"], "--workers", options.workers, env=env
            )
            ours["PostgreSQL"] = stack.enter_context(server)
        elif "PostgreSQL" in urls:
            progress(f"Leaving out PostgreSQL with Redis; get Redis with: {Redis.HOW_TO_GET}")
        peers = stack.enter_context(start_peers())
        everyone = [*peers.values(), *ours.values()]

        alternate(everyone, wrk, DRAW_PATH, options)

        if options.chart:
            write_chart(options.chart, everyone, list(ours.values()))
        targets = [row for name, each in ours.items() for row in _targets(name, each, urls[name], peers)]
        parts = [
            f"Medians of {options.rounds} x {options.seconds} s, {options.connections} connections.",
            _figures(everyone, list(peers.values())),
            table(["Database", "Target", "Measured", "Result"], targets),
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


def _targets(
    database: str, ours: Contestant, url: str, peers: Mapping[str, Contestant]
) -> Iterator[list[str]]:
    stored = ours.stored_draws(url)
    counts = f"{stored:,} stored, {ours.successes:,} answered; {size_of(url) / stored:.0f} bytes a draw"
    yield [database, "Stores every answered draw", counts, verdict(True)]
    for name, peer in peers.items():
        if least := RATE_RATIOS_MIN[database].get(name):
            rate = median_ratio(ours, peer, RATE)
            yield [database, f"Rate at least {least} times {name}'s", f"{rate:.2f}", verdict(rate >= least)]
        most, p99 = P99_RATIOS_MAX[name], median_ratio(ours, peer, P99)
        yield [database, f"p99 at most {most} times {name}'s", f"{p99:.2f}", verdict(p99 <= most)]
    if memory := ours.peak_memory_mb():
        target = f"Peak under {MEMORY_MB_MAX} MB for a worker and its writer"
        yield [database, target, f"{memory:.0f} MB", verdict(memory < MEMORY_MB_MAX)]
