"""The decision. Live draws, forecasts and audits all come through here."""

from collections.abc import Mapping, Sequence
from enum import Enum
from zoneinfo import ZoneInfo

from msgspec import Struct

from fairdraw.campaigns.odds import parse_odds
from fairdraw.campaigns.records import Status
from fairdraw.campaigns.rules import Limits, Prize, Rules
from fairdraw.campaigns.tally import Tally
from fairdraw.campaigns.views import phase_of
from fairdraw.draws.rolls import Dice, Wheel
from fairdraw.times import day_of, day_start_ms


class Refusal(Enum):
    """Why a draw was not made. The first that applies wins."""

    NOT_OPEN = "not_open"
    DRAWS_PER_USER = "draws_per_user"
    DRAWS = "draws"
    DRAWS_PER_USER_PER_DAY = "draws_per_user_per_day"
    DRAWS_PER_DAY = "draws_per_day"


class Game:
    """One version of the rules with the campaign's seed, made ready for deciding."""

    def __init__(self, rules: Rules, seed: bytes) -> None:
        self.rules = rules
        self.zone = ZoneInfo(rules.timezone)
        self.dice = Dice(seed)
        rolled = [prize for prize in rules.prizes if prize.odds is not None]
        self.wheel = Wheel([parse_odds(prize.odds) for prize in rolled if prize.odds is not None])
        self.segments: list[Prize | None] = [*rolled, None]
        self.consolation = next((prize for prize in rules.prizes if prize.consolation), None)
        self.code_sets = {prize.code_set for prize in rules.prizes if prize.code_set}

    def day_start_ms(self, now_ms: int, days_on: int = 0) -> int:
        return day_start_ms(day_of(now_ms, self.zone) + days_on, self.zone)


class Player(Struct, frozen=True, gc=False):
    """A player's totals as of their latest draw."""

    draws: int = 0
    draws_that_day: int = 0
    last_ms: int = 0
    wins: int = 0
    prizes_won: Mapping[str, int] | None = None

    def draws_since(self, day_start_ms: int) -> int:
        return self.draws_that_day if self.last_ms >= day_start_ms else 0


NEW_PLAYER = Player()


class State(Struct, frozen=True):
    status: Status
    draws: Tally
    given: Mapping[str, Tally]
    players: Mapping[str, Player]  # by alias; one who is missing is new
    codes_left: Mapping[str, int]  # by code set; one that is missing is unlimited


class Entry(Struct, frozen=True, gc=False):
    alias: str
    blocked: bool = False  # loses without a roll


class Drawn(Struct, frozen=True, gc=False):
    player: Player  # with this draw counted
    prize: Prize | None
    draws_left: int | None
    short_of: tuple[str, ...]  # the code sets whose emptiness cost this draw a prize


class Decisions(Struct, frozen=True):
    results: list[Drawn | Refusal]
    draws: Tally
    given: dict[str, Tally]
    players: dict[str, Player]  # only those who drew
    codes_left: dict[str, int]


def chances_left(limits: Limits, draws: int, draws_today: int) -> int | None:
    in_all, a_day = limits.draws_per_user, limits.draws_per_user_per_day
    if a_day is None:
        return None if in_all is None else max(0, in_all - draws)
    return max(0, a_day - draws_today if in_all is None else min(in_all - draws, a_day - draws_today))


def decide(game: Game, state: State, entries: Sequence[Entry], now_ms: int) -> Decisions:
    """Settle a batch in order. Pure, and the same however the entries are split into batches."""
    shelf = _Shelf(game, state, now_ms)
    players: dict[str, Player] = {}
    if phase_of(game.rules, state.status, now_ms) != "open":
        return Decisions(
            [Refusal.NOT_OPEN] * len(entries), state.draws, shelf.given, players, shelf.codes_left
        )

    limits, today_ms = game.rules.limits, shelf.today_ms
    room = len(entries) if limits.draws is None else limits.draws - state.draws.total
    room_today = (
        len(entries) if limits.draws_per_day is None else limits.draws_per_day - state.draws.since(today_ms)
    )
    counted = 0
    results: list[Drawn | Refusal] = []
    for entry in entries:
        alias = entry.alias
        player = players.get(alias) or state.players.get(alias, NEW_PLAYER)
        draws_today = player.draws_since(today_ms)
        if limits.draws_per_user is not None and player.draws >= limits.draws_per_user:
            results.append(Refusal.DRAWS_PER_USER)
        elif counted >= room:
            results.append(Refusal.DRAWS)
        elif limits.draws_per_user_per_day is not None and draws_today >= limits.draws_per_user_per_day:
            results.append(Refusal.DRAWS_PER_USER_PER_DAY)
        elif counted >= room_today:
            results.append(Refusal.DRAWS_PER_DAY)
        else:
            n = player.draws + 1
            prize = None
            shelf.short_of = ()
            if not entry.blocked:
                counted += 1
                rolled = game.segments[game.wheel.spin(game.dice.block, alias, n)]
                prize = rolled and shelf.take(rolled, player)
            prize = prize or (game.consolation and shelf.take(game.consolation, player))
            wins, won = player.wins, player.prizes_won
            if prize:
                wins += not prize.consolation
                won = {**(won or {}), prize.id: (won or {}).get(prize.id, 0) + 1}
            player = players[alias] = Player(n, draws_today + 1, now_ms, wins, won)
            results.append(Drawn(player, prize, chances_left(limits, n, draws_today + 1), shelf.short_of))
    return Decisions(
        results, state.draws.plus(counted, now_ms, today_ms), shelf.given, players, shelf.codes_left
    )


class _Shelf:
    """One batch's working copy of the stock."""

    def __init__(self, game: Game, state: State, now_ms: int) -> None:
        self._wins_max = game.rules.limits.wins_per_user
        self._now_ms = now_ms
        self.today_ms = game.day_start_ms(now_ms)
        self.given = dict(state.given)
        self.codes_left = dict(state.codes_left)
        self.short_of: tuple[str, ...] = ()

    def take(self, prize: Prize, player: Player) -> Prize | None:
        given = self.given.get(prize.id) or Tally()
        if (
            (prize.stock is not None and given.total >= prize.stock)
            or (prize.stock_per_day is not None and given.since(self.today_ms) >= prize.stock_per_day)
            or (prize.per_user is not None and (player.prizes_won or {}).get(prize.id, 0) >= prize.per_user)
            or (self._wins_max is not None and not prize.consolation and player.wins >= self._wins_max)
        ):
            return None
        if prize.code_set is not None and prize.code_set in self.codes_left:
            if not self.codes_left[prize.code_set]:
                self.short_of += (prize.code_set,)
                return None
            self.codes_left[prize.code_set] -= 1
        self.given[prize.id] = given.plus(1, self._now_ms, self.today_ms)
        return prize
