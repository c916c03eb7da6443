import csv
from datetime import date
from threading import Event

import pytest
import xlsxwriter
from sqlalchemy import select

from fairdraw import Fairdraw
from fairdraw.codes.importing import job
from fairdraw.errors import AlreadyRedeemed, InvalidDocument, InvalidRequest
from fairdraw.storage.tables import codes
from tests.support.server import run_cli

A, B, C = CODES = ["731904462058", "004417720963", "268850137741"]
PLAIN = f"{A}\n{B}\n{C}\n"
SPELLINGS = [
    PLAIN.encode(),
    f"voucher,{A}\nvoucher,{B}\nticket,{C}".encode(),
    f"code,uses left\n{A},1E+00\n{B},1.0\n{C},".encode(),
    f"\ufeffOld codes, May;;\r\n;;\r\nNo.;Code;Note\r\n1;{A};Thé\r\n2;{B};\r\n;;\r\n3; {C} ;x\r\n".encode(),
    f"n|Voucher code|note\r1|{A}|Thé\r2|{B}|\r3|{C}|".encode("cp1252"),
    f'sep=;\ncode;x\n="{A}";\n\'{B};\n{C}.0;\n'.encode(),
    f'Serial\n"731,904,462,058"\n0044-1772-0963\n２{C[1:]}\n'.encode(),
    f'{{"code": {A}}}\n{{"code": "{B}", "state": null}}\n{{"code": "{C}"}}'.encode(),
    *(
        PLAIN.encode(name)
        for name in ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
    ),
]
FAULTS = {
    f"code\n{A}\n2.6885E+11": "line 3: a spreadsheet rounded",
    f"{A}\n2,69E+11": "line 2: a spreadsheet rounded",
    f"{A}\n26885013774.1": "line 2: .* fraction",
    f"{A}\n26885013774.0": "line 2: .* 11 digits",
    f"{A}\n{int(B)}": "line 2: .*leading zeros, add --pad-zeros",
    f"7319O4462058\n{B}": "line 1: .* not digits",
    f"code,expires\n{A},03/07/2031": "line 2: expires: .*--date-order",
    f"code,state\n{A},ready\n{A},used": "line 2: has the code of line 3",
    f"code,uses_left\n{A},2": "line 2: uses_left",
    f"code,ref\n{A},Thé": "line 2: .*--encoding",
    f'code,note\n{A},"open\n{B},x': "line 2 has a quote",
    f"{A},{B}": "--column",
    "code\n": "holds no codes",
}


@pytest.fixture
def load(app, tmp_path):
    app.code_sets.create("old", source="imported", timezone="Asia/Tokyo")

    def load(content, set_id="old", **options):
        path = tmp_path / "in.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return app.code_sets.import_file(set_id, path, **options)

    return load


def stored(app, *columns):
    query = select(*(codes.c[name] for name in columns or ["code"])).order_by(codes.c.id)
    rows = app.storage.read(lambda tx: tx.execute(query).all())
    return [tuple(row) if columns else row[0] for row in rows]


def test_every_spelling_gives_the_same_codes_and_a_second_run_adds_nothing(app, load):
    assert (load(PLAIN, dry_run=True).new, stored(app)) == (3, [])
    assert load(PLAIN).stored == 3
    for content in SPELLINGS:
        report = load(content)
        assert (report.rows, report.already_present, report.stored) == (3, 3, 0), content
    assert stored(app) == CODES
    assert app.code_sets.get("old").counts["ready"] == 3


def test_a_fault_names_line_and_cause_and_stores_nothing(app, load):
    for content, message in FAULTS.items():
        with pytest.raises(InvalidDocument, match=message):
            load(content.encode("cp1252"))
    assert stored(app) == []


def test_a_repeat_is_a_notice_and_another_sets_code_a_fault(app, load):
    assert load(f"code\n{A}\n{B}\n{A}\n{C}").notices == ["line 4 repeats line 2"]
    app.code_sets.create("other", source="imported")
    with pytest.raises(InvalidDocument, match="line 2: this code is already in the set 'old'"):
        load(f"111122223333\n{B}", "other")
    assert stored(app) == CODES


def test_options_settle_what_is_ambiguous(app, load):
    content = f"Nr;Wert;Gültig bis;Owner\n1;{int(B)};03.07.2031;Zoë\n2;{A}9;;".encode("cp1252")
    options = {"column": "wert", "encoding": "cp1252", "date_order": "dmy"}
    load(content, issued=True, pad_zeros=True, mixed_lengths=True, **options)
    tokyo_midnight_ms = ((date(2031, 7, 4) - date(1970, 1, 1)).days * 24 - 9) * 3_600_000
    assert stored(app, "code", "user_id", "expires_ms") == [
        (B, "Zoë", tokyo_midnight_ms),
        (A + "9", None, None),
    ]


def test_a_set_with_a_check_digit_refuses_a_wrong_one(app, load):
    app.code_sets.create("luhn", source="imported", length=11, check_digit=True)
    with pytest.raises(InvalidDocument, match=r"(?s)line 2: .*check digit.* 1 of 2 rows"):
        load("79927398713\n79927398714", "luhn")


def test_rejects_hold_no_formula_and_never_replace_a_file(app, load, tmp_path):
    content = f"code\n{A}\n=1+1\n"
    with pytest.raises(InvalidDocument, match="also the rejects file"):
        load(content, rejects=tmp_path / "in.csv")
    assert load(content, rejects=tmp_path / "bad.csv").rejected == 1
    _, row = csv.reader((tmp_path / "bad.csv").read_text("utf-8-sig").splitlines())
    assert (row[0], row[7], row[9], stored(app)) == ("'=1+1", "line 3", "'=1+1", [A])


def test_workbook_numbers_are_exact_or_refused(app, load, tmp_path):
    def workbook(last):
        with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
            first, second = book.add_worksheet(), book.add_worksheet()
            first.write_column("B2", ["Code", int(A)])
            first.write("B4", int(B), book.add_format({"num_format": "0000-0000-0000"}))
            second.write_row("A1", ["code", "expires"])
            second.write("A2", last)
            second.write("B2", date(2031, 7, 3), book.add_format({"num_format": 14}))
        return (tmp_path / "book.xlsx").read_bytes()

    with pytest.raises(InvalidDocument, match='sheet "Sheet2", line 2: a spreadsheet rounded'):
        load(workbook(1234567890123456), mixed_lengths=True)
    with pytest.raises(InvalidDocument, match="not a readable xlsx"):
        load(workbook(C)[:900])
    load(workbook(C))
    assert stored(app, "code", "expires_ms") == [(A, None), (B, None), (C, 1940857200000)]


def test_a_stopped_import_says_what_it_stored_and_can_be_finished(app, load, monkeypatch):
    monkeypatch.setattr(job, "CHUNK_ROWS", 2)
    stop = Event()
    report = load(PLAIN, stop=stop, progress=lambda phase, *_: phase == "storing" and stop.set())
    assert (report.interrupted, report.stored, stored(app)) == (True, 2, [B, C])
    assert (load(PLAIN).stored, stored(app)) == (1, [B, C, A])


def test_codes_that_are_stored_sorted_are_handed_out_in_the_files_order(app, load, monkeypatch):
    monkeypatch.setattr(job, "CHUNK_ROWS", 4)
    shuffled = [f"{n * 7 % 25:012}" for n in range(25)]
    load(shuffled[3])

    report = load("\n".join(shuffled))

    assert (report.stored, report.states) == (24, {"ready": 24})
    assert app.codes.issue("old", 25) == [shuffled[3], *shuffled[:3], *shuffled[4:]]


def test_a_code_that_this_set_gains_after_the_check_is_skipped(app, load):
    report = load(PLAIN, progress=lambda phase, *_: phase == "comparing" and load(B, issued=True))

    assert (report.stored, report.already_present, stored(app)) == (2, 1, [B, A, C])
    assert app.code_sets.get("old").counts["ready"] == 2


def test_a_column_that_stops_the_import_stores_nothing_and_writes_no_rejects(app, load, tmp_path):
    with pytest.raises(InvalidDocument, match="may hold a state"):
        load(f"code,claimed\n{A},yes\nbad,no", rejects=tmp_path / "bad.csv")

    assert (stored(app), (tmp_path / "bad.csv").exists()) == ([], False)


def test_mended_rejects_import_with_all_that_their_rows_said(app, load, tmp_path):
    app.code_sets.create("gift", source="partner")
    load("Card number,PIN,Used\nG-1001,0042,no\nG-1002,7,yes\n", "gift", rejects=tmp_path / "bad.csv")

    load((tmp_path / "bad.csv").read_text("utf-8-sig").replace('"7"', '"0007"'), "gift")

    assert stored(app, "code", "pin", "state") == [("G-1001", "0042", 0), ("G-1002", "0007", 2)]


def test_a_sound_row_is_set_aside_with_a_bad_one_that_has_its_code(app, load, tmp_path):
    report = load(
        f"code,state,expires\n{A},issued,\n{B},issued,\n{A},used,soon", rejects=tmp_path / "bad.csv"
    )

    assert (report.rejected, stored(app)) == (2, [B])
    assert "line 4: expires" in report.faults[1]


def test_a_row_that_would_change_a_stored_code_is_named(app, load):
    app.code_sets.create("gift", source="partner")
    load("code\nG-1001\nG-1002\nG-1003", "gift")

    report = load("code,used,pin\nG-1001,yes,\nG-1002,no,0042\nG-1003,no,", "gift")

    assert (report.already_present, report.differing) == (3, 2)
    assert report.notices[0].startswith("line 2 is redeemed, but the stored code stays usable")
    assert report.notices[1].startswith("line 3 has a PIN that the stored card will not get")


def test_a_code_taken_after_the_check_stops_the_import(app, load):
    app.code_sets.create("other", source="imported")
    with pytest.raises(InvalidRequest, match="another set took"):
        load(PLAIN, progress=lambda phase, *_: phase == "comparing" and load(B, "other"))
    assert stored(app) == [B]


def test_imported_codes_redeem_as_their_state_says(app, load):
    load(f"code,status\n{A},used\n{B},active\n{C},expired")
    assert app.codes.redeem(B).uses_left == 0
    with pytest.raises(AlreadyRedeemed):
        app.codes.redeem(A)
    assert app.code_sets.get("old").counts["expired"] == 1


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx"])
def test_an_export_imports_again_unchanged(tmp_path, clock, suffix):
    (tmp_path / "0.csv").write_text(
        "code,state,uses_left,user_id,reference,expires,issued_at\n"
        "'=A1,issued,1, Zoë ,''x,2040-01-01T10:00:00.250+02:00,2020-02-02\n"
        '"a;b,""c",redeemed,,\'-1,_x0041_,,\n007,expired,,,,2020-01-01,\nV1,voided,,,,,\nR1,ready,,,,,\n',
        "utf-8",
    )
    source, seen = tmp_path / "0.csv", []
    for turn in (1, 2):
        with Fairdraw(f"sqlite:///{tmp_path}/{turn}.db", clock=clock) as app:
            app.code_sets.create("gifts", source="partner", expires="2045-01-01")
            app.code_sets.import_file("gifts", source)
            seen.append(
                stored(app, "code", "state", "uses_left", "user_id", "reference", "expires_ms", "issued_ms")
            )
            source = tmp_path / f"{turn}.{suffix}"
            states = ["ready", "issued", "held", "redeemed", "expired", "voided"]
            app.code_sets.export("gifts", source, states=states)
    assert seen[0] == seen[1]
    assert seen[0][0][:5] == ("=A1", 1, 1, " Zoë ", "'x")


def test_the_command_reports_with_redis_set(sqlite_url, redis_url, tmp_path):
    with Fairdraw(sqlite_url) as app:
        app.code_sets.create("old", source="imported")
    (tmp_path / "in.txt").write_text(PLAIN)
    command = (sqlite_url, tmp_path, "codes", "import", "old", "in.txt", "--issued")
    first, second = (run_cli(*command, env={"FAIRDRAW_REDIS_URL": redis_url}).stdout for _ in range(2))
    assert "Stored 3 new codes" in first and "one guess in" in first
    assert "3 live: the till will accept these." in first
    assert "Nothing new" in second
