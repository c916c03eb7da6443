import pytest

from fairdraw.errors import InvalidDocument
from fairdraw.values.fields import FAULTS_MAX, ID_PATTERN, Table


def faults_of(table):
    with pytest.raises(InvalidDocument) as caught:
        table.raise_faults("")
    return caught.value.faults


@pytest.mark.parametrize("text", ["", "-a", "a b", "a\n", "é", "a/b", "a" * 65])
def test_an_id_is_short_plain_ascii(text):
    assert ID_PATTERN.fullmatch("7_a-" + "B" * 60)
    assert not ID_PATTERN.fullmatch(text)


@pytest.mark.parametrize("value", [1000, "1000", " 1_000 ", "１０００"])
def test_a_whole_number_may_be_quoted(value):
    assert Table({"n": value}).whole("n") == 1000


@pytest.mark.parametrize("value", [True, 1.0, "1.000", "1,000", "10³", -1, 10**15 + 1, [1]])
def test_a_doubtful_whole_number_is_a_fault(value):
    table = Table({"n": value})
    assert table.whole("n") is None
    assert [fault.field for fault in faults_of(table)] == ["n"]


@pytest.mark.parametrize(
    ("value", "remedy"),
    [("New York", "America/New_York"), ("Europe/Londn", "Europe/London"), ("GMT+8", "IANA")],
)
def test_an_unknown_time_zone_gets_a_suggestion(value, remedy):
    table = Table({"zone": value})
    table.timezone("zone")
    assert remedy in faults_of(table)[0].message


def test_faults_are_bounded_and_safe_to_print():
    table = Table({f"\x1b[2J{n}" + "x" * 500: 1 for n in range(1000)})
    table.refuse_unknown_keys()
    faults = faults_of(table)
    assert len(faults) == FAULTS_MAX + 1
    assert "more faults" in faults[-1].message
    assert all(fault.field.isprintable() and len(fault.field) < 100 for fault in faults)
