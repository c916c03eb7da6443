"""A clock that moves only when told to."""

from datetime import UTC, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)


class Clock:
    """Call it for the time in milliseconds since the epoch."""

    def __init__(self, start: str = "2027-03-02T12:00Z") -> None:
        self.set(start)

    def __call__(self) -> int:
        return self._now_ms

    def set(self, text: str) -> None:
        """Jump to an ISO 8601 time; UTC if it has no offset."""
        moment = datetime.fromisoformat(text)
        self._now_ms: int = (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // MILLISECOND

    def advance(self, **duration: float) -> None:
        """Move on by `timedelta(**duration)`."""
        self._now_ms += timedelta(**duration) // MILLISECOND


class Running:
    """Stands for a server's process: its monotonic clock, and its count of running time."""

    def __init__(self, storage, clock: Clock) -> None:
        from fairdraw.storage.pruning import RunningTime

        self.storage, self.clock, self.monotonic_s = storage, clock, 0.0
        self.time = RunningTime(lambda: self.monotonic_s)
        storage.write(self.time.note)

    def run_for(self, **duration: float) -> None:
        """Let time really pass, with a reading of the clock at each end."""
        self.storage.write(self.time.note)
        self.monotonic_s += timedelta(**duration).total_seconds()
        self.clock.advance(**duration)
        self.storage.write(self.time.note)
