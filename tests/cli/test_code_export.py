import json

import pytest

from tests.support.scanner import scan

pytestmark = pytest.mark.filterwarnings("ignore:Cyclopts application invoked without tokens")


def test_export_goes_to_stdout_or_to_a_file_in_the_format_of_its_name(run, tmp_path):
    run("codes", "create", "s")
    live, spent = run("codes", "issue", "s", "--count", 2).out.split()
    run("codes", "redeem", spent)

    header, *lines = run("codes", "export", "s").out.splitlines()
    filed = run("codes", "export", "s", "--output", "s.jsonl", "--state", "redeemed", "--state", "held")

    assert header == "code,state,uses_left,user_id,reference,expires,issued_at"
    assert {line.split(",")[0] for line in lines} == {live, spent}
    assert filed.code == 0 and json.loads((tmp_path / "s.jsonl").read_text())["code"] == spent
    assert run("codes", "export", "s", "--since", "2999-01-01").out.split() == [header]


def test_image_takes_its_format_from_the_name(run, tmp_path):
    assert run("codes", "image", "0073 0199", "--output", "a.png", "--kind", "code128").code == 0
    assert scan((tmp_path / "a.png").read_bytes()) == ("code128", "00730199")
    assert ".svg or .png" in run("codes", "image", "0073", "--output", "a.gif").err
