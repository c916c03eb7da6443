from concurrent.futures import ThreadPoolExecutor

import pytest

from fairdraw import Fairdraw
from fairdraw.access.actions import Caller
from fairdraw.errors import InvalidDocument, InvalidRequest, KeyReused, NotFound, NotOpen, StaleVersion
from tests.support.campaigns import (
    CAMPAIGN,
    apply,
    draw_batch,
    log_types,
    outcomes,
    players,
    prize,
    rules,
    sql,
)


def test_applying_twice_or_renaming_leaves_stock_dates_and_seed(app, clock):
    assert apply(app, prize(stock=5), ends="2027-03-07").created
    draw_batch(app, players(2))
    before = app.campaigns.get(CAMPAIGN)
    again = apply(app, prize(stock=5), ends="2027-03-07")
    assert (again.created, again.changes, again.campaign) == (False, [], before)

    clock.advance(hours=1)
    renamed = apply(app, prize(stock=5), ends="2027-03-07", name="Sale")
    after = renamed.campaign
    assert renamed.changes == ['name: "spring" -> "Sale"']
    assert (after.version, after.prizes[0].remaining) == (2, 3)
    assert (after.starts, after.ends, after.commitment) == (before.starts, before.ends, before.commitment)


def test_odds_past_the_whole_are_refused_with_their_sum(app):
    prizes = '[{id = "a", odds = "60%"}, {id = "b", odds = "1/2"}]'
    with pytest.raises(InvalidDocument, match="110%"):
        app.campaigns.apply_toml(f'id = "spring"\nprizes = {prizes}')
    assert app.campaigns.list() == []


def test_stock_is_the_total_ever_given(app):
    apply(app)
    draw_batch(app, players(3))
    with pytest.raises(InvalidDocument, match="write 3 or more"):
        apply(app, prize(stock=2))
    assert apply(app, prize(stock=3)).campaign.prizes[0].remaining == 0
    assert apply(app, prize(stock=4)).changes == ["prizes.mug.stock: 3 -> 4"]
    assert outcomes(draw_batch(app, players(2))) == ["mug", "lost"]
    assert app.check().ok


def test_zone_and_prize_ids_freeze_at_the_first_draw_and_a_refused_edit_changes_nothing(app):
    apply(app, prize("pen"), timezone="Asia/Tokyo")
    apply(app)
    app.draw(CAMPAIGN, "ann")
    before = app.campaigns.get(CAMPAIGN)
    with pytest.raises(InvalidDocument) as refused:
        apply(app, prize("cup", code_set="typo"), timezone="Asia/Tokyo", code_sets=[{"id": "gifts"}])
    assert [fault.field for fault in refused.value.faults] == ["timezone", "prizes", "prizes[0].code_set"]
    assert app.campaigns.get(CAMPAIGN) == before
    assert sql(app, "SELECT id FROM code_sets") == []


def test_a_refused_creation_leaves_no_campaign(app):
    with pytest.raises(InvalidDocument, match="no code set"):
        apply(app, prize(code_set="typo"))
    with pytest.raises(StaleVersion):
        apply(app, if_version=1)
    with pytest.raises(NotFound):
        app.campaigns.get(CAMPAIGN)


def test_an_edit_of_another_version_is_refused(app):
    apply(app, if_version=0)
    apply(app, name="Second", if_version=1)
    for version in (0, 1, 3):
        with pytest.raises(StaleVersion, match="version 2"):
            apply(app, name="Third", if_version=version)


@pytest.mark.parametrize("version", [0, 1])
def test_of_rival_edits_to_one_version_exactly_one_lands(app, version):
    if version:
        apply(app)
    with ThreadPoolExecutor(6) as threads:
        edits = [threads.submit(apply, app, name=name, if_version=version) for name in "abcdef"]
    assert sorted(type(edit.exception()).__name__ for edit in edits) == ["NoneType"] + ["StaleVersion"] * 5
    assert app.campaigns.get(CAMPAIGN).version == version + 1


def test_an_edit_elsewhere_governs_the_very_next_draw(app, database_url, clock):
    apply(app)
    assert app.draw(CAMPAIGN, "ann").outcome == "won"
    with Fairdraw(database_url, clock=clock) as other:
        apply(other, prize(odds="0%"))
    assert app.draw(CAMPAIGN, "ann").outcome == "lost"


def test_an_edit_keeps_a_pause_and_closing_is_final(app):
    apply(app)
    app.campaigns.pause(CAMPAIGN)
    app.campaigns.pause(CAMPAIGN)
    assert apply(app, name="Sale").campaign.state == "paused"
    assert app.campaigns.close(CAMPAIGN) == app.campaigns.close(CAMPAIGN)
    for change in (app.campaigns.resume, app.campaigns.pause, lambda id: apply(app, id=id)):
        with pytest.raises(NotOpen, match="closed for good"):
            change(CAMPAIGN)
    assert log_types(app) == ["create", "rules", "pause", "rules", "close"]


def test_a_change_repeated_with_its_key_is_answered_but_not_made_again(app):
    caller = Caller("k1", "once")
    created = app.campaigns.apply(rules(), caller=caller)
    paused = app.campaigns.pause(CAMPAIGN, caller=caller)
    app.campaigns.resume(CAMPAIGN)
    assert app.campaigns.apply(rules(), caller=caller) == created
    assert app.campaigns.pause(CAMPAIGN, caller=caller) == paused
    assert app.campaigns.get(CAMPAIGN).state == "open"
    with pytest.raises(KeyReused):
        app.campaigns.apply(rules(name="Other"), caller=caller)
    assert app.campaigns.apply(rules(name="Other"), caller=Caller("k2", "once")).changes


def test_list_goes_on_after_an_id(app):
    for campaign_id in "cab":
        apply(app, id=campaign_id)
    assert [view.id for view in app.campaigns.list()] == ["a", "b", "c"]
    assert [view.id for view in app.campaigns.list(after="a")] == ["b", "c"]
    for after in ("\x00", "\ud800"):
        with pytest.raises(InvalidRequest, match="after"):
            app.campaigns.list(after=after)
