import base64
import json
import re
from urllib.parse import unquote

import pytest
from playwright.sync_api import expect

from fairdraw.codes.images import draw_image
from fairdraw.rules.file import parse_rules
from fairdraw.rules.play_texts import TEXTS
from tests.api.shop import as_player, new_id
from tests.support.cards import import_cards
from tests.support.daemon import wait_until
from tests.support.server import Server
from tests.web.browsing import AWKWARD, assert_sound

UNGUARDED = {"bots": "off", "requests_per_ip": 0, "requests_per_user": 0}
DRAWS = "**/draws"
UNDER_POINTER = """() => {
    scrollTo(0, 0);
    const pointer = document.getElementById("pointer").getBoundingClientRect();
    const slice = document.elementFromPoint(pointer.x + pointer.width / 2, pointer.bottom + 2).closest("g");
    return {prize: slice.dataset.prize, text: slice.textContent};
}"""
DENY_STORAGE = """for (const name of ["localStorage", "sessionStorage"])
    Object.defineProperty(window, name, {get() { throw new DOMException("denied", "SecurityError"); }});"""


def apply(shop, campaign=None, **rules):
    campaign = campaign or new_id()
    usual = {
        "id": campaign,
        "guards": UNGUARDED,
        "code_sets": [{"id": campaign}],
        "prizes": [{"id": "voucher", "name": "10 off", "odds": "100%", "code_set": campaign}],
    }
    shop.campaigns.apply(parse_rules(usual | rules))
    return campaign


def token(campaign, player="alice", **claims):
    return as_player(campaign, player, **claims)["Authorization"].removeprefix("Bearer ")


def link(campaign, player="alice", **claims):
    return f"/play/{campaign}#token={token(campaign, player, **claims)}"


def says(page, kind):
    expect(page.locator("#message")).to_have_attribute("data-kind", kind)


def press(page):
    page.locator("#spin").press("Enter")


@pytest.fixture
def page(visit):
    return visit("/healthz", phone=True, reduced_motion="reduce")


def test_the_pointer_ends_on_the_servers_result_though_the_rules_changed(shop, page):
    def prizes(winner):
        return [{"id": name, "odds": "100%" if name == winner else "0%"} for name in ("mug", "pen")]

    campaign = apply(shop, prizes=prizes("mug"))
    page.goto(link(campaign))
    for prize in ("pen", "", "mug"):
        apply(shop, campaign, prizes=prizes(prize))
        page.evaluate("document.getElementById('spin').click()")
        page.wait_for_selector(f"#message[data-kind={'won' if prize else 'lost'}]")
        assert page.evaluate(UNDER_POINTER) == {"prize": prize, "text": prize or "No prize"}


def test_a_moving_wheel_survives_a_double_tap_and_a_reload_and_shows_a_new_prize(shop, visit):
    campaign = apply(shop, limits={"draws_per_user": 1})
    page = visit(link(campaign), phone=True)
    expect(page.locator("#chances")).to_have_text("Chances left: 1")
    assert "token" not in page.url
    apply(shop, campaign, limits={"draws_per_user": 1}, prizes=[{"id": "bike", "odds": "100%"}])
    with page.expect_response(DRAWS):
        page.locator("#spin").dblclick()
    expect(page.locator("#wheel g[data-prize=bike]").first).to_be_attached()
    page.reload()
    says(page, "won")
    assert page.evaluate(UNDER_POINTER)["prize"] == "bike"
    expect(page.locator("#spin")).to_be_disabled()
    assert shop.player(campaign, "alice").draws_made == 1
    assert page.context.cookies() == []


@pytest.mark.parametrize("storage", ["allowed", "denied"])
def test_a_lost_answer_spends_one_chance_and_belongs_to_its_player(shop, page, storage):
    def lose(route):
        route.fetch()
        route.abort()

    if storage == "denied":
        page.add_init_script(DENY_STORAGE)
    campaign = apply(shop)
    page.goto(link(campaign))
    page.route(DRAWS, lose)
    with page.expect_event("requestfailed"):
        page.evaluate("for (const _ of [1, 2]) document.getElementById('spin').click()")
    page.reload()
    page.unroute_all(behavior="wait")
    says(page, "won")
    assert shop.player(campaign, "alice").draws_made == 1
    page.goto(link(campaign, "bob"))
    says(page, "ready")
    expect(page.locator("#wins li")).to_have_count(0)


def test_a_busy_server_and_no_network_are_retried_with_one_key(shop, page):
    campaign = apply(shop)
    page.goto(link(campaign))
    keys = set()
    page.on("request", lambda sent: sent.method == "POST" and keys.add(sent.headers["idempotency-key"]))
    for status, body in ((503, {"reason": "busy"}), (429, {}), (200, {"outcome": "not_drawn"})):
        answer = {"status": status, "json": body, "headers": {"retry-after": "60"}}
        page.route(DRAWS, lambda route, _, answer=answer: route.fulfill(**answer), times=1)
        press(page)
        says(page, "busy")
    page.context.set_offline(True)
    press(page)
    says(page, "offline")
    page.context.set_offline(False)
    says(page, "won")
    assert len(keys) == 1


def requests_of(page):
    """The last part of each path that the page asks for from now on."""
    asked = []
    page.on("request", lambda sent: asked.append(re.split("[?.]", sent.url.rpartition("/")[2])[0]))
    return asked


def test_a_visit_with_one_spin_takes_one_read_and_one_draw(shop, page):
    campaign = apply(shop, limits={"draws_per_user": 1})
    page.clock.install()
    asked = requests_of(page)

    page.goto(link(campaign))
    expect(page.locator("#chances")).to_have_text("Chances left: 1")
    press(page)
    expect(page.locator("#wins code")).to_have_count(1)
    page.clock.run_for(120_000)
    page.evaluate("fetch('/healthz').then(() => {})")  # whatever else was asked for has been seen by now

    assert sorted(asked) == sorted([campaign, "wheel", "me", "draws", "healthz"])
    expect(page.locator("body")).to_have_css(
        "background-color", "rgb(43, 22, 85)"
    )  # the policy let its style in


@pytest.mark.parametrize("plays_on_by", ["spinning", "staying"])
def test_one_who_plays_on_learns_of_a_sell_out(shop, page, plays_on_by):
    campaign = apply(shop, prizes=[{"id": "bike", "odds": "100%", "stock": 1}])
    page.clock.install()
    page.goto(link(campaign))
    expect(page.locator("#mine")).to_be_visible()
    press(page)
    says(page, "won")
    wait_until(lambda: '"sold_out":true' in shop.admin.get(f"/v1/campaigns/{campaign}/public").text, "it", 5)
    asked = requests_of(page)

    if plays_on_by == "spinning":
        press(page)
    else:
        page.clock.run_for(30_000)

    expect(page.locator("#odds")).to_contain_text(TEXTS["en"]["sold_out"])
    assert asked == (["draws", "public"] if plays_on_by == "spinning" else ["public", "me"])


def test_a_spin_shows_what_the_player_won_elsewhere_meanwhile(shop, page):
    campaign = apply(shop)
    page.goto(link(campaign))
    expect(page.locator("#mine")).to_be_visible()
    shop.draw(campaign, "alice")

    press(page)

    expect(page.locator("#wins code")).to_have_count(2)


def test_each_obstacle_has_its_message(shop, page):
    paused, blocked, full = apply(shop), apply(shop), apply(shop, limits={"draws": 0})
    shop.campaigns.pause(paused)
    shop.admin.post("/v1/blocks", json={"kind": "account", "value": "wheel-cheat"}).raise_for_status()
    cheat = as_player(blocked, "wheel-cheat")
    wait_until(
        lambda: shop.admin.get(f"/v1/campaigns/{blocked}/me", headers=cheat).json().get("blocked"), "it", 5
    )
    hour = (shop.draw(blocked, "clock").at.hour + 12) % 24
    for kind, path in {
        "not_started": link(apply(shop, starts="2999-01-01")),
        "outside_hours": link(apply(shop, hours=f"{hour:02}:00-{hour:02}:30")),
        "paused": link(paused),
        "no_chances_yet": link(apply(shop, limits={"draws_per_user": 0})),
        "no_token": f"/play/{apply(shop)}",
        "expired": link(apply(shop), exp=1),
        "blocked": link(blocked, "wheel-cheat"),
        "all_drawn": link(full),
        "ended": link(closing := apply(shop)),
    }.items():
        page.goto(path)
        if kind == "ended":
            expect(page.locator("#mine")).to_be_visible()
            shop.campaigns.close(closing)
            press(page)
        expect(page.locator("#message")).to_contain_text(TEXTS["en"][kind].partition("{")[0])
        expect(page.locator("#spin")).to_be_disabled()


def test_wins_show_their_codes_in_chinese_and_awkward_names_stay_text(shop, visit):
    campaign, name = new_id(), "</script>" + AWKWARD[:190]
    prizes = [{"id": "constructor", "name": AWKWARD, "odds": "100%", "code_set": campaign}]
    banner = base64.b64encode(draw_image("1", format="png")).decode()
    play = {"terms": AWKWARD, "background": "#777", "banner": f"data:image/png;base64,{banner}"}
    apply(shop, campaign, name=name, prizes=prizes, play=play | {"texts": {"zh": {"spin": "转！"}}})
    shop.wins.revoke(shop.draw(campaign, "alice").id, "a mistake")
    options = {"reduced_motion": "reduce", "locale": "zh-CN", "permissions": ["clipboard-read"]}
    page = visit(link(campaign), phone=True, **options)
    expect(page.locator("h1")).to_have_text(name)
    expect(page.locator(".revoked")).to_contain_text("已撤销")
    page.get_by_role("button", name="转！").click()
    expect(page.get_by_role("status")).to_have_text(f"恭喜你获得：{AWKWARD}")
    code = shop.player(campaign, "alice").draws[0].code
    expect(page.locator("code")).to_have_text([code])
    page.get_by_role("button", name="复制兑换码").click()
    assert page.evaluate("navigator.clipboard.readText()") == code
    page.get_by_role("button", name="二维码").click()
    expect(page.locator(".qr")).to_be_visible()
    assert unquote(page.locator(".qr").get_attribute("src")).endswith(draw_image(code).decode())
    assert_sound(page)


@pytest.mark.parametrize(
    ("language", "button"), [("en", "Copy PIN"), ("zh", "复制卡密"), ("fr", "Copier le code (PIN)")]
)
def test_a_card_shows_its_pin_to_copy_until_its_win_is_revoked(shop, visit, language, button):
    campaign = new_id()
    play = {"language": language, "texts": {"fr": {"copy": "Copier le code"}}}
    apply(shop, campaign, code_sets=[{"id": campaign, "source": "partner"}], play=play)
    pins = ["0041", AWKWARD, None, "0042"]
    import_cards(shop, campaign, {f"{campaign}-{n}": pin for n, pin in enumerate(pins)})
    earlier = [shop.draw(campaign, "alice") for _ in range(3)]
    shop.wins.revoke(earlier[0].id, "a mistake")
    options = {"reduced_motion": "reduce", "permissions": ["clipboard-read"]}
    page = visit(link(campaign), viewport={"width": 360, "height": 740}, **options)
    expect(page.locator(".pin code")).to_have_text([AWKWARD])

    press(page)

    expect(page.locator(".pin code")).to_have_text(["0042", AWKWARD])
    page.get_by_role("button", name=button).first.click()
    assert page.evaluate("navigator.clipboard.readText()") == "0042"
    if language == "en":
        assert_sound(page)


def test_only_a_listed_origin_may_frame_the_wheel_and_post_it_a_token(shop, page):
    # The same server under another name is another origin.
    parent = shop.server.url.replace("127.0.0.1", "localhost")
    listed, unlisted = apply(shop, origins=[parent]), apply(shop)
    page.goto(f"{parent}/healthz")
    page.evaluate(
        """([server, campaigns, token]) => {
            onmessage = (event) => event.source.postMessage({type: "fairdraw:token", token}, server);
            for (const id of campaigns) {
                const frame = document.createElement("iframe");
                document.body.append(Object.assign(frame, {id, src: `${server}/play/${id}`, height: 700}));
            }
        }""",
        [shop.server.url, [listed], token(listed)],
    )
    frame = page.frame_locator(f"#{listed}")
    says(frame, "ready")
    press(frame)
    says(frame, "won")
    # A message from any window but the parent is ignored.
    forged = json.dumps({"type": "fairdraw:token", "token": token(listed, "bob")})
    page.frames[1].evaluate(f"new Promise(done => {{ onmessage = () => done(); postMessage({forged}) }})")
    says(frame, "won")
    policy = shop.admin.get(f"/play/{unlisted}").headers["content-security-policy"]
    assert policy.endswith("frame-ancestors 'self'")


def test_the_demo_has_a_guest_who_outlives_a_restart_and_only_in_its_own_campaign(shop, page):
    class Demo(Server):
        def command(self):
            return ["demo" if word == "serve" else word for word in super().command()]

    with Demo(shop.url) as demo:
        page.goto(f"{demo.url}/play/demo")
        expect(page.locator("#chances")).to_have_text("Chances left: 10")
        press(page)
        expect(page.locator("#chances")).to_have_text("Chances left: 9")
        demo.restart()
        page.reload()
        new_tab = page.context.new_page()
        new_tab.goto(f"{demo.url}/play/demo")
        for tab in (page, new_tab):
            expect(tab.locator("#chances")).to_have_text("Chances left: 9")
        assert demo.client().post("/play/demo/demo-player?guest=alice").json()["guest"] != "alice"
        for own in (apply(shop), apply(shop, "demo-7")):
            assert demo.client().post(f"/play/{own}/demo-player").status_code == 404
    assert shop.server.client().get("/play/demo").status_code == 200
    assert shop.server.client().post("/play/demo/demo-player").status_code == 404
