"""Redis, as something that may be missing at any moment."""

import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

from fairdraw.errors import SetupError
from fairdraw.logs import get_logger

if TYPE_CHECKING:
    from redis import Redis

log = get_logger(__name__)

T = TypeVar("T")

WAIT_S = 0.25
PROBE_EVERY_S = 1.0
CONNECTIONS_MAX = 250
REFUSAL_KEPT_S = 60.0

Feature = Literal["guards", "pool", "stream"]


class _RefusedCommand(NamedTuple):
    at: float
    cause: str


class SharedCache:
    """The client that all features share, and what it has learnt of Redis's health.

    An outage costs one short time-out. Then Redis is left alone until a background probe finds it back.
    A command that a healthy Redis refuses rests only the feature that sent it.
    """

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
        self._refused = redis.ResponseError
        # These say that one key is out of reach, not that Redis is unwell.
        self._barred = (redis.exceptions.NoPermissionError, redis.exceptions.AskError)
        self._refusals: dict[Feature, _RefusedCommand] = {}
        self._probing = threading.Lock()
        self._closed = False

    @property
    def is_up(self) -> bool:
        return not self._probing.locked()

    def refusal(self, feature: Feature) -> str | None:
        """The kind of error with which Redis refused this feature in the last minute, if it did."""
        latest = self._refused_within(feature, REFUSAL_KEPT_S)
        return latest.cause if latest else None

    def attempt(self, work: Callable[["Redis"], T], feature: Feature | None = None) -> T | None:
        """The result of `work`, or None if Redis is unavailable or refuses it."""
        if not self.is_up or (feature and self._refused_within(feature, PROBE_EVERY_S)):
            return None
        try:
            return work(self._client)
        except self._failures as error:
            cause = type(error).__name__  # the message can quote a command's arguments
            is_refusal = isinstance(error, self._refused) and self._is_healthy()
            if not is_refusal:
                self._note_outage(cause)
            elif feature:
                self._note_refusal(feature, cause)
            return None

    def close(self) -> None:
        self._closed = True
        for client in (self._client, *self._sentinels):
            client.close()

    def _refused_within(self, feature: Feature, seconds: float) -> _RefusedCommand | None:
        latest = self._refusals.get(feature)
        if latest and time.monotonic() - latest.at < seconds:
            return latest
        return None

    def _note_refusal(self, feature: Feature, cause: str) -> None:
        if self.refusal(feature) is None:
            log.warning(
                "Redis refuses one feature; see `fairdraw doctor` and ACL LOG", feature=feature, cause=cause
            )
        self._refusals[feature] = _RefusedCommand(time.monotonic(), cause)

    def _note_outage(self, cause: str) -> None:
        if self._probing.acquire(blocking=False):
            log.warning("Redis is unavailable; going on without it", cause=cause)
            threading.Thread(target=self._probe, name="fairdraw-redis-probe", daemon=True).start()

    def _is_healthy(self) -> bool:
        try:
            self._client.set("fairdraw:probe", 1, ex=1)  # a full or read-only Redis still answers PING
        except self._failures as error:
            return isinstance(error, self._barred)
        return True

    def _probe(self) -> None:
        while True:
            time.sleep(PROBE_EVERY_S)
            if self._closed:
                return
            if self._is_healthy():
                log.info("Redis is back")
                self._probing.release()
                return
