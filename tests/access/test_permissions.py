"""The table of roles, the guard that denies by default, and the hiding of codes."""

import re
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import get_args

import pytest
from litestar import Router, get
from litestar.testing import TestClient

import fairdraw.web
from fairdraw.access.authenticator import Authenticator
from fairdraw.access.permissions import ROLES, Permission, Principal, Role, authorize, redact
from fairdraw.access.sessions import csrf_token, open_session
from fairdraw.access.tokens import Tokens
from fairdraw.api.routes.base import PUBLIC
from fairdraw.errors import Forbidden
from fairdraw.web.session import COOKIE
from fairdraw.web.site import build_site
from tests.access.routes import declared_routes, framework
from tests.api.shop import Shop, campaign_toml, refusal


def test_every_route_and_page_names_a_permission_that_exists_or_none():
    assert set(declared_routes(demo=True).values()) <= {None, *get_args(Permission)}


def test_route_that_declares_no_permission_is_refused():
    @get("/forgotten")
    async def forgotten() -> str:
        return "served"

    @get("/declared", **PUBLIC)
    async def declared() -> str:
        return "served"

    worker = SimpleNamespace(access=SimpleNamespace(holds_key=lambda header: False))
    with TestClient(framework(worker, Router("/", route_handlers=[forgotten, declared]))) as client:
        assert client.get("/declared").text == "served"
        assert refusal(client.get("/forgotten")) == (403, "forbidden")


def test_templates_ask_only_for_permissions_that_exist():
    templates = "".join(path.read_text() for path in Path(fairdraw.web.__file__).parent.rglob("*.html"))
    asked = set(re.findall(r'may\("([^"]*)"\)', templates))

    assert asked and asked <= set(get_args(Permission))


def test_every_role_has_a_row():
    assert set(ROLES) == {*get_args(Role), "player"}


def test_refusal_names_the_roles_that_would_do():
    with pytest.raises(
        Forbidden, match=r"a redeem key may not do this; .* role draw or read or support or admin$"
    ):
        authorize(Principal("k1", "redeem"), "draws.read")


def test_role_of_a_newer_release_may_do_nothing():
    assert not any(map(Principal("k1", "auditor").may, get_args(Permission)))


def test_codes_are_hidden_from_those_who_may_not_see_them(app):
    app.campaigns.apply_toml(campaign_toml("sale"))
    code = app.draw("sale", "alice").code
    page = app.wins.page("sale")

    for answer in (app.player("sale", "alice"), page, page.wins, page.wins[0]):
        assert code in repr(answer)
        assert redact(Principal("k1", "admin"), answer) == answer
        assert repr(redact(Principal("k2", "read"), answer)) == repr(answer).replace(repr(code), "None")


def test_new_role_without_codes_see_gets_no_code_with_a_win(sqlite_url, monkeypatch):
    monkeypatch.setitem(ROLES, "read", {"wins.fulfil", "wins.revoke", "players.read"})

    async def call(function, *args, **kwargs):
        return function(*args, **kwargs)

    with Shop(sqlite_url) as shop:
        won = shop.draw(shop.new_campaign(), "alice")
        access = Authenticator(partial(call, shop.keys.active), Tokens(None), None)
        worker = SimpleNamespace(app=shop, call=call, access=access, session_holder=access.with_key_id)
        key = next(key for key in shop.keys.active().values() if key.role == "read")
        session = shop.storage.write(partial(open_session, key.id))
        with TestClient(framework(worker, build_site(demo=False).router)) as client:
            client.headers.update(shop.auth("read"))
            client.cookies.set(COOKIE, session)
            responses = [
                client.post(f"/v1/wins/{won.id}/fulfil", json={}),
                client.post(f"/v1/wins/{won.id}/revoke", json={"reason": "fraud"}),
                client.post("/v1/players/show", json={"user_id": "alice"}),
                client.post("/console/players", data={"user_id": "alice", "csrf": csrf_token(session)}),
            ]

    assert all(each.status_code == 200 and won.prize.name in each.text for each in responses)
    assert [each.url.path for each in responses if won.code in each.text] == []
