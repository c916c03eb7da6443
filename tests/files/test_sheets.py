import csv
import io
import json
import os
import re
import tempfile
import zipfile

import pytest
from python_calamine import CalamineWorkbook

from fairdraw.errors import InvalidRequest
from fairdraw.files import sheets
from fairdraw.files.sheets import write_sheet

RISKY = ["=1+1", "+1", "-1", "@SUM(A1)", "\tx", "\rx", "'x"]
PLAIN = ["007", "a=b", 'say "hi", 你好', "{=A1}", "https://example.com", "<r><t>a&b</t></r>", "_x0041_"]


def written(rows, format):
    stream = io.BytesIO()
    assert write_sheet(stream, ["text", "n"], rows, format) == len(rows)
    return stream.getvalue()


def pages(content):
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    return [book.get_sheet_by_name(name).to_python() for name in book.sheet_names]


def test_csv_marks_only_text_that_could_be_a_formula():
    content = written([(text, -1) for text in [*RISKY, *PLAIN, None]], "csv")

    _, *rows = csv.reader(io.StringIO(content.decode(), newline=""))
    assert content.startswith(b"text,n\r\n")
    assert rows == [[text, "-1"] for text in [*(f"'{text}" for text in RISKY), *PLAIN, ""]]


def test_json_lines_keep_text_as_it_is():
    lines = written([(text, None) for text in RISKY + PLAIN], "jsonl").splitlines()

    assert list(map(json.loads, lines)) == [{"text": text, "n": None} for text in RISKY + PLAIN]


def test_xlsx_holds_no_formula_or_link():
    rows = [[text, 1] for text in RISKY + PLAIN]
    content = written(rows, "xlsx")

    assert pages(content) == [[["text", "n"], *rows]]
    markup = zipfile.ZipFile(io.BytesIO(content)).read("xl/worksheets/sheet1.xml")
    assert not re.search(rb"<f\b|<hyperlink", markup)


@pytest.mark.parametrize(("count", "sizes"), [(0, [1]), (4, [3, 3]), (5, [3, 3, 2])])
def test_xlsx_splits_at_the_row_limit_and_repeats_the_header(monkeypatch, count, sizes):
    monkeypatch.setattr(sheets, "SHEET_ROWS_MAX", 3)
    rows = [[f"0{n}", n] for n in range(count)]

    found = pages(written(rows, "xlsx"))

    assert [len(page) for page in found] == sizes
    assert all(page[0] == ["text", "n"] for page in found)
    assert [row for page in found for row in page[1:]] == rows


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.XLSX"])
def test_failure_leaves_the_earlier_file_and_nothing_else(tmp_path, monkeypatch, name):
    def failing():
        yield from [("x",)] * 2_500
        raise KeyboardInterrupt

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    path = tmp_path / name
    write_sheet(path, ["text"], [("first",)])
    before = path.read_bytes()

    with pytest.raises(KeyboardInterrupt):
        write_sheet(path, ["text"], failing())

    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("name", "cause"), [("a.xls", "gives no format"), ("no/a.csv", "cannot write")])
def test_bad_path_is_refused(tmp_path, name, cause):
    with pytest.raises(InvalidRequest, match=cause):
        write_sheet(tmp_path / name, ["text"], [])


def test_named_pipe_is_written_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_sheet(pipe, ["text"], [("x",)])

        assert reader.read() == b"text\r\nx\r\n" and pipe.is_fifo()
