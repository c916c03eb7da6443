"""The standard workload on a large database, and spread over many campaigns."""

from collections.abc import Callable, Mapping
from tempfile import TemporaryDirectory

from bench.contestant import CAMPAIGN, DRAW_PATH, DRAW_SCRIPT, start_fairdraw
from bench.databases import size_of
from bench.fill import fill_with_draws
from bench.options import Options
from bench.report import Target
from bench.rounds import alternate, rate_against
from bench.wrk import Wrk
from fairdraw import Fairdraw

FULL_TARGET = Target(0.7, 0.9)
CAMPAIGNS_TARGET = Target(0.7)


def run_full(options: Options) -> str:
    def fill(url: str) -> str:
        fill_with_draws(url, options.stored)
        with Fairdraw(url) as app:
            app.reports.get("bench")  # a server would have kept the tally up as the draws came
        return f"\n\nBefore the load it held {size_of(url) / options.stored:.0f} bytes a draw."

    return _compare("empty", f"{options.stored:,} draws stored", fill, {}, FULL_TARGET, options)


def run_campaigns(options: Options) -> str:
    def create(url: str) -> str:
        with Fairdraw(url) as app:
            for number in range(1, options.campaigns + 1):
                text = CAMPAIGN.read_text().replace('"bench', f'"bench-{number}')  # each has a code set too
                app.campaigns.apply_toml(text)
        return ""

    workload = {"CAMPAIGNS": str(options.campaigns)}
    return _compare(
        "one campaign", f"{options.campaigns} campaigns", create, workload, CAMPAIGNS_TARGET, options
    )


def _compare(
    plain: str,
    name: str,
    prepare: Callable[[str], str],
    workload: Mapping[str, str],
    target: Target,
    options: Options,
) -> str:
    wrk = Wrk(DRAW_SCRIPT, options.connections)
    with TemporaryDirectory(prefix="fairdraw-") as folder:
        remark = prepare(url := f"sqlite:///{folder}/large.db")
        with (
            start_fairdraw(plain, f"sqlite:///{folder}/plain.db") as baseline,
            start_fairdraw(name, url) as large,
        ):
            large.workload = workload
            large.earlier_draws = large.count_draws()
            alternate([baseline, large], wrk, DRAW_PATH, options)
            large.stored_draws()
    return rate_against(large, baseline, target, options) + remark
