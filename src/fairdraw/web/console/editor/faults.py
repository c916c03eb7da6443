"""Finds the field of the campaign form that a fault belongs to, and names it as the form does."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from fairdraw.errors import Fault
from fairdraw.web.console.code_set_form import Form
from fairdraw.web.console.editor.document import Document, all_prizes
from fairdraw.web.console.editor.fields import CAMPAIGN, CROWD, LISTS, fields_in
from fairdraw.web.console.editor.form import all_rows, row_paths
from fairdraw.web.console.own_words import own_words

_LAST_STEP = re.compile(r"(\[\d+\]|\.?[^.\[]*|\[)$")
_CROWD_LABELS = {field.key: field.label for field in CROWD.fields}


class Placed(NamedTuple):
    name: str  # of a field, a row or a list; empty where the form has no place for it
    label: str
    message: str


def labels_of(form: Form) -> dict[str, str]:
    """What people call each field, row and list of this form, by its name. They count rows from 1."""
    labels = {field.key: field.label for field in fields_in(CAMPAIGN)} | _CROWD_LABELS
    labels |= {rows.key: f"{rows.noun.capitalize()}s" for rows in LISTS}
    for path, rows in all_rows(form):
        label = f"{rows.noun} {int(path[path.rindex('[') + 1 : -1]) + 1}"
        outer = path.rpartition(".")[0]
        labels[path] = label = f"{labels[outer]}, {label}" if outer else label.capitalize()
        labels |= {f"{path}.{field.key}": f"{label}, {field.label}" for field in fields_in(rows.groups)}
        if rows.inner:
            labels[f"{path}.{rows.inner.key}"] = f"{label}, {rows.inner.noun}s"
    return labels


def placed_in_form(faults: Iterable[Fault], form: Form, document: Document) -> list[Placed]:
    labels = labels_of(form)
    moved = _moved_fields(form, document)
    placed = []
    for path, message in faults:
        if path == "play.texts" and (language := _row_of_language(form, message)):
            path = f"{language}.tag"
        name = _nearest_place(path, labels, moved)
        if name:
            placed.append(Placed(name, labels[name], own_words(message)))
        elif path:
            label = path.replace(".", ", ").replace("_", " ").capitalize()
            placed.append(Placed("", label, f"{message} (choose “Paste a file” to change this)"))
        else:
            placed.append(Placed("", "The campaign", own_words(message)))
    places = {name: at for at, name in enumerate(labels)}
    return sorted(placed, key=lambda fault: places.get(fault.name, -1))


def placed_in_file(faults: Iterable[Fault]) -> list[Placed]:
    """A file's faults keep its keys and words. Only the forecast has fields beside it."""
    return [
        Placed(path, _CROWD_LABELS[path], own_words(message))
        if path in _CROWD_LABELS
        else Placed("", path or "The file", message)
        for path, message in faults
    ]


def _moved_fields(form: Form, document: Document) -> dict[str, str]:
    """Where the form has what the rules keep under another path."""
    moved = {"play": "play.banner", "play.texts": "texts"}
    for path in row_paths(form, "texts"):
        tag = form.get(f"{path}.tag", "").lower()
        moved[f"play.texts.{tag}"] = path
    for path in row_paths(form, "prizes"):
        moved[f"{path}.consolation"] = f"{path}.kind"
        if form.get(f"{path}.kind") != "listed":
            moved[f"{path}.moments"] = f"{path}.kind"
    for path, prize in all_prizes(document):
        if form.get(f"{path}.picture"):
            moved.setdefault(f"play.pictures.{prize['id']}", f"{path}.picture")
    for at, code_set in enumerate(document.get("code_sets", ())):
        path = f"code_sets[{at}]"
        if f"{path}.was" in form:
            part = "percent" if form.get(f"{path}.worth.percent") else "amount"
            moved[f"{path}.worth"] = f"{path}.worth.{part}"
        else:  # it has no row, and is made because a field names it
            naming = (
                name for name, text in form.items() if name.endswith(".code_set") and text == code_set["id"]
            )
            moved[path] = next(naming, "code_sets")
    return moved


def _nearest_place(path: str, labels: dict[str, str], moved: dict[str, str]) -> str:
    """The field with this path, or else the field, row or list that holds it."""
    within = path
    while within:
        if within in moved:
            inside = moved[within] + path.removeprefix(within)
            return inside if inside in labels else moved[within]
        if within in labels:
            return within
        within = _LAST_STEP.sub("", within, count=1)
    return ""


def _row_of_language(form: Form, message: str) -> str | None:
    """The row of texts whose language a message quotes."""
    for path in row_paths(form, "texts"):
        tag = form.get(f"{path}.tag", "").lower()
        if message.startswith(f'"{tag}"'):
            return path
    return None
