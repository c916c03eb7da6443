"""What the campaign form holds: each field with its words, in the sections and folds that show it.

A field's key is its path in the rules, so that a fault finds it. The exceptions are a prize's `kind` and `picture`,
and the rows of `texts`: `document.py` moves those.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from fairdraw.rules import drawings
from fairdraw.rules.file import CODE_SETS_MAX, PRIZES_MAX
from fairdraw.rules.play import LANGUAGES_MAX
from fairdraw.rules.play_texts import TEXTS
from fairdraw.web.play.colours import ACCENT, BACKGROUND, SEGMENTS

# The form keeps these as they are. They are an engineer's, or fixed for good.
LEFT_TO_THE_FILE = ("database", "guards", "rehearsal")

_Plain = Literal["text", "lines", "choice", "tick", "code_set", "colour", "picture"]
_Number = Literal["whole", "cost", "worth"]
_Date = Literal["start", "end"]
_Several = Literal["list", "colours", "moments", "segments", "metadata"]
Kind = _Plain | _Number | _Date | _Several


class Field(NamedTuple):
    key: str
    label: str
    kind: Kind = "text"
    placeholder: str = ""
    hint: str = ""
    options: tuple[tuple[str, str], ...] = ()  # values and their words; the first is the default


class Group(NamedTuple):
    """Fields that stand together. With a title they are folded away."""

    title: str
    fields: tuple[Field, ...]
    hint: str = ""


class Rows(NamedTuple):
    """A list in the rules, such as the prizes."""

    key: str
    noun: str
    count_max: int
    groups: tuple[Group, ...]
    named_by: str = "id"
    is_ordered: bool = False
    inner: "Rows | None" = None


def fields_in(groups: tuple[Group, ...]) -> Iterator[Field]:
    for group in groups:
        yield from group.fields


def _choice(key: str, label: str, options: dict[str, str], hint: str = "") -> Field:
    return Field(key, label, "choice", hint=hint, options=tuple(options.items()))


def _limit(key: str, label: str, hint: str = "") -> Field:
    return Field(key, label, "whole", "No limit", hint)


_DATES = "Write 2027-03-07 or 2027-03-07 10:00. An end with no time means through that day."
_NO_PRIZE = {"no_prize": "Answer “no prize”"}

BASICS = Group(
    "",
    (
        Field("name", "Name", placeholder="Spring sale", hint="Players see it"),
        Field("id", "Id", placeholder="spring", hint="For its links. It cannot change later"),
    ),
)
DATES = Group(
    "Dates and hours",
    (
        Field("starts", "Starts", "start", "At once"),
        Field("ends", "Ends", "end", "Never"),
        Field("timezone", "Time zone", placeholder="UTC", hint="Such as Asia/Shanghai"),
        Field("hours", "Hours each day", placeholder="All day", hint="Such as 09:00-21:00"),
    ),
    _DATES,
)
LIMITS = Group(
    "Limits",
    (
        _limit("limits.draws_per_user", "Draws per player", "Free ones. Pack codes and grants add to them"),
        _limit("limits.draws_per_user_per_day", "Draws per player a day"),
        _limit("limits.wins_per_user", "Wins per player"),
        _limit("limits.draws", "Draws in all"),
        _limit("limits.draws_per_day", "Draws a day, in all"),
    ),
)
OTHER = Group(
    "Proof and other settings",
    (
        Field("public_proof", "Public proof", "tick", hint="Anyone may check that the draw was fair"),
        Field("origins", "Sites that may show the page", "list", "None", "Such as https://shop.example"),
        _choice("when_busy", "When busy", {"retry": "Ask to retry"} | _NO_PRIZE),
        _choice("when_blocked", "When a player is blocked", {"refuse": "Refuse the draw"} | _NO_PRIZE),
    ),
)
LOOKS = Group(
    "",
    (
        _choice("play.game", "Game", {"wheel": "Wheel", "grid": "Grid"}),
        Field("play.language", "Language", placeholder="The player’s own", hint="en, zh, or one under Texts"),
        Field("play.background", "Background", "colour", BACKGROUND),
        Field("play.accent", "Button and rim", "colour", ACCENT),
        Field(
            "play.segments",
            "Prizes’ colours",
            "colours",
            ", ".join(SEGMENTS["wheel"]),
            "They take these in turn",
        ),
        Field("play.banner", "Banner", "picture", "An emoji", "A wide picture, above the name"),
        Field("play.terms", "Terms", "lines", hint="Plain text, at the foot of the page"),
    ),
)
CAMPAIGN = (BASICS, DATES, LIMITS, OTHER, LOOKS)

_PRIZE_ID = Field("id", "Id", placeholder="From its name", hint="For reports and the shop")
_PICTURE = Field("picture", "Picture", "picture", "An emoji")
_METADATA = Field(
    "metadata", "Metadata", "metadata", hint="Facts for your shop, one a line, such as “sku: A12”"
)
_GIVEN = (
    Field("code_set", "Code set", "code_set", "No code", "Each win carries one of its codes"),
    Field("value", "Cost of one", "cost", hint="Such as 9.99, for forecasts and reports"),
    Field("claim_days", "Days to claim", "whole", "No limit", "Then the win lapses"),
    Field("claim_fields", "Ask the winner for", "list", "Nothing", "Such as name, address, phone, email"),
    _METADATA,
)
_WON_BY = {
    "odds": "Odds",
    "consolation": "Consolation for a loss",
    "random": "Random moments",
    "listed": "Moments that you list",
    "secret": "Its stored moments",
}

PRIZES = Rows(
    "prizes",
    "prize",
    PRIZES_MAX,
    (
        Group(
            "",
            (
                Field("name", "Name", placeholder="10 off"),
                Field("odds", "Odds", placeholder="10% or 1 in 10"),
                _limit("stock", "Stock"),
            ),
        ),
        Group(
            "Picture, label and id",
            (
                _PICTURE,
                Field("label", "Short label", placeholder="Its name", hint="On the wheel or grid"),
                _PRIZE_ID,
            ),
        ),
        Group("Code, cost and claim", _GIVEN),
        Group(
            "How it is won",
            (
                _choice("kind", "Won by", _WON_BY),
                _limit("per_user", "Most per player"),
                Field("guaranteed_by", "Guaranteed by draw", "whole", "Never", "For one who has won nothing"),
                Field(
                    "odds_by_segment", "Odds by segment", "segments", hint="One a line, such as “gold: 20%”"
                ),
                Field("moments", "Moments", "moments", hint="One a line. They are secret once applied"),
            ),
        ),
        Group(
            "Pace",
            (
                _limit("stock_per_day", "Stock per day"),
                _choice(
                    "pace", "Release the stock", {"": "At once", "hour": "By the hour", "day": "By the day"}
                ),
                Field("pace_stock", "Stock per period", "whole", "Spread evenly"),
                _choice("carry_over", "What is not won", {"true": "Carries over", "false": "Is dropped"}),
            ),
        ),
    ),
    is_ordered=True,
)

_DRAWING_PRIZES = Rows(
    "prizes",
    "prize",
    drawings.PRIZES_MAX,
    (
        Group(
            "", (Field("name", "Name", placeholder="A weekend away"), Field("count", "Winners", "whole", "1"))
        ),
        Group(
            "Picture, leftovers and id",
            (
                _PICTURE._replace(hint="Prizes of one id share the first one’s"),
                Field("leftover_of", "Or what is left of", hint="An instant prize’s name or id"),
                _PRIZE_ID,
            ),
        ),
        Group("Code, cost and claim", _GIVEN),
    ),
    is_ordered=True,
)
DRAWINGS = Rows(
    "drawings",
    "drawing",
    drawings.DRAWINGS_MAX,
    (
        Group(
            "",
            (
                Field("name", "Name", placeholder="Grand drawing"),
                Field("closes", "Closes", "end", "With the campaign", "Such as 2027-03-07"),
                _choice(
                    "tickets",
                    "Tickets",
                    {"per_draw": "One for each draw", "per_player": "One for each player"},
                ),
            ),
        ),
        Group(
            "Opening, reserves and id",
            (
                Field("opens", "Opens", "start", "With the campaign"),
                Field(
                    "reserves", "Reserves", "whole", str(drawings.RESERVES_DEFAULT), "For prizes that lapse"
                ),
                Field(
                    "wait_minutes",
                    "Minutes until it is drawn",
                    "whole",
                    str(drawings.WAIT_MINUTES_DEFAULT),
                    "After the close, to publish its digest in",
                ),
                _PRIZE_ID,
            ),
        ),
    ),
    inner=_DRAWING_PRIZES,
)

_SOURCES = {"generated": "Generated at random", "imported": "Your own", "partner": "A partner’s, used there"}
CODE_SETS = Rows(
    "code_sets",
    "code set",
    CODE_SETS_MAX,
    (
        Group(
            "",
            (
                Field("id", "Id", placeholder="spring-vouchers", hint="Name it at a prize or a pack code"),
                Field("worth.amount", "Amount off", "worth", hint="Such as 4.99"),
                Field("worth.percent", "Or percent off", "worth", hint="Such as 15"),
                Field("worth.currency", "Currency", hint="Such as EUR"),
            ),
        ),
        Group(
            "Conditions of use",
            (
                Field("worth.min_spend", "Minimum spend", "worth", "None"),
                Field("worth.max_discount", "Largest discount", "worth", "No limit", "For a percent"),
                Field("uses", "Uses of each code", "whole", "1"),
                _limit("uses_per_user", "Uses per customer"),
                Field("owner_only", "Only its owner may use a code", "tick"),
                _METADATA,
            ),
            "Uses and ownership cannot change once the set exists.",
        ),
        Group(
            "Dates",
            (
                Field("valid_from", "Valid from", "start", "At once"),
                Field("expires", "Valid through", "end", "No end"),
                _limit("valid_days", "Days from issue"),
                Field("timezone", "Time zone", placeholder="The campaign’s"),
            ),
            _DATES,
        ),
        Group(
            "Its codes",
            (
                _choice("source", "Where they come from", _SOURCES),
                _choice("alphabet", "Made of", {"digits": "Digits", "alphanumeric": "Letters and digits"}),
                Field("length", "Length", "whole", "12", "Without the prefix"),
                Field("prefix", "Prefix", placeholder="None"),
                Field("check_digit", "End with a check character", "tick"),
            ),
            "These are for a new set. One that exists keeps its own, which the Codes page shows.",
        ),
    ),
)

EXCHANGES = Rows(
    "exchanges",
    "pack code",
    CODE_SETS_MAX,
    (
        Group(
            "",
            (
                Field("code_set", "Code set", "code_set", "spring-packs"),
                Field("chances", "Chances for a code", "whole", "1"),
            ),
        ),
    ),
    named_by="code_set",
)

_MAIN_TEXTS = ("spin", "spin_again", "ready", "won", "lost", "no_prize", "no_chances")
_TEXTS = {name: Field(name, english) for name, english in TEXTS["en"].items()}
LANGUAGES = Rows(
    "texts",
    "language",
    LANGUAGES_MAX,
    (
        Group(
            "",
            (
                Field("tag", "Language", hint="Such as en, zh or pt-br"),
                *(_TEXTS[name] for name in _MAIN_TEXTS),
            ),
        ),
        Group("All other texts", tuple(field for name, field in _TEXTS.items() if name not in _MAIN_TEXTS)),
    ),
    named_by="tag",
)

LISTS = (PRIZES, DRAWINGS, CODE_SETS, EXCHANGES, LANGUAGES)

CROWD = Group(
    "Traffic to forecast",
    (
        Field("players", "Players", "whole"),
        Field("draws_each", "Draws each", "whole"),
        Field("segments", "Players by segment", hint="Such as gold=20%, silver=30%"),
        _choice(
            "traffic",
            "They come",
            {"even": "Evenly", "launch": "In a spike at launch", "daily": "With an evening peak"},
        ),
    ),
)
