"""Dates at the two ends of the calendar, wherever a command takes one."""

import pytest

pytestmark = pytest.mark.filterwarnings("ignore:Cyclopts application invoked")


@pytest.mark.parametrize("far", ["9999-12-31T23:59:59-05:00", "9999-12-31", "0001-01-01T00:00:00+05:00"])
def test_a_far_date_is_refused_with_the_years_allowed(run, tmp_path, far):
    (tmp_path / "list.txt").write_text("mallory\n")
    (tmp_path / "table.csv").write_text(f"kind,value,expires\naccount,mallory,{far}\n")

    for words in (
        ("blocks", "add", "account", "mallory", "--expires", far),
        ("blocks", "import", "list.txt", "--kind", "account", "--expires", far),
        ("blocks", "import", "table.csv"),
        ("codes", "create", "gifts", "--expires", far),
    ):
        result = run(*words)
        assert result.code and "1971 to 9000" in result.err, result
    assert "mallory" not in run("blocks", "list").out


@pytest.mark.parametrize(
    ("since", "lines"), [("9999-12-31T23:59:59-05:00", 1), ("0001-01-01T00:00+05:00", 3)]
)
def test_an_export_since_a_far_date_holds_nothing_or_everything(run, since, lines):
    run("codes", "create", "gifts")
    run("codes", "generate", "gifts", "--count", 2)

    result = run("codes", "export", "gifts", "--since", since)

    assert (result.code, len(result.out.splitlines())) == (0, lines), result
