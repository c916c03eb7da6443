"""Reads a campaign file from disk. docs/reference/library.md has users import `read_file` from here."""

import os
from pathlib import Path

from fairdraw.errors import InvalidRequest
from fairdraw.rules.file import FILE_BYTES_MAX, parse_toml
from fairdraw.rules.model import Rules
from fairdraw.values.text import shown


def read_file(path: str | os.PathLike[str]) -> Rules:
    name = os.fspath(path)
    source = name if name.isprintable() else shown(name)
    try:
        with Path(name).open("rb") as file:
            content = file.read(FILE_BYTES_MAX + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InvalidRequest(
            f"{source}: cannot be read ({cause}); give the path of a campaign file that you may read"
        ) from None
    return parse_toml(content, source)
