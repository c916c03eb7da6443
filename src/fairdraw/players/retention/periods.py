"""How long personal data is kept."""

from msgspec import Struct

from fairdraw.errors import SetupError

DAY_MS = 86_400_000


class Periods(Struct, frozen=True):
    """In days. What has no period is kept for good."""

    days: int | None
    winner_days: int | None

    def __post_init__(self) -> None:
        if self.days and self.winner_days and self.winner_days < self.days:
            raise SetupError(
                f"FAIRDRAW_WINNER_RETENTION_DAYS is {self.winner_days}, which would keep winners for less "
                f"than others; make it at least FAIRDRAW_RETENTION_DAYS, which is {self.days}"
            )

    def __str__(self) -> str:
        return f"winners: {_span(self.winner_days)}; others: {_span(self.days)}"

    @property
    def are_set(self) -> bool:
        return bool(self.days or self.winner_days)

    def cutoff_ms(self, now_ms: int, *, of_winners: bool) -> int | None:
        """What last changed then, or earlier, is old enough."""
        days = self.winner_days if of_winners else self.days
        return None if days is None else now_ms - days * DAY_MS


def _span(days: int | None) -> str:
    if days is None:
        return "kept for good"
    return "1 day" if days == 1 else f"{days:,} days"
