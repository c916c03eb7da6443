"""A count with a share for the current day."""

from msgspec import Struct


class Tally(Struct, frozen=True, array_like=True, gc=False):
    total: int = 0
    on_last_day: int = 0
    last_ms: int = 0

    def since(self, day_start_ms: int) -> int:
        return self.on_last_day if self.last_ms >= day_start_ms else 0

    def plus(self, count: int, now_ms: int, day_start_ms: int) -> "Tally":
        return Tally(self.total + count, self.since(day_start_ms) + count, now_ms) if count else self
