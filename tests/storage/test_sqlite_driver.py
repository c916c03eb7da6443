import sqlite3
import sys
from types import SimpleNamespace

import pytest

from fairdraw.storage.sqlite_driver import _newest_driver


@pytest.mark.parametrize(("version", "is_taken"), [((3, 8, 0), False), ((3, 999, 0), True)])
def test_pysqlite3_is_used_unless_it_was_built_against_an_older_sqlite(monkeypatch, version, is_taken):
    packaged = SimpleNamespace(sqlite_version_info=version)
    monkeypatch.setitem(sys.modules, "pysqlite3.dbapi2", packaged)
    assert _newest_driver() is (packaged if is_taken else sqlite3)
