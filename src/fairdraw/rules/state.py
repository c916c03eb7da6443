"""Where a campaign stands: its status, its counts and the head of its log."""

from typing import Literal

from msgspec import Struct

HOUR_MS = 3_600_000


class Tally(Struct, frozen=True, array_like=True, gc=False):
    """A count, with its share of the latest day and hour in which it grew."""

    total: int = 0
    on_last_day: int = 0
    last_ms: int = 0
    in_last_hour: int = 0  # kept for prizes alone

    def since(self, day_start_ms: int) -> int:
        """The count in the day that began then."""
        return self.on_last_day if self.last_ms >= day_start_ms else 0

    def this_hour(self, now_ms: int, day_start_ms: int) -> int:
        """The count in this hour. Hours run from the day's start, so a clock change adds or drops a whole one."""
        hour_start_ms = now_ms - (now_ms - day_start_ms) % HOUR_MS
        return self.in_last_hour if self.last_ms >= hour_start_ms else 0

    def plus(self, count: int, now_ms: int, day_start_ms: int) -> "Tally":
        return Tally(self.total + count, self.since(day_start_ms) + count, now_ms) if count else self

    def plus_prize(self, now_ms: int, day_start_ms: int) -> "Tally":
        return Tally(
            self.total + 1, self.since(day_start_ms) + 1, now_ms, self.this_hour(now_ms, day_start_ms) + 1
        )

    def restocked(self) -> "Tally":
        return Tally(self.total - 1, self.on_last_day, self.last_ms, self.in_last_hour)


Status = Literal["open", "paused", "closed"]


class Campaign(Struct, array_like=True):
    """A campaign's status, counts and log head, as its row stores them and a replay recounts them."""

    number: int
    id: str
    status: Status = "open"
    version: int = 0
    rules_hash: str = ""  # the log's head after its latest rules, which names them for a cache
    log_length: int = 0
    log_head: str = "00" * 32
    log_ms: int = 0
    draws: Tally = Tally()  # those that count toward campaign-wide limits
    blocked_draws: int = 0
    dry_sets: str = ""  # the code sets that the log holds to be empty, with spaces between
    grants: int = 0

    def time_at(self, clock_ms: int) -> int:
        return campaign_time(clock_ms, self.log_ms)


def campaign_time(clock_ms: int, log_ms: int) -> int:
    """The campaign's own time. It never runs backwards, so a corrected clock cannot reopen a day."""
    return max(clock_ms, log_ms)
