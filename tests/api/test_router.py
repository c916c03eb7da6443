"""The draw route."""

import json
import re

from fairdraw.api import fast_routes
from tests.api.shop import draw, draws, log_lines, read_raw, refusal, send_raw
from tests.support.load import draw_all, new_players

BAD_BODIES = [
    b"",
    b"{",
    b"[]",
    b"null",
    b"user_id=alice",
    b'{"user_id": 7}',
    b'{"user_id": ""}',
    b'{"user_id": "a\\u0000b"}',
    b'{"user_id": "a\\nb"}',
    b'{"user_id": "\\ud800"}',
    b'{"user_id": "\xff"}',
    b'{"user_id": "%s"}' % (b"x" * 257),
    b'{"userid": "alice"}',
    b'{"user_id": "alice", "client": {"ip": 1}}',
    b'{"user_id": "alice", "client": %s}' % (b"[" * 10_000),
]


def test_a_draw_that_waits_for_nothing_and_one_that_takes_a_task_agree(shop):
    campaign, paused = shop.new_campaign(limits="draws_per_user = 1"), shop.new_campaign()
    shop.campaigns.pause(paused)
    shop.draw(campaign, "alice", "first")
    alice, allowed = b'{"user_id": "alice"}', shop.auth("draw")
    cases = [
        (campaign, {}, alice, 401),
        (campaign, {}, b"{", 401),
        (campaign, {"Authorization": "Bearer fd_unknown"}, alice, 401),
        (campaign, {"Authorization": "Bearer é".encode()}, alice, 401),
        (campaign, {"Authorization": f"Basic {shop.secrets['draw']}"}, alice, 401),
        (campaign, shop.auth("read"), alice, 403),
        (campaign, shop.auth("redeem"), b"{", 403),
        *((campaign, allowed, body, 400) for body in BAD_BODIES),
        (campaign, allowed | {"Idempotency-Key": "k" * 256}, alice, 400),
        (campaign, allowed | {"Idempotency-Key": ""}, alice, 400),
        (campaign, allowed | {"Idempotency-Key": "é".encode()}, alice, 400),
        ("missing", allowed, alice, 404),
        (paused, allowed, alice, 409),
        (campaign, allowed, alice, 409),
        (campaign, allowed, alice + b" " * 20_000, 413),
        (campaign, allowed | {"Idempotency-Key": "first"}, alice, 200),
        (campaign, shop.auth("admin") | {"Idempotency-Key": '"first"'}, b"\xef\xbb\xbf" + alice, 200),
    ]

    def seen(path, headers, body):
        response = shop.anonymous.post(path, headers=headers | {"Connection": "close"}, content=body)
        names = ("content-type", "www-authenticate", "retry-after")
        return response.status_code, response.json(), [response.headers.get(name) for name in names]

    for target, headers, body, status in cases:
        plain = seen(draws(target), headers, body)
        assert plain[0] == status, (headers, body[:60], plain)
        assert seen(draws(target) + "/", headers, body) == plain, (headers, body[:60])


def test_every_spelling_of_a_fast_route_is_answered_before_the_framework(shop):
    campaign = shop.new_campaign()
    for route in fast_routes.ROUTES:
        path = route.path.replace(fast_routes.ID, campaign)
        for spelling in (
            path,
            f"{path}/",
            f"{path}?a=b",
            path.replace("/v1/", "/v1//"),
            path.replace("v1", "v%31"),
        ):
            assert refusal(shop.admin.post(spelling, json={"unknown": 1})) == (400, "invalid_request"), (
                spelling
            )


def pipelined(shop, requests):
    """Send all but each request's last byte, then the last bytes, so that they arrive at once."""
    sent = [
        send_raw(
            shop.server, f"POST {path}", shop.auth("draw") | extra | {"Content-Length": len(body) + 1}, body
        )
        for path, extra, body in requests
    ]
    for connection in sent:
        connection.sendall(b" ")
    return [read_raw(connection) for connection in sent]


def test_bad_requests_do_not_harm_their_batch(each_shop):
    campaign = each_shop.new_campaign()
    bad = [(draws(campaign), {}, body) for body in BAD_BODIES]
    bad_ids = ["missing", "a%00b", "%ff", "%F0%9F%8E%81", "a'b%22", "x" * 5_000]
    bad += [(draws(id), {}, b'{"user_id": "alice"}') for id in bad_ids]
    players = ["张伟", "🎁" * 256, "o'brien\\\"%s", *new_players(len(bad) - 3)]
    good = [(draws(campaign), {}, json.dumps({"user_id": player}).encode()) for player in players]

    answers = pipelined(each_shop, [request for pair in zip(good, bad, strict=True) for request in pair])

    assert [answer.status_code for answer in answers[::2]] == [200] * len(good)
    expected = [(400, "invalid_request")] * len(BAD_BODIES) + [(404, "not_found")] * len(bad_ids)
    assert [refusal(answer) for answer in answers[1::2]] == expected
    assert each_shop.campaigns.get(campaign).draws == len(good)


def test_fifty_requests_with_one_key_make_one_draw(each_shop):
    campaign = each_shop.new_campaign()

    answers = pipelined(
        each_shop, [(draws(campaign), {"Idempotency-Key": "k"}, b'{"user_id": "alice"}')] * 50
    )

    assert {(answer.status_code, answer.content) for answer in answers} == {(200, answers[0].content)}
    assert each_shop.campaigns.get(campaign).draws == 1


def test_several_workers_oversell_nothing(postgres_shop):
    shop = postgres_shop
    campaign = shop.new_campaign(stock=137)

    load = draw_all(shop.server.port, shop.secrets["draw"], campaign, new_players(600))

    codes = [code for body in load.drawn().values() if (code := json.loads(body)["code"])]
    assert len(load.drawn()) == 600
    assert len(codes) == len(set(codes)) == 137
    assert len({line["pid"] for line in log_lines(shop.server) if line["event"] == "serving"}) == 3
    assert shop.check().ok


def test_win_carries_its_prize_and_a_code(shop):
    won = draw(shop.admin, shop.new_campaign(limits="draws_per_user = 3"), "alice").json()

    assert (won["outcome"], won["prize"], won["draws_left"]) == (
        "won",
        {"id": "voucher", "name": "10 off"},
        2,
    )
    assert re.fullmatch(r"[1-9][0-9]{11}", won["code"])


def test_logs_are_json_lines_without_keys_or_codes(each_shop):
    shop = each_shop
    code = draw(shop.admin, shop.new_campaign(), "alice").json()["code"]
    made = shop.admin.post("/v1/keys", json={"role": "read"}).json()["secret"]
    shop.admin.post(f"/v1/keys/{made}/revoke")
    shop.admin.post(draws(code), content=made)

    assert all({"event", "level", "timestamp"} <= line.keys() for line in log_lines(shop.server))
    assert "serving" in shop.server.log()
    assert not [secret for secret in (code, made, *shop.secrets.values()) if secret in shop.server.log()]
