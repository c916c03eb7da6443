"""Tours that use every form of the console and the till, and the operator who takes them."""

import re

from playwright.sync_api import expect

from fairdraw import Fairdraw
from fairdraw.web.site import build_site
from tests.api.shop import as_player, draws, new_id
from tests.support.beacon import DRAWING, ROUND, SIGNATURES, drawing, launch, unseen_by_servers
from tests.support.campaigns import apply
from tests.support.clock import Clock
from tests.support.daemon import wait_until
from tests.support.staff import PASSWORD
from tests.web.browsing import AWKWARD
from tests.web.stocking import awkward_campaign

CHANGING_ROUTES = {route.path for route in build_site(demo=False).router.routes if "POST" in route.methods}
CONTROL_AT = """([x, y]) => document.elementFromPoint(x, y)?.closest("a, button:enabled, summary")?.innerText ?? null"""
SHIELD_MS = 1000


class Operator:
    """Clicks everything twice: the second time, once the page has changed. The page's clock stands still."""

    def __init__(self, visit, phone):
        self.page = page = visit("/healthz", "admin", phone=phone, has_touch=phone)
        self.click_at = page.touchscreen.tap if phone else page.mouse.click
        self.posts = []
        page.clock.install(time=0)
        page.clock.pause_at(60_000)
        page.on("request", lambda sent: sent.method == "POST" and self.posts.append(sent.url))

    def control(self, name, within=None):
        controls = (within or self.page).locator("a, button, summary").filter(visible=True)
        return controls.filter(has_text=re.compile(rf"^{name}")).first

    def click_twice(self, name, within=None, *, loads=True, then=None, never=None):
        """Afterwards, the control called `never` must not cover any of the place where this one was."""
        page, control = self.page, self.control(name, within)
        control.scroll_into_view_if_needed()
        was = control.bounding_box()
        spot = was["x"] + was["width"] / 2, was["y"] + was["height"] / 2
        if loads:
            with page.expect_event("load"):
                self.click_at(*spot)
        else:
            self.click_at(*spot)
        if then:
            expect(page.get_by_text(then).filter(visible=True).first).to_be_visible()
        posts = list(self.posts)

        assert page.evaluate(CONTROL_AT, spot) is None, name
        self.click_at(*spot)

        if never:
            now = self.control(never, within).bounding_box()
            assert now["x"] >= was["x"] + was["width"] or was["x"] >= now["x"] + now["width"], name
        page.clock.run_for(SHIELD_MS)
        if within:
            assert page.evaluate(CONTROL_AT, spot) is None or name.endswith("…"), "the pointer has not moved"
        page.mouse.move(0, 0)
        expect(page.locator("#click-shield")).to_have_count(0)
        assert self.posts == posts, name

    def fill(self, **fields):
        for name, value in fields.items():
            self.page.locator(f'[name="{name}"]').filter(visible=True).first.fill(value)


def at_the_till(operator, shop):
    code, page = shop.draw(awkward_campaign(shop), "ann").code, operator.page
    page.goto("/redeem")
    page.locator("#code").fill(code)
    operator.click_twice("Check", loads=False, then="✓ Valid")
    operator.click_twice("Redeem", loads=False, then="Redeemed", never="Undo")
    assert shop.codes.check(code).state == "redeemed"
    expect(page.locator("#code")).to_be_focused()
    operator.click_twice("Undo", loads=False, then="Undone")
    assert shop.codes.check(code).state == "issued"


def on_the_launch_view(operator, shop):
    campaign = shop.new_campaign()
    operator.page.goto(f"/console/campaigns/{campaign}")
    operator.click_twice("Pause", never="Resume")
    assert shop.campaigns.get(campaign).state == "paused"
    operator.click_twice("Resume", never="Pause")
    operator.click_twice("Close the campaign…", loads=False)
    operator.click_twice("Close it for good")


def among_the_winners(operator, shop):
    campaign, page = shop.new_campaign(), operator.page
    for player in "abcd":
        shop.draw(campaign, player)
    row = page.locator("tbody tr").first
    page.goto(f"/console/campaigns/{campaign}/wins")
    operator.click_twice("Fulfil", row, never="Revoke…")
    page.goto(f"/console/campaigns/{campaign}/wins?status=pending")
    operator.click_twice("Fulfil", row)
    operator.click_twice("Revoke…", row, loads=False)
    operator.fill(reason="a mistake")
    operator.click_twice("Revoke this win", row)
    assert [win.status for win in shop.wins.page(campaign).wins] == ["fulfilled"] * 2 + ["revoked", "pending"]


def with_a_player(operator, shop):
    player, page = new_id(), operator.page
    shop.draw(shop.new_campaign(), player)
    page.goto("/console/wins")
    operator.fill(text=player)
    operator.click_twice("Find")
    operator.click_twice(player)
    operator.click_twice("Erase…")
    operator.click_twice("Erase them")


def among_the_guards(operator, shop):
    campaign, suspect, page = shop.new_campaign(), new_id(), operator.page
    script = as_player(campaign, suspect) | {"User-Agent": "python-requests/2.32"}
    shop.server.client().post(draws(campaign), json={}, headers=script)
    wait_until(lambda: any(each.value == suspect for each in shop.suspects().suspects), "the verdict")
    page.goto("/console/guards")
    row = page.get_by_role("region", name="Suspects").locator("tr", has_text=suspect)
    operator.click_twice("Block", row, never="Unblock")
    operator.fill(value=f"{suspect}-too")
    operator.click_twice("Add block")
    for _ in range(2):
        operator.click_twice("Unblock", page.locator("#blocks tr", has_text=suspect).first)


def among_the_keys(operator, shop):
    holder, page = new_id(), operator.page
    page.goto("/console/keys")
    operator.fill(name=holder)
    operator.click_twice("Create key")
    row = page.locator("tr", has_text=holder).filter(has_text="Revoke…")
    operator.click_twice("Revoke…", row, loads=False)
    operator.click_twice("Revoke for good", row)


def among_the_codes(operator, shop):
    set_id, page = new_id(), operator.page
    page.goto("/console/code-sets")
    operator.fill(id=set_id)
    operator.click_twice("Create set")
    operator.fill(count="2")
    operator.click_twice("Generate")
    upload = {"name": "codes.txt", "mimeType": "text/plain", "buffer": b"%012d\n" % int(set_id[1:], 16)}
    page.locator("#file").set_input_files(upload)
    operator.click_twice("Preview", loads=False, then="Nothing is stored yet")
    operator.click_twice("Store")
    page.goto(f"/console/code-sets/{set_id}")
    operator.click_twice("Make ready codes live…", loads=False)
    operator.click_twice(r"Make [\d,]+ codes? live")
    code = shop.codes.issue(set_id)[0]
    page.goto("/console/code-sets")
    operator.fill(reference=set_id)
    operator.click_twice("Find uses")
    operator.fill(code=code)
    operator.click_twice("Look up")
    operator.click_twice("Void…", loads=False)
    operator.click_twice("Void this code")
    operator.click_twice(set_id)
    operator.click_twice("Change the dates…", loads=False)
    operator.fill(expires="2090-01-31")
    operator.click_twice("Change for all its codes")
    operator.click_twice("Void the whole set…", loads=False)
    operator.click_twice("Void every unused code")


def among_the_coupons(operator, shop):
    set_id, page = shop.code_sets.create(new_id(), uses=5).id, operator.page
    page.goto(f"/console/code-sets/{set_id}")
    operator.click_twice("Change the worth…", loads=False)
    operator.fill(**{"worth.percent": "5"})
    operator.click_twice("Set the worth")
    operator.click_twice("Change the metadata…", loads=False)
    operator.fill(metadata="points: 200")
    operator.click_twice("Set the metadata")
    operator.click_twice("Issue a code…", loads=False)
    operator.click_twice("Issue one code")
    code = page.locator("h1").inner_text()
    for take in (shop.codes.redeem, shop.codes.redeem, shop.codes.hold):
        take(code)
    page.reload()
    history = page.locator("tbody")
    operator.click_twice("Roll back…", history, loads=False)
    operator.click_twice("Roll this use back", history)
    operator.click_twice("Release…", history, loads=False)
    operator.click_twice("Release this hold", history)
    assert shop.codes.check(code).uses_left == 4
    words = shop.code_sets.create(new_id(), source="imported", alphabet="alphanumeric").id
    page.goto(f"/console/code-sets/{words}")
    operator.fill(code=words)
    operator.click_twice("Add it")


def at_a_drawing(operator, shop):
    coming, closed, page = new_id(), new_id(), operator.page
    apply(shop, id=coming, drawings=[drawing(closes="2100-01-01")])
    page.goto(f"/console/campaigns/{coming}/drawings/{DRAWING}/entrants")
    page.locator("#file").set_input_files(
        {"name": "post.csv", "mimeType": "text/csv", "buffer": b"user_id\nm1\n"}
    )
    operator.click_twice("Preview", loads=False, then="Nothing is stored yet")
    operator.click_twice("Store")

    clock = Clock()
    with Fairdraw(shop.settings.database_url, clock=clock) as earlier, unseen_by_servers():
        launch(earlier, clock, id=closed)
        earlier.draw(closed, "ann")
    page.goto(f"/console/campaigns/{closed}/drawings/{DRAWING}")
    operator.click_twice("Seal now")
    operator.fill(signature=SIGNATURES[ROUND])
    operator.click_twice("Draw the winners")
    assert shop.drawings.get(closed, DRAWING).winners[0].user_id == "ann"


def in_the_editor(operator, shop):
    campaign, page = new_id(), operator.page
    page.goto("/console/new-campaign")
    for _ in range(2):
        operator.click_twice("Add a prize", loads=False)
    for _ in range(2):
        operator.click_twice("Remove this prize", page.locator("#prizes > *").nth(1), loads=False)
    operator.click_twice("Traffic to forecast", loads=False)
    operator.fill(id=campaign, name="Tea week", players="10", **{"prizes[0].odds": "5%"})
    operator.click_twice("Paste a file")
    operator.click_twice("Use the form")
    operator.click_twice("Preview")
    operator.click_twice("Create the campaign")
    operator.click_twice("Edit")
    operator.fill(name=AWKWARD)
    operator.click_twice("Preview")
    operator.click_twice("Apply the changes")


def at_a_rehearsal(operator, shop):
    campaign, packs = new_id(), new_id()
    sets = {"code_sets": [{"id": packs}], "exchanges": [{"code_set": packs}]}
    apply(shop, id=campaign, limits={"draws_per_user": 1}, **sets)
    operator.page.goto(f"/console/campaigns/{campaign}/rehearsal")
    operator.fill(new_id=f"{campaign}-2")
    operator.click_twice("Make the copy")
    operator.click_twice("Start a rehearsal")
    operator.click_twice("Give 10 chances")
    operator.click_twice("Get a pack code")
    operator.click_twice("Delete the rehearsal…", loads=False)
    operator.click_twice("Delete it for good")


def signing_out_and_in(operator, shop):
    operator.page.goto("/console/players")
    operator.fill(user_id="ann")
    operator.click_twice("Look up")
    operator.click_twice("Sign out")
    operator.fill(key=shop.secrets["admin"])
    operator.click_twice("Use the key")


def among_the_staff(operator, shop):
    """It comes last, since the new person's session takes the admin's place."""
    email, page = f"{new_id()}@example.com", operator.page
    page.goto("/console/staff")
    operator.fill(email=email)
    operator.click_twice("Make their link")
    address = f"/console/staff/{shop.staff.get(email).id}"
    operator.click_twice("Save")
    page.goto(address)
    operator.click_twice("Disable…", loads=False)
    operator.click_twice("Disable them now")
    page.goto(address)
    operator.click_twice("Enable, with a new link")
    page.goto(page.locator("#secret").inner_text())
    operator.fill(name="Ann", password=PASSWORD)
    operator.click_twice("Save and sign in")
    page.goto("/console/account")
    operator.click_twice("Save the name")
    operator.fill(current=PASSWORD, password=PASSWORD * 2)
    operator.click_twice("Change the password")


def take_every_tour(operator, shop):
    for tour in (
        at_the_till,
        on_the_launch_view,
        among_the_winners,
        with_a_player,
        among_the_guards,
        among_the_keys,
        among_the_codes,
        among_the_coupons,
        at_a_drawing,
        in_the_editor,
        at_a_rehearsal,
        signing_out_and_in,
        among_the_staff,
    ):
        tour(operator, shop)

    paths = {re.sub(r"^http://[^/]+|[?#].*", "", url) for url in operator.posts}
    missed = {
        route
        for route in CHANGING_ROUTES
        if not any(re.fullmatch(re.sub(r"\{.+?\}", "[^/]+", route), path) for path in paths)
    }
    # Scripts send these two, and they change nothing.
    assert missed == {"/play/{id:str}/qr", "/console/looks"}, "add the new action to a tour"
