"""A large SQLite database, made quickly: real draws, and copies of them for other players."""

import secrets
from contextlib import closing
from functools import partial

from sqlalchemy import Table

from bench.contestant import CAMPAIGN
from bench.engine import draw_directly
from bench.options import progress
from fairdraw import Fairdraw
from fairdraw.access.actions import Caller
from fairdraw.codes.messages import code_request
from fairdraw.codes.redemption import commit_redemptions
from fairdraw.codes.sets import DAY_MS
from fairdraw.storage.sqlite_driver import sqlite3
from fairdraw.storage.tables import codes, draws, uses

REAL_DRAWS_MAX = 100_000
BATCH = 20_000
COPIES_MAX = 500_000  # in one statement
NEW_PLAYER = "randomblob(length(player))"
NEW_CODE = "100000000000 + abs(random() % 900000000000)"
DAYS = 30
TILLS = 20

# The drawing falls to round 42 of the real beacon, which was due in 2023.
DRAWING = "grand"
DRAWING_FILE = """
id = "{id}"
[[drawings]]
id = "grand"
closes = 2023-08-23T14:11:30Z
prizes = [{{ id = "car" }}, {{ id = "hamper", count = 100 }}]
"""
BEFORE_THE_CLOSE_MS = 1_692_000_000_000
SIGNATURE = "95a9f9f5b231b7714de1553105d8ffdf3dcda24cfdb1e689319bccf79a9c8ce430a91b811fbfaf763900bc998b5d686a"


def fill_with_draws(url: str, count: int) -> None:
    """Store `count` draws with their codes. The copies are outside the log's chain, so it would fail an audit.

    Players and codes enter their indexes in random order, which leaves the pages as full as real draws do.
    """
    real = min(count, REAL_DRAWS_MAX)
    draw_directly(url, real, BATCH)
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as database:
        database.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -1000000")
        (real_codes,) = database.execute("SELECT count(*) FROM codes").fetchone()
        for done in range(real, count, real):
            step = min(real, count - done)
            drawn = database.execute(_copying(draws, player=NEW_PLAYER), [step]).rowcount
            database.execute("UPDATE campaigns SET log_length = log_length + ?1, draws = draws + ?1", [drawn])
            minted = database.execute(_copying(codes, code=NEW_CODE), [real_codes * step // real]).rowcount
            database.execute(
                "UPDATE code_sets SET last_position = last_position + ?1, issued = issued + ?1", [minted]
            )
            if done % 1_000_000 == 0:
                progress(f"{done:,} draws stored")
        database.commit()
        database.execute("PRAGMA journal_mode = WAL")


def fill_with_tickets(url: str, campaign_id: str, count: int) -> None:
    """Store a drawing that has closed, with a ticket for each of `count` players: one real draw, and its copies.

    The players' index, which sealing does not read, is built afterwards.
    """
    with Fairdraw(url, clock=lambda: BEFORE_THE_CLOSE_MS) as app:
        app.campaigns.apply_toml(DRAWING_FILE.format(id=campaign_id))
        app.draw(campaign_id, secrets.token_hex(8), secrets.token_hex(8))
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as database:
        database.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -1000000")
        (index,) = database.execute("SELECT sql FROM sqlite_master WHERE name = 'draws_player'").fetchone()
        database.execute("DROP INDEX draws_player")
        stored = 1
        while stored < count:
            step = min(count - stored, COPIES_MAX)
            stored += database.execute(_copying(draws, player=NEW_PLAYER), [step]).rowcount
        database.execute(index)
        database.execute("UPDATE drawings SET closes_ms = ?", [2**45])  # the benchmark says when to seal
        database.execute("UPDATE campaigns SET log_length = log_length + ?1, draws = draws + ?1", [count - 1])
        database.commit()
        database.execute("PRAGMA journal_mode = WAL")
    progress(f"{count:,} tickets stored")


def fill_with_redemptions(url: str, count: int) -> tuple[int, ...]:
    """Store about `count` draws over a month, with half of their codes redeemed, as copies of one real day's.

    Each copy has its own players and codes, tied together as the real ones are. Returns the rows of the three tables.
    """
    real = max(1, min(count // DAYS, 25_000))
    with Fairdraw(url) as app:
        app.campaigns.apply_file(CAMPAIGN)
        app.code_sets.create("bench-vouchers", worth={"percent": "10", "currency": "EUR"})
        draw_directly(url, real, BATCH)
        tills = [Caller(app.keys.create("redeem", name=f"Till {number}").id) for number in range(TILLS)]
        requests = [
            code_request(
                app.settings,
                tills[at % TILLS],
                "redeem",
                win.code or "",
                None,
                None,
                None,
                order_total=str(at),
            )
            for at, win in enumerate(list(app.wins.all("bench"))[::2])
        ]
        app.storage.write(partial(commit_redemptions, requests=requests))
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as database:
        database.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -1000000")
        (index,) = database.execute("SELECT sql FROM sqlite_master WHERE name = 'draws_player'").fetchone()
        database.execute("DROP INDEX draws_player")
        tables = (draws, codes, uses)
        for table in tables:
            database.execute(f"CREATE TEMP TABLE real_{table.name} AS SELECT * FROM {table.name}")
        (real_codes,) = database.execute("SELECT last_position FROM code_sets").fetchone()
        copies = count // real - 1
        for copy in range(1, copies + 1):
            earlier = f" - {copy % DAYS * DAY_MS}"
            later_draw = f" + {copy * real}"
            later_code = f" + {copy * real_codes}"
            longer = f" || '{copy:05}'"
            database.execute(_shifting(draws, id=later_draw, at_ms=earlier, code=longer))
            database.execute(_shifting(codes, id=later_code, draw=later_draw, code=longer))
            database.execute(_shifting(uses, code=later_code, redeemed_ms=earlier))
        database.execute(index)
        database.execute(
            "UPDATE campaigns SET log_length = log_length + ?1, draws = draws + ?1", [copies * real]
        )
        database.execute("UPDATE code_sets SET last_position = last_position + ?", [copies * real_codes])
        stored = tuple(
            database.execute(f"SELECT count(*) FROM {table.name}").fetchone()[0] for table in tables
        )
        database.commit()
        database.execute("PRAGMA journal_mode = WAL")
    progress(f"{stored[0]:,} draws stored")
    return stored


def _shifting(table: Table, **shifts: str) -> str:
    """The statement that copies a table's real rows for new players, with these added to some columns."""
    names = [column.name for column in table.columns]
    values = [NEW_PLAYER if name == "player" else f'"{name}"{shifts.get(name, "")}' for name in names]
    quoted = ", ".join(f'"{name}"' for name in names)
    return f"INSERT INTO {table.name} ({quoted}) SELECT {', '.join(values)} FROM real_{table.name}"


def _copying(table: Table, **changed: str) -> str:
    """The statement that appends copies of a table's first rows. It passes over a code that exists."""
    names = [f'"{column.name}"' for column in table.columns if column.name != "id"]
    values = [changed.get(name.strip('"'), name) for name in names]
    return (
        f"INSERT OR IGNORE INTO {table.name} ({', '.join(names)}) "
        f"SELECT {', '.join(values)} FROM {table.name} ORDER BY id LIMIT ?"
    )
