from functools import partial

from fairdraw.access import sessions


def open_session(app, key_id):
    return app.storage.write(partial(sessions.open_session, key_id))


def holder(app, token):
    return app.storage.read(partial(sessions.key_id_of, token))


def test_session_ends_after_twelve_hours(app, clock):
    token = open_session(app, "a")
    clock.advance(hours=11, minutes=59)
    assert holder(app, token) == "a"

    clock.advance(minutes=1)
    assert holder(app, token) is None


def test_key_with_too_many_sessions_loses_its_own_oldest(app, clock, monkeypatch):
    monkeypatch.setattr(sessions, "PER_KEY_MAX", 2)
    tokens = []
    for key_id in "baaa":
        tokens.append(open_session(app, key_id))
        clock.advance(seconds=1)

    assert [holder(app, token) for token in tokens] == ["b", None, "a", "a"]
