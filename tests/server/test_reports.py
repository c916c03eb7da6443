import asyncio
from concurrent.futures import ThreadPoolExecutor

from fairdraw.reports.tallies import BACKLOG_NOTES, BACKLOG_ROWS, campaigns_behind
from fairdraw.server.reports import keep_tallies
from fairdraw.storage import report_changes
from fairdraw.storage.tables import row_id
from tests.support.campaigns import CAMPAIGN, apply, draw_batch, players, prize, sql
from tests.support.daemon import wait_until

TALLIES = "SELECT position FROM report_tallies"


def test_a_server_counts_the_campaigns_that_are_behind_and_leaves_the_others(app, database_url, serve):
    apply(app, prize(odds="1%"))
    apply(app, id="small")
    draw_batch(app, players(BACKLOG_ROWS))
    app.draw("small", "ann")

    serve(database_url)

    wait_until(lambda: sql(app, TALLIES), "the tally")
    assert sql(app, TALLIES) == sql(app, f"SELECT log_length FROM campaigns WHERE id = '{CAMPAIGN}'")


def test_many_notes_are_a_backlog_too_and_an_unreadable_campaign_holds_up_no_other(app):
    for campaign_id in ("damaged", CAMPAIGN):
        apply(app, id=campaign_id)
    numbers = [number for (number,) in sql(app, "SELECT number FROM campaigns ORDER BY id")]
    sql(app, f"UPDATE rules SET document = '[]' WHERE campaign = {numbers[0]}")
    many = BACKLOG_NOTES * report_changes.CHANGES_PER_ROW
    changes = [(row_id(number, 9), report_changes.TAKEN_BACK, 0, 0) for number in numbers] * many
    app.storage.write(lambda tx: report_changes.append(tx, changes))
    assert sorted(app.storage.read(campaigns_behind)) == ["damaged", CAMPAIGN]

    with ThreadPoolExecutor(1) as thread:
        has_more = thread.submit(asyncio.run, keep_tallies(app.reports, app.storage, None)).result()

    assert (has_more, app.storage.read(campaigns_behind)) == (False, ["damaged"])
