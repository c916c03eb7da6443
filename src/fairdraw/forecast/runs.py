"""One imagined campaign, played through the real decision."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from fairdraw.campaigns.tally import Tally
from fairdraw.draws.chances import NEW_PLAYER
from fairdraw.draws.decide import Entry, Game, Refusal, State, decide
from fairdraw.forecast.traffic import Batch


@dataclass
class Run:
    draws: int = 0
    refused: Counter[str] = field(default_factory=Counter)
    wins: Counter[str] = field(default_factory=Counter)
    sold_out_ms: dict[str, int] = field(default_factory=dict)
    day_gone_ms: dict[str, dict[int, int]] = field(default_factory=dict)  # by prize, then by window
    given_at: list[dict[str, Tally]] = field(default_factory=list)  # at each of the times asked for


def play(game: Game, batches: Sequence[Batch], players: int, returning: bool, times_ms: Sequence[int]) -> Run:
    """Players take turns, so that each one's draws are spread over the traffic."""
    run, sent, draws = Run(), 0, Tally()
    given: dict[str, Tally] = {}
    totals = [NEW_PLAYER] * players if returning else []
    stocks = {prize.id: prize.stock for prize in game.rules.prizes if prize.stock}
    daily = {prize.id: prize.stock_per_day for prize in game.rules.prizes if prize.stock_per_day}
    for at_ms, size, window in batches:
        while len(run.given_at) < len(times_ms) and times_ms[len(run.given_at)] <= at_ms:
            run.given_at.append(given)
        numbers = [turn % players for turn in range(sent, sent + size)]
        aliases = [str(number).zfill(32) for number in numbers]
        sent += size
        known = {alias: totals[int(alias)] for alias in aliases} if returning else {}
        decided = decide(game, State("open", draws, given, known, {}), list(map(Entry, aliases)), at_ms)
        if decided.draws.total - draws.total < size:
            run.refused.update(result.value for result in decided.results if isinstance(result, Refusal))
        draws, given = decided.draws, decided.given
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
