from hashlib import sha256

import pytest

from fairdraw import keys
from fairdraw.errors import InvalidRequest, LimitReached, NotFound
from tests.support.campaigns import sql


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
