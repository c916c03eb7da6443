"""What changed between two versions of a campaign's rules, for the operator to read."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import msgspec

from fairdraw.rules.model import SECRET, Rules
from fairdraw.values.times import format_end, format_moment

SHOWN_CHARS_MAX = 300


def difference(old: Rules, new: Rules) -> list[str]:
    """One line for each change. Empty exactly when the two encode to the same JSON."""
    return list(_changes("", old, new))


def _changes(path: str, old: Any, new: Any) -> Iterator[str]:
    if isinstance(old, msgspec.Struct) and type(old) is type(new):
        for name in old.__struct_fields__:
            yield from _changes(f"{path}.{name}" if path else name, getattr(old, name), getattr(new, name))
    elif path.endswith(".moments") and tuple in (type(old), type(new)):
        if _written(old) != _written(new):
            yield f"{path}: changed"  # the instants are secret
    elif _has_ids(old) and _has_ids(new):
        yield from _changes_by_id(path, {item.id: item for item in old}, {item.id: item for item in new})
    # Compared as text, since one instant at two offsets is equal but is logged differently.
    elif _written(old) != _written(new):
        # Metadata is small, and may differ only at its end.
        cut = str if path.endswith(".metadata") else _short
        yield f"{path}: {cut(_shown(path, old))} -> {cut(_shown(path, new))}"


def _has_ids(value: object) -> bool:
    return isinstance(value, tuple) and all(hasattr(item, "id") for item in value)


def _changes_by_id(path: str, old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    for item_id in old:
        if item_id not in new:
            yield f"{path}.{item_id}: removed"
    for item_id, item in new.items():
        if item_id in old:
            yield from _changes(f"{path}.{item_id}", old[item_id], item)
        else:
            stated = {key: value for key, value in msgspec.to_builtins(item).items() if key != "id"}
            stated |= {key: value for key in stated if isinstance(value := getattr(item, key), datetime)}
            if isinstance(getattr(item, "moments", None), tuple):
                stated["moments"] = SECRET
            details = ", ".join(f"{key} = {_shown(key, value)}" for key, value in stated.items())
            yield f"{path}.{item_id}: added" + (f" ({details})" if details else "")
    if [item_id for item_id in old if item_id in new] != [item_id for item_id in new if item_id in old]:
        yield f"{path}: reordered: {', '.join(old)} -> {', '.join(new)}"


def _short(text: str) -> str:
    """A picture's data or a page of terms would bury the other changes."""
    return text if len(text) <= SHOWN_CHARS_MAX else f"{text[:SHOWN_CHARS_MAX]}… ({len(text):,} characters)"


def _shown(path: str, value: object) -> str:
    if not isinstance(value, datetime):
        return _written(value)
    is_end = path.rpartition(".")[2] in ("ends", "closes", "expires")
    return format_end(value) if is_end else format_moment(value)


def _written(value: object) -> str:
    if value is None:
        return "not set"
    return value.isoformat() if isinstance(value, datetime) else msgspec.json.encode(value).decode()
