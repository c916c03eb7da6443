"""Walks every route and command that changes or exports something, and finds its record under the right key.

A new route or command fails this test until it is walked, or is listed as one that changes nothing.
"""

import json
import re
import sys
from contextlib import contextmanager

import pytest
from litestar.routes import HTTPRoute

from fairdraw import Fairdraw, cli
from fairdraw.access.sessions import csrf_token
from fairdraw.api.framework import build_framework
from fairdraw.players.handles import make_handle
from fairdraw.web.session import COOKIE
from fairdraw.web.site import build_site
from tests.release.pinned import query
from tests.support.beacon import DRAWING, ROUND, SIGNATURES, drawing, launch, unseen_by_servers
from tests.support.clock import Clock
from tests.support.server import Server
from tests.support.staff import PASSWORD, token_of
from tests.web.signing_in import sign_in

CHANGE_NOTHING = {
    "GET": """/v1/actions /v1/blocks /v1/campaigns /v1/campaigns/{id} /v1/campaigns/{id}/audit
        /v1/campaigns/{id}/draws /v1/campaigns/{id}/me /v1/campaigns/{id}/public /v1/campaigns/{id}/wins
        /v1/campaigns/{id}/drawings /v1/campaigns/{id}/drawings/{drawing} /v1/campaigns/{id}/drawings/{drawing}/proof
        /v1/code-sets /v1/code-sets/{id} /v1/keys /v1/receivers /v1/receivers/{id}/failed /v1/suspects /v1/redemptions
        /v1/staff /console/staff /console/staff/{id} /console/account /console/actions /console/join
        /v1/wins/{id} /console/wins/{id}
        /v1/campaigns/{id}/report /v1/campaigns/{id}/report/export
        /console/campaigns/{id}/report /console/campaigns/{id}/report/download
        /v1/codes / /healthz /readyz /metrics /openapi.json /docs /docs/{name} /static/{name}
        /schema /schema/openapi.json /schema/{path} /play/{id} /redeem
        /proof/{id} /proof/{id}/player /proof/{id}/audit.jsonl.gz /proof/{id}/drawings/{drawing}
        /proof/{id}/drawings/{drawing}/{name}
        /console /console/login /console/campaigns /console/campaigns/{id} /console/campaigns/{id}/audit
        /console/campaigns/{id}/edit /console/campaigns/{id}/live /console/campaigns/{id}/wins
        /console/campaigns/{id}/drawings/{drawing}/entrants
        /console/campaigns/{id}/drawings/{drawing} /console/campaigns/{id}/drawings/{drawing}/proof
        /v1/campaigns/{id}/file /console/campaigns/{id}/file /console/campaigns/{id}/rehearsal
        /console/new-campaign /console/code-sets /console/code-sets/{id} /console/guards /console/keys
        /console/wins /console/wins/{id}/player /console/players/{handle} /console/players/{handle}/erase
        /console/players /console/codes/{id} /console/code-uses""",
    # These are posted so that a code or a user_id stays out of the URL.
    "POST": """/v1/codes/check /v1/codes/history /v1/codes/image /v1/players/show
        /console/join/check /console/players /console/wins /console/code-uses /console/looks
        /redeem/check /play/{id}/qr /play/{id}/demo-player""",
}
COMMANDS_THAT_CHANGE_NOTHING = """actions, check, doctor, audit export, audit report, audit verify, blocks list,
    blocks suspects, campaign list, campaign show, campaign simulate, codes check, codes history, codes image,
    campaign export, drawing export, drawing list, drawing show,
    codes find, codes list, codes redemptions, codes show, events failed, events list, keys list, player show,
    staff list, wins list, wins show"""
# They run until stopped, and take no decision of their own: a server's routes are walked here.
SERVICES = {"fairdraw serve", "fairdraw events deliver"}

CAMPAIGN = """
id = "{id}"
[[code_sets]]
id = "{id}-codes"
[[exchanges]]
code_set = "{id}-codes"
[[prizes]]
id = "voucher"
odds = "100%"
code_set = "{id}-codes"
claim_days = 1
"""


def every_route():
    framework = build_framework(None, build_site(demo=True).router)
    routes = [route for route in framework.routes if isinstance(route, HTTPRoute)]
    return {
        f"{method} {route.path_format}" for route in routes for method in route.methods - {"OPTIONS", "HEAD"}
    }


def every_command(group=cli.app, name="fairdraw"):
    members = [member for member in group if not member.startswith("-")]
    if not members:
        return {name}
    return {command for member in members for command in every_command(group[member], f"{name} {member}")}


def known_to_change_nothing():
    routes = {f"{method} {path}" for method, paths in CHANGE_NOTHING.items() for path in paths.split()}
    return routes | {f"fairdraw {name.strip()}" for name in COMMANDS_THAT_CHANGE_NOTHING.split(",")}


class Demo(Server):
    def command(self):
        return ["demo" if word == "serve" else word for word in super().command()]


class Walk:
    """Takes steps as one key, and checks what each leaves among the actions."""

    def __init__(self, url, monkeypatch, capsys):
        self.url = url
        self.monkeypatch = monkeypatch
        self.capsys = capsys
        self.walked = set()
        self.key_id = "local"
        self.client = None

    def actions(self):
        return query(self.url, "SELECT key_id, operation, target FROM actions ORDER BY id")

    @contextmanager
    def recording(self, *expected):
        """Each of `expected` is an operation and a pattern for its target."""
        before = len(self.actions())
        yield
        new = self.actions()[before:]
        assert [row[:2] for row in new] == [(self.key_id, each.split(" ")[0]) for each in expected]
        for (_, operation, target), each in zip(new, expected, strict=True):
            assert re.fullmatch(each, f"{operation} {target}".strip())

    def request(self, route, id, *expected, verb=None, **options):
        self.walked.add(route)
        method, path = route.split()
        if csrf := getattr(self.client, "csrf", None):
            options["headers"] = {"X-CSRF-Token": csrf}
        with self.recording(*expected):
            response = self.client.request(
                method, path.format(id=id, handle=id, verb=verb, drawing=DRAWING), **options
            )
            assert response.status_code in (200, 303), (route, response.text)
        return response

    def command(self, name, words, *expected):
        with self.recording(*expected):
            return self.run(name, words)

    def run(self, name, words):
        """Runs the entry point in this process, which is far quicker than starting one."""
        self.walked.add(f"fairdraw {name}")
        arguments = [*name.split(), *words.split(), "--json", "--database-url", self.url]
        self.monkeypatch.setattr(sys, "argv", ["fairdraw", *arguments])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        output = self.capsys.readouterr()
        assert not stop.value.code, (name, output.err)
        return json.loads(output.out)

    # Work that comes in floods is no action: its own rows are the record, and these find it there.

    def find_in_history(self, app, code, event):
        assert (event, self.key_id) in [(each.event, each.key_id) for each in app.codes.history(code).events]

    def find_grant(self, app, player, grant):
        grants = [each for part in app.player_file(player).campaigns for each in part.grants]
        assert (grant["id"], self.key_id) in [(each.id, each.key_id) for each in grants]

    def find_draw(self, app, campaign, player, draw):
        """A draw is the player's act, so its entry in the campaign's log names the player and no key."""
        assert draw["receipt"] in [each.receipt for each in app.player(campaign, player).draws]


def walk_api(walk, app, server):
    key = app.keys.create("admin")
    walk.key_id = key.id
    walk.client = server.client(key.secret)

    def post(path, id, *expected, **body):
        return walk.request(f"POST /v1/{path}", id, *expected, json=body).json()

    file = CAMPAIGN.format(id="api")
    walk.request("POST /v1/campaigns", None, "campaign.apply api", content=file)
    edit = {"content": file.replace("100%", "1/1"), "headers": {"If-Match": "*"}}
    walk.request("PUT /v1/campaigns/{id}", "api", "campaign.apply api", **edit)
    for verb in ("pause", "resume"):
        post(f"campaigns/{{id}}/{verb}", "api", f"campaign.{verb} api")

    post("campaigns/{id}/copy", "api", "campaign.rehearse api-test", new_id="api-test", rehearsal=True)
    post("campaigns/{id}/delete", "api-test", "campaign.delete api-test")

    draw = post("campaigns/{id}/draws", "api", user_id="alice")
    walk.find_draw(app, "api", "alice", draw)
    post("campaigns/{id}/claims", "api", f"win.claim {draw['id']}", win=draw["id"], user_id="alice")
    walk.request(
        "GET /v1/campaigns/{id}/wins/export", "api", "win.export_answers api", params={"answers": True}
    )
    post("wins/{id}/fulfil", draw["id"], f"win.fulfil {draw['id']}")
    post("wins/{id}/revoke", draw["id"], f"win.revoke {draw['id']}", reason="fraud")
    walk.request("GET /v1/campaigns/{id}/wins/export", "api", "win.export api")
    walk.request("GET /v1/campaigns/{id}/redemptions/export", "api", "campaign.export_redemptions api")
    walk.request(
        "GET /v1/code-sets/{id}/redemptions/export", "api-codes", "code_set.export_redemptions api-codes"
    )
    with walk.recording():
        walk.client.head("/v1/campaigns/api/wins/export").raise_for_status()

    grant = post("campaigns/{id}/grants", "api", user_id="alice", reference="order-1")
    walk.find_grant(app, "alice", grant)
    post("campaigns/{id}/grants/revoke", "api", f"grant.revoke {grant['id']}", reference="order-1")

    codes = post("code-sets/{id}/issues", "api-codes", count=6)["codes"]
    walk.find_in_history(app, codes[0], "issued")
    walk.find_grant(app, "bob", post("campaigns/{id}/exchanges", "api", user_id="bob", code=codes[0]))
    walk.find_in_history(app, codes[0], "redeemed")
    # Another key takes each first step, so that the second must name its own.
    post("redemptions/{id}/rollback", app.codes.redeem(codes[1]).id)
    walk.find_in_history(app, codes[1], "rolled_back")
    post("redemptions", None, code=codes[1])
    walk.find_in_history(app, codes[1], "redeemed")
    post("holds/{id}/confirm", app.codes.hold(codes[2]).id)
    walk.find_in_history(app, codes[2], "redeemed")
    post("holds/{id}/release", app.codes.hold(codes[3]).id)
    walk.find_in_history(app, codes[3], "released")
    post("holds", None, code=codes[3])
    walk.find_in_history(app, codes[3], "held")
    post("codes/void", None, "code.void api-codes.*", code=codes[4])
    post("codes/replace", None, "code.replace api-codes.*", code=codes[5])
    walk.request("POST /v1/code-sets", None, "code_set.create api-more", json={"id": "api-more"})
    app.code_sets.create("api-words", source="imported", alphabet="alphanumeric")
    post("code-sets/{id}/codes", "api-words", "code.add api-words", code="WELCOME10")
    post("code-sets/{id}/activate", "api-more", "code_set.activate api-more")
    post("code-sets/{id}/void", "api-more", "code_set.void api-more")

    post("blocks", None, "block.add device:d1", kind="device", value="d1")
    post("blocks/remove", None, "block.remove device:d1", kind="device", value="d1")
    walk.request("POST /v1/blocks/import", None, "block.import", params={"kind": "device"}, content="d2\n")
    post("players/export", None, "player.export", user_id="alice")
    post("players/erase", None, "player.erase", user_id="alice")
    made = post("keys", None, r"key.create k\w+", role="read")
    post("keys/{id}/revoke", made["id"], f"key.revoke {made['id']}")
    person = post("staff", None, r"staff.invite s\w+", email="api@example.com", role="read")["id"]
    walk.request("PUT /v1/staff/{id}", person, f"staff.change {person}", json={"role": "fulfil"})
    post("staff/{id}/disable", person, f"staff.disable {person}")
    post("staff/{id}/reset", person, f"staff.enable {person}")
    post("campaigns/{id}/close", "api", "campaign.close api")

    webhook = post("receivers/webhooks", None, r"receiver.add \w+", url=f"{server.url}/healthz")
    post("receivers/{id}/resend", webhook["id"], f"receiver.resend {webhook['id']}")
    post("receivers/{id}/remove", webhook["id"], f"receiver.remove {webhook['id']}")
    app.events.remove(post("receivers/stream", None, r"receiver.add \w+")["id"])

    reader = app.keys.create("read")
    walk.key_id = reader.id
    walk.client = server.client(reader.secret)
    walk.request("GET /v1/campaigns/{id}/wins/export", "api", "win.export api")


def walk_console(walk, app, server):
    key = app.keys.create("admin")
    walk.key_id = key.id
    # A session changes no promotion. Its row names its key for as long as it lasts.
    with walk.recording():
        walk.client = sign_in(server, key.secret)
    walk.walked.add("POST /console/login")
    assert query(walk.url, "SELECT key_id FROM sessions") == [(key.id,)]

    def post(path, id, *expected, **form):
        return walk.request(f"POST /console/{path}", id, *expected, data=form)

    file = CAMPAIGN.format(id="web")
    for path, form in (
        ("new-campaign", {"file": file, "version": "0"}),
        ("campaigns/{id}/edit", {"file": file.replace("100%", "1/1"), "version": "1"}),
    ):
        review = post(path, "web", **form)
        seal = re.search(r'name="apply" value="(\w+)"', review.text)[1]
        post(path, "web", "campaign.apply web", apply=seal, **form)

    post("campaigns/{id}/copy", "web", "campaign.copy web-2", new_id="web-2")
    post("campaigns/{id}/rehearsal", "web", "campaign.rehearse web-rehearsal")
    post("campaigns/{id}/test-chances", "web-rehearsal")
    walk.find_grant(app, "test-player-1", {"id": "web-rehearsal.3"})
    shown = post("campaigns/{id}/test-code", "web-rehearsal", code_set="web-rehearsal-codes")
    walk.find_in_history(app, re.search(r"TEST\w{8}", shown.text)[0], "issued")
    post("campaigns/{id}/delete", "web-rehearsal", "campaign.delete web-rehearsal")

    win = app.draw("web", "alice")
    post("wins/{id}/fulfil", win.id, f"win.fulfil {win.id}")
    post("wins/{id}/revoke", win.id, f"win.revoke {win.id}", reason="fraud")
    handle = make_handle(app.storage, "alice")
    walk.request("GET /console/players/{handle}/export", handle, "player.export")
    post("players/{handle}/erase", handle, "player.erase")
    walk.request("GET /console/campaigns/{id}/wins/download", "web", "win.export web")
    walk.request("GET /console/campaigns/{id}/redemptions/download", "web", "campaign.export_redemptions web")
    walk.request(
        "GET /console/code-sets/{id}/redemptions/download",
        "web-codes",
        "code_set.export_redemptions web-codes",
    )
    for verb in ("pause", "resume", "close"):
        walk.request("POST /console/campaigns/{id}/state/{verb}", "web", f"campaign.{verb} web", verb=verb)

    form = {"id": "web-old", "source": "imported", "length": "8"}
    walk.request("POST /console/code-sets", None, "code_set.create web-old", data=form)
    post(
        "code-sets/{id}",
        "web-old",
        "code_set.create web-old",
        "code_set.redate web-old",
        expires="8999-01-01",
    )
    walk.request(
        "POST /console/code-sets/{id}/upload", "web-old", "code_set.import web-old", content="12345678\n"
    )
    post("code-sets/{id}/generate", "web-codes", "code_set.generate web-codes", count="2")
    walk.request("GET /console/code-sets/{id}/download", "web-codes", "code_set.export web-codes")
    post("code-sets/{id}/add", "web-old", "code.add web-old", code="2468")
    post("code-sets/{id}/activate", "web-old", "code_set.activate web-old")
    post("code-sets/{id}/void", "web-old", "code_set.void web-old")

    [code] = app.codes.issue("web-codes")
    redemption = walk.request("POST /redeem/redeem", None, json={"code": code}).json()
    walk.find_in_history(app, code, "redeemed")
    walk.request("POST /redeem/undo", None, json={"id": redemption["id"]})
    walk.find_in_history(app, code, "rolled_back")
    post("code-uses/{id}/release", app.codes.hold(code).id)
    walk.find_in_history(app, code, "released")
    page = post("code-sets/{id}/issue", "web-codes").headers["location"]
    issued = re.search(r'<h1 class="mono">(\d+)', walk.client.get(page).text)[1]
    walk.find_in_history(app, issued, "issued")
    post("code-uses/{id}/rollback", app.codes.redeem(issued).id)
    walk.find_in_history(app, issued, "rolled_back")
    new_offer = ("code_set.create web-codes", "code_set.change_offer web-codes")
    post("code-sets/{id}/worth", "web-codes", *new_offer, **{"worth.percent": "5"})
    post("code-sets/{id}/metadata", "web-codes", *new_offer, metadata="points: 1")
    post("code", None, "code.void web-codes.*", code=code, void="yes")

    post("guards/block", None, "block.add device:d3", kind="device", value="d3")
    post("guards/unblock", None, "block.remove device:d3", kind="device", value="d3")
    post("keys", None, r"key.create k\w+", role="read")
    other = app.keys.create("read")
    post("keys/{id}/revoke", other.id, f"key.revoke {other.id}")
    post("staff", None, r"staff.invite s\w+", email="web@example.com", role="read")
    person = app.staff.get("web@example.com").id
    post("staff/{id}", person, f"staff.change {person}", role="redeem")
    post("staff/{id}/reset", person, f"staff.reset {person}")
    post("staff/{id}/disable", person, f"staff.disable {person}")
    post("logout", None)
    assert query(walk.url, "SELECT key_id FROM sessions") == []

    token = token_of(app.staff.reset(person).link)
    walk.key_id = person
    post("join", None, f"staff.join {person}", token=token, name="Ann", password=PASSWORD)
    walk.client.csrf = csrf_token(walk.client.cookies[COOKIE])
    post("account/name", None, f"staff.rename {person}", name="Ann Lee")
    post("account/password", None, f"staff.change_password {person}", current=PASSWORD, password=PASSWORD * 2)


def walk_commands(walk, app, server, folder):
    walk.key_id = "local"
    (folder / "cli.toml").write_text(CAMPAIGN.format(id="cli"))
    (folder / "list.txt").write_text("87654321\n")
    walk.command("campaign apply", "cli.toml", "campaign.apply cli")
    for verb in ("pause", "resume"):
        walk.command(f"campaign {verb}", "cli", f"campaign.{verb} cli")

    walk.command("campaign apply", "cli.toml --dry-run")
    walk.command("campaign copy", "cli cli-test --rehearsal", "campaign.rehearse cli-test")
    walk.command("campaign delete", "cli-test --yes", "campaign.delete cli-test")

    draw = walk.command("draw", "cli carol")
    walk.find_draw(app, "cli", "carol", draw)
    walk.command("wins claim", f"{draw['id']} carol", f"win.claim {draw['id']}")
    walk.command("wins give-codes", "")  # with nothing to do, these two record nothing
    walk.command("wins lapse", "")
    walk.command("wins fulfil", draw["id"], f"win.fulfil {draw['id']}")
    walk.command("wins revoke", f"{draw['id']} --reason fraud", f"win.revoke {draw['id']}")
    walk.command("wins export", "cli -o wins.csv", "win.export cli")
    walk.command("wins export", "cli", "win.export cli")
    walk.command("report", "cli")
    walk.command("report", "cli --recount", "report.recount cli")
    walk.command("redemptions", "cli -o uses.csv", "campaign.export_redemptions cli")
    grant = walk.command("player grant", "cli carol --reference order-1")
    walk.find_grant(app, "carol", grant)
    walk.command("player revoke-grant", "cli --reference order-1", f"grant.revoke {grant['id']}")
    walk.command("player export", "carol --output carol.json", "player.export")
    walk.command("player erase", "carol --yes", "player.erase")
    with walk.monkeypatch.context() as patch:
        patch.setenv("FAIRDRAW_RETENTION_DAYS", "1000")
        query(walk.url, "INSERT INTO guard_hits VALUES ('dora', 'device:d1', 'cli', 0)")
        walk.command("retention", "--yes", "player.retention")
    walk.command("campaign close", "cli --yes", "campaign.close cli")

    walk.command("codes create", "cli-old --source imported --length 8", "code_set.create cli-old")
    walk.command("codes import", "cli-old list.txt --issued", "code_set.import cli-old")
    walk.command("codes export", "cli-old -o codes.csv", "code_set.export cli-old")
    walk.command("codes export", "cli-old", "code_set.export cli-old")
    (folder / "more.txt").write_text("87654322\n")
    walk.command("codes import", "cli-old more.txt", "code_set.import cli-old")
    walk.command("codes add", "cli-old 2027", "code.add cli-old")
    walk.command("codes activate", "cli-old --yes", "code_set.activate cli-old")
    walk.command("codes void-set", "cli-old --yes", "code_set.void cli-old")
    walk.command("codes generate", "cli-codes --count 2", "code_set.generate cli-codes")
    [code] = walk.command("codes issue", "cli-codes")["codes"]
    walk.find_in_history(app, code, "issued")
    redemption = walk.command("codes redeem", code)
    walk.find_in_history(app, code, "redeemed")
    walk.command("codes rollback", redemption["id"])
    walk.find_in_history(app, code, "rolled_back")
    walk.command("codes release", walk.command("codes hold", code)["id"])
    walk.find_in_history(app, code, "held")
    walk.find_in_history(app, code, "released")
    [other] = app.codes.issue("cli-codes")
    walk.command("codes confirm", app.codes.hold(other).id)
    walk.find_in_history(app, other, "redeemed")
    successor = walk.command("codes replace", code, "code.replace cli-codes.*")
    walk.command("codes void", successor["code"], "code.void cli-codes.*")

    walk.command("blocks add", "device d4", "block.add device:d4")
    walk.command("blocks remove", "device d4", "block.remove device:d4")
    walk.command("blocks import", "list.txt --kind device", "block.import")
    made = walk.command("keys create", "--role read", r"key.create k\w+")
    walk.command("keys revoke", made["id"], f"key.revoke {made['id']}")

    person = walk.command("staff invite", "cli@example.com --role read", r"staff.invite s\w+")["id"]
    walk.command("staff change", "cli@example.com --role fulfil", f"staff.change {person}")
    walk.command("staff reset", "cli@example.com", f"staff.reset {person}")
    walk.command("staff disable", "cli@example.com", f"staff.disable {person}")

    webhook = walk.command("events add-webhook", f"{server.url}/healthz", r"receiver.add \w+")
    walk.command("events resend", webhook["id"], f"receiver.resend {webhook['id']}")
    walk.command("events remove", f"{webhook['id']} --yes", f"receiver.remove {webhook['id']}")
    walk.command("events add-stream", "", r"receiver.add \w+")


def walk_drawings(walk, folder):
    """These have a database of their own, since one with a drawing cannot go back to the first schema."""
    url = walk.url
    walk.url = f"sqlite:///{folder}/drawings.db"
    clock = Clock()
    with Fairdraw(walk.url, clock=clock) as app, unseen_by_servers():
        for name in ("cli", "api", "web"):
            launch(app, clock, id=name)
        launch(app, clock, drawing(closes="2100-01-01"), id="post")
        key = app.keys.create("admin")
    signature = SIGNATURES[ROUND]
    walk.key_id = "local"
    (folder / "post.csv").write_text("u1\n")
    imported = "drawing.import post.grand"
    walk.command("drawing import", "post grand post.csv", imported)
    walk.command("drawing seal", "cli grand", "drawing.seal cli.grand")
    walk.command("drawing draw", f"cli grand --signature {signature}", "drawing.draw cli.grand")
    with Server(walk.url) as server:
        walk.key_id = key.id
        walk.client = server.client(key.secret)
        path = "POST /v1/campaigns/{id}/drawings/{drawing}"
        walk.request(f"{path}/seal", "api", "drawing.seal api.grand")
        walk.request(f"{path}/draw", "api", "drawing.draw api.grand", json={"signature": signature})
        walk.request(f"{path}/entrants", "post", imported, content="u2\n")
        walk.client = sign_in(server, key.secret)
        path = "POST /console/campaigns/{id}/drawings/{drawing}"
        walk.request(f"{path}/entrants/upload", "post", imported, content="u3\n")
        walk.request(f"{path}/seal", "web", "drawing.seal web.grand")
        walk.request(f"{path}/draw", "web", "drawing.draw web.grand", data={"signature": signature})
    walk.key_id = "local"
    walk.url = url


def walk_operations(walk, postgres_url):
    """These need the server to have stopped."""
    walk.monkeypatch.setenv("FAIRDRAW_SECRET", "a new secret")
    walk.command("audit seal", "", "database.seal home")
    walk.command("migrate", "--to 0001 --yes", "database.migrate home")
    walk.command("migrate", "", "database.migrate home")
    walk.command("migrate", "")

    # A restore takes the actions back to the backup's time, before the backup's own record.
    with walk.recording("database.restore home"):
        walk.command("backup", "copy.db", "database.backup home")
        walk.run("restore", "copy.db --yes")

    before = walk.actions()
    walk.run("move", postgres_url)
    arrived = query(postgres_url, "SELECT key_id, operation, target FROM actions ORDER BY id")
    assert arrived == [*before, ("local", "database.move", "home")]
    people = "SELECT email, name, password_hash, link_expires_ms FROM staff ORDER BY email"
    assert query(postgres_url, people) == query(walk.url, people) != []
    walk.command("move", "--undo --yes", "database.undo_move home")


@pytest.mark.filterwarnings("ignore::litestar.exceptions.LitestarDeprecationWarning")
@pytest.mark.filterwarnings("ignore:Cyclopts application invoked without tokens")
def test_every_change_and_export_is_recorded_under_its_key(
    sqlite_url, postgres_url, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FAIRDRAW_WEBHOOKS_PRIVATE", "allow")  # the webhooks lead to the walk's own server
    walk = Walk(sqlite_url, monkeypatch, capsys)
    with Demo(sqlite_url, env={"FAIRDRAW_WEBHOOKS_PRIVATE": "allow"}) as server, Fairdraw(sqlite_url) as app:
        walk.walked.add("fairdraw demo")
        made_by_demo = [("local", "campaign.apply"), ("local", "key.create"), ("local", "key.create")]
        assert [action[:2] for action in walk.actions()] == made_by_demo
        walk_api(walk, app, server)
        walk_console(walk, app, server)
        walk_commands(walk, app, server, tmp_path)
        assert server.terminate() == 0
    walk_drawings(walk, tmp_path)
    walk_operations(walk, postgres_url)

    assert walk.walked | SERVICES | known_to_change_nothing() == every_route() | every_command()
