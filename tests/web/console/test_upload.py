"""The upload of codes, in Chromium."""

import ast
import os
import re
import secrets
from pathlib import Path

import pytest
import xlsxwriter
from playwright.sync_api import expect

import fairdraw
from fairdraw.web.console.upload import UPLOAD_BYTES_MAX
from tests.api.shop import new_id
from tests.web.browsing import AWKWARD, Visitor, assert_sound_at_both_widths

ISSUED = "Customers already have these codes"


class Upload:
    def __init__(self, page, shop, folder):
        self.page = page
        self.shop = shop
        self.path = folder / "codes"
        self.store = page.locator("#store")
        self.summary = page.locator("#summary")
        self.outcome = page.locator("#outcome")
        self.progress = page.locator("#progress")

    def open(self, source="imported"):
        self.set_id = self.shop.code_sets.create(new_id(), source=source).id
        self.page.goto(f"/console/code-sets/{self.set_id}")

    def preview(self, text=None):
        if text is not None:
            self.path.write_text(text)
        self.page.locator("#file").set_input_files(self.path)
        self.press("Preview")

    def press(self, name):
        """By keyboard, which need not wait for the shield over the last click."""
        self.page.get_by_role("button", name=name).press("Enter")

    def mend(self, faulty, mended):
        """Preview a faulty file, mend it on disk, and choose it again when Preview asks for that."""
        self.preview(faulty)
        expect(self.page.get_by_role("button", name="Leave out").first).to_be_visible()
        self.path.write_text(mended)
        os.utime(self.path, (1, 1))
        self.press("Preview")
        expect(self.progress).to_contain_text("Choose it again")
        self.preview()

    def menu(self, heading):
        return self.page.locator("#columns").get_by_label(heading, exact=True)

    def counts(self):
        return {state: count for state, count in self.shop.code_sets.get(self.set_id).counts.items() if count}

    def store_and_see(self, words):
        self.press("Store")
        expect(self.page.locator("#stored")).to_contain_text(words)


@pytest.fixture(scope="module")
def page(browser, shop):
    visitor = Visitor(browser, shop)
    yield visitor.open("/healthz", "admin")
    visitor.close()


@pytest.fixture
def upload(page, shop, tmp_path):
    upload = Upload(page, shop, tmp_path)
    upload.open()
    yield upload
    page.unroute_all()


def codes(count):
    return [str(10**11 + secrets.randbelow(9 * 10**11)) for _ in range(count)]


def test_preview_shows_both_ends_and_what_the_till_will_do(upload, page):
    old = codes(20)
    upload.preview("\n".join(old))
    expect(upload.outcome).to_contain_text("the till will refuse them")
    expect(page.locator("#samples .mono")).to_have_text(old[:10] + old[-5:])
    expect(page.locator("#samples")).to_contain_text("5 more")
    assert upload.counts() == {}

    page.get_by_label(ISSUED).check()
    expect(upload.outcome).to_contain_text("20 live: the till will accept these")
    upload.store_and_see("Stored 20 new codes.\n20 live: the till will accept these.")
    assert upload.counts() == {"issued": 20}

    upload.preview()
    expect(upload.summary).to_contain_text("0 new, 20 already in the set")
    expect(upload.store).to_have_count(0)
    upload.preview(f"{old[0]}\n0{codes(1)[0][1:]}")
    expect(upload.summary).to_contain_text("1 new, 1 already in the set")
    expect(page.locator("#samples .mono")).to_have_text(re.compile(r"^0\d{11}$"))
    upload.store_and_see("1 ready")
    expect(page.locator("#ready")).to_have_text("1")


def test_doubtful_column_must_be_chosen_and_the_choice_stays_out_of_the_url(upload, page):
    spent, unspent = codes(2)
    upload.preview(f"code,Scanned,Scanned,Gone\n{spent},no,no,yes\n{unspent},no,no,no\n")
    expect(page.locator("#columns")).to_contain_text("Line 1 is read as the header")
    expect(upload.menu("Gone")).to_have_attribute("aria-invalid", "true")
    expect(upload.store).to_have_count(0)

    upload.menu("Gone").focus()
    with page.expect_request("**/upload*") as sent:
        upload.menu("Gone").select_option("redeemed")
    assert sent.value.url.endswith("/upload?dry_run&")
    expect(upload.menu("Gone")).not_to_have_attribute("aria-invalid", "true")
    expect(upload.menu("Gone")).to_be_focused()

    upload.menu("Scanned").first.select_option(label="Ignore")
    expect(page.locator(".doubtful")).to_have_count(1)
    upload.menu("Scanned").last.select_option(label="Ignore")
    expect(upload.store).to_be_visible()
    upload.menu("Gone").select_option(label="Automatic")
    expect(upload.summary).to_contain_text('"Gone", is not read')
    upload.menu("Gone").select_option("redeemed")
    upload.store_and_see("1 already redeemed")
    assert upload.counts() == {"ready": 1, "redeemed": 1}


def test_rows_are_kept_or_left_out_and_that_can_be_undone(upload, page):
    upload.open("partner")
    card = new_id().upper()
    upload.preview(f"code,pin\n{card}-1,1234\n{card}-2,5678\nTotal,\n")
    expect(page.locator("#samples .pin")).to_have_text(["PIN 1234", "PIN 5678"])
    keep = page.get_by_role("button", name="Keep: line 4").bounding_box()
    upload.press("Keep: line 4")
    expect(upload.store).to_have_text("Store 3 codes")
    undo = page.get_by_role("button", name="Undo: line 4")
    expect(undo).to_be_focused()
    assert undo.bounding_box()["x"] > keep["x"] + keep["width"]
    page.keyboard.press("Enter")
    expect(upload.store).to_have_text("Store 2 codes")

    upload.open()
    text = "\n".join(["code", *codes(1), *["123"] * 60])
    upload.preview(text)
    upload.press("Leave out these 50 faulty rows")
    upload.press("Leave out these 10 faulty rows")
    expect(upload.store).to_have_text("Store 1 code")
    upload.press("Undo: line 62")
    expect(upload.summary).to_contain_text("Rows with a fault: 1 of")
    upload.press("Leave out: line 62")
    expect(upload.store).to_be_visible()

    upload.path = upload.path.with_name("another")
    upload.preview(text)
    expect(upload.summary).to_contain_text("Rows with a fault: 60 of")


def test_sheets_and_hidden_rows_are_chosen_and_their_text_stays_text(upload, page):
    first = "<img src=x>\"!'" + "W" * 15
    with xlsxwriter.Workbook(upload.path) as book:
        for name in (first, "Used", "Old"):
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, [AWKWARD])
            sheet.write_row(1, 0, ["code", "reference", f"Note\n{AWKWARD}"[:150], f"{name} remark"])
            for row, code in enumerate(codes(2), 2):
                sheet.write_row(row, 0, [code, AWKWARD, AWKWARD])
        book.worksheets()[0].set_row(3, options={"hidden": True})
        book.worksheets()[0].write(4, 0, AWKWARD)
        sheet.hide()
    upload.preview()
    expect(page.locator("#sheets .doubtful")).to_contain_text("Used")
    assert_sound_at_both_widths(page)

    upload.press("Read only the ticked sheets")
    expect(page.locator("#sheets .doubtful")).to_have_count(0)
    upload.press("Leave out: ")
    expect(upload.store).to_have_text("Store 1 code")
    page.get_by_label("Read hidden rows").check()
    expect(upload.store).to_have_text("Store 2 codes")
    old = page.locator("#sheets").get_by_label("Old")
    old.check()
    expect(upload.store).to_have_text("Store 4 codes")

    upload.menu("Old remark").select_option("user_id")
    expect(page.locator("#report")).not_to_have_class("stale")
    old.uncheck()
    expect(upload.summary).to_contain_text('no column "Old remark"')
    page.locator("#columns").get_by_text("Undo").press("Enter")
    expect(upload.store).to_have_text("Store 2 codes")

    page.locator("#sheets :checked").first.uncheck()
    page.locator("[data-choice=sheet]").first.uncheck()
    expect(upload.progress).to_have_text("Tick at least one sheet under Sheets.")
    old.check()
    upload.store_and_see("2 ready")


def test_a_change_withdraws_store_at_once_and_an_earlier_answer_is_dropped(upload, page):
    upload.preview(codes(1)[0])
    expect(upload.store).to_be_visible()
    held = []
    page.route("**/upload*", lambda route: held.append(route))

    with page.expect_request("**/upload*"):
        page.get_by_label(ISSUED).check()
    assert upload.store.count() == 0
    page.get_by_label(ISSUED).uncheck()
    assert len(held) == 1
    with page.expect_request("**/upload*"):
        held[0].continue_()
    assert upload.store.count() == 0

    held[1].continue_()
    expect(upload.outcome).to_contain_text("1 ready")
    page.get_by_text("Reading options").press("Enter")
    page.get_by_label("Encoding").press("c")
    assert upload.store.count() == 0


@pytest.mark.parametrize("button", ["Preview", "Store"])
def test_file_that_changed_on_disk_is_asked_for_again(upload, page, button):
    upload.preview(codes(1)[0])
    expect(upload.store).to_be_visible()
    upload.path.write_text("\n".join(codes(2)))
    os.utime(upload.path, (1, 1))

    upload.press(button)
    expect(upload.progress).to_contain_text("Choose it again")
    assert (upload.store.count(), upload.counts()) == (0, {})
    upload.preview()
    expect(upload.store).to_have_text("Store 2 codes")


def test_faulty_file_that_was_mended_is_asked_for_again(upload):
    first, second = codes(2)
    upload.mend(f"code\n{first}\n123\n", f"code\n{first}\n{second}\n")
    upload.store_and_see("2 ready")


def test_choices_outlast_a_session_and_each_refusal_says_why(upload, page, shop):
    def sign_in(role):
        page.context.request.post("/console/login", form={"key": shop.secrets[role]}, max_redirects=0)

    upload.preview(f"code\n{codes(1)[0]}\n123\n")
    upload.press("Leave out")
    expect(upload.store).to_be_visible()
    page.context.clear_cookies()
    upload.press("Store")
    expect(upload.progress).to_contain_text("Your session has ended")
    sign_in("read")
    upload.press("Preview")
    expect(upload.progress).to_contain_text("A read key may not do this")
    sign_in("admin")
    upload.press("Preview")
    expect(upload.store).to_be_visible()

    shop.code_sets.void(upload.set_id)
    upload.press("Store")
    expect(upload.progress).to_contain_text("is voided")
    assert upload.counts() == {}

    os.truncate(upload.path, UPLOAD_BYTES_MAX + 1)
    upload.path = upload.path.rename(upload.path.with_name("large"))
    upload.preview()
    expect(upload.progress).to_contain_text("over 20 MB")


def controls_named_by_remedies():
    """What the import's console remedies put in quotes, or begin with a capital."""
    source = Path(fairdraw.__file__).parent
    paths = [*source.glob("files/**/*.py"), *source.glob("codes/importing/*.py")]
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_text()))]
    remedies = [node.value for node in nodes if isinstance(node, ast.keyword) and node.arg == "console"]
    texts = [part.value for remedy in remedies for part in ast.walk(remedy) if isinstance(part, ast.Constant)]
    named = re.findall(r'"(.+?)"|\b([A-Z][a-z]+(?: options| order)?)\b', "\n".join(texts))
    return {quoted or capitalised for quoted, capitalised in named}


def test_every_control_that_a_remedy_names_exists(upload, page):
    with xlsxwriter.Workbook(upload.path) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["code", *codes(2), "123", "Total"])
        sheet.set_row(1, options={"hidden": True})
    upload.preview()
    expect(upload.summary).to_be_visible()

    controls = page.locator("#upload").locator("h3, summary, label, option, button").all_text_contents()
    named = controls_named_by_remedies()
    assert {"Sheets", "Date order", "Leave out", ISSUED} < named
    assert [name for name in named if not any(text.strip().startswith(name) for text in controls)] == []
