import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from fairdraw.rules.difference import difference
from fairdraw.rules.file import parse_rules

PEN = {"id": "pen", "odds": "10%", "stock": 100}
MUG = {"id": "mug", "odds": "5%"}


def rules(**changes):
    return parse_rules({"id": "spring", "prizes": [PEN, MUG]} | changes)


def test_each_change_is_one_line():
    new = rules(name="Sale", ends="2027-03-07", limits={"draws": 5}, prizes=[PEN | {"stock": 200}, MUG])
    assert difference(rules(), new) == [
        'name: "spring" -> "Sale"',
        "ends: not set -> 2027-03-07 24:00 UTC",
        "limits.draws: not set -> 5",
        "prizes.pen.stock: 100 -> 200",
    ]


def test_entries_are_matched_by_id():
    assert difference(rules(), rules(code_sets=[{"id": "a"}], prizes=[MUG | {"id": "cap"}, MUG])) == [
        "code_sets.a: added",
        "prizes.pen: removed",
        'prizes.cap: added (name = "cap", odds = "5%")',
    ]
    assert difference(rules(), rules(prizes=[MUG, PEN])) == ["prizes: reordered: pen, mug -> mug, pen"]


documents = st.fixed_dictionaries(
    {},
    optional={
        "timezone": st.sampled_from(["utc", "Asia/Tokyo"]),
        "when_busy": st.just("RETRY"),
        "limits": st.sampled_from([{}, {"draws": 0}]),
        "prizes": st.sampled_from([[MUG, PEN], [PEN | {"odds": "1/10"}, MUG]]),
    },
)


@settings(derandomize=True, deadline=None, database=None)
@given(documents, documents)
def test_no_difference_means_the_same_json(one, other):
    old, new = rules(**one), rules(**other)
    assert (difference(old, new) == []) == (msgspec.json.encode(old) == msgspec.json.encode(new))
