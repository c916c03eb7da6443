"""Turns a record's text into a code that may be stored, or says what is wrong with it."""

import re
from typing import NamedTuple

from fairdraw.codes.format import TYPED_LENGTH_MAX, digits_of, luhn_digit
from fairdraw.codes.importing.options import Options
from fairdraw.codes.sets import CodeSet, State
from fairdraw.errors import InvalidRequest, Remedy, message_for
from fairdraw.files.cells import SPREADSHEET_ERROR
from fairdraw.files.dates import instant_ms
from fairdraw.files.workbooks import EXACT_DIGITS_MAX
from fairdraw.values.fields import optional_label
from fairdraw.values.text import narrow, shown

_STATE_WORDS = {
    State.READY: "ready",
    State.ISSUED: "issued held expired active valid",
    State.REDEEMED: "redeemed used spent",
    State.VOIDED: "voided void cancelled canceled revoked",
}
_STATES = {word: state for state, words in _STATE_WORDS.items() for word in words.split()}
_SCIENTIFIC = re.compile(r"(\d)(?:[.,](\d+))?[Ee]\+?(\d{1,3})")
_GROUPED = re.compile(r"\d{1,3}(?:,\d{2,3})*,\d{3}")
_ZERO_FRACTION = re.compile(r"(\d+|\d{1,3}(?:[,. '’]\d{3})+)[.,]00?")
_AS_TEXT = "get the file again from its source, and keep the column as text"
_TOO_LONG = Remedy(
    cli="add --mixed-lengths if lengths really differ",
    console='tick "Mixed lengths" under Reading options if lengths really differ',
)
_TOO_SHORT = Remedy(
    cli=f"if a spreadsheet dropped its leading zeros, add --pad-zeros; or {_TOO_LONG.cli}",
    console=f'if a spreadsheet dropped its leading zeros, tick "Pad zeros"; or {_TOO_LONG.console}',
)


class Entry(NamedTuple):
    code: str
    state: int
    uses_left: int
    user_id: str | None
    reference: str | None
    expires_ms: int | None
    issued_ms: int | None


class EntryReader:
    def __init__(self, code_set: CodeSet, options: Options, now_ms: int) -> None:
        self._set, self._options, self._now_ms = code_set, options, now_ms
        self._code = _partner_code if code_set.source == "partner" else self._own_code
        self._state = int(State.ISSUED if options.issued else State.READY)

    def read(self, values: dict[str, str]) -> Entry:
        """Raises ValueError or InvalidRequest, with the cause and the remedy."""
        if not (text := values.get("code", "").strip()):
            raise ValueError("has no code; fill it in, or remove the row")
        code = self._code(text)
        if len(values) == 1:
            return Entry(code, self._state, self._set.uses, None, None, None, None)
        word = narrow(values.get("state", "")).lower()
        if word and word not in _STATES:
            raise ValueError(f"{shown(word)} is no state; write ready, issued, redeemed, expired or voided")
        state, uses_left = self._uses(_STATES.get(word), narrow(values.get("uses_left", "")))
        user_id, reference = (optional_label(f, values.get(f) or None) for f in ("user_id", "reference"))
        if state == State.READY and user_id:
            raise InvalidRequest(
                "has an owner, but a ready code is no one's",
                Remedy(
                    cli="add --issued, or a state of issued",
                    console='tick "Customers already have these codes", or add a state of issued',
                ),
            )
        expires_ms = self._expiry(self._instant(values, "expires"), word == "expired")
        return Entry(
            code, state, uses_left, user_id, reference, expires_ms, self._instant(values, "issued_at")
        )

    def _own_code(self, text: str) -> str:
        digits = text if text.isascii() and text.isdigit() else _digits(text)
        length, options = self._set.length, self._options
        if options.pad_zeros:
            digits = digits.zfill(length)
        if len(digits) > TYPED_LENGTH_MAX or (len(digits) != length and not options.mixed_lengths):
            remedy = _TOO_SHORT if len(digits) < length else _TOO_LONG
            raise InvalidRequest(f"{shown(text)} has {len(digits)} digits, not the set's {length}", remedy)
        if self._set.check_digit and luhn_digit(digits[:-1]) != digits[-1]:
            raise ValueError(f"{shown(text)} has a wrong check digit; mend it, or use a set without one")
        return digits

    def _uses(self, stated: State | None, text: str) -> tuple[int, int]:
        state = self._state if stated is None else int(stated)
        if not text:
            return state, 0 if state == State.REDEEMED else self._set.uses
        whole = re.fullmatch(r"(\d{1,10})(?:[.,]00?)?(?:[Ee]\+00?)?", text)
        if not whole or (left := int(whole[1])) > self._set.uses:
            raise ValueError(f"uses_left is {shown(text)}; write 0 to {self._set.uses}, the set's uses")
        if stated is None and not left:
            return int(State.REDEEMED), 0
        if state != State.VOIDED and (state == State.REDEEMED) != (left == 0):
            raise ValueError(
                f"uses_left is {left}, but a code is redeemed just when it is 0; mend either cell"
            )
        return state, left

    def _instant(self, values: dict[str, str], field: str) -> int | None:
        if not (text := values.get(field, "").strip()):
            return None
        try:
            return instant_ms(text[:100], self._set.zone, self._options.date_order, end=field == "expires")
        except (ValueError, InvalidRequest) as error:
            raise ValueError(f"{field}: {message_for(self._options.way_in, error)}") from None

    def _expiry(self, own_ms: int | None, expired: bool) -> int | None:
        if expired and own_ms is None and not self._set.is_over(self._now_ms):
            return self._now_ms
        if expired and own_ms is not None and own_ms > self._now_ms:
            raise ValueError("is marked expired, but its expiry is still to come; mend either cell")
        return None if own_ms == self._set.expires_ms else own_ms


def _rounded(text: str) -> ValueError:
    return ValueError(f"a spreadsheet rounded the code to {shown(text)}; {_AS_TEXT}")


def _digits(text: str) -> str:
    plain = narrow(text).lstrip("'")
    if scientific := _SCIENTIFIC.fullmatch(plain):
        plain = scientific[1] + (scientific[2] or "")
        if len(plain) != int(scientific[3]) + 1 or len(plain) > EXACT_DIGITS_MAX:
            raise _rounded(text)
    elif whole := _ZERO_FRACTION.fullmatch(plain):
        plain = whole[1]
    if _GROUPED.fullmatch(plain):
        plain = plain.replace(",", "")
    if re.fullmatch(r"[\d ]+[.,]\d+", plain):
        raise ValueError(f"{shown(text)} reads as a fraction; write the code's digits alone")
    if not (digits := digits_of(plain)):
        raise InvalidRequest(
            f"{shown(text)} is not digits",
            Remedy(
                cli="mend it, or use a set made with --source partner",
                console="mend it, or use a set made for a partner's codes",
            ),
        )
    return digits


def _partner_code(text: str) -> str:
    if "+" in text and _SCIENTIFIC.fullmatch(text):
        raise _rounded(text)
    if SPREADSHEET_ERROR.fullmatch(text):
        raise ValueError(f"{shown(text)} is a spreadsheet's error; {_AS_TEXT}")
    if len(text) > TYPED_LENGTH_MAX or not text.isprintable():
        raise ValueError(
            f"{shown(text)} is not printable text of up to {TYPED_LENGTH_MAX} characters; mend it"
        )
    return text
