"""Methods, preconditions and repeated headers, as RFC 9110 has them."""

import pytest

from tests.api.shop import as_player, campaign_toml, draw, draws, new_id, refusal


def without_date(response):
    return {name: value for name, value in response.headers.items() if name != "date"}


def test_head_answers_as_get_does_on_every_route(shop):
    campaign = shop.new_campaign()
    document = shop.anonymous.get("/openapi.json").json()
    paths = [path.replace("{id}", campaign) for path, item in document["paths"].items() if "get" in item]
    paths += [
        "/",
        "/docs",
        "/docs/docs.js",
        "/console",
        "/console/keys",
        "/redeem",
        f"/play/{campaign}",
        "/nowhere",
    ]
    paths.append(f"/v1/campaigns/{campaign}/wins/export?prize=unknown")
    signed_in = shop.server.client(shop.secrets["admin"])
    signed_in.post("/console/login", data={"key": shop.secrets["admin"]})

    for client in (signed_in, shop.anonymous):
        for path in paths:
            head, get = client.head(path), client.get(path)
            assert (head.status_code, head.content) == (get.status_code, b""), path
            assert head.headers["content-type"] == get.headers["content-type"], path
    for path in (f"/v1/campaigns/{campaign}/me", "/docs"):
        head, get = (shop.anonymous.request(m, path, headers=as_player(campaign)) for m in ("HEAD", "GET"))
        assert (head.status_code, without_date(head)) == (200, without_date(get))


@pytest.mark.parametrize(
    "path",
    [
        "/v1/campaigns/{}/wins/export",
        "/v1/campaigns/{}/audit",
        "/console/campaigns/{}/wins/download",
        "/console/campaigns/{}/audit",
        "/console/campaigns/{}/redemptions/download",
        "/console/code-sets/{}-codes/download",
    ],
)
def test_head_builds_no_download_and_records_none(shop, path):
    campaign = shop.new_campaign()
    shop.draw(campaign, "ann")
    shop.campaigns.close(campaign)
    client = shop.server.client(shop.secrets["admin"])
    client.post("/console/login", data={"key": shop.secrets["admin"]})
    actions = shop.actions()

    head = client.head(path.format(campaign))

    assert (head.status_code, shop.actions()) == (200, actions)
    headers = without_date(client.get(path.format(campaign)))
    assert int(headers.pop("content-length")) > 0
    assert without_date(head) == headers


@pytest.mark.parametrize(
    ("path", "allowed"),
    [
        ("/v1/campaigns/x/draws", "GET, HEAD, POST, OPTIONS"),
        ("/v1/campaigns/x/", "GET, HEAD, PUT, OPTIONS"),
        ("/v1/holds", "POST, OPTIONS"),
        ("/console/logout", "POST, OPTIONS"),
        ("/healthz", "GET, HEAD, OPTIONS"),
        ("/", "GET, HEAD, OPTIONS"),
    ],
)
def test_allow_lists_the_methods_of_a_path(shop, path, allowed):
    for method in {"DELETE", "PROPFIND", "GET"} - set(allowed.split(", ")):
        refused = shop.admin.request(method, path)
        assert refusal(refused) == (405, "method_not_allowed")
        assert refused.headers["allow"] == refused.json()["allow"] == allowed
    options = shop.anonymous.options(path)
    assert (options.status_code, options.headers["allow"]) == (204, allowed)


def test_options_knows_the_whole_server_but_no_unknown_path(shop):
    assert shop.anonymous.request("OPTIONS", "/", extensions={"target": b"*"}).status_code == 204
    assert refusal(shop.anonymous.options("/nowhere")) == (404, "not_found")


def test_the_root_leads_to_the_console(shop):
    page = shop.server.client().get("/", follow_redirects=True)

    assert (page.status_code, page.url.path) == (200, "/console")


@pytest.mark.parametrize(
    ("lines", "status"),
    [
        (['"7", "1"'], 200),
        (['"7"', '"1"'], 200),
        ([', "a,b" ,W/"1",'], 200),
        (['"7", "8"'], 412),
        (['"a,1,b"'], 412),
        (['"*"'], 412),
        ([","], 412),
    ],
)
def test_if_match_takes_a_list(shop, lines, status):
    campaign = shop.new_campaign()
    headers = [("If-Match", line) for line in lines]

    edit = shop.admin.put(
        f"/v1/campaigns/{campaign}", content=campaign_toml(campaign, stock=5), headers=headers
    )

    assert edit.status_code == status
    assert shop.campaigns.get(campaign).version == (2 if status == 200 else 1)


def test_a_retried_edit_with_a_list_gets_its_first_answer_and_a_list_creates_nothing(shop):
    def put(campaign):
        headers = {"If-Match": '"0", "1"', "Idempotency-Key": "k"}
        return shop.admin.put(
            f"/v1/campaigns/{campaign}", content=campaign_toml(campaign, stock=5), headers=headers
        )

    campaign = shop.new_campaign()
    first = put(campaign)

    assert (first.status_code, first.content) == (200, put(campaign).content)
    assert refusal(put(new_id())) == (412, "stale_version")


@pytest.mark.parametrize("ending", ["", "/"], ids=["fast route", "framework"])
def test_a_header_sent_twice_counts_once_or_is_refused(shop, ending):
    campaign = shop.new_campaign()
    first = draw(shop.admin, campaign, "ann")
    key, authorization = ("Idempotency-Key", "ann"), *shop.auth("draw").items()

    def retry(*more):
        headers = [key, authorization, *more]
        return shop.anonymous.post(draws(campaign) + ending, json={"user_id": "ann"}, headers=headers)

    assert retry(key, authorization).json() == first.json()
    for other in (("Idempotency-Key", "bob"), *shop.auth("admin").items()):
        refused = retry(other)
        assert refusal(refused) == (400, "invalid_request")
        assert other[0] in refused.text and other[1] not in refused.text
    assert shop.campaigns.get(campaign).draws == 1
