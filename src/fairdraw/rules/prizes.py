"""A prize, and the reader of its `[[prizes]]` table."""

from collections.abc import Iterable, Mapping
from datetime import datetime, tzinfo
from typing import Literal, cast

from msgspec import Struct

from fairdraw.rules.claims import Claim, read_claim_days, read_claim_fields
from fairdraw.rules.odds import parse_odds
from fairdraw.values.fields import ID_PATTERN, Table
from fairdraw.values.metadata import Metadata, parse_metadata
from fairdraw.values.text import shown
from fairdraw.values.times import moment_or_none, parse_instant

MOMENTS_LISTED_MAX = 5_000
MOMENTS_RANDOM_MAX = 10_000_000
SEGMENTS_MAX = 20  # in a campaign; each has a wheel of its own
GUARANTEED_BY_MAX = 1_000_000
LABEL_CHARS_MAX = 24

_PACES: tuple[Literal["hour", "day"], ...] = ("hour", "day")


class Prize(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A prize. Its kind is whichever one of `odds`, `moments` and `consolation` it has."""

    id: str
    name: str
    label: str | None = None  # stands for a long name on the wheel or the grid
    odds: str | None = None  # as the operator wrote them
    moments: Literal["random", "secret"] | tuple[datetime, ...] | None = None
    consolation: bool = False
    stock: int | None = None
    stock_per_day: int | None = None
    pace: Literal["hour", "day"] | None = None
    pace_stock: int | None = None
    carry_over: bool = True
    per_user: int | None = None
    code_set: str | None = None
    value: float | None = None
    metadata: Metadata | None = None
    claim_days: int | None = None
    claim_fields: tuple[str, ...] | None = None
    odds_by_segment: dict[str, str] | None = None
    guaranteed_by: int | None = None

    def odds_for(self, segment: str | None) -> str | None:
        if segment is None or self.odds_by_segment is None:
            return self.odds
        return self.odds_by_segment.get(segment, self.odds)

    def mean_odds(self, shares: Mapping[str | None, float]) -> float:
        """The chance that a roll lands on it, given each segment's share of the draws. None is the plain odds."""
        return sum(share * parse_odds(self.odds_for(segment) or "0%") for segment, share in shares.items())

    def can_be_won(self) -> bool:
        """Whether any draw could win it, were it in stock. Odds of 0 stop a prize, unless it has another way."""
        if self.odds is None or self.guaranteed_by:
            return True
        return any(map(parse_odds, (self.odds, *(self.odds_by_segment or {}).values())))

    def how_won(self) -> str:
        """Its kind or its odds, for an operator's table."""
        if self.odds is None:
            return "moments" if self.moments else "consolation"
        ways = [self.odds, *(f"{name} {odds}" for name, odds in (self.odds_by_segment or {}).items())]
        if self.guaranteed_by:
            ways.append(f"guaranteed by draw {self.guaranteed_by:,}")
        return "; ".join(ways)

    @property
    def has_claim(self) -> bool:
        return bool(self.claim_days or self.claim_fields)

    def claim_deadline_ms(self, won_ms: int) -> int | None:
        return won_ms + self.claim_days * 86_400_000 if self.claim_days else None

    def claim(self, won_ms: int, answered_ms: int | None = None) -> Claim | None:
        """What a win of this prize asks of its winner, if anything."""
        if not self.has_claim:
            return None
        deadline = moment_or_none(self.claim_deadline_ms(won_ms))
        return Claim(self.claim_fields or (), deadline, moment_or_none(answered_ms))


def segments_of(prizes: Iterable[Prize]) -> list[str]:
    """The segments that any of these prizes names."""
    return sorted({name for prize in prizes for name in prize.odds_by_segment or ()})


def odds_for(prizes: Iterable[Prize], segment: str | None) -> dict[str, str]:
    """A segment's odds, by prize, in the order in which they lie on its wheel."""
    return {prize.id: odds for prize in prizes if (odds := prize.odds_for(segment))}


def read_prize(table: Table, zone: tzinfo, *, has_end: bool) -> Prize:
    prize_id = table.required_id("id")
    moments = table.read("moments", lambda value: _parse_moments(value, zone))
    stock = table.whole("stock")
    if stock is None and isinstance(moments, tuple):
        stock = len(moments)
    prize = Prize(
        id=prize_id,
        name=table.text("name") or prize_id,
        label=_read_label(table),
        odds=_read_odds(table),
        moments=moments,
        consolation=table.boolean("consolation") or False,
        stock=stock,
        stock_per_day=table.whole("stock_per_day"),
        pace=table.choice("pace", _PACES),
        pace_stock=table.whole("pace_stock", 1),
        carry_over=table.boolean("carry_over") is not False,
        per_user=table.whole("per_user"),
        code_set=table.id("code_set"),
        value=table.read("value", parse_cost),
        metadata=table.read("metadata", parse_metadata) or None,
        claim_days=read_claim_days(table),
        claim_fields=read_claim_fields(table),
        odds_by_segment=_read_odds_by_segment(table),
        guaranteed_by=table.whole("guaranteed_by", 1, GUARANTEED_BY_MAX),
    )
    _check_kind(table, prize)
    _check_schedule(table, prize, has_end)
    return prize


def _read_label(table: Table) -> str | None:
    label = table.text("label")
    if label and len(label) > LABEL_CHARS_MAX:
        table.fault("label", f"has {len(label)} characters; shorten it to {LABEL_CHARS_MAX}")
    return label


def _read_odds(table: Table) -> str | None:
    odds = table.read("odds", _odds_as_written)
    if odds is None and (table.is_filled("odds_by_segment") or table.has("guaranteed_by")):
        return "0%"
    return odds


def _read_odds_by_segment(prize: Table) -> dict[str, str] | None:
    stated = prize.read("odds_by_segment", _parse_segments)
    if stated is None:
        return None
    table = prize.table("odds_by_segment")
    # Sorted, since equal rules must give equal JSON.
    return {name: odds for name in sorted(stated) if (odds := table.read(name, _odds_as_written))} or None


def _parse_segments(value: object) -> list[str]:
    if not isinstance(value, Mapping):
        raise ValueError(f'{shown(value)} is not a table; write odds_by_segment = {{ gold = "10%" }}')
    if len(value) > SEGMENTS_MAX:
        raise ValueError(f"has {len(value)} segments; keep at most {SEGMENTS_MAX}")
    for name in value:
        if not isinstance(name, str) or not ID_PATTERN.fullmatch(name):
            raise ValueError(
                f"{shown(name)} cannot name a segment; use 1 to 64 ASCII letters, digits, - and _, "
                "starting with a letter or a digit"
            )
    return list(value)


def _check_kind(table: Table, prize: Prize) -> None:
    if prize.consolation or table.has("moments"):
        for key in ("odds_by_segment", "guaranteed_by"):
            if getattr(prize, key):
                table.fault(key, "is for a prize with odds, and not for moments or a consolation; remove it")
    if prize.consolation and table.has("odds"):
        table.fault("odds", "a consolation prize is given in place of a loss; remove odds or consolation")
    elif table.has("moments") and (prize.consolation or table.has("odds")):
        table.fault("moments", "stand in place of odds or consolation; keep one of them")
    elif not (prize.consolation or prize.odds or table.has("odds") or table.has("moments")):
        table.fault("odds", 'is missing; add odds such as "10%", moments = "random", or consolation = true')


def _check_schedule(table: Table, prize: Prize, has_end: bool) -> None:
    for key in ("moments", "pace"):
        if table.has(key) and not has_end:
            table.fault(key, "needs the campaign to end; add ends at the top of the file")
    if (prize.moments == "random" or prize.pace) and not table.has("stock"):
        table.fault("stock", "is missing; it is the number to spread over the campaign")
    if prize.moments == "random" and (prize.stock or 0) > MOMENTS_RANDOM_MAX:
        table.fault("stock", f"is more than {MOMENTS_RANDOM_MAX:,} moments; use odds with a pace")
    if table.has("moments") and table.has("pace"):
        table.fault("pace", "is for prizes without moments, which pace themselves; remove it")
    # A program may spell out the default, carry_over = true, for every prize.
    for key, stated in (("pace_stock", table.has("pace_stock")), ("carry_over", not prize.carry_over)):
        if stated and not table.has("pace"):
            table.fault(key, 'needs a pace; add pace = "hour" or "day"')


def _odds_as_written(value: object) -> str:
    text = cast(str, value)  # parse_odds refuses any other type
    parse_odds(text)
    return text


def _parse_moments(value: object, zone: tzinfo) -> Literal["random", "secret"] | tuple[datetime, ...]:
    if isinstance(value, str) and (word := value.strip().lower()) in ("random", "secret"):
        return "random" if word == "random" else "secret"
    if not isinstance(value, list | tuple) or not 0 < len(value) <= MOMENTS_LISTED_MAX:
        raise ValueError(
            f'write "random", or a list of 1 to {MOMENTS_LISTED_MAX} instants like [2027-03-01T14:30:00]'
        )
    return tuple(sorted(parse_instant(each, zone, end=False) for each in value))


def parse_cost(value: object) -> float:
    try:
        number = float(cast(str, value))
    except (TypeError, ValueError, OverflowError):
        number = -1
    if isinstance(value, bool) or not 0 <= number <= 1e12:
        raise ValueError(
            f"{shown(value)} is not what one prize costs; write a number like 9.99, with no currency"
        )
    return number
