"""Codes as people type, paste and scan them."""

import re
import unicodedata

from fairdraw.errors import InvalidRequest

TYPED_LENGTH_MAX = 256

# Some scanners lead with the kind of symbol that they read, such as ]C0 or ]Q1.
_SYMBOL_KIND = re.compile(r"^\s*\][A-Za-z][0-9A-Za-z]")
_FILLER_CATEGORIES = frozenset({"Zs", "Zl", "Zp", "Cc", "Cf", "Pd", "Pc", "Pi", "Pf"})
_FILLERS = frozenset(".·・−ー'\"")


def digits_of(typed: str) -> str | None:
    """The code in ASCII digits, or None if the text holds more than digits and what groups them."""
    if typed.isascii() and typed.isdigit():
        return typed
    digits = []
    for character in unicodedata.normalize("NFKC", _SYMBOL_KIND.sub("", typed)):
        if character.isdecimal():
            digits.append(str(int(character)))
        elif character not in _FILLERS and unicodedata.category(character) not in _FILLER_CATEGORIES:
            return None
    return "".join(digits) or None


def spellings(typed: str) -> tuple[str, ...]:
    """What to look for, in order: the digits, and the text itself, as a partner's code may be."""
    if not isinstance(typed, str) or not typed.strip() or len(typed) > TYPED_LENGTH_MAX:
        raise InvalidRequest(f"code must be a string of 1 to {TYPED_LENGTH_MAX} characters")
    digits, text = digits_of(typed), typed.strip()
    if digits == text:
        return (text,)
    return tuple(filter(None, (digits, text if text.isprintable() else None)))
