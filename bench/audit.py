"""The audit's speed against the engine's and the forecast's, and its memory."""

import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.contestant import CAMPAIGN
from bench.engine import draw_directly
from bench.options import BenchError, Options, progress
from bench.report import table, verdict
from bench.ten_million import METER, Cost
from tests.support.server import FAIRDRAW, environment

BATCH = 200
MEMORY_MB_MAX = 500


def run(options: Options) -> str:
    players = options.players
    with TemporaryDirectory(prefix="fairdraw-") as folder:
        url, file = f"sqlite:///{folder}/fairdraw.db", Path(folder, "audit.jsonl")
        engine_rate = players / draw_directly(url, players, BATCH)
        _command(url, "campaign", "close", "bench", "--yes")
        start_s = min(_command(url, "--version")[0].seconds for _ in range(2))
        export, _ = _command(url, "audit", "export", "bench", "--output", file)
        verify, printed = _command(url, "audit", "verify", file, "--json")
        forecast, _ = _command(url, "campaign", "simulate", CAMPAIGN, "--players", players)
    verified, _ = json.JSONDecoder().raw_decode(printed, printed.index("{"))
    if verified["draws"] != players:
        raise BenchError(f"{players:,} draws were made, but {verified['draws']:,} were verified")

    verify_s, forecast_s = (max(cost.seconds - start_s, 0.01) for cost in (verify, forecast))
    verify_rate = verified["entries"] / verify_s

    def timed(met: bool) -> str:
        return verdict(met) if verify_s > start_s else "too small to tell"

    rows = [
        ["Engine", f"{engine_rate:,.0f} draws/s", "", ""],
        [
            "Verify",
            f"{verify_rate:,.0f} entries/s",
            "At least the engine's",
            timed(verify_rate >= engine_rate),
        ],
        [
            "Forecast",
            f"{forecast_s:.1f} s",
            f"At most verify's {verify_s:.1f} s",
            timed(forecast_s <= verify_s),
        ],
        *(
            [f"{name}'s memory", f"{mb:.0f} MB", f"Under {MEMORY_MB_MAX} MB", verdict(mb < MEMORY_MB_MAX)]
            for name, (_, mb) in {"Export": export, "Verify": verify}.items()
        ),
    ]
    return f"{players:,} players, on SQLite.\n\n{table(['Step', 'Measured', 'Target', 'Result'], rows)}"


def _command(url: str, *words: object) -> tuple[Cost, str]:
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
