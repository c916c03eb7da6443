"""Guards, tokens and CORS over HTTP."""

import pytest

from tests.api.shop import as_player, draws, new_id, refusal
from tests.support.daemon import wait_until

ORIGIN = "https://shop.example"


def from_shop(shop, campaign, player, headers=None, **client):
    return shop.admin.post(draws(campaign), json={"user_id": player, "client": client}, headers=headers)


def test_key_is_judged_by_client_alone(shop):
    campaign = shop.new_campaign(guards="requests_per_ip = 1")
    headers = {"X-Forwarded-For": "192.0.2.1", "User-Agent": "curl/8.0"}

    assert [from_shop(shop, campaign, player, headers).status_code for player in "abc"] == [200] * 3
    assert from_shop(shop, campaign, "d", ip="192.0.2.1").status_code == 200
    limited = from_shop(shop, campaign, "e", ip="192.0.2.1")
    assert refusal(limited) == (429, "rate_limited")
    assert 0 < int(limited.headers["retry-after"]) == limited.json()["retry_after"] <= 60
    assert refusal(from_shop(shop, campaign, "f", user_agent="curl/8.0")) == (403, "blocked")
    assert refusal(from_shop(shop, campaign, "g", ip="192.0.2.1, 192.0.2.2")) == (400, "invalid_request")
    assert shop.campaigns.get(campaign).draws == 4


@pytest.mark.parametrize("slash", ["", "/"])
def test_token_is_judged_by_its_connection(shop, slash):
    campaign = shop.new_campaign(guards="requests_per_ip = 1")

    def status(player, forwarded, **client):
        headers = as_player(campaign, player) | {"X-Forwarded-For": forwarded}
        return shop.anonymous.post(
            draws(campaign) + slash, json={"client": client}, headers=headers
        ).status_code

    assert status("a", "192.0.2.1", ip="nonsense", user_agent="curl/8.0") == 200
    assert status("b", "198.51.100.9, 192.0.2.1, 10.1.1.1", ip="192.0.2.99") == 429
    assert status("c", "192.0.2.2") == 200
    assert [status(player, "é".encode()) for player in "de"] == [200, 429]


def test_forwarding_headers_are_ignored_without_trusted_proxies(postgres_shop):
    shop = postgres_shop
    campaign = shop.new_campaign(guards="requests_per_ip = 1")
    client = shop.server.client()  # one connection, so one worker

    answers = [
        client.post(draws(campaign), headers=as_player(campaign, n) | {"X-Forwarded-For": f"192.0.2.{n}"})
        for n in "12"
    ]

    assert [answer.status_code for answer in answers] == [200, 429]


def test_token_draws_and_reads_only_as_its_player(shop):
    campaign, other = shop.new_campaign(guards="requests_per_user = 2"), shop.new_campaign()
    me, alice, web = f"/v1/campaigns/{campaign}/me", as_player(campaign), shop.anonymous
    shop.draw(campaign, "bob")

    won = web.post(draws(campaign), headers=alice).json()

    assert web.get(me, headers=alice, params={"user_id": "bob"}).json()["draws"] == [won]
    assert refusal(web.post(draws(campaign), json={"user_id": "bob"}, headers=alice)) == (403, "forbidden")
    assert refusal(web.post(draws(other), headers=alice)) == (403, "forbidden")
    assert refusal(web.get(me, headers=as_player(other))) == (403, "forbidden")
    assert web.get(me, headers=as_player(campaign, exp=1)).json()["expired"] is True
    assert refusal(web.get(me)) == refusal(shop.admin.get(me)) == (401, "unauthenticated")
    assert [web.get(me, headers=alice).status_code for _ in "12"] == [200, 429]


def test_public_view_hides_stock_and_guards_and_follows_changes(shop):
    campaign, path = new_id(), "/v1/campaigns/{}/public"
    assert refusal(shop.anonymous.get(path.format(campaign))) == (404, "not_found")
    campaign = shop.new_campaign(stock=1, guards="requests_per_ip = 77")
    shop.draw(campaign, "alice")
    shop.campaigns.pause(campaign)

    def view():
        return shop.anonymous.get(path.format(campaign)).json()

    wait_until(lambda: view().get("state") == "paused", "the pause to show", 5)
    assert view()["prizes"] == [
        {
            "id": "voucher",
            "name": "10 off",
            "odds": "100%",
            "consolation": False,
            "sold_out": True,
            "guaranteed_by": None,
            "odds_differ_by_segment": False,
            "per_user": None,
            "out_for": None,
            "label": None,
        }
    ]
    assert view().keys().isdisjoint({"guards", "rules", "draws", "seed", "origins"})


def test_only_listed_origins_may_read_answers_and_refusals(shop):
    campaign = shop.new_campaign(
        top='origins = ["HTTPS://Shop.example:443/"]', guards="requests_per_user = 1"
    )
    base, alice = f"/v1/campaigns/{campaign}", as_player(campaign)

    def seen(method, path, headers=None, origin=ORIGIN):
        response = shop.anonymous.request(method, base + path, headers={"Origin": origin, **(headers or {})})
        return response.status_code, response.headers.get("access-control-allow-origin")

    wait_until(lambda: seen("OPTIONS", "/draws") == (204, ORIGIN), "the campaign to be listed", 5)
    preflight = shop.anonymous.options(f"{base}/me", headers={"Origin": ORIGIN})
    assert "Idempotency-Key" in preflight.headers["access-control-allow-headers"]
    assert [seen("POST", "/draws", alice) for _ in "12"] == [(200, ORIGIN), (429, ORIGIN)]
    assert seen("POST", "/draws") == seen("GET", "/me") == (401, ORIGIN)
    assert seen("GET", "/me", alice) == seen("GET", "/public") == (200, ORIGIN)
    assert seen("GET", "/public", origin=f"{ORIGIN}.other.example") == (200, None)
    assert seen("OPTIONS", "/draws", origin="null")[1] is None
    assert seen("GET", "", shop.auth("admin")) == (200, None)


def test_block_reaches_the_server_and_spares_a_retry(each_shop):
    shop, subject = each_shop, {"kind": "device", "value": new_id()}
    campaign = shop.new_campaign(guards='bots = "off"\nrequests_per_user = 0\nrequests_per_device = 0')

    def draw(key=None):
        return from_shop(
            shop, campaign, "alice", key and {"Idempotency-Key": key}, device_id=subject["value"]
        )

    won = draw("first").json()
    block = shop.admin.post("/v1/blocks", json=subject | {"reason": "chargebacks"}).json()

    wait_until(lambda: draw().status_code == 403, "the block to hold", 3)
    assert draw("first").json() == won
    assert block in shop.admin.get("/v1/blocks").json()["blocks"]
    assert shop.admin.post("/v1/blocks/remove", json=subject).status_code == 200
    assert draw().status_code == 200


def test_me_tells_of_a_block_unless_it_passes_for_a_loss(each_shop):
    shop, cheat = each_shop, new_id()
    refusing, hiding = shop.new_campaign(), shop.new_campaign(top='when_blocked = "no_prize"')

    def is_blocked(campaign, player, slash="", **claims):
        headers = as_player(campaign, player, **claims)
        return shop.anonymous.get(f"/v1/campaigns/{campaign}/me{slash}", headers=headers).json()["blocked"]

    for kind in ("device", "account"):
        shop.admin.post("/v1/blocks", json={"kind": kind, "value": cheat}).raise_for_status()
    wait_until(lambda: is_blocked(refusing, cheat), "the block", 5)

    assert is_blocked(refusing, cheat, "/") and is_blocked(refusing, "bob", device_id=cheat)
    assert is_blocked(refusing, "bob") is is_blocked(hiding, cheat) is False
