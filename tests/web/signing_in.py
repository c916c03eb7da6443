"""A signed-in client, for tests that need no browser."""

import re

from fairdraw.web.session import COOKIE
from tests.api.shop import new_id

PASSWORD = "a long enough phrase"


def sign_in(server, key):
    """Its POSTs must add `client.csrf`."""
    client = server.client()
    assert client.post("/console/login", data={"key": key}).status_code == 303
    return _with_csrf(client)


def hire(shop, role, campaigns=None):
    """The client of a new member of staff."""
    link = shop.staff.invite(f"{new_id()}@example.com", role, campaigns=campaigns).link
    client = shop.server.client()
    client.cookies[COOKIE] = shop.accounts.join(re.split("[#=]", link)[-1], role.title(), PASSWORD).token
    return _with_csrf(client)


def _with_csrf(client):
    client.csrf = re.search(r'name="csrf" content="(\w+)"', client.get("/redeem").text)[1]
    return client


def is_signed_in(client):
    return "Sign out" in client.get("/console/code-sets").text
