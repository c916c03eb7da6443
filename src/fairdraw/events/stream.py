"""Adds events to the Redis Stream, and notices when Redis may have lost some."""

import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fairdraw.cache.redis import SharedCache
from fairdraw.events.parcels import Outcome, Parcel, Result

STREAM = "fairdraw:events"
LENGTH_MAX = 100_000

_SCRIPT = Path(__file__).with_suffix(".lua").read_text()


class StreamSender:
    """A delivery's note is the stream's life: a name that changes whenever entries may have been lost."""

    def __init__(self, redis: SharedCache | None) -> None:
        self._redis = redis

    def send(self, parcels: Sequence[Parcel]) -> Result:
        if self._redis is None:
            return Result(Outcome.UNREACHABLE, "this server has no Redis; set FAIRDRAW_REDIS_URL")
        from redis import ResponseError

        fields = [field for parcel in parcels for field in (parcel.id, parcel.event.type, parcel.payload)]

        def add(client: Any) -> Result:
            try:
                added, life = client.eval(
                    _SCRIPT, 2, STREAM, f"{STREAM}:life", LENGTH_MAX, secrets.token_hex(6), *fields
                )
            except ResponseError as error:
                if "WRONGTYPE" not in str(error):
                    raise
                # Redis itself is well, so the guards must not be told to go without it.
                return Result(Outcome.UNREACHABLE, f"the Redis key {STREAM} is not a stream; delete it")
            if not added:
                return Result(
                    Outcome.UNREACHABLE, "the stream is full of entries that a group has yet to take"
                )
            return Result(Outcome.DELIVERED, life.decode())

        return self._redis.attempt(add) or Result(Outcome.UNREACHABLE, "Redis is unavailable")

    def close(self) -> None:
        """The connections are shared."""
