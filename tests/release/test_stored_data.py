"""All that a release stored still opens, gives the same answers, and can be carried on."""

import base64
import csv
import hmac
import json
import re
import zipfile

import pytest
from python_calamine import CalamineWorkbook

from fairdraw import Fairdraw, verify_audit
from fairdraw.errors import LimitReached, NotOpen
from tests.release.comparison import differences
from tests.release.inbox import inbox
from tests.release.pinned import OWN_DATABASE, call, load_faulty, play_on, query, send, tables_of, unpack
from tests.support.daemon import wait_until
from tests.support.server import run_cli

on_sqlite = pytest.mark.parametrize("folder", ["sqlite"], indirect=True)

ENTRY_TYPES = {
    *("create", "rules", "draw", "grant", "revoke_grant", "revoke_win"),
    *("pause", "resume", "shortage", "resupply", "close"),
}
# These store no answer: each makes something new, or reads, or is the same when repeated.
NEVER_REPLAYED = {
    *("/v1/keys", "/v1/keys/{id}/revoke", "/v1/receivers/webhooks"),
    *("/v1/codes/check", "/v1/codes/history", "/v1/codes/image", "/v1/players/show"),
}
COUNTED = ("actions", "draws", "log_entries", "codes", "uses", "grants", "win_states", "replays")


def row_counts(installation):
    return [query(url, f"SELECT count(*) FROM {table}") for url in installation.urls for table in COUNTED]


def rows_of(file):
    if file.suffix == ".jsonl":
        return [json.loads(line) for line in file.read_text().splitlines()]
    if file.suffix == ".csv":
        header, *rows = csv.reader(file.read_text(encoding="utf-8-sig").splitlines())
    else:
        header, *rows = CalamineWorkbook.from_path(file).get_sheet_by_index(0).to_python()
    # Programs read a column by its name or by its place.
    return [dict(zip(enumerate(header), row, strict=True)) for row in rows]


def test_the_pin_fills_every_table_and_has_every_kind_of_log_entry(old, folder):
    tables = tables_of(old.home_url)
    assert len(tables) > 20
    assert [table for table in tables if not query(old.home_url, f"SELECT 1 FROM {table} LIMIT 1")] == []
    assert query(old.own_url, "SELECT status FROM campaigns") == [("open",)]
    assert sorted(query(old.home_url, "SELECT status FROM campaigns")) == [("closed",), ("open",)]

    entries = [line["entry"] for line in rows_of(folder / "winter-audit.jsonl")[1:-1]]
    assert {entry["type"] for entry in entries} >= ENTRY_TYPES
    assert {member for entry in entries for member in entry} >= {"blocked", "grant", "expires", "restock"}


def test_the_pin_has_a_stored_answer_from_every_route_that_keeps_one(release, facts):
    routes = json.loads((release / "interfaces.json").read_text())["api"]
    sent = [f"{request['method']} {request['path'].partition('?')[0]}" for request in facts["requests"]]
    missed = {
        route.split()[1]
        for route in routes
        if re.fullmatch(r"(POST|PUT) \S+", route)
        and not any(re.fullmatch(route.replace("{id}", "[^/]+"), request) for request in sent)
    }
    assert missed == NEVER_REPLAYED


def test_the_pin_names_no_path_of_the_machine_that_made_it(release):
    for file in filter(lambda path: path.is_file(), release.rglob("*")):
        content = unpack(file) if file.suffix == ".gz" else file.read_bytes()
        if file.suffix == ".xlsx":
            with zipfile.ZipFile(file) as workbook:
                content = b"".join(map(workbook.read, workbook.namelist()))
        assert not re.search(rb"/(tmp|home|root|Users|var|usr|work)/", content), file


def test_a_server_answers_old_requests_as_before_and_carries_on(old, facts, folder, serve, tmp_path):
    old.renew(facts["made_ms"])
    before = row_counts(old)
    server = serve(old.home_url, env=old.env)
    anyone = server.client()
    for request in facts["requests"]:
        answer = send(anyone, request)
        assert differences(request["answer"], answer.json()) == [], (request["path"], answer.text)
    assert row_counts(old) == before
    assert server.client(facts["revoked_key"]).get("/v1/keys").status_code == 401

    clients = {role: server.client(key) for role, key in facts["keys"].items()}
    draw = clients["draw"].post("/v1/campaigns/spring/draws", json={"user_id": "alice"}).json()
    assert draw["n"] == 19
    for code in facts["live_codes"]:
        assert clients["redeem"].post("/v1/redemptions", json={"code": code}).status_code == 200
    assert clients["issue"].post("/v1/code-sets/coupons/issues", json={"count": 1}).status_code == 200
    assert clients["issue"].post("/v1/code-sets/gala-passes/issues", json={"count": 1}).status_code == 403
    assert clients["admin"].post("/v1/campaigns/spring/close").status_code == 200

    for campaign in ("winter", "spring"):
        download = clients["read"].get(f"/v1/campaigns/{campaign}/audit")
        (tmp_path / f"{campaign}.jsonl.gz").write_bytes(download.content)
    assert unpack(tmp_path / "winter.jsonl.gz") == (folder / "winter-audit.jsonl").read_bytes()
    assert verify_audit(tmp_path / "spring.jsonl.gz", receipt=draw["receipt"]).campaign == "spring"
    run_cli(old.home_url, tmp_path, "check", env=old.env)


def test_the_library_reads_retries_and_draws_on_as_the_release_did(old, facts, folder, monkeypatch, tmp_path):
    with old.open(monkeypatch, facts["made_ms"]) as app:
        for read in facts["reads"]:
            assert differences(read["answer"], call(app, *read["call"])) == [], read["call"]
        before = row_counts(old)
        for made in facts["calls"]:
            answer = call(app, made["name"], *made["args"], **made["options"])
            assert differences(made["answer"], answer) == [], made["name"]
        for campaign in ("spring", "gala"):
            assert app.campaigns.apply_file(folder / f"{campaign}.toml").changes == []
        assert row_counts(old)[1:] == before[1:]
        assert app.check().problems == []

        app.export_audit("winter", tmp_path / "winter.jsonl")
        assert (tmp_path / "winter.jsonl").read_bytes() == (folder / "winter-audit.jsonl").read_bytes()
        with pytest.raises(NotOpen):
            app.draw("winter", "someone new")

        for campaign in ("spring", "gala"):
            play_on(app, campaign)
            app.export_audit(campaign, tmp_path / "audit.jsonl")
            assert (tmp_path / "audit.jsonl").read_text() == (
                folder / f"{campaign}-played-on.jsonl"
            ).read_text()
        assert app.codes.confirm(facts["open_hold"]).status == "redeemed"
        assert app.check().problems == []


@on_sqlite
def test_an_old_campaign_can_be_edited_and_keeps_its_limits(old, facts, folder, monkeypatch, tmp_path):
    with old.open(monkeypatch, facts["made_ms"]) as app:
        edited = (folder / "spring.toml").read_text().replace("draws_per_user = 25", "draws_per_user = 19")
        assert app.campaigns.apply_toml(edited, if_version=1).campaign.version == 2
        assert app.draw("spring", "alice").draws_left == 0
        with pytest.raises(LimitReached):
            app.draw("spring", "alice")
        app.campaigns.close("spring")
        exported = app.export_audit("spring", tmp_path / "audit.jsonl")
        assert verify_audit(tmp_path / "audit.jsonl").head == exported.head
        assert app.check().problems == []


def test_events_that_waited_are_delivered_under_the_old_secret(old, facts, monkeypatch):
    old.renew(facts["made_ms"])
    monkeypatch.setenv("FAIRDRAW_WEBHOOKS_PRIVATE", "allow")
    with inbox({}) as (url, received):
        query(old.home_url, f"UPDATE receivers SET url = '{url}' WHERE kind = 'webhook'")

        def has_arrived():
            events = [json.loads(body) for _, body in received]
            revocations = {event["data"]["id"] for event in events if event["type"] == "win.revoked"}
            wins = {event["data"]["id"] for event in events if event["type"] == "draw.won"}
            return len(revocations) == 2 and facts["undelivered_win"] in wins

        with old.open(monkeypatch) as app:
            stop = app.events.start_delivery()
            try:
                wait_until(has_arrived, "the waiting events")
            finally:
                stop()
    secret = base64.b64decode(facts["webhook_secret"].removeprefix("whsec_"))
    for headers, body in received:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        assert (
            base64.b64encode(hmac.digest(secret, signed, "sha256")).decode() in headers["webhook-signature"]
        )


@on_sqlite
def test_an_old_backup_restores(empty, facts, folder, monkeypatch, tmp_path):
    for name in ("home", OWN_DATABASE):
        (tmp_path / "backup").write_bytes(unpack(folder / f"{name}.backup.gz"))
        run_cli(empty.home_url, tmp_path, "restore", "backup", "--database", name, "--yes", env=empty.env)
    with empty.open(monkeypatch, facts["made_ms"]) as app:
        play_on(app, "gala")
        app.export_audit("gala", tmp_path / "audit.jsonl")
        assert (tmp_path / "audit.jsonl").read_text() == (folder / "gala-played-on.jsonl").read_text()
        assert app.check().problems == []


@on_sqlite
def test_an_old_file_moves_to_postgresql(old, facts, folder, postgres_url, monkeypatch, tmp_path):
    run_cli(old.home_url, tmp_path, "move", postgres_url, "--database", "home", env=old.env)
    old.home_url = postgres_url
    with old.open(monkeypatch, facts["made_ms"]) as app:
        play_on(app, "spring")
        app.export_audit("spring", tmp_path / "audit.jsonl")
    assert (tmp_path / "audit.jsonl").read_text() == (folder / "spring-played-on.jsonl").read_text()


def test_old_audit_files_verify(folder):
    files = [*folder.glob("*-audit.jsonl*"), *folder.glob("*-played-on.jsonl")]
    assert len(files) >= 3
    for file in files:
        lines = (unpack(file) if file.suffix == ".gz" else file.read_bytes()).splitlines()
        first, last = json.loads(lines[0]), json.loads(lines[-1])
        verified = verify_audit(file, commitment=first["commitment"], head=last["head"])
        assert verified.draws == sum(b'"type":"draw"' in line for line in lines)


@on_sqlite
def test_exports_keep_their_rows_and_columns(old, facts, folder, monkeypatch, tmp_path):
    with old.open(monkeypatch, facts["made_ms"]) as app:
        for format in ("csv", "jsonl", "xlsx"):
            app.code_sets.export("winter-vouchers", tmp_path / f"codes.{format}")
    for format in ("csv", "jsonl", "xlsx"):
        run_cli(old.home_url, tmp_path, "wins", "export", "winter", "-o", f"wins.{format}", env=old.env)
        for name in (f"codes.{format}", f"wins.{format}"):
            assert rows_of(folder / name)
            assert differences(rows_of(folder / name), rows_of(tmp_path / name), name) == []


@on_sqlite
def test_old_campaign_files_and_exports_of_codes_load_into_a_new_installation(
    empty, facts, folder, monkeypatch
):
    with empty.open(monkeypatch, facts["made_ms"]) as app:
        for file in folder.glob("*.toml"):
            assert app.campaigns.apply_file(file).created
        app.code_sets.create(
            "copied", source="imported", length=12, check_digit=True, timezone="Asia/Shanghai"
        )
        exported = rows_of(folder / "codes.jsonl")
        stored = [
            app.code_sets.import_file(
                "copied", folder / f"codes.{format}", column="code", pad_zeros=True
            ).stored
            for format in ("csv", "xlsx", "jsonl")
        ]
        assert stored == [len(exported), 0, 0]
        assert [app.codes.check(row["code"]).state for row in exported] == [row["state"] for row in exported]


def test_a_database_with_wrong_results_still_opens(database_url):
    names = load_faulty(database_url)
    assert query(database_url, "SELECT expires_ms FROM blocks") == [(253402318799000,)]
    assert query(database_url, "SELECT status FROM uses") == [("rolled_back",)]
    assert query(database_url, "SELECT uses_left, voided_ms FROM codes") == [(1, None)]
    with Fairdraw(database_url) as app:
        [win] = app.wins.page(names["campaign"]).wins
        assert (win.id, win.code, win.status) == (names["win"], names["code"], "revoked")
