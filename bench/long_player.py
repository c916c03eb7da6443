"""Whether a draw gets dearer as its player's history grows. Through the library, with no HTTP."""

import time
from statistics import median
from uuid import uuid4

from bench.databases import empty_databases
from bench.options import Options, progress
from bench.report import table, verdict
from fairdraw import Fairdraw

SHORT, LONG = 10, 10_000
SAMPLES = 200
RATIO_MAX = 1.25

# The standard campaign, but with a limit that is checked on every draw and never reached.
CAMPAIGN = """
id = "bench"
name = "Long player"
limits = { draws_per_user = 1000000, draws_per_user_per_day = 1000000 }
code_sets = [{ id = "bench-vouchers" }]
prizes = [{ id = "voucher", name = "Voucher", odds = "10%", stock = 100000000, code_set = "bench-vouchers" }]
"""


def run(_: Options) -> str:
    rows = []
    with empty_databases() as urls:
        for database, url in urls.items():
            progress(f"{database}: making {LONG:,} draws for one player")
            with Fairdraw(url) as app:
                short_ms, long_ms = _median_costs_ms(app)
            ratio = long_ms / short_ms
            rows.append(
                [database, f"{short_ms:.2f}", f"{long_ms:.2f}", f"{ratio:.2f}", verdict(ratio <= RATIO_MAX)]
            )
    header = ["Database", f"Draw {SHORT}, ms", f"Draw {LONG:,}, ms", "Ratio", f"At most {RATIO_MAX}"]
    return f"Medians of {SAMPLES} interleaved draws, each with an idempotency key.\n\n{table(header, rows)}"


def _median_costs_ms(app: Fairdraw) -> tuple[float, float]:
    app.campaigns.apply_toml(CAMPAIGN)
    newcomers = [f"newcomer-{number}" for number in range(SAMPLES)]
    for user_id in newcomers * (SHORT - 1) + ["regular"] * (LONG - 1):
        _draw_ms(app, user_id)
    pairs = [(_draw_ms(app, newcomer), _draw_ms(app, "regular")) for newcomer in newcomers]
    return median(short for short, _ in pairs), median(long for _, long in pairs)


def _draw_ms(app: Fairdraw, user_id: str) -> float:
    key = str(uuid4())
    started = time.perf_counter()
    app.draw("bench", user_id, idempotency_key=key)
    return (time.perf_counter() - started) * 1000
