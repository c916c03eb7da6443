import sqlite3
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest

from fairdraw.storage.sqlite import STATEMENTS_KEPT, SQLite
from fairdraw.storage.sqlite_driver import _newest_driver


@pytest.mark.parametrize(("version", "is_taken"), [((3, 8, 0), False), ((3, 999, 0), True)])
def test_pysqlite3_is_used_unless_it_was_built_against_an_older_sqlite(monkeypatch, version, is_taken):
    packaged = SimpleNamespace(sqlite_version_info=version)
    monkeypatch.setitem(sys.modules, "pysqlite3.dbapi2", packaged)
    assert _newest_driver() is (packaged if is_taken else sqlite3)


def test_statements_that_take_turns_stay_compiled_after_many_others_and_few_are_kept(tmp_path):
    compiled = []

    def note(*action):  # SQLite asks its authorizer only while it compiles
        compiled.append(action)
        return sqlite3.SQLITE_OK

    with closing(SQLite(tmp_path / "a.db", 1)._connect()) as driver:
        driver.set_authorizer(note)
        for n in range(3 * STATEMENTS_KEPT):
            driver.execute(f"SELECT {n}").fetchall()
        compiled.clear()
        for sql in ["SELECT 'a'", "SELECT 'b'", "SELECT 'c'"] * 50:
            driver.execute(sql).fetchall()

        assert 3 <= len(compiled) <= 6
        assert len(driver._statements) <= STATEMENTS_KEPT
