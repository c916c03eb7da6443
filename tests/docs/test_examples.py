"""The manual's examples run as they are printed, apart from their ports."""

import json
import os
import pkgutil
import re
import sqlite3
import sys
import tomllib
from contextlib import closing
from functools import reduce
from pathlib import Path

import pytest

from fairdraw import Fairdraw
from fairdraw.rules.file import parse_rules
from tests.docs.pages import DOCS, PAGES, ROOT, blocks, name_of, prose
from tests.support import require
from tests.support.daemon import Daemon, wait_until

QUICKSTART = DOCS / "guides/quickstart.md"
SHOP = DOCS / "guides/shop.md"
LIBRARY = DOCS / "reference/library.md"


class Terminal(Daemon):
    """A reader's shell, in an empty folder. It is ready when its script has ended; its jobs then run on."""

    def __init__(self):
        super().__init__(port_count=2)
        self.script = ""

    def with_free_ports(self, text):
        ports = {"8000": self.port, "9000": self.port + 1}
        return re.sub(r"\b[89]000\b", lambda port: str(ports[port[0]]), text)

    def save(self, name, text):
        (self.folder / name).write_text(self.with_free_ports(text), "utf-8")

    def run(self, *steps):
        self.script = self.with_free_ports("".join(steps))
        self.start()

    def open_database(self):
        return Fairdraw(f"sqlite:///{self.folder}/fairdraw-data/fairdraw.db")

    def command(self):
        require("curl", "apt-get install curl")
        end_jobs_on_failure = "trap 'kill $(jobs -p); wait' EXIT"
        return ["bash", "-ec", f"{end_jobs_on_failure}\n{self.script}\ntouch ended\nsleep 600"]

    def process_options(self):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        return {"env": os.environ | {"PATH": path, "FAIRDRAW_PORT": str(self.port), "no_proxy": "*"}}

    def is_ready(self):
        return (self.folder / "ended").exists()

    def shut_down(self):
        self.crash()


@pytest.fixture
def terminal():
    with closing(Terminal()) as terminal:
        yield terminal


def test_the_quickstart_draws_once_and_pauses(terminal):
    _install, serve, draw, watch = blocks(QUICKSTART, "sh")
    terminal.save("spring.toml", *blocks(QUICKSTART, "toml"))

    terminal.run(serve, f"({draw}) > first\n", f"({draw}) > again\n", watch)

    first = json.loads((terminal.folder / "first").read_text())
    assert first["outcome"] in ("won", "lost")
    assert first["draws_left"] == 2
    assert json.loads((terminal.folder / "again").read_text()) == first
    with terminal.open_database() as app:
        campaign = app.campaigns.get("spring")
    assert (campaign.state, campaign.draws) == ("paused", 1)


def test_the_readmes_first_commands_draw(terminal):
    """Its last one, `fairdraw serve`, is left to the quickstart."""
    readme = ROOT / "README.md"
    _install, *commands, _serve = blocks(readme, "sh")[1].splitlines(keepends=True)
    terminal.save("launch.toml", *blocks(readme, "toml"))

    terminal.run(*commands)

    with terminal.open_database() as app:
        assert app.player("launch", "alice").draws_made == 1


def received_types(inbox_file):
    with closing(sqlite3.connect(inbox_file)) as inbox:
        if not inbox.execute("SELECT name FROM sqlite_master").fetchall():
            return []
        return sorted(kind for (kind,) in inbox.execute("SELECT type FROM inbox"))


def test_the_shop_guide_runs_from_the_first_draw_to_the_webhook(terminal):
    serve, receive = blocks(SHOP, "sh")
    *shop, receiver = blocks(SHOP, "python")
    terminal.save("shop.toml", *blocks(SHOP, "toml"))
    terminal.save("shop.py", "\n".join(shop))
    terminal.save("receiver.py", receiver)

    terminal.run(serve, "python shop.py > printed\n", receive)

    printed = (terminal.folder / "printed").read_text()
    assert [re.sub(r"\d{12}", "482109375516", printed)] == blocks(SHOP, "text")
    inbox_file = terminal.folder / "inbox.db"
    wait_until(lambda: len(received_types(inbox_file)) >= 3, "three events")
    assert received_types(inbox_file) == ["code.redeemed", "draw.won", "redemption.rolled_back"]


def test_the_librarys_examples_draw_and_forecast(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("spring.toml").write_text(*blocks(QUICKSTART, "toml"))
    names = {}

    for example in blocks(LIBRARY, "python"):
        exec(example, names)

    assert names["draw"].draws_left == 2
    assert [prize.id for prize in names["result"].prizes] == ["voucher"]


def test_each_call_of_the_public_api_exists(sqlite_url):
    rows = re.findall(r"^\| (`.*?) \|", prose(LIBRARY), re.MULTILINE)
    assert rows
    with Fairdraw(sqlite_url) as app:
        for row in rows:
            first, *others = re.findall(r"`([\w.]+)\(", row)
            if first.startswith("."):
                *path, name = first.split(".")[1:]
                part = reduce(getattr, path, app)
                calls = [getattr(part, each.lstrip(".")) for each in (name, *others)]
            else:
                calls = [pkgutil.resolve_name("fairdraw." + first.removeprefix("fairdraw."))]
            assert all(map(callable, calls)), row


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml")], ids=name_of)
def test_each_campaign_file_and_each_part_of_one_applies(page, sqlite_url, clock):
    """A part, which has no id, is added to the quickstart's file."""
    whole = tomllib.loads(*blocks(QUICKSTART, "toml"))
    with Fairdraw(sqlite_url, clock=clock) as app:
        for number, example in enumerate(blocks(page, "toml")):
            document = tomllib.loads(example)
            if "id" not in document:
                code_sets = whole["code_sets"] + document.get("code_sets", [])
                document = whole | document | {"id": f"part-{number}", "code_sets": code_sets}

            assert app.campaigns.apply(parse_rules(document)).created
