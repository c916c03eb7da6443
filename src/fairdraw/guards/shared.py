"""The same trails in Redis, so that all servers count together. One round trip for each batch."""

import struct
from collections.abc import Sequence
from hashlib import blake2s
from pathlib import Path
from typing import Any

from fairdraw.cache.redis import SharedCache
from fairdraw.errors import RateLimited
from fairdraw.guards.visits import STEP, WINDOW_MS, RequestFacts, too_many
from fairdraw.rules.guards import EVIDENCE_MAX

KEYS = ("fairdraw:{guards}:young", "fairdraw:{guards}:old")
KEPT_S = 2 * 3_600
ENTRY_OVERHEAD_BYTES = 90

# Lua can unpack 8,000 values at once.
_VISITS_PER_CALL = 500
_FIELD_BYTES = 9
_HEAD = struct.Struct(">BI")
_KINDS = {"account": 0, "device": 1, "address": 2}
_SCRIPT = Path(__file__).with_name("shared.lua").read_text()


def _field(campaign_id: str, kind: str, name: str | int) -> bytes:
    return blake2s(f"{campaign_id} {kind} {name}".encode()).digest()[:_FIELD_BYTES]


class SharedWindows:
    def __init__(self, redis: SharedCache, bytes_max: int) -> None:
        self._redis = redis
        self._bounds = (WINDOW_MS, EVIDENCE_MAX * STEP.size, bytes_max // 2, ENTRY_OVERHEAD_BYTES, KEPT_S)

    def admit(self, visits: Sequence[RequestFacts]) -> list[RateLimited | bool]:
        """A refusal for each, or whether the player is marked as out of chances. Trails gain what other
        servers saw. Without Redis everyone passes, on what this process knows."""
        outcomes: list[RateLimited | bool] = [False] * len(visits)
        for first in range(0, len(visits), _VISITS_PER_CALL):
            news = self._call(visits[first : first + _VISITS_PER_CALL], b"") if self._redis.is_up else None
            for number, refuser, detail, *evidence in news or ():
                place = first + number - 1
                trails = visits[place].trails
                outcomes[place] = too_many(trails[refuser - 1].kind, detail) if refuser else bool(detail)
                for trail, steps in zip(trails, evidence, strict=False):
                    # Redis knows more, unless it has lost its memory.
                    if len(steps) >= min(len(trail.steps), EVIDENCE_MAX * STEP.size):
                        trail.steps = steps
        return outcomes

    def mark(self, marks: Sequence[tuple[str, str, bool]]) -> None:
        """Note, by campaign and user_id, who is now out of chances, or no longer is."""
        self._call(
            [], b"".join([_field(name, "account", user) + bytes([spent]) for name, user, spent in marks])
        )

    def _call(self, visits: Sequence[RequestFacts], marks: bytes) -> Any:
        parts: list[bytes] = []
        for visit in visits:
            campaign_id = visit.policy.campaign_id
            for trail in visit.trails:
                kind = trail.kind
                parts += (
                    _field(campaign_id, kind, trail.name),
                    _HEAD.pack(_KINDS[kind], trail.limit),
                    trail.step,
                )
        packed = b"".join(parts)
        arguments = (*KEYS, packed, marks, *self._bounds)
        return self._redis.attempt(lambda redis: redis.eval(_SCRIPT, 2, *arguments), "guards")
