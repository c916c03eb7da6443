"""What an admin does to staff, and what a link is good for."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from fairdraw.access import sessions, staff
from fairdraw.access.actions import Caller
from fairdraw.errors import Forbidden, InvalidRequest, LimitReached, NotFound, Unauthenticated
from tests.support.campaigns import sql
from tests.support.staff import PASSWORD, hire, token_of

ANN = "ann@example.com"


def has_session(app, entry):
    return app.storage.read(partial(sessions.key_id_of, entry.token)) is not None


def assert_dead(app, invitation):
    with pytest.raises(Unauthenticated, match="this link was used or replaced, or has expired"):
        app.accounts.join(token_of(invitation.link), "Ann", PASSWORD)


def assert_no_password(app):
    with pytest.raises(Unauthenticated):
        app.accounts.sign_in(ANN, PASSWORD, None)


def test_link_can_be_looked_at_often_and_used_once(app):
    invitation = app.staff.invite("\u200b Ann@Example.COM\xa0", "marketer", campaigns=["spring"])
    token = token_of(invitation.link)
    assert [app.accounts.invited_by(token).email for _ in range(2)] == [ANN, ANN]
    assert token not in repr(invitation) + str(sql(app, "SELECT * FROM staff"))

    principal = app.accounts.join(token, "  Ann \n Lee ", PASSWORD).principal

    assert (principal.key_id, principal.name, principal.role) == (invitation.id, "Ann Lee", "marketer")
    assert principal.covers("spring") and not principal.covers("autumn")
    assert app.staff.get(" ANN@example.com").state == "active"
    assert PASSWORD not in str(sql(app, "SELECT * FROM staff"))
    assert_dead(app, invitation)


def test_link_lasts_three_days_and_no_longer_if_the_clock_was_ahead(app, clock):
    invitation = app.staff.invite(ANN, "read")
    clock.advance(days=2, hours=23)
    assert app.staff.get(ANN).state == "invited"

    clock.advance(hours=1)
    assert app.staff.get(ANN).state == "link_expired"
    assert_dead(app, invitation)

    clock.advance(days=-365)
    assert_dead(app, invitation)


def test_link_used_twice_at_once_sets_one_password(app):
    token = token_of(app.staff.invite(ANN, "read").link)

    with ThreadPoolExecutor(4) as threads:
        tries = [threads.submit(app.accounts.join, token, "Ann", f"{PASSWORD} {n}") for n in range(4)]

    [winner] = [n for n, each in enumerate(tries) if each.exception() is None]
    assert app.accounts.sign_in(ANN, f"{PASSWORD} {winner}", None)


def test_invitations_of_one_email_at_once_make_one_person_with_one_link(app):
    with ThreadPoolExecutor(4) as threads:
        invitations = list(threads.map(lambda _: app.staff.invite(ANN, "read"), range(4)))
        tries = [threads.submit(app.accounts.invited_by, token_of(each.link)) for each in invitations]

    assert len(app.staff.list()) == 1
    assert sum(each.exception() is None for each in tries) == 1


def test_inviting_again_keeps_the_person_and_ends_their_password_and_sessions(app):
    first = hire(app)
    with pytest.raises(InvalidRequest, match="on the staff already"):
        app.staff.invite(ANN, "admin", only_new=True)
    assert has_session(app, first)

    again = app.staff.invite("ANN@example.com", "fulfil")

    assert (again.id, again.name, again.role) == (first.principal.key_id, "Ann Lee", "fulfil")
    assert not has_session(app, first)
    assert_no_password(app)


def test_disabling_ends_every_way_in_and_enabling_brings_none_of_them_back(app):
    entry, colleague = hire(app), hire(app, "bo@example.com")
    unused = app.staff.invite("cy@example.com", "read")

    for email in (ANN, ANN, "cy@example.com"):
        assert app.staff.disable(email).state == "disabled"
    assert app.staff.principal(entry.principal.key_id) is None and has_session(app, colleague)
    assert_no_password(app)
    assert_dead(app, unused)

    invitation = app.staff.reset(ANN)
    app.staff.reset("cy@example.com")
    assert not has_session(app, entry)
    assert_no_password(app)
    assert_dead(app, unused)
    assert app.accounts.join(token_of(invitation.link), "Ann Lee", PASSWORD).principal == entry.principal


def test_change_of_role_keeps_the_session_and_is_recorded_by_name(app):
    admin = Caller(hire(app, "bo@example.com", "admin", "Bo Berg").principal.key_id)
    entry = hire(app)

    for _ in range(2):
        app.staff.change(ANN, "marketer", campaigns=["spring", "autumn"], caller=admin)
    app.staff.disable(admin.key_id)

    assert has_session(app, entry)
    assert app.staff.principal(entry.principal.key_id).campaigns == ("spring", "autumn")
    [changed] = [each for each in app.actions().actions if each.operation == "staff.change"]
    assert (changed.key_name, changed.target_name) == ("Bo Berg", "Ann Lee")
    assert changed.detail == "from support (all campaigns) to marketer (spring, autumn)"


def test_admin_cannot_lock_themselves_out(app):
    entry = hire(app, role="admin")
    own = Caller(entry.principal.key_id)

    for slip in (
        partial(app.staff.disable, ANN),
        partial(app.staff.reset, ANN),
        partial(app.staff.change, ANN, "read"),
        partial(app.staff.invite, ANN, "admin"),
    ):
        with pytest.raises(Forbidden):
            slip(caller=own)

    assert has_session(app, entry) and app.staff.get(ANN).role == "admin"


def test_bad_invitations_name_their_field_and_store_nothing(app):
    emails = ["", "ann", "a b@example.com", "a@b,c@d", "Ann <a@b>", "a\0@b", "a\ud800@b", "a@" + "b" * 253]
    bad = [("email", each, "read", None) for each in emails]
    bad += [("role", ANN, each, None) for each in ("draw", "issue", "player", "boss")]
    bad += [("campaigns", ANN, "admin", ["spring"]), ("campaigns", ANN, "read", [])]

    for field, email, role, campaigns in bad:
        with pytest.raises(InvalidRequest) as refusal:
            app.staff.invite(email, role, campaigns=campaigns)
        assert refusal.value.facts["field"] == field
    for who in (ANN, "a\0b", ""):
        with pytest.raises(NotFound):
            app.staff.disable(who)

    assert app.staff.list() == app.actions().actions == []


def test_only_those_who_are_not_disabled_count_towards_the_bound(app, monkeypatch):
    monkeypatch.setattr(staff, "STAFF_MAX", 1)
    app.staff.invite(ANN, "read")
    app.staff.reset(ANN)
    with pytest.raises(LimitReached):
        app.staff.invite("bo@example.com", "read")

    app.staff.disable(ANN)
    app.staff.invite("bo@example.com", "read")
    with pytest.raises(LimitReached):
        app.staff.reset(ANN)
