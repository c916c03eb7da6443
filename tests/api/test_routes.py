"""The routes that the framework serves."""

import re
from functools import reduce
from pathlib import Path

import pytest

from tests.access.routes import ADMITTED
from tests.api.shop import campaign_toml, draw, draws, new_id, refusal
from tests.support.daemon import wait_until


def test_new_key_works_at_once_and_stops_when_revoked(each_shop):
    shop = each_shop
    campaign = shop.new_campaign()
    made = shop.admin.post("/v1/keys", json={"role": "draw", "name": "till"}).json()
    client = shop.server.client(made["secret"])
    assert draw(client, campaign, "alice").status_code == 200
    listed = shop.admin.get("/v1/keys").text
    assert made["id"] in listed and made["secret"] not in listed

    assert shop.admin.post(f"/v1/keys/{made['id']}/revoke").json()["revoked"]

    wait_until(lambda: draw(client, campaign, "alice").status_code == 401, "the key to be refused", 5)
    assert refusal(client.get(draws(campaign), params={"user_id": "alice"})) == (401, "unauthenticated")


def test_edit_needs_the_current_etag_in_toml_or_json(shop):
    campaign = new_id()
    path = f"/v1/campaigns/{campaign}"

    def put(stock, tag=None):
        headers = {"If-Match": tag} if tag else {}
        return shop.admin.put(path, content=campaign_toml(campaign, stock=stock), headers=headers)

    assert put(10).json()["created"]
    read = shop.admin.get(path)
    assert put(10).json()["changes"] == []
    for tag in (None, '"7"', "nonsense"):
        assert refusal(put(20, tag)) == (412, "stale_version")

    edited = put(20, read.headers["etag"])
    assert (edited.headers["etag"], len(edited.json()["changes"])) == ('"2"', 1)
    rules = read.json()["rules"]
    assert refusal(shop.admin.put(path, json=rules, headers={"If-Match": '"1"'})) == (412, "stale_version")
    restored = shop.admin.put(path, json=rules, headers={"If-Match": 'W/"2"'})
    assert restored.json()["campaign"]["prizes"][0]["stock"] == 10
    assert put(30, "*").headers["etag"] == '"4"'


@pytest.mark.parametrize("tag", ["*", '"1"'])
def test_if_match_never_creates_a_campaign(shop, tag):
    campaign = new_id()
    path = f"/v1/campaigns/{campaign}"

    response = shop.admin.put(path, content=campaign_toml(campaign), headers={"If-Match": tag})

    assert refusal(response) == (412, "stale_version")
    assert shop.admin.get(path).status_code == 404


def test_wrong_campaign_lists_its_faults(shop):
    response = shop.admin.post("/v1/campaigns", content=campaign_toml(new_id(), odds="10", stock=-1))

    assert refusal(response) == (400, "invalid_request")
    assert {fault["field"] for fault in response.json()["faults"]} == {"prizes[0].odds", "prizes[0].stock"}


def test_retried_post_gets_its_first_result_and_changes_nothing(shop):
    campaign, once = new_id(), {"Idempotency-Key": "k"}
    path = f"/v1/campaigns/{campaign}"

    def create(**rules):
        return shop.admin.post("/v1/campaigns", content=campaign_toml(campaign, **rules), headers=once)

    assert create().json()["created"] and create().json()["created"]
    assert refusal(create(stock=5)) == (422, "key_reused")
    paused = shop.admin.post(f"{path}/pause", headers=once)
    assert shop.admin.post(f"{path}/resume", headers=once).json()["state"] == "open"
    assert shop.admin.post(f"{path}/pause", headers={"Idempotency-Key": '"k"'}).content == paused.content
    assert shop.admin.get(path).json()["state"] == "open"
    assert shop.admin.post(f"{path}/close", headers=once).json()["state"] == "closed"
    assert refusal(shop.admin.post(f"{path}/resume")) == (409, "not_open")


def test_creating_a_key_is_never_replayed(shop):
    made = [
        shop.admin.post("/v1/keys", json={"role": "read"}, headers={"Idempotency-Key": "k"}) for _ in "12"
    ]

    assert made[0].json()["secret"] != made[1].json()["secret"]


def test_player_route_lists_draws_and_hides_codes_from_a_read_key(shop):
    campaign, player = shop.new_campaign(stock=1, limits="draws_per_user = 5"), "张 a/b+c&d"
    won, lost = (shop.admin.post(draws(campaign), json={"user_id": player}).json() for _ in "12")

    def view(role, **query):
        params = {"user_id": player, **query}
        return shop.anonymous.get(draws(campaign), params=params, headers=shop.auth(role)).json()

    assert [view("draw")[name] for name in ("draws_made", "wins", "draws_left")] == [2, 1, 3]
    assert view("draw")["draws"] == [lost, won]
    assert view("draw", only_wins=True)["draws"] == view("draw", before=2)["draws"] == [won]
    assert won["code"] not in str(view("read"))


@pytest.mark.parametrize(
    ("route", "status"),
    [
        ("GET /nowhere", 404),
        ("GET /docs/missing.js", 404),
        ("DELETE /v1/campaigns/x", 405),
        ("GET /v1/campaigns/a%00b", 404),
        ("POST /v1/campaigns/a%00b/pause", 404),
        ("POST /v1/keys/a%00b/revoke", 404),
        ("GET /v1/campaigns?after=%00", 400),
        ("GET /v1/campaigns/x/draws", 400),
        ("GET /v1/campaigns/x/draws?user_id=%00", 400),
        ("GET /v1/campaigns/x/draws?user_id=a&before=soon", 400),
    ],
)
def test_wrong_address_gets_a_problem_document(each_shop, route, status):
    assert refusal(each_shop.admin.request(*route.split()))[0] == status


def test_openapi_and_the_manual_list_every_route(shop):
    response = shop.anonymous.get("/openapi.json")
    document = response.json()
    listed = {f"{method.upper()} {path}" for path, item in document["paths"].items() for method in item}
    manual = (Path(__file__).parents[2] / "docs/reference/api.md").read_text()

    assert listed == {route for route in ADMITTED if " /v1/" in route} | {
        "GET /healthz",
        "GET /readyz",
        "GET /metrics",
    }
    assert not [route for route in listed if f"`{route}`" not in manual]
    assert "requestBody" in document["paths"]["/v1/campaigns/{id}/draws"]["post"]
    references = re.findall(r'"\$ref":"#/([^"]+)"', response.text)
    assert len(references) == response.text.count('"$ref"') > 0
    for reference in references:
        assert reduce(dict.get, reference.split("/"), document), reference


def test_docs_page_needs_no_other_host(shop):
    page = shop.anonymous.get("/docs")
    assets = re.findall(r'(?:src|href)="(?!data:)([^"]+)"', page.text)

    assert assets
    for asset in assets:
        url = page.url.join(asset)
        assert url.netloc == page.url.netloc
        assert shop.anonymous.get(url).status_code == 200
