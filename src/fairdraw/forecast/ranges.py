"""How far a real campaign may fall from the runs."""

from collections.abc import Mapping, Sequence
from math import ceil, floor, sqrt
from statistics import fmean, stdev

from fairdraw.codes.inventory import Supply
from fairdraw.forecast.results import Estimate
from fairdraw.forecast.runs import Run
from fairdraw.rules.model import Prize, Rules
from fairdraw.rules.odds import parse_odds

RUNS_TO_MEASURE = 20

_NORMAL_99 = 2.58
_STUDENT_99 = 2.87  # at 19 degrees of freedom
_FEW = 2  # added to a count, since a run with no wins does not show that there can be none


class Ranges:
    """Many runs measure the spread. With few, it is bounded by the spread of the rolls themselves."""

    def __init__(
        self, rules: Rules, runs: Sequence[Run], players: int, days: int, supplies: Mapping[str, Supply]
    ) -> None:
        self._supplies = supplies
        self._rules, self._runs, self._players, self._days = rules, runs, players, days
        self._draws = runs[0].draws
        self._returning = self._draws + runs[0].refused.total() > players

    def wins(self, prize: Prize) -> Estimate:
        counts = [run.wins[prize.id] for run in self._runs]
        mean = fmean(counts)
        if self._sure_to_sell_out(prize):
            return Estimate(mean, counts[0], counts[0])
        if len(counts) >= RUNS_TO_MEASURE:
            spread = _STUDENT_99 * stdev(counts)
        else:
            spread = _NORMAL_99 * sqrt(self._variance(prize))
        # Both the real campaign and the mean of the runs vary. The one more covers rare outcomes.
        reach = spread * sqrt(1 + 1 / len(counts)) + 1
        low, high = max(0, floor(mean - reach)), min(self._ceiling(prize), ceil(mean + reach))
        return Estimate(round(mean, 1), min(low, *counts), max(high, *counts))

    def _variance(self, prize: Prize) -> float:
        """Stock and pace only ever narrow the spread of the rolls that land on a prize."""
        if self._sure_to_sell_out(prize):
            return 0
        if prize.consolation:
            return sum(self._variance(other) for other in self._rules.prizes if not other.consolation)
        count = fmean(run.wins[prize.id] for run in self._runs) + _FEW
        if self._depends_on_history(prize):
            return count
        # Unclaimed moments roll forward, so only the last few are in doubt.
        return _FEW if prize.odds is None else count * float(1 - parse_odds(prize.odds))

    def _depends_on_history(self, prize: Prize) -> bool:
        return self._returning and (prize.per_user, self._rules.limits.wins_per_user) != (None, None)

    def _sure_to_sell_out(self, prize: Prize) -> bool:
        """Whether every run sold out with so many draws to spare that luck cannot undo it."""
        if not prize.stock or prize.odds is None or prize.pace or prize.stock_per_day is not None:
            return False
        if self._depends_on_history(prize) or any(prize.id not in run.sold_out_ms for run in self._runs):
            return False
        if any(prize.code_set in run.out_of_codes_ms for run in self._runs):
            return False  # with other luck, its codes may go before its stock does
        displaced = sum(other.stock or 0 for other in self._rules.prizes if other.moments)
        landings = max(0, self._draws - displaced) * float(parse_odds(prize.odds))
        return landings - 4 * sqrt(landings) >= prize.stock

    def _ceiling(self, prize: Prize) -> int:
        caps = (
            self._draws,
            prize.stock,
            self._supplies.get(prize.code_set or "", Supply()).left,
            prize.stock_per_day and prize.stock_per_day * self._days,
            prize.per_user and prize.per_user * self._players,
            0 if prize.odds is not None and not parse_odds(prize.odds) else None,
        )
        return min(cap for cap in caps if cap is not None)
