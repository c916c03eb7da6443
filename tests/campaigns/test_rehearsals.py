"""What keeps a rehearsal apart from all that is real, and its deletion."""

import csv
import io
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import openpyxl
import pytest

from fairdraw import Fairdraw, verify_audit
from fairdraw.access.actions import LOCAL, Caller
from fairdraw.audit.report import write_report
from fairdraw.campaigns import deletion
from fairdraw.campaigns.campaign_cache import CampaignCache
from fairdraw.codes.issue import issue_request
from fairdraw.drawings.due import find_due, find_really_due
from fairdraw.draws.grants import grant_request
from fairdraw.draws.messages import draw_request
from fairdraw.errors import InvalidDocument, InvalidRequest, NotFound, RehearsalCode, UnknownCode
from fairdraw.server import gauges
from fairdraw.settings import Settings
from fairdraw.storage.batches import commit_alone
from fairdraw.storage.tables import metadata
from tests.release.pinned import query
from tests.support.beacon import ROUND, SIGNATURES, due
from tests.support.campaigns import (
    CAMPAIGN,
    all_rows,
    apply,
    commit_requests,
    draw_batch,
    players,
    prize,
    rules,
    sql,
)
from tests.support.daemon import wait_until

TEST = "spring-rehearsal"
PACKS = "spring-rehearsal-packs"
ENDS = due(ROUND) - timedelta(minutes=1)

# The tables that hold nothing of one campaign or code set, and so outlast a deletion.
OF_NO_CAMPAIGN = (
    """api_keys staff sessions submissions actions blocks guesses receivers clock_readings counters"""
)
KEPT = {
    "placements": "an id stays in its database, since servers remember that",
    "replays": "answers about its grants, wins and codes are forgotten, and others expire",
    "player_handles": "a handle is for a player, in all campaigns",
    "retention_spans": "the next pass drops those whose owner is gone",
    "outbox": "a rehearsal has no events",
    "deliveries": "likewise",
}


@pytest.fixture
def rehearsal(app, clock):
    """Of a campaign that is far off, is open one hour a day, and has no codes yet."""
    clock.set("2023-08-20T12:00Z")
    card = prize(
        "card", code_set="cards", stock=900, pace="day", pace_stock=30, stock_per_day=30, claim_days=9
    )
    week = {
        "id": "week",
        "opens": "2024-01-08",
        "reserves": 1,
        "prizes": [{"id": "car", "code_set": "cards"}],
    }
    packs = {"id": "packs", "source": "imported", "length": 6, "valid_from": "2024-01-01"}
    apply(
        app,
        card,
        starts="2024-01-01",
        ends="2024-01-31",
        hours="03:00-04:00",
        code_sets=[{"id": "cards", "source": "partner"}, packs],
        exchanges=[{"code_set": "packs", "chances": 2}],
        limits={"draws_per_user": 1},
        drawings=[week],
    )
    return lambda: app.campaigns.copy(CAMPAIGN, TEST, rehearsal=True, ends=ENDS)


def add_receiver(app):
    """With none, no event is stored at all. Nothing here delivers to it."""
    sql(app, "INSERT INTO receivers (id, kind, retry_seconds, created_ms) VALUES ('r1', 'stream', 60, 1)")


def play_everything(app, clock, tmp_path):
    wins = draw_batch(app, players(4), campaign=TEST)
    app.exchange(TEST, "ann", app.codes.issue(PACKS)[0])
    app.code_sets.create(PACKS, metadata={"points": 1})
    app.wins.claim(wins[0].id, "player-0", {})
    app.wins.revoke(wins[1].id, "a test")
    (tmp_path / "post.csv").write_text("user_id\nbob\n")
    app.drawings.import_file(TEST, "week", tmp_path / "post.csv")
    clock.set(ENDS.isoformat())
    app.drawings.seal(TEST, "week")
    clock.set(due(ROUND).isoformat())
    assert app.drawings.draw(TEST, "week", SIGNATURES[ROUND]).winners
    app.campaigns.close(TEST)


def test_it_opens_at_once_and_its_test_codes_pass_no_till(app, rehearsal):
    view = rehearsal().campaign
    code = app.draw(TEST, "ann").code

    assert view.rehearsal and view.state == "open" and code.startswith("TEST")
    status = app.codes.check(code)
    assert (status.redeemable, status.reason) == (False, "rehearsal_code")
    for use in (app.codes.hold, app.codes.redeem):
        with pytest.raises(RehearsalCode, match="test code from a rehearsal"):
            use(code)
    assert app.code_sets.get(status.code_set).rehearsal == TEST
    assert app.campaigns.apply_toml(app.campaigns.export(TEST)).changes == []


def test_its_pack_codes_work_in_it_alone(app, rehearsal):
    rehearsal()
    app.campaigns.copy(CAMPAIGN, "other", rehearsal=True)
    [code] = app.codes.issue(PACKS)

    for campaign in (CAMPAIGN, "other"):
        with pytest.raises(RehearsalCode):
            app.exchange(campaign, "ann", code)
    with pytest.raises(RehearsalCode):
        app.codes.redeem(code)

    assert app.exchange(TEST, "ann", code).count == 2


def test_no_edit_crosses_the_line_between_it_and_what_is_real(app, rehearsal):
    rehearsal()
    file = app.campaigns.export(TEST)
    before = all_rows(app)

    for text, fault in (
        (file.replace("rehearsal = true", ""), "a rehearsal cannot become real"),
        ("rehearsal = true\n" + app.campaigns.export(CAMPAIGN), "a real campaign cannot become a rehearsal"),
        (file.replace(f'code_set = "{PACKS}"', 'code_set = "packs"'), 'the set "packs" is real'),
        (file.replace(f'id = "{TEST}"', 'id = "other"'), "holds the test codes of a rehearsal"),
        (app.campaigns.export(CAMPAIGN).replace('set = "packs"', f'set = "{PACKS}"'), "holds the test codes"),
    ):
        with pytest.raises(InvalidDocument, match=fault):
            app.campaigns.apply_toml(text)
    with pytest.raises(InvalidRequest, match="copy the campaign that it rehearses"):
        app.campaigns.copy(TEST, "autumn")
    with pytest.raises(InvalidRequest, match="only a rehearsal can be deleted"):
        app.campaigns.delete(CAMPAIGN)

    assert all_rows(app) == before


def test_it_sends_no_event_and_its_audit_says_what_it_was(app, clock, rehearsal, tmp_path):
    add_receiver(app)
    rehearsal()

    play_everything(app, clock, tmp_path)

    assert sql(app, "SELECT events FROM outbox") == []
    app.export_audit(TEST, tmp_path / "audit.jsonl")
    assert verify_audit(tmp_path / "audit.jsonl").rehearsal
    write_report(tmp_path / "audit.jsonl", tmp_path / "report.html")
    assert "This was a rehearsal" in (tmp_path / "report.html").read_text()


def test_a_real_campaign_in_the_same_batch_keeps_its_events(app):
    add_receiver(app)
    apply(app, prize(stock=1))
    app.campaigns.copy(CAMPAIGN, TEST, rehearsal=True)

    commit_requests(app, [draw_request(campaign, "ann", None) for campaign in (TEST, CAMPAIGN)])

    [(events,)] = sql(app, "SELECT events FROM outbox")
    assert "draw.won" in events and "prize.sold_out" in events and TEST not in events


def test_its_bots_are_not_blocked(app, rehearsal):
    rehearsal()

    cached = CampaignCache(app.storage).reload()

    assert [cached[name].policy.rules.block_minutes for name in (CAMPAIGN, TEST)] == [60, 0]


def test_its_stock_and_its_waiting_drawings_raise_no_alert(app, clock, rehearsal):
    rehearsal()
    clock.set(ENDS.isoformat())

    assert [each.campaign for each in app.storage.read(find_due)[1]] == [TEST]
    assert app.storage.read(find_really_due)[1] == []
    assert TEST not in str(app.storage.read(gauges._stock))


def test_no_pool_is_kept_for_its_sets(migrated_sqlite_url, redis_url):
    with Fairdraw(migrated_sqlite_url, settings=Settings(redis_url=redis_url, code_pool_size=5)) as app:
        apply(app, code_sets=[{"id": "packs"}])
        app.campaigns.copy(CAMPAIGN, TEST, rehearsal=True)

        app.pool.refill(app.storage)

        assert [app.code_sets.get(name).pool for name in ("packs", PACKS)] == [5, 0]


def test_a_limit_does_not_let_a_real_campaign_take_the_rehearsals_id(app):
    with pytest.raises(InvalidDocument, match="is yours only for a rehearsal"):
        app.campaigns.apply(rules(id=TEST), caller=Caller("k1", campaigns=(CAMPAIGN,)))


def test_deletion_accounts_for_every_table():
    lists = (
        deletion.BY_CAMPAIGN_NUMBER,
        deletion.BY_CAMPAIGN_ID,
        deletion.BY_SET_NUMBER,
        deletion.WITH_THE_CAMPAIGN,
    )
    cleared = {table.name for each in lists for table, _ in each} | {"code_sets"}

    unknown = set(metadata.tables) - cleared - {*OF_NO_CAMPAIGN.split(), *KEPT}

    assert not unknown, (
        "add it to a list in campaigns/deletion.py, or if it is of no campaign, to this file's"
    )


def lasting(app):
    return {
        table: rows
        for table, rows in all_rows(app).items()
        if table not in ("actions", "placements", "counters")
    }


@pytest.mark.parametrize("chunk", [5, deletion.CHUNK])
def test_deletion_leaves_the_rows_that_were_there_before(app, clock, rehearsal, tmp_path, chunk):
    apply(app, prize(code_set="real"), id="real", code_sets=[{"id": "real"}])
    app.draw("real", "ann")
    before = lasting(app)
    rehearsal()
    code = app.draw(TEST, "cat").code
    grant = grant_request(Caller("k1", "order-1"), TEST, "ann", "order-1", 1, None)
    commit_alone(app.storage, app.commit_grants, grant)
    play_everything(app, clock, tmp_path)
    sql(app, f"INSERT INTO pulses VALUES ('{TEST}', 1, 'w', '[]')")
    sql(app, f"INSERT INTO suspects VALUES ('account:ann', '{TEST}', 1, 1, 1, 1, 1, '{{}}')")

    deleted = deletion.delete_rehearsal(app.storage, TEST, LOCAL, chunk)

    assert deleted.code_sets == ["spring-rehearsal-cards", PACKS]
    assert lasting(app) == before
    assert app.check().ok
    with pytest.raises(UnknownCode):
        app.codes.check(code)
    with pytest.raises(NotFound):
        app.campaigns.delete(TEST)


def test_a_script_with_fixed_keys_runs_again_on_the_next_one_and_other_answers_stay(app, rehearsal):
    script = Caller("k1", "step-1")

    def issue(set_id):
        request = issue_request(set_id, 1, None, script)
        return commit_alone(app.storage, app.codes.commit_issues, request).codes[0]

    others = set()
    for _ in range(2):
        rehearsal()
        app.code_sets.create("lookalike", alphabet="alphanumeric", prefix="TEST", length=8)
        others.add(issue("lookalike"))
        assert app.exchange(TEST, "ann", issue(PACKS)).count == 2
        win = app.draw(TEST, "ann").id
        app.wins.fulfil(win, caller=script)
        app.campaigns.pause(TEST, caller=script)
        assert (app.wins.get(win).status, app.campaigns.get(TEST).state) == ("fulfilled", "paused")
        app.campaigns.delete(TEST)
    assert len(others) == 1


def test_it_is_not_warned_of_the_short_wait_that_it_was_given(rehearsal):
    assert not [warning for warning in rehearsal().warnings if "wait_minutes" in warning]


def test_each_row_and_sheet_that_it_exports_is_marked(app, rehearsal):
    rehearsal()
    app.draw(TEST, "ann")
    app.exchange(TEST, "ann", app.codes.issue(PACKS)[0])

    def file_of(export, *args, **options):
        stream = io.BytesIO()
        export(*args, output=stream, **options)
        return stream.getvalue()

    def marks(*args, **options):
        rows = csv.DictReader(file_of(*args, **options).decode().splitlines())
        return {row.get("rehearsal") for row in rows}

    def titles(*args):
        return openpyxl.load_workbook(io.BytesIO(file_of(*args, format="xlsx"))).sheetnames

    assert marks(app.export_wins, TEST) == marks(app.reports.export, TEST) == {"TEST"}
    assert marks(app.reports.export_redemptions, set_id=PACKS) == {"TEST"}
    assert marks(app.reports.export, CAMPAIGN) == {None}
    assert titles(app.export_wins, TEST) == ["TEST"]
    assert titles(app.reports.export, TEST)[:2] == ["TEST Totals", "TEST By day"]


def test_its_id_starts_afresh_and_its_number_is_never_used_again(app, rehearsal):
    numbers = set()
    for _ in range(2):
        rehearsal()
        numbers |= set(sql(app, f"SELECT number FROM campaigns WHERE id = '{TEST}'"))
        assert app.draw(TEST, "ann", "same key").n == 1
        answers = [app.campaigns.delete(TEST, caller=Caller("k1", str(numbers))) for _ in range(2)]
        assert answers[0] == answers[1]

    apply(app, prize(code_set=PACKS), id=TEST, code_sets=[{"id": PACKS}])

    assert len(numbers | set(sql(app, f"SELECT number FROM campaigns WHERE id = '{TEST}'"))) == 3
    assert app.codes.redeem(app.draw(TEST, "ann", "same key").code).status == "redeemed"
    assert app.check().ok


def test_a_deletion_that_stops_at_any_step_passes_the_check_and_can_be_finished(
    app, clock, rehearsal, tmp_path
):
    before = lasting(app)
    rehearsal()
    play_everything(app, clock, tmp_path)

    while app.storage.read(lambda tx: deletion._has_more_rows(TEST, 4, tx)):
        app.storage.write(lambda tx: deletion._delete_some(TEST, 4, tx))
        report = app.check()
        assert report.problems == [] and "partly deleted" in report.warnings[0]
        assert [each.state for each in app.campaigns.list()] == ["not_started", "closed"]
        app.player_file("player-0")
        app.wins.page(TEST)
    app.campaigns.delete(TEST)

    assert lasting(app) == before


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)  # SQLite has one writer at a time
def test_a_draw_that_commits_during_a_deletion_leaves_nothing_behind(app, database_url, rehearsal):
    before = lasting(app)
    rehearsal()
    app.draw(TEST, "ann")
    waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"

    with ThreadPoolExecutor(1) as thread:

        def draw_while_it_is_deleted(tx):
            app.commit_draws(tx, [draw_request(TEST, "bob", None)])
            deleting = thread.submit(app.campaigns.delete, TEST)
            wait_until(lambda: query(database_url, waiting), "the deletion to wait for the draw")
            return deleting

        app.storage.write(draw_while_it_is_deleted).result()

    assert lasting(app) == before
