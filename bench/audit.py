"""The audit's speed against the engine's and the forecast's, and its memory."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.contestant import CAMPAIGN
from bench.engine import draw_directly
from bench.meter import run_metered
from bench.options import BenchError, Options
from bench.report import table, verdict

BATCH = 200
MEMORY_MB_MAX = 500


def run(options: Options) -> str:
    players = options.players
    with TemporaryDirectory(prefix="fairdraw-") as folder:
        url, file = f"sqlite:///{folder}/fairdraw.db", Path(folder, "audit.jsonl")
        engine_rate = players / draw_directly(url, players, BATCH)
        run_metered(url, "campaign", "close", "bench", "--yes")
        start_s = min(run_metered(url, "--version")[0].seconds for _ in range(2))
        export, _ = run_metered(url, "audit", "export", "bench", "--output", file)
        verify, printed = run_metered(url, "audit", "verify", file, "--json")
        forecast, _ = run_metered(url, "campaign", "simulate", CAMPAIGN, "--players", players)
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
