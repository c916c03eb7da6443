"""The checked file, in a temporary SQLite file that vanishes with its connection or its process."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from fairdraw.codes.importing.options import Report
from fairdraw.codes.importing.values import Entry

CHUNK_ROWS = 5_000

_ENTRY = ", ".join(Entry._fields)
_KEPT = "n NOT IN (SELECT n FROM dropped)"


class Scratch:
    """A row is known by `n`, its position among the file's records."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.executescript(
            f"""PRAGMA journal_mode = OFF; PRAGMA cache_size = -32000; PRAGMA temp_store = FILE;
                CREATE TABLE entries (n INTEGER PRIMARY KEY, place, {_ENTRY});
                CREATE TABLE dropped (n INTEGER PRIMARY KEY, place, fault);"""
        )

    def close(self) -> None:
        self._db.close()

    def add(self, rows: Iterable[Sequence[Any]]) -> None:
        self._db.executemany(f"INSERT INTO entries VALUES (?, ?{', ?' * len(Entry._fields)})", rows)

    def drop(self, n: int, place: str, fault: str | None = None) -> None:
        self._db.execute("INSERT OR REPLACE INTO dropped VALUES (?, ?, ?)", (n, place, fault))

    def drop_repeats(self, report: Report) -> None:
        self._db.execute("CREATE INDEX by_code ON entries (code)")
        repeats = self._db.execute(
            f"""SELECT n, place, {_ENTRY} FROM entries
                WHERE code IN (SELECT code FROM entries GROUP BY code HAVING count(*) > 1) ORDER BY code, n"""
        )
        for _, group in groupby(repeats, key=lambda row: row[2]):
            rows = iter(group)
            first = next(rows)
            for row in rows:
                if row[2:] == first[2:]:
                    report.repeated += 1
                    report.notice(f"{row[1]} repeats {first[1]}")
                    self.drop(row[0], row[1])
                    continue
                # Neither is stored: one of them may say that the code is spent.
                for one, other in ((first, row), (row, first)):
                    self.drop(one[0], one[1], f"has the code of {other[1]}, but other details; keep one row")

    def by_code(self) -> Iterator[list[Any]]:
        """Chunks of `n`, place and code, in the order in which the database's index reads fastest."""
        return self._chunks(f"SELECT n, place, code FROM entries WHERE {_KEPT} ORDER BY code")

    def in_file_order(self) -> Iterator[list[Any]]:
        return self._chunks(f"SELECT {_ENTRY} FROM entries WHERE {_KEPT} ORDER BY n")

    def faults(self) -> Iterator[tuple[int, str, str]]:
        return self._db.execute("SELECT n, place, fault FROM dropped WHERE fault NOTNULL ORDER BY n")

    def count_faults(self) -> int:
        return int(self._db.execute("SELECT count(fault) FROM dropped").fetchone()[0])

    def _chunks(self, query: str) -> Iterator[list[Any]]:
        cursor = self._db.execute(query)
        return iter(lambda: cursor.fetchmany(CHUNK_ROWS), [])
