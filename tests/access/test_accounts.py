"""Passwords: what they must be like, signing in with one, and the throttle on guessing."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from fairdraw import Fairdraw
from fairdraw.access import accounts, password_tries, passwords, sessions
from fairdraw.errors import FairdrawError, InvalidRequest, Unauthenticated
from fairdraw.values.addresses import parse_address
from tests.support.staff import PASSWORD, hire, token_of

ANN = "ann@example.com"
NEW_PASSWORD = "coffee, black as night"


@pytest.fixture
def low_limits(monkeypatch):
    monkeypatch.setattr(password_tries, "OWN_MAX", 2)
    monkeypatch.setattr(password_tries, "SHARED_MAX", 3)


def outcome(app, email, password, host=1, mark=""):
    try:
        app.accounts.sign_in(email, password, parse_address(f"192.0.2.{host}"), mark)
    except FairdrawError as error:
        return error.reason
    return "in"


def test_hash_is_salted_argon2id_and_the_decoy_costs_the_same():
    first, second = (passwords.hash_password(PASSWORD) for _ in range(2))
    decoy = passwords.decoy_hash()

    assert first.startswith("$argon2id$") and first != second
    assert passwords.is_password(PASSWORD, first) and not passwords.is_password(PASSWORD, decoy)
    assert decoy.split("$")[:4] == first.split("$")[:4] and len(decoy) == len(first)


def test_password_is_the_same_on_any_keyboard_but_keeps_its_case_and_spaces():
    stored = passwords.hash_password("caf\xe9 au lait 2027")

    assert passwords.is_password("cafe\u0301 au lait \uff12\uff10\uff12\uff17", stored)
    assert not passwords.is_password("Caf\xe9 au lait 2027", stored)
    assert not passwords.is_password("caf\xe9 au lait 2027 ", stored)


def test_bad_name_or_password_leaves_the_link_unspent(app):
    token = token_of(app.staff.invite(ANN, "read").link)
    bad = [("password", "Ann", each) for each in ("eleven char", "abcde" * 52, "ab" * 10, "Ann@example.com")]
    bad += [("name", each, PASSWORD) for each in ("", " ", "\u200d", "A\0", "\u202eAnn", "A" * 101)]

    for field, name, password in bad:
        with pytest.raises(InvalidRequest) as refusal:
            app.accounts.join(token, name, password)
        assert refusal.value.facts["field"] == field

    assert app.accounts.join(token, "علی\u200cرضا", "twelve chars")


def test_stranger_cannot_tell_which_emails_exist(app, low_limits, monkeypatch):
    hire(app)
    hire(app, "gone@example.com")
    app.staff.disable("gone@example.com")
    app.staff.invite("new@example.com", "read")
    hashed = []
    monkeypatch.setattr(
        accounts, "is_password", lambda *pair: hashed.append(1) or passwords.is_password(*pair)
    )

    def seen_for(host, name):
        hashed.clear()
        answers = []
        for _ in range(3):
            with pytest.raises(FairdrawError) as refusal:
                app.accounts.sign_in(
                    f"{name}@example.com", "a wrong password", parse_address(f"192.0.2.{host}")
                )
            answers.append((refusal.value.status, str(refusal.value)))
        return tuple(answers), len(hashed)

    [(answers, hashes)] = {seen_for(*each) for each in enumerate(["ann", "gone", "new", "nobody"])}
    assert [status for status, _ in answers] == [401, 401, 429] and hashes == 2


def test_guesses_sent_at_once_to_two_servers_share_one_count(app, database_url, clock, low_limits):
    hire(app)

    with Fairdraw(database_url, clock=clock) as other, ThreadPoolExecutor(6) as threads:
        outcomes = threads.map(lambda server: outcome(server, ANN, "a guess"), [app, other] * 3)
        assert sorted(outcomes) == ["rate_limited"] * 4 + ["unauthenticated"] * 2

    assert outcome(app, ANN, PASSWORD) == "rate_limited"
    assert outcome(app, ANN, PASSWORD, host=2) == "in", "one address must not lock a person out"
    clock.advance(minutes=10)
    assert [outcome(app, " ANN@example.com", PASSWORD) for _ in range(4)] == ["in"] * 4


def test_one_address_cannot_try_many_emails_nor_wait_on_a_clock_that_was_ahead(app, clock, low_limits):
    outcomes = [outcome(app, f"{n}@example.com", "a guess") for n in range(4)]
    assert outcomes == ["unauthenticated"] * 3 + ["rate_limited"]

    clock.advance(days=-365)
    assert outcome(app, ANN, "a guess") == "unauthenticated"


def test_guessers_at_many_addresses_are_stopped_but_not_the_persons_own_browser(app, low_limits):
    own, colleagues = hire(app).browser_mark, hire(app, "bo@example.com").browser_mark

    outcomes = [outcome(app, ANN, "a guess", host) for host in range(4)]

    assert outcomes == ["unauthenticated"] * 3 + ["rate_limited"]
    assert outcome(app, ANN, PASSWORD, 9, colleagues) == "rate_limited"
    assert outcome(app, ANN, PASSWORD, 9, own) == "in"
    assert [outcome(app, ANN, "a guess", 9, own) for _ in range(3)][-1] == "rate_limited"
    assert app.accounts.join(token_of(app.staff.reset(ANN).link), "Ann", PASSWORD)


def test_person_who_is_reset_while_their_password_is_checked_gets_no_session(app, monkeypatch):
    hire(app)

    def check_slowly(*pair):
        app.staff.reset(ANN)
        return passwords.is_password(*pair)

    monkeypatch.setattr(accounts, "is_password", check_slowly)
    with pytest.raises(Unauthenticated):
        app.accounts.sign_in(ANN, PASSWORD, None)


def test_changing_a_password_needs_the_old_one_and_ends_the_other_sessions(app, low_limits):
    here, elsewhere = hire(app), app.accounts.sign_in(ANN, PASSWORD, None)
    change = partial(app.accounts.change_password, here.principal.key_id, session_token=here.token)
    with pytest.raises(InvalidRequest, match="not your current password"):
        change("a guess", NEW_PASSWORD)

    change(PASSWORD, NEW_PASSWORD)

    holders = [app.storage.read(partial(sessions.key_id_of, each.token)) for each in (here, elsewhere)]
    assert holders == [here.principal.key_id, None]
    assert [outcome(app, ANN, each) for each in (PASSWORD, NEW_PASSWORD)] == ["unauthenticated", "in"]
    for refusal in ("not your current password", "too many wrong passwords"):
        with pytest.raises(FairdrawError, match=refusal):
            change("a guess", PASSWORD)
