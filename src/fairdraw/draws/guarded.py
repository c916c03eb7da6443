"""A batch of draws from the network: the guards first, so that the database sees only what matters."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from fairdraw.cache.generations import Generations
from fairdraw.cache.redis import SharedCache
from fairdraw.campaigns.rules_cache import RulesCache
from fairdraw.draws.messages import Draw, DrawRequest, EncodedDraw
from fairdraw.draws.refusals import blocked
from fairdraw.draws.transaction import answer_without_drawing
from fairdraw.errors import FairdrawError, LimitReached, RateLimited
from fairdraw.guards.block_filter import BlockFilter
from fairdraw.guards.bots import judge
from fairdraw.guards.shared import SharedWindows
from fairdraw.guards.suspects import Verdicts
from fairdraw.guards.visits import LocalWindows, RequestFacts
from fairdraw.settings import Settings
from fairdraw.storage import Storage

MEGABYTE = 1_000_000

# Settles a batch, and returns after its commit.
Commit = Callable[[Sequence[DrawRequest]], Sequence[Draw | EncodedDraw | FairdrawError]]


class Attempt(Struct, frozen=True, gc=False):
    visit: RequestFacts | None  # None once it has been judged
    request: DrawRequest
    refuses_blocked: bool


class GuardedDraws:
    """One server process's guards. `admit` belongs to the event loop, and `run` to the batcher's threads."""

    def __init__(self, redis: SharedCache | None, settings: Settings, rules_cache: RulesCache) -> None:
        self._rules_cache = rules_cache
        memory = settings.guard_memory_mb * MEGABYTE
        self.trails = LocalWindows(memory * 7 // 8)
        self._spent = Generations(memory // 8)
        self._shared = SharedWindows(redis, settings.guard_redis_mb * MEGABYTE) if redis else None
        self.blocklist = BlockFilter()
        self.verdicts = Verdicts()

    def admit(self, visit: RequestFacts, request: DrawRequest, refuses_blocked: bool) -> Attempt:
        """Raises RateLimited by this process's own counts. Without Redis these are all the evidence there is."""
        self.trails.admit(request.campaign_id, visit.at_ms, visit.trails)
        if self._shared:
            return Attempt(visit, request, refuses_blocked)
        self._judge(visit, request)
        return Attempt(None, request, refuses_blocked)

    def run(
        self, storage: Storage, settle: Commit, attempts: Sequence[Attempt]
    ) -> list[Draw | EncodedDraw | FairdrawError]:
        answers: list[Any] = [None] * len(attempts)
        requests = [attempt.request for attempt in attempts]
        admitted = self._share(attempts)
        spent: dict[int, None] = {}
        for place, request in enumerate(requests):
            if admitted and isinstance(admitted[place], FairdrawError):
                answers[place] = admitted[place]
            elif request.blocked and request.key is None and attempts[place].refuses_blocked:
                answers[place] = blocked()  # with a key, a stored answer would come first
            elif (admitted and admitted[place]) or self._spent.get(
                hash((request.campaign_id, request.user_id))
            ):
                spent[place] = None

        # The mark only chooses the way. SQL still decides, so a grant or an edit counts at once.
        if spent:
            asked = [requests[place] for place in spent]
            found = storage.read(lambda tx: answer_without_drawing(self._rules_cache, tx, asked))
            for place, answer in zip(spent, found, strict=True):
                # A stored draw is given only under the lock, which waits for a synchronous standby.
                answers[place] = answer if isinstance(answer, FairdrawError) else None
        if rest := [place for place, answer in enumerate(answers) if answer is None]:
            marks = []
            for place, result in zip(rest, settle([requests[place] for place in rest]), strict=True):
                answers[place] = result
                is_spent = (
                    isinstance(result, LimitReached)
                    if isinstance(result, FairdrawError)
                    else result.draws_left == 0
                )
                if is_spent != (place in spent):
                    player = (requests[place].campaign_id, requests[place].user_id)
                    self._spent.put(hash(player), b"1" * is_spent)
                    marks.append((*player, is_spent))
            if marks and self._shared:
                self._shared.mark(marks)
        return answers

    def _share(self, attempts: Sequence[Attempt]) -> Sequence[RateLimited | bool]:
        """Apply all servers' counts, and judge by their evidence. Empty without Redis."""
        if not self._shared:
            return ()
        visits = [attempt.visit for attempt in attempts if attempt.visit]
        admitted = self._shared.admit(visits)
        for visit, attempt, outcome in zip(visits, attempts, admitted, strict=True):
            if not isinstance(outcome, RateLimited):
                self._judge(visit, attempt.request)
        return admitted

    def _judge(self, visit: RequestFacts, request: DrawRequest) -> None:
        request.subjects = self.blocklist.candidates(visit)
        mode = visit.policy.rules.bots
        if mode != "off" and (findings := judge(visit, self.blocklist.forgiven)):
            self.verdicts.note(visit, findings)
            request.blocked = mode == "enforce"
