import io
import sys
from typing import NamedTuple

import pytest

from fairdraw.cli import main


class Result(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def database_url(sqlite_url):
    """Commands hold nothing that differs by database."""
    return sqlite_url


@pytest.fixture
def run(database_url, tmp_path, monkeypatch, capsys):
    """The program's entry point in this process, since starting one takes far longer than a command."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FAIRDRAW_DATABASE_URL", database_url)
    monkeypatch.setattr(sys, "stdin", io.StringIO())

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["fairdraw", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Result(stop.value.code or 0, *capsys.readouterr())

    return run
