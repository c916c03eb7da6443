"""The `drawing` commands."""

import json

import pytest

from fairdraw import verify_audit
from tests.support.beacon import DRAWING, ROUND, SIGNATURES, drawing, launch
from tests.support.campaigns import CAMPAIGN, apply, draw_batch
from tests.support.relay import answer

pytestmark = pytest.mark.filterwarnings("ignore:Cyclopts application invoked without tokens")


def test_an_operator_seals_draws_and_exports(app, clock, run):
    launch(app, clock, drawing({"id": "car"}, {"id": "hat", "count": 2}))
    draw_batch(app, ["ann", "bob"])
    names = (CAMPAIGN, DRAWING)
    assert "open" in run("drawing", "list", CAMPAIGN).out
    assert "fairdraw drawing seal" in run("drawing", "export", *names, "-o", "proof.jsonl").err

    sealed = run("drawing", "seal", *names)

    digest = app.drawings.get(*names).digest
    assert digest in sealed.out and "This seal is late" in sealed.err
    for flags, cause in (
        ((), "no relay is configured"),
        (("--signature", SIGNATURES[42]), "another round's"),
    ):
        refused = run("drawing", "draw", *names, *flags)
        assert refused.code == 1 and cause in refused.err
    drawn = run("drawing", "draw", *names, "--signature", answer(ROUND))
    assert "ann" in drawn.out and "bob" in drawn.out
    shown = json.loads(run("drawing", "show", *names, "--json").out)
    assert [prize["unawarded"] for prize in shown["prizes"]] == [0, 1]
    assert run("drawing", "export", *names, "-o", "proof.jsonl").code == 0
    assert len(verify_audit("proof.jsonl", digest=digest).winners) == 2


def test_a_seal_in_time_says_to_post_the_digest(app, clock, run):
    clock.set("2023-08-20T12:00Z")
    apply(app, drawings=[{"id": DRAWING, "closes": "2100-01-01T00:00:00Z", "prizes": [{"id": "car"}]}])
    assert "takes entries until" in run("drawing", "seal", CAMPAIGN, DRAWING).err
    clock.set("2100-01-01T00:00Z")
    app.drawings.seal(CAMPAIGN, DRAWING)

    advice = run("drawing", "seal", CAMPAIGN, DRAWING).err

    assert "Post this digest" in advice and "before 2100-01-01 01:00 UTC" in advice


def test_an_operator_imports_postal_entries(app, run, tmp_path):
    apply(app, drawings=[drawing(closes="2100-01-01")])
    (tmp_path / "post.csv").write_text("Member ID,Entries\nm1,2\nm2,3\nTotal,5\n")
    command = ("drawing", "import", CAMPAIGN, DRAWING, tmp_path / "post.csv")

    tried = run(*command, "--dry-run")
    assert "would store 2 new entries" in tried.out and "m2" in tried.out and "as a total" in tried.err
    assert "Stored 2 new entries" in run(*command).out
    assert "Nothing new for grand" in run(*command).out
    assert run(*command, "--reference", "week-2").code == 0
    assert app.drawings.get(CAMPAIGN, DRAWING).tickets == 10
