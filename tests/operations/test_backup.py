import json
import os
import shutil

import pytest

from fairdraw import Fairdraw
from fairdraw.operations import backup
from tests.operations.installation import (
    DRAWS,
    assert_giant_goes_on,
    assert_life_goes_on,
    by_hand,
    rows_at,
    run_under,
    strace,
)
from tests.support import require
from tests.support.campaigns import CAMPAIGN, draw_batch, players
from tests.support.load import Load, new_players

pytestmark = pytest.mark.filterwarnings("ignore:Cyclopts application invoked")


@pytest.fixture
def saved(past, run, tmp_path):
    assert run("backup", "saved.db").code == 0
    return tmp_path / "saved.db"


def leftovers(folder):
    return [
        path.name
        for path in folder.iterdir()
        if path.name.startswith((".fairdraw-", "replaced-", "saved.db-"))
    ]


def test_backup_under_load_restores_over_a_crashed_servers_log(
    past, file, sqlite_url, postgres_url, run, serve, tmp_path
):
    server = serve(sqlite_url)
    assert "is in use" in run("restore", shutil.copy(file, tmp_path / "copy.db"), "--yes").err  # though idle
    assert "is in use" in run("move", postgres_url).err
    with Load(server.port, past.key, CAMPAIGN, new_players(50_000), connections=4) as load:
        load.wait_for(50)
        before = dict(load.answers)
        done = json.loads(run("backup", "saved.db", "--json").out)
        load.wait_for(len(load.answers) + 50)
        server.kill()
    assert {answer.status for answer in load.answers.values()} == {200}
    assert (tmp_path / "saved.db").stat().st_mode & 0o777 == 0o600
    assert leftovers(tmp_path) == []
    assert file.with_suffix(".db-wal").stat().st_size > 0

    restored = json.loads(run("restore", "saved.db", "--yes", "--json").out)

    with Fairdraw(sqlite_url) as app:
        assert app.check().draws == done["draws"] == restored["draws"] < DRAWS + len(load.answers)
        for player, answer in before.items():
            assert app.draw(CAMPAIGN, player, player).code == json.loads(answer.body)["code"]
    assert_life_goes_on(sqlite_url, past, tmp_path)
    with Fairdraw(f"sqlite:///{restored['kept']}/fairdraw.db") as replaced:
        assert replaced.check().draws >= DRAWS + len(load.answers)


def test_draws_commit_between_every_two_steps_of_the_copy(past, sqlite_url, run, monkeypatch):
    """The copy must neither block them, nor see them, nor start again because of them."""
    sync, steps = os.fsync, []

    def draw_then_sync(descriptor):
        assert len(steps) < 100, "the copy keeps starting again"
        steps.append(app.draw(CAMPAIGN, f"meanwhile-{len(steps)}"))
        sync(descriptor)

    monkeypatch.setattr(backup, "PAGES_PER_STEP", 10)
    with Fairdraw(sqlite_url) as app:
        monkeypatch.setattr(os, "fsync", draw_then_sync)
        done = run("backup", "saved.db", "--json")
    assert json.loads(done.out)["draws"] == DRAWS
    assert len(steps) > 5


def test_backup_that_cannot_finish_leaves_the_earlier_one(saved, sqlite_url, tmp_path):
    earlier = saved.read_bytes()
    limit = [require("prlimit", "apt-get install util-linux"), "--fsize=100000"]
    result = run_under(limit, sqlite_url, "backup", saved, "--yes")
    assert result.returncode == 1 and "cannot back up" in result.stderr
    assert saved.read_bytes() == earlier
    assert leftovers(tmp_path) == []


def test_damaged_database_does_not_replace_a_good_backup(saved, file, run):
    earlier = saved.read_bytes()
    with file.open("r+b") as damaged:
        damaged.seek(-4096, os.SEEK_END)
        damaged.write(bytes(4096))
    assert "is damaged" in run("backup", saved, "--yes").err
    assert saved.read_bytes() == earlier


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["saved.db"], "Add --yes"),
        (["fairdraw.db", "--yes"], "database itself"),
        (["fairdraw.db-wal", "--yes"], "database itself"),
        ([".", "--yes"], "a folder"),
        (["missing/saved.db"], "No such file"),
        (["new.db", "--database-url", "sqlite:///typo.db"], "there is no database"),
        (["new.db", "--database", "big"], "no database is named 'big'"),
    ],
)
def test_backup_refusals_change_nothing(words, message, saved, run, tmp_path):
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = run("backup", *words)
    assert result.code == 1 and message in result.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == files


@pytest.mark.parametrize("command", ["backup", "restore"])
def test_postgresql_is_left_to_its_own_tools(command, run, postgres):
    result = run(command, "saved.db", "--database-url", postgres.url)
    assert result.code == 1 and "pg_dump" in result.err and "base backup" in result.err


def test_one_of_several_databases_must_be_named_and_goes_back_to_its_own_place(giant, sqlite_url, run):
    assert "one of: big, home" in run("backup", "big.bak").err
    assert "Back up home after" in run("backup", "big.bak", "--database", "big").err
    run("backup", "home.bak", "--database", "home")
    assert "of the big database" in run("restore", "big.bak", "--database", "home", "--yes").err
    assert_giant_goes_on(sqlite_url, giant)

    for names in (["big"], ["home", "big"]):
        for name in names:
            assert run("restore", f"{name}.bak", "--database", name, "--yes").code == 0
        assert_giant_goes_on(sqlite_url, giant)


def test_restore_asks_before_it_overwrites(saved, file, sqlite_url, run, tmp_path):
    with Fairdraw(sqlite_url) as app:
        draw_batch(app, players(5, "later"))
    rows = rows_at(sqlite_url)
    result = run("restore", saved)
    assert result.code == 1 and "Add --yes" in result.err
    assert rows_at(sqlite_url) == rows and leftovers(tmp_path) == []


def test_restore_on_a_new_machine_needs_no_yes(saved, sqlite_url, run, tmp_path):
    url = f"sqlite:///{tmp_path}/new folder?/fairdraw.db"
    assert run("restore", saved, "--database-url", url).code == 0
    assert (tmp_path / "new folder?" / "fairdraw.db").stat().st_mode & 0o777 == 0o600
    restored, original = rows_at(url), rows_at(sqlite_url)
    assert "database.restore" in restored["actions"].pop()
    assert "database.backup" in original["actions"].pop()
    assert restored == original


def test_restore_replaces_a_database_that_sqlite_cannot_open(saved, past, file, sqlite_url, run, tmp_path):
    file.write_bytes(b"garbage" * 100_000)
    assert run("restore", saved, "--yes").code == 0
    assert_life_goes_on(sqlite_url, past, tmp_path)


def test_plain_copy_of_a_stopped_database_can_be_restored(past, file, run, tmp_path):
    assert f"draws: {DRAWS}" in run("restore", shutil.copy(file, tmp_path / "copy.db"), "--yes").out


@pytest.mark.parametrize("command", ["check", "doctor"])
def test_backup_that_a_command_opened_can_still_be_restored(command, saved, run):
    written = saved.read_bytes()
    run(command, "--database-url", f"sqlite:///{saved}")
    assert saved.read_bytes() != written
    assert f"draws: {DRAWS}" in run("restore", saved, "--yes").out


def change_one_letter(path):
    path.write_bytes(path.read_bytes().replace(b"player-7", b"player-8", 1))


def foreign(path):
    path.unlink()
    by_hand(path, "CREATE TABLE alembic_version (version_num); INSERT INTO alembic_version VALUES ('0001')")


def newer(path):
    os.truncate(path, path.stat().st_size - 4096)
    by_hand(path, "UPDATE alembic_version SET version_num = '9999'")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (change_one_letter, "changed since it was written"),
        (lambda path: os.truncate(path, 40 * 4096), "is damaged"),
        (lambda path: os.truncate(path, path.stat().st_size - 4097), "is damaged"),
        (lambda path: path.write_bytes(b""), "not a SQLite database"),
        (lambda path: path.write_text("id = 'spring'"), "not a SQLite database"),
        (lambda path: path.with_name("saved.db-wal").write_bytes(b"log"), "is in saved.db-wal"),
        (lambda path: path.unlink(), "No such file"),
        (foreign, "not a fairdraw database"),
        (newer, "newer fairdraw"),
    ],
)
def test_bad_file_is_refused_before_anything_changes(spoil, message, saved, file, run):
    before = file.read_bytes()
    spoil(saved)
    result = run("restore", saved, "--yes")
    assert result.code == 1 and message in result.err
    assert file.read_bytes() == before


def test_killed_restore_cannot_be_served_and_can_be_run_again(saved, past, file, sqlite_url, run, tmp_path):
    kill_midway = strace("-P", file, "-e", "trace=ftruncate", "-e", "inject=ftruncate:signal=KILL")
    assert run_under(kill_midway, sqlite_url, "restore", saved, "--yes").returncode != 0

    assert "not a database" in run("check").err
    assert run("restore", saved, "--yes").code == 0
    assert_life_goes_on(sqlite_url, past, tmp_path)
