"""An installation with keys and campaigns, and the checks that the API's tests share."""

import json
import secrets
import socket
import time
from contextlib import closing
from http.client import HTTPResponse

import httpx
import jwt

from fairdraw import Fairdraw

TOKEN_SECRET = secrets.token_hex(32)


def campaign_toml(campaign, *, odds="100%", stock=1_000_000, limits="", guards="", top=""):
    return f"""
id = "{campaign}"
name = "Sale"
{top}
[guards]
{guards}
[limits]
{limits}
[[code_sets]]
id = "{campaign}-codes"
[[prizes]]
id = "voucher"
name = "10 off"
odds = "{odds}"
stock = {stock}
code_set = "{campaign}-codes"
"""


def new_id():
    return f"c{secrets.token_hex(4)}"


class Shop(Fairdraw):
    def __init__(self, url):
        super().__init__(url)
        self.url = url
        self.secrets = {
            role: self.keys.create(role).secret for role in ("admin", "draw", "issue", "redeem", "read")
        }

    def new_campaign(self, **rules):
        return self.campaigns.apply_toml(campaign_toml(new_id(), **rules)).campaign.id

    def auth(self, role):
        return {"Authorization": f"Bearer {self.secrets[role]}"}


def as_player(campaign, player="alice", **claims):
    """The headers of a browser that holds a token."""
    token = jwt.encode(
        {"sub": player, "aud": campaign, "exp": int(time.time()) + 600, **claims}, TOKEN_SECRET
    )
    return {"Authorization": f"Bearer {token}", "User-Agent": "Mozilla/5.0"}


def draws(campaign):
    return f"/v1/campaigns/{campaign}/draws"


def draw(client, campaign, player):
    return client.post(draws(campaign), json={"user_id": player}, headers={"Idempotency-Key": player})


def refusal(response):
    """The status and reason of what must be a problem document."""
    assert response.headers["content-type"] == "application/problem+json", response.text
    document = response.json()
    assert document["status"] == response.status_code
    assert document["title"] and document["detail"]
    return response.status_code, document["reason"]


def log_lines(server):
    return [json.loads(line) for line in server.log().splitlines()]


def send_raw(server, request_line, headers, body=b""):
    """Send exactly these bytes, and leave the connection open."""
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=30)
    lines = [f"{request_line} HTTP/1.1", "Host: localhost", *(f"{k}: {v}" for k, v in headers.items())]
    connection.sendall("\r\n".join([*lines, "", ""]).encode() + body)
    return connection


def read_raw(connection):
    with connection, closing(HTTPResponse(connection)) as response:
        response.begin()
        return httpx.Response(response.status, headers=response.getheaders(), content=response.read())
