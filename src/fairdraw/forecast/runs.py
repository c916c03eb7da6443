"""One imagined campaign, played through the real decision."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fairdraw.campaigns.views import is_on_offer
from fairdraw.codes.inventory import Supply
from fairdraw.forecast.traffic import Batch
from fairdraw.rules.chances import NEW_PLAYER
from fairdraw.rules.decide import CompiledRules, Entry, Refusal, State, decide
from fairdraw.rules.model import Prize
from fairdraw.rules.tally import Tally


@dataclass
class Run:
    draws: int = 0
    refused: Counter[str] = field(default_factory=Counter)
    wins: Counter[str] = field(default_factory=Counter)
    sold_out_ms: dict[str, int] = field(default_factory=dict)
    out_of_codes_ms: dict[str, int] = field(default_factory=dict)  # by code set
    day_gone_ms: dict[str, dict[int, int]] = field(default_factory=dict)  # by prize, then by window
    given_at: list[dict[str, Tally]] = field(default_factory=list)  # at each of the times asked for

    def gone_ms(self, prize: Prize) -> int | None:
        """When a prize ran out, of stock or of codes."""
        return self.sold_out_ms.get(prize.id, self.stopped_ms(prize))

    def stopped_ms(self, prize: Prize) -> int | None:
        """When a want of codes stopped a prize that had stock to spare."""
        if prize.code_set not in self.out_of_codes_ms or not is_on_offer(prize, Tally(self.wins[prize.id])):
            return None
        return self.out_of_codes_ms[prize.code_set]


def play(
    compiled: CompiledRules,
    batches: Sequence[Batch],
    players: int,
    returning: bool,
    times_ms: Sequence[int],
    supplies: Mapping[str, Supply],
) -> Run:
    """Players take turns, so that each one's draws are spread over the traffic."""
    run, sent, draws = Run(), 0, Tally()
    given: dict[str, Tally] = {}
    totals = [NEW_PLAYER] * players if returning else []
    stocks = {prize.id: prize.stock for prize in compiled.rules.prizes if prize.stock}
    daily = {prize.id: prize.stock_per_day for prize in compiled.rules.prizes if prize.stock_per_day}
    codes_left = {name: supply.left for name, supply in supplies.items() if supply.left is not None}
    ends_ms = {name: supply.ends_ms for name, supply in supplies.items() if supply.ends_ms is not None}
    run.out_of_codes_ms = {name: times_ms[0] for name, left in codes_left.items() if not left}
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
        known = {alias: totals[int(alias)] for alias in aliases} if returning else {}
        decided = decide(
            compiled, State("open", draws, given, known, codes_left), list(map(Entry, aliases)), at_ms
        )
        if decided.draws.total - draws.total < size:
            run.refused.update(result.value for result in decided.results if isinstance(result, Refusal))
        draws, given = decided.draws, decided.given
        codes_left = decided.codes_left
        for name, left in codes_left.items():
            if not left:
                run.out_of_codes_ms.setdefault(name, at_ms)
        if returning:
            for alias, player in decided.players.items():
                totals[int(alias)] = player
        for prize_id, tally in given.items():
            if tally.last_ms == at_ms:
                if tally.total == stocks.get(prize_id):
                    run.sold_out_ms.setdefault(prize_id, at_ms)
                if tally.on_last_day == daily.get(prize_id):
                    run.day_gone_ms.setdefault(prize_id, {}).setdefault(window, at_ms)
    run.given_at += [given] * (len(times_ms) - len(run.given_at))
    run.draws = draws.total
    run.wins.update({prize_id: tally.total for prize_id, tally in given.items()})
    return run
