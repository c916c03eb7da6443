"""Alternating rounds. A machine's speed drifts, so only figures from the same round are compared."""

from collections.abc import Callable, Sequence
from statistics import median

from bench.contestant import Contestant
from bench.options import BenchError, Options, progress
from bench.wrk import Load, Wrk


def alternate(contestants: Sequence[Contestant], wrk: Wrk, path: str, options: Options) -> None:
    """Warm each contestant up, then load one at a time. Fills in `warm_up` and `rounds` on each."""

    def load(contestant: Contestant, seconds: int, stage: str) -> Load:
        result = wrk.run(contestant.url + path, seconds, {"API_KEY": contestant.key})
        progress(f"{stage}: {contestant.name}: {result.rate:,.0f}/s, p99 {result.p99_ms:,.0f} ms")
        return result

    for contestant in contestants:
        contestant.warm_up = load(contestant, options.warm_up_s or contestant.warm_up_s, "warm-up")
    for number in range(1, options.rounds + 1):
        for contestant in contestants:
            result = load(contestant, options.seconds, f"round {number}")
            if result.successes == 0:
                log = contestant.server.log()[-2000:]
                raise BenchError(f"{contestant.name} answered nothing with 200. Its log ends:\n{log}")
            contestant.rounds.append(result)


def median_ratio(contestant: Contestant, baseline: Contestant, figure: Callable[[Load], float]) -> float:
    pairs = zip(contestant.rounds, baseline.rounds, strict=True)
    return median(figure(ours) / figure(theirs) for ours, theirs in pairs)
