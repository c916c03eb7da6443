"""Each way in words a remedy in its own terms."""

import ast
import re
from pathlib import Path

import pytest

import fairdraw
from fairdraw.cli import app as commands
from fairdraw.errors import NotFound, Remedy
from fairdraw.server.writer.messages import decode_answers, encode_answers
from tests.web.signing_in import sign_in

SOURCE = Path(fairdraw.__file__).parent
# The command line itself, and the work that only it starts.
MAY_NAME_COMMANDS = ("cli", "operations")
WRITES_CSS = "colours.py"  # whose variables look like flags
# The console sends people to the command line for work that is too large for a page.
TOO_LARGE_FOR_A_PAGE = ("For more, use `fairdraw codes generate`", "or use `fairdraw campaign simulate`")
# Parts of messages that only an operator reads, at a terminal or in a log.
FOR_OPERATORS = (
    "leave out --workers",  # at the start of `serve`
    "choose another with --port",
    "give --output another name",  # `audit report`
    "void it by revoking again",  # findings of `check`
    "--reason again",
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
        if path.relative_to(SOURCE).parts[0] not in MAY_NAME_COMMANDS and path.name != WRITES_CSS
        for text in terminal_words_in(path.read_text())
        if not any(part in text for part in FOR_OPERATORS + TOO_LARGE_FOR_A_PAGE)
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


def test_a_remedy_crosses_from_the_writer():
    sent = NotFound("there is none", Remedy(cli="add --all", api="add all=true"), count=0)

    [received] = decode_answers("draws", encode_answers([sent]))

    assert (type(received), str(received), received.facts) == (NotFound, str(sent), sent.facts)
    assert received.worded_for("api") == "there is none; add all=true"


def test_the_api_names_routes_and_the_console_names_pages(sqlite_url, serve):
    with fairdraw.Fairdraw(sqlite_url) as app:
        key = app.keys.create("admin").secret
        app.code_sets.create("old", source="imported", length=8)
        with pytest.raises(NotFound, match="`fairdraw campaign list` shows them"):
            app.draw("absent", "ann")
    server = serve(sqlite_url)
    api = server.client(key)
    console = sign_in(server, key)

    drawn = api.post("/v1/campaigns/absent/draws", json={"user_id": "ann"})
    assert drawn.json()["detail"] == "there is no campaign 'absent'; GET /v1/campaigns lists them"
    assert "choose one from the list" in console.get("/console/campaigns/absent").text

    blocks = api.post("/v1/blocks/import", content="kind,value,expires\naccount,ann,03/04/2090\n")
    assert blocks.json()["faults"][0]["message"].endswith("add date_order=dmy or date_order=mdy")

    rows = "code,expires\n1234567,\n12345678,03/04/2090\n"
    upload = console.post(
        "/console/code-sets/old/upload", content=rows, headers={"x-csrf-token": console.csrf}
    )
    for words in ("Pad zeros", "choose a Date order", "mend them, or leave them out"):
        assert words in upload.text
    assert "--" not in upload.text
