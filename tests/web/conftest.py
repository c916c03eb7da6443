"""Real Chromium, against a shared server."""

import asyncio
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from tests.api.shop import TOKEN_SECRET, Shop
from tests.support.server import Server
from tests.web.browsing import Visitor

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
# The same engine without the browser's own windows, which cost more processor time than most tests do.
HEADLESS_SHELL = "chromium-headless-shell"


def launch(chromium, programs, *flags, **options):
    path = next(filter(None, map(shutil.which, programs)), None)
    if path is None:
        pytest.skip("Chromium is not installed; get it with: apt-get install chromium")
    return chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic", *flags], **options)


@pytest.fixture(scope="session")
def _browser_and_loop():
    with sync_playwright() as playwright:
        loop = asyncio.get_running_loop()
        yield launch(playwright.chromium, (HEADLESS_SHELL, *BROWSERS)), loop
        asyncio._set_running_loop(loop)


@pytest.fixture(scope="module")
def browser(_browser_and_loop):
    """Playwright's event loop counts as running, and would stand in the way of other modules' loops."""
    browser, loop = _browser_and_loop
    asyncio._set_running_loop(loop)
    yield browser
    for context in browser.contexts:
        context.close()
    asyncio._set_running_loop(None)


@pytest.fixture(scope="module")
def caching_browser(browser):
    """The whole browser, with its back-forward cache, which Playwright otherwise turns off."""
    with launch(
        browser.browser_type, BROWSERS, ignore_default_args=["--disable-back-forward-cache"]
    ) as whole:
        yield whole


@contextmanager
def served_shop(url):
    with Shop(url) as shop, Server(url, env={"FAIRDRAW_TOKEN_SECRET": TOKEN_SECRET}) as server:
        shop.server = server
        shop.admin = server.client(shop.secrets["admin"])
        yield shop


@pytest.fixture(scope="session")
def sqlite_shop(tmp_path_factory):
    with served_shop(f"sqlite:///{tmp_path_factory.mktemp('pages') / 'fairdraw.db'}") as shop:
        yield shop


@pytest.fixture(scope="session")
def postgres_shop(postgres):
    with served_shop(postgres.create_database()) as shop:
        yield shop


@pytest.fixture(scope="module")
def shop(request):
    """On SQLite, unless the module says `ON_POSTGRESQL = True`, as those do that follow a person through their work."""
    return request.getfixturevalue(
        "postgres_shop" if hasattr(request.module, "ON_POSTGRESQL") else "sqlite_shop"
    )


@pytest.fixture
def visit(browser, shop):
    """`visit(path, role=None, phone=False)` opens a page in a fresh profile, signed in if a role is given."""
    visitor = Visitor(browser, shop)
    yield visitor.open
    visitor.close()
