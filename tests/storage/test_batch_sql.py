from fairdraw import Fairdraw
from fairdraw.storage import BatchQuery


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
