from pathlib import Path

from playwright.sync_api import expect
from python_calamine import CalamineWorkbook

from fairdraw.web.console.code_sets import GENERATE_MAX
from fairdraw.web.console.wins import PAGE_SIZE
from tests.api.shop import as_player, draws, new_id
from tests.support.daemon import wait_until
from tests.web.browsing import AWKWARD, assert_sound_at_both_widths
from tests.web.signing_in import sign_in
from tests.web.stocking import awkward_campaign


def click(within, name):
    within.get_by_text(name, exact=True).and_(within.locator("button, a, summary")).click()


def download(page, name):
    with page.expect_download() as started:
        click(page, name)
    return Path(started.value.path())


def cells(file):
    with CalamineWorkbook.from_filelike(file) as book:
        return {str(cell) for row in book.get_sheet_by_index(0).to_python() for cell in row}


def test_operator_creates_fills_downloads_and_voids_a_set(visit, shop):
    page, set_id = visit("/console/code-sets", "admin"), new_id()
    page.locator("[name=id]").fill(set_id)
    page.locator("[name=length]").fill(AWKWARD)
    click(page, "Create set")
    expect(page.locator("[name=length]")).to_have_attribute("aria-invalid", "true")
    assert_sound_at_both_widths(page)
    page.locator("[name=length]").fill("14")
    page.locator("[name=expires]").fill("2090-01-31")
    click(page, "Create set")

    page.get_by_label("How many").fill("25")
    click(page, "Generate")
    expect(page.locator("#issued")).to_have_text("25")
    rows = download(page, "Download CSV").read_text().splitlines()[1:]
    codes = [row.split(",")[0] for row in rows]
    assert len(set(codes)) == 25 and {len(code) for code in codes} == {14}

    click(page, "Codes")
    page.get_by_label("Look up a code").fill("123")
    click(page, "Look up")
    expect(page.get_by_role("heading")).to_have_text("Unknown code")
    page.get_by_label("Look up a code").fill(codes[0])
    click(page, "Look up")
    click(page, "Void…")
    page.get_by_label("Reason").fill(AWKWARD)
    click(page, "Void this code for good")
    expect(page.locator("tbody")).to_contain_text(AWKWARD)
    assert_sound_at_both_widths(page)
    assert [shop.codes.check(code).state for code in codes[:2]] == ["voided", "issued"]

    click(page, set_id)
    click(page, "Void the whole set…")
    click(page, "Void every unused code for good")
    expect(page.locator(".heading .badge")).to_have_text("voided")
    assert shop.codes.check(codes[1]).state == "voided"


def test_upload_may_pass_the_usual_body_limit_and_generate_has_a_bound(shop):
    set_id, client = shop.code_sets.create(new_id()).id, sign_in(shop.server, shop.secrets["admin"])
    home, csrf = f"/console/code-sets/{set_id}", {"X-CSRF-Token": client.csrf}

    assert client.post(f"{home}/upload?dry_run", content=b"\0" * 3_000_000, headers=csrf).status_code == 200
    for count in (GENERATE_MAX + 1, 0, "many", "²"):
        assert client.post(f"{home}/generate", data={"count": count}, headers=csrf).status_code == 400


def test_operator_pages_fulfils_revokes_filters_and_downloads_winners(visit, shop):
    campaign = awkward_campaign(shop)
    for number in range(PAGE_SIZE + 1):
        shop.draw(campaign, f"player{number}")
    last = shop.draw(campaign, AWKWARD)
    page = visit(f"/console/campaigns/{campaign}/wins", "admin")
    rows = page.locator("tbody tr")

    expect(rows).to_have_count(PAGE_SIZE)
    click(page, "Next page")
    expect(rows).to_have_count(2)
    rows.first.get_by_role("button", name="Fulfil").click()
    expect(rows.first.locator(".badge")).to_have_text("fulfilled")
    rows.last.get_by_text("Revoke…").click()
    rows.last.get_by_label("Reason").fill(AWKWARD)
    rows.last.get_by_text("Revoke this win").click()
    expect(rows.locator(".badge")).to_have_text(["fulfilled", "revoked"])
    assert shop.codes.check(last.code).state == "voided"
    assert_sound_at_both_widths(page)

    with download(page, "Download all").open("rb") as file:
        assert {last.code, AWKWARD, "player0"} <= cells(file)
    page.locator("[name=status]").select_option("revoked")
    click(page, "Filter")
    expect(rows).to_have_count(1)

    click(page, "Players")
    page.get_by_label("id for the player").fill(AWKWARD)
    click(page, "Look up")
    expect(page.get_by_role("region", name=f"Wins in {campaign}")).to_contain_text("revoked")
    assert_sound_at_both_widths(page)


def test_read_key_never_sees_a_code(shop):
    campaign = shop.new_campaign()
    code, home = shop.draw(campaign, "ann").code, f"/console/campaigns/{campaign}"
    admin, reader = (sign_in(shop.server, shop.secrets[role]) for role in ("admin", "read"))

    for path in (f"{home}/wins", f"{home}/wins/download?format=csv", f"{home}/wins/download?format=jsonl"):
        assert code in admin.get(path).text
        assert "ann" in reader.get(path).text and code not in reader.get(path).text
    for path in (home, f"{home}/live", f"/console/code-sets/{campaign}-codes", "/console/code-sets"):
        assert code not in reader.get(path).raise_for_status().text


def test_operator_blocks_and_unblocks_a_suspect(visit, shop):
    campaign = shop.new_campaign()
    script = as_player(campaign, AWKWARD) | {"User-Agent": "python-requests/2.32"}
    shop.server.client().post(draws(campaign), json={}, headers=script)
    wait_until(lambda: any(each.value == AWKWARD for each in shop.suspects().suspects), "the verdict")
    page = visit("/console/guards", "admin")
    row = page.get_by_role("region", name="Suspects").locator("tr", has_text="WWW")

    row.get_by_role("button", name="Block", exact=True).click()
    expect(row.locator(".badge")).to_have_text("blocked")
    assert shop.blocks.among([("account", AWKWARD)])
    assert_sound_at_both_widths(page)
    row.get_by_role("button", name="Unblock").click()
    expect(row).to_have_count(0)  # unblocking pardons
    assert not shop.blocks.among([("account", AWKWARD)])

    page.locator("select[name=kind]").select_option("ip")
    page.get_by_label("Id or address").fill("192.0.2.0/24")
    page.locator("[name=span]").select_option("For a day")
    click(page, "Add block")
    click(page, "Unblock")
    expect(page.get_by_text("Nothing is blocked.")).to_be_visible()


def test_operator_creates_a_key_sees_it_once_and_revokes_it(visit, shop):
    page = visit("/console/keys", "admin")
    page.get_by_label("Who holds it").fill(AWKWARD[:100])
    click(page, "Create key")
    secret = page.locator("#secret").inner_text()
    assert_sound_at_both_widths(page)
    assert shop.server.client(secret).get("/v1/campaigns").status_code == 200

    row = page.locator("tr", has_text="WWW").filter(has_text="Revoke…")
    row.get_by_text("Revoke…").click()
    row.get_by_text("Revoke for good").click()
    expect(row).to_have_count(0)
    assert secret not in page.content()
    wait_until(lambda: shop.server.client(secret).get("/v1/campaigns").status_code == 401, "the key's end")
