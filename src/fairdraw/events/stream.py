"""Adds events to the Redis Stream, and notices when Redis may have lost some."""

import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fairdraw.cache.redis import SharedCache
from fairdraw.events.deliveries import Delivery, Outcome, Result

STREAM = "fairdraw:events"
LENGTH_MAX = 100_000

_LIFE = f"{STREAM}:life"
# A cluster lets a script use only keys of one slot, and the braces put this one in the stream's. Elsewhere the
# plain name stays, since a new life sends a day's events again.
_LIFE_IN_CLUSTER = f"fairdraw:{{{STREAM}}}:life"

_SCRIPT = Path(__file__).with_suffix(".lua").read_text()


class StreamSender:
    """Adds batches to the stream.

    A result's note is the stream's life: a name that changes whenever entries may have been lost.
    """

    def __init__(self, redis: SharedCache | None) -> None:
        self._redis = redis
        self._life_key = _LIFE

    def send(self, batch: Sequence[Delivery]) -> Result:
        if self._redis is None:
            return Result(Outcome.UNREACHABLE, "this server has no Redis; set FAIRDRAW_REDIS_URL")
        from redis import ResponseError

        fields = [
            field for delivery in batch for field in (delivery.id, delivery.event.type, delivery.payload)
        ]

        def add(client: Any) -> Result:
            try:
                added, life = self._run_script(client, fields)
            except ResponseError as error:
                if "WRONGTYPE" not in str(error):
                    raise
                return Result(Outcome.UNREACHABLE, f"the Redis key {STREAM} is not a stream; delete it")
            if not added:
                return Result(
                    Outcome.UNREACHABLE, "the stream is full of entries that a group has yet to take"
                )
            return Result(Outcome.DELIVERED, life.decode())

        if result := self._redis.attempt(add, "stream"):
            return result
        if self._redis.is_up and (cause := self._redis.refusal("stream")):
            return Result(
                Outcome.UNREACHABLE,
                f"Redis refuses the stream's script ({cause}); see `fairdraw doctor` and ACL LOG",
            )
        return Result(Outcome.UNREACHABLE, "Redis is unavailable")

    def close(self) -> None:
        """Do nothing, since the connections are shared."""

    def _run_script(self, client: Any, fields: Sequence[str | bytes]) -> Any:
        from redis.exceptions import ClusterCrossSlotError

        arguments = (LENGTH_MAX, secrets.token_hex(6), *fields)
        try:
            return client.eval(_SCRIPT, 2, STREAM, self._life_key, *arguments)
        except ClusterCrossSlotError:  # refused before it ran
            self._life_key = _LIFE_IN_CLUSTER
            return client.eval(_SCRIPT, 2, STREAM, self._life_key, *arguments)
