"""Imagined campaigns played through `decide`, and how far a real one may fall from them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil, floor, sqrt
from statistics import fmean, stdev

from fairdraw.campaigns.conditions import Standing
from fairdraw.campaigns.views import is_on_offer
from fairdraw.codes.inventory import Supply
from fairdraw.forecast.results import Estimate
from fairdraw.forecast.segments import Mix
from fairdraw.forecast.traffic import Batch, OpenSpan
from fairdraw.rules.chances import NEW_PLAYER, Player
from fairdraw.rules.decide import CompiledRules, DrawInput, DrawState, Refusal, decide
from fairdraw.rules.model import Rules
from fairdraw.rules.prizes import Prize
from fairdraw.rules.state import Tally
from fairdraw.values.times import day_of, day_start_ms

RUNS_TO_MEASURE = 20

_NORMAL_99 = 2.58
_STUDENT_99 = 2.87  # at 19 degrees of freedom
_FEW = 2  # added to a count, since a run with no wins does not show that there can be none


@dataclass
class Run:
    """What happened in one imagined campaign."""

    draws: int = 0
    refused: Counter[str] = field(default_factory=Counter)
    wins: Counter[str] = field(default_factory=Counter)
    given: Mapping[str, Tally] = field(default_factory=dict)  # at its end, with those from before it
    sold_out_ms: dict[str, int] = field(default_factory=dict)
    out_of_codes_ms: dict[str, int] = field(default_factory=dict)  # by code set
    day_gone_ms: dict[str, dict[int, int]] = field(default_factory=dict)  # by prize, then by window
    given_at: list[dict[str, Tally]] = field(default_factory=list)  # at each of the times asked for
    made: list[tuple[int, int]] = field(default_factory=list)  # when, and how many draws; only for drawings
    longest: int = 0  # the most draws of one player; only for guarantees
    unmet: int = 0  # players who reached a guarantee, and won nothing all the same

    def note_finished(self, players: Iterable[Player], guaranteed_by: int) -> None:
        """Count players who will draw no more, against the earliest guarantee."""
        for player in players:
            self.longest = max(self.longest, player.draws)
            if player.draws >= guaranteed_by and not player.wins:
                self.unmet += 1

    def gone_ms(self, prize: Prize) -> int | None:
        """When a prize ran out, of stock or of codes."""
        return self.sold_out_ms.get(prize.id, self.stopped_ms(prize))

    def stopped_ms(self, prize: Prize) -> int | None:
        """When a want of codes stopped a prize that had stock to spare."""
        given = self.given.get(prize.id, Tally())
        if prize.code_set not in self.out_of_codes_ms or not is_on_offer(prize, given):
            return None
        return self.out_of_codes_ms[prize.code_set]


def play(
    compiled: CompiledRules,
    standing: Standing,
    batches: Sequence[Batch],
    players: int,
    returning: bool,
    times_ms: Sequence[int],
    supplies: Mapping[str, Supply],
    mix: Mix,
) -> Run:
    """Play one campaign. Players take turns, so that each one's draws are spread over the traffic."""
    run = Run()
    sent = 0
    draws = standing.draws
    given = standing.given
    totals = [NEW_PLAYER] * players if returning else []
    stocks = {prize.id: prize.stock for prize in compiled.rules.prizes if _left(prize, standing)}
    daily = {prize.id: prize.stock_per_day for prize in compiled.rules.prizes if prize.stock_per_day}
    codes_left = {name: supply.left for name, supply in supplies.items() if supply.left is not None}
    ends_ms = {name: supply.ends_ms for name, supply in supplies.items() if supply.ends_ms is not None}
    run.out_of_codes_ms = {name: times_ms[0] for name, left in codes_left.items() if not left}
    guaranteed_by = min((by_draw for by_draw, _ in compiled.guaranteed), default=None)
    for at_ms, size, window in batches:
        for name, end_ms in ends_ms.items():
            if end_ms <= at_ms:
                codes_left[name] = 0
                run.out_of_codes_ms.setdefault(name, max(end_ms, times_ms[0]))
        while len(run.given_at) < len(times_ms) and times_ms[len(run.given_at)] <= at_ms:
            run.given_at.append(given)
        numbers = [turn % players for turn in range(sent, sent + size)]
        aliases = [str(number).zfill(32) for number in numbers]
        sent += size
        if compiled.gives_nothing(at_ms):
            run.refused[Refusal.NOT_OPEN.value] += size
            continue
        known = {alias: totals[int(alias)] for alias in aliases} if returning else {}
        if mix.shares:
            batch = [DrawInput(alias, segment=mix.segment_of(int(alias))) for alias in aliases]
        else:
            batch = list(map(DrawInput, aliases))
        decided = decide(compiled, DrawState("open", draws, given, known, codes_left), batch, at_ms)
        if compiled.rules.drawings:
            run.made.append((at_ms, decided.draws.total - draws.total))
        if decided.draws.total - draws.total < size:
            run.refused.update(result.value for result in decided.results if isinstance(result, Refusal))
        draws = decided.draws
        given = decided.given
        codes_left = decided.codes_left
        for name, left in codes_left.items():
            if not left:
                run.out_of_codes_ms.setdefault(name, at_ms)
        if returning:
            for alias, player in decided.players.items():
                totals[int(alias)] = player
        elif guaranteed_by:
            run.note_finished(decided.players.values(), guaranteed_by)
        for prize_id, tally in given.items():
            if tally.last_ms == at_ms:
                if tally.total == stocks.get(prize_id):
                    run.sold_out_ms.setdefault(prize_id, at_ms)
                if tally.on_last_day == daily.get(prize_id):
                    run.day_gone_ms.setdefault(prize_id, {}).setdefault(window, at_ms)
    if guaranteed_by:
        run.note_finished(totals, guaranteed_by)
    run.given_at += [given] * (len(times_ms) - len(run.given_at))
    run.draws = draws.total - standing.draws.total
    run.given = given
    for prize_id, tally in given.items():
        run.wins[prize_id] = tally.total - standing.given_of(prize_id)
    return run


def _left(prize: Prize, standing: Standing) -> int | None:
    return None if prize.stock is None else max(0, prize.stock - standing.given_of(prize.id))


class Spread:
    """Estimates wins from runs. Many runs measure the spread; with few, that of the rolls bounds it."""

    def __init__(
        self,
        rules: Rules,
        standing: Standing,
        runs: Sequence[Run],
        players: int,
        windows: Sequence[OpenSpan],
        supplies: Mapping[str, Supply],
        mix: Mix,
    ) -> None:
        self._mix = mix
        self._supplies = supplies
        self._rules = rules
        self._standing = standing
        self._runs = runs
        self._players = players
        self._days = len(windows)
        self._first_day_ms = day_start_ms(day_of(windows[0][0], rules.zone), rules.zone)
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
        low = max(0, floor(mean - reach))
        high = min(self._ceiling(prize), ceil(mean + reach))
        return Estimate(round(mean, 1), min(low, *counts), max(high, *counts))

    def _variance(self, prize: Prize) -> float:
        """A bound on the variance of a prize's wins. Stock and pace only ever narrow that of its rolls."""
        if self._sure_to_sell_out(prize):
            return 0
        if prize.consolation:
            return sum(self._variance(other) for other in self._rules.prizes if not other.consolation)
        count = fmean(run.wins[prize.id] for run in self._runs) + _FEW
        if prize.guaranteed_by or self._depends_on_history(prize):
            return count
        # Unclaimed moments roll forward, so only the last few are in doubt.
        return _FEW if prize.odds is None else count * (1 - self._mix.mean_odds(prize))

    def _depends_on_history(self, prize: Prize) -> bool:
        return self._returning and (prize.per_user, self._rules.limits.wins_per_user) != (None, None)

    def _sure_to_sell_out(self, prize: Prize) -> bool:
        """Whether every run sold out with so many draws to spare that luck cannot undo it."""
        left = _left(prize, self._standing)
        if not left or prize.odds is None or prize.pace or prize.stock_per_day is not None:
            return False
        if self._depends_on_history(prize) or any(prize.id not in run.sold_out_ms for run in self._runs):
            return False
        if any(prize.code_set in run.out_of_codes_ms for run in self._runs):
            return False  # with other luck, its codes may go before its stock does
        displaced = sum(_left(other, self._standing) or 0 for other in self._rules.prizes if other.moments)
        landings = max(0, self._draws - displaced) * self._mix.mean_odds(prize)
        return landings - 4 * sqrt(landings) >= left

    def _ceiling(self, prize: Prize) -> int:
        """The most wins that the rules and the codes allow."""
        codes_left = self._supplies.get(prize.code_set or "", Supply()).left
        caps = [self._draws, _left(prize, self._standing), codes_left]
        if prize.odds is not None and self._mix.mean_odds(prize) == 0:
            is_reached = prize.guaranteed_by and prize.guaranteed_by <= self._runs[0].longest
            caps.append(self._players if is_reached else 0)
        if prize.stock_per_day is not None:
            given_today = self._standing.given.get(prize.id, Tally()).since(self._first_day_ms)
            caps.append(prize.stock_per_day * self._days - min(given_today, prize.stock_per_day))
        if prize.per_user is not None:
            caps.append(prize.per_user * self._players)
        return min(cap for cap in caps if cap is not None)
