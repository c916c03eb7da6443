"""Totals equal the rows behind them."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from threading import Event

import psycopg
import pytest
from sqlalchemy import text

from fairdraw import Fairdraw
from fairdraw.access.actions import LOCAL
from fairdraw.codes.messages import code_request
from fairdraw.codes.redemption import commit_redemptions
from fairdraw.errors import StillCounting
from fairdraw.operations.migrate import migrate
from fairdraw.reports import tallies
from fairdraw.reports.tallies import Stride
from fairdraw.reports.views import report_of
from fairdraw.settings import Settings
from tests.release.conftest import empty, folder, old, release
from tests.release.pinned import query
from tests.reports.promotion import CAMPAIGNS, Promotion, at_till, in_short_steps
from tests.reports.recount import assert_exact, figures_of
from tests.support.beacon import DRAWING, drawing, launch, seal_and_draw
from tests.support.campaigns import CAMPAIGN, apply, draw_batch, players, prize, sql
from tests.support.server import run_cli

__all__ = ["empty", "folder", "old", "release"]

VOUCHERS = [{"id": "vouchers", "worth": {"amount": "5.00", "currency": "EUR"}}]
FIGURES = "players draws blocked wins revoked lapsed cost codes_issued redemptions rolled_back"


def win_vouchers(app, count, **fields):
    apply(app, prize("voucher", code_set="vouchers", value=1.1), code_sets=VOUCHERS, **fields)
    return draw_batch(app, players(count))


def count_all(app):
    while app.reports.catch_up(app.storage, CAMPAIGN):
        pass


# Each begins shortly before a clock change. Havana's skips midnight, and Lord Howe's is of half an hour.
@pytest.mark.parametrize(
    ("seed", "zone", "start"),
    [(1, "America/Havana", "2027-03-13T20:00Z"), (2, "Australia/Lord_Howe", "2027-04-02T20:00Z")],
)
def test_every_figure_equals_a_recount_throughout_a_promotion(app, clock, seed, zone, start):
    clock.set(start)
    promotion = Promotion(app, clock, seed, timezone=zone)
    reports = in_short_steps(app)
    seen = set()
    for _ in range(8):
        for _ in range(8):
            promotion.run(5)
            reports.catch_up(app.storage, promotion.random.choice(CAMPAIGNS))
        for campaign_id in CAMPAIGNS:
            seen |= {name for _, name in figures_of(assert_exact(app, campaign_id))}
    assert seen > set(FIGURES.split())

    for campaign_id in CAMPAIGNS:
        kept = assert_exact(app, campaign_id, reports)
        app.reports.recount(campaign_id)
        assert app.reports.get(campaign_id) == kept


@pytest.mark.parametrize(
    ("zone", "last_instant"),
    [("Asia/Kathmandu", "2027-03-02T18:14:59.999Z"), ("Europe/Berlin", "2027-10-31T22:59:59.999Z")],
)
def test_a_day_ends_at_the_campaigns_midnight(app, clock, zone, last_instant):
    clock.set(last_instant)
    win_vouchers(app, 2, timezone=zone)
    clock.advance(milliseconds=1)
    app.draw(CAMPAIGN, "player-0")

    report = app.reports.get(CAMPAIGN)
    assert report.days[0].day.isoformat() == last_instant[:10]
    assert [(day.players, day.new_players, day.draws) for day in report.days] == [(2, 2, 2), (1, 0, 1)]
    assert (report.totals.players, report.totals.cost) == (2, "3.30")


def test_quiet_days_are_listed_unless_they_are_many(app, clock):
    win_vouchers(app, 1)
    for days in (3, 400):
        clock.advance(days=days)
        app.draw(CAMPAIGN, "ann")
    assert [day.draws for day in app.reports.get(CAMPAIGN).days] == [1, 0, 0, 1, 1]


def test_currencies_stay_apart_also_where_only_the_order_names_one(app):
    apply(app, prize(code_set="tenth"), code_sets=[{"id": "tenth", "worth": {"percent": "10"}}])
    codes = [draw.code for draw in draw_batch(app, players(4))]
    for code, currency in zip(codes, ["EUR", "JPY", None, "EUR"], strict=True):
        app.codes.confirm(app.codes.hold(code, order_total="101", currency=currency).id)

    discounts = app.reports.get(CAMPAIGN).totals.discounts
    assert [(each.currency, each.amount) for each in discounts] == [
        (None, "10.10"),
        ("EUR", "20.20"),
        ("JPY", "10"),
    ]


def test_a_drawings_wins_count_as_they_pass_on_and_get_their_codes(app, clock, tmp_path):
    car = {"id": "car", "value": 9000, "code_set": "keys", "count": 2}
    instant = [prize("car", value=1)]  # of the same id
    launch(app, clock, drawing(car), prizes=instant, code_sets=[{"id": "keys", "source": "imported"}])
    draw_batch(app, players(5))
    first, _ = seal_and_draw(app, clock).winners
    count_all(app)
    assert_exact(app, CAMPAIGN)

    clock.advance(days=2)
    app.wins.revoke(first.win, "ineligible")
    (tmp_path / "keys.txt").write_text("100000000001\n100000000002")
    app.code_sets.import_file("keys", tmp_path / "keys.txt")
    app.wins.give_codes()
    app.codes.redeem("100000000001")
    _, drawn = assert_exact(app, CAMPAIGN).prizes
    assert (drawn.drawing, drawn.wins, drawn.revoked, drawn.cost) == (DRAWING, 3, 1, "18000.00")
    assert (drawn.codes_issued, drawn.redemptions) == (2, 1)

    app.reports.recount(CAMPAIGN)
    assert app.reports.get(CAMPAIGN).prizes[1] == drawn


def test_a_new_time_zone_moves_what_was_counted(app, clock, tmp_path):
    """A draw freezes the zone, so this campaign has only imported entrants."""
    rules = {"drawings": [drawing({"id": "car", "code_set": "vouchers"})], "code_sets": VOUCHERS}
    launch(app, clock, *rules["drawings"], code_sets=VOUCHERS)
    (tmp_path / "entrants.csv").write_text("user_id\nann\n")
    app.drawings.import_file(CAMPAIGN, DRAWING, tmp_path / "entrants.csv")
    [winner] = seal_and_draw(app, clock).winners
    app.codes.redeem(app.wins.get(winner.win).code)
    count_all(app)
    before = assert_exact(app, CAMPAIGN)

    apply(app, timezone="Pacific/Kiritimati", **rules)
    assert assert_exact(app, CAMPAIGN).days[0].day > before.days[0].day


def test_a_win_that_is_revoked_after_the_close_still_counts_as_revoked(app):
    [draw] = win_vouchers(app, 1)
    app.campaigns.close(CAMPAIGN)
    count_all(app)
    app.wins.revoke(draw.id, "fraud")
    assert assert_exact(app, CAMPAIGN).totals.revoked == 1


def test_a_report_that_runs_out_of_time_says_so_and_keeps_its_work(app):
    win_vouchers(app, 20)
    reports = in_short_steps(app)
    percents = []
    for _ in range(3):
        with pytest.raises(StillCounting) as refusal:
            reports.get(CAMPAIGN, wait_seconds=0)
        percents.append(refusal.value.facts["percent"])
    assert 0 < percents[0] < percents[1] < percents[2] < 100
    assert reports.get(CAMPAIGN, wait_seconds=0).totals.draws == 20


@pytest.mark.parametrize(
    ("count", "busy", "gives_way"), [(200, True, True), (200, False, False), (50, True, False)]
)
def test_a_long_count_gives_way_to_draws(app, count, busy, gives_way):
    win_vouchers(app, count)

    def between_steps(percent):
        if busy:
            app.draw(CAMPAIGN, "ann")

    with pytest.raises(StillCounting) if gives_way else nullcontext():
        report = in_short_steps(app).get(CAMPAIGN, wait_seconds=600, progress=between_steps)
        assert report.totals.draws >= count


def step_now(app):
    return app.storage.read(lambda tx: tallies.advance(tx, tallies.begin(tx, CAMPAIGN), Stride()))


@pytest.mark.parametrize("had_tally", [False, True])
@pytest.mark.parametrize("recounted", [False, True])
def test_a_step_that_another_server_overtook_is_not_stored(app, had_tally, recounted):
    draws = win_vouchers(app, 2)
    if had_tally:
        count_all(app)
    slow = step_now(app)
    app.codes.redeem(draws[0].code)
    count_all(app)
    if recounted:
        app.reports.recount(CAMPAIGN)

    tallies.store(app.storage, slow)
    assert assert_exact(app, CAMPAIGN).totals.redemptions == 1


def test_a_redemption_that_commits_after_a_later_one_was_counted_is_not_lost(migrated_postgres_url):
    with Fairdraw(migrated_postgres_url) as app, ThreadPoolExecutor(1) as thread:
        [early] = win_vouchers(app, 1)
        apply(app, prize("voucher", code_set="others"), code_sets=[{"id": "others"}])
        late = app.draw(CAMPAIGN, "ann")
        count_all(app)
        written, may_commit = Event(), Event()

        def redeem_slowly(tx):
            commit_redemptions(
                tx, [code_request(app.settings, LOCAL, "redeem", early.code, None, None, None)]
            )
            written.set()
            may_commit.wait(10)

        slow = thread.submit(app.storage.write, redeem_slowly)
        assert written.wait(10)
        app.codes.redeem(late.code)
        count_all(app)
        may_commit.set()
        slow.result()
        assert assert_exact(app, CAMPAIGN).totals.redemptions == 2


def test_servers_that_count_at_once_beside_a_crowd_count_everything_once(app, clock):
    promotion = Promotion(app, clock, seed=3)
    done = Event()

    def count():
        while not done.wait(0.005):
            in_short_steps(app).catch_up(app.storage, CAMPAIGN)

    with ThreadPoolExecutor(2) as threads:
        counting = [threads.submit(count) for _ in range(2)]
        try:
            promotion.run(80)
        finally:
            done.set()
    for each in counting:
        each.result()
    assert_exact(app, CAMPAIGN)


def test_a_campaign_in_its_own_database_names_its_tills_from_home(database_url, tmp_path, clock):
    settings = Settings(database_url=database_url, databases=f"giant=sqlite:///{tmp_path}/giant.db")
    with Fairdraw(settings=settings, clock=clock) as app:
        promotion = Promotion(app, clock, seed=4, database="giant")
        for _ in range(2):
            promotion.run(40)
            assert_exact(app, CAMPAIGN, in_short_steps(app))
        key = app.keys.create("redeem", name="High Street")
        draws = (app.draw(CAMPAIGN, player) for player in players(50, "late"))
        at_till(app, key.id, "redeem", next(draw.code for draw in draws if draw.code))
        assert "High Street" in [till.name for till in assert_exact(app, CAMPAIGN).tills]


def test_a_restored_backup_reports_what_it_holds(sqlite_url, tmp_path):
    with Fairdraw(sqlite_url) as app:
        draws = win_vouchers(app, 3)
        count_all(app)
        app.codes.redeem(draws[0].code)
        run_cli(sqlite_url, tmp_path, "backup", "saved.db")
        app.codes.redeem(draws[1].code)
        app.draw(CAMPAIGN, "ann")
        count_all(app)
    run_cli(sqlite_url, tmp_path, "restore", "saved.db", "--yes")
    with Fairdraw(sqlite_url) as app:
        totals = assert_exact(app, CAMPAIGN).totals
        assert (totals.draws, totals.redemptions) == (3, 1)


def test_the_releases_database_is_reported_as_it_is_and_the_same_once_migrated(old, monkeypatch):
    with old.open(monkeypatch) as app:
        ids = [campaign.id for campaign in app.campaigns.list()]
        before = [figures_of(assert_exact(app, each, in_short_steps(app))) for each in ids]
        assert all(storage.is_older for storage in app.databases.all)
        assert any(("total", "redemptions") in figures for figures in before)
        migrate(app.settings, None)
        assert [figures_of(assert_exact(app, each, in_short_steps(app))) for each in ids] == before


def test_what_an_older_version_did_meanwhile_is_counted(app, database_url):
    first, _ = win_vouchers(app, 2)
    app.codes.redeem(first.code)
    count_all(app)

    migrate(app.settings, "0001", confirm=lambda question: None)
    query(database_url, "UPDATE uses SET status = 'rolled_back', undone_ms = redeemed_ms")
    query(database_url, "INSERT INTO win_states (id, revoked_ms, restocked) SELECT max(id), 1, 0 FROM draws")
    with Fairdraw(database_url) as newer:
        for _ in range(2):
            totals = assert_exact(newer, CAMPAIGN).totals
            assert (totals.redemptions, totals.rolled_back, totals.revoked) == (0, 1, 1)
            migrate(app.settings, None)


def rows_read(app, work):
    """The database's own count of its work: SQLite's instructions in tens, or the rows that PostgreSQL fetched."""

    def on_sqlite(tx):
        calls = []
        tx.driver.set_progress_handler(partial(calls.append, 1), 10)
        work(tx)
        tx.driver.set_progress_handler(None, 0)
        return len(calls)

    def on_postgresql(tx):
        count = text("SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE oid >= 16384")
        before = tx.number(count)
        work(tx)
        return tx.number(count) - before

    return app.storage.read(on_sqlite if app.storage.backend.name == "sqlite" else on_postgresql)


def test_a_report_reads_no_more_of_a_campaign_ten_times_as_large(app, database_url):
    def report(tx):
        step = tallies.advance(tx, tallies.begin(tx, CAMPAIGN), Stride())
        assert step.is_current
        report_of(tx, step.number, step.rules, step.tally)

    def play(count):
        draws = draw_batch(app, players(count, f"after-{app.campaigns.get(CAMPAIGN).draws}"))
        requests = [
            code_request(app.settings, LOCAL, "redeem", draw.code, None, None, None) for draw in draws
        ]
        app.storage.write(lambda tx: commit_redemptions(tx, requests[1:]))
        return draws[0].code

    win_vouchers(app, 0)
    reads = []
    first_reads = []
    for count in (200, 1800):
        unused = play(count)
        first_reads.append(rows_read(app, report) / count)
        count_all(app)
        assert sql(app, "SELECT count(*) FROM report_changes") == [(0,)]
        if app.storage.backend.name == "postgresql":  # as it does by itself, to forget the deleted notes
            with psycopg.connect(database_url, autocommit=True) as connection:
                connection.execute("VACUUM ANALYZE")
        app.codes.redeem(unused)
        play(5)
        reads.append(rows_read(app, report))
    assert 0 < reads[1] <= 1.2 * reads[0]
    assert first_reads[1] <= 1.2 * first_reads[0]  # for each draw that is yet to be counted
