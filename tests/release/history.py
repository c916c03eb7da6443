"""A short life of an installation, which fills every table and makes every kind of log entry."""

import json
import re
from datetime import UTC, datetime, timedelta

from tests.release.pinned import call, query, send
from tests.support.daemon import wait_until

DRAWS_MAX = 200

WINTER = """\
id = "winter"
name = "Winter wheel 冬"
timezone = "Asia/Shanghai"
starts = {yesterday}
ends = {next_week}
when_blocked = "no_prize"

[limits]
draws_per_user = 2
wins_per_user = 2

[[code_sets]]
id = "winter-vouchers"
check_digit = true

[[code_sets]]
id = "cinema"
source = "partner"

[[prizes]]
id = "voucher"
name = "10 off"
odds = "1/3"
stock = 500
code_set = "winter-vouchers"

[[prizes]]
id = "ticket"
odds = "30%"
code_set = "cinema"

[[prizes]]
id = "mug"
odds = "1 in 5"
stock = 18
pace = "day"

[[prizes]]
id = "phone"
moments = "random"
stock = 3

[[prizes]]
id = "sticker"
consolation = true
"""

# It has no end, so it is open whenever a test runs.
SPRING = """\
id = "spring"
name = "Spring sale"
timezone = "Europe/London"
when_busy = "no_prize"
origins = ["https://shop.example"]

[guards]
requests_per_user = 100
bots = "observe"

[limits]
draws_per_user = 25

[[code_sets]]
id = "spring-vouchers"
expires = 8999-12-31

[[code_sets]]
id = "packs"
length = 10

[[exchanges]]
code_set = "packs"
chances = 2

[[prizes]]
id = "voucher"
name = "5 off"
odds = "50%"
stock = 1000
stock_per_day = 500
value = 4.99
code_set = "spring-vouchers"

[[prizes]]
id = "hat"
odds = "10%"
per_user = 1
"""

GALA = """\
id = "gala"
database = "gala"
timezone = "America/New_York"
starts = {yesterday}
ends = {next_week}

[limits]
draws_per_user_per_day = 20

[[code_sets]]
id = "gala-passes"

[[prizes]]
id = "pass"
odds = "40%"
code_set = "gala-passes"

[[prizes]]
id = "wine"
odds = "30%"
stock = 400
pace = "hour"
carry_over = false

[[prizes]]
id = "car"
moments = "random"
stock = 500

[[prizes]]
id = "cake"
moments = [{tomorrow}T09:30:00, {tomorrow}T15:00:00]
"""


def campaign_files():
    today = datetime.now(UTC).date()
    dates = {
        "yesterday": today - timedelta(days=1),
        "tomorrow": today + timedelta(days=1),
        "next_week": today + timedelta(days=7),
    }
    return {"winter": WINTER.format(**dates), "spring": SPRING, "gala": GALA.format(**dates)}


class History:
    """Each request and call carries an idempotency key, and is kept with its answer."""

    def __init__(self, installation, app, server, folder):
        self.installation = installation
        self.app = app
        self.server = server
        self.folder = folder
        self.client = server.client()
        self.keys = {role: app.keys.create(role, role).secret for role in ("admin", "draw", "redeem", "read")}
        self.keys["issue"] = app.keys.create("issue", "kiosk", ["coupons", "packs"]).secret
        self.requests = []
        self.calls = []

    def live(self, files, webhook_url):
        self.webhook_secret = self.app.events.add_webhook(webhook_url).secret
        self.run_winter(files["winter"])
        self.run_spring(files["spring"])
        self.run_gala(files["gala"])
        self.use_codes()
        self.use_library()
        self.use_till()
        self.manage_blocks()
        self.manage_receivers()
        wait_until(lambda: query(self.installation.home_url, "SELECT 1 FROM pulses"), "live statistics")
        wait_until(lambda: query(self.installation.home_url, "SELECT 1 FROM suspects"), "a bot verdict")

    def ask(self, role, path, body=None, method="POST", headers=None):
        headers = {"Idempotency-Key": f"request-{len(self.requests)}", **(headers or {})}
        if role:
            headers["Authorization"] = f"Bearer {self.keys[role]}"
        if not isinstance(body, str):
            body = json.dumps(body or {})
        request = {"method": method, "path": path, "headers": headers, "body": body}
        response = send(self.client, request)
        assert response.status_code == 200, (path, response.text)
        self.requests.append(request | {"answer": response.json()})
        return response.json()

    def call(self, name, *args, **options):
        options["idempotency_key"] = f"call-{len(self.calls)}"
        answer = call(self.app, name, *args, **options)
        self.calls.append({"name": name, "args": args, "options": options, "answer": answer})
        return answer

    def draw(self, campaign, player, **more):
        return self.ask("draw", f"/v1/campaigns/{campaign}/draws", {"user_id": player, **more})

    def win(self, campaign, prize):
        """New players draw until one wins `prize`."""
        for _ in range(DRAWS_MAX):
            draw = self.draw(campaign, f"player-{len(self.requests)}")
            if draw["prize"] and draw["prize"]["id"] == prize:
                return draw
        raise AssertionError(f"no one won {prize}")

    def import_codes(self, set_id, text, **options):
        file = self.folder / "codes.txt"
        file.write_text(text)
        self.app.code_sets.import_file(set_id, file, no_header=True, **options)

    def run_winter(self, file):
        """It exists already, with a seed that is not sealed."""
        winter = "/v1/campaigns/winter"
        for number in range(DRAWS_MAX):
            self.draw("winter", f"early-{number}")
            if query(self.installation.home_url, "SELECT 1 FROM log_entries WHERE body LIKE '%shortage%'"):
                break
        self.import_codes("cinema", "FILM-AAAA\nFILM-BBBB\nFILM-CCCC\nFILM-DDDD\n")
        self.win("winter", "ticket")
        self.ask("admin", f"{winter}/pause")
        edited = file.replace("stock = 500", "stock = 600")
        self.ask("admin", winter, edited, method="PUT", headers={"If-Match": '"1"'})
        self.ask("admin", f"{winter}/resume")

        grant = {"user_id": "alice", "reference": "order-1", "count": 3, "expires": "8999-01-01T00:00:00Z"}
        self.ask("draw", f"{winter}/grants", grant)
        for _ in range(3):
            self.draw("winter", "alice")
        self.ask("draw", f"{winter}/grants/revoke", {"reference": "order-1"})
        self.draw("winter", "robot", client={"ip": "203.0.113.9", "user_agent": "curl/8.5.0"})

        self.ask("admin", f"/v1/wins/{self.win('winter', 'voucher')['id']}/fulfil", {"note": "parcel 17"})
        self.ask("admin", f"/v1/wins/{self.win('winter', 'voucher')['id']}/revoke", {"reason": "staff"})
        restock = {"reason": "refunded", "restock": True}
        self.ask("admin", f"/v1/wins/{self.win('winter', 'voucher')['id']}/revoke", restock)
        self.app.draw("winter", "erin")
        self.ask("admin", "/v1/players/erase", {"user_id": "erin"})
        self.ask("admin", f"{winter}/close")

    def run_spring(self, file):
        self.ask("admin", "/v1/campaigns", file)
        for _ in range(18):  # the keys of a player's later draws are found in another way
            self.draw("spring", "alice")
        self.draw("spring", "玩家 one")
        self.ask("draw", "/v1/campaigns/spring/grants", {"user_id": "bob", "reference": "order-2"})
        [pack] = self.ask("issue", "/v1/code-sets/packs/issues", {"count": 1})["codes"]
        self.ask("draw", "/v1/campaigns/spring/exchanges", {"user_id": "bob", "code": pack})
        self.ask("redeem", "/v1/redemptions", {"code": self.win("spring", "voucher")["code"]})
        self.ask("admin", "/v1/codes/replace", {"code": self.win("spring", "voucher")["code"]})
        self.live_codes = [self.win("spring", "voucher")["code"]]

    def run_gala(self, file):
        self.ask("admin", "/v1/campaigns", file)
        self.draw("gala", "alice")
        self.ask("draw", "/v1/campaigns/gala/grants", {"user_id": "bob", "reference": "order-3"})
        win = self.win("gala", "pass")
        self.ask("redeem", "/v1/redemptions", {"code": win["code"], "reference": "door-1"})
        self.ask("admin", f"/v1/wins/{win['id']}/fulfil")
        self.live_codes.append(self.win("gala", "pass")["code"])

    def use_codes(self):
        self.ask("admin", "/v1/code-sets", {"id": "coupons", "uses": 2, "valid_from": "2020-01-01"})
        codes = self.ask("issue", "/v1/code-sets/coupons/issues", {"count": 7, "user_id": "carol"})["codes"]
        self.ask("redeem", "/v1/redemptions", {"code": codes[0], "reference": "order-4", "user_id": "carol"})
        redemption = self.ask("redeem", "/v1/redemptions", {"code": codes[1], "code_set": "coupons"})
        self.ask("redeem", f"/v1/redemptions/{redemption['id']}/rollback")
        hold = self.ask("redeem", "/v1/holds", {"code": codes[2], "reference": "basket-1"})
        self.ask("redeem", f"/v1/holds/{hold['id']}/confirm")
        hold = self.ask("redeem", "/v1/holds", {"code": codes[3]})
        self.ask("redeem", f"/v1/holds/{hold['id']}/release")
        self.open_hold = self.ask("redeem", "/v1/holds", {"code": codes[4], "seconds": 3600})["id"]
        self.ask("admin", "/v1/codes/void", {"code": codes[5], "reason": "leaked"})
        self.ask("admin", "/v1/codes/replace", {"code": codes[6], "reason": "lost"})
        self.coupons = codes

        self.ask("admin", "/v1/code-sets", {"id": "legacy", "source": "imported", "length": 8})
        self.import_codes("legacy", "00123456\n00987654\n", issued=True)
        self.ask("admin", "/v1/code-sets", {"id": "misprint"})
        self.app.code_sets.generate("misprint", 3)
        self.ask("admin", "/v1/code-sets/misprint/void")
        guess = {"code": "000000000000", "user_id": "mallory"}
        assert self.server.client(self.keys["redeem"]).post("/v1/codes/check", json=guess).status_code == 404

    def use_library(self):
        self.call("draw", "spring", "dave")
        packs = self.call("codes.issue", "packs", 3, user_id="dave")
        self.call("exchange", "spring", "dave", packs[0])
        self.call("codes.redeem", packs[1], reference="order-5")
        self.call("codes.hold", packs[2], seconds=3600)

    def use_till(self):
        browser = self.server.client()
        assert browser.post("/console/login", data={"key": self.keys["redeem"]}).status_code == 303
        session = {
            "Cookie": "; ".join(f"{name}={value}" for name, value in browser.cookies.items()),
            "X-CSRF-Token": re.search(r'name="csrf" content="(\w+)"', browser.get("/redeem").text)[1],
        }
        self.ask(None, "/redeem/redeem", {"code": "00123456"}, headers=session)

    def manage_blocks(self):
        self.ask("admin", "/v1/blocks", {"kind": "account", "value": "mallory", "reason": "chargebacks"})
        self.ask("admin", "/v1/blocks", {"kind": "device", "value": "d-1", "expires": "8999-01-01T00:00:00Z"})
        self.ask("admin", "/v1/blocks/import?kind=ip&reason=proxy", "198.51.100.0/24\n2001:db8::/32\n")
        self.ask("admin", "/v1/blocks/remove", {"kind": "ip", "value": "198.51.100.0/24"})
        revoked = self.app.keys.create("admin", "left the company")
        self.app.keys.revoke(revoked.id)
        self.revoked_key = revoked.secret

    def manage_receivers(self):
        [webhook] = self.app.events.receivers().receivers
        wait_until(lambda: self.app.events.failed(webhook.id).events, "an event to be given up")
        self.ask("admin", f"/v1/receivers/{webhook.id}/resend")
        wait_until(lambda: self.app.events.failed(webhook.id).events, "it to be given up again")
        stream = self.ask("admin", "/v1/receivers/stream", {"types": ["draw.won"]})
        self.ask("admin", f"/v1/receivers/{stream['id']}/remove")

    def reads(self):
        """Library calls that show what is stored."""
        reads = [("campaigns.get", name) for name in ("winter", "spring", "gala")]
        reads += [("wins.page", name) for name in ("winter", "spring", "gala")]
        reads += [("codes.check", code) for code in (*self.coupons, *self.live_codes)]
        reads += [("code_sets.get", name) for name in ("coupons", "legacy", "cinema", "gala-passes")]
        reads += [("codes.history", self.coupons[0]), ("player_file", "bob"), ("player", "spring", "alice")]
        return [*reads, ("keys.list",), ("blocks.list",), ("suspects",), ("actions",)]
