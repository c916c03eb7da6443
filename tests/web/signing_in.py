"""A signed-in client, for tests that need no browser."""

import re

from fairdraw.web.session import COOKIE
from tests.api.shop import new_id
from tests.support.staff import hire


def sign_in(server, key):
    """Its POSTs must add `client.csrf`."""
    client = server.client()
    assert client.post("/console/login", data={"key": key}).status_code == 303
    return _with_csrf(client)


def sign_in_as_new(shop, role, campaigns=None):
    """The client of a new member of staff."""
    client = shop.server.client()
    client.cookies[COOKIE] = hire(shop, f"{new_id()}@example.com", role, campaigns=campaigns).token
    return _with_csrf(client)


def _with_csrf(client):
    client.csrf = re.search(r'name="csrf" content="(\w+)"', client.get("/redeem").text)[1]
    return client


def is_signed_in(client):
    return "Sign out" in client.get("/console/code-sets").text
