"""Time and memory of the command line on a large set."""

from pathlib import Path
from tempfile import TemporaryDirectory

from bench.databases import empty_databases
from bench.meter import Cost, run_metered
from bench.options import BenchError, Options
from bench.report import table, verdict
from fairdraw import Fairdraw

RATIO_MAX = 2
MEMORY_MB_MAX = 300


def run(options: Options) -> str:
    rows = []
    with (
        empty_databases() as urls,
        empty_databases() as fresh,
        TemporaryDirectory(prefix="fairdraw-") as folder,
    ):
        for database in urls if options.postgresql else ["SQLite"]:
            file = Path(folder, "codes.csv")
            rows += [[database, *row] for row in _measure(urls[database], fresh[database], file, options)]
    header = ["Database", "Step", "Measured", "Target", "Result"]
    return f"{options.millions} x {options.codes:,} codes, through the command line.\n\n{table(header, rows)}"


def _measure(url: str, fresh_url: str, file: Path, options: Options) -> list[list[str]]:
    step, total = options.codes, options.codes * options.millions
    _command(url, "create", "bench")
    start_s = min(_command(url, "show", "bench").seconds for _ in range(3))
    # The middle is one command, so that memory which grew with the count would show.
    counts = [count for count in (step, total - 2 * step, step) if count > 0][: options.millions]
    generated = [_command(url, "generate", "bench", "--count", count) for count in counts]
    exported = _command(url, "export", "bench", "--output", file)
    _command(fresh_url, "create", "bench", "--source", "imported")
    imported = _command(fresh_url, "import", "bench", file, "--issued")
    with Fairdraw(fresh_url) as app:
        if (arrived := app.code_sets.get("bench").counts["issued"]) != total:
            raise BenchError(f"{total:,} codes were generated, but {arrived:,} were imported")

    first_s, last_s = (max(generated[at].seconds - start_s, 0.01) for at in (0, -1))
    costs = {
        "generate": Cost(sum(cost.seconds for cost in generated), max(cost.peak_mb for cost in generated)),
        "export": exported,
        "import": imported,
    }
    return [
        [
            f"Last {step:,} against the first",
            f"{last_s:.1f} s / {first_s:.1f} s = {last_s / first_s:.2f}",
            f"At most {RATIO_MAX}",
            verdict(last_s / first_s <= RATIO_MAX)
            if first_s > start_s and step < total
            else "too small to tell",
        ],
        *(
            [name, f"{mb:.0f} MB, {seconds:.0f} s", f"Under {MEMORY_MB_MAX} MB", verdict(mb < MEMORY_MB_MAX)]
            for name, (seconds, mb) in costs.items()
        ),
    ]


def _command(url: str, *words: object) -> Cost:
    return run_metered(url, "codes", *words)[0]
