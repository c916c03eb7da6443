"""Brings someone else's edit into a draft, and words what the two cannot both have."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from fairdraw.rules.difference import difference
from fairdraw.rules.edits import restore_moments
from fairdraw.rules.merge import ORDER, Clash, Side, merge
from fairdraw.rules.model import SECRET, Rules
from fairdraw.rules.worth import Worth
from fairdraw.web.console.code_set_form import Form
from fairdraw.web.console.editor.changes import changes_in_words, shortened
from fairdraw.web.console.editor.document import Document, document_of
from fairdraw.web.console.editor.draft import CLASH, Draft
from fairdraw.web.console.editor.fields import CAMPAIGN, LANGUAGES, LISTS, Group, Rows, fields_in
from fairdraw.web.console.editor.values import as_text

CLASHES_SHOWN_MAX = 100  # the others follow as these are settled

_SIDES: tuple[Side, ...] = ("mine", "theirs")
# The keys of a prize or a code set that have no field of their own.
_OTHER_LABELS = {"worth": "Worth", "consolation": "Consolation", ORDER: "Order"}


class Question(NamedTuple):
    """A clash as the page asks it."""

    name: str  # of its radio buttons
    field: str  # the form's field, or nothing
    label: str
    mine: str
    theirs: str


class Overtaken(NamedTuple):
    """What someone else has done since the draft was opened."""

    changes: Sequence[str] = ()
    questions: Sequence[Question] = ()
    is_merged: bool = False


def catch_up(draft: Draft, version: int) -> Overtaken:
    """Move the draft onto this later version, unless a clash is still to be settled. Raises InvalidDocument."""
    assert draft.opened_on, "only an edit can be overtaken"
    base = draft.opened_on
    theirs = draft.stored_rules(version)
    mine = draft.rules()
    merged = merge(base, restore_moments(base, mine), theirs, _choices_in(draft.fields))
    changes = difference(base, theirs) if draft.is_file else changes_in_words(base, theirs, {})
    if unsettled := [clash for clash in merged.clashes if not clash.chosen]:
        settled = [clash for clash in merged.clashes if clash.chosen]
        shown = [*unsettled, *settled][:CLASHES_SHOWN_MAX]
        document = document_of(mine)
        return Overtaken(
            changes, [_question(each, document, mine.zone) for each in merged.clashes if each in shown]
        )
    draft.move_onto(version, _with_only_own_moments(merged.rules, mine))
    return Overtaken(changes, is_merged=True)


def answers_in(form: Form) -> Form:
    return {name: side for name, side in form.items() if name.startswith(CLASH) and side in _SIDES}


def _choices_in(form: Form) -> dict[str, Side]:
    answers = answers_in(form)
    return {name.removeprefix(CLASH): side for name in answers for side in _SIDES if answers[name] == side}


def _with_only_own_moments(merged: Rules, mine: Rules) -> Rules:
    """Hide each list of moments but those that were typed into this draft."""
    typed = {prize.id: prize.moments for prize in mine.prizes}
    prizes = []
    for prize in merged.prizes:
        if isinstance(prize.moments, tuple) and prize.moments != typed.get(prize.id):
            prize = replace(prize, moments=SECRET)
        prizes.append(prize)
    return replace(merged, prizes=tuple(prizes))


def _question(clash: Clash, mine: Document, zone: ZoneInfo) -> Question:
    words: list[str] = []
    prefix = ""
    groups: tuple[Group, ...] = CAMPAIGN
    rest = clash.path
    for rows, name, at in _rows_on(clash.path, mine):
        words.append(f"{rows.noun} “{name}”")
        prefix += f"{rows.key}[{at}]."
        groups = rows.groups
        rest = rest[2:]
    if rest[:2] == ("play", "texts"):
        words.append(f"text in “{rest[2]}”")
        prefix = f"texts[{_place_of(rest[2], list(mine.get('play', {}).get('texts', ())))}]."
        groups = LANGUAGES.groups
        rest = rest[3:]
    key = ".".join(rest)
    field = next((each for each in fields_in(groups) if each.key == key), None)
    if field:
        words.append(field.label)
    elif rest[:2] == ("play", "pictures"):
        words.append(f"picture of “{rest[2]}”")
    else:
        words += [_OTHER_LABELS.get(step, step.replace("_", " ")) for step in rest if step != "play"]

    def shown(value: Any) -> str:
        if not rest:
            return "removed" if value is None else "kept, with its changes"
        if key == "moments" and isinstance(value, list):
            return "a list of moments"
        if field and key != "moments":
            text = as_text(field, value, zone)
            return shortened(dict(field.options).get(text, text))
        return shortened(str(Worth(**value)) if key == "worth" and value else _plain(value))

    label = ", ".join(words)
    answers = [shown(clash.mine), shown(clash.theirs)]
    if not rest and clash.mine and clash.theirs:
        answers = [f"added, as {_summary(side)}" for side in (clash.mine, clash.theirs)]
    return Question(CLASH + clash.key, prefix + key, label[0].upper() + label[1:], *answers)


def _rows_on(path: tuple[str, ...], document: Document) -> Iterator[tuple[Rows, str, int]]:
    """The rows that a path leads through: each one's kind, its name, and its place in the document."""
    rows = next((each for each in LISTS if each.key == path[0]), None)
    while rows and len(path) > 1 and path[0] == rows.key and path[1] != ORDER:
        entries = document.get(rows.key, [])
        at = _place_of(path[1], [entry[rows.named_by] for entry in entries])
        document = entries[at] if at >= 0 else {}
        yield rows, document.get("name") or path[1], at
        rows = rows.inner
        path = path[2:]


def _place_of(name: str, names: list[str]) -> int:
    return names.index(name) if name in names else -1


def _summary(row: Document) -> str:
    """The plain values of a row that both added."""
    stated = {
        key: value for key, value in row.items() if key != "id" and isinstance(value, str | int | float)
    }
    return shortened(", ".join(f"{key.replace('_', ' ')} {_plain(value)}" for key, value in stated.items()))


def _plain(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value in (None, {}) else str(value)
