"""Opening pages, and what every page must satisfy."""

from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect

AWKWARD = "<img src=x onerror=alert(1)>\"'🎁 " + "W" * 168
# Headless Chromium's own User-Agent would be judged a bot.
USER_AGENT = "Mozilla/5.0 (Linux; Android 14; K) AppleWebKit/537.36 Chrome/140.0.0.0 Mobile Safari/537.36"
PHONE, DESKTOP = {"width": 375, "height": 740}, {"width": 1280, "height": 860}

expect.set_options(timeout=20_000)


class Visitor:
    def __init__(self, browser, shop):
        self._browser = browser
        self._shop = shop
        self._contexts = []
        self._faults = []

    def open(self, path, role=None, phone=False, **options):
        defaults = {"viewport": PHONE if phone else DESKTOP, "user_agent": USER_AGENT}
        context = self._browser.new_context(base_url=self._shop.server.url, **defaults | options)
        self._contexts.append(context)
        if role:
            context.request.post("/console/login", form={"key": self._shop.secrets[role]}, max_redirects=0)
        page = context.new_page()
        page.on("pageerror", lambda error: self._faults.append(str(error)))
        page.on("console", lambda note: "Content Security" in note.text and self._faults.append(note.text))
        page.goto(path)
        return page

    def close(self):
        for context in self._contexts:
            context.close()
        assert not self._faults


def assert_sound(page):
    """No markup got in, nothing spills sideways, and axe finds no serious fault."""
    assert page.locator("img[src=x]").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    if page.evaluate("!window.axe"):
        page.evaluate(AXE_SCRIPT)
    # Only the violations leave the page: sending axe's whole report is slow.
    found = page.evaluate("async () => (await axe.run({resultTypes: ['violations']})).violations")
    serious = [
        (each["id"], each["nodes"][0]["html"]) for each in found if each["impact"] in ("serious", "critical")
    ]
    assert not serious


def assert_sound_at_both_widths(page):
    """axe is slow, so it runs at the phone's width alone, where tables scroll."""
    before = page.viewport_size
    page.set_viewport_size(DESKTOP)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.set_viewport_size(PHONE)
    assert_sound(page)
    page.set_viewport_size(before)
