from tests.events.inbox import count_rows, wait_for_backlog
from tests.support.campaigns import CAMPAIGN, apply, sql
from tests.support.daemon import wait_until


def test_events_of_a_newer_campaign_wait_and_hold_up_no_others(app, inbox, deliver, clock):
    receiver = app.events.add_webhook(inbox.url)
    for name in (CAMPAIGN, "summer"):
        apply(app, id=name)
        app.draw(name, "ann")
    ours = f"""document LIKE '%"{CAMPAIGN}"%'"""
    sql(
        app, f"""UPDATE rules SET document = replace(document, '"odds"', '"tiers": 2, "odds"') WHERE {ours}"""
    )
    deliver(app)
    tried = "attempts = 1 AND lease IS NULL"
    wait_until(lambda: count_rows(app.storage, "deliveries", tried) == 2, "both attempts", 30)
    assert [each["data"]["campaign"] for each in inbox.taken().values()] == ["summer"]

    sql(app, """UPDATE rules SET document = replace(document, '"tiers": 2, ', '')""")  # as if upgraded
    clock.advance(minutes=1)
    wait_for_backlog(app, receiver)
    assert len(inbox.taken()) == 2
