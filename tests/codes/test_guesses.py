from fairdraw.actions import Caller
from fairdraw.codes.guesses import prune
from tests.codes.till import UNKNOWN, ask, batch, new_code, verdicts
from tests.support.campaigns import sql

TILL = Caller("till")


def test_guesses_sent_at_once_stop_at_the_limit_on_every_server_until_the_window_ends(open_app, clock):
    app, other = open_app(guesses_per_key=5), open_app(guesses_per_key=5)
    real = ask(app, "check", new_code(app), TILL)
    guess = ask(app, "redeem", UNKNOWN, TILL)

    assert verdicts(batch(app, [guess] * 2)) == ["unknown_code"] * 2
    assert verdicts(batch(other, [guess] * 20 + [real])) == ["unknown_code"] * 3 + ["rate_limited"] * 18
    assert verdicts(batch(app, [ask(app, "check", UNKNOWN, Caller("another"))])) == ["unknown_code"]
    clock.advance(seconds=59)
    assert batch(app, [real])[0].facts == {"retry_after": 1}
    clock.advance(seconds=1)
    assert verdicts(batch(app, [guess, real])) == ["unknown_code", "ok"]
    assert verdicts(batch(app, [guess] * 5)) == ["unknown_code"] * 4 + ["rate_limited"]

    clock.advance(minutes=2)
    app.storage.write(prune)
    assert sql(app, "SELECT * FROM guesses") == []


def test_other_refusals_never_lock_out_a_till(open_app):
    app = open_app(guesses_per_key=2)
    code = new_code(app)
    requests = [ask(app, "redeem", code, TILL), ask(app, "redeem", code, TILL, code_set="other")] * 10

    assert set(verdicts(batch(app, requests) + batch(app, requests))) == {
        "ok",
        "already_redeemed",
        "wrong_set",
    }


def test_one_user_is_stopped_alone_and_changing_user_ids_does_not_escape(open_app):
    app = open_app(guesses_per_key=1, guesses_per_user=2)

    def guesses(*users):
        return verdicts(batch(app, [ask(app, "check", UNKNOWN, TILL, user_id=user) for user in users]))

    assert guesses(*"aaab") == ["unknown_code", "unknown_code", "rate_limited", "unknown_code"]
    assert guesses(*"cdefghijk") == ["unknown_code"] * 7 + ["rate_limited"] * 2
