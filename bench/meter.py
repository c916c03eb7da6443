"""Time and peak memory of one command."""

import subprocess
import sys
import time
from typing import NamedTuple

from bench.options import BenchError, progress
from tests.support.server import FAIRDRAW, environment

# A child starts with its parent's peak, so a small process stands between the harness and the command.
METER = (
    "import resource, subprocess, sys;"
    "status = subprocess.call(sys.argv[1:], stdout=sys.stderr);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss);"
    "sys.exit(status)"
)


class Cost(NamedTuple):
    seconds: float
    peak_mb: float


def run_metered(url: str, *words: object) -> tuple[Cost, str]:
    """Also returns what it printed."""
    command = [sys.executable, "-c", METER, *FAIRDRAW, *map(str, words)]
    name = " ".join(map(str, words[:2]))
    started = time.perf_counter()
    result = subprocess.run(command, env=environment(url), capture_output=True, text=True, timeout=3600)
    seconds = time.perf_counter() - started
    if result.returncode != 0:
        raise BenchError(f"{name} failed:\n{result.stderr[-2000:]}")
    peak_mb = int(result.stdout) * (1 if sys.platform == "darwin" else 1024) / 1e6
    progress(f"{name}: {seconds:.1f} s, {peak_mb:.0f} MB")
    return Cost(seconds, peak_mb), result.stderr
