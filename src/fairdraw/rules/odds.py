"""Odds as people write them, read as exact fractions."""

import re
from fractions import Fraction

from fairdraw.values.text import narrow, shown

ODDS_CHARS_MAX = 32

_WHOLE = r"[0-9]+|[1-9][0-9]{0,2}(?:,[0-9]{3})+"
_RATIO = re.compile(rf"({_WHOLE}) *(?:/|in) *({_WHOLE})")
_DECIMAL = r"[0-9]*[.,]?[0-9]+"
_PERCENT = re.compile(rf"({_DECIMAL}) *%")
_THOUSANDS_OR_DECIMAL = re.compile(r"[1-9][0-9]{0,2},[0-9]{3}")
_FORMS = 'write "10%", "1/10" or "1 in 10"'


def parse_odds(text: str) -> Fraction:
    """The chance, from 0 to 1. Raises ValueError with the remedy."""
    if not isinstance(text, str):
        raise ValueError(f"{shown(text)} is ambiguous; {_FORMS}, with the quotes")
    if len(text) > ODDS_CHARS_MAX:
        raise ValueError(f"has {len(text)} characters; shorten it to {ODDS_CHARS_MAX}")
    plain = narrow(text).lower()
    if percent := _PERCENT.fullmatch(plain):
        number = percent[1].replace(",", ".")
        if _THOUSANDS_OR_DECIMAL.fullmatch(percent[1]):
            raise ValueError(f'{shown(text)} is ambiguous; use a decimal point, as in "{number}%"')
        odds = Fraction(number) / 100
    elif ratio := _RATIO.fullmatch(plain):
        wins, draws = (int(part.replace(",", "")) for part in ratio.groups())
        if draws == 0:
            raise ValueError(f'{shown(text)} divides by zero; write "0%" for a prize that is never won')
        odds = Fraction(wins, draws)
    elif re.fullmatch(_DECIMAL, plain):
        raise ValueError(f"{shown(text)} is ambiguous; {_meanings(plain)}")
    else:
        raise ValueError(f"{shown(text)} is not odds; {_FORMS}")
    if odds > 1:
        raise ValueError(f'{shown(text)} is more than 100%; write at most "100%"')
    return odds


def _meanings(number: str) -> str:
    value = Fraction(number.replace(",", "."))
    if 0 < value < 1:
        return f'write "{number}%" or "{value}"'
    if number.isdigit() and 0 < value <= 100:
        return f'write "{number}%" or "1/{number}"'
    return _FORMS
