"""The guards of one server process, which take requests a batch at a time.

    admit           on the event loop: apply this process's limits
    admit_shared    in a thread, only with Redis: apply the limits of all servers
    take_back       on the event loop: uncount what `admit_shared` refused
    find_spent      on the event loop: who was last seen with no chances
    note_spent      on the event loop, or with Redis in a thread: who has none now

The last `admit` step that applies also judges, and notes `blocked` and `subjects` on each request that passes.
"""

from collections.abc import Collection, Mapping, Sequence

from fairdraw.cache.generations import Generations
from fairdraw.cache.redis import SharedCache
from fairdraw.errors import RateLimited
from fairdraw.guards.block_filter import BlockFilter
from fairdraw.guards.bots import find_bots
from fairdraw.guards.hits import Hits
from fairdraw.guards.shared_windows import SharedWindows
from fairdraw.guards.suspects import Verdicts
from fairdraw.guards.windows import HIT, NO_DEVICE, LocalWindows, Policy, RequestFacts
from fairdraw.settings import Settings
from fairdraw.values.addresses import Address
from fairdraw.values.times import Clock, system_clock

MEGABYTE = 1_000_000


class Guards:
    """What one server process remembers of its callers. The pipelines of all its databases share it."""

    def __init__(self, settings: Settings, redis: SharedCache | None, clock: Clock = system_clock) -> None:
        memory = settings.guard_memory_mb * MEGABYTE
        self._clock = clock
        self._windows = LocalWindows(memory * 7 // 8)
        self._spent = Generations(memory // 8)  # marks the players who were last seen with no chances
        self._shared = SharedWindows(redis, settings.guard_redis_mb * MEGABYTE) if redis else None
        self.is_shared = redis is not None
        self.blocklist = BlockFilter()
        self.verdicts = Verdicts()
        self.hits = Hits()

    def admit(self, batch: Sequence[RequestFacts]) -> dict[int, RateLimited]:
        """Count a batch in this process, and return the refusals by index."""
        refusals = self._windows.admit(batch, self._clock())
        if not self.is_shared:  # or else the verdict waits for what other servers saw
            self._judge(batch, refusals)
        return refusals

    def admit_shared(self, batch: Sequence[RequestFacts]) -> dict[int, RateLimited]:
        """Count in Redis the requests that `admit` passed, and return the refusals by index. This blocks."""
        if self._shared is None:
            return {}
        refusals = self._shared.admit(batch)
        self._judge(batch, refusals)
        return refusals

    def take_back(self, batch: Sequence[RequestFacts], refusals: Mapping[int, RateLimited]) -> None:
        """Uncount in this process the requests that `admit_shared` refused."""
        for index, refusal in refusals.items():
            self._windows.take_back(batch[index], refusal)

    def admit_reader(self, policy: Policy, user_id: str, address: Address | None) -> None:
        """Apply the limits of drawing to a player's other request, counted apart and in this process."""
        self._windows.admit_reader(policy, user_id, address, self._clock())

    def block_candidates(
        self, policy: Policy, user_id: str, address: Address | None, device_id: str | None
    ) -> tuple[str, ...]:
        """What this player's draw would look up in the blocklist: nearly always, nothing."""
        if device_id and device_id.lower() in NO_DEVICE:
            device_id = None
        facts = RequestFacts(policy, user_id, None, address, device_id, None)
        self.blocklist.note_candidates((facts,))
        return facts.subjects

    def find_spent(self, batch: Sequence[RequestFacts]) -> list[int]:
        """Return the indexes of the players who were last seen with no chances. It is only a hint."""
        spent = []
        first_visit_bytes = HIT.size
        for index, facts in enumerate(batch):
            if len(facts.account_hits) > first_visit_bytes and self._spent.get(_player_key(facts)):
                facts.spent = True
            if facts.spent:
                spent.append(index)
        return spent

    def note_spent(self, batch: Sequence[RequestFacts], spent: Collection[int]) -> None:
        """Note that the players at these indexes have no chances, and the rest some. With Redis this blocks."""
        changed = [facts for index, facts in enumerate(batch) if facts.spent != (index in spent)]
        for facts in changed:
            facts.spent = not facts.spent
            self._spent.put(_player_key(facts), b"1" if facts.spent else b"")
        if changed and self._shared:
            self._shared.mark(changed)

    def _judge(self, batch: Sequence[RequestFacts], refused: Collection[int]) -> None:
        """Note on each request that passed which blocks it may fall under, and whether it comes from a bot."""
        if refused:
            batch = [facts for index, facts in enumerate(batch) if index not in refused]
        self.blocklist.note_candidates(batch)
        for facts, signs in find_bots(batch, self.blocklist.forgiven):
            self.verdicts.note(facts, signs)
            self.hits.note(facts, [f"{sign.kind}:{sign.name}" for sign in signs], judged=True)
            facts.blocked = facts.policy.rules.bots == "enforce"


def _player_key(facts: RequestFacts) -> int:
    return hash((facts.policy.campaign_id, facts.user_id))
