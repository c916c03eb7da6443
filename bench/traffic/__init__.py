"""How many synthetic people the default guards refuse, and how many scripted requests they stop."""

from bench.options import Options
from bench.report import table, verdict
from bench.traffic.kinds import PEOPLE, RUN_MAX, RUN_MIN, SCRIPTS
from bench.traffic.replay import mix, replay
from fairdraw.rules.guards import GuardRules

SEED = 2  # thresholds are tuned on seed 1, never on this one
GROUPS = 2_000
RUNS = 40
REFUSED_MAX = 0.001
STOPPED_MIN = 0.9


def run(options: Options) -> str:
    return report(SEED, GROUPS, RUNS)


def report(seed: int, groups: int, runs: int) -> str:
    tallies = replay(mix(seed, groups, runs), GuardRules())
    people, scripts = [], []
    for name in PEOPLE:
        count, refused = len(tallies[name].accounts), len(tallies[name].refused_accounts)
        share = refused / count
        people.append((name, f"{count:,}", f"{refused} ({share:.2%})", verdict(share < REFUSED_MAX)))
    for name in SCRIPTS:
        tally = tallies[name]
        alone, share = tally.stopped / tally.requests, tally.stopped_with_blocks / tally.requests
        scripts.append(
            (name, f"{tally.requests:,}", f"{alone:.1%}", f"{share:.1%}", verdict(share > STOPPED_MIN))
        )
    return "\n\n".join(
        (
            f"Synthetic traffic, seed {seed}. Each script runs {runs} times, for {RUN_MIN} to {RUN_MAX} requests.",
            table(("Kind of person", "People", "Refused at least once", "Under 0.1%"), people),
            table(("Kind of script", "Requests", "Stopped", "With automatic blocks", "Over 90%"), scripts),
        )
    )
