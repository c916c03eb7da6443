"""Where a campaign stands: its status, its counts and the head of its log."""

from typing import Literal

from msgspec import Struct

from fairdraw.rules.tally import Tally

Status = Literal["open", "paused", "closed"]


class Campaign(Struct, array_like=True):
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
    """A campaign's time never runs backwards, so a corrected clock cannot reopen a day."""
    return max(clock_ms, log_ms)
