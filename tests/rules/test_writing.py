"""Rules written as a campaign file."""

import tomllib
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairdraw.errors import InvalidDocument
from fairdraw.rules.difference import difference
from fairdraw.rules.edits import restore_moments
from fairdraw.rules.file import parse_rules, parse_toml
from fairdraw.rules.model import Rules
from fairdraw.rules.writing import write_file
from tests.support.campaigns import prize, rules

ZONES = st.sampled_from(["UTC", "Europe/Berlin", "America/Havana", "Australia/Lord_Howe", "Asia/Kathmandu"])
LETTERS = st.sampled_from([*"a \"'\\#=[]{},.", "满", "🎁", "\xa0", '"""'])
WORDS = st.lists(LETTERS, max_size=6).map(lambda letters: "".join([*letters, "x"]))
LINES = st.lists(LETTERS | st.just("\n"), max_size=10).map(lambda letters: "".join(["x", *letters]))
VALUES = st.recursive(
    st.booleans() | st.integers(-(2**63) + 1, 2**63 - 1) | st.floats(-1e30, 1e30) | LINES,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=3,
)
METADATA = st.dictionaries(WORDS | st.sampled_from(["", "timezone", "ends"]), VALUES, max_size=2)
COSTS = st.sampled_from([0, 3, 9.99, 1e12, 1e-7])


def around(*days):
    """Dates, and instants near the clock changes of these days."""
    steps = st.integers(-8, 60).map(lambda n: timedelta(minutes=30 * n))
    fine = st.sampled_from([timedelta(), timedelta(milliseconds=7)])
    midnights = st.sampled_from([datetime.fromisoformat(day).replace(tzinfo=UTC) for day in days])
    return st.sampled_from(days) | st.builds(lambda *parts: sum(parts[1:], parts[0]), midnights, steps, fine)


def table(required, **optional):
    fixed = {key: st.just(value) for key, value in required.items()}
    return st.fixed_dictionaries(fixed, optional=optional)


SPRING, AUTUMN = around("2027-03-14", "2027-03-28", "2027-04-03"), around("2027-10-31", "2027-11-07")
ANY_PRIZE = {
    "name": WORDS,
    "value": COSTS,
    "metadata": METADATA,
    "code_set": st.just("ours"),
    "claim_days": st.just(3),
    "claim_fields": st.just(["name", "shoe_size"]),
}
WORTHS = [{}, {"amount": 5, "currency": "jpy", "min_spend": "50"}, {"percent": "12.5"}]
SETS = st.tuples(
    table(
        {"id": "ours"},
        timezone=ZONES,
        valid_from=SPRING,
        expires=AUTUMN,
        valid_days=st.just(9),
        alphabet=st.just("alphanumeric"),
        prefix=st.sampled_from(["", "12"]),
        length=st.just(9),
        check_digit=st.booleans(),
        owner_only=st.booleans(),
        uses=st.just(3),
        uses_per_user=st.just(1),
        worth=st.sampled_from(WORTHS),
        metadata=METADATA,
    ),
    table({"id": "theirs", "source": "partner"}, timezone=ZONES),
)
PRIZES = st.tuples(
    table(
        {"id": "mug", "odds": "1 in 1,000", "stock": 9},
        label=st.just("Mug"),
        odds_by_segment=st.just({"gold": "2,5 %"}),
        guaranteed_by=st.just(4),
        per_user=st.just(0),
        stock_per_day=st.just(5),
        **ANY_PRIZE,
    ),
    table(
        {"id": "pen", "odds": "1%", "stock": 9, "pace": "day"},
        pace_stock=st.just(2),
        carry_over=st.booleans(),
    ),
    table({"id": "hat", "moments": "random", "stock": 2}),
    table({"id": "car", "moments": ["2027-06-01T10:11:12"]}),
    table({"id": "sticker", "consolation": True}),
)
DRAWINGS = st.tuples(
    st.fixed_dictionaries(
        {"id": st.just("week"), "prizes": st.tuples(table({"id": "trip"}, count=st.just(2), **ANY_PRIZE))},
        optional={
            "name": WORDS,
            "opens": SPRING,
            "closes": AUTUMN,
            "wait_minutes": st.sampled_from([0, 60]),
            "reserves": st.sampled_from([0, 5]),
            "tickets": st.just("per_player"),
        },
    ),
    table({"id": "last", "prizes": [{"id": "rest", "leftover_of": "mug"}]}),
)
OPTIONAL = {
    "name": WORDS,
    "database": st.sampled_from(["home", "giant"]),
    "timezone": ZONES,
    "starts": SPRING,
    "hours": st.just("9:00 - 24:00"),
    "when_busy": st.just("no_prize"),
    "when_blocked": st.just("no_prize"),
    "origins": st.just(["https://shop.example", "*"]),
    "limits": table({}, draws=st.just(0), draws_per_user=st.just(3)),
    "guards": table({}, bots=st.just("off"), requests_per_ip=st.just(0), gateways=st.just(["10.0.0.0/8"])),
    "code_sets": SETS,
    "exchanges": st.just([{"code_set": "ours"}]),
    "play": table(
        {},
        game=st.just("grid"),
        terms=LINES,
        segments=st.just(["#123"]),
        banner=st.just("🎉"),
        pictures=st.just({"mug": "☕️"}),
        texts=st.fixed_dictionaries({"pt-br": table({}, spin=st.just("Girar"))}),
    ),
    "drawings": DRAWINGS,
    "public_proof": st.booleans(),
    "rehearsal": st.booleans(),
}
REQUIRED = {"id": st.just("spring"), "ends": AUTUMN, "prizes": PRIZES}


def test_the_property_below_covers_every_key_of_a_campaign():
    assert {*REQUIRED, *OPTIONAL} == set(Rules.__struct_fields__)


@settings(max_examples=60)
@given(st.fixed_dictionaries(REQUIRED, optional=OPTIONAL))
def test_a_written_file_is_toml_and_changes_nothing(document):
    stored = parse_rules(document)

    text = write_file(stored)

    assert tomllib.loads(text)["id"] == "spring" and "10:11:12" not in text
    assert difference(stored, restore_moments(stored, parse_toml(text))) == []


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        ("2027-03-28", date(2027, 3, 28)),
        ("2027-03-28T22:00:00Z", date(2027, 3, 28)),
        ("2027-03-28T16:00:00Z", datetime.fromisoformat("2027-03-28T18:00")),
        ("2027-10-31T01:30:00Z", datetime.fromisoformat("2027-10-31T02:30+01:00")),
    ],
)
def test_an_end_is_written_as_people_type_it_in_the_campaigns_zone(typed, written):
    text = write_file(rules(timezone="Europe/Berlin", ends=typed))

    assert f"\nends = {written.isoformat()}\n" in text and "\n[[prizes]]\n" in text


@pytest.mark.parametrize(
    "fields", [{"prizes": [prize(metadata={"seat": None})]}, {"play": {"terms": "see, " + "a." * 20}}]
)
def test_what_a_toml_file_cannot_hold_is_written_as_json(fields):
    stored = rules(**fields)

    text = write_file(stored)

    assert text.startswith("{\n") and parse_toml(text) == stored


def test_rules_that_fit_a_file_only_as_compact_json_are_written_so():
    stored = rules(*(prize(f"p{n}", "1%", metadata={"a": [0] * 50, "b": "x" * 2_440}) for n in range(100)))

    text = write_file(stored)

    assert text.startswith('{"id"') and parse_toml(text) == stored


def test_a_rehearsal_is_true_or_false():
    with pytest.raises(InvalidDocument, match=r"rehearsal: .* neither true nor false"):
        rules(rehearsal="yes please")
