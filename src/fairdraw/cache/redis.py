"""Redis, as something that may be missing at any moment."""

import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from fairdraw.errors import SetupError
from fairdraw.logs import get_logger

if TYPE_CHECKING:
    from redis import Redis

log = get_logger(__name__)

T = TypeVar("T")

WAIT_S = 0.25
PROBE_EVERY_S = 1.0
CONNECTIONS_MAX = 250


class SharedCache:
    """A failure costs one short time-out. Then Redis is left alone until a background probe finds it back."""

    def __init__(self, url: str) -> None:
        # Installations without Redis need not pay for importing its client.
        import redis
        from redis.backoff import NoBackoff
        from redis.retry import Retry

        options: dict[str, Any] = {
            "socket_timeout": WAIT_S,
            "socket_connect_timeout": WAIT_S,
            "retry": Retry(NoBackoff(), 0),  # a retried pop or increment could run twice
            "max_connections": CONNECTIONS_MAX,
            "protocol": 2,
        }
        self._sentinels: list[Redis] = []
        try:
            if "sentinel" in url.partition("://")[0].lower():
                from fairdraw.cache.sentinel import open_through_sentinels

                self._client, self._sentinels = open_through_sentinels(url, options)
            else:
                self._client = redis.Redis.from_url(url, **options)
        except ValueError:
            raise SetupError(
                "FAIRDRAW_REDIS_URL cannot be read; write redis://:PASSWORD@HOST:PORT/NUMBER or "
                "redis+sentinel://:PASSWORD@HOST:PORT,HOST:PORT/NAME/NUMBER?sentinel_password=PASSWORD, "
                "leaving out a password that is not needed and percent-encoding its punctuation"
            ) from None
        self._failures = (redis.RedisError, OSError)
        self._probing = threading.Lock()
        self._closed = False

    @property
    def is_up(self) -> bool:
        return not self._probing.locked()

    def attempt(self, work: Callable[["Redis"], T]) -> T | None:
        """The result of `work`, or None without Redis."""
        if not self.is_up:
            return None
        try:
            return work(self._client)
        except self._failures as error:
            if self._probing.acquire(blocking=False):
                log.warning("Redis is unavailable; going on without it", cause=type(error).__name__)
                threading.Thread(target=self._probe, name="fairdraw-redis-probe", daemon=True).start()
            return None

    def close(self) -> None:
        self._closed = True
        for client in (self._client, *self._sentinels):
            client.close()

    def _probe(self) -> None:
        while True:
            time.sleep(PROBE_EVERY_S)
            if self._closed:
                return
            try:
                self._client.set("fairdraw:probe", 1, ex=1)  # a full or read-only Redis still answers PING
            except self._failures:
                continue
            log.info("Redis is back")
            self._probing.release()
            return
