"""Staff over HTTP and in the browser, and the pages for keys and actions."""

import re
from functools import partial

from playwright.sync_api import expect

from fairdraw.access import password_tries
from fairdraw.values.addresses import parse_address
from fairdraw.web.login import BROWSER_COOKIE
from tests.api.shop import Shop, new_id, refusal
from tests.support.staff import PASSWORD, hire, token_of
from tests.web.browsing import AWKWARD, assert_sound_at_both_widths
from tests.web.signing_in import is_signed_in, sign_in, sign_in_as_new

ON_POSTGRESQL = True

AS_SCRIPT = {"Accept": "application/json"}


def press(page, name):
    """By keyboard, which the shield against double clicks does not delay."""
    page.locator("a, button, summary").get_by_text(name, exact=True).press("Enter")


def test_person_goes_from_the_apis_invitation_to_being_disabled_on_every_server(database_url, serve):
    with Shop(database_url) as shop:
        first, second = serve(database_url), serve(database_url)
        admin, ann = first.client(shop.secrets["admin"]), second.client()
        invitation = admin.post("/v1/staff", json={"email": "ann@example.com", "role": "read"}).json()
        token, address = token_of(invitation["link"]), f"/v1/staff/{invitation['id']}"

        assert ann.get(invitation["link"]).status_code == 200
        form = {"token": token, "name": "Ann Lee", "password": PASSWORD}
        assert (
            ann.post("/console/join", data=form, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
        )
        assert ann.post("/console/join", data=form).status_code == 303
        assert "Ann Lee" in ann.get("/console/actions").text
        assert ann.get("/redeem").status_code == 403

        admin.put(address, json={"role": "redeem"}).raise_for_status()
        form = {"email": "ann@example.com", "password": PASSWORD, "next": "/console/keys"}
        entered = ann.post("/console/login", data=form, headers=AS_SCRIPT).json()
        assert (entered["id"], entered["next"]) == (invitation["id"], "/redeem")
        code = shop.draw(shop.new_campaign(), "bo").code
        till = {"X-CSRF-Token": entered["csrf"], "Idempotency-Key": "one"}
        assert (
            len({ann.post("/redeem/redeem", json={"code": code}, headers=till).json()["id"] for _ in "12"})
            == 1
        )

        assert admin.post(f"{address}/disable").json()["state"] == "disabled"
        assert not is_signed_in(ann)
        assert refusal(ann.post("/console/login", data=form, headers=AS_SCRIPT)) == (401, "unauthenticated")
        history = admin.post("/v1/codes/history", json={"code": code}).json()
        assert history["events"][-1]["key_name"] == "Ann Lee"
        [listed] = admin.get("/v1/staff").json()["staff"]
        assert "link" not in listed and admin.post(f"{address}/reset").json()["state"] == "invited"
        assert not re.search(f"{token}|{PASSWORD}|ann@", first.log() + second.log())


def test_form_without_a_script_keeps_the_email_and_a_marked_browser_outlasts_guessers(shop):
    email, client = f"{new_id()}@example.com", shop.server.client()
    hire(shop, email)

    wrong = client.post("/console/login", data={"email": email, "password": "not the password"})
    assert (
        wrong.status_code == 401 and f'value="{email}"' in wrong.text and "not the password" not in wrong.text
    )

    right = client.post("/console/login", data={"email": email, "password": PASSWORD})
    [mark] = [
        each.lower() for each in right.headers.get_list("set-cookie") if each.startswith(BROWSER_COOKIE)
    ]
    assert {"httponly", "samesite=strict", "path=/console/login"} <= set(mark.split("; "))

    for host in range(password_tries.SHARED_MAX - 1):
        limits = password_tries.for_stranger(email, parse_address(f"192.0.2.{host}"))
        shop.storage.write(partial(password_tries.count_try, limits))
    form = {"email": email, "password": PASSWORD}
    assert shop.server.client().post("/console/login", data=form).status_code == 429
    assert client.post("/console/login", data=form).status_code == 303


def test_next_person_at_a_shared_computer_lands_on_a_page_of_their_own(shop):
    def landing(role, wanted):
        form = {"key": shop.keys.create(role).secret, "next": wanted}
        return shop.server.client().post("/console/login", data=form).headers["location"]

    left_at = {}
    for role in ("support", "redeem"):
        client = sign_in(shop.server, shop.keys.create(role).secret)
        left_at[role] = client.post("/console/logout", data={"csrf": client.csrf}).headers["location"]

    assert [landing("marketer", page) for page in left_at.values()] == ["/console", "/console"]
    assert landing("admin", left_at["redeem"]) == "/redeem"


def test_person_is_invited_sets_a_password_works_and_is_disabled(visit, shop):
    email, name, campaign = f"{new_id()}@example.com", AWKWARD[:100], shop.new_campaign()
    admin = visit("/console/staff", "admin")
    admin.get_by_label("Email").fill(email.upper())
    admin.locator("[name=role]").select_option("admin")
    admin.locator("[name=campaigns]").fill(f"{campaign}, typo")
    press(admin, "Make their link")
    expect(admin.locator("[name=campaigns] + .fault")).to_contain_text("cannot be limited")
    admin.locator("[name=role]").select_option("marketer")
    expect(admin.locator("[name=role] + .hint")).to_contain_text("Sees no live code")
    press(admin, "Make their link")
    link = admin.locator("#secret").inner_text()
    expect(admin.locator("dl")).to_contain_text(f"{campaign}, typo no such campaign yet")
    admin.reload()
    expect(admin.locator("#secret")).to_have_text(link)
    assert_sound_at_both_widths(admin)

    ann = visit(link, phone=True)
    addresses = []
    ann.on("request", lambda sent: addresses.append(sent.url + sent.headers.get("referer", "")))
    ann.reload()
    expect(ann.get_by_label("Email")).to_have_value(email)
    ann.get_by_label("Your name").fill(name)
    ann.get_by_label("New password").fill("short")
    press(ann, "Save and sign in")
    expect(ann.get_by_role("alert")).to_contain_text("12 to 256 characters")
    assert_sound_at_both_widths(ann)
    ann.keyboard.type(f"{PASSWORD}\n")
    expect(ann.locator("header .who")).to_have_text(name)
    assert not [each for each in addresses if token_of(link) in each]

    ann.goto(f"/console/campaigns/{campaign}")
    press(ann, "Pause")
    expect(ann.get_by_role("button", name="Resume")).to_be_visible()
    ann.locator("header .who").press("Enter")
    for current, answer in (("a wrong one", "not your current password"), (PASSWORD, "password is changed")):
        ann.get_by_label("Current password").fill(current)
        ann.get_by_label("New password").fill(f"more {PASSWORD}")
        press(ann, "Change the password")
        expect(ann.locator("main")).to_contain_text(answer)
    assert_sound_at_both_widths(ann)
    press(ann, "Sign out")
    ann.get_by_label("Email").fill(email)
    ann.get_by_label("Password").fill(f"more {PASSWORD}")
    press(ann, "Sign in")
    expect(ann.locator("header .who")).to_have_text(name)

    press(admin, "Disable…")
    press(admin, "Disable them now")
    expect(admin.locator("tr:target")).to_contain_text("disabled")
    assert_sound_at_both_widths(admin)
    ann.reload()
    expect(ann.get_by_role("heading")).to_have_text("Sign in")
    ann.goto(link)
    expect(ann.get_by_role("alert")).to_contain_text("This link was used")

    admin.goto("/console/actions")
    expect(admin.locator("tr", has_text="campaign.pause").filter(has_text=campaign)).to_contain_text(name)
    assert_sound_at_both_widths(admin)


def test_keys_form_shows_a_fault_in_place_and_makes_a_limited_key_that_expires(visit, shop):
    holder, campaign, page = new_id(), shop.new_campaign(), visit("/console/keys", "admin")
    page.locator("[name=role]").select_option("fulfil")
    for field, typed in {"name": holder, "campaigns": campaign, "expires": "2020-03-31"}.items():
        page.locator(f"[name={field}]").fill(typed)
    press(page, "Create key")
    expect(page.locator("[name=expires] + .fault")).to_contain_text("in the past")

    page.locator("[name=expires]").fill("2090-03-31")
    press(page, "Create key")

    expect(page.locator("tr", has_text=holder)).to_contain_text(
        re.compile(f"{campaign}.*2090-03-31 24:00", re.S)
    )
    [key] = [each for each in shop.keys.list() if each.name == holder]
    assert (key.role, key.campaigns, key.expires.isoformat()) == (
        "fulfil",
        (campaign,),
        "2090-04-01T00:00:00+00:00",
    )


def test_new_link_from_an_old_page_does_not_enable_someone_who_was_disabled_since(shop):
    person = shop.staff.invite(f"{new_id()}@example.com", "support")
    admin = sign_in_as_new(shop, "admin")
    shop.staff.disable(person.id)
    reset = f"/console/staff/{person.id}/reset"
    assert admin.post(reset, data={"csrf": admin.csrf}).status_code == 400
    assert shop.staff.get(person.id).state == "disabled"
    admin.post(reset, data={"csrf": admin.csrf, "enable": ""})
    assert shop.staff.get(person.id).state == "invited"
