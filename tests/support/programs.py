"""Finding installed programs, which package managers often keep off PATH."""

import re
import shutil
from pathlib import Path

import pytest

FOLDER_PATTERNS = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
    "opt/homebrew/bin",
    "usr/local/bin",
    "usr/sbin",
)


def find_program(*names: str) -> str | None:
    """The first of these programs that is installed: on PATH, or else its newest version."""
    folders = [
        folder
        for pattern in FOLDER_PATTERNS
        for folder in sorted(Path("/").glob(pattern), key=_version, reverse=True)
    ]
    for name in names:
        for folder in (None, *folders):
            if found := shutil.which(name, path=folder):
                return found
    return None


def require(program: str | tuple[str, ...], how_to_get: str) -> str:
    """The path of a program, or of any of several. Skips the test if none is installed."""
    names = (program,) if isinstance(program, str) else program
    found = find_program(*names)
    if found is None:
        pytest.skip(f"{names[0]} is not installed; get it with: {how_to_get}")
    return found


def _version(folder: Path) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", str(folder))]
