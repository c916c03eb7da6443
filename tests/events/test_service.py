"""Managing receivers through the library."""

import base64

import pytest
from standardwebhooks import Webhook

from fairdraw.errors import InvalidRequest, LimitReached, NotFound, SetupError
from fairdraw.events import receivers
from tests.support.campaigns import CAMPAIGN, apply, sql
from tests.support.daemon import wait_until

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

URL = "http://127.0.0.1:9/never-called"


@on_sqlite
def test_wrong_receivers_are_refused_with_a_remedy(app):
    urls = {
        "shop.example/hook": "must look like",
        "ftp://shop.example/": "must look like",
        "https:///hook": "must look like",
        "https://shop.example:99999/": "must look like",
        "https://[::1/": "must look like",
        "https://shop..example/": "must look like",
        "https://ann:hunter2@shop.example/": "password",
        "https://shop.example/\r\nx: y": "percent-encode",
        "https://商店.example/": "punycode",
        "https://shop.example/" + "a" * 2_000: "at most",
    }
    for url, remedy in urls.items():
        with pytest.raises(InvalidRequest, match=remedy) as refused:
            app.events.add_webhook(url)
        assert "hunter2" not in str(refused.value)
    for options in ({"types": []}, {"types": ["won"]}, {"types": "draw.won"}, {"retry_seconds": 0}):
        with pytest.raises(InvalidRequest, match=next(iter(options))):
            app.events.add_webhook(URL, **options)
    assert app.events.receivers().receivers == []


@on_sqlite
def test_a_private_address_is_refused_when_it_is_added(open_app):
    events = open_app(webhooks_private=None).events
    events.address_policy.resolver = {"inside.example": ["10.1.2.3"], "shop.example": ["93.184.215.14"]}.get

    with pytest.raises(InvalidRequest, match=r"10\.1\.2\.3.*FAIRDRAW_WEBHOOKS_PRIVATE=allow"):
        events.add_webhook("https://inside.example/")
    assert events.add_webhook("https://shop.example/").url == "https://shop.example/"


def test_receivers_are_limited_and_their_changes_recorded(app, monkeypatch):
    monkeypatch.setattr(receivers, "RECEIVERS_MAX", 2)
    webhook, stream = app.events.add_webhook(URL), app.events.add_stream()
    with pytest.raises(LimitReached, match="remove one"):
        app.events.add_webhook(URL)
    with pytest.raises(LimitReached, match="other settings"):
        app.events.add_stream(["draw.won"])
    app.events.resend(webhook.id)
    app.events.remove(stream.id)

    recorded = [(each.operation, each.target) for each in app.actions().actions[::-1]]
    assert recorded == [
        ("receiver.add", webhook.id),
        ("receiver.add", stream.id),
        ("receiver.resend", webhook.id),
        ("receiver.remove", stream.id),
    ]
    assert app.events.add_stream(["draw.won"]) == app.events.add_stream(["draw.won"]) != stream
    for call in (app.events.remove, app.events.failed, app.events.resend):
        for name in (stream.id, "a\0b"):
            with pytest.raises(NotFound):
                call(name)


@on_sqlite
def test_a_sealed_secret_signs_only_under_its_own_passphrase(open_app, inbox, deliver, clock):
    plain, old, new = open_app(), open_app(secret="old"), open_app(secret="new")
    webhook = old.events.add_webhook(inbox.url)
    [(stored,)] = sql(old, "SELECT secret FROM receivers")
    assert base64.b64decode(webhook.secret.removeprefix("whsec_")) not in stored
    apply(plain)
    plain.draw(CAMPAIGN, "alice")
    stop = deliver(new)
    wait_until(lambda: "FAIRDRAW_SECRET" in (new.events.receivers().receivers[0].error or ""), "the error")
    stop()

    with pytest.raises(SetupError):
        new.events.reseal("wrong")
    assert new.events.reseal("old") == new.events.reseal("old") == 1
    clock.advance(seconds=1)
    deliver(new)
    inbox.wait_for(1)
    Webhook(webhook.secret).verify(inbox.requests[0].body, inbox.requests[0].headers)
