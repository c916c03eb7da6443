"""What each release left behind, and working copies of its databases.

Nothing in this folder imports more of fairdraw than its documented library, so these tests outlast any
move of its modules.
"""

import gzip
import json
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import msgspec
import psycopg

from fairdraw import Fairdraw

HERE = Path(__file__).parent
KINDS = ("sqlite", "postgresql")
RELEASES = sorted(path.parent.name for path in HERE.glob("*/interfaces.json"))
SECRET = "the secret of every pinned installation"
OWN_DATABASE = "gala"


def query(url, statement):
    """Run raw SQL on either kind of database, and return its rows."""
    if url.startswith("sqlite:///"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"), timeout=30)) as connection, connection:
            return connection.execute(statement).fetchall()
    with psycopg.connect(url) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else []


def tables_of(url):
    if url.startswith("sqlite:///"):
        rows = query(url, "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
    else:
        rows = query(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    return {name for (name,) in rows}


def packed_name(name, url):
    return f"{name}.db.gz" if url.startswith("sqlite:///") else f"{name}.sql.gz"


def unpack(file):
    return gzip.decompress(file.read_bytes())


def load(folder, name, url):
    """Fill the empty database at `url` from the copy called `name`."""
    content = unpack(folder / packed_name(name, url))
    if url.startswith("sqlite:///"):
        Path(url.removeprefix("sqlite:///")).write_bytes(content)
    else:
        query(url, content.decode())


def load_faulty(url):
    """Fill the empty database at `url` with two wrong results that release 0.1.0 could store.

    The `win` of `campaign` was revoked after its `code` was redeemed, and a rollback made that code live again.
    The account `blocked` has a block that expires at 9999-12-31T23:59:59-05:00. Returns those four names.
    """
    folder = HERE / "0.1.0" / "faulty"
    load(folder, "home", url)
    return json.loads((folder / f"{url.partition(':')[0]}.json").read_text())


class Installation:
    """A home database, and the one that the campaign `gala` has to itself."""

    def __init__(self, home_url, own_url):
        self.home_url = home_url
        self.own_url = own_url
        self.urls = (home_url, own_url)
        self.env = {"FAIRDRAW_DATABASES": f"{OWN_DATABASE}={own_url}", "FAIRDRAW_SECRET": SECRET}

    def load(self, folder):
        load(folder, "home", self.home_url)
        load(folder, OWN_DATABASE, self.own_url)

    def renew(self, made_ms):
        """Date to today what a server forgets by age, since a server's clock cannot be set."""
        passed_ms = int(time.time() * 1000) - made_ms
        for url in self.urls:
            query(url, f"UPDATE replays SET at_ms = at_ms + {passed_ms}")
            query(url, f"UPDATE sessions SET expires_ms = expires_ms + {passed_ms}")
            query(url, f"UPDATE deliveries SET since_ms = since_ms + {passed_ms}")

    def open(self, monkeypatch, now_ms=None):
        """The library. With `now_ms`, its clock stands still there."""
        for name, value in self.env.items():
            monkeypatch.setenv(name, value)
        if now_ms is None:
            return Fairdraw(self.home_url)
        return Fairdraw(self.home_url, clock=lambda: now_ms)


def call(app, name, *args, **options):
    """Make a library call such as `codes.issue`, and give its result as JSON would."""
    target = app
    for part in name.split("."):
        target = getattr(target, part)
    return json.loads(msgspec.json.encode(target(*args, **options)))


def send(client, request):
    return client.request(
        request["method"], request["path"], headers=request["headers"], content=request["body"]
    )


def play_on(app, campaign):
    """Draw for old and new players, and close. Under one seed and one clock, the log is always the same."""
    for player in ("alice", "bob", "carol", *(f"newcomer-{number}" for number in range(12))):
        app.draw(campaign, player)
    app.campaigns.close(campaign)
