"""Blocks from lists and tables."""

from datetime import UTC, datetime
from functools import partial

import pytest

from fairdraw import Fairdraw
from fairdraw.access.actions import Caller
from fairdraw.errors import InvalidRequest, KeyReused
from fairdraw.files.sheets import write_sheet
from fairdraw.guards import block_import
from tests.files.importing.importer import workbook
from tests.support.server import run_cli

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


def values(app):
    return {value for _, value, _, _ in listed(app)}


def test_private_and_shared_ranges_are_left_out_unless_asked_for(local, saved):
    inside = ["10.1.0.0/16", "100.64.0.0/10", "8.0.0.0/5", "fd00::/8", "127.0.0.1/32"]
    path = saved("\n".join([*inside, "198.51.100.0/24"]))

    report = local.blocks.import_file(path, kind="ip")

    assert (report.private, values(local)) == (5, {"198.51.100.0/24"})
    assert report.notices[0].startswith('line 1, "10.1.0.0/16", is left out as private or shared; --private')
    assert local.blocks.import_file(path, kind="ip", private=True).stored == 6


def test_all_of_ipv4_in_a_list_of_reserved_ranges_is_never_blocked(local, saved):
    assert local.blocks.import_file(saved("::ffff:0:0/96"), kind="ip").private == 1
    with pytest.raises(InvalidRequest, match="every IPv4 address"):
        local.blocks.import_file(saved("::ffff:0:0/96"), kind="ip", private=True)


def test_a_feed_names_the_blocks_that_it_shortens_or_keeps_the_longer(app, saved):
    soon, later = datetime(2080, 1, 1, tzinfo=UTC), datetime(2085, 1, 1, tzinfo=UTC)
    app.blocks.add("account", "ann", reason="fraud")
    app.blocks.add("account", "bob", expires=later)
    app.blocks.add("account", "cy")
    app.blocks.remove("account", "cy")
    feed = partial(app.blocks.import_file, saved("ann\nbob\ncy\n"), kind="account", expires=soon)

    assert feed(dry_run=True).shortened == 2
    kept = feed(keep_longer=True)
    assert (kept.stored, kept.kept_longer, kept.notices) == (1, 2, [])
    assert {(v, e) for _, v, _, e in listed(app)} == {("ann", None), ("bob", later), ("cy", soon)}

    assert 'line 1 shortens the block on "ann", from no end to 2079-12-31 24:00 UTC' in feed().notices[0]
    assert {expires for *_, expires in listed(app)} == {soon}


def test_a_feed_of_json_lines_ends_in_its_metadata(local, saved):
    path = saved(
        '{"cidr":"198.51.100.0/24","id":"L1"}\n{"cidr":"2001:db8::/48"}\n{"type":"metadata","n":2}\n'
    )

    report = local.blocks.import_file(path)

    assert values(local) == {"198.51.100.0/24", "2001:db8::/48"}
    assert 'line 3, "metadata | 2", is left out' in report.notices[0]


def test_of_two_header_rows_the_one_that_names_the_fields_is_read(local, saved):
    local.blocks.import_file(saved("Values,,Details,\n" + TABLE))

    assert listed(local) == FROM_TABLE


def test_a_table_without_a_header_is_not_read_by_its_first_row(local, saved):
    with pytest.raises(InvalidRequest):
        local.blocks.import_file(saved("account,ann\ndevice,abc\n"))
    local.blocks.import_file(saved("account,ann\ndevice,abc\n"), map={"1": "kind", "2": "value"})

    assert values(local) == {"ann", "abc"}


@pytest.mark.parametrize(
    "column",
    ["action\n{},allow", "TTL\n{},3600", "Outcome\n{},lifted", "netmask\n{},24", "End\n{},198.51.100.9"],
)
def test_a_column_that_may_say_not_to_block_stops_the_import(local, saved, column):
    path = saved("ip," + column.format("198.51.100.7"))

    with pytest.raises(InvalidRequest, match="may hold"):
        local.blocks.import_file(path)
    assert local.blocks.import_file(path, ignore_column=2).stored == 1


def test_a_footer_and_a_sheet_of_notes_block_nobody(local, saved):
    sheets = {"Fraud": ["user_id", "ann", "bob", "Total: 2"], "Notes": ["Checked", "by Kim"]}

    local.blocks.import_file(saved(workbook(sheets)))

    assert values(local) == {"ann", "bob"}


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        ("account", "ann\ntotal\nbob"),
        ("account", "ann\nMary Ann Jones"),
        ("account", "Mary Ann Jones\nann"),
        ("ip", "198.51.100.7\n198.51.100.8 known bad proxy"),
    ],
)
def test_a_line_that_may_be_an_entry_or_a_note_is_a_fault(local, saved, kind, content):
    with pytest.raises(InvalidRequest, match="may hold one of the blocks"):
        local.blocks.import_file(saved(content), kind=kind)


def test_a_sheet_of_those_to_allow_is_not_blocked_unasked(local, saved):
    with pytest.raises(InvalidRequest, match="named like a state"):
        local.blocks.import_file(
            saved(workbook({"Fraud": ["user_id", "ann"], "Whitelist": ["user_id", "bob"]}))
        )


def test_an_account_called_user_leaves_a_table_its_header(local, saved):
    local.blocks.import_file(saved("user_id,reason\nann,x\nuser,y\nbob,z"))

    assert values(local) == {"ann", "user", "bob"}


def test_the_command_and_the_route_take_the_reading_options(local, sqlite_url, serve, saved, tmp_path):
    content = "Who;Until when;Status\n10.0.0.1;2090-01-01;open\n"
    flags = ["--map", "Who=ip", "--map", "Until when=expires", "--ignore-column", "Status"]
    query = {"map": ["Who=ip", "Until when=expires"], "ignore_column": "Status", "private": True}
    admin = serve(sqlite_url).client(local.keys.create("admin").secret)

    left_out = run_cli(sqlite_url, tmp_path, "blocks", "import", str(saved(content)), *flags)
    refused = admin.post("/v1/blocks/import", params={"map": "Who=ip"}, content=content)
    stored = admin.post("/v1/blocks/import", params=query, content=content)

    assert "Private or shared, left out: 1." in left_out.stdout
    assert "the ignore_column parameter" in refused.text and "--" not in refused.text
    assert stored.json()["stored"] == 1
    assert listed(local) == {("ip", "10.0.0.1/32", "", datetime(2090, 1, 2, tzinfo=UTC))}
