"""What the doctor is asked, and what it answers."""

from typing import Any, Literal, NamedTuple

from msgspec import Struct

# `unknown` is for what cannot be seen from here. Only a failure fails the report.
Level = Literal["ok", "unknown", "warning", "failure"]


class Launch(NamedTuple):
    """The plan that the installation must carry."""

    servers: int = 1
    workers: int = 1
    draws: int = 0


class Verdict(NamedTuple):
    """The result of one check."""

    check: str
    level: Level
    detail: str
    remedy: str | None = None
    value: float | None = None


def graded(check: str, level: Level, detail: str, remedy: str, value: float | None = None) -> Verdict:
    """A verdict that keeps its remedy only if it needs one."""
    return Verdict(check, level, detail, None if level == "ok" else remedy, value)


def level_of(*, failure: Any = False, warning: Any = False) -> Level:
    if failure:
        return "failure"
    return "warning" if warning else "ok"


class Finding(Struct, frozen=True):
    """A verdict, and what it is about."""

    subject: str
    check: str
    level: Level
    detail: str
    remedy: str | None
    value: float | None


class Diagnosis(Struct, frozen=True):
    ok: bool
    findings: list[Finding]
