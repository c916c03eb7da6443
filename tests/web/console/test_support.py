"""A support agent and a fulfiller at work."""

import json
import re
from html import unescape
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.api.shop import draws, new_id
from tests.support.campaigns import apply, draw_batch, players, prize
from tests.support.daemon import wait_until
from tests.web.browsing import AWKWARD, assert_sound_at_both_widths

ON_POSTGRESQL = True


@pytest.fixture(scope="module", autouse=True)
def team(shop):
    shop.secrets |= {role: shop.keys.create(role).secret for role in ("support", "fulfil")}


class Desk:
    """Someone who is signed in, without a browser."""

    def __init__(self, shop, key):
        self.client = shop.server.client()
        self.client.follow_redirects = True
        self.start = self.client.post("/console/login", data={"key": key})
        self.csrf = re.search(r'name="csrf" content="(\w+)"', self.start.text)[1]

    def post(self, path, **form):
        return self.client.post(path, data={"csrf": self.csrf, **form})

    def find(self, text):
        return self.post("/console/wins", text=text)

    def look_up(self, user_id):
        return self.post("/console/players", user_id=user_id)


def vouchers(shop, **fields):
    campaign = new_id()
    apply(shop, prize(name="10 off", code_set=campaign), id=campaign, code_sets=[{"id": campaign}], **fields)
    return campaign


def press(page, name, role="button"):
    """By keyboard, which no shield against double clicks holds back."""
    page.get_by_role(role, name=name, exact=True).first.press("Enter")


def test_a_support_agent_finds_unblocks_exports_and_erases_a_player(visit, shop):
    campaign, player, device = vouchers(shop, name=AWKWARD), f"{new_id()} {AWKWARD}"[:60], new_id()
    won = shop.draw(campaign, player)
    bikes = apply(shop, prize("bike", name="Bike"), id=new_id(), name="Bike week").campaign.id
    bike = shop.draw(bikes, player)
    shop.codes.redeem(won.code, reference="Ann Lee")
    shop.blocks.add("device", device, reason="a farm")

    def is_stopped():
        shop.admin.post(draws(campaign), json={"user_id": player, "client": {"device_id": device}})
        return shop.player_file(player).guard_hits

    wait_until(is_stopped, "the device's block")
    page = visit("/console/wins", "support")
    addresses = []
    page.on("request", lambda sent: addresses.append(sent.url))
    assert_sound_at_both_widths(page)
    page.get_by_label("Player, code or win").fill(f" {won.code}\xa0")
    press(page, "Find")
    press(page, won.code, "link")
    expect(page.get_by_text("Ann Lee")).to_be_visible()
    press(page, player)

    expect(page.get_by_role("heading", level=1)).to_have_text(player)
    own_page = page.url
    assert_sound_at_both_widths(page)
    expect(page.locator("#guards tr", has_text=device)).to_contain_text("a farm")
    press(page, "Unblock")
    expect(page.locator("#guards tr", has_text=device)).to_contain_text("No longer blocked")
    assert page.url == own_page
    shop.grant(campaign, player, "order-77")
    page.reload()
    expect(page.get_by_text("order-77")).to_be_visible()
    with page.expect_download() as download:
        press(page, "Download their data", "link")
    assert [use["reference"] for use in json.loads(Path(download.value.path()).read_text())["uses"]] == [
        "Ann Lee"
    ]

    press(page, "Erase…", "link")
    expect(page.get_by_text(f"“Bike” (win {bike.id}) has not been delivered")).to_be_visible()
    assert_sound_at_both_widths(page)
    press(page, "Erase them anyway")
    expect(page.get_by_role("status")).to_have_text("The player was erased.")
    page.reload()
    assert shop.wins.get(bike.id).user_id is None
    assert page.goto(own_page).status == 404
    assert not [url for url in addresses if player[:9] in url or won.code in url]
    assert player[:9] not in shop.server.log()


def test_a_fulfiller_finds_a_winner_and_sends_their_prize(visit, shop):
    campaign, player = new_id(), new_id()
    bike = prize("bike", name="Bike", claim_fields=["address"], code_set=campaign)
    apply(shop, bike, id=campaign, name="Bike week", code_sets=[{"id": campaign}])
    first, second = (shop.draw(campaign, player) for _ in range(2))
    shop.wins.claim(first.id, player, {"address": "1 Mill Lane\nLeeds"})

    page = visit("/console/wins", "fulfil", phone=True)
    page.get_by_label("Player or win").fill(player)
    press(page, "Find")
    expect(page.get_by_role("heading", name="2 wins")).to_be_visible()
    assert_sound_at_both_widths(page)
    found = page.url
    press(page, "Fulfil")
    expect(page.locator("tr:target")).to_contain_text("fulfilled")
    assert page.url == f"{found}#{second.id}"
    press(page, "Claimed", "link")
    expect(page.get_by_text("1 Mill Lane")).to_be_visible()
    assert_sound_at_both_widths(page)
    page.get_by_label("Note").fill(" parcel 7731 ")
    press(page, "Fulfil")
    press(page, "Bike week", "link")

    expect(page.locator("tr:target")).to_contain_text("parcel 7731")
    assert shop.wins.get(first.id).note == "parcel 7731"
    assert first.code not in page.content()


def test_one_winner_among_thousands_is_found_by_player_code_or_win(shop):
    campaign = vouchers(shop)
    names = players(5_000, campaign)
    wins = [
        win
        for first in range(0, 5_000, 1_000)
        for win in draw_batch(shop, names[first:][:1_000], campaign=campaign)
    ]
    wanted = wins[4_321]
    support, fulfil = Desk(shop, shop.secrets["support"]), Desk(shop, shop.secrets["fulfil"])

    for text in (names[4_321], wanted.code, f"{wanted.code[:4]} {wanted.code[4:]}", f"\u200b{wanted.id} "):
        assert support.find(text).url.path == f"/console/wins/{wanted.id}", text
    for text in ("nobody", f"{campaign}.1", f"{campaign}.999999999999", "x.y", "'%", "9" * 256):
        assert "No win was found" in support.find(text).text, text
    assert "No win was found" in fulfil.find(wanted.code).text, "it would tell a live code from a wrong one"


def test_forms_trim_a_typed_id_and_a_page_keeps_one_exactly(shop):
    name, desk = new_id(), Desk(shop, shop.secrets["support"])
    shop.draw(vouchers(shop), name)
    shop.blocks.add("account", f"{name} ")

    desk.post("/console/guards/block", kind="account", value=f" {name}\xa0", reason="pasted")
    assert "pasted" in desk.look_up(f"{name} ").text
    desk.post("/console/guards/unblock", kind="account", value=f"{name} ", exact="")

    assert shop.blocks.among([("account", name), ("account", f"{name} ")]) == {("account", name)}


def test_a_colleague_can_follow_a_link_to_a_player(shop):
    name = new_id()
    shop.code_sets.create(name)
    tickets = shop.codes.issue(name, 60, user_id=name)
    link = Desk(shop, shop.secrets["support"]).look_up(name).url

    page = Desk(shop, shop.secrets["admin"]).client.get(link).text

    assert name not in str(link) and all(code in page for code in tickets)


@pytest.mark.parametrize(("role", "is_limited"), [("support", False), ("support", True), ("fulfil", False)])
def test_every_link_can_be_followed(shop, role, is_limited):
    campaign, name = vouchers(shop), new_id()
    won = shop.draw(campaign, name)
    shop.codes.redeem(won.code, user_id=name)
    shop.blocks.add("account", name)
    desk = Desk(shop, shop.keys.create(role, campaigns=[campaign] if is_limited else None).secret)
    pages = [
        desk.start,
        desk.find(name),
        desk.find("nobody"),
        desk.client.get(f"/console/campaigns/{campaign}/wins"),
    ]
    if role == "support":
        pages += [desk.look_up(name), desk.post("/console/code", code=won.code)]

    links = {link for page in pages for link in re.findall(r'<a [^>]*href="(/[^"#]*)', page.text)}
    ours = {link for link in links if campaign in link or "/campaigns/" not in link}

    assert desk.start.url.path == "/console/wins" and len(ours) > 4
    assert {link for link in ours if desk.client.get(link.replace("&amp;", "&")).status_code != 200} == set()


def test_someone_limited_to_a_campaign_finds_nothing_of_another(shop):
    ours, theirs, name = vouchers(shop), vouchers(shop), new_id()
    own, other = shop.draw(ours, name), shop.draw(theirs, name)
    shop.blocks.add("account", name, reason=f"cheated in {theirs}")
    key = shop.keys.create("support", campaigns=[ours]).secret
    desk, api = Desk(shop, key), shop.server.client(key)
    player = desk.look_up(name)
    shown = [
        player,
        desk.find(name),
        desk.client.get(f"{player.url}/export"),
        *(api.post(f"/v1/players/{verb}", json={"user_id": name}) for verb in ("show", "export")),
    ]

    assert all(own.code in each.text for each in shown) and ours in desk.start.text
    assert not [each.url for each in (desk.start, *shown) if theirs in each.text or other.code in each.text]
    assert all("No win was found" in desk.find(text).text for text in (other.id, other.code))
    assert desk.client.get(f"/console/wins/{other.id}/player").status_code == 404
    assert desk.post(f"{player.url}/erase").status_code == 403


def test_the_api_warns_of_an_undelivered_prize_before_and_after_erasure(shop):
    name = new_id()
    won = shop.draw(apply(shop, prize("bike"), id=new_id()).campaign.id, name)

    def erase(**body):
        return shop.admin.post("/v1/players/erase", json={"user_id": name, **body}).json()

    foreseen = erase(dry_run=True)
    assert (foreseen["rows"], shop.wins.get(won.id).user_id) == (0, name)
    assert won.id in foreseen["warnings"][0]
    assert erase() == foreseen | {"rows": 1}
    assert "Their id was removed" in Desk(shop, shop.secrets["support"]).look_up(name).text


@pytest.mark.parametrize(("verb", "field"), [("fulfil", "note"), ("revoke", "reason")])
def test_whoever_comes_second_to_a_win_is_told_so(shop, verb, field):
    won = shop.draw(vouchers(shop), new_id())
    desk = Desk(shop, shop.secrets["support"])
    first, second = (desk.post(f"/console/wins/{won.id}/{verb}", **{field: text}) for text in ("one", "two"))
    assert (first.status_code, second.status_code) == (200, 400)
    assert "already" in second.text
    assert getattr(shop.wins.get(won.id), field) == "one"


def test_downloads_follow_the_lists_filter(shop):
    campaign = vouchers(shop)
    sent, waiting = (shop.draw(campaign, new_id()) for _ in range(2))
    shop.wins.fulfil(sent.id)
    client = Desk(shop, shop.secrets["fulfil"]).client
    listed = client.get(f"/console/campaigns/{campaign}/wins?status=pending").text
    file = client.get(unescape(re.search(r'href="([^"]+)">CSV for Excel', listed)[1])).text
    assert waiting.id in file
    assert sent.id not in file


def test_a_wins_page_says_that_its_code_was_redeemed(shop):
    won = shop.draw(vouchers(shop), new_id())
    shop.codes.redeem(won.code)
    assert 'class="badge redeemed"' in Desk(shop, shop.secrets["support"]).find(won.id).text


def test_a_search_that_finds_no_win_leads_on_to_a_code(shop):
    [code] = shop.codes.issue(vouchers(shop))
    desk = Desk(shop, shop.secrets["support"])
    form = re.search(r'action="/console/code">.*?name="code" value="(\w+)"', desk.find(code).text, re.DOTALL)
    assert f'<h1 class="mono">{code}</h1>' in desk.post("/console/code", code=form[1]).text
    assert "/console/code" not in Desk(shop, shop.secrets["fulfil"]).find(code).text


def test_a_mistyped_block_keeps_what_was_typed(shop):
    desk = Desk(shop, shop.secrets["support"])
    answer = desk.post(
        "/console/guards/block", kind="ip", value="10.1.2.999", reason="a farm", span="For a day"
    )
    assert answer.status_code == 400
    for kept in ("is not an address", '"ip" selected', '"10.1.2.999"', '"a farm"', "selected>For a day"):
        assert kept in answer.text


def test_a_suspect_is_cleared_without_being_blocked_first(shop):
    campaign, player = vouchers(shop), new_id()
    shop.admin.post(draws(campaign), json={"user_id": player, "client": {"user_agent": "curl/8"}})
    desk = Desk(shop, shop.secrets["support"])
    wait_until(lambda: player in desk.client.get("/console/guards").text, "the verdict")
    assert ">Clear</button>" in desk.client.get("/console/guards").text
    assert player not in desk.post("/console/guards/unblock", kind="account", value=player).text


def test_erasing_a_mistyped_id_warns_that_it_has_nothing(shop):
    player = f"ann-{new_id()}"
    shop.draw(vouchers(shop), player)
    desk = Desk(shop, shop.secrets["support"])
    right, wrong = (desk.client.get(f"{desk.look_up(text).url}/erase") for text in (player, player.upper()))
    assert "mistyped" in wrong.text
    assert "mistyped" not in right.text
