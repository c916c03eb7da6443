import json

import pytest

from tests.cli.conftest import run as run
from tests.events.inbox import wait_for_backlog
from tests.support.campaigns import CAMPAIGN, apply


@pytest.mark.filterwarnings("ignore:Cyclopts application invoked without tokens")
@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_an_operator_adds_inspects_resends_and_removes(run, app, new_inbox, deliver, clock, monkeypatch):
    clock.set("2020-01-01")  # commands run on the real one
    inbox = new_inbox(410)
    monkeypatch.setenv("FAIRDRAW_WEBHOOKS_PRIVATE", "allow")
    secret = run("events", "add-webhook", inbox.url, "--type", "draw.won").out
    [receiver] = app.events.receivers().receivers
    apply(app)
    win, stop = app.draw(CAMPAIGN, "alice"), deliver(app)
    wait_for_backlog(app, receiver, failed=1)
    stop()

    assert secret.startswith("whsec_") and receiver.types == ("draw.won",)
    assert run("events", "list").out.splitlines()[1].split() == [receiver.id, inbox.url, "draw.won", *"001-"]
    assert win.id in (failed := run("events", "failed", receiver.id).out) and "answered 410" in failed
    assert run("events", "resend", receiver.id).out == "Queued 1 event again.\n"
    assert "Add --yes" in run("events", "remove", receiver.id).err
    assert run("events", "remove", receiver.id, "--yes").code == 0
    assert "FAIRDRAW_REDIS_URL" in run("events", "add-stream").err
    assert [each["kind"] for each in json.loads(run("events", "list", "--json").out)["receivers"]] == [
        "stream"
    ]
