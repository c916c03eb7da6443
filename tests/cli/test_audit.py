import json

import pytest

from tests.support.campaigns import CAMPAIGN, apply
from tests.support.ports import Ports

pytestmark = pytest.mark.filterwarnings("ignore:Cyclopts application invoked without tokens")

SECRET, OTHER = "correct horse battery staple 0123456", "another secret, and just as long 0123"


@pytest.fixture
def draw(app):
    apply(app)
    draw = app.draw(CAMPAIGN, "ann")
    app.campaigns.close(CAMPAIGN)
    return draw


def test_verify_checks_what_it_is_given_and_makes_no_database(run, draw, tmp_path, monkeypatch):
    facts = json.loads(run("audit", "export", CAMPAIGN, "-o", "a.jsonl.gz", "--json").out)
    monkeypatch.delenv("FAIRDRAW_DATABASE_URL")
    before, verify = set(tmp_path.iterdir()), ("audit", "verify", "a.jsonl.gz")
    assert "can be forged" in run(*verify).err
    trusted = ("--commitment", facts["commitment"].upper(), "--head", facts["head"])
    code, out, err = run(*verify, *trusted, "--receipt", draw.receipt)
    assert (code, err) == (0, "")
    assert all(text in out for text in (facts["head"], facts["commitment"], '"prize":"mug"'))
    for flag, digits in [("--commitment", 64), ("--head", 64), ("--receipt", 32)]:
        for value, message in [("a" * digits, "that you gave"), ("abc", "copy it whole")]:
            code, out, err = run(*verify, flag, value)
            assert code and not out and message in err
    assert "cannot be read" in run("audit", "report", "missing.jsonl", "-o", "page.html").err
    assert set(tmp_path.iterdir()) == before


def test_a_report_is_the_same_from_a_file_and_from_an_id(run, draw, tmp_path):
    run("audit", "export", CAMPAIGN, "-o", "a.jsonl")
    assert run("audit", "report", "a.jsonl", "-o", "file.html").code == 0
    assert run("audit", "report", CAMPAIGN, "-o", "id.html").code == 0
    assert (tmp_path / "file.html").read_text() == (tmp_path / "id.html").read_text()


def test_seal_sets_and_changes_the_secret(run, draw, monkeypatch):
    export = ("audit", "export", CAMPAIGN, "-o", "a.jsonl")
    plain = run(*export)
    assert "set FAIRDRAW_SECRET" in run("audit", "seal").err
    monkeypatch.setenv("FAIRDRAW_SECRET", SECRET)
    assert run("audit", "seal").code == 0
    monkeypatch.setenv("FAIRDRAW_SECRET", OTHER)
    assert "FAIRDRAW_SECRET is not the secret" in run(*export).err
    monkeypatch.setenv("FAIRDRAW_OLD_SECRET", SECRET + "?")
    assert "FAIRDRAW_OLD_SECRET is not the secret" in run("audit", "seal").err
    monkeypatch.setenv("FAIRDRAW_OLD_SECRET", SECRET)
    assert run("audit", "seal").code == 0
    assert run(*export) == plain


@pytest.mark.parametrize("env", [{}, {"FAIRDRAW_SECRET": OTHER}], ids=["missing", "wrong"])
def test_serve_does_not_start_without_the_right_secret(run, cli, draw, monkeypatch, env):
    with monkeypatch.context() as sealing:
        sealing.setenv("FAIRDRAW_SECRET", SECRET)
        run("audit", "seal")
    port = Ports()
    result = cli("serve", "--port", port.first, env=env, check=False)
    port.release()
    assert result.returncode and "FAIRDRAW_SECRET" in result.stderr
    assert "Traceback" not in result.stderr and OTHER not in result.stderr
