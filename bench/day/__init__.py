"""A promotion's day, replayed at the pace of its launch spike from start to end."""

import math
from tempfile import TemporaryDirectory

import uvloop

from bench.contestant import create_key, start_fairdraw
from bench.day.crowd import Crowd
from bench.day.sender import send_all
from bench.options import BenchError, Options
from bench.report import table, verdict
from fairdraw import Fairdraw

P99_MS_MAX = 136
REFUSED_SHARE_MAX = 0.001
ODDS = 0.1  # as in campaign.toml


def run(options: Options) -> str:
    with (
        TemporaryDirectory(prefix="fairdraw-") as folder,
        start_fairdraw("fairdraw", url := f"sqlite:///{folder}/fairdraw.db") as shop,
    ):
        crowd = Crowd(options.players, shop.key, create_key(url, "redeem"))
        latencies = uvloop.run(send_all(shop.server.port, crowd, options.per_minute / 60))
        with Fairdraw(url) as app:
            stored, redeemed = (
                app.campaigns.get("bench").draws,
                app.code_sets.get("bench-vouchers").counts["redeemed"],
            )
    sent, served = crowd.sent, crowd.served
    answered = served["first"] + served["repeat"] + served["script"]
    if stored < answered or redeemed < served["redemption"] or crowd.changed_answers:
        raise BenchError(
            f"{answered:,} draws and {served['redemption']:,} redemptions were answered, but {stored:,} and "
            f"{redeemed:,} are stored; {crowd.changed_answers} retries got another answer"
        )

    ordered = sorted(latencies)
    p50, p99, p999, slowest = (
        ordered[int(share * (len(ordered) - 1))] * 1000 for share in (0.5, 0.99, 0.999, 1)
    )
    refused = len(crowd.refused_people) / options.players
    drawn = served["first"] + served["repeat"]
    error = math.sqrt(ODDS * (1 - ODDS) / drawn)
    paid = crowd.wins / drawn
    targets = [
        [
            f"p99 under {P99_MS_MAX} ms, from each request's planned time",
            f"{p99:.0f} ms; median {p50:.0f}, p99.9 {p999:.0f}, slowest {slowest:.0f}",
            verdict(p99 < P99_MS_MAX),
        ],
        [
            f"Under {REFUSED_SHARE_MAX:.1%} of people refused",
            f"{len(crowd.refused_people):,} of {options.players:,}",
            verdict(refused < REFUSED_SHARE_MAX),
        ],
        [
            f"People are paid the stated {ODDS:.0%}, within 4 standard errors",
            f"{paid:.3%} of {drawn:,} draws; one standard error is {error:.3%}",
            verdict(abs(paid - ODDS) < 4 * error),
        ],
    ]
    kinds = [[kind, f"{count:,}", f"{served[kind]:,}"] for kind, count in sent.most_common()]
    return "\n\n".join(
        [
            f"SQLite; {sent.total():,} requests at {options.per_minute:,} a minute, from a model-made crowd.",
            table(["Kind", "Sent", "Answered with 200"], kinds),
            table(["Target", "Measured", "Result"], targets),
        ]
    )
