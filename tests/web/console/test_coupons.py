"""A marketer sets up a coupon, and support looks after its uses."""

import html
import re

import pytest
from playwright.sync_api import expect

from fairdraw.codes.support import USES_PAGE
from tests.api.shop import new_id
from tests.web.browsing import AWKWARD, assert_sound_at_both_widths
from tests.web.console.test_editor import fault_at, press
from tests.web.signing_in import sign_in

ON_POSTGRESQL = True


@pytest.fixture
def admin(shop):
    return sign_in(shop.server, shop.secrets["admin"])


def post(client, path, **form):
    return client.post(f"/console/{path}", data={"csrf": client.csrf, **form})


def fill(form, values):
    for label, value in values.items():
        form.get_by_label(re.compile(rf"^\s*{label}")).fill(value)


def links_in(answer):
    return [html.unescape(link) for link in re.findall(r'href="(/console/codes/[^"#]+)', answer.text)]


def test_a_marketer_mends_faults_at_their_fields_and_creates_a_coupon(visit, shop):
    page, set_id = visit("/console/code-sets", "admin", phone=True), new_id()
    form = page.locator("#new")
    fill(form, {"Id": f" {set_id}\u200b", "Length": "10", "Prefix": "77", "Uses of each code": "5"})
    fill(form, {"Uses per customer": "1", "Days from issue": "0", "Amount off": "4,99"})
    fill(form, {"Minimum spend": "20", "Metadata": AWKWARD.replace("=", "")})
    form.get_by_label("Made of").select_option("alphanumeric")
    form.get_by_label("Only the customer").check()
    press(page, "Create set")

    expect(fault_at(page, "valid_days")).to_contain_text("or leave it empty")
    expect(fault_at(page, "valid_days")).to_be_in_viewport()
    expect(fault_at(page, "worth.currency")).to_contain_text("an amount off needs one")
    expect(fault_at(page, "metadata")).to_contain_text("line 1 needs a name")
    assert_sound_at_both_widths(page)
    fill(form, {"Days from issue": "14", "Currency": "eur", "Metadata": f"points: 200\nnote: {AWKWARD}"})
    press(page, "Create set")

    assert shop.code_sets.get(set_id).metadata == {"note": AWKWARD, "points": 200}
    expect(page.locator("#settings dd")).to_contain_text(
        [
            "77 and then 10 letters and digits",
            "5 uses each, 1 per customer, by its owner only, for 14 days from its issue",
            "4.99 EUR off, on orders from 20.00 EUR",
            AWKWARD,
        ]
    )
    expect(page.locator("#generate")).to_have_count(0)

    page.click("#issue summary")
    fill(page.locator("#issue"), {"Reference": " sale-1 ", "Metadata": "seat: 12A"})
    press(page, "Issue one code")
    expect(fault_at(page, "user_id")).to_contain_text("only its owner")
    assert_sound_at_both_widths(page)
    fill(page.locator("#issue"), {"Customer": AWKWARD})
    press(page, "Issue one code")

    code = page.locator("h1").inner_text()
    expect(page.locator(".facts dd")).to_contain_text(["4.99 EUR off", AWKWARD, "sale-1", "seat: 12A"])
    assert shop.codes.check(code).issue_reference == "sale-1"
    assert code not in page.url
    page.reload()
    assert shop.code_sets.get(set_id).counts["issued"] == 1


def test_support_finds_an_order_and_undoes_its_uses(visit, shop):
    set_id = shop.code_sets.create(new_id(), uses=3, worth={"percent": "10", "currency": "EUR"}).id
    [code], reference = shop.codes.issue(set_id), f"{set_id}&#{AWKWARD}"
    shop.codes.confirm(shop.codes.hold(code, reference=reference, order_total="59.90").id)
    shop.codes.hold(code, reference=reference, user_id=AWKWARD)
    page = visit("/console/code-sets", "admin")
    page.get_by_label("An order's reference").fill(f" {reference} ")
    press(page, "Find uses")
    expect(page.locator("tbody tr")).to_contain_text(["5.99 EUR", "held"])
    assert_sound_at_both_widths(page)

    page.get_by_role("link", name=code).first.click()
    expect(page.locator("tr:target")).to_contain_text(re.compile(r"59.90 EUR\s+5.99 EUR"))
    expect(page.locator("tbody summary")).to_have_text(["Roll back…", "Release…"])
    page.get_by_text("Roll back…").click()
    assert_sound_at_both_widths(page)
    assert shop.codes.check(code).uses_left == 2
    press(page, "Roll this use back")
    page.get_by_text("Release…").click()
    press(page, "Release this hold")

    expect(page.get_by_role("status")).to_have_text("The hold was released.")
    expect(page.locator("tbody summary")).to_have_count(0)
    key_id = shop.secrets["admin"].split("_")[1]
    undone = [(each.event, each.key_id) for each in shop.codes.history(code).events[-2:]]
    assert undone == [("rolled_back", key_id), ("released", key_id)]


def test_a_new_worth_or_metadata_leaves_the_other_and_issued_codes_alone(admin, shop):
    set_id = shop.code_sets.create(new_id(), worth={"percent": "10"}, metadata={"points": 1}).id
    [early], home = shop.codes.issue(set_id), f"code-sets/{set_id}"

    refused = post(admin, f"{home}/worth", **{"worth.percent": "101"})
    assert refused.status_code == 400 and "is over 100" in refused.text and 'value="101"' in refused.text
    changed, again = (post(admin, f"{home}/worth", **{"worth.percent": "12,5 %"}) for _ in range(2))
    assert "already issued keep theirs" in admin.get(changed.headers["location"]).text
    assert "nothing was changed" in admin.get(again.headers["location"]).text
    assert shop.code_sets.get(set_id).metadata == {"points": 1}
    post(admin, f"{home}/metadata", metadata="")

    view, status = shop.code_sets.get(set_id), shop.codes.check(early)
    assert (str(view.worth), view.metadata) == ("12.5% off", None)
    assert (str(status.worth), status.metadata) == ("10% off", {"points": 1})


def test_an_issue_that_is_sent_twice_issues_one_code(admin, shop):
    set_id = shop.code_sets.create(new_id()).id
    key = re.search(r'"idempotency_key" value="(\w+)"', admin.get(f"/console/code-sets/{set_id}").text)[1]

    first, second, other = (
        post(admin, f"code-sets/{set_id}/issue", idempotency_key=key, user_id=name)
        for name in ("ann", "ann", "bob")
    )

    assert first.headers["location"] == second.headers["location"]
    assert "issued a code already" in other.text
    assert shop.code_sets.get(set_id).counts["issued"] == 1


def test_a_word_is_added_once_and_is_found_again_by_admins_alone(admin, shop):
    set_id = shop.code_sets.create(new_id(), source="imported", alphabet="alphanumeric", uses=100).id
    word, home = f"WELCOME-{set_id}".upper(), f"code-sets/{set_id}"

    first, second, taken = (
        post(admin, f"{home}/add", code=f" {word.lower()} ", idempotency_key=key) for key in "aab"
    )

    assert first.headers["location"] == second.headers["location"]
    assert taken.status_code == 400 and "choose another" in taken.text
    [link] = links_in(admin.get(f"/console/{home}"))
    assert f">{word}</h1>" in admin.get(link).text
    seen = sign_in(shop.server, shop.secrets["read"]).get(f"/console/{home}")
    assert seen.status_code == 200 and word not in seen.text and not links_in(seen)


def test_a_partners_set_ignores_the_fields_that_the_form_hides(admin, shop):
    set_id = new_id()

    post(admin, "code-sets", id=set_id, source="partner", alphabet="digits", uses="3", owner_only="on")

    assert shop.code_sets.get(set_id).source == "partner"


@pytest.mark.parametrize(
    ("settings", "offered"),
    [
        ({}, {"issue", "generate"}),
        ({"owner_only": True}, {"issue"}),
        ({"expires": "2020-01-01"}, set()),
        ({"source": "partner"}, set()),
        ({"source": "imported"}, {"add"}),
        ({"source": "imported", "expires": "2020-01-01"}, set()),
    ],
)
def test_a_sets_page_offers_no_way_to_codes_that_the_set_refuses(admin, shop, settings, offered):
    page = admin.get(f"/console/code-sets/{shop.code_sets.create(new_id(), **settings).id}").text

    assert set(re.findall(r'action="[^"]+/(issue|generate|add|activate)"', page)) == offered


def test_a_codes_link_serves_one_code_in_one_session(admin, shop):
    set_id = shop.code_sets.create(new_id()).id
    link = post(admin, f"code-sets/{set_id}/issue").headers["location"]
    shop.codes.issue(set_id)
    next_row = re.sub(r"1-", "2-", link)

    assert admin.get(link).status_code == 200
    assert sign_in(shop.server, shop.secrets["admin"]).get(link).status_code == 404
    for other in (next_row, link.replace("1-", "9-"), f"/console/codes/{'f' * 15}-{'0' * 32}"):
        assert admin.get(other).status_code == 404


def test_an_old_use_of_a_busy_code_is_reached_from_its_reference(admin, shop):
    set_id = shop.code_sets.create(new_id(), uses=1000).id
    [code] = shop.codes.issue(set_id)
    first, *_ = (shop.codes.redeem(code, reference=set_id) for _ in range(USES_PAGE + 1))

    found = admin.get(post(admin, "code-uses", reference=set_id).headers["location"])
    later = html.unescape(re.search(r'href="([^"]+)" rel="next"', found.text)[1])

    assert set_id not in f"{found.url} {later}"
    assert f"{first.id}/rollback" in admin.get(links_in(found)[0]).text
    assert links_in(admin.get(f"/console/code-uses{later}"))[0].endswith("use=101")


def test_a_voided_word_is_reused_from_the_form_and_over_http(admin, shop):
    set_id = shop.code_sets.create(new_id(), source="imported", alphabet="alphanumeric").id
    word = shop.codes.void(shop.codes.add(set_id, f"AGAIN{new_id()}").code).code

    assert "add it with reuse" in post(admin, f"code-sets/{set_id}/add", code=word).text
    post(admin, f"code-sets/{set_id}/add", code=word, reuse="on")
    assert shop.codes.check(word).redeemable
    shop.codes.void(word)
    assert shop.admin.post(f"/v1/code-sets/{set_id}/codes", json={"code": word, "reuse": True}).json()[
        "redeemable"
    ]
    pages = [admin.get(link).text for link in links_in(admin.get(f"/console/code-sets/{set_id}"))]
    assert ['name="void"' in page for page in pages] == [True, False, False]


def test_support_finds_an_orders_tickets_by_its_reference(visit, shop):
    order = new_id()
    [ticket] = shop.codes.issue(
        shop.code_sets.create(new_id()).id, reference=order, metadata={"seat": AWKWARD}
    )
    page = visit("/console/code-sets", "admin")
    page.get_by_label("An order's reference").fill(order)
    page.keyboard.press("Enter")

    expect(page.locator("#issued")).to_contain_text("seat")
    assert_sound_at_both_widths(page)
    page.get_by_role("link", name=ticket).click()
    expect(page.get_by_text("Void…")).to_be_visible()
