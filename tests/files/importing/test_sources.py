"""Encodings, files of other kinds, and the bounds on a file."""

import gzip

import pytest

from fairdraw.files.importing.source import FILE_BYTES_MAX
from tests.files.importing.importer import A, B, K

LEGACY = {
    "cp932": f"番号,クーポンコード\n1,{A}\n2,{B}\n",
    "gb18030": f"序号,券码,note\n1,{A},春季活动\n2,{B},\n",
    "cp1252": f"N°;Code;Note\n1;{A};Thé\n2;{B};\n",
    "cp1251": f"Купоны\n{A}\n{B}\n",
}


@pytest.mark.parametrize("encoding", LEGACY)
def test_a_legacy_encoding_needs_no_name_where_nothing_stored_depends_on_it(importer, encoding):
    assert importer.codes("own", LEGACY[encoding].encode(encoding)) == [A, B]


def test_a_partners_list_may_have_a_heading_in_a_legacy_encoding(importer):
    content = f"卡号\n{K}".encode("gb18030")

    assert importer.codes("gift", content) == [K]
    assert importer.notices("gift", content) == "line 1 is taken as the header"


def test_a_stored_cell_that_depends_on_the_encoding_is_a_fault_until_that_is_named(importer):
    content = f"code,owner\n{A},ann\n{B},Zoë".encode("cp1252")

    assert "line 3: holds bytes that are not UTF-8" in importer.refusal("own", content, issued=True)
    assert importer.rows("own", content, "user_id", issued=True, encoding="cp1252") == ["ann", "Zoë"]
    assert "line 2: holds bytes" in importer.refusal("gift", "code\nCAFÉ-1".encode("cp1252"))


def test_a_heading_that_cannot_be_decoded_may_hide_a_state(importer):
    content = f"券码,状态\n{A},已使用\n{B},未使用".encode("gb18030")

    assert "its heading is not UTF-8; name the file's encoding" in importer.refusal("own", content)
    assert importer.states("own", content, encoding="gb18030") == ["redeemed", "issued"]


@pytest.mark.parametrize("name", ["klingon", "hex", "\0"])
def test_an_unknown_encoding_is_refused(importer, name):
    assert "is unknown" in importer.refusal("own", A, encoding=name)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f'["{K}"]', "JSON"),
        (f'[\n  "{K}"\n]', "JSON"),
        (f'{{\n  "code": "{K}"\n}}', "JSON"),
        (f"<html><td>{K}</td>", "HTML"),
        ("%PDF-1.7\n1 0 obj", "a PDF"),
        (gzip.compress(K.encode(), mtime=0), "compressed"),
    ],
)
def test_a_file_of_another_kind_is_named_and_not_read_as_lines(importer, content, cause):
    assert f"is {cause}" in importer.refusal("gift", content, no_header=True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: f"code\n{A}\n" + "7" * 200_000, "line 3 is too long"),
        (lambda: f"code,n\n{A},1\n" + "7," * 2_000, "line 3 has over 1,000 cells"),
        (lambda: f"code\n{A}\n" + '"7\n",' * 100_000, "line 3 has a quote"),
        (lambda: "\n" * 1_200_000 + A, "blank lines"),
        (lambda: "code\n" + "7\n" * 50_000, "faults in 10,000 of the first 10,000 rows"),
        (lambda: "\n".join(f'{{"code": "{A}", "k{n}": 1}}' for n in range(1_100)), "over 1,000 keys"),
    ],
)
def test_input_past_a_bound_is_refused_with_the_bound(importer, content, cause):
    assert cause in importer.refusal("own", content())


@pytest.mark.parametrize("end", ["\n", "\r", "\r\n"])
def test_a_server_can_bound_the_lines(importer, end):
    assert "has over 2 lines" in importer.refusal("own", f"{A}{end}" * 3, lines_max=2)
    assert importer.codes("own", f"{A}{end}" * 2, lines_max=2) == [A]


def test_a_file_past_the_size_is_refused_unread(importer, tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(FILE_BYTES_MAX + 1)

    preview = importer.app.code_sets.preview_import("own", tmp_path / "huge.csv")

    assert preview.stops == ["is larger than 2 GB; split it, and import each part"]


def test_empty_cells_out_to_a_spreadsheets_last_column_need_nothing(importer):
    assert importer.codes("own", "".join(f"{cell}{',' * 16_383}\n" for cell in ("code", A, B))) == [A, B]
