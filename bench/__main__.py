"""`python -m bench [SUITE...]`: Markdown on stdout, progress on stderr."""

import argparse
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from bench import (
    audit,
    beside,
    campaign_reports,
    ceilings,
    console,
    day,
    drawings,
    draws,
    flood,
    generate,
    guard_memory,
    guards,
    long_player,
    redemptions,
    scale,
    soak,
    ten_million,
    traffic,
    workbooks,
)
from bench.options import BenchError, Options, progress
from bench.report import machine

SUITES: dict[str, Callable[[Options], str]] = {
    "draws": draws.run,
    "ceilings": ceilings.run,
    "full": scale.run_full,
    "campaigns": scale.run_campaigns,
    "beside": beside.run,
    "soak": soak.run,
    "day": day.run_by_key,
    "day-visits": day.run_visits,
    "long-player": long_player.run,
    "generate": generate.run,
    "ten-million": ten_million.run,
    "workbooks": workbooks.run,
    "redemptions": redemptions.run,
    "guards": guards.run,
    "flood": flood.run,
    "guard-memory": guard_memory.run,
    "traffic": traffic.run,
    "audit": audit.run,
    "drawing": drawings.run_large,
    "drawing-rate": drawings.run_rate,
    "console": console.run,
    "reports": campaign_reports.run,
}


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def parse_arguments() -> tuple[list[str], Options]:
    parser = argparse.ArgumentParser(prog="python -m bench", description="Measure fairdraw on this machine.")
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: all)")
    add("--seconds", type=positive, default=10, help="length of a round (default: %(default)s)")
    add("--rounds", type=positive, default=3, help="rounds per contestant (default: %(default)s)")
    add("--connections", type=positive, default=441, help="wrk's connections (default: %(default)s)")
    add("--workers", type=positive, default=1, help="fairdraw's workers on PostgreSQL (default: %(default)s)")
    add(
        "--warm-up",
        type=positive,
        dest="warm_up_s",
        metavar="SECONDS",
        help="default: 20 for the JVM, else 3",
    )
    add(
        "--without",
        action="append",
        default=[],
        choices=draws.OPTIONAL,
        help="leave a contestant out of draws; may be repeated",
    )
    add("--codes", type=positive, default=1_000_000, help="codes per round or step (default: %(default)s)")
    add("--millions", type=positive, default=10, help="steps of ten-million (default: %(default)s)")
    add("--postgresql", action="store_true", help="run ten-million on PostgreSQL too")
    add("--blocks", type=positive, default=1_000_000, help="blocklist of guards (default: %(default)s)")
    add("--flood-connections", type=positive, default=5_000, help="of flood (default: %(default)s)")
    add("--visitors", type=positive, default=10_000_000, help="of guard-memory (default: %(default)s)")
    add("--players", type=positive, default=1_000_000, help="of audit, drawing, days (default: %(default)s)")
    add("--tickets", type=positive, default=10_000_000, help="of drawing (default: %(default)s)")
    add("--per-minute", type=positive, default=190_000, help="requests of a day (default: %(default)s)")
    add(
        "--reads-on-top",
        action="store_true",
        help="in day-visits, --per-minute counts only draws and redemptions",
    )
    add("--stored", type=positive, default=10_000_000, help="draws of full, reports (default: %(default)s)")
    add("--campaigns", type=positive, default=100, help="of campaigns (default: %(default)s)")
    add("--minutes", type=positive, default=10, help="of soak (default: %(default)s)")
    add("--chart", type=Path, metavar="FILE", help="write the result of draws as SVG")
    arguments = vars(parser.parse_args())
    suites = arguments.pop("suites") or list(SUITES)
    for suite in suites:
        if suite not in SUITES:
            parser.error(f"there is no suite {suite!r}; choose from {', '.join(SUITES)}")
    return suites, Options(**arguments)


def main() -> int:
    suites, options = parse_arguments()
    # Unwind as on Ctrl-C, so that no server outlives the run.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.default_int_handler)
    print(machine(), flush=True)
    status = 0
    for suite in suites:
        try:
            print(f"\n## {suite}\n\n{SUITES[suite](options)}", flush=True)
        except BenchError as error:
            progress(f"{suite}: {error}")
            status = 1
        except KeyboardInterrupt:
            return 130
    return status


if __name__ == "__main__":
    sys.exit(main())
