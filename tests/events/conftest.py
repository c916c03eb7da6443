from contextlib import ExitStack

import pytest

from fairdraw import Fairdraw
from fairdraw.events import dispatcher
from fairdraw.settings import load_settings
from tests.events.inbox import Inbox


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def open_app(database_url, clock, stack):
    """The clock stands still, so no back-off ends and no lease lapses until a test says so."""

    def open_app(url=database_url, **settings):
        chosen = load_settings(**{"webhooks_private": "allow", **settings})
        return stack.enter_context(Fairdraw(url, clock=clock, settings=chosen))

    return open_app


@pytest.fixture
def app(open_app):
    return open_app()


@pytest.fixture
def new_inbox(stack):
    return lambda *args, **options: stack.enter_context(Inbox(*args, **options))


@pytest.fixture
def inbox(new_inbox):
    return new_inbox()


@pytest.fixture
def deliver(open_app, stack, monkeypatch):
    """`deliver(app)` starts delivery, with short pauses, and returns the function that stops it."""
    for pause in ("BUSY", "IDLE", "UNHEARD", "FAILING"):
        monkeypatch.setattr(dispatcher, f"{pause}_PAUSE_S", 0.02)

    def deliver(app):
        stop = app.events.start_delivery()
        stack.callback(stop)
        return stop

    return deliver
