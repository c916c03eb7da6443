"""A page that waits: for a grant, for a known moment, and for a token."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.api.shop import as_player
from tests.web.browsing import Visitor
from tests.web.play.test_play import DRAWS, apply, link, press, says, token
from tests.web.play.test_shared_device import tell, wheel_in

EARNED = {"draws_per_user": 0}
# Counted in the page, so the count is right as soon as its clock has run.
COUNT_READS = """const realFetch = fetch;
window.reads = [];
window.fetch = (path, options) => (reads.push(path.split("?")[0].split("/").at(-1)), realFetch(path, options));"""
# A shop's listener that gives these answers in turn. It is silent for null, and once they are used up.
LISTEN = """(answers) => {
    window.asked = 0;
    onmessage = ({ source }) => {
        const token = answers[asked++];
        if (token) source.postMessage({ type: "fairdraw:token", token }, "*");
    };
}"""


@pytest.fixture(scope="module")
def shared_page(browser, shop):
    visitor = Visitor(browser, shop)
    page = visitor.open("/healthz", reduced_motion="reduce")
    page.clock.install()
    page.add_init_script(COUNT_READS)
    yield page
    visitor.close()


@pytest.fixture
def page(shared_page):
    shared_page.unroute_all(behavior="ignoreErrors")
    shared_page.goto("/healthz")
    return shared_page


def midday_zone():
    """A zone whose midnight is hours away, since that brings a check of its own."""
    return "Etc/GMT-12" if abs(datetime.now(UTC).hour - 12) > 6 else "UTC"


def frame(page, campaign):
    page.evaluate(
        "src => document.body.append(Object.assign(document.createElement('iframe'), {src}))",
        f"/play/{campaign}",
    )
    says(wheel_in(page), "no_token")
    return wheel_in(page)


def signed_in(page, campaign, kind="ready"):
    page.evaluate(LISTEN, [])
    wheel = frame(page, campaign)
    tell(page, type="fairdraw:token", token=token(campaign))
    expect(wheel.locator("#mine")).to_be_visible()
    says(wheel, kind)
    return wheel


def expire_token_for(page, path, campaign):
    """The next such request finds that its token has expired."""
    stale = as_player(campaign, exp=1)
    page.route(
        path,
        lambda route: route.continue_(
            headers=route.request.headers | {"authorization": stale["Authorization"]}
        ),
        times=1,
    )


def test_a_page_with_no_chances_notices_a_grant(shop, page):
    campaign = apply(shop, limits=EARNED)
    page.goto(link(campaign))
    says(page, "no_chances_yet")
    shop.grant(campaign, "alice", "order-1", 2)

    page.clock.run_for(5_000)

    expect(page.locator("#chances")).to_have_text("Chances left: 2")
    expect(page.locator("#spin")).to_be_enabled()


def test_a_wait_takes_twelve_reads_and_begins_again_when_the_player_is_back(shop, page):
    campaign = apply(shop, limits=EARNED, timezone=midday_zone())
    page.goto(link(campaign))
    says(page, "no_chances_yet")
    page.clock.run_for(4 * 3_600_000)
    assert page.evaluate("reads") == ["me"] * 13
    shop.grant(campaign, "alice", "order-1", 1)

    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    says(page, "ready")


def test_the_shop_tells_its_frame_of_a_grant(shop, page):
    campaign = apply(shop, limits={"draws_per_user": 1})
    wheel = signed_in(page, campaign)
    shop.grant(campaign, "alice", "order-1", 2)

    tell(page, type="fairdraw:refresh")

    expect(wheel.locator("#chances")).to_have_text("Chances left: 3")


def test_a_page_looks_once_at_a_known_moment_even_if_the_devices_clock_is_wrong(shop, page):
    now = datetime.now(UTC)
    campaign = apply(
        shop, starts=(now + timedelta(minutes=30)).isoformat(timespec="seconds"), timezone=midday_zone()
    )
    page.clock.set_system_time(now - timedelta(days=3))
    page.goto(link(campaign))
    expect(page.locator("#mine")).to_be_visible()

    page.clock.run_for(28 * 60_000)
    assert page.evaluate("reads") == ["me"]
    page.clock.run_for(3 * 60_000)
    assert page.evaluate("reads")[:3] == ["me", "public", "me"]


def test_a_listener_that_loads_late_is_asked_again_but_not_without_end(shop, page):
    campaign = apply(shop)
    wheel = frame(page, campaign)
    page.clock.run_for(600_000)
    page.evaluate(LISTEN, [None, token(campaign)])
    page.clock.run_for(600_000)
    assert page.evaluate("asked") == 0

    press(wheel)
    page.clock.run_for(2_000)

    says(wheel, "ready")
    assert shop.player(campaign, "alice").draws_made == 0


def test_a_renewal_that_fails_is_asked_for_again_and_the_refused_tap_is_not_drawn(shop, page):
    campaign = apply(shop)
    wheel = signed_in(page, campaign)
    page.evaluate(LISTEN, [])
    expire_token_for(page, DRAWS, campaign)
    press(wheel)
    page.wait_for_function("asked > 0")
    page.clock.run_for(6_000)
    says(wheel, "expired")
    expect(wheel.locator("#spin")).to_have_text("Try again")

    page.evaluate(LISTEN, ["502 Bad Gateway", token(campaign)])
    press(wheel)
    page.wait_for_function("asked > 0")
    page.clock.run_for(2_000)

    expect(wheel.locator("#mine")).to_be_visible()
    says(wheel, "ready")
    assert shop.player(campaign, "alice").draws_made == 0


def test_a_tap_goes_on_if_its_token_is_renewed_at_once(shop, page):
    campaign = apply(shop)
    wheel = signed_in(page, campaign)
    page.evaluate(LISTEN, [token(campaign, jti="renewed")] * 3)
    expire_token_for(page, DRAWS, campaign)

    press(wheel)

    says(wheel, "won")
    assert shop.player(campaign, "alice").draws_made == 1


def test_a_code_that_is_shown_keeps_its_qr_after_the_token_has_expired(shop, page):
    campaign = apply(shop)
    shop.draw(campaign, "alice")
    page.goto(link(campaign))
    expect(page.locator("#wins code")).to_have_count(1)
    page.goto(link(campaign, exp=int(datetime.now(UTC).timestamp()) - 3_600))
    says(page, "expired")

    page.get_by_role("button", name="QR code").click()

    expect(page.locator(".qr")).to_be_visible()
