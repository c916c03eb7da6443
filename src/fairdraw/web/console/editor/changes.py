"""What an edit changes, in the words of the campaign form."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from fairdraw.rules.difference import difference
from fairdraw.rules.model import Rules
from fairdraw.rules.worth import Worth
from fairdraw.web.console.code_set_form import Form
from fairdraw.web.console.editor.fields import (
    CAMPAIGN,
    CODE_SETS,
    LEFT_TO_THE_FILE,
    LISTS,
    Field,
    Group,
    Rows,
    fields_in,
)
from fairdraw.web.console.editor.form import form_from, is_filled, row_paths

VALUE_CHARS_MAX = 300

_SET_LABELS = {field.key: field.label for field in fields_in(CODE_SETS.groups)} | {"worth": "Worth"}


class _Part(NamedTuple):
    """A filled form, or one of its rows."""

    form: Form
    prefix: str = ""

    def text(self, key: str) -> str:
        return self.form.get(self.prefix + key, "")

    def rows(self, rows: Rows) -> dict[str, "_Part"]:
        parts = [_Part(self.form, f"{path}.") for path in row_paths(self.form, self.prefix + rows.key)]
        return {part.text("was"): part for part in parts}

    @property
    def name(self) -> str:
        return self.text("name") or self.text("was")


def changes_in_words(old: Rules | None, new: Rules, of_sets: Mapping[str, Sequence[str]]) -> list[str]:
    """One line for each change. Both rules hold their secret moments, which no line shows.

    `of_sets` has the changes to stored code sets. They take the place of the rules' lines for those settings,
    whose old values a set may no longer have.
    """
    told = set()
    set_lines = []
    for set_id, changes in of_sets.items():
        for change in changes:
            label = f"code set “{set_id}”, "
            told.add((label, change.partition(":")[0]))
            set_lines.append(label + set_change_in_words(change))
    lines: list[str] = []
    if old:
        lines += _changes("", CAMPAIGN, LISTS, _Part(form_from(old)), _Part(form_from(new)), told)
        for line in difference(old, new):
            if line.startswith(LEFT_TO_THE_FILE):
                path, _, values = line.partition(": ")
                label = path.replace(".", ", ").replace("_", " ")
                lines.append(f"{label}: {values.replace(' -> ', ' → ', 1)}")
    return [line[0].upper() + line[1:] for line in (*lines, *set_lines)]


def set_change_in_words(change: str) -> str:
    """Reword a stored set's change, such as `expires: not set -> 2027-03-31 24:00 UTC`."""
    key, _, values = change.partition(": ")
    sides = values.split(" -> ", 1)
    if key == "worth":
        sides = [str(Worth(**json.loads(side))) if side.startswith('{"') else "none" for side in sides]
    return f"{_SET_LABELS[key]}: {' → '.join(sides)}"


def _changes(
    label: str,
    groups: tuple[Group, ...],
    lists: Sequence[Rows],
    old: _Part,
    new: _Part,
    told: set[tuple[str, str]],
) -> Iterator[str]:
    for field in fields_in(groups):
        if old.text(field.key) == new.text(field.key) or (label, field.key.partition(".")[0]) in told:
            continue
        before = _shown(field, old.text(field.key))
        after = _shown(field, new.text(field.key))
        yield f"{label}{field.label}: " + ("changed" if before == after else f"{before} → {after}")
    for rows in lists:
        old_rows = old.rows(rows)
        new_rows = new.rows(rows)
        for row_id, row in old_rows.items():
            if row_id not in new_rows:
                yield f"{label}{rows.noun} “{row.name}”: removed"
        for row_id, row in new_rows.items():
            if row_id in old_rows:
                inner = [rows.inner] if rows.inner else []
                within = f"{label}{rows.noun} “{row.name}”, "
                yield from _changes(within, rows.groups, inner, old_rows[row_id], row, told)
            else:
                yield from _added(label, rows, row)
        if [each for each in old_rows if each in new_rows] != [each for each in new_rows if each in old_rows]:
            yield f"{label}{rows.noun}s, new order: {', '.join(row.name for row in new_rows.values())}"


def _added(label: str, rows: Rows, row: _Part) -> Iterator[str]:
    label += f"{rows.noun} “{row.name}”"
    details = "; ".join(
        f"{field.label}: {_shown(field, row.text(field.key))}"
        for field in fields_in(rows.groups)
        if is_filled(row.form, row.prefix, field) and field.key not in ("name", rows.named_by)
    )
    yield f"{label}: added ({details})" if details else f"{label}: added"
    if rows.inner:
        for inner in row.rows(rows.inner).values():
            yield from _added(f"{label}, ", rows.inner, inner)


def _shown(field: Field, text: str) -> str:
    if field.kind == "tick":
        return "yes" if text else "no"
    if field.options:
        return dict(field.options).get(text, text)
    if not text:
        # Only these kinds' placeholders say what an empty field means. The others' are examples.
        return field.placeholder if field.kind in ("whole", "start", "end") else "empty"
    if field.kind == "moments":
        return "a secret list"
    if field.kind in ("segments", "metadata"):
        return text.replace("\n", ", ")
    return shortened(text)


def shortened(text: str) -> str:
    """A picture's data or a page of terms would bury what stands beside it."""
    if text.startswith("data:image/"):
        return "a picture from a file"
    if len(text) > VALUE_CHARS_MAX:
        return f"{text[:VALUE_CHARS_MAX]}…"
    return text or "empty"
