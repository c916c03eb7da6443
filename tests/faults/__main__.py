"""`make faults`: prints a table, and exits non-zero if a promise was broken or service came back late."""

import argparse
import json
import signal
import sys
from contextlib import ExitStack
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import IO

import pytest

from tests.faults.cluster import SABOTAGES, Cluster
from tests.faults.injections import FAULTS
from tests.faults.trial import Plan, Result, run_trial
from tests.support.disk import NoSmallDisk

BACK_AFTER_S_MAX = 5
SECONDS_MAX = 20
CLIENTS_MAX = 64
COLUMNS = ("Draws", "Redemptions", "Events", "Retried", "Longest gap", "Back after", "Result")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make faults ARGS=", description=__doc__)
    add = parser.add_argument
    add("faults", nargs="*", metavar="FAULT", help=f"all by default: {', '.join(FAULTS)}")
    add("--seed", type=int, default=1, help="decides requests, victims and times (default: 1)")
    add("--seconds", type=float, default=3, help="mean time before, during and after a fault (default: 3)")
    add("--clients", type=int, default=16, help="default: 16")
    add("--sabotage", choices=SABOTAGES, help="slow each commit; answer-first also answers before it")
    add("--record", type=Path, metavar="FILE", help="write every request and its answers as JSON Lines")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.faults if name not in FAULTS]:
        parser.error(f"there is no fault {unknown[0]!r}; choose from {', '.join(FAULTS)}")
    if not (0 <= arguments.seconds <= SECONDS_MAX and 2 <= arguments.clients <= CLIENTS_MAX):
        parser.error(f"--seconds is from 0 to {SECONDS_MAX}, and --clients from 2 to {CLIENTS_MAX}")
    return arguments


def print_row(fault: str, *cells: str) -> None:
    padded = (cell.rjust(len(column)) for cell, column in zip(cells, COLUMNS, strict=True))
    print(f"| {fault:16} | {' | '.join(padded)} |", flush=True)


def report(result: Result, record: IO[str] | None) -> list[str]:
    problems = list(result.problems)
    if result.back_after_s > BACK_AFTER_S_MAX:
        problems.append(f"service took more than {BACK_AFTER_S_MAX} s to come back")
    if result.longest_gap_s > BACK_AFTER_S_MAX and not FAULTS[result.fault].stops_database:
        problems.append(f"service stopped for more than {BACK_AFTER_S_MAX} s, though the database was up")
    counts = (f"{count:,}" for count in (result.draws, result.redemptions, result.events, result.retried))
    times = (f"{seconds:.2f} s" for seconds in (result.longest_gap_s, result.back_after_s))
    print_row(result.fault, *counts, *times, "FAILED" if problems else "ok")
    if record:
        record.writelines(json.dumps(asdict(request)) + "\n" for request in result.requests)
    return [f"{result.fault}: {problem}" for problem in problems]


def run(arguments: argparse.Namespace, record: IO[str] | None) -> list[str]:
    plan = Plan(arguments.seed, arguments.seconds, arguments.clients)
    problems = []
    print_row("Fault", *COLUMNS)
    print_row("-" * 16, *("-" * len(column) for column in COLUMNS))
    for small_disk, names in groupby(arguments.faults or FAULTS, lambda name: FAULTS[name].needs_small_disk):
        stage = "the start"
        try:
            with Cluster(small_disk=small_disk, sabotage=arguments.sabotage) as cluster:
                for stage in names:
                    problems += report(run_trial(cluster, stage, plan), record)
        except NoSmallDisk as error:
            problems.append(f"no disk was filled: that {error}")
        except TimeoutError as error:
            return [*problems, f"{stage}: {error}; no further fault was run"]
    return problems


def main() -> None:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that every server is stopped
    try:
        with ExitStack() as files:
            record = files.enter_context(arguments.record.open("w")) if arguments.record else None
            problems = run(arguments, record)
    except (pytest.skip.Exception, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit("\n".join(problems) or None)


main()
