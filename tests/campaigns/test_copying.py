"""Dry runs, exports and copies."""

import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest

from fairdraw import Fairdraw, FairdrawError
from fairdraw.access.actions import Caller
from fairdraw.errors import Forbidden, InvalidDocument, NotFound
from fairdraw.settings import Settings
from tests.release.pinned import HERE, Installation, query
from tests.support.campaigns import CAMPAIGN, all_rows, apply, moments_of, prize, sql


@pytest.fixture
def shop(migrated_sqlite_url, clock):
    """For what no database bears on."""
    with Fairdraw(migrated_sqlite_url, clock=clock) as app:
        yield app


def spring(app, **fields):
    week = {"id": "week", "opens": "2027-03-08", "closes": "2027-03-14T18:00", "prizes": [{"id": "hat"}]}
    vouchers = {"valid_from": "2027-03-02", "expires": "2027-04-30", "worth": {"percent": "5"}}
    app.code_sets.create("cards", source="partner")
    document = {
        "timezone": "Europe/Berlin",
        "starts": "2027-03-01",
        "ends": "2027-03-20",
        "code_sets": [{"id": "spring-vouchers", **vouchers}, {"id": "packs", "length": 10}],
        "exchanges": [{"code_set": "packs"}],
        "drawings": [week, {"id": "grand", "prizes": [{"id": "card", "code_set": "cards"}]}],
    }
    return apply(app, prize(code_set="spring-vouchers"), **document | fields)


def dates_of(app, campaign):
    file = tomllib.loads(app.campaigns.export(campaign))
    week, vouchers = file["drawings"][0], file["code_sets"][-1]
    dates = (
        file["starts"],
        week["opens"],
        week["closes"],
        file["ends"],
        vouchers["valid_from"],
        vouchers["expires"],
    )
    return " ".join(each.isoformat().removesuffix(":00") for each in dates)


def test_a_dry_run_answers_as_apply_would_and_stores_nothing(app):
    spring(app)
    edited = app.campaigns.export(CAMPAIGN).replace("2027-04-30", "2027-05-31")
    before = all_rows(app)

    foreseen = app.campaigns.apply_toml(edited, dry_run=True)
    new = app.campaigns.apply_toml('id = "new"\n[[prizes]]\nid = "a"\nodds = "1%"', dry_run=True)

    assert all_rows(app) == before
    assert new.created and new.dry_run
    applied = app.campaigns.apply_toml(edited)
    assert foreseen.changes == applied.changes != [] and not applied.dry_run


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_a_released_campaign_exports_and_copies_and_its_dry_run_migrates_nothing(
    request, kind, tmp_path, monkeypatch
):
    if kind == "sqlite":
        old = Installation(f"sqlite:///{tmp_path}/home.db", f"sqlite:///{tmp_path}/gala.db")
    else:
        postgres = request.getfixturevalue("postgres")
        old = Installation(postgres.create_database(), postgres.create_database())
    old.load(HERE / "0.1.0" / kind)

    with old.open(monkeypatch) as app:
        files = {each.id: app.campaigns.export(each.id) for each in app.campaigns.list()}
        assert app.campaigns.apply_toml(files["spring"], dry_run=True).changes == []
        assert query(old.home_url, "SELECT version_num FROM alembic_version") == [("0001",)]

        assert set(files) == {"gala", "spring", "winter"}
        for campaign, file in files.items():
            assert app.campaigns.apply_toml(file).changes == []
            app.campaigns.copy(campaign, f"{campaign}-again", starts="2090-01-01")
            app.campaigns.copy(campaign, f"{campaign}-test", rehearsal=True)
            assert app.draw(f"{campaign}-test", "ann").n == 1
        assert app.check().ok


def test_a_copy_has_sets_of_its_own_and_leaves_the_original_as_it_was(app):
    spring(app)
    app.code_sets.create("spring-vouchers", worth={"percent": "7"})
    app.draw(CAMPAIGN, "ann")
    before = all_rows(app)

    copied = app.campaigns.copy(CAMPAIGN, "autumn", starts="2027-10-20")

    assert [spec.id for spec in copied.campaign.rules.code_sets] == [
        "autumn-cards",
        "autumn-packs",
        "autumn-vouchers",
    ]
    assert app.code_sets.get("autumn-vouchers").worth.percent == "7"
    assert copied.warnings[:2] == [
        'the new set "autumn-cards" is empty; import the partner\'s codes',
        'the new set "autumn-packs" is exchanged for chances; generate its codes, to print or send',
    ]
    assert (copied.campaign.state, copied.campaign.draws) == ("not_started", 0)
    assert copied.campaign.commitment != app.campaigns.get(CAMPAIGN).commitment
    after = all_rows(app)
    assert all(set(rows) <= set(after[table]) for table, rows in before.items())
    assert app.campaigns.apply_toml(app.campaigns.export("autumn")).changes == []
    assert app.check().ok


@pytest.mark.parametrize(
    ("asked", "dates"),
    [
        ({}, "2027-03-01 2027-03-08 2027-03-14T18:00 2027-03-20 2027-03-02 2027-04-30"),
        ({"starts": "2027-10-20"}, "2027-10-20 2027-10-27 2027-11-02T18:00 2027-11-08 2027-10-21 2027-12-19"),
        ({"ends": "2027-11-08"}, "2027-10-20 2027-10-27 2027-11-02T18:00 2027-11-08 2027-10-21 2027-12-19"),
        (
            {"starts": "2027-10-20 10:00", "ends": "2027-11-30"},
            "2027-10-20T10:00 2027-10-27 2027-11-02T18:00 2027-11-30 2027-10-21 2028-01-10",
        ),
    ],
)
def test_every_date_moves_along_and_keeps_its_time_of_day_over_a_clock_change(shop, asked, dates):
    spring(shop)

    shop.campaigns.copy(CAMPAIGN, "autumn", **asked)

    assert dates_of(shop, "autumn") == dates


@pytest.mark.parametrize(
    ("starts", "ends"),
    [
        ("2027-06-01T18:00", "2027-06-01T20:30:00+02:00"),
        ("2027-03-28T00:00:01", "2027-03-28T03:30:01+02:00"),  # the clocks skip 02:30
    ],
)
def test_a_sale_of_a_few_hours_keeps_its_length(shop, starts, ends):
    apply(shop, timezone="Europe/Berlin", starts="2027-03-05T10:00", ends="2027-03-05T12:30")

    assert shop.campaigns.copy(CAMPAIGN, "again", starts=starts).campaign.ends.isoformat() == ends


@pytest.mark.parametrize(("ends", "warned"), [("2027-06-10", True), ("2027-06-14", False)])
def test_a_shorter_copy_warns_of_a_drawing_that_outlasts_it(shop, ends, warned):
    spring(shop)

    copied = shop.campaigns.copy(CAMPAIGN, "june", starts="2027-06-01", ends=ends)

    assert any('"week" closes at 2027-06-14 18:00' in warning for warning in copied.warnings) == warned


def test_a_day_alone_keeps_a_short_sales_hours_within_it(shop):
    apply(shop, starts="2027-03-05T10:00", ends="2027-03-05T12:30")

    assert shop.campaigns.copy(CAMPAIGN, "again", starts="2027-06-01").campaign.ends.isoformat() == (
        "2027-06-01T12:30:00+00:00"
    )


def test_a_campaign_with_no_start_counts_from_its_creation(shop):
    apply(shop, ends="2027-03-11")

    assert shop.campaigns.copy(CAMPAIGN, "again", starts="2027-06-02").campaign.ends.day == 12


@pytest.mark.parametrize(
    ("asked", "fault"),
    [
        ({"new_id": CAMPAIGN, "starts": "2028-01-01"}, 'new_id: the campaign "spring" exists already'),
        ({"new_id": "a b"}, "new_id: .* is not an id"),
        ({"new_id": "spring-rehearsal"}, "new_id: .* would be real"),
        ({}, "starts: the copy would have ended already"),
        ({"starts": "2027-03-17"}, 'starts: the drawing "week" would have closed'),
        ({"starts": "2028-01-01", "ends": "2028-01-03"}, 'ends: the drawing "week" would not open'),
        ({"starts": "2028-01-02", "ends": "2028-01-01"}, "ends: .* is not after starts"),
        ({"starts": "1/2/2028"}, "starts: .* is not a date"),
        ({"starts": "2028-01-01", "rehearsal": True}, "starts: is not for a rehearsal"),
        ({"ends": "2027-01-01", "rehearsal": True}, "ends: the copy would have ended"),
    ],
)
def test_a_refused_copy_names_its_field_and_changes_nothing(shop, clock, asked, fault):
    spring(shop)
    clock.set("2027-04-01")
    before = all_rows(shop)

    with pytest.raises(InvalidDocument, match=fault):
        shop.campaigns.copy(CAMPAIGN, **{"new_id": "autumn"} | asked)

    assert all_rows(shop) == before


def test_of_copies_made_at_once_one_is_stored_and_a_retry_gets_its_answer(app):
    spring(app)

    def copy(key):
        try:
            return app.campaigns.copy(CAMPAIGN, "autumn", caller=Caller("k1", key)).campaign
        except FairdrawError as refusal:
            return str(refusal)

    with ThreadPoolExecutor(4) as threads:
        answers = dict(zip("abcd", threads.map(copy, "abcd"), strict=True))

    [winner] = [key for key, answer in answers.items() if not isinstance(answer, str)]
    assert all(
        isinstance(copy(key), str) and "exists already" in copy(key) for key in answers if key != winner
    )
    assert copy(winner).commitment == answers[winner].commitment
    assert sql(app, "SELECT count(*) FROM code_sets") == [(6,)]


def test_a_set_whose_id_is_taken_or_too_long_gets_another(shop):
    apply(shop, prize(code_set="a"), code_sets=[{"id": "a"}, {"id": "spring-a"}])
    shop.code_sets.create("x-a", uses=9)

    short = shop.campaigns.copy(CAMPAIGN, "x").campaign.rules
    long = shop.campaigns.copy(CAMPAIGN, "y" * 64).campaign.rules

    assert [spec.id for spec in short.code_sets] == ["x-a-2", "x-a-3"] and short.prizes[0].code_set == "x-a-2"
    assert [spec.id for spec in long.code_sets] == ["y" * 64, "y" * 62 + "-2"]


def test_listed_moments_are_copied_only_once_they_are_no_secret(shop, clock):
    apply(
        shop,
        {"id": "car", "moments": ["2027-03-05T10:11:12"]},
        id="old",
        starts="2027-03-01",
        ends="2027-03-09",
    )

    early = shop.campaigns.copy("old", "early", starts="2027-06-01")
    clock.set("2027-04-01")
    late = shop.campaigns.copy("old", CAMPAIGN, starts="2027-06-01")

    assert early.campaign.rules.prizes[0].moments == "random" and "random moments" in early.warnings[0]
    assert late.campaign.rules.prizes[0].moments == "secret" and "its audit file shows" in late.warnings[0]
    clock.set("2027-06-05T10:11:12")
    assert moments_of(shop, "car") == [clock()]


def test_a_limited_caller_copies_only_to_its_own_ids(shop):
    apply(shop)
    caller = Caller("k1", campaigns=(CAMPAIGN,))

    with pytest.raises(Forbidden, match="not one of your campaigns"):
        shop.campaigns.copy(CAMPAIGN, "autumn", caller=caller)

    assert shop.campaigns.copy(CAMPAIGN, "spring-rehearsal", rehearsal=True, caller=caller).created
    with pytest.raises(NotFound):
        shop.campaigns.copy("winter", "autumn")


def test_a_copy_stays_in_its_database_and_a_rehearsal_goes_home(sqlite_url, tmp_path):
    with Fairdraw(sqlite_url, settings=Settings(databases=f"far=sqlite:///{tmp_path}/far.db")) as app:
        apply(app, prize(code_set="a"), code_sets=[{"id": "a"}], database="far")

        app.campaigns.copy(CAMPAIGN, "autumn")
        app.campaigns.copy(CAMPAIGN, "test", rehearsal=True)

        assert [app.databases.of_campaign(name).name for name in ("autumn", "test")] == ["far", "home"]
        with pytest.raises(InvalidDocument, match="database: is not for a rehearsal"):
            apply(app, id="other", database="far", rehearsal=True)
