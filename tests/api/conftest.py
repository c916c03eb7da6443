"""Servers start slowly, so tests that break nothing share them and make campaigns of their own."""

import pytest

from tests.api.shop import TOKEN_SECRET, Shop
from tests.support.server import Server


def served(url, *flags, **env):
    env |= {"FAIRDRAW_LOG_LEVEL": "debug", "FAIRDRAW_TOKEN_SECRET": TOKEN_SECRET}
    with Shop(url) as shop, Server(url, *flags, env=env) as server:
        shop.server = server
        shop.admin = server.client(shop.secrets["admin"])
        shop.anonymous = server.client()
        yield shop


@pytest.fixture(scope="package")
def shop(tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('shop') / 'fairdraw.db'}"
    yield from served(url, FAIRDRAW_TRUSTED_PROXIES="127.0.0.1, 10.0.0.0/8")


@pytest.fixture(scope="package")
def postgres_shop(postgres):
    yield from served(postgres.create_database(), "--workers", 3)


@pytest.fixture(params=["shop", "postgres_shop"], ids=["sqlite", "postgresql"])
def each_shop(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def own_shop(database_url):
    """No server runs yet."""
    with Shop(database_url) as shop:
        yield shop
