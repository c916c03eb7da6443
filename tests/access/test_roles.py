"""Tries every role on every route and page, against the table in roles.txt."""

import re
from typing import get_args

import pytest

from fairdraw.access.permissions import LIMITABLE_ROLES, Role
from fairdraw.access.staff import STAFF_ROLES
from tests.access.routes import ADMITTED, declared_routes, is_page
from tests.api.shop import TOKEN_SECRET, Shop, as_player, refusal
from tests.support.server import Server
from tests.web.signing_in import sign_in, sign_in_as_new

GUARDED = sorted(
    (route for route in ADMITTED if "anyone" not in ADMITTED[route]), key=lambda each: "logout" in each
)
PAGES = [route for route in GUARDED if is_page(route)]
API = [route for route in GUARDED if not is_page(route)]
LIMITS = [(role, None) for role in get_args(Role)] + [(role, ["missing"]) for role in LIMITABLE_ROLES]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('roles') / 'fairdraw.db'}"
    with Shop(url) as shop, Server(url, env={"FAIRDRAW_TOKEN_SECRET": TOKEN_SECRET}) as shop.server:
        yield shop


def ask(client, route, headers=None):
    return client.request(*re.sub(r"\{\w+\}", "missing", route).split(), headers=headers)


def reached(client, routes, headers=None):
    statuses = {route: ask(client, route, headers).status_code for route in routes}
    assert {route: status for route, status in statuses.items() if status >= 500} == {}
    return {route for route, status in statuses.items() if status not in (401, 403)}


def listed_for(role, campaigns, routes):
    allowed = (route for route in routes if role in ADMITTED[route])
    return {route for route in allowed if not (campaigns and "unlimited" in ADMITTED[route])}


def test_table_lists_every_route_and_page_and_knows_the_public_ones():
    declared = declared_routes(demo=True)

    assert set(declared) == set(ADMITTED), "add the new route to tests/access/roles.txt"
    assert {route for route, permission in declared.items() if permission} == set(GUARDED)
    assert set(declared) - set(declared_routes()) == {"POST /play/{id}/demo-player"}


@pytest.mark.parametrize(("role", "campaigns"), LIMITS)
def test_key_reaches_the_routes_of_its_role_alone(shop, role, campaigns):
    client = shop.server.client(shop.keys.create(role, campaigns=campaigns).secret)

    assert reached(client, API) == listed_for(role, campaigns, API)


@pytest.mark.parametrize(("role", "campaigns"), [each for each in LIMITS if each[0] in STAFF_ROLES])
def test_person_and_signed_in_key_reach_the_pages_of_their_role_alone(shop, role, campaigns):
    person = sign_in_as_new(shop, role, campaigns)
    with_key = sign_in(shop.server, shop.keys.create(role, campaigns=campaigns).secret)

    for client in (person, with_key):
        assert reached(client, API) == set()
        assert reached(client, PAGES, {"X-CSRF-Token": client.csrf}) == listed_for(role, campaigns, PAGES)


@pytest.mark.parametrize("role", sorted(set(get_args(Role)) - set(STAFF_ROLES)))
def test_programs_role_cannot_sign_in(shop, role):
    assert shop.server.client().post("/console/login", data={"key": shop.secrets[role]}).status_code == 403


def test_player_token_reaches_its_own_routes_alone(shop):
    assert reached(shop.server.client(), API, as_player("missing")) == listed_for("player", None, API)


def test_stranger_reaches_none_and_a_key_is_no_session(shop):
    stranger, admin = shop.server.client(), shop.server.client(shop.secrets["admin"])

    for client, routes in ((stranger, GUARDED), (admin, PAGES)):
        for route in routes:
            assert refusal(ask(client, route, {"Accept": "application/json"})) == (401, "unauthenticated"), (
                route
            )
