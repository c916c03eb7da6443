"""A marketer rehearses, copies and exports a campaign, on a server with no token secret."""

import re

import jwt
import pytest
from playwright.sync_api import expect

from fairdraw import Fairdraw
from tests.api.shop import Shop, draws, new_id, refusal
from tests.support.campaigns import apply, prize
from tests.support.server import Server, run_cli
from tests.web.browsing import AWKWARD, USER_AGENT, assert_sound, assert_sound_at_both_widths
from tests.web.console.editing import Editor
from tests.web.signing_in import sign_in

ON_POSTGRESQL = True


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def shop(request, tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('rehearsal') / 'fairdraw.db'}"
    if request.param == "postgresql":
        url = request.getfixturevalue("postgres").create_database()
    with Shop(url) as shop, Server(url) as server:
        shop.server = server
        shop.admin = server.client(shop.secrets["admin"])
        yield shop


def far_off(shop, **fields):
    """A campaign that nobody can play yet, and a marketer who is limited to it."""
    campaign = new_id()
    cards, packs = f"{campaign}-cards", f"{campaign}-packs"
    apply(
        shop,
        prize("card", name="Gift card", code_set=cards, odds_by_segment={"gold": "1/1"}),
        id=campaign,
        starts="2090-03-01",
        ends="2090-03-31",
        timezone="Europe/Berlin",
        limits={"draws_per_user": 0},
        code_sets=[{"id": cards, "source": "partner"}, {"id": packs}],
        exchanges=[{"code_set": packs, "chances": 2}],
        public_proof=True,
        **fields,
    )
    shop.secrets["marketer"] = shop.keys.create("marketer", campaigns=[campaign, f"{campaign}-2"]).secret
    return campaign


def test_a_marketer_rehearses_plays_and_deletes(visit, shop):
    campaign = far_off(shop, name=AWKWARD, drawings=[{"id": "grand", "prizes": [{"id": "car"}]}])
    page = visit(f"/console/campaigns/{campaign}", "marketer", phone=True, reduced_motion="reduce")
    page.get_by_role("link", name="Rehearse or copy").click()
    assert_sound_at_both_widths(page)
    page.get_by_role("button", name="Start a rehearsal").click()
    expect(page.get_by_role("note")).to_contain_text("This is a test")
    page.get_by_role("button", name="Give 10 chances").click()
    expect(page.locator(".stats")).to_contain_text("10")
    page.get_by_role("button", name="Get a pack code").click()
    pack_code = page.locator("#test-code").inner_text()
    assert_sound_at_both_widths(page)

    with page.expect_popup() as opened:
        page.get_by_role("link", name="Play as this player").click()
    game = opened.value
    expect(game.locator("#chances")).to_contain_text("10")
    game.locator("#pack-code").fill(pack_code)
    game.keyboard.press("Enter")
    expect(game.locator("#chances")).to_contain_text("12")
    game.locator("#spin").click()
    expect(game.locator("#message")).to_contain_text("Gift card")
    expect(game.get_by_text("Rehearsal: no prize here is real")).to_be_in_viewport()
    assert_sound(game)
    game.close()

    till = visit("/redeem", "redeem")
    till.locator("#code").fill(shop.wins.page(f"{campaign}-rehearsal").wins[0].code)
    till.keyboard.press("Enter")
    expect(till.locator("#verdict")).to_contain_text("Test code")

    page.get_by_text("Delete the rehearsal…").click()
    page.get_by_role("button", name="Delete it for good").click()
    expect(page.get_by_role("button", name="Start a rehearsal")).to_be_visible()
    assert shop.admin.get(f"/v1/campaigns/{campaign}-rehearsal").status_code == 404
    assert shop.campaigns.get(campaign).draws == 0


def test_a_marketer_copies_and_exports(shop):
    campaign = far_off(shop)
    client = sign_in(shop.server, shop.secrets["marketer"])
    home = f"/console/campaigns/{campaign}"

    def copy(**form):
        return client.post(f"{home}/copy", data={"csrf": client.csrf, "new_id": f"{campaign}-2"} | form)

    assert "is not one of your campaigns" in copy(new_id="theirs").text
    refused = copy(starts="1 April")
    assert refused.status_code == 400 and 'value="1 April"' in refused.text and "year first" in refused.text
    made = copy(starts=" 2091-04-01 ").text
    assert "2091-05-01" in made and "import the partner" in made
    assert "exists already" in copy().text
    download = client.get(f"{home}/file")
    assert download.headers["content-disposition"] == f'attachment; filename="{campaign}.toml"'
    assert "ends = 2090-03-31\n" in download.text
    for action in ("delete", "test-chances", "test-code"):
        assert client.post(f"{home}/{action}", data={"csrf": client.csrf}).status_code == 400


def player_of(client, rehearsal, **query):
    page = client.get(f"/console/campaigns/{rehearsal}/rehearsal", params=query).text
    token = re.search(r"#token=([\w.-]+)", page)[1]
    return {"Authorization": f"Bearer {token}", "User-Agent": USER_AGENT}


def test_a_test_players_token_lasts_only_as_long_as_its_own_rehearsal(shop):
    campaign, test = far_off(shop), new_id()
    admin, anyone = sign_in(shop.server, shop.secrets["admin"]), shop.server.client()
    copy = {"new_id": test, "rehearsal": True}
    shop.admin.post(f"/v1/campaigns/{campaign}/copy", json=copy).raise_for_status()
    player = player_of(admin, test, player=7, segment="gold")
    [pack_code] = shop.codes.issue(f"{test}-packs")
    exchange = {"json": {"code": pack_code}, "headers": player}

    assert anyone.post(f"/v1/campaigns/{test}/exchanges", **exchange).json()["count"] == 2
    assert anyone.post(draws(test), headers=player).json()["segment"] == "gold"
    assert shop.player(test, "test-player-7").draws_made == 1
    assert refusal(anyone.post(draws(campaign), headers=player)) == (401, "unauthenticated")
    claims = jwt.decode(player["Authorization"].split()[1], options={"verify_signature": False})
    self_made = jwt.encode(claims, "x" * 64, headers={"kid": "fairdraw-rehearsal"})
    assert anyone.post(draws(test), headers={"Authorization": f"Bearer {self_made}"}).status_code == 401
    assert (
        "#token"
        not in sign_in(shop.server, shop.secrets["read"]).get(f"/console/campaigns/{test}/rehearsal").text
    )

    for rehearsal in (True, False):
        shop.admin.post(f"/v1/campaigns/{test}/delete").raise_for_status()
        shop.campaigns.copy(campaign, test, rehearsal=rehearsal)
        assert anyone.post(draws(test), headers=player).status_code == 401


def test_every_page_about_a_rehearsal_is_marked_and_no_other(shop):
    campaign = far_off(shop, drawings=[{"id": "grand", "prizes": [{"id": "car"}]}])
    test = shop.campaigns.copy(campaign, new_id(), rehearsal=True).campaign.id
    shop.grant(test, "ann", "order-1")
    win = shop.draw(test, "ann")
    client = sign_in(shop.server, shop.secrets["admin"])

    def is_marked(path):
        return (
            re.search(r'role="note">(<strong>)?Rehearsal', client.get(path).raise_for_status().text)
            is not None
        )

    tabs = ("", "/edit", "/wins", "/report", "/rehearsal", "/drawings/grand")
    for path in (
        "/play/{}",
        "/proof/{}",
        "/console/code-sets/{}-cards",
        *(f"/console/campaigns/{{}}{tab}" for tab in tabs),
    ):
        assert [is_marked(path.format(each)) for each in (test, campaign)] == [True, False], path
    assert is_marked(f"/console/wins/{win.id}")
    for path in ("/console/campaigns", "/console/code-sets"):
        assert '"badge rehearsal"' in client.get(path).text
    for path in (f"campaigns/{test}", f"campaigns/{test}/public", f"code-sets/{test}-cards"):
        assert shop.admin.get(f"/v1/{path}").json()["rehearsal"]
    for export in ("wins", "report", "redemptions"):
        download = shop.admin.head(f"/v1/campaigns/{test}/{export}/export")
        assert f'"TEST-{test}-{export}.csv"' in download.headers["content-disposition"]


def test_the_form_edits_a_rehearsal_and_leaves_it_one(shop):
    test = shop.campaigns.copy(far_off(shop), new_id(), rehearsal=True).campaign.id
    editor = Editor(sign_in(shop.server, shop.secrets["admin"]), test)

    editor.type({"prizes[0].stock": "3"}).preview().apply()

    edited = shop.campaigns.get(test)
    assert (edited.prizes[0].stock, edited.rehearsal) == (3, True)


def test_the_api_has_a_dry_run_that_heeds_if_match(shop):
    campaign = far_off(shop)
    path = f"/v1/campaigns/{campaign}"
    edit = {"content": shop.admin.get(f"{path}/file").text.replace("100%", "5%"), "params": {"dry_run": True}}

    answer = shop.admin.put(path, headers={"If-Match": "1"}, **edit)

    assert answer.json()["changes"] == ['prizes.card.odds: "100%" -> "5%"'] and "etag" not in answer.headers
    assert refusal(shop.admin.put(path, headers={"If-Match": "2"}, **edit)) == (412, "stale_version")
    assert shop.campaigns.get(campaign).version == 1


def test_the_commands_say_what_they_did(migrated_sqlite_url, tmp_path):
    def run(words):
        return run_cli(migrated_sqlite_url, tmp_path, "campaign", *words.split(), check=False)

    with Fairdraw(migrated_sqlite_url) as app:
        apply(app, name="春")

    (tmp_path / "spring.toml").write_text(run("export spring").stdout.replace("100%", "5%"))
    assert run("apply spring.toml --dry-run").stdout.splitlines() == [
        "spring would go to version 2:",
        '  prizes.mug.odds: "100%" -> "5%"',
        "This was a dry run: nothing was changed.",
    ]
    assert run("copy spring test --rehearsal").stdout.startswith("Created test (open rehearsal).")
    assert "This is a rehearsal" in run_cli(migrated_sqlite_url, tmp_path, "wins", "list", "test").stderr
    assert "Add --yes" in run("delete test").stderr


def test_a_campaign_with_the_longest_id_can_be_rehearsed(shop):
    campaign = new_id().ljust(64, "x")
    apply(shop, prize("mug"), id=campaign)
    path = f"/console/campaigns/{campaign}/rehearsal"
    limited = sign_in(shop.server, shop.keys.create("marketer", campaigns=[campaign]).secret)
    marketer = sign_in(shop.server, shop.keys.create("marketer").secret)

    def start(client):
        return client.post(
            path, data={"csrf": re.search(r'"csrf" content="(.+?)"', client.get(path).text)[1]}
        )

    refused = start(limited)
    assert refused.status_code == 403
    assert "too long for the usual name" in refused.text
    address = start(marketer).headers["location"]
    assert shop.campaigns.get(address.split("/")[3]).rehearsal
    assert f'href="{address}"' in marketer.get(path).text


def test_a_limited_marketer_is_offered_only_what_they_can_do(shop):
    campaign = far_off(shop)
    with_a_free_id = sign_in(shop.server, shop.secrets["marketer"])
    marketer = sign_in(shop.server, shop.keys.create("marketer", campaigns=[campaign]).secret)
    assert "New campaign" in with_a_free_id.get("/console/campaigns").text
    assert "New campaign" not in marketer.get("/console/campaigns").text

    packs = f"/console/code-sets/{campaign}-packs"
    assert f'href="{packs}"' in marketer.get(f"/console/campaigns/{campaign}").text
    shop.code_sets.generate(f"{campaign}-packs", 2)
    assert "an admin can download them" in marketer.get(packs).text
