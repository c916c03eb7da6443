import socket

import pytest

from tests.api.shop import campaign_toml, draws, new_id, read_raw, refusal, send_raw

CHUNKED = {"Transfer-Encoding": "chunked"}


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("route", ["draw", "campaign"])
def test_body_may_reach_its_limit_but_not_pass_it(shop, route, chunked):
    path, body = {
        "draw": (draws(shop.new_campaign()), b'{"user_id": "alice"}'.ljust(16 * 1024)),
        "campaign": ("/v1/campaigns", campaign_toml(new_id()).encode().ljust(256 * 1024)),
    }[route]
    assert shop.admin.post(path, content=iter([body[:9], body[9:]]) if chunked else body).status_code == 200

    # The refusal comes without waiting for the body's end.
    framing, sent = (CHUNKED, chunk(body + b" ")) if chunked else ({"Content-Length": len(body) + 1}, b"")
    connection = send_raw(shop.server, f"POST {path}", shop.auth("admin") | framing, sent)
    assert refusal(read_raw(connection)) == (413, "too_large")


def test_stalled_bodies_are_refused_and_hold_up_no_one(shop):
    campaign, body = shop.new_campaign(), b'{"user_id": "alice"}'
    stalled = [
        send_raw(shop.server, f"POST {path}", shop.auth("admin") | framing, sent)
        for path in (draws(campaign), "/v1/campaigns")
        for framing, sent in (({"Content-Length": 100}, body), (CHUNKED, chunk(body)))
    ]

    assert shop.admin.post(draws(campaign), json={"user_id": "bob"}).status_code == 200
    assert [refusal(read_raw(connection)) for connection in stalled] == [(400, "invalid_request")] * 4
    assert shop.campaigns.get(campaign).draws == 1


@pytest.mark.parametrize("fault", ["short", "no_last_chunk", "broken_chunk"])
def test_campaign_file_that_is_cut_short_is_not_applied(shop, fault):
    campaign = new_id()
    start = campaign_toml(campaign).partition("stock")[0].encode()  # valid, but with unlimited stock
    framing, sent = {
        "short": ({"Content-Length": len(start) + 50}, start),
        "no_last_chunk": (CHUNKED, chunk(start)),
        "broken_chunk": (CHUNKED, chunk(start) + b"not a size\r\n"),
    }[fault]
    assert shop.admin.get("/v1/campaigns").status_code == 200

    with send_raw(
        shop.server, f"PUT /v1/campaigns/{campaign}", shop.auth("admin") | framing, sent
    ) as connection:
        connection.shutdown(socket.SHUT_WR)
        answer = connection.recv(4096)

    assert b" 200 " not in answer
    whole = shop.admin.put(f"/v1/campaigns/{campaign}", content=campaign_toml(campaign))
    assert whole.json().get("created"), whole.text


def test_oversized_headers_are_refused(shop):
    assert shop.anonymous.get("/healthz", headers={"X-Padding": "x" * 200_000}).status_code == 431
