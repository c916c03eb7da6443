"""Rules as the editor's fields, and back. A field's name is the path that its faults carry."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import msgspec

from fairdraw.errors import Fault, InvalidRequest
from fairdraw.rules.edits import hide_moments
from fairdraw.rules.model import Rules
from fairdraw.values.text import json_text
from fairdraw.web.console.code_set_form import Form
from fairdraw.web.console.editor.document import Document, arrange_as_rules, arranged_for_form, document_of
from fairdraw.web.console.editor.fields import (
    CAMPAIGN,
    LEFT_TO_THE_FILE,
    LISTS,
    Field,
    Group,
    Rows,
    fields_in,
)
from fairdraw.web.console.editor.values import DATE_KINDS, as_text, as_value
from fairdraw.web.session import FormBounds, trimmed

FORM_BOUNDS = FormBounds(fields_max=20_000, bytes_max=4_000_000)  # enough for a drawing on each day of a year
UNREADABLE = "This form cannot be read. Open the editor again."

_ROW_FIELD = re.compile(r"(\w+\[[0-9]{1,9}\])(?:\.(\w+\[[0-9]{1,9}\]))?\.([\w.]+)")
_UTC = ZoneInfo("UTC")


class Typed(NamedTuple):
    """The document that a form stands for, and what could not be read of it."""

    document: Document
    faults: list[Fault]


def blank_form() -> Form:
    return {"prizes[0].was": ""}


def form_from(rules: Rules) -> Form:
    """Fill the form. It shows the moments that these rules list, so hide those that are stored."""
    document = arranged_for_form(rules)
    form = _shown(CAMPAIGN, document, "", rules.zone)
    for rows in LISTS:
        form |= _shown_rows(rows, document, "", rules.zone)
    return form | {"kept": json_text(_left_to_the_file(document))}


def _shown_rows(rows: Rows, parent: Document, prefix: str, zone: ZoneInfo) -> Form:
    form = {}
    for at, row in enumerate(parent.get(rows.key, ())):
        path = f"{prefix}{rows.key}[{at}]."
        form[f"{path}was"] = row[rows.named_by]
        form |= _shown(rows.groups, row, path, ZoneInfo(row["timezone"]) if "timezone" in row else zone)
        if rows.inner:
            form |= _shown_rows(rows.inner, row, path, zone)
    return form


def _shown(groups: tuple[Group, ...], table: Document, prefix: str, zone: ZoneInfo) -> Form:
    return {prefix + each.key: as_text(each, _at(table, each.key), zone) for each in fields_in(groups)}


def _left_to_the_file(document: Document) -> Document:
    return {key: document[key] for key in LEFT_TO_THE_FILE if key in document}


def received(sent: Form) -> Form:
    """What a page sent, made tidy. Raises InvalidRequest."""
    form = tidied(sent)
    if is_too_large(form):
        raise InvalidRequest("This form has too many prizes and drawings. Go back and remove some.")
    return form if "file" in form else _without_empty_rows(form)


def tidied(sent: Form) -> Form:
    """The form without pasted spaces, and with its rows numbered from 0 in the order in which they stood.

    Removing or moving a row on the page leaves the others' numbers as they were, and faults count without gaps.
    """
    paths: dict[str, str] = {}
    counts: dict[str, int] = defaultdict(int)

    def renumbered(row: str, new_list: str) -> str:
        if row not in paths:
            paths[row] = f"{new_list}[{counts[new_list]}]"
            counts[new_list] += 1
        return paths[row]

    form: Form = {}
    for name, text in sent.items():
        if found := _ROW_FIELD.fullmatch(name):
            outer, inner, key = found.groups()
            path = renumbered(outer, outer.partition("[")[0])
            if inner:
                form.setdefault(f"{path}.was", "")
                path = renumbered(f"{outer}.{inner}", f"{path}.{inner.partition('[')[0]}")
            form.setdefault(f"{path}.was", "")
            name = f"{path}.{key}"
        form[name] = text if name == "file" else trimmed(text.replace("\r\n", "\n"))
    return form


def row_paths(form: Form, list_path: str) -> Iterator[str]:
    """The paths of a list's rows, in a form that is tidy."""
    at = 0
    while f"{list_path}[{at}].was" in form:
        yield f"{list_path}[{at}]"
        at += 1


def all_rows(form: Form) -> Iterator[tuple[str, Rows]]:
    """Each row's path, and its kind."""
    for rows in LISTS:
        for path in row_paths(form, rows.key):
            yield path, rows
            if rows.inner:
                yield from ((each, rows.inner) for each in row_paths(form, f"{path}.{rows.inner.key}"))


def is_too_large(form: Form) -> bool:
    """Whether its page would have more fields than may be sent back."""
    outside_rows = 100
    in_rows = sum(sum(1 + len(group.fields) for group in rows.groups) for _, rows in all_rows(form))
    return outside_rows + in_rows > FORM_BOUNDS.fields_max


def is_filled(form: Form, prefix: str, field: Field) -> bool:
    return form.get(prefix + field.key, "") not in ("", as_text(field, None, _UTC))


def _without_empty_rows(form: Form) -> Form:
    """Drop the rows that were added and left empty, unless that leaves nothing to win."""
    used = set()
    for path, rows in all_rows(form):
        if any(is_filled(form, f"{path}.", field) for field in fields_in(rows.groups)):
            used |= {path, path.partition(".")[0]}
    if not any(path.startswith(("prizes", "drawings")) for path in used):
        used.add("prizes[0]")
    return tidied({name: text for name, text in form.items() if _row_of(name) in used or "[" not in name})


def _row_of(name: str) -> str:
    return name[: name.rfind("]") + 1]


def read_form(form: Form, opened_on: Rules | None) -> Typed:
    """Read a tidy form that was opened on these rules."""
    before = arranged_for_form(hide_moments(opened_on)) if opened_on else {}
    reader = _Reader(form)
    document = reader.table(CAMPAIGN, "", before)
    for rows in LISTS:
        document[rows.key] = reader.rows(rows, "", before)
    arrange_as_rules(document, reader.faults)
    return Typed(document | _kept(form, opened_on), reader.faults)


def _kept(form: Form, opened_on: Rules | None) -> Document:
    """The rules that have no field. They travel with the form, since a file may have changed them."""
    if not form.get("kept"):
        return _left_to_the_file(document_of(opened_on)) if opened_on else {}
    try:
        return _left_to_the_file(msgspec.json.decode(form["kept"], type=Document))
    except (msgspec.DecodeError, RecursionError):
        raise InvalidRequest(UNREADABLE) from None


class _Reader:
    def __init__(self, form: Form) -> None:
        self._form = form
        self.faults: list[Fault] = []

    def rows(self, rows: Rows, prefix: str, parent_before: Document) -> list[Document]:
        by_name = {row[rows.named_by]: row for row in parent_before.get(rows.key, ())}
        found = []
        for path in row_paths(self._form, prefix + rows.key):
            was = self._form[f"{path}.was"]
            before = by_name.get(was, {})
            row = self.table(rows.groups, f"{path}.", before) | {"was": was}
            if rows.inner:
                row[rows.inner.key] = self.rows(rows.inner, f"{path}.", before)
            if rows.key == "code_sets":
                # Left out, these would stay as they are on the set. An empty table takes them away.
                row = {name: {} for name in ("worth", "metadata") if name in before} | row
            found.append(row)
        return found

    def table(self, groups: tuple[Group, ...], prefix: str, before: Document) -> Document:
        table: Document = {}
        for field in fields_in(groups):
            value = self._value(field, prefix, _at(before, field.key))
            if value is not None:
                inner, _, key = field.key.rpartition(".")
                (table.setdefault(inner, {}) if inner else table)[key] = value
        return table

    def _value(self, field: Field, prefix: str, before: Any) -> Any:
        text = self._form.get(prefix + field.key, "")
        # An untouched field keeps its value exactly. A date is always read, since its zone may have changed.
        if field.kind not in DATE_KINDS and text == trimmed(as_text(field, before, _UTC)):
            return before
        if not text:
            return None
        try:
            return as_value(field, text, self._form.get(f"{prefix}worth.currency", ""))
        except ValueError as error:
            self.faults.append(Fault(prefix + field.key, str(error)))
            return text


def _at(table: Document, key: str) -> Any:
    inner, _, last = key.rpartition(".")
    return table.get(inner, {}).get(last) if inner else table.get(key)
