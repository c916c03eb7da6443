"""How the wheel and the grid look and move. One page serves all these tests, which keeps them quick."""

import base64

import pytest
from playwright.sync_api import expect

from fairdraw.rules.file import parse_rules
from fairdraw.web.play.preview import PRETEND_CODE, preview_page
from tests.api.shop import new_id
from tests.support.daemon import wait_until
from tests.web.browsing import AWKWARD, Visitor, assert_sound
from tests.web.play.test_play import apply, link, press, requests_of, says

SMALL_PHONE = {"width": 360, "height": 640}
LAPTOP = {"width": 1280, "height": 800}
LONG_NAMES = [
    *("满500元减100元", "华为Mate60智能手机", "满1000元减250元家电券", "星巴克中杯拿铁兑换券"),
    *("10000积分", "爱奇艺黄金会员年卡", "8.8折全场折扣券", "100万元体验金"),
]
BANNER = base64.b64encode(b'<svg xmlns="http://www.w3.org/2000/svg" width="750" height="240"/>').decode()

SLOTS = """() => [...document.querySelectorAll(".board g")].map((slot) => ({
    prize: slot.dataset.prize,
    text: [...slot.querySelectorAll(".label")].map((line) => line.textContent),
}))"""
# The slot that a player would take for the result: the one under the pointer, or the one that is lit.
RESULT = """() => {
    const pointer = document.getElementById("pointer")?.getBoundingClientRect();
    const prizeOf = (shape) => shape.closest("g").dataset.prize;
    if (pointer) return prizeOf(document.elementFromPoint(pointer.x + pointer.width / 2, pointer.bottom + 2));
    const isLit = (cell) => getComputedStyle(cell).fill === "rgb(255, 197, 61)";
    return [...document.querySelectorAll("#grid rect")].filter(isLit).map(prizeOf).join();
}"""
SPIN_OFTEN = f"""async (times) => {{
    const results = [];
    const message = document.getElementById("message");
    for (let n = 0; n < times; n++) {{
        document.getElementById("spin").click();
        while (message.dataset.kind === "spinning") await new Promise((done) => setTimeout(done));
        results.push(({RESULT})());
    }}
    return results;
}}"""
SMALLEST_TEXT_PX = """() => Math.min(...[...document.querySelectorAll(".board .label")].map((line) => {
    const { a, b } = line.getScreenCTM();
    return Math.hypot(a, b) * line.getAttribute("font-size");
}))"""

games = pytest.mark.parametrize("game", ["wheel", "grid"])


@pytest.fixture(scope="module")
def shared_page(browser, shop):
    visitor = Visitor(browser, shop)
    yield visitor.open("/healthz")
    visitor.close()


@pytest.fixture
def page(shared_page):
    shared_page.set_viewport_size(SMALL_PHONE)
    shared_page.emulate_media(reduced_motion="reduce")
    return shared_page


def preview(page, prizes, **rules):
    """Show rules without storing them. The scripts come from the server."""
    answer = preview_page(parse_rules({"id": "unstored", "prizes": prizes} | rules))
    served = {"body": answer.content, "headers": dict(answer.headers), "content_type": "text/html"}
    page.route("**/preview", lambda route: route.fulfill(**served), times=1)
    page.goto("/preview")
    expect(page.locator("#spin")).to_be_enabled()


def shown(page):
    return {slot["prize"] for slot in page.evaluate(SLOTS)}


@games
def test_it_stops_on_each_result_however_many_prizes_there_are(page, game):
    for count in (1, 2, 7, 8, 9, 12, 100):
        ids = [f"p{n}" for n in range(count)]
        pictures = dict.fromkeys(ids, "🎁") if count % 2 else {}
        preview(
            page, [{"id": each, "odds": "0.5%"} for each in ids], play={"game": game, "pictures": pictures}
        )
        if count < 100:
            assert shown(page) == {*ids, ""}
            assert page.evaluate(SPIN_OFTEN, count + 1) == [*ids, ""]
        else:
            assert page.evaluate(SLOTS)[-2] == {"prize": "+", "text": ["+90"]}
            assert page.evaluate(SPIN_OFTEN, 13) == ids[:13]


def test_there_is_a_slot_for_what_can_come_up_and_for_nothing_else(page):
    mug = {"id": "mug", "odds": "100%"}
    half = mug | {"odds": "1/2"}
    sticker = {"id": "sticker", "consolation": True}
    owed = {"id": "owed", "guaranteed_by": 3}
    thirds = [{"id": name, "odds": "1 in 3"} for name in "abc"]
    for prizes, slots in (
        ([mug], {"mug"}),
        (thirds, {"a", "b", "c"}),
        ([mug, sticker, owed], {"mug"}),
        ([mug, {"id": "phone", "moments": "random", "stock": 1}], {"mug", "phone"}),
        ([half, sticker], {"mug", "sticker"}),
        ([half, owed, {"id": "stopped", "odds": "0%"}], {"mug", "owed", ""}),
    ):
        preview(page, prizes, ends="2999-01-01")
        assert shown(page) == slots


def test_a_players_segment_decides_their_slots(shop, page):
    prizes = [{"id": "gold-bar", "odds_by_segment": {"gold": "100%"}}]
    prizes.append({"id": "pen", "odds": "10%", "odds_by_segment": {"gold": "0%"}})
    for segment, slots in (("gold", {"gold-bar"}), ("plain", {"pen", ""})):
        page.goto(link(apply(shop, prizes=prizes), segment=segment))
        expect(page.locator("#mine")).to_be_visible()
        assert shown(page) == slots


@games
def test_a_sold_out_prize_is_marked_and_leaves_room_for_a_loss(shop, page, game):
    campaign = apply(shop, prizes=[{"id": "bike", "odds": "100%", "stock": 1}], play={"game": game})
    shop.draw(campaign, "bob")
    wait_until(lambda: '"sold_out":true' in shop.admin.get(f"/v1/campaigns/{campaign}/public").text, "it", 5)

    page.goto(link(campaign))

    expect(page.locator(".board [data-prize=bike].out .stamp")).to_have_text(["All gone"])
    expect(page.locator("#odds .aside")).to_have_text(["All gone"])
    assert shown(page) == {"bike", ""}


@games
def test_long_names_wrap_at_a_readable_size_and_a_label_stands_for_a_name(page, game):
    prizes = [{"id": f"p{n}", "name": name, "odds": "1%"} for n, name in enumerate(LONG_NAMES)]
    prizes[3]["label"] = "拿铁"
    preview(page, prizes, play={"game": game, "banner": f"data:image/svg+xml;base64,{BANNER}"})

    texts = {slot["prize"]: "".join(slot["text"]) for slot in page.evaluate(SLOTS)}

    assert [texts[prize["id"]] for prize in prizes] == [each.get("label", each["name"]) for each in prizes]
    assert round(page.evaluate(SMALLEST_TEXT_PX), 1) >= 12
    expect(page.locator("#odds .name")).to_have_text(LONG_NAMES)


def test_a_number_is_never_cut_or_divided_at_any_width(page):
    preview(page, [{"id": "mug", "odds": "1%"}])
    numbers = {
        "满500元减100元": ["500元", "100元"],
        "送100万元体验金": ["100万元"],
        "满五百元减一百": ["五百元", "一百"],
        "Voucher12,500.50€off": ["12,500.50€"],
        "Un bon de 10 000 € offert": ["10 000 €"],
        "$1250 or 12.5%": ["$1250", "12.5%"],
    }
    fit = """(text) => {
        const typesetter = new Typesetter("sans-serif");
        const rows = (width) => [1, 2, 3].map((count) => Array(count).fill(width));
        return [...Array(120).keys()].flatMap(rows).flatMap((widths) => typesetter.balance(text, 12, widths));
    }"""
    for text, wholes in numbers.items():
        lines = set(page.evaluate(fit, text))
        assert text in lines or any(wholes[0] in line for line in lines)
        for line in lines:
            for whole in wholes:
                line = line.replace(whole, "")
            assert not any(letter.isnumeric() for letter in line), (text, line)


@games
def test_the_button_and_then_the_code_are_in_view_under_a_banner(shop, page, game):
    page.context.grant_permissions(["clipboard-read"])
    for size in (SMALL_PHONE, LAPTOP):
        play = {"game": game, "banner": f"data:image/svg+xml;base64,{BANNER}"}
        campaign = apply(shop, name="The members' spring lucky draw", play=play)
        page.set_viewport_size(size)
        page.goto(link(campaign))
        expect(page.locator("#mine")).to_be_visible()
        button = page.locator("#spin")
        expect(button).to_be_in_viewport(ratio=1)
        place = button.bounding_box()

        press(page)

        says(page, "won")
        code = shop.player(campaign, "alice").draws[0].code
        expect(page.locator("#won-code samp")).to_have_text(code)
        expect(page.locator("#won-code")).to_be_in_viewport(ratio=1)
        assert button.bounding_box() == place
    page.locator("#won-code button").click()
    assert page.evaluate("navigator.clipboard.readText()") == code
    page.goto(link(campaign, "bob"))
    says(page, "ready")
    assert code not in page.locator("main").text_content()


@games
def test_a_newcomer_finds_the_field_for_a_packs_code_in_view(shop, page, game):
    packs = new_id()
    play = {"game": game, "banner": f"data:image/svg+xml;base64,{BANNER}"}
    rules = {"code_sets": [{"id": packs}], "exchanges": [{"code_set": packs, "chances": 1}], "play": play}
    page.goto(link(apply(shop, prizes=[{"id": "mug", "odds": "1%"}], limits={"draws_per_user": 0}, **rules)))

    expect(page.locator("#pack-code")).to_be_in_viewport(ratio=1)


def test_odds_are_percentages_in_the_pages_language(page):
    written = ["１２,５ %", "1/8", "1 in 1,000,000", "1/3", "0.0125%"]
    prizes = [{"id": f"p{n}", "odds": odds} for n, odds in enumerate(written)]
    for play, expected in (
        ({"language": "zh"}, ["12.5%", "12.5%", "0.0001%", "≈33.33%", "0.0125%"]),
        (
            {"language": "de", "texts": {"de": {"spin": "Drehen"}}},
            ["12,5 %", "12,5 %", "0,0001 %", "≈33,33 %", "0,0125 %"],
        ),
    ):
        preview(page, prizes, play=play)
        expect(page.locator("#odds .aside")).to_have_text(expected)


def test_the_light_runs_round_the_ring_and_stops_on_the_result(shop, visit):
    prizes = [{"id": name, "odds": "50%"} for name in ("mug", "pen")]
    campaign = apply(shop, prizes=prizes, play={"game": "grid"})
    page = visit("/healthz", phone=True)
    page.clock.install()
    page.goto(link(campaign))
    expect(page.locator("#mine")).to_be_visible()
    page.evaluate("""() => {
        window.lit = [];
        const { light } = Grid.prototype;
        Grid.prototype.light = function (at) { light.call(this, at); if (at >= 0) lit.push(at); };
    }""")

    page.keyboard.press("Tab")
    with page.expect_response("**/draws"):
        page.keyboard.press("Space")
    wait_until(lambda: page.clock.run_for(1_000) or page.locator("#grid.settled").count(), "the light", 20)

    lit = page.evaluate("lit")
    assert len(lit) > 16
    assert lit == [step % 8 for step in range(len(lit))]
    won = shop.player(campaign, "alice").draws[0].prize.id
    assert page.evaluate(SLOTS)[lit[-1]]["prize"] == page.evaluate(RESULT) == won
    expect(page.get_by_role("status")).to_have_text(f"You won: {won}")
    expect(page.locator("#spin")).to_be_focused()


def test_a_grid_keeps_awkward_names_as_text_and_has_a_name_of_its_own(page):
    prizes = [{"id": "constructor", "name": AWKWARD, "odds": "50%", "code_set": "codes"}]
    preview(page, prizes, play={"game": "grid", "background": "#fff3e0"})
    press(page)

    expect(page.locator("#won-code")).to_have_text(PRETEND_CODE)
    expect(page.get_by_role("img", name="Prize grid")).to_be_visible()
    assert_sound(page)


def test_a_grid_with_only_a_drawing_has_a_button_to_enter_and_no_wait(page):
    drawing = {"id": "grand", "opens": "2998-01-01", "closes": "2999-01-01", "prizes": [{"id": "car"}]}
    page.emulate_media(reduced_motion="no-preference")
    preview(page, [], drawings=[drawing], play={"game": "grid"})
    expect(page.locator(".stage")).to_be_hidden()

    page.get_by_role("button", name="Enter the drawing").click()

    says(page, "entered")
    assert page.evaluate(SLOTS) == []


def test_a_preview_makes_no_call_whatever_its_dates(visit):
    page = visit("/healthz", reduced_motion="reduce")
    asked = requests_of(page)
    prizes = [{"id": "bike", "odds": "1%", "claim_fields": ["name"]}]
    preview(page, prizes, starts="2999-01-01", hours="03:00-03:30", limits={"draws_per_user": 1})

    assert page.evaluate(SPIN_OFTEN, 3) == ["bike", "", "bike"]
    assert sorted(asked) == ["play_preview", "preview", "wheel_full"]
