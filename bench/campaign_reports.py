"""How long a campaign's report takes to open at two sizes, and what it costs the standard workload."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from threading import Event

import httpx
from sqlalchemy import select, update

from bench.contestant import DRAW_PATH, DRAW_SCRIPT, Contestant, create_key, start_fairdraw
from bench.fill import fill_with_redemptions
from bench.options import BenchError, Options, progress
from bench.report import TARGET_COLUMNS, Target, table
from bench.wrk import TIMEOUT_S, Wrk
from fairdraw import Fairdraw
from fairdraw.storage.tables import report_tallies
from fairdraw.web.console.reports import RELOAD_S

TIME_TARGET = Target(1.5, at_most=True)
RATE_TARGET = Target(0.7)
OPENINGS = 30
PAGE = "/console/campaigns/bench/report"


class Reader:
    """Someone who is signed in to a server's console."""

    def __init__(self, shop: Contestant) -> None:
        self._browser = httpx.Client(base_url=shop.url, timeout=TIMEOUT_S, trust_env=False)
        self._browser.post("/console/login", data={"key": create_key(shop.database_url, "read")})

    def open(self, *, may_be_counting: bool = False) -> float:
        """Load the report's page, and return the milliseconds that it took."""
        started = time.perf_counter()
        page = self._browser.get(PAGE)
        if 'id="totals"' not in page.text and not (may_be_counting and 'id="counting"' in page.text):
            raise BenchError(f"the report's page answered {page.status_code}, with no figures")
        return (time.perf_counter() - started) * 1000

    @contextmanager
    def reloading(self, times_ms: list[float], *, may_be_counting: bool) -> Iterator[None]:
        done = Event()

        def reload() -> None:
            while not done.is_set():
                times_ms.append(self.open(may_be_counting=may_be_counting))
                done.wait(RELOAD_S)

        with ThreadPoolExecutor(1) as thread:
            reloads = thread.submit(reload)
            try:
                yield
            finally:
                done.set()
        reloads.result()

    def close(self) -> None:
        self._browser.close()


def run(options: Options) -> str:
    with ExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory(prefix="fairdraw-"))
        sizes = {Path(folder, "small.db"): options.stored // 10, Path(folder, "large.db"): options.stored}
        rows = [_fill_and_count(f"sqlite:///{path}", count) for path, count in sizes.items()]
        shops = [stack.enter_context(start_fairdraw(path.stem, f"sqlite:///{path}")) for path in sizes]
        readers = [stack.enter_context(closing(Reader(shop))) for shop in shops]
        openings = [[reader.open() for reader in readers] for _ in range(OPENINGS)]
        small_ms, large_ms = map(median, zip(*openings, strict=True))
        rates, times_ms = _beside_draws(shops[1], readers[1], options)

    rows[0].append(f"{small_ms:.1f}")
    rows[1].append(f"{large_ms:.1f}")
    ratios = [["Time to open, large against small", *TIME_TARGET.cells(large_ms / small_ms)]]
    for name in times_ms:
        kept = median(rate / alone for rate, alone in zip(rates[name], rates["alone"], strict=True))
        ratios.append([f"Rate kept {name}", *RATE_TARGET.cells(kept)])
    loaded = " and ".join(f"{median(times):,.0f} ms {name}" for name, times in times_ms.items())
    return (
        f"SQLite; medians of {options.rounds} x {options.seconds} s, {options.connections} connections.\n\n"
        f"{table(['Draws', 'Codes', 'Redemptions', 'First count, s', 'The page, ms'], rows)}\n\n"
        f"{table(['Ratio', *TARGET_COLUMNS], ratios)}\n\n"
        f"Alone, the large one made {median(rates['alone']):,.0f} draws a second. Under load the page took {loaded}."
    )


def _fill_and_count(url: str, count: int) -> list[str]:
    stored = fill_with_redemptions(url, count)
    with Fairdraw(url) as app:
        started = time.perf_counter()
        totals = app.reports.get("bench").totals
        seconds = time.perf_counter() - started
    counted = (totals.draws, totals.codes_issued, totals.redemptions)
    if counted != stored:
        raise BenchError(f"the report has {counted} draws, codes and redemptions, and the tables {stored}")
    progress(f"{totals.draws:,} draws counted in {seconds:.1f} s")
    return [*(f"{number:,}" for number in counted), f"{seconds:.1f}"]


def _beside_draws(
    shop: Contestant, reader: Reader, options: Options
) -> tuple[dict[str, list[float]], dict[str, list[float]]]:
    """Each round's rate of draws, and the page's times, by what went on beside them."""
    wrk = Wrk(DRAW_SCRIPT, options.connections)
    watched = "while reloading"
    counting = "during a first count"
    rates: dict[str, list[float]] = {"alone": [], watched: [], counting: []}
    times_ms: dict[str, list[float]] = {watched: [], counting: []}

    def load(name: str) -> None:
        shop.rounds.append(shop.load(wrk, DRAW_PATH, options.seconds))
        rates[name].append(shop.rounds[-1].rate)
        progress(f"{name}: {rates[name][-1]:,.0f}/s")

    shop.earlier_draws = shop.count_draws()
    shop.warm_up = shop.load(wrk, DRAW_PATH, options.warm_up_s or shop.warm_up_s)
    with Fairdraw(shop.database_url) as app:
        for _ in range(options.rounds):
            load("alone")
            with reader.reloading(times_ms[watched], may_be_counting=False):
                load(watched)
            with _tally_set_aside(app), reader.reloading(times_ms[counting], may_be_counting=True):
                load(counting)
            app.reports.get("bench")
    shop.stored_draws()
    return rates, times_ms


@contextmanager
def _tally_set_aside(app: Fairdraw) -> Iterator[None]:
    """Make the server count from the start. Putting the tally back spares the wait, and only draws came since."""
    tally = app.storage.read(lambda tx: dict(tx.execute(select(report_tallies)).mappings().one()))
    app.reports.recount("bench")
    yield
    app.storage.write(lambda tx: tx.execute(update(report_tallies).values(tally)))
