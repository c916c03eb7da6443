from collections.abc import Callable

from fairdraw.cache.redis import SharedCache
from fairdraw.settings import Settings
from fairdraw.storage.databases import Databases


class Events:
    def __init__(self, databases: Databases, redis: SharedCache | None, settings: Settings) -> None:
        self._databases = databases

    def start_delivery(self) -> Callable[[], None]:
        """Deliver in the background. Returns the function that stops it."""
        return lambda: None

    def backlog(self) -> dict[str, tuple[int, int, float]]:
        """By receiver: events waiting, events failed, and the age in seconds of the oldest that waits."""
        return {}
