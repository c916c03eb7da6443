"""The decision. Live draws, forecasts and audits all come through here."""

from collections.abc import Mapping, Sequence
from enum import Enum
from zoneinfo import ZoneInfo

from msgspec import Struct

from fairdraw.rules.chances import NEW_PLAYER, Earned, Player, free_left, usable
from fairdraw.rules.formats.v1 import read_odds
from fairdraw.rules.model import Rules
from fairdraw.rules.phases import phase_of
from fairdraw.rules.prizes import Prize
from fairdraw.rules.rolls import Dice, Wheel
from fairdraw.rules.schedules import Moments, Pace, Plan
from fairdraw.rules.state import Status, Tally
from fairdraw.values.times import day_of, day_start_ms


class Refusal(Enum):
    """Why a draw was not made. The first that applies wins."""

    NOT_OPEN = "not_open"
    DRAWS_PER_USER = "draws_per_user"
    DRAWS = "draws"
    DRAWS_PER_USER_PER_DAY = "draws_per_user_per_day"
    DRAWS_PER_DAY = "draws_per_day"


class CompiledRules:
    """One version of the rules with the campaign's seed, made ready for deciding."""

    def __init__(self, rules: Rules, seed: bytes, plans: Mapping[str, Plan]) -> None:
        self.rules = rules
        self.plans = plans
        self.zone = ZoneInfo(rules.timezone)
        self.dice = Dice(seed)
        rolled = [prize for prize in rules.prizes if prize.odds is not None]
        self.wheel = Wheel([read_odds(prize.odds) for prize in rolled if prize.odds is not None])
        self.segments: list[Prize | None] = [*rolled, None]
        self.consolation = next((prize for prize in rules.prizes if prize.consolation), None)
        self.code_sets = {prize.code_set for prize in rules.prizes if prize.code_set}
        self.moments = [
            Moments(rules, prize, plans[prize.id], seed) for prize in rules.prizes if prize.moments
        ]
        self.paces = {prize.id: Pace(rules, prize, plans[prize.id]) for prize in rules.prizes if prize.pace}

    def day_start_ms(self, now_ms: int, days_on: int = 0) -> int:
        return day_start_ms(day_of(now_ms, self.zone) + days_on, self.zone)


class DrawState(Struct, frozen=True):
    status: Status
    draws: Tally
    given: Mapping[str, Tally]
    players: Mapping[str, Player]  # by alias; one who is missing is new
    codes_left: Mapping[str, int]  # by code set; one that is missing is unlimited
    grants: Mapping[str, Sequence[Earned]] = {}  # by alias


class DrawInput(Struct, frozen=True, gc=False):
    alias: str
    blocked: bool = False  # loses without a roll


class Drawn(Struct, frozen=True, gc=False):
    player: Player  # with this draw counted
    prize: Prize | None
    draws_left: int | None
    short_of: tuple[str, ...]  # the code sets whose emptiness cost this draw a prize
    grant: int | None  # the grant that it spent


class Decisions(Struct, frozen=True):
    results: list[Drawn | Refusal]
    draws: Tally
    given: dict[str, Tally]
    players: dict[str, Player]  # only those who drew
    codes_left: dict[str, int]
    grants: dict[str, list[Earned]]  # only of those who spent one


def decide(compiled: CompiledRules, state: DrawState, entries: Sequence[DrawInput], now_ms: int) -> Decisions:
    """Settle a batch in order. Pure, and the same however the entries are split into batches."""
    shelf = _Shelf(compiled, state, now_ms)
    players: dict[str, Player] = {}
    grants: dict[str, list[Earned]] = {}
    if phase_of(compiled.rules, state.status, now_ms) != "open":
        return Decisions(
            [Refusal.NOT_OPEN] * len(entries), state.draws, shelf.given, players, shelf.codes_left, grants
        )

    limits, today_ms = compiled.rules.limits, shelf.today_ms
    room = len(entries) if limits.draws is None else limits.draws - state.draws.total
    room_today = (
        len(entries) if limits.draws_per_day is None else limits.draws_per_day - state.draws.since(today_ms)
    )
    counted = 0
    results: list[Drawn | Refusal] = []
    for entry in entries:
        alias = entry.alias
        player = players.get(alias) or state.players.get(alias, NEW_PLAYER)
        free_today = player.draws_since(today_ms)
        left = free = free_left(limits, player.draws - player.earned, free_today)
        held: Sequence[Earned] = ()
        if free is not None and alias in state.grants:
            held = usable(grants.get(alias, state.grants[alias]), now_ms)
            left = free + sum(grant.left for grant in held)
        if (
            left == 0
            and limits.draws_per_user is not None
            and player.draws - player.earned >= limits.draws_per_user
        ):
            results.append(Refusal.DRAWS_PER_USER)
        elif counted >= room:
            results.append(Refusal.DRAWS)
        elif left == 0:
            results.append(Refusal.DRAWS_PER_USER_PER_DAY)
        elif counted >= room_today:
            results.append(Refusal.DRAWS_PER_DAY)
        else:
            counted += not entry.blocked
            prize = shelf.prize_for(entry, player)
            wins, won, earned, spent = player.wins, player.prizes_won, player.earned, None
            if prize:
                wins += not prize.consolation
                won = {**(won or {}), prize.id: (won or {}).get(prize.id, 0) + 1}
            if free == 0:
                first, earned, spent = held[0], earned + 1, held[0].seq
                grants[alias] = usable(
                    [Earned(first.seq, first.left - 1, first.expires_ms), *held[1:]], now_ms
                )
            else:
                free_today += 1
            player = players[alias] = Player(player.draws + 1, free_today, now_ms, wins, won, earned)
            results.append(Drawn(player, prize, left and left - 1, shelf.short_of, spent))
    draws = state.draws.plus(counted, now_ms, today_ms)
    return Decisions(results, draws, shelf.given, players, shelf.codes_left, grants)


class _Shelf:
    """One batch's working copy of the stock."""

    def __init__(self, compiled: CompiledRules, state: DrawState, now_ms: int) -> None:
        self._compiled = compiled
        self._wins_max = compiled.rules.limits.wins_per_user
        self._now_ms = now_ms
        self.today_ms = compiled.day_start_ms(now_ms)
        self.given = dict(state.given)
        self.codes_left = dict(state.codes_left)
        self.short_of: tuple[str, ...] = ()
        self._due = self._due_moments() if compiled.moments else []

    def prize_for(self, entry: DrawInput, player: Player) -> Prize | None:
        compiled, prize = self._compiled, None
        self.short_of = ()
        if not entry.blocked:
            for due in self._due:
                if self._take(due, player):
                    self._due = self._due_moments()
                    return due
            rolled = compiled.segments[
                compiled.wheel.spin(compiled.dice.block, entry.alias, player.draws + 1)
            ]
            prize = rolled and self._take(rolled, player)
        return prize or (compiled.consolation and self._take(compiled.consolation, player))

    def _due_moments(self) -> list[Prize]:
        """The prizes that have an unclaimed moment, the longest waiting first."""
        waiting = [
            (each.at(self.given.get(each.prize.id, Tally()).total), each.prize)
            for each in self._compiled.moments
        ]
        due = [(at_ms, prize) for at_ms, prize in waiting if at_ms is not None and at_ms <= self._now_ms]
        return [prize for _, prize in sorted(due, key=lambda pair: pair[0])]

    def _take(self, prize: Prize, player: Player) -> Prize | None:
        given = self.given.get(prize.id) or Tally()
        if (
            (prize.stock is not None and given.total >= prize.stock)
            or (prize.stock_per_day is not None and given.since(self.today_ms) >= prize.stock_per_day)
            or (prize.pace and not self._compiled.paces[prize.id].allows(given, self._now_ms, self.today_ms))
            or (prize.per_user is not None and (player.prizes_won or {}).get(prize.id, 0) >= prize.per_user)
            or (self._wins_max is not None and not prize.consolation and player.wins >= self._wins_max)
        ):
            return None
        if prize.code_set is not None and prize.code_set in self.codes_left:
            if not self.codes_left[prize.code_set]:
                self.short_of += (prize.code_set,)
                return None
            self.codes_left[prize.code_set] -= 1
        self.given[prize.id] = given.plus_prize(self._now_ms, self.today_ms)
        return prize
