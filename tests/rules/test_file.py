import re
from contextlib import suppress
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairdraw.campaigns.file import read_file
from fairdraw.errors import InvalidDocument, InvalidRequest, TooLarge
from fairdraw.rules.code_sets import CodeSetSpec
from fairdraw.rules.file import FILE_BYTES_MAX, PRIZES_MAX, parse_rules, parse_toml
from fairdraw.rules.model import Limits, Rules
from fairdraw.rules.prizes import Prize

MANUAL = (Path(__file__).parents[2] / "docs/reference/campaign-file.md").read_text(encoding="utf-8")
SAMPLE = re.search(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[1].replace("Spring sale", "Café 春")
PEN = {"id": "pen", "odds": "10%"}


def test_the_manuals_example_is_read():
    rules = parse_toml(SAMPLE)
    assert rules.starts.isoformat() == "2027-03-01T10:00:00+08:00"
    assert rules.ends.isoformat() == "2027-03-08T00:00:00+08:00"
    assert rules.limits == Limits(draws_per_user_per_day=3, wins_per_user=2)
    assert rules.prizes == (
        Prize(id="voucher", name="10 off", odds="10%", stock=50000, code_set="spring-vouchers"),
        Prize(id="phone", name="phone", odds="1 in 866", stock=7, per_user=1),
        Prize(id="sticker", name="sticker", consolation=True),
    )


def test_the_manual_lists_every_key():
    keys = {key for struct in (Rules, Limits, Prize, CodeSetSpec) for key in struct.__struct_fields__}
    assert [key for key in keys if not re.search(rf"^\| `\[*{key}\]*` \|", MANUAL, re.MULTILINE)] == []


def test_rules_survive_a_trip_through_json():
    rules = parse_toml(SAMPLE)
    encoded = msgspec.json.encode(rules)
    again = parse_rules(msgspec.json.decode(encoded))
    assert (again, msgspec.json.encode(again)) == (rules, encoded)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    quoted = re.sub(r"= (\d\S*)", r'= "\1"', SAMPLE)
    (tmp_path / "a.toml").write_bytes(quoted.replace("\n", newline).encode(encoding))
    assert read_file(tmp_path / "a.toml") == parse_toml(SAMPLE)


def test_all_faults_are_listed_with_file_field_and_remedy():
    text = 'id = "a"\n[[prizes]]\nid = "b"\nodds = "10"\nstok = 5\nends = 2027-03-07\n'
    with pytest.raises(InvalidDocument) as caught:
        parse_toml(text, "a.toml")
    assert str(caught.value).splitlines() == [
        'a.toml: prizes[0].odds: "10" is ambiguous; write "10%" or "1/10"',
        'a.toml: prizes[0].stok: unknown key; did you mean "stock"?',
        "a.toml: prizes[0].ends: is in the wrong table; move it to the top level (above the first [table])",
    ]


@pytest.mark.parametrize(
    ("changes", "field", "message"),
    [
        ({"id": None}, "id", "missing"),
        ({"name": "a" * 201}, "name", "shorten"),
        ({"name": "a\x1b"}, "name", "U+001B"),
        ({"starts": "2027-03-08", "ends": "2027-03-07"}, "ends", "not after"),
        ({"wins_per_user": 1}, "wins_per_user", "under [limits]"),
        ({"limits": [{}]}, "limits", "single brackets"),
        ({"code_sets": [{"id": "a"}, {"id": "a"}]}, "code_sets[1].id", "code_sets[0]"),
        ({"prizes": []}, "prizes", "at least one"),
        ({"prizes": PEN}, "prizes", "[[prizes]]"),
        ({"prizes": ["pen"]}, "prizes[0]", "not a table"),
        ({"prizes": [PEN, PEN]}, "prizes[1].id", "prizes[0]"),
        ({"prizes": [{"id": "a"}]}, "prizes[0].odds", "missing"),
        ({"prizes": [PEN | {"consolation": True}]}, "prizes[0].odds", "remove"),
        ({"prizes": [PEN | {"colour": "red"}]}, "prizes[0].colour", "unknown key"),
        ({"prizes": [{"id": i, "consolation": True} for i in "ab"]}, "prizes[1].consolation", "already"),
        ({"prizes": [PEN, {"id": "a", "odds": "100%"}]}, "prizes", "sum to 110%"),
        ({"prizes": [PEN, {"id": "a", "odds": "90.000000001%"}]}, "prizes", "about 100.000001%"),
        ({"prizes": [{"id": f"p{n}", "odds": "0%"} for n in range(PRIZES_MAX + 1)]}, "prizes", "at most"),
    ],
)
def test_one_mistake_is_one_fault(changes, field, message):
    with pytest.raises(InvalidDocument) as caught:
        parse_rules({"id": "a", "prizes": [PEN]} | changes)
    (fault,) = caught.value.faults
    assert fault.field == field
    assert message in fault.message


def test_three_thirds_are_exactly_the_whole():
    assert len(parse_rules({"id": "a", "prizes": [{"id": i, "odds": "1/3"} for i in "abc"]}).prizes) == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('id = "a"\nname = "春天"'.encode("gbk"), "line 2.*save it as UTF-8"),
        ("id = “a”", "line 1.*curly quotes"),
        ('id = "a”\n', "curly quotes"),
        ('id\xa0= "a"', "spaces"),
        ("stock = 50,000", "separators"),
        ("```toml\n", "Markdown fence"),
        ("\n", "is empty"),
        ("odds = 10%", "double quotes"),
        ("a = " + "[" * 100_000, "nested too deeply"),
        ("a." * 5000 + "a = 1", "nested too deeply"),
        ("a = {" + "'a'." * 5000 + "a = 1}", "nested too deeply"),
        ("a = " + "9" * 5000, "digits"),
        ("id = 0x" + "f" * 5000, "huge number"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_file_that_cannot_be_parsed_names_the_cause(content, message):
    with pytest.raises(InvalidDocument, match=message):
        parse_toml(content)


def test_a_missing_or_oversized_file_is_refused(tmp_path):
    for path in (tmp_path / "absent.toml", tmp_path):
        with pytest.raises(InvalidRequest, match="cannot be read"):
            read_file(path)
    (tmp_path / "a.toml").write_bytes(SAMPLE.encode().ljust(FILE_BYTES_MAX))
    assert read_file(tmp_path / "a.toml").id == "spring"
    (tmp_path / "a.toml").write_bytes(SAMPLE.encode().ljust(FILE_BYTES_MAX + 1))
    with pytest.raises(TooLarge):
        read_file(tmp_path / "a.toml")


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(
    st.sampled_from(Rules.__struct_fields__ + Prize.__struct_fields__),
    st.one_of(st.text(), st.integers(), st.floats(), st.dates(), st.datetimes(), st.lists(st.none())),
)
def test_any_value_is_either_refused_or_survives_json(key, value):
    for changes in ({key: value}, {"prizes": [PEN | {key: value}]}):
        rules = None
        with suppress(InvalidDocument):
            rules = parse_rules({"id": "a", "timezone": "Europe/London", "prizes": [PEN]} | changes)
        assert rules is None or parse_rules(msgspec.json.decode(msgspec.json.encode(rules))) == rules
