"""A win's states, and what becomes of them when versions are mixed."""

from contextlib import closing
from itertools import product
from typing import get_args

import pytest
from sqlalchemy import text

from fairdraw import Fairdraw
from fairdraw.errors import Voided
from fairdraw.operations.migrate import migrate
from fairdraw.settings import Settings
from fairdraw.storage import Storage
from fairdraw.storage.tables import row_id
from fairdraw.wins import states
from tests.support.campaigns import CAMPAIGN, apply, draw_batch, players, prize

STATUSES = get_args(states.WinStatus)
# What the first release runs for each move.
OLD_FULFIL = "INSERT INTO win_states (id, fulfilled_ms, note, restocked) VALUES ({}, 5, NULL, 0)"
OLD_REVOKE = "INSERT INTO win_states (id, revoked_ms, reason, restocked) VALUES ({}, 6, 'fraud', 0)"
OLD_REVOKE_FULFILLED = "UPDATE win_states SET revoked_ms = 6, reason = 'fraud', restocked = 0 WHERE id = {}"
AFTER_OLD_MOVES = ["pending", "fulfilled", "revoked", "revoked"]


def query(url, statement):
    """Run SQL whatever the revision is, and migrate nothing."""

    def run(tx):
        result = tx.execute(text(statement))
        return result.all() if result.returns_rows else None

    with closing(Storage(url, pool_size=1)) as storage:
        return storage.write(run)


def test_only_the_allowed_moves_are_made_and_a_win_need_not_be_a_draw(app, database_url):
    made = set()
    for position, (status, target) in enumerate(product(STATUSES, STATUSES), start=1):
        row = row_id(1, position)
        query(database_url, f"INSERT INTO win_states (id, status, restocked) VALUES ({row}, '{status}', 0)")
        try:
            app.storage.write(lambda tx, row=row, target=target: states.move_win(tx, row, target))
            made.add((status, target))
            expected = target
        except Voided:
            expected = status
        assert query(database_url, f"SELECT status FROM win_states WHERE id = {row}") == [(expected,)]

    assert made == {
        ("pending", "fulfilled"),
        ("pending", "revoked"),
        ("pending", "lapsed"),
        ("fulfilled", "revoked"),
    }


@pytest.fixture
def won(app, database_url):
    """The row ids of four pending wins."""
    apply(app, prize(stock=4))
    draw_batch(app, players(4))
    return [row for (row,) in query(database_url, "SELECT id FROM draws ORDER BY id")]


def move_as_the_first_release(url, rows):
    query(url, OLD_FULFIL.format(rows[1]))
    query(url, OLD_REVOKE.format(rows[2]))
    query(url, OLD_FULFIL.format(rows[3]))
    query(url, OLD_REVOKE_FULFILLED.format(rows[3]))


def assert_reported(app, expected):
    wins = list(app.wins.all(CAMPAIGN))
    assert [win.status for win in wins] == expected
    for status in STATUSES:
        assert list(app.wins.all(CAMPAIGN, status=status)) == [win for win in wins if win.status == status]
    for win in wins:
        [part] = app.player_file(win.user_id).campaigns
        assert (win.id in part.summary.revoked) == (win.status == "revoked")


def test_a_first_release_server_that_was_left_running_is_understood(app, database_url, won):
    move_as_the_first_release(database_url, won)

    assert_reported(app, AFTER_OLD_MOVES)
    assert query(database_url, "SELECT status FROM win_states ORDER BY id") == [
        (status,) for status in AFTER_OLD_MOVES[1:]
    ]


def test_moves_made_after_going_back_are_understood_then_and_after_the_next_upgrade(database_url, won):
    settings = Settings(database_url=database_url)
    migrate(settings, "0001", confirm=lambda question: None)
    move_as_the_first_release(database_url, won)

    with Fairdraw(database_url) as app:
        assert_reported(app, AFTER_OLD_MOVES)
        migrate(settings, None)
        assert_reported(app, AFTER_OLD_MOVES)


COLUMNS_AFTER_0002 = {
    "win_states": "status",
    "codes": "pin written offer_version metadata original chosen findable",
    "code_sets": "has_pins alphabet prefix uses_per_user owner_only valid_days offer offer_version words rehearsal",
    "uses": "user_hash order_total discount currency",
    "grants": "refunded first_id",
    "draws": "segment",
    "api_keys": "campaigns expires_ms",
    "campaigns": "rehearsal deleting claim_key",
}


def test_a_database_without_the_column_reads_the_same_before_and_after_its_migration(app, database_url, won):
    if app.storage.backend.name == "sqlite":
        query(database_url, "DROP TRIGGER name_revocation_on_insert")
        query(database_url, "DROP TRIGGER name_revocation_on_update")
    else:
        query(database_url, "DROP FUNCTION name_revocation CASCADE")
    for later in (
        "INDEX codes_reference",
        "INDEX uses_reference",
        "INDEX uses_per_user",
        "TABLE past_offers",
        "TABLE submissions",
        "TABLE guard_hits",
        "TABLE player_handles",
        "TABLE retention_spans",
    ):
        query(database_url, f"DROP {later}")
    for table in (
        "drawings",
        "entrants",
        "ticket_pages",
        "picks",
        "claims",
        "staff",
        "report_tallies",
        "report_changes",
    ):
        query(database_url, f"DROP TABLE {table}")
    for table, columns in COLUMNS_AFTER_0002.items():
        for column in columns.split():
            query(database_url, f"ALTER TABLE {table} DROP COLUMN {column}")
    query(database_url, "UPDATE alembic_version SET version_num = '0002'")
    move_as_the_first_release(database_url, won)

    with Fairdraw(database_url) as older:
        assert_reported(older, AFTER_OLD_MOVES)
        assert older.storage.is_older
        migrate(Settings(database_url=database_url), None)
        assert_reported(older, AFTER_OLD_MOVES)
