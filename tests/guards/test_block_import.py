"""Blocks from lists and tables."""

from datetime import UTC, datetime

import pytest

from fairdraw import Fairdraw
from fairdraw.access.actions import Caller
from fairdraw.errors import InvalidRequest, KeyReused
from fairdraw.files.sheets import write_sheet
from fairdraw.guards import block_import

TABLE = "kind,value,reason,expires\nip,203.0.113.0/24,proxy,2090-03-27\naccount,007,fraud,\n"
FROM_TABLE = {
    ("ip", "203.0.113.0/24", "proxy", datetime(2090, 3, 28, tzinfo=UTC)),
    ("account", "007", "fraud", None),
}


@pytest.fixture
def local(sqlite_url):
    with Fairdraw(sqlite_url) as app:
        yield app


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "blocks.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def listed(app):
    return {(b.kind, b.value, b.reason, b.expires) for b in app.blocks.list().blocks}


def test_public_list_is_stored_in_chunks_without_its_comments(app, saved, monkeypatch):
    monkeypatch.setattr(block_import, "CHUNK_ROWS", 2)
    path = saved(
        '# "A list, by ip\n; 2027\n192.0.2.0/24 ; X1\n\n2001:DB8::/32 # x\n192.0.2.1\n192.0.2.1/32\n'
    )
    chunks = []

    report = app.blocks.import_file(path, kind="ip", reason="feed", progress=chunks.append)

    assert (report.rows, report.repeated, chunks) == (4, 1, [2, 1])
    assert listed(app) == {("ip", v, "feed", None) for v in ("192.0.2.0/24", "2001:db8::/32", "192.0.2.1/32")}


def test_tables_are_read_as_spreadsheets_save_them(local, saved, tmp_path):
    def check(path):
        assert local.blocks.import_file(path).stored == 2
        assert listed(local) == FROM_TABLE

    check(saved(TABLE))
    check(saved("Blocked in March\n\n" + TABLE.replace(",", ";").replace("2090-03-27", "27.03.2090")))
    check(saved(TABLE.replace(",", "\t").replace("007", '="007"').encode("utf-16")))
    header, *rows = (line.split(",") for line in TABLE.splitlines())
    write_sheet(tmp_path / "blocks.xlsx", header, rows)
    check(tmp_path / "blocks.xlsx")


def test_account_named_like_a_heading_is_still_blocked(local, saved):
    local.blocks.import_file(saved("ann#12\nuser\nbob # spam\n"), kind="account")

    assert {value for _, value, _, _ in listed(local)} == {"ann#12", "user", "bob"}


def test_fault_names_its_line_and_nothing_is_stored(local, saved):
    for row, message in {
        b"ip,192.0.2.1/24,,": "host bits",
        b"phone,5,,": "write account, device or ip",
        b"account,1.23457E+17,,": "keep the column as text",
        b"account,ann,,03/04/2090": "--date-order",
        b"account,Ren\xe9,,": "--encoding",
        b"account,ann,a,,b": "quote cells",
        b"account,,,": "fill it in",
    }.items():
        with pytest.raises(InvalidRequest, match=f"line 4: .*{message}"):
            local.blocks.import_file(saved(TABLE.encode() + row))
    with pytest.raises(InvalidRequest, match="give --kind"):
        local.blocks.import_file(saved("ann\n"))
    assert not listed(local)


def test_longest_of_repeats_wins_and_ended_rows_are_left_out(local, saved):
    path = saved("user_id,expires\nann,2090-01-01\nann,never\nann,2091-01-01\nbob,2001-01-01\n")

    assert local.blocks.import_file(path, dry_run=True).blocks == 1 and not listed(local)
    report = local.blocks.import_file(path)

    assert (report.repeated, report.expired) == (2, 1)
    assert listed(local) == {("account", "ann", "", None)}


def test_retry_does_not_bring_back_a_lifted_block(local, saved):
    caller = Caller("key", "once")
    first = local.blocks.import_file(saved(TABLE), caller=caller)
    local.blocks.remove("account", "007")

    assert local.blocks.import_file(saved(TABLE), caller=caller) == first
    assert len(listed(local)) == 1
    with pytest.raises(KeyReused):
        local.blocks.import_file(saved(TABLE + "device,d,,\n"), caller=caller)


def test_route_takes_the_file_as_its_body(local, sqlite_url, serve):
    admin = serve(sqlite_url).client(local.keys.create("admin").secret)
    query = {"kind": "device", "reason": "farm", "expires": "2090-01-01T00:00:00Z"}

    assert admin.post("/v1/blocks/import", params=query, content="d1\n").json()["stored"] == 1
    assert listed(local) == {("device", "d1", "farm", datetime(2090, 1, 1, tzinfo=UTC))}
    assert admin.post("/v1/blocks/import?kind=ip", content="d1\n").json()["faults"][0]["field"] == "line 1"
