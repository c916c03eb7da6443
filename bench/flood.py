"""One server under far more connections than it was planned for."""

import secrets
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from bench.contestant import Contestant, start_fairdraw
from bench.options import BenchError, Options, progress
from bench.report import table, verdict
from bench.wrk import TIMEOUT_S, Wrk

PATH = "/v1/campaigns/bench/draws"
RATIO_MIN = 0.7
NEWCOMER_S_MAX = 3
SAMPLE_S = 0.5


def run(options: Options) -> str:
    script = Path(__file__).with_name("draw.lua")
    calm, flood = Wrk(script, options.connections), Wrk(script, options.flood_connections)
    rows, ratios, refused = [], [], 0
    newcomers: list[tuple[float, int | None]] = []
    with (
        TemporaryDirectory(prefix="fairdraw-") as folder,
        start_fairdraw("fairdraw", f"sqlite:///{folder}/fairdraw.db") as shop,
        ThreadPoolExecutor(1) as thread,
    ):
        url, env = shop.url + PATH, {"API_KEY": shop.key}
        calm.run(url, options.warm_up_s or shop.warm_up_s, env)
        for number in range(1, options.rounds + 1):
            usual = calm.run(url, options.seconds, env)
            if not usual.successes:
                raise BenchError(f"nothing was answered with 200. The log ends:\n{shop.server.log()[-2000:]}")
            running, sizes_mb = thread.submit(flood.run, url, options.seconds, env), []
            while wait([running], SAMPLE_S).not_done:
                sizes_mb.append(shop.resident_mb())
                newcomers.append(_newcomer(shop))
            flooded = running.result()
            progress(f"round {number}: {usual.rate:,.0f}/s, then {flooded.rate:,.0f}/s in the flood")
            ratios.append(flooded.rate / usual.rate)
            refused += usual.refusals + usual.socket_errors
            figures = (number, usual.rate, flooded.rate, flooded.refusals, flooded.socket_errors)
            memory = (sizes_mb[0], sizes_mb[len(sizes_mb) // 2], sizes_mb[-1])
            rows.append([*(f"{n:,.0f}" for n in figures), " / ".join(f"{size:.0f}" for size in memory)])
            _newcomer(shop)  # it queues behind what the flood left, so the next round starts clean

    few, many = f"{options.connections:,}", f"{options.flood_connections:,}"
    ratio, slowest_s = median(ratios), max(seconds for seconds, _ in newcomers)
    statuses = [status for _, status in newcomers]
    targets = [
        [
            f"Rate at {many} at least {RATIO_MIN} of that at {few}",
            f"{ratio:.2f}",
            verdict(ratio >= RATIO_MIN),
        ],
        [f"Nothing refused at {few}", f"{refused:,}", verdict(not refused)],
        [
            f"A new connection answered within {NEWCOMER_S_MAX} s",
            f"slowest {slowest_s:.2f} s; {statuses.count(200)} of {len(statuses)} drew",
            verdict(slowest_s <= NEWCOMER_S_MAX and None not in statuses),
        ],
    ]
    header = [
        "Round",
        f"Draws/s at {few}",
        f"At {many}",
        "Refused",
        "Socket errors",
        "MB: start / middle / end",
    ]
    intro = f"SQLite; rounds of {options.seconds} s. The last three columns are of the flood."
    return "\n\n".join([intro, table(header, rows), table(["Target", "Measured", "Result"], targets)])


def _newcomer(shop: Contestant) -> tuple[float, int | None]:
    """Seconds from connecting to the answer of a draw, and its status if one came."""
    headers = {"Authorization": f"Bearer {shop.key}", "Content-Type": "application/json"}
    start = time.perf_counter()
    with closing(HTTPConnection("127.0.0.1", shop.server.port, timeout=TIMEOUT_S)) as connection:
        try:
            connection.request("POST", PATH, f'{{"user_id":"{secrets.token_hex(8)}"}}', headers)
            status = connection.getresponse().status
        except (OSError, HTTPException):
            status = None
    return time.perf_counter() - start, status
