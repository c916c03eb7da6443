from fairdraw.access.actions import Caller
from fairdraw.access.names import names_of


def test_actions_name_a_key_after_its_revocation(app):
    key = app.keys.create("admin", "Head office")
    unnamed = app.keys.create("read", caller=Caller(key.id))
    app.keys.revoke(key.id)

    assert [(each.key_name, each.operation, each.target_name) for each in app.actions().actions] == [
        ("Command line or library", "key.revoke", "Head office"),
        ("Head office", "key.create", f"read key {unnamed.id}"),
        ("Command line or library", "key.create", "Head office"),
    ]


def test_target_that_only_looks_like_an_id_gets_no_name(app):
    app.code_sets.create("server")

    [action] = app.actions().actions
    assert (action.target, action.target_name) == ("server", None)


def test_history_of_a_code_names_who_took_each_step(app):
    key = app.keys.create("admin", "Help desk")
    app.code_sets.create("vouchers")
    [code] = app.codes.issue("vouchers")
    app.codes.void(code, caller=Caller(key.id))
    app.keys.revoke(key.id)

    events = app.codes.history(code).events
    assert [each.key_name for each in events] == ["Command line or library", "Help desk"]


def test_unknown_ids_are_left_out_however_many_there_are(app):
    key = app.keys.create("redeem", "Till 4")
    ids = [None, "token", key.id, *(f"a{n}" for n in range(2_500))]

    assert app.storage.read(lambda tx: names_of(tx, ids)) == {"token": "Player", key.id: "Till 4"}
