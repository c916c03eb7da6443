"""A three-way merge of rules, for two people who edited the same version."""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any, Literal, NamedTuple

import msgspec

from fairdraw.rules.model import Rules
from fairdraw.values.text import json_text

Side = Literal["mine", "theirs"]
Path = tuple[str, ...]  # keys, and the ids of entries in lists

ORDER = "(order)"  # ends the path of a clash over a list's order

_NAMED_BY = {"prizes": "id", "drawings": "id", "code_sets": "id", "exchanges": "code_set"}
# These merge key by key. Any other table, such as a worth, makes sense only as a whole.
_TABLES = ("limits", "guards", "play", "pictures", "texts", "odds_by_segment")


class Clash(NamedTuple):
    """Something that both changed, in different ways. A value is as in the rules' JSON, and None if left out."""

    path: Path
    mine: Any
    theirs: Any
    chosen: Side | None = None

    @property
    def key(self) -> str:
        """Names the clash in a choice. It changes with either value, so that a choice holds only for what was seen."""
        seen = [self.path, _without_moments(self.mine), _without_moments(self.theirs)]
        if self.path[-1] == "moments":
            seen = [self.path]
        return sha256(json_text(seen).encode()).hexdigest()[:16]


class Merged(NamedTuple):
    rules: Rules  # not checked: two sound edits may be unsound together
    clashes: list[Clash]


def merge(base: Rules, mine: Rules, theirs: Rules, choices: Mapping[str, Side]) -> Merged:
    """Lay my changes to `base` over theirs. A clash takes the side chosen for its key, and until then theirs."""
    merger = _Merger(choices)
    documents = [msgspec.json.decode(json_text(rules)) for rules in (base, mine, theirs)]
    return Merged(msgspec.convert(merger.table((), *documents), Rules), merger.clashes)


def _without_moments(value: Any) -> Any:
    """Listed moments are secret, and their hash would let one be guessed."""
    return value | {"moments": None} if isinstance(value, dict) else value


def _same(one: Any, other: Any) -> bool:
    # As text, since in metadata 1, 1.0 and true differ.
    return json_text(one) == json_text(other)


class _Merger:
    def __init__(self, choices: Mapping[str, Side]) -> None:
        self._choices = choices
        self.clashes: list[Clash] = []

    def table(self, path: Path, base: Any, mine: Any, theirs: Any) -> dict[str, Any]:
        merged = {}
        for key in theirs | mine | base:
            value = self._member(path, key, base.get(key), mine.get(key), theirs.get(key))
            if value is not None:
                merged[key] = value
        return merged

    def _member(self, parent: Path, key: str, base: Any, mine: Any, theirs: Any) -> Any:
        path = (*parent, key)
        if parent[-1:] in (("pictures",), ("odds_by_segment",)):  # their keys are users' own words
            return self._whole(path, base, mine, theirs)
        if key in _TABLES or parent == ("play", "texts"):
            return self.table(path, base or {}, mine or {}, theirs or {}) or None
        if key in _NAMED_BY and parent[:1] != ("play",):
            by_name = [{row[_NAMED_BY[key]]: row for row in rows or ()} for rows in (base, mine, theirs)]
            return self._rows(path, *by_name)
        return self._whole(path, base, mine, theirs)

    def _rows(self, path: Path, base: Any, mine: Any, theirs: Any) -> list[Any]:
        rows = {}
        for name in theirs | mine:
            sides = (base.get(name), mine.get(name), theirs.get(name))
            row = self.table((*path, name), *sides) if all(sides) else self._whole((*path, name), *sides)
            if row is not None:
                rows[name] = row
        return [
            rows[name] for name in self._order(path, list(base), list(mine), list(theirs)) if name in rows
        ]

    def _order(self, path: Path, base: list[str], mine: list[str], theirs: list[str]) -> list[str]:
        """The order of whoever changed it. An entry that one side lacks goes before the one that followed it."""
        shared = {*base} & {*mine} & {*theirs}
        orders = [[name for name in side if name in shared] for side in (base, mine, theirs)]
        order = list(self._whole((*path, ORDER), *orders))
        for side in (theirs, mine):
            at = len(order)
            for name in reversed(side):
                if name in order:
                    at = order.index(name)
                else:
                    order.insert(at, name)
        return order

    def _whole(self, path: Path, base: Any, mine: Any, theirs: Any) -> Any:
        if _same(mine, base) or _same(mine, theirs):
            return theirs
        if _same(theirs, base):
            return mine
        clash = Clash(path, mine, theirs)
        chosen = self._choices.get(clash.key)
        self.clashes.append(clash._replace(chosen=chosen))
        return mine if chosen == "mine" else theirs
