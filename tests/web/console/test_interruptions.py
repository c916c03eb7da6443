"""Every form outlasts its session's end, a double click, a reload and Back, and still acts once."""

from playwright.sync_api import expect

from tests.web.console.tours import SHIELD_MS, Operator, take_every_tour

ON_POSTGRESQL = True

# A password is never kept, and the forms without `once` are sent by scripts, or sign in and out.
IS_KEPT = """control => control.type === "submit" && !!control.form?.elements.once
    && !control.form.querySelector("[type=password]") && !document.querySelector("[name=sender][content^=s]")"""


def send_twice(route):
    """The first of a double click's two requests has arrived, but the browser shows the answer to the second."""
    route.fetch(max_redirects=0)
    route.continue_()


class InterruptedOperator(Operator):
    def __init__(self, visit, key):
        super().__init__(visit, phone=False)
        self.key = key
        self.interrupted = 0

    def click_twice(self, name, within=None, **expected):
        page, control = self.page, self.control(name, within)
        if not (expected.get("loads", True) and control.evaluate(IS_KEPT)):
            super().click_twice(name, within, **expected)
            return
        self.interrupted += 1

        page.context.clear_cookies()
        with page.expect_event("load"):
            control.press("Enter")
        expect(page.get_by_text("Your session has ended")).to_be_visible()
        page.locator("[name=key]").fill(self.key)
        with page.expect_event("load"):
            page.keyboard.press("Enter")
        page.route("**/console/**", send_twice, times=1)
        with page.expect_event("load"):
            page.get_by_role("button", name="Send it now").press("Enter")
        expect(page.get_by_text("That did not work")).to_have_count(0)

        posts, address = len(self.posts), page.url
        page.reload()
        page.go_back()
        page.go_forward()
        assert (len(self.posts), page.url) == (posts, address), name
        page.clock.run_for(SHIELD_MS)


def test_every_form_acts_once_however_it_is_interrupted(visit, shop):
    operator = InterruptedOperator(visit, shop.secrets["admin"])
    before = shop.actions().actions[0]

    take_every_tour(operator, shop)

    done = [(each.operation, each.target) for each in shop.actions().actions if each.at > before.at]
    assert operator.interrupted > 30
    assert len([each for each in done if each[0] == "key.create"]) == 1
