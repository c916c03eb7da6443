"""A code set's settings as a form's fields."""

from functools import partial
from typing import Any

from msgspec.structs import asdict

from fairdraw.codes.inventory import CodeSetView
from fairdraw.errors import Fault, InvalidDocument, InvalidRequest
from fairdraw.rules.code_sets import NOT_FOR_PARTNERS, parse_code_set
from fairdraw.rules.worth import NO_WORTH, Worth
from fairdraw.values.fields import Table, check_label
from fairdraw.values.metadata import Metadata, parse_metadata
from fairdraw.web.console.metadata_lines import as_lines, read_lines
from fairdraw.web.console.typed_numbers import places_in, plain_number

Form = dict[str, str]

_TYPED = (
    *("id", "source", "alphabet", "length", "prefix", "uses", "uses_per_user"),
    *("valid_from", "expires", "valid_days", "timezone"),
)
_TICKED = ("check_digit", "owner_only")
_COUNTS = ("length", "uses", "uses_per_user", "valid_days")


def new_set_from(form: Form) -> dict[str, Any]:
    """The table of a new set. Raises InvalidDocument with the faults of every field."""
    table: dict[str, Any] = {name: form.get(name) or None for name in _TYPED}
    table |= {name: plain_number(table[name]) for name in _COUNTS if table[name]}
    table |= {name: name in form or None for name in _TICKED}
    if table["source"] == "partner":
        # The page hides these fields then, so what is left in them does not count.
        table |= dict.fromkeys(NOT_FOR_PARTNERS)
    faults: list[Fault] = []
    for name, read in (("worth", worth_from), ("metadata", metadata_from)):
        try:
            table[name] = read(form)
        except InvalidDocument as error:
            faults += error.faults
    try:
        parse_code_set(table)
    except InvalidDocument as error:
        faults += error.faults
    if faults:
        raise InvalidDocument("", faults)
    return table


def worth_from(form: Form) -> dict[str, str]:
    """The `worth` table, which is empty if all its fields are. Raises InvalidDocument."""
    typed = {name: form.get(f"worth.{name}") or None for name in Worth.__struct_fields__}
    currency = typed.pop("currency")
    table = Table(typed, "worth")
    worth = {
        name: table.read(name, partial(_parse_number, places_in(name, currency or ""))) for name in typed
    }
    table.raise_faults("")
    return {name: text for name, text in (worth | {"currency": currency}).items() if text}


def count_from(form: Form, count_max: int) -> int:
    """How many codes to generate. Raises InvalidDocument."""
    typed = plain_number(form.get("count", ""))
    if not (typed.isdecimal() and len(typed) < 10 and 0 < int(typed) <= count_max):
        message = f"write a number from 1 to {count_max:,}; for more, generate several times"
        raise InvalidDocument("", [Fault("count", message)])
    return int(typed)


def metadata_from(form: Form) -> Metadata:
    table = Table(form)
    metadata = table.read("metadata", _parse_lines)
    table.raise_faults("")
    return metadata or {}


def issue_from(form: Form, view: CodeSetView) -> tuple[str | None, str | None, Metadata | None]:
    """The customer, the reference and the metadata of an issue. Raises InvalidDocument."""
    table = Table({name: text or None for name, text in form.items()})
    user_id = table.read("user_id", _parse_label)
    reference = table.read("reference", _parse_label)
    metadata = table.read("metadata", _parse_lines)
    if view.owner_only and not table.has("user_id"):
        table.fault("user_id", "is missing; only its owner may use a code of this set, so each needs one")
    table.raise_faults("")
    return user_id, reference, metadata


def offer_fields(view: CodeSetView) -> Form:
    """The set's present worth and metadata, to start a change from."""
    worth = {f"worth.{name}": text or "" for name, text in asdict(view.worth or NO_WORTH).items()}
    return worth | {"metadata": as_lines(view.metadata)}


def _parse_number(places: int, text: object) -> str:
    return plain_number(str(text), places)


def _parse_lines(text: object) -> Metadata:
    return parse_metadata(read_lines(str(text)))


def _parse_label(text: object) -> str:
    try:
        return check_label("it", str(text))
    except InvalidRequest as error:
        raise ValueError(error.cause) from None
