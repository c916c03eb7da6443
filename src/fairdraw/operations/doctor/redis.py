"""The examination of Redis, through the client that a server uses."""

import secrets
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import Any

from redis import RedisError

from fairdraw.cache.redis import SharedCache
from fairdraw.operations.doctor.findings import Verdict, graded, level_of
from fairdraw.operations.doctor.machine import clock_skew
from fairdraw.times import Clock

VERSION_MIN = (6, 2)  # LPOP with a count
TRIES_MAX = 3  # a server's time-out is short enough for one slow moment to pass it


def examine_redis(url: str, clock: Clock) -> Iterator[Verdict]:
    with closing(SharedCache(url)) as cache:
        yield from cache.attempt(partial(_examine, clock)) or ()


def _examine(clock: Clock, redis: Any) -> list[Verdict]:
    for _ in range(TRIES_MAX):
        try:
            return list(_verdicts(clock, redis))
        except (RedisError, OSError) as error:
            cause = str(error).partition("\n")[0].rstrip(".")
    remedy = (
        "start it, give it memory, or correct FAIRDRAW_REDIS_URL; until then servers share no rate limits"
    )
    return [Verdict("reachable", "failure", f"it takes no writes ({cause})", remedy)]


def _verdicts(clock: Clock, redis: Any) -> Iterator[Verdict]:
    def now_ms() -> int:
        seconds, microseconds = redis.time()
        return int(seconds * 1000 + microseconds // 1000)

    key = f"fairdraw:doctor:{secrets.token_hex(8)}"
    redis.set(key, 1, ex=5)  # a full or read-only Redis still answers PING
    redis.delete(key)
    yield Verdict("reachable", "ok", "it takes writes")
    version = str(redis.info("server")["redis_version"])
    is_old = tuple(map(int, version.split(".")[:2])) < VERSION_MIN
    yield graded("version", level_of(failure=is_old), version, "use Redis 6.2 or later, or Valkey")
    yield clock_skew(now_ms, clock)
