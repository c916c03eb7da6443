"""A player's chances: the free allowance first, then what the shop granted."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from fairdraw.rules.model import Limits

_NEVER_MS = 2**62


class Player(Struct, frozen=True, gc=False):
    """A player's totals as of their latest draw."""

    draws: int = 0
    draws_that_day: int = 0  # free ones
    last_ms: int = 0
    wins: int = 0
    prizes_won: Mapping[str, int] | None = None
    earned: int = 0  # how many of the draws were granted

    def draws_since(self, day_start_ms: int) -> int:
        return self.draws_that_day if self.last_ms >= day_start_ms else 0


NEW_PLAYER = Player()


class Earned(Struct, frozen=True, array_like=True, gc=False):
    """What is left of one grant."""

    seq: int
    left: int
    expires_ms: int | None


def usable(grants: Sequence[Earned], now_ms: int) -> list[Earned]:
    """The grants that still give chances, in the order of spending: the first to expire, then the oldest."""
    live = (grant for grant in grants if grant.left and now_ms < (grant.expires_ms or _NEVER_MS))
    return sorted(live, key=lambda grant: (grant.expires_ms or _NEVER_MS, grant.seq))


def spend_one(usable_grants: Sequence[Earned]) -> list[Earned]:
    """The usable grants after one chance of the first is spent."""
    first, *others = usable_grants
    if first.left == 1:
        return others
    return [Earned(first.seq, first.left - 1, first.expires_ms), *others]


def free_left(limits: Limits, free_draws: int, free_today: int) -> int | None:
    """How many free draws a player may still make today. None means that there is no limit."""
    left = None
    if limits.draws_per_user is not None:
        left = limits.draws_per_user - free_draws
    if limits.draws_per_user_per_day is not None:
        left_today = limits.draws_per_user_per_day - free_today
        if left is None or left_today < left:
            left = left_today
    if left is not None and left < 0:
        return 0  # an edit lowered the limit
    return left


def chances_left(
    limits: Limits, player: Player, grants: Sequence[Earned], now_ms: int, today_ms: int
) -> int | None:
    free = free_left(limits, player.draws - player.earned, player.draws_since(today_ms))
    return None if free is None else free + sum(grant.left for grant in usable(grants, now_ms))
