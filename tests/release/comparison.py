"""Tells what would break a program written against a release from what only adds to it."""

import re

# These ask something of a program, so they may go but not come. Every other trait may come but not go.
DEMANDS = ("required", "only listed values", "may be ")


def breaks(released, today):
    """Compare two descriptions from interfaces.py."""
    found = []
    for subject, traits in released.items():
        if subject not in today:
            found.append(f"{subject}: is gone")
            continue
        before, now = set(traits), set(today[subject])
        for trait in sorted(before - now):
            if not trait.startswith(DEMANDS) and not _is_still_taken(trait, before, now):
                found.append(f"{subject}: lost '{trait}'")
        found += [
            f"{subject}: gained '{trait}'" for trait in sorted(now - before) if trait.startswith(DEMANDS)
        ]
    for subject, traits in today.items():
        if subject not in released and "required" in traits and _owner(subject) in released:
            found.append(f"{subject}: is new and required")
    return found


def _is_still_taken(trait, before, now):
    return trait.startswith("value ") and "only listed values" in before - now


def _owner(subject):
    """The route, object, command or call that a parameter or a field belongs to."""
    return re.sub(r"( (query|header|path|argument) \S+|[ .][^ .]+)$", "", subject)


def differences(released, today, place="answer"):
    """Compare two JSON values. An object may have gained members."""
    if isinstance(released, dict) and isinstance(today, dict):
        found = [f"{place}.{name}: is gone" for name in released if name not in today]
        for name in released.keys() & today.keys():
            found += differences(released[name], today[name], f"{place}.{name}")
        return found
    if isinstance(released, list) and isinstance(today, list) and len(released) == len(today):
        found = []
        for index, (before, now) in enumerate(zip(released, today, strict=True)):
            found += differences(before, now, f"{place}[{index}]")
        return found
    if type(released) is type(today) and released == today:
        return []
    return [f"{place}: was {released!r}, is {today!r}"]
