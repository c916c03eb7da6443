from sqlalchemy import select

from fairdraw.storage.paging import newest_first
from fairdraw.storage.tables import actions


def test_pages_follow_one_another_and_the_last_says_so(app):
    for name in "abcde":
        app.blocks.add("account", name)

    def page(before):
        rows, later = app.storage.read(lambda tx: newest_first(tx, select(actions), actions.c.id, before, 3))
        return "".join(row.target[-1] for row in rows), later

    first, before = page(None)
    assert first == "edc"
    assert page(before) == ("ba", None)
    assert page(10**30) == (first, before)
    assert page(-(10**30)) == ("", None)
