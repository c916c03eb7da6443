from fractions import Fraction

import pytest

from fairdraw.rules.odds import parse_odds


@pytest.mark.parametrize(
    ("expected", "forms"),
    [
        ("1/10", ["10%", "10 %", "10\u202f%", "１０％", " 10.0% "]),
        ("1/100000", ["0.001%", "0,001%", ".001%", "1 in 100,000"]),
        ("1/3", ["1/3", "1 / 3", "１／３"]),
        ("1/866", ["1 in 866", "1 IN 866"]),
        ("1/200", ["0,5%"]),
        ("0", ["0%", "0/5"]),
        ("1", ["100%", "1/1"]),
    ],
)
def test_odds_are_exact(expected, forms):
    assert {parse_odds(form) for form in forms} == {Fraction(expected)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("10", 'ambiguous; write "10%" or "1/10"'),
        ("0.1", 'ambiguous; write "0.1%" or "1/10"'),
        (0.1, "ambiguous"),
        ("1,000%", "ambiguous"),
        ("1/0", "zero"),
        ("101%", "more than 100%"),
        ("4/3", "more than 100%"),
        ("0." + "0" * 40 + "1%", "shorten"),
        *((text, "not odds") for text in ["", "-1%", "1:3", "1/10³", "1 in 1.000", "1e1%", "10%\n"]),
    ],
)
def test_unclear_odds_are_refused_with_a_remedy(text, message):
    with pytest.raises(ValueError, match=message):
        parse_odds(text)
