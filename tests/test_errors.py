"""Each way in words a remedy in its own terms."""

import ast
import re
from pathlib import Path

import pytest

import fairdraw
from fairdraw.cli import app as commands
from fairdraw.errors import NotFound, Remedy

SOURCE = Path(fairdraw.__file__).parent
# The command line itself, the work that only it starts, and pages that send people to it on purpose.
MAY_NAME_COMMANDS = ("cli", "operations", "web")
# Parts of messages that only an operator reads, at a terminal or in a log.
FOR_OPERATORS = (
    "leave out --workers",  # at the start of `serve`
    "choose another with --port",
    "give --output another name",  # `audit report`
    "--reason again",  # findings of `check`
    "has its id)",
    "leave out --to",  # `migrate`
    "or go back with",  # HTTP callers get the `public` text of these three
    "run the older fairdraw",
    "if it lasts",
    "and ACL LOG",  # only whoever runs Redis can mend it
)
COMMAND = "|".join(name for name in commands if not name.startswith("-"))
TERMINAL_WORDS = re.compile(rf"(?<![\w-])--[a-z]|`(fairdraw )?({COMMAND}) [a-z]|[`:] ?fairdraw ({COMMAND})\b")


def terminal_words_in(source):
    """The strings that name a flag or a command, other than docstrings and the `cli` of a Remedy."""
    tree = ast.parse(source)
    allowed = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            allowed.add(node.value)
        if isinstance(node, ast.keyword) and node.arg == "cli":
            allowed.update(ast.walk(node))
    texts = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in allowed]
    return [text for text in texts if isinstance(text, str) and TERMINAL_WORDS.search(text)]


def test_only_the_command_lines_remedy_names_a_flag_or_a_command():
    found = [
        f"{path.relative_to(SOURCE)}: {text}"
        for path in SOURCE.rglob("*.py")
        if path.relative_to(SOURCE).parts[0] not in MAY_NAME_COMMANDS
        for text in terminal_words_in(path.read_text())
        if not any(part in text for part in FOR_OPERATORS)
    ]
    assert found == [], "move these words into Remedy(cli=...), and word it for the API and the console too"


@pytest.mark.parametrize(
    "source",
    [
        'raise NotFound("none; `fairdraw keys list` shows them")',
        'raise NotFound("none; run `fairdraw check`")',
        'raise ValueError(f"{text} is odd; add --pad-zeros")',
        'hint = "use `blocks add`"',
        'Remedy(cli="add it", console="add --kind")',
    ],
)
def test_the_search_finds_flags_and_commands(source):
    assert len(terminal_words_in(source)) == 1


def test_a_way_in_gets_its_own_remedy_or_only_the_cause():
    error = NotFound("there is none", Remedy(cli="add --all", api="add all=true"), count=0)

    assert str(error) == error.worded_for("cli") == "there is none; add --all"
    assert error.worded_for("api") == "there is none; add all=true"
    assert error.worded_for("console") == "there is none"
    assert error.facts == {"count": 0}
