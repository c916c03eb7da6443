"""The proof page in Chromium: each state of a drawing, and each way in which a roll can bear on a result."""

import json
import re
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from fairdraw import Fairdraw
from fairdraw.draws.messages import draw_request
from fairdraw.rules.formats.v1 import read_odds
from tests.api.shop import TOKEN_SECRET
from tests.support import beacon
from tests.support.campaigns import STICKER, apply, commit_requests, draw_batch, players, prize
from tests.support.clock import Clock
from tests.support.server import Server
from tests.web.browsing import AWKWARD, Visitor, assert_sound_at_both_widths
from tests.web.play.test_play import link as wheel_link
from tests.web.proof.hosting import FAR_OFF, alias, draw, launch, seal

LOG_PAGE = Path(__file__).parents[3] / "docs/reference/log.md"


def hold_drawings(app, clock):
    car = {"id": "car", "name": AWKWARD}
    drawings = [
        beacon.drawing(car, id="late", name=AWKWARD, round=1000),
        beacon.drawing({"id": "car", "name": "Red car"}, name="Grand prize", reserves=2),
        beacon.drawing({"id": "tea", "count": 7}, id="few"),
        beacon.drawing(id="sealed"),
        beacon.drawing(id="open", closes=FAR_OFF, tickets="per_player"),
    ]
    launch(app, clock, "drawings", name=AWKWARD, drawings=drawings, timezone="Asia/Shanghai")
    draw_batch(app, players(4) * 2, campaign="drawings")
    seal(app, clock, "drawings", "late", round=1000, late=True)
    draw(app, clock, "drawings", "late", round=1000)
    for id in ("grand", "few", "sealed"):
        seal(app, clock, "drawings", id)
    draw(app, clock, "drawings", "few")
    app.wins.revoke(draw(app, clock, "drawings").winners[0].win, "not eligible")


def take_post(app, clock, path):
    launch(app, clock, "post", drawings=[beacon.drawing(closes=FAR_OFF)], prizes=[])
    draw_batch(app, ["ann"], campaign="post")
    path.write_text("user_id\npat@example.org\n")
    app.drawings.import_file("post", beacon.DRAWING, path)


def hold_rolls(app, clock):
    """One player, whose draws meet every reason in turn. Each has its own version of the rules."""
    mug = prize(name=AWKWARD, odds="0%")
    pen = {"id": "pen", "guaranteed_by": 4}
    phone = {"id": "phone", "moments": ["2023-08-20T12:00:01Z"]}
    tiered = mug | {"odds_by_segment": {"gold": "1/1"}}
    fields = {"public_proof": True, "when_blocked": "no_prize", "ends": FAR_OFF, "id": "rolls"}
    clock.set("2023-08-20T12:00Z")
    for n, prizes in enumerate(
        (
            [mug, STICKER],
            [mug | {"odds": "100%", "stock": 0}, STICKER],
            [mug | {"odds": "100%"}, STICKER],
            [mug, pen, STICKER],
            [tiered, pen, STICKER],
            [mug, pen, phone, STICKER],
        ),
        1,
    ):
        apply(app, *prizes, **fields)
        clock.advance(milliseconds=300 if n > 5 else 180)
        request = draw_request("rolls", "ann", None, "gold")
        request.blocked = n == 3
        commit_requests(app, [request])
    app.campaigns.close("rolls")


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('proof') / 'fairdraw.db'}"
    clock = Clock()
    with Fairdraw(url, clock=clock) as app:
        hold_drawings(app, clock)
        hold_rolls(app, clock)
        take_post(app, clock, tmp_path_factory.mktemp("post") / "post.csv")
        launch(app, clock, "chance", prize(odds="12,5%"), prize("pen", "1/3"), prize("hat", "1 in 4"))
        draw_batch(app, ["ann"] * 45, campaign="chance")
        app.campaigns.close("chance")
        launch(app, clock, "wheel", prize(odds="0%", odds_by_segment={"gold": "100%"}))
        launch(app, clock, "own", public_proof=False)
        with Server(url, env={"FAIRDRAW_TOKEN_SECRET": TOKEN_SECRET}) as server:
            yield SimpleNamespace(app=app, server=server)


@pytest.fixture
def visit(browser, host):
    visitor = Visitor(browser, host)
    yield visitor.open
    visitor.close()


def link(host, campaign, user="ann", **facts):
    return f"/proof/{campaign}#{urlencode({'alias': alias(host.app, campaign, user), **facts})}"


def test_each_drawing_shows_how_it_stands_and_a_player_their_part(host, visit):
    grand = host.app.drawings.get("drawings", "grand")
    page = visit(link(host, "drawings", grand.winners[0].user_id), phone=True)

    expect(page.locator(".state")).to_have_text(["Drawn", "Drawn", "Drawn", "Sealed", "Open"])
    late, drawn, few, sealed, still_open = page.locator(".drawing").all()
    expect(page.locator(".drawing .verdict")).to_have_count(1)
    expect(late).to_contain_text("Sealed late")
    expect(drawn.locator(".places bdi")).to_have_text(["Forfeited: Red car", "Won: Red car", "Reserve"])
    expect(drawn.locator(".own code")).to_have_text(grand.winners[0].alias)
    expect(few).to_contain_text("3 not awarded")
    expect(sealed).to_contain_text("Entrants: 4. Tickets: 8.")
    expect(sealed.locator(".own-tickets")).to_have_text("Your tickets: 2")
    expect(still_open.locator(".own-tickets")).to_contain_text("Your tickets: 1.")
    expect(page.locator("#entries")).to_contain_text("Grand prize: place 2. Won: Red car")
    expect(page.locator("#notes")).to_contain_text("When the campaign is closed")
    zones = re.findall(r"\d:\d\d:\d\d\s(?:[AP]M )?([A-Z][\w+:]+)", page.locator("main").inner_text())
    assert set(zones) == {"CST", "GMT+8"}  # Shanghai, as the server and the browser name it
    assert_sound_at_both_widths(page)

    page.get_by_role("link", name="中文").click()
    expect(page.locator("#entries")).to_contain_text("第 2 名")

    for typed, said in (("ann", "不是有效的代号"), (f" {'A' * 32}", "没有这个代号")):
        page.locator("#alias").fill(typed)
        page.locator("#alias").press("Enter")
        expect(page.locator("#notes")).to_contain_text(said)
        expect(page.locator(".own")).to_have_count(0)

    page.goto(link(host, "post", "ann"))
    expect(page.locator(".draw summary")).to_have_text(re.compile(r"^Entry 1(?!.*No prize)"))
    page.goto(link(host, "post", "pat@example.org"))
    expect(page.locator("#notes")).to_contain_text("entered you from a list")


def test_a_result_that_is_not_the_rolls_is_explained_and_called_neither_right_nor_wrong(host, visit):
    page = visit(link(host, "rolls", n=2), phone=True)

    expected = {
        1: ("right", "consolation prize"),
        2: ("explained", "only if it was sold out. This page cannot confirm"),
        3: ("explained", "marked this draw as blocked"),
        4: ("explained", "guarantee it from draw 4"),
        5: ("right", "matches your result"),
        6: ("explained", "secret moment"),
    }
    for n, (kind, words) in expected.items():
        expect(page.locator(f"[data-n='{n}'] .verdict.{kind}")).to_contain_text(words)
    expect(page.locator("[data-n='5'] .landed")).to_contain_text("1/1")
    assert_sound_at_both_widths(page)


def test_every_roll_of_a_long_history_lands_where_the_server_said(host, visit):
    third = host.app.player("chance", "ann").draws[-3]
    page = visit(link(host, "chance", n=3, receipt=third.receipt))

    expect(page.locator("#notes .right")).to_have_count(2)
    expect(page.locator(".draw").first).to_have_attribute("data-n", "3")
    for shown in (41, 45):
        page.locator("#earlier").click()
        expect(page.locator(".draw .verdict.right")).to_have_count(shown)
    expect(page.locator("#earlier")).to_be_hidden()


def test_the_script_meets_the_logs_vectors_and_reads_on_at_an_edge(visit):
    vectors = json.loads(re.search(r"```json\n(.*?)```", LOG_PAGE.read_text(), re.DOTALL)[1])
    page = visit("/proof/chance")
    work_out = """async ([{ seed, odds }, { alias, n }]) => {
        const block = (index) => blockOf(seed, alias, n, index);
        return [await block(0), (await rollAmong(edgesOf(odds), block)).lands];
    }"""
    for roll in vectors["rolls"]:
        assert page.evaluate(work_out, [vectors, roll]) == [roll["block0"], roll["lands"]]

    among = "async ([odds, blocks]) => (await rollAmong(edgesOf(odds), (index) => blocks[index])).lands"
    third = "5" * 64
    assert page.evaluate(among, [["1/3"], [third, third[:-1] + "4"]]) == 0
    assert page.evaluate(among, [["1/3"], [third, third[:-1] + "6"]]) is None
    assert page.evaluate(among, [["0%", "50%", "1/2"], ["8" + "0" * 63]]) == 2
    for odds in ("0,001 %", "1 IN 1,000", "１／３", "１２.５％", "100%"):
        top, bottom = map(int, page.evaluate("(odds) => readOdds(odds).map(String)", odds))
        assert read_odds(odds) * bottom == top


@pytest.mark.parametrize(
    ("forge", "said"),
    [
        (lambda view: view.update(seed="ab" * 32), "The seed is wrong"),
        (lambda view: view["draws"][1].update(prize=None), "no rule explains it"),
        (lambda view: view["draws"][1].update(receipt="0" * 32), "another receipt"),
        (lambda view: view["draws"].pop(1), "the log does not have it"),
    ],
    ids=["seed", "result", "receipt", "missing"],
)
def test_a_host_that_lies_is_shown_to(host, visit, forge, said):
    fifth = host.app.player("rolls", "ann").draws[1]
    page = visit("/proof/rolls")

    def answer(route):
        view = route.fetch().json()
        forge(view)
        route.fulfill(json=view)

    page.route("**/player?*", answer)
    page.goto(link(host, "rolls", n=5, receipt=fifth.receipt))

    expect(page.locator(".verdict.wrong")).to_contain_text(said)
    assert (page.locator(".roll").count() == 0) == ("seed" in said)


def test_a_page_without_webcrypto_says_that_nothing_was_checked(host, visit):
    page = visit("/proof/rolls")
    page.evaluate("delete Crypto.prototype.subtle")
    page.goto(link(host, "rolls", commitment="0" * 64))

    expect(page.locator("#notes")).to_contain_text("Nothing was checked")
    expect(page.locator("#notes .wrong")).to_contain_text("not the one in your link")
    expect(page.locator(".right")).to_have_count(0)


def test_the_wheel_links_a_result_to_its_proof_only_where_there_is_one(host, visit):
    def spin(campaign):
        page = visit(wheel_link(campaign, "ann", segment="gold"), phone=True, reduced_motion="reduce")
        expect(page.locator("#mine")).to_be_visible()
        page.locator("#spin").press("Enter")
        expect(page.locator("#message")).to_have_attribute("data-kind", "won")
        return page

    expect(spin("own").get_by_role("link")).to_have_count(0)
    wheel = spin("wheel")
    [won] = host.app.player("wheel", "ann").draws
    links = wheel.get_by_role("link", name="Check this result")
    expect(links).to_have_count(2)
    for each in links.all():
        assert link(host, "wheel", n=1, receipt=won.receipt, segment="gold").split("#")[
            1
        ] in each.get_attribute("href")
    with wheel.expect_popup() as opened:
        links.first.click()
    expect(opened.value.locator("#notes .right")).to_contain_text("has the receipt")
