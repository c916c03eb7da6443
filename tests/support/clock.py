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
