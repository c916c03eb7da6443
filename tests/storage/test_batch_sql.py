import pytest

from fairdraw import Fairdraw
from fairdraw.errors import Busy
from fairdraw.storage import BatchChange, BatchInsert, BatchQuery, BatchUpdate


def test_a_window_frame_and_text_keep_the_words_that_placeholders_are_named_after(app):
    running_totals = BatchQuery(
        tuple[int, str],
        """SELECT @ITEM(sum(r.n) OVER (ORDER BY r.n ROWS BETWEEN 1 PRECEDING AND CURRENT ROW),
                        'ITEM(a) EACH(b) HEX(c) LOCKED') AS item FROM @ROWS""",
        n="int",
    )

    found = app.storage.read(lambda tx: running_totals(tx, [(1,), (2,), (4,)]))

    assert sorted(found) == [(total, "ITEM(a) EACH(b) HEX(c) LOCKED") for total in (1, 3, 6)]


def test_skip_locked_reaches_postgresql_as_it_was_written(postgres_url):
    unlocked = BatchQuery(
        tuple[int],
        "SELECT @ITEM(c.number) AS item FROM @ROWS JOIN campaigns c ON c.id = r.id @LOCKED OF c SKIP LOCKED",
        id="text",
    )

    with Fairdraw(postgres_url) as app:
        assert app.storage.write(lambda tx: unlocked(tx, [("spring",)])) == []


ACTION = {
    "id": "int",
    "at_ms": "int",
    "key_id": "text",
    "operation": "text",
    "target": "text",
    "detail": "text",
}
KEY = {
    "id": "text",
    "digest": "blob",
    "role": "text",
    "name": "text",
    "code_sets": "text",
    "created_ms": "int",
    "revoked_ms": "int",
}
TEXTS = [None, "", "null", "NULL", "nan", "007", 'a,"b"\\{c}', "line\nbreak\t\x01", "é😀", "%s ?1"]
NUMBERS = [None, 0, -(2**63), 2**63 - 1]


def taken_out(tx, table):
    rows = tx.driver.execute(f"SELECT * FROM {table} ORDER BY id").fetchall()
    tx.driver.execute(f"DELETE FROM {table}")
    return rows


def test_bound_rows_are_stored_just_as_rows_in_json_are(app):
    def compare(tx):
        for count in (0, 1, 31, 32, 33, 65):
            rows = [
                (f"k{n}", f"00{n:02x}ff", "read", "", TEXTS[n % len(TEXTS)], n, NUMBERS[n % len(NUMBERS)])
                for n in range(count)
            ]
            BatchChange.insert("api_keys", **KEY).each(tx, rows)
            expected = taken_out(tx, "api_keys")
            BatchInsert("api_keys", **KEY).send(tx, rows)
            assert taken_out(tx, "api_keys") == expected
            assert len(expected) == count

    app.storage.write(compare)


def test_a_repeated_key_among_bound_rows_leaves_none_of_them(app):
    insert = BatchInsert("actions", **ACTION)
    rows = [(n % 40, 0, "k", "o", "t", None) for n in range(41)]

    with pytest.raises(Busy, match="failed 5 times"):
        app.storage.write(lambda tx: insert.send(tx, rows))

    assert app.storage.write(lambda tx: taken_out(tx, "actions")) == []


def test_an_update_changes_and_counts_only_the_rows_that_meet_its_condition(app):
    update = BatchUpdate(
        "UPDATE actions SET detail = r.detail FROM @ROWS WHERE actions.id = r.id AND actions.at_ms = r.at_ms",
        id="int",
        at_ms="int",
        detail="text",
    )

    def change(tx):
        BatchInsert("actions", **ACTION).send(tx, [(n, 5, "k", "o", "t", "old") for n in (1, 2, 3)])
        changed = update(tx, [(1, 5, "new"), (2, 6, "stale"), (3, 5, None), (4, 5, "absent")])
        return changed, tx.driver.execute("SELECT detail FROM actions ORDER BY id").fetchall()

    assert app.storage.write(change) == (2, [("new",), ("old",), (None,)])
