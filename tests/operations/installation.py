"""A database with a history, and what must still be true of it wherever it is taken."""

import subprocess
import sys
from contextlib import closing
from typing import Any, NamedTuple

import pytest

from fairdraw import Fairdraw
from fairdraw.access.keys import digest
from fairdraw.audit.verify import verify_audit
from fairdraw.errors import AlreadyRedeemed
from fairdraw.storage.sqlite_driver import sqlite3
from tests.api.shop import campaign_toml
from tests.support import require
from tests.support.campaigns import CAMPAIGN, all_rows, draw_batch, players
from tests.support.server import FAIRDRAW, environment

STOCK = 100_000
AWKWARD = '张\\N \\. "é" 🎁'  # means something in COPY's text format
DRAWS = 302


class Past(NamedTuple):
    key: str
    draw: Any
    unused_code: str
    redemption: Any


def stock_up(app):
    app.campaigns.apply_toml(campaign_toml(CAMPAIGN, stock=STOCK))
    draw_batch(app, players(DRAWS - 2))
    draw = app.draw(CAMPAIGN, AWKWARD, "first")
    app.grant(CAMPAIGN, "ann", "order-1")
    app.blocks.add("ip", "192.0.2.7")
    redemption = app.codes.redeem(draw.code, idempotency_key="till-1")
    return Past(app.keys.create("draw").secret, draw, app.draw(CAMPAIGN, "bob").code, redemption)


def assert_life_goes_on(url, past, folder):
    with Fairdraw(url) as app:
        assert digest(past.key) in app.keys.active()
        assert app.draw(CAMPAIGN, AWKWARD, "first") == past.draw
        assert app.codes.redeem(past.draw.code, idempotency_key="till-1") == past.redemption
        with pytest.raises(AlreadyRedeemed):
            app.codes.redeem(past.draw.code)
        assert app.codes.redeem(past.unused_code).uses_left == 0
        assert app.draw(CAMPAIGN, "newcomer").outcome == "won"
        app.campaigns.apply_toml(campaign_toml("autumn"))  # takes the next number from three sequences
        app.campaigns.close(CAMPAIGN)
        report = app.check()
        assert report.problems == []
        app.export_audit(CAMPAIGN, folder / "audit.jsonl")
    assert verify_audit(folder / "audit.jsonl").draws == report.draws > DRAWS


def rows_at(url):
    with Fairdraw(url) as app:
        return all_rows(app)


def by_hand(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def strace(*options):
    """A prefix for a command."""
    if sys.platform != "linux":
        pytest.skip("strace needs Linux")
    return [require("strace", "apt-get install strace"), "-f", "-qq", "-o", "/dev/null", *options]


def run_under(prefix, url, *words):
    """The real program, started by a wrapper."""
    command = [str(word) for word in (*prefix, *FAIRDRAW, *words)]
    return subprocess.run(command, env=environment(url), capture_output=True, text=True, timeout=120)


def assert_giant_goes_on(home_url, win):
    with Fairdraw(home_url) as app:
        assert app.draw("giant", "ann", "first") == win
        for code in (win.code, app.draw("giant", "newcomer").code):
            assert app.codes.redeem(code).uses_left == 0
        assert app.check().problems == []
