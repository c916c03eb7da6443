"""A signed-in client, for tests that need no browser."""

import re


def sign_in(server, key):
    """Its POSTs must add `client.csrf`."""
    client = server.client()
    assert client.post("/console/login", data={"key": key}).status_code == 303
    client.csrf = re.search(r'name="csrf" content="(\w+)"', client.get("/redeem").text)[1]
    return client


def is_signed_in(client):
    return "Sign out" in client.get("/console/code-sets").text
