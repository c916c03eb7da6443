from datetime import UTC, datetime
from hashlib import sha256

import pytest

from fairdraw import Fairdraw
from fairdraw.access import keys
from fairdraw.errors import InvalidRequest, LimitReached, NotFound
from fairdraw.settings import Settings
from tests.support.campaigns import apply, sql


def test_there_is_no_key_at_first_and_only_a_hash_is_stored(app):
    assert app.keys.list() == []
    key = app.keys.create("draw", "shop")
    assert app.keys.active()[sha256(key.secret.encode()).digest()].role == "draw"
    assert key.secret[-20:] not in repr([key, app.keys.list(), tuple(*sql(app, "SELECT * FROM api_keys"))])


def test_a_key_is_revoked_once_by_its_id_or_by_itself(app, clock):
    kept, dropped = app.keys.create("admin"), app.keys.create("admin")
    revoked = app.keys.revoke(f"{dropped.secret}\n")
    clock.advance(hours=1)
    assert app.keys.revoke(dropped.id) == revoked
    assert [key.id for key in app.keys.active().values()] == [kept.id]
    for unknown in ("", "k0", "%", "\x00"):
        with pytest.raises(NotFound):
            app.keys.revoke(unknown)


def test_a_key_works_until_its_expiry(app, clock):
    ends = datetime(2027, 3, 3, tzinfo=UTC)
    key = app.keys.create("support", campaigns=["spring"], expires=ends)
    assert [(each.id, each.campaigns, each.expires) for each in app.keys.active().values()] == [
        (key.id, ("spring",), ends)
    ]
    clock.set(ends.isoformat())
    assert not app.keys.active() and app.keys.list()[0].expired
    for wrong, cause in [(ends, "in the past"), (ends.replace(year=2030, tzinfo=None), "time zone")]:
        with pytest.raises(InvalidRequest, match=cause):
            app.keys.create("read", expires=wrong)


def test_roles_names_and_the_number_of_keys_are_bounded(app, monkeypatch):
    for role, name in [("root", ""), ("read", "x" * 101), ("read", "\x1b[2J")]:
        with pytest.raises(InvalidRequest):
            app.keys.create(role, name)
    monkeypatch.setattr(keys, "ACTIVE_KEYS_MAX", 1)
    only = app.keys.create("read")
    with pytest.raises(LimitReached):
        app.keys.create("read")
    app.keys.revoke(only.id)
    assert app.keys.create("read").secret != only.secret


def test_a_key_limited_to_a_set_that_it_cannot_use_is_warned_of_until_that_is_mended(app):
    app.code_sets.create("cards", source="partner")
    app.code_sets.create("old", expires="2027-03-01")
    app.code_sets.create("gone")
    app.code_sets.void("gone")
    assert app.keys.create("issue", "", ["cards"]).warnings == ()
    key = app.keys.create("redeem", "", ["typo", "cards", "old", "gone"])
    causes = ['"typo", which does not exist', "partner's", "has expired", "was voided"]
    assert all(cause in warning for cause, warning in zip(causes, key.warnings, strict=True))

    def listed():
        return {each.id: each.warnings for each in app.keys.list()}[key.id]

    assert listed() == key.warnings
    app.code_sets.create("typo")
    assert listed() == key.warnings[1:]
    app.keys.revoke(key.id)
    assert listed() == ()


def test_a_key_for_a_set_in_a_campaign_database_is_not_warned_of_even_when_that_is_away(sqlite_url, tmp_path):
    with Fairdraw(sqlite_url, settings=Settings(databases=f"giant=sqlite:///{tmp_path / 'giant.db'}")) as app:
        apply(app, database="giant", code_sets=[{"id": "far"}])
        assert app.keys.create("issue", "", ["far"]).warnings == ()
    with Fairdraw(sqlite_url) as app:
        [warning] = app.keys.create("issue", "", ["far", "typo"]).warnings
        assert "typo" in warning
