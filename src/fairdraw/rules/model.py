"""A campaign's rules, as checked values. Their JSON is what the log stores."""

from datetime import datetime
from typing import Final, Literal
from zoneinfo import ZoneInfo

from msgspec import Struct

from fairdraw.rules.code_sets import CodeSetSpec
from fairdraw.rules.drawings import Drawing
from fairdraw.rules.guards import GuardRules
from fairdraw.rules.play import Play
from fairdraw.rules.prizes import Prize

HOME = "home"

SECRET: Final = "secret"  # stands for a list of moments wherever rules are shown


class Limits(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A campaign's `[limits]` table. None means no limit."""

    draws_per_user: int | None = None
    draws_per_user_per_day: int | None = None
    wins_per_user: int | None = None
    draws: int | None = None
    draws_per_day: int | None = None


class Exchange(Struct, frozen=True):
    """An offer of chances in return for a code of a set."""

    code_set: str
    chances: int


class Rules(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One version of all that a campaign's file says."""

    id: str
    name: str
    database: str | None = None  # None is the home database
    timezone: str = "UTC"
    starts: datetime | None = None
    ends: datetime | None = None  # the first instant at which the campaign is over
    hours: str | None = None
    when_busy: Literal["retry", "no_prize"] = "retry"
    when_blocked: Literal["refuse", "no_prize"] = "refuse"
    origins: tuple[str, ...] = ()
    limits: Limits = Limits()
    guards: GuardRules = GuardRules()
    code_sets: tuple[CodeSetSpec, ...] = ()
    exchanges: tuple[Exchange, ...] = ()
    prizes: tuple[Prize, ...] = ()
    play: Play = Play()
    drawings: tuple[Drawing, ...] = ()
    public_proof: bool = False
    rehearsal: bool = False  # fixed when the campaign is created

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def prize_of_drawing(self, drawing_id: str, prize_id: str) -> Prize:
        """A drawing's prize as a win shows it. Raises KeyError."""
        by_id = {prize.id: prize for prize in self.drawing(drawing_id).prizes}
        return by_id[prize_id].as_prize(self.prizes)

    def all_prizes(self) -> list[Prize]:
        """The instant prizes, and then each drawing's. Their ids may repeat."""
        drawn = [prize.as_prize(self.prizes) for drawing in self.drawings for prize in drawing.prizes]
        return [*self.prizes, *drawn]

    def drawing(self, drawing_id: str) -> Drawing:
        return next(drawing for drawing in self.drawings if drawing.id == drawing_id)
