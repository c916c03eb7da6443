"""What a start of the program imports, which is most of its time."""

import inspect
import subprocess
import sys

import pytest

import fairdraw
from fairdraw.cli import app as commands

pytestmark = pytest.mark.filterwarnings("ignore:Cyclopts application invoked without tokens")

HEAVY = {"sqlalchemy", "alembic", "psycopg", "redis", "litestar", "jinja2", "structlog", "cryptography"}
LIST_MODULES = """
import sys
from fairdraw.cli import main
try:
    main()
except SystemExit as stop:
    assert not stop.code
print(*sys.modules)
"""


def run_and_list_modules(*words):
    command = [sys.executable, "-c", LIST_MODULES, *map(str, words)]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    text, _, modules = output.rstrip().rpartition("\n")
    return text, set(modules.split())


def test_help_imports_no_command():
    text, modules = run_and_list_modules("--help")

    assert "Serve the HTTP API." in text
    assert not modules & {*HEAVY, "markdown_it", "msgspec"}
    assert {name for name in modules if name.startswith("fairdraw.")} == {
        "fairdraw.cli",
        "fairdraw.errors",
        "fairdraw.suspension",
    }


def test_the_verifier_imports_only_the_rules(run, tmp_path):
    (tmp_path / "c.toml").write_text('id = "c"\nname = "C"\n[[prizes]]\nid = "p"\nname = "P"\nodds = "50%"\n')
    for words in (
        "campaign apply c.toml",
        "draw c alice",
        "campaign close c -y",
        "audit export c -o c.jsonl",
    ):
        assert run(*words.split()).code == 0

    text, modules = run_and_list_modules("audit", "verify", tmp_path / "c.jsonl")

    assert "Verified c: 1 draws" in text
    assert not modules & HEAVY
    packages = {name.split(".")[1] for name in modules if name.startswith("fairdraw.")}
    assert packages <= {"audit", "cli", "errors", "rules", "settings", "suspension", "values"}


def test_a_command_imports_nothing_that_only_a_server_needs(migrated_sqlite_url, monkeypatch):
    monkeypatch.setenv("FAIRDRAW_DATABASE_URL", migrated_sqlite_url)

    _, modules = run_and_list_modules("campaign", "list")

    assert not modules & {"alembic", "litestar", "jinja2", "jwt", "cryptography", "httpcore"}


def test_the_list_of_commands_says_what_their_docstrings_say():
    for name in commands:
        function = commands[name].default_command
        if function and not name.startswith("-"):
            assert commands[name].help == inspect.getdoc(function).splitlines()[0]


def test_the_package_has_its_public_names_and_no_misspelt_one():
    for name in fairdraw.__all__:
        assert getattr(fairdraw, name).__name__ == name
        assert name in dir(fairdraw)
    with pytest.raises(ImportError):
        from fairdraw import Fairdrew  # noqa: F401
