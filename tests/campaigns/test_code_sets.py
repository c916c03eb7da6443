"""When a campaign may change a code set's dates, and how such a change is shown and recorded."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count
from threading import Barrier, Event

import pytest

from fairdraw import Fairdraw
from fairdraw.access.actions import Caller
from fairdraw.campaigns.code_sets import Declarations
from fairdraw.errors import InvalidDocument
from fairdraw.settings import Settings
from tests.support.campaigns import CAMPAIGN, all_rows, apply, prize, rules, sql

MARCH, APRIL, MAY = "2027-03-31", "2027-04-30", "2027-05-31"
MARCH_TO_APRIL = "expires: 2027-03-31 24:00 UTC -> 2027-04-30 24:00 UTC"


def with_gifts(id=CAMPAIGN, fields=(), **dates):
    return rules(prize(code_set="gifts"), id=id, code_sets=[{"id": "gifts", **dates}], **dict(fields))


def refusal(app, wanted):
    """The one fault, which the preview finds too, and which leaves every row as it was."""
    before = all_rows(app)
    with pytest.raises(InvalidDocument) as previewed:
        app.campaigns.dry_run(wanted)
    with pytest.raises(InvalidDocument) as refused:
        app.campaigns.apply(wanted)
    assert all_rows(app) == before
    [fault] = refused.value.faults
    assert previewed.value.faults == (fault,)
    return fault


def redatings(app):
    actions = app.actions().actions[::-1]
    return [
        (each.key_id, each.target, each.detail) for each in actions if each.operation == "code_set.redate"
    ]


def test_a_copy_of_last_years_file_does_not_revive_its_vouchers(app, clock):
    app.campaigns.apply(with_gifts(expires=MARCH))
    code = app.draw(CAMPAIGN, "ann").code
    app.campaigns.close(CAMPAIGN)
    clock.set("2028-03-01")
    fault = refusal(app, with_gifts("copy", expires="2028-03-31"))
    assert fault.field == "code_sets[0].expires"
    for words in (
        '"spring"',
        "2027-03-31 24:00 UTC -> 2028-03-31",
        "new id",
        "change the set itself",
    ):
        assert words in fault.message
    with pytest.raises(InvalidDocument, match="fairdraw codes create gifts"):
        app.campaigns.apply(with_gifts("copy", expires="2028-03-31"))
    assert app.codes.check(code).state == "expired"


def test_each_way_of_using_a_set_protects_it_from_new_campaigns_and_from_edits(app):
    app.code_sets.create("gifts", expires=MARCH)
    app.campaigns.apply(with_gifts(expires=MARCH))
    for use in (
        {"prizes": [prize(code_set="gifts")]},
        {"exchanges": [{"code_set": "gifts"}]},
        {"code_sets": [{"id": "gifts"}]},
    ):
        apply(app, id="other", **use)
        assert 'campaign "other",' in refusal(app, with_gifts(expires=APRIL)).message
        assert (
            'campaigns "other", "spring",'
            in refusal(app, with_gifts("copy", valid_from=MARCH, expires=MAY)).message
        )
    apply(app, id="other", name="gifts")  # the word alone is no use of the set
    assert app.campaigns.apply(with_gifts(expires=APRIL)).changes == [f"code_sets.gifts.{MARCH_TO_APRIL}"]


def test_a_campaign_that_moved_to_another_set_still_protects_the_codes_it_gave(app):
    app.campaigns.apply(with_gifts("old", expires=MARCH))
    app.draw("old", "ann")
    apply(app, id="old")
    app.campaigns.apply(with_gifts())
    assert '"old"' in refusal(app, with_gifts(expires=APRIL)).message


def test_a_copy_in_another_time_zone_is_refused_though_its_dates_read_the_same(app):
    app.campaigns.apply(with_gifts(expires=MARCH))
    tokyo = {"timezone": "Asia/Tokyo"}
    assert "-> 2027-03-31 24:00 JST" in refusal(app, with_gifts("copy", tokyo, expires=MARCH)).message
    assert (
        refusal(app, with_gifts("copy", tokyo, expires="2027-04-01T00:00:00Z")).field
        == "code_sets[0].timezone"
    )
    assert app.campaigns.apply(with_gifts("copy", tokyo)).changes == []
    assert app.campaigns.apply(with_gifts("twin", expires=MARCH)).changes == []
    assert redatings(app) == []


def test_a_campaign_that_is_new_to_a_set_cannot_change_it_once_it_has_issued(app):
    app.code_sets.create("gifts", expires=MARCH)
    [code] = app.codes.issue("gifts")
    assert "has issued codes" in refusal(app, with_gifts(expires=APRIL)).message
    app.codes.redeem(code)  # a rollback would make it live again
    apply(app)
    assert "has issued codes" in refusal(app, with_gifts(expires=APRIL)).message


def test_a_change_that_is_allowed_is_shown_and_recorded_once_under_its_key(app):
    app.code_sets.create("gifts", expires=MARCH)
    wanted, caller = with_gifts(expires=APRIL), Caller("k1", "once")
    previewed = app.campaigns.dry_run(wanted)
    assert redatings(app) == []
    applied = app.campaigns.apply(wanted, caller=caller)
    assert applied.changes == previewed.changes == [f"code_sets.gifts.{MARCH_TO_APRIL}"]
    assert applied.redated == {"gifts": [MARCH_TO_APRIL]}
    assert app.campaigns.apply(wanted, caller=caller) == applied
    assert redatings(app) == [("k1", "gifts", MARCH_TO_APRIL)]

    code = app.draw(CAMPAIGN, "ann").code
    app.campaigns.apply(with_gifts(expires=MAY), caller=Caller("k2"))
    assert app.codes.check(code).expires.month == 6
    assert [key for key, _, _ in redatings(app)] == ["k1", "k2"]


def test_creating_a_set_again_changes_its_dates_for_all_and_says_so(app):
    app.campaigns.apply(with_gifts(expires=MARCH))
    app.campaigns.apply(with_gifts("twin"))
    assert app.code_sets.create("gifts", expires=APRIL, caller=Caller("k1")).changes == [MARCH_TO_APRIL]
    assert app.code_sets.create("gifts", expires=APRIL) == app.code_sets.get("gifts")
    assert redatings(app) == [("k1", "gifts", MARCH_TO_APRIL)]
    # The file may then follow, though the set is shared.
    assert app.campaigns.apply(with_gifts(expires=APRIL)).warnings == []


def test_a_file_does_not_undo_a_date_that_was_changed_on_the_set(app):
    app.campaigns.apply(with_gifts(expires=MARCH))
    expires = app.code_sets.create("gifts", expires=APRIL).expires
    for same_expiry in (
        with_gifts(expires=MARCH),
        with_gifts(expires=MARCH, length=12, valid_from="2027-03-01"),
    ):
        [warning] = app.campaigns.apply(same_expiry).warnings
        assert "keeps expires = 2027-04-30" in warning
        assert app.code_sets.get("gifts").expires == expires
    moved = app.campaigns.apply(with_gifts(expires=MAY, length=12, valid_from="2027-03-01"))
    assert moved.changes == ["code_sets.gifts.expires: 2027-04-30 24:00 UTC -> 2027-05-31 24:00 UTC"]


def test_leaving_a_date_out_warns_that_the_set_keeps_it(app):
    app.campaigns.apply(with_gifts(expires=MAY))
    [warning] = app.campaigns.apply(with_gifts()).warnings
    assert "keeps its expires" in warning


def test_a_campaign_database_protects_its_sets_and_records_at_home(database_url, tmp_path, clock):
    settings = Settings(databases=f"giant=sqlite:///{tmp_path / 'giant.db'}")
    giant = {"database": "giant"}
    with Fairdraw(database_url, clock=clock, settings=settings) as app:
        app.campaigns.apply(with_gifts(CAMPAIGN, giant, expires=MARCH))
        assert '"spring"' in refusal(app, with_gifts("copy", giant, expires=APRIL)).message
        app.campaigns.apply(with_gifts(CAMPAIGN, giant, expires=APRIL), caller=Caller("k1"))
        assert redatings(app) == [("k1", "gifts", MARCH_TO_APRIL)]


def test_of_two_new_campaigns_that_both_find_no_set_one_is_refused(postgres_url, monkeypatch):
    both_checked, store = Barrier(2), Declarations.store
    calls = count()

    def store_together(declarations):
        if next(calls) < 2:
            both_checked.wait(30)
        store(declarations)

    monkeypatch.setattr(Declarations, "store", store_together)
    wanted = [with_gifts("a", expires="2091-01-01"), with_gifts("b", expires="2092-01-01")]
    with Fairdraw(postgres_url) as app:
        with ThreadPoolExecutor(2) as threads:
            applies = [threads.submit(app.campaigns.apply, each) for each in wanted]
        assert {type(each.exception()) for each in applies} == {type(None), InvalidDocument}
        [winner] = app.campaigns.list()
        assert app.code_sets.get("gifts").expires == winner.rules.code_sets[0].expires


def test_an_edit_waits_for_a_campaign_that_is_starting_to_use_its_set(postgres_url, monkeypatch):
    joining, may_commit, store = Event(), Event(), Declarations.store

    def store_and_linger(declarations):
        store(declarations)
        if not joining.is_set():
            joining.set()
            may_commit.wait(30)

    waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    with Fairdraw(postgres_url) as app, ThreadPoolExecutor(2) as threads:
        app.campaigns.apply(with_gifts(expires="2091-01-01"))
        monkeypatch.setattr(Declarations, "store", store_and_linger)
        joined = threads.submit(apply, app, prize(code_set="gifts"), id="other")
        assert joining.wait(30)
        edit = threads.submit(app.campaigns.apply, with_gifts(expires="2092-01-01"))
        while not (edit.done() or sql(app, waiting)):
            pass
        may_commit.set()
        assert joined.result().created
        assert isinstance(edit.exception(), InvalidDocument)
        assert app.code_sets.get("gifts").expires.year == 2091


FIVE, TEN = ({"amount": amount, "currency": "EUR"} for amount in ("5.00", "10.00"))
FIVE_TO_TEN = 'worth: {"amount":"5.00","currency":"EUR"} -> {"amount":"10.00","currency":"EUR"}'


def worth_won(app, player):
    return app.codes.check(app.draw(CAMPAIGN, player).code).worth.amount


def test_a_new_worth_is_shown_and_recorded_once_and_holds_for_later_wins(app):
    app.campaigns.apply(with_gifts(worth=FIVE))
    early = app.draw(CAMPAIGN, "ann").code

    applied = app.campaigns.apply(with_gifts(worth=TEN))

    assert applied.changes == [f"code_sets.gifts.{FIVE_TO_TEN}"]
    assert (applied.redated, applied.new_offers) == ({}, {"gifts": [FIVE_TO_TEN]})
    assert applied.warnings == [
        'the codes that the set "gifts" has issued keep the worth and metadata that they had'
    ]
    assert (app.codes.check(early).worth.amount, worth_won(app, "bob")) == ("5.00", "10.00")
    again = app.campaigns.apply(with_gifts(worth=TEN))
    assert (again.changes, again.warnings) == ([], [])
    recorded = [each.detail for each in app.actions().actions if each.operation.startswith("code_set.")]
    assert recorded == [FIVE_TO_TEN]


def test_a_worth_that_was_changed_on_the_set_outlasts_an_edit(app):
    app.campaigns.apply(with_gifts(worth=FIVE))
    app.code_sets.create("gifts", worth=TEN)
    [warning] = app.campaigns.apply(with_gifts(worth=FIVE, fields={"name": "Edited"})).warnings
    assert warning.startswith('the set "gifts" keeps worth = {"amount":"10.00"')
    assert worth_won(app, "ann") == "10.00"


def test_a_worth_stays_when_it_is_left_out_and_an_empty_table_removes_it(app):
    app.campaigns.apply(with_gifts(worth=FIVE))
    [warning] = app.campaigns.apply(with_gifts()).warnings
    assert warning.endswith("worth = {} removes it") and worth_won(app, "ann") == "5.00"
    app.campaigns.apply(with_gifts(worth={}))
    assert app.code_sets.get("gifts").worth is None


def test_a_shared_set_keeps_its_worth(app):
    for campaign in (CAMPAIGN, "autumn"):
        app.campaigns.apply(with_gifts(campaign, worth=FIVE))
    fault = refusal(app, with_gifts(worth=TEN))
    assert fault.field == "code_sets[0].worth" and 'used by the campaign "autumn"' in fault.message


def test_metadata_that_changes_only_its_type_reaches_the_set(app):
    for value in (1, True, 1.0):
        app.campaigns.apply(with_gifts(metadata={"n": value}))
        assert repr(app.code_sets.get("gifts").metadata["n"]) == repr(value)


def test_codes_that_would_expire_before_they_are_valid_are_warned_of(app, clock):
    clock.set("2027-03-01")
    wanted = with_gifts(valid_days=7, valid_from=MARCH, fields={"exchanges": [{"code_set": "gifts"}]})
    of_prize, of_exchange = app.campaigns.apply(wanted).warnings
    assert "can never be used, if it is won by 2027-03-23 24:00 UTC" in of_prize
    assert "can never work for codes that are issued by 2027-03-23 24:00 UTC" in of_exchange

    clock.set("2027-03-24T00:00:01Z")
    assert app.campaigns.get(CAMPAIGN).warnings == []
    code = app.draw(CAMPAIGN, "ann").code
    clock.set(MARCH)
    assert app.codes.check(code).redeemable


def test_an_exchange_of_an_owner_only_set_is_warned_of_until_a_code_has_an_owner(app):
    packs = {"id": "packs", "owner_only": True, "worth": FIVE | {"min_spend": "50"}}
    [warning] = apply(app, code_sets=[packs], exchanges=[{"code_set": "packs"}]).warnings
    assert "can never work for printed codes" in warning

    [code] = app.codes.issue("packs", user_id="ann")
    assert app.campaigns.get(CAMPAIGN).warnings == []
    assert app.exchange(CAMPAIGN, "ann", code).count == 1
