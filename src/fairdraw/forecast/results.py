"""All that a forecast shows, for terminals, pages and programs."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

Traffic = Literal["even", "launch", "daily"]
WarningKind = Literal[
    "gone_early",
    "left_over",
    "gone_early_daily",
    "moments_unclaimed",
    "turned_away",
    "secret_moments",
    "out_of_codes",
    "no_segments",
    "guarantee_unreached",
    "guarantee_unmet",
    "few_entrants",
]


class Estimate(Struct, frozen=True):
    """A real campaign with this traffic falls from `low` to `high` about 99 times in 100, or more."""

    expected: float
    low: float
    high: float


class PrizeForecast(Struct, frozen=True, kw_only=True):
    id: str
    name: str
    stock: int | None
    wins: Estimate
    cost: Estimate | None
    sells_out: datetime | None  # in the median run
    remaining: list[int] | None  # at each of the forecast's `times`; None without a stock
    given: int = 0  # before the forecast starts, and not among its `wins`

    @property
    def left(self) -> int | None:
        """The stock with which the forecast starts."""
        return None if self.stock is None else max(0, self.stock - self.given)


class DrawingPrizeForecast(Struct, frozen=True, kw_only=True):
    """A drawing's prize, counted in full: grants and imported entrants may give it winners who are not played."""

    drawing: str
    id: str
    name: str
    wins: Estimate
    cost: Estimate | None


class ForecastWarning(Struct, frozen=True):
    kind: WarningKind
    prize: str | None
    message: str


class Forecast(Struct, frozen=True, kw_only=True):
    campaign: str
    players: int
    draws_per_player: int
    traffic: Traffic
    seed: int
    runs: int
    starts: datetime
    ends: datetime
    draws: int  # those made
    refused: dict[
        str, int
    ]  # by limit, or `not_open` between the drawings of a campaign with no instant prize
    prizes: list[PrizeForecast]
    cost: Estimate | None
    times: list[datetime]
    warnings: list[ForecastWarning]
    segments: dict[str, float] = {}  # each one's share of the players
    drawing_prizes: list[DrawingPrizeForecast] = []
    draws_before: int = 0  # made before the forecast starts, and not among its `draws`
