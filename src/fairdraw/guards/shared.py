"""The same trails in Redis, so that all servers count together. One round trip for each batch."""

from collections.abc import Sequence
from hashlib import blake2b
from pathlib import Path
from typing import Any

import msgspec

from fairdraw.cache.redis import SharedCache
from fairdraw.errors import RateLimited
from fairdraw.guards.rules import EVIDENCE_MAX
from fairdraw.guards.visits import STEP, WINDOW_MS, Visit, too_many

KEYS = ("fairdraw:{guards}:young", "fairdraw:{guards}:old")
KEPT_S = 2 * 3_600
ENTRY_OVERHEAD_BYTES = 90

# Lua can unpack 8,000 values at once.
_VISITS_PER_CALL = 500
_SCRIPT = Path(__file__).with_name("shared.lua").read_text()


def _field(campaign_id: str, kind: str, name: str | int) -> str:
    return blake2b(f"{campaign_id} {kind} {name}".encode(), digest_size=9).hexdigest()


class SharedTrails:
    def __init__(self, redis: SharedCache, bytes_max: int) -> None:
        self._redis = redis
        self._bounds = (WINDOW_MS, EVIDENCE_MAX * STEP.size, bytes_max // 2, ENTRY_OVERHEAD_BYTES, KEPT_S)

    def admit(self, visits: Sequence[Visit]) -> list[RateLimited | bool]:
        """A refusal for each, or whether the player is marked as out of chances. Trails gain what other
        servers saw. Without Redis everyone passes, on what this process knows."""
        outcomes: list[RateLimited | bool] = []
        for first in range(0, len(visits), _VISITS_PER_CALL):
            part = visits[first : first + _VISITS_PER_CALL]
            answers = self._call(part, []) if self._redis.is_up else None
            if answers is None:
                return outcomes + [False] * (len(visits) - first)
            for visit, (refuser, detail, *evidence) in zip(part, answers, strict=True):
                if refuser:
                    outcomes.append(too_many(visit.trails[refuser - 1].kind, detail))
                    continue
                outcomes.append(bool(detail))
                for trail, steps in zip(visit.trails, evidence, strict=False):
                    # Redis knows more, unless it has lost its memory.
                    if len(steps) >= min(len(trail.steps), EVIDENCE_MAX * STEP.size):
                        trail.steps = steps
        return outcomes

    def mark(self, marks: Sequence[tuple[Visit, bool]]) -> None:
        """Note who is now out of chances, or no longer is."""
        self._call(
            [], [(_field(v.policy.campaign_id, "spent", v.user_id), "1" * spent) for v, spent in marks]
        )

    def _call(self, visits: Sequence[Visit], marks: list[Any]) -> Any:
        packed = msgspec.msgpack.encode([*self._bounds, list(map(_spelt, visits)), marks])
        steps = b"".join(
            [trail.step for visit in visits for trail in visit.trails]
        )  # Lua cannot unpack bytes
        return self._redis.attempt(lambda redis: redis.eval(_SCRIPT, 2, *KEYS, steps, packed))


def _spelt(visit: Visit) -> Any:
    campaign = visit.policy.campaign_id
    trails = [
        (_field(campaign, t.kind, t.name), t.limit, len(t.step), t.bytes_kept, t.kind != "address")
        for t in visit.trails
    ]
    return visit.at_ms, _field(campaign, "spent", visit.user_id), trails
