import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from playwright.sync_api import expect

from fairdraw.access.sessions import FAILURES_MAX
from fairdraw.web.site import build_site
from tests.api.shop import Shop, refusal
from tests.support.daemon import wait_until
from tests.web.browsing import assert_sound
from tests.web.signing_in import is_signed_in, sign_in

GUARDED = sorted(
    (method, re.sub(r"\{\w+:\w+\}", "x", route.path))
    for route in build_site(demo=True).router.routes
    for method in route.methods - {"OPTIONS"}
    if not route.path.startswith(("/static/", "/play/", "/proof/", "/console/login", "/console/join"))
)


@pytest.mark.parametrize("path", ["/console", "/redeem", "/console/login"])
def test_stranger_gets_the_login_form(shop, path):
    answer = shop.server.client().get(path)

    assert answer.status_code == 200 and 'name="key"' in answer.text
    assert answer.headers["cache-control"] == "no-store"
    assert "frame-ancestors 'none'" in answer.headers["content-security-policy"]


def test_every_post_needs_its_own_sessions_csrf_token(shop):
    client, other = (sign_in(shop.server, shop.secrets["admin"]) for _ in range(2))

    for path in (path for method, path in GUARDED if method != "GET"):
        for sent in ({}, {"data": {"csrf": other.csrf}}, {"headers": {"X-CSRF-Token": other.csrf}}):
            answer = client.post(path, **sent)
            assert answer.status_code == 403 and "out of date" in answer.text, path


def test_session_opens_no_api_route_and_api_errors_stay_problem_documents(shop):
    client = sign_in(shop.server, shop.secrets["admin"])

    assert refusal(client.get("/v1/campaigns")) == (401, "unauthenticated")
    assert refusal(client.get("/nowhere")) == (404, "not_found")
    assert refusal(shop.admin.get("/v1/campaigns/none")) == (404, "not_found")


@pytest.mark.parametrize("headers", [{}, {"X-Forwarded-Proto": "https"}, {"Origin": "https://shop.example"}])
def test_cookie_is_hidden_from_scripts_and_secure_over_https(shop, headers):
    answer = shop.server.client().post("/console/login", data={"key": shop.secrets["read"]}, headers=headers)

    flags = answer.headers["set-cookie"].lower().split("; ")
    assert {"httponly", "samesite=lax", "max-age=43200"} <= set(flags)
    assert ("secure" in flags) == bool(headers)


def test_login_leads_only_to_its_own_pages(shop):
    def target(wanted):
        form = {"key": shop.secrets["admin"], "next": wanted}
        return shop.server.client().post("/console/login", data=form).headers["location"]

    for own in ("/console/keys", "/console/campaigns/a/wins?status=pending"):
        assert target(own) == own
    for wanted in ("//a.example", "https://a.example", "/\\a.example", "/console/..//a.example", "/redeem\n"):
        assert target(wanted) == "/console"


def test_programs_keys_and_other_sites_cannot_sign_in(shop):
    post = partial(shop.server.client().post, "/console/login")

    for answer in (
        post(data={"key": shop.secrets["draw"]}),
        post(data={"key": shop.secrets["admin"]}, headers={"Sec-Fetch-Site": "cross-site"}),
    ):
        assert answer.status_code == 403 and "set-cookie" not in answer.headers


def test_sessions_end_with_logout_or_their_key_and_guesses_are_throttled(database_url, serve):
    with Shop(database_url) as shop:
        server, key = serve(database_url), shop.keys.create("admin")
        leaving, staying = sign_in(server, key.secret), sign_in(server, key.secret)
        copy = server.client()
        copy.cookies.update(leaving.cookies)
        assert is_signed_in(copy)

        leaving.post("/console/logout", data={"csrf": leaving.csrf})
        assert not is_signed_in(copy) and is_signed_in(staying)

        for path in (path for method, path in GUARDED if method == "POST" and "logout" not in path):
            fields = ("id", "code", "user_id", "kind", "value", "reason", "role", "name", "count")
            form = dict.fromkeys(fields, "a\0b") | {"csrf": staying.csrf}
            assert staying.post(path, data=form).status_code < 500, path

        shop.keys.revoke(key.id)
        wait_until(lambda: not is_signed_in(staying), "the session's end")

        def attempt(secret):
            return copy.post("/console/login", data={"key": secret}).status_code

        with ThreadPoolExecutor(8) as threads:
            statuses = sorted(threads.map(attempt, [key.secret] * (FAILURES_MAX + 5)))
        assert statuses == [401] * FAILURES_MAX + [429] * 5
        assert attempt(shop.secrets["admin"]) == 429
        assert key.secret not in server.log()


def test_person_signs_in_after_a_wrong_key_and_out_again(visit, shop):
    page = visit("/console/keys", phone=True)
    page.get_by_label("API key").press_sequentially("wrong\n")
    expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
    assert_sound(page)

    page.get_by_label("API key").fill(shop.secrets["admin"])
    page.keyboard.press("Enter")
    expect(page).to_have_url("/console/keys")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("API key")).to_be_visible()


def test_link_with_a_key_signs_in_and_leaves_the_address_bar(visit, shop):
    page = visit("/console/login")

    # Signed out; signed in with a key that the page refuses; signed in, and already on the page.
    for path, role in (("/console/guards", "read"), ("/redeem", "redeem"), ("/redeem", "admin")):
        page.goto(f"{path}#key={shop.secrets[role]}", wait_until="commit")
        expect(page.get_by_role("link", name=f"{role} key")).to_be_visible()
        expect(page).to_have_url(path)
