"""A batch of draws from the network: the guards first, so that the database sees only what matters."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any

from msgspec import Struct

from fairdraw.cache.generations import Generations
from fairdraw.cache.redis import SharedCache
from fairdraw.draws.games import Games
from fairdraw.draws.messages import Draw, DrawRequest
from fairdraw.draws.refusals import blocked
from fairdraw.draws.settle import answer_without_drawing
from fairdraw.errors import FairdrawError, LimitReached
from fairdraw.guards.block_filter import BlockFilter
from fairdraw.guards.bots import judge
from fairdraw.guards.shared import SharedTrails
from fairdraw.guards.suspects import Verdicts
from fairdraw.guards.visits import LocalTrails, Visit
from fairdraw.settings import Settings
from fairdraw.storage import Storage

MEGABYTE = 1_000_000

# Settles a batch, and returns after its commit.
Commit = Callable[[Sequence[DrawRequest]], Sequence[Draw | FairdrawError]]


class Attempt(Struct, frozen=True, gc=False):
    visit: Visit
    request: DrawRequest
    refuses_blocked: bool


class GuardedDraws:
    """One server process's guards. `trails` belongs to the event loop, and `run` to the writer."""

    def __init__(
        self,
        storage: Storage,
        redis: SharedCache | None,
        settings: Settings,
        games: Games,
        settle: Commit,
    ) -> None:
        self._storage = storage
        self._games = games
        self._settle = settle
        memory = settings.guard_memory_mb * MEGABYTE
        self.trails = LocalTrails(memory * 7 // 8)
        self._spent_bytes = memory // 8
        self._spent = Generations(self._spent_bytes)
        self._shared = SharedTrails(redis, settings.guard_redis_mb * MEGABYTE) if redis else None
        self.blocklist = BlockFilter()
        self.verdicts = Verdicts()

    def on(self, storage: Storage, settle: Commit) -> "GuardedDraws":
        """The same guards, for the writer of one database."""
        other = copy(self)
        other._storage, other._settle, other._spent = storage, settle, Generations(self._spent_bytes)
        return other

    def run(self, attempts: Sequence[Attempt]) -> list[Draw | FairdrawError]:
        answers: list[Any] = [None] * len(attempts)
        admitted = (
            self._shared.admit([a.visit for a in attempts]) if self._shared else [False] * len(attempts)
        )
        spent: dict[int, None] = {}
        for place, (attempt, outcome) in enumerate(zip(attempts, admitted, strict=True)):
            if isinstance(outcome, FairdrawError):
                answers[place] = outcome
            elif self._judge(attempt) and attempt.refuses_blocked and attempt.request.key is None:
                answers[place] = blocked()  # with a key, a stored answer would come first
            elif outcome or self._spent.get(_player(attempt)):
                spent[place] = None

        # The mark only chooses the way. SQL still decides, so a grant or an edit counts at once.
        if spent:
            requests = [attempts[place].request for place in spent]
            found = self._storage.read(lambda tx: answer_without_drawing(self._games, tx, requests))
            for place, answer in zip(spent, found, strict=True):
                # A stored draw is given only under the lock, which waits for a synchronous standby.
                answers[place] = answer if isinstance(answer, FairdrawError) else None
        if rest := [place for place, answer in enumerate(answers) if answer is None]:
            requests = [attempts[place].request for place in rest]
            marks = []
            for place, result in zip(rest, self._settle(requests), strict=True):
                answers[place] = result
                is_spent = (
                    result.draws_left == 0 if isinstance(result, Draw) else isinstance(result, LimitReached)
                )
                if is_spent != (place in spent):
                    self._spent.put(_player(attempts[place]), b"1" * is_spent)
                    marks.append((attempts[place].visit, is_spent))
            if marks and self._shared:
                self._shared.mark(marks)
        return answers

    def _judge(self, attempt: Attempt) -> bool:
        visit, request = attempt.visit, attempt.request
        request.subjects = self.blocklist.candidates(visit)
        mode = visit.policy.rules.bots
        if mode != "off" and (findings := judge(visit, self.blocklist.forgiven)):
            self.verdicts.note(visit, findings)
            request.blocked = mode == "enforce"
        return request.blocked


def _player(attempt: Attempt) -> int:
    return hash((attempt.request.campaign_id, attempt.request.user_id))
