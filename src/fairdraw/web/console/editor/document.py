"""The rules' JSON arranged as the form shows it, and arranged back."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from typing import Any

import msgspec

from fairdraw.errors import Fault
from fairdraw.rules.code_sets import NOT_FOR_PARTNERS
from fairdraw.rules.model import SECRET, Rules
from fairdraw.rules.writing import drop_implied_zones
from fairdraw.values.fields import ID_PATTERN

Document = dict[str, Any]

DERIVED_ID_CHARS_MAX = 40


def document_of(rules: Rules) -> Document:
    return msgspec.json.decode(msgspec.json.encode(rules), type=Document)


def arranged_for_form(rules: Rules) -> Document:
    """A picture stands at its prize, a prize has one `kind`, and each language is a row."""
    document = document_of(rules)
    play = document.get("play", {})
    pictures = play.pop("pictures", {})
    for _, prize in all_prizes(document):
        prize["picture"] = pictures.pop(prize["id"], None)
    document["texts"] = [{"tag": tag, **texts} for tag, texts in play.pop("texts", {}).items()]
    for prize in document.get("prizes", ()):
        if isinstance(prize.get("moments"), list):
            prize["kind"] = "listed"
        else:
            prize["kind"] = prize.pop("moments", "consolation" if prize.get("consolation") else "odds")
    drop_implied_zones(document, rules.timezone)
    return document


def arrange_as_rules(document: Document, faults: list[Fault]) -> None:
    """Undo `arranged_for_form` on what was typed. Each row has `was`: its id when the form was opened."""
    _derive_ids(document["prizes"], "prize")
    _derive_ids(document["drawings"], "drawing")
    for drawing in document["drawings"]:
        _derive_ids(drawing["prizes"], "prize")
    prizes = [prize for _, prize in all_prizes(document)]
    _follow_renames(document["prizes"], prizes, "leftover_of")
    _resolve_leftovers(document["prizes"], prizes)
    _follow_renames(document["code_sets"], [*prizes, *document["exchanges"]], "code_set")
    for prize in document["prizes"]:
        _settle_kind(prize)
    for code_set in document["code_sets"]:
        if code_set.get("source") == "partner":
            _drop(code_set, NOT_FOR_PARTNERS)
    play = document.setdefault("play", {})
    play["pictures"] = _gather_pictures(document, faults)
    play["texts"] = _gather_texts(document.pop("texts"), faults)
    for row in (*prizes, *document["drawings"], *document["code_sets"], *document["exchanges"]):
        del row["was"]


def all_prizes(document: Document) -> Iterator[tuple[str, Document]]:
    """The instant prizes and then each drawing's, with their paths."""
    for at, prize in enumerate(document.get("prizes", ())):
        yield f"prizes[{at}]", prize
    for at, drawing in enumerate(document.get("drawings", ())):
        for rank, prize in enumerate(drawing["prizes"]):
            yield f"drawings[{at}].prizes[{rank}]", prize


def undeclared_sets(document: Document) -> list[str]:
    """The code sets that prizes and exchanges name, and that have no row."""
    users = [*(prize for _, prize in all_prizes(document)), *document["exchanges"]]
    named = dict.fromkeys(user.get("code_set", "") for user in users)
    declared = {code_set.get("id") for code_set in document["code_sets"]}
    return [name for name in named if ID_PATTERN.fullmatch(name) and name not in declared]


def _derive_ids(rows: list[Document], noun: str) -> None:
    """Give a row with no id the one that it had, or one made from its name."""
    taken = {row.get("id") or row["was"] for row in rows}
    for number, row in enumerate(rows, 1):
        if "id" in row:
            continue
        if row["was"]:
            row["id"] = row["was"]
            continue
        stem = _slug(row.get("name") or row.get("leftover_of", "")) or f"{noun}-{number}"
        candidates = (f"{stem}-{count}" if count > 1 else stem for count in range(1, len(rows) + 2))
        row["id"] = next(each for each in candidates if each not in taken)
        taken.add(row["id"])


def _slug(name: str) -> str:
    """An id that reads like the name, or nothing if the name is in another script."""
    letters = unicodedata.normalize("NFKD", name).casefold()  # which makes "ss" of "ß"
    plain = "".join(each for each in letters if not unicodedata.combining(each))
    if not re.search("[a-z]", plain):
        return ""
    return "-".join(re.findall("[a-z0-9]+", plain))[:DERIVED_ID_CHARS_MAX].rstrip("-")


def _follow_renames(rows: list[Document], users: list[Document], key: str) -> None:
    """Point what names a row at its new id."""
    present = {row.get("id") for row in rows}
    renamed = {row["was"]: row["id"] for row in rows if "id" in row and row["was"] not in present}
    for user in users:
        if key in user:
            user[key] = renamed.get(user[key], user[key])


def _resolve_leftovers(instant_prizes: list[Document], prizes: list[Document]) -> None:
    """A leftover may give its instant prize's name, since a new prize shows no id."""
    ids = {prize["name"]: prize["id"] for prize in reversed(instant_prizes) if "name" in prize}
    ids |= {prize["id"]: prize["id"] for prize in instant_prizes}
    for prize in prizes:
        if "leftover_of" in prize:
            prize["leftover_of"] = ids.get(prize["leftover_of"], prize["leftover_of"])


def _settle_kind(prize: Document) -> None:
    """The page hides the fields of the other kinds, so what is left in them does not count."""
    kind = prize.pop("kind", "odds")
    listed = prize.pop("moments", [])
    if kind == "consolation":
        prize["consolation"] = True
    elif kind in ("random", SECRET, "listed"):
        prize["moments"] = listed if kind == "listed" else kind
        _drop(prize, ["pace"])
    if kind != "odds":
        _drop(prize, ["odds", "odds_by_segment", "guaranteed_by"])
    if "pace" not in prize:
        _drop(prize, ["pace_stock", "carry_over"])


def _gather_pictures(document: Document, faults: list[Fault]) -> dict[str, str]:
    pictures: dict[str, str] = {}
    for path, prize in all_prizes(document):
        picture = prize.pop("picture", None)
        if picture is None or not ID_PATTERN.fullmatch(prize["id"]):
            continue
        if pictures.setdefault(prize["id"], picture) != picture:
            message = "an earlier prize of this id has another; remove one of them, or change this prize's id"
            faults.append(Fault(f"{path}.picture", message))
    return pictures


def _gather_texts(rows: list[Document], faults: list[Fault]) -> dict[str, Document]:
    texts: dict[str, Document] = {}
    for at, row in enumerate(rows):
        del row["was"]
        tag = row.pop("tag", "").lower()
        if not tag:
            faults.append(Fault(f"texts[{at}].tag", 'is missing; write one such as "en"'))
        elif tag in texts:
            faults.append(Fault(f"texts[{at}].tag", "has its texts above already; keep one of them"))
        else:
            texts[tag] = row
    return texts


def _drop(row: Document, keys: Collection[str]) -> None:
    for key in keys:
        row.pop(key, None)
