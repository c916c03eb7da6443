from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from fairdraw import Fairdraw
from tests.api.shop import new_id
from tests.web.browsing import AWKWARD
from tests.web.signing_in import sign_in
from tests.web.stocking import awkward_campaign
from tests.web.till.staff import Operator, new_code, new_word

TEN_OFF = {"amount": "10.00", "currency": "EUR", "min_spend": "50.00"}
GERMAN = {"Y": "Z", "Z": "Y", "-": "ß"}
FRENCH = dict(zip("1234567890-AQZWM", "&é\"'(-è_çà)QAWZ?", strict=True))
RUSSIAN = dict(zip("QWERTYUIOPASDFGHJKLZXCVBNM", "ЙЦУКЕНГШЩЗФЫВАПРОЛДЯЧСМИТЬ", strict=True))


@pytest.fixture
def till(visit):
    return Operator(visit)


def uses_left(shop, code):
    return shop.codes.check(code).uses_left


def test_cashier_serves_customers_by_keyboard_alone(till, shop):
    code = shop.draw(awkward_campaign(shop), "ann").code
    with Fairdraw(shop.url, clock=lambda: 1_577_836_800_000) as in_2020:
        expired = new_code(in_2020, expires="2020-06-15", timezone="Asia/Tokyo")

    till.scan(code, "Valid")
    expect(till["what"]).to_have_text(AWKWARD)
    till.shows(f"{code[:4]} {code[4:8]} {code[8:]}")
    till.press("r", "Redeemed")
    assert shop.codes.check(code).state == "redeemed"
    till.press("u", "Undone")
    assert shop.codes.check(code).state == "issued"
    till.press("R", "Redeemed")
    till.page.keyboard.press("Escape")
    expect(till["answer"]).to_have_text("ReadyEnter the customer's code.")

    till.scan(code, "Already used")
    till.shows(f"{datetime.now(UTC).year}-")
    expect(till["undo"]).to_be_hidden()
    till.scan(expired, "Expired")
    till.shows("It ended 2020-06-15 24:00 UTC+09:00")
    till.scan("123456789012", "Unknown code")
    expect(till["redeem"]).to_be_hidden()
    till.assert_sound()


def test_lost_answer_counts_once_even_if_the_code_is_scanned_again(till, shop):
    code = new_code(shop, uses=3)
    till.lose_answers("redeem", 1)

    till.scan(code, "Valid")
    till.press("r", "No answer")
    assert uses_left(shop, code) == 2
    till.scan(code, "No answer")
    till.press("r", "Redeemed")

    assert uses_left(shop, code) == 2


def test_scanner_redeems_nothing(till, shop):
    code, word = new_code(shop), new_word(shop, "R")

    till.scan(f"{code}\n", "Valid")
    till.scan("R2", "Unknown code")  # some other label, which starts with the key that redeems
    till.scan(code, "Valid")
    till.scan("RRRR", "Unknown code")
    till.scan(word, "Valid")
    till.wait(5000)

    till.shows(word)
    assert till.changes == []


def test_shortcuts_never_leak_into_a_code(till, shop):
    for keys in ("rr", "r\n", "r\n\n", "rrrrr\n"):
        code = new_code(shop, uses=3)
        till.scan(code, "Valid")
        till.press(keys, "Redeemed")
        till.press("r", "Redeemed")
        expect(till["code"]).to_have_value("")
        assert uses_left(shop, code) == 2

    till.page.keyboard.press("Escape")
    till.press("r", "Ready")
    till.scan(code, "Valid")
    assert all(text.isdigit() for text in till.checked)


def test_r_and_the_next_scan_at_once_redeem_the_first_code(till, shop):
    first, second = new_code(shop), new_code(shop)
    till.scan(first, "Valid")

    till.type("r")
    till.scan(second, "Valid")

    expect(till["hint"]).to_contain_text("was redeemed")
    till.shows(second[-4:])
    assert (uses_left(shop, first), uses_left(shop, second)) == (0, 1)


@pytest.mark.parametrize(("letter", "left"), [("R", 1), ("U", 0)])
def test_typing_a_code_that_starts_with_a_shortcut_leaves_the_code_before_alone(till, shop, letter, left):
    word = new_word(shop, letter)

    def serve_one_customer():
        code = new_code(shop)
        till.scan(code, "Valid")
        if letter == "U":
            till.press("r", "Redeemed")
        till.changes.clear()
        return code

    serve_one_customer()
    till.type(f"{word}\n", gap_ms=1200)
    till.shows(word)
    assert till.changes == []

    # So long a pause is taken for the shortcut, until the rest of the code shows that it was none.
    code = serve_one_customer()
    till.press(letter, "Redeemed" if letter == "R" else "Undone")
    till.type(f"{word[1:]}\n")
    till.shows(word)
    assert uses_left(shop, code) == left


@pytest.mark.parametrize(("uses", "verdict"), [(1, "Already used"), (3, "Valid")])
def test_undo_stays_when_the_code_is_read_again(till, shop, uses, verdict):
    code = new_code(shop, uses=uses)
    till.scan(code, "Valid")
    till.press("r", "Redeemed")

    till.scan(code, verdict)
    till.press("u", "Undone")

    assert uses_left(shop, code) == uses


def test_scan_during_a_redemption_waits_its_turn(till, shop):
    first, second = new_code(shop), new_code(shop)
    till.scan(first, "Valid")

    with till.answer_held("redeem"):
        till.press("r\n", "Redeeming")
        till.page.keyboard.type(f"{second}\n")

    till.says("Valid")
    till.shows(second[-4:])
    assert (uses_left(shop, first), uses_left(shop, second)) == (0, 1)


def test_scanner_under_another_layout_finds_its_codes_and_misses_once_at_most(till, shop):
    for layout in (FRENCH, RUSSIAN, GERMAN):
        for code in (new_code(shop), new_word(shop, "WAZY-"), new_word(shop, "ZY"), new_word(shop, "YZ")):
            till.checked.clear()
            till.scan(code, "Valid", layout)
            till.shows(code[-4:])
            is_first_doubt = layout is GERMAN and code.startswith("ZY")
            assert len(till.checked) == (2 if is_first_doubt else 1), (layout, code)

    till.scan(f"0{new_code(shop)}", "Valid", FRENCH)
    till.send_key("к", "KeyR")
    till.press("", "Redeemed")


def test_typing_error_is_not_read_as_another_layouts_code(till, shop):
    word = new_word(shop, "ZY")

    for sign in word:
        till.send_key(GERMAN.get(sign, sign), till.key_of(sign))
        till.wait(300)

    till.press("\n", "Unknown code")


def test_cashier_gives_the_total_and_the_customer_and_is_told_the_discount(till, shop):
    set_id = shop.code_sets.create(new_id(), worth=TEN_OFF, owner_only=True, metadata={"tier": [1, 2]}).id
    [code] = shop.codes.issue(set_id, user_id="ann", reference="order-7", metadata={"seat": AWKWARD})

    till.scan(code, "Valid so far")
    till.shows("10.00 EUR off, on orders from 50.00 EUR", AWKWARD, "[1,2]", "order-7")
    till.press("r", "Valid so far")
    till.fill("total", "5x", "Check the total")
    till.shows("Type only the amount in EUR, such as 1250.00.")
    till.fill("total", "$50", "Check the total")
    till.fill("total", "7,50 €", "Order too small")
    till.fill("total", "50", "Valid so far")
    till.fill("customer", "bob", "Not theirs")
    till.fill("customer", "ann", "✓ Valid")
    till["total"].select_text()
    till.fill("total", "49,99", "Order too small")
    till.fill("total", "59.90", "✓ Valid")
    expect(till["money"]).to_have_text("Discount: 10.00 EUR")
    till.assert_sound()
    for _ in ("Check", "total", "customer", "receipt"):
        till.page.keyboard.press("Tab")
    till.fill("receipt", "r-42", "✓ Valid")
    assert till.changes == []
    till.press("r", "Redeemed")

    expect(till["money"]).to_have_text("Give 10.00 EUR off")
    [used] = shop.codes.redemptions("r-42").redemptions
    assert (used.code, used.order_total, used.discount) == (code, "59.90", "10.00")


def test_each_customer_of_a_shared_code_is_asked_afresh(till, shop):
    code = new_code(shop, uses=9, uses_per_user=1)
    till.scan(code, "Valid so far")
    till.fill("customer", "ann", "✓ Valid")
    till.press("r", "Redeemed")

    till.scan(code, "Valid so far")
    till.fill("customer", "ann", "Limit reached")
    till.fill("customer", "bob", "✓ Valid")
    till.press("r", "Redeemed")

    assert uses_left(shop, code) == 7


def test_neither_a_scan_nor_a_shortcut_becomes_the_total(till, shop):
    first, second = (new_code(shop, worth={"percent": "15"}) for _ in range(2))

    for code in (f"{first}\n", first, second):
        till.scan(code, "Valid")
        expect(till["total"]).to_be_focused()
        expect(till["total"]).to_have_value("")
    till.press("r", "Redeemed")
    till.scan(new_code(shop, worth={"percent": "5"}), "Valid")
    till.fill("total", first, "Valid")  # typed by someone who has not noticed where the focus is
    till.shows("15% off")
    till.press("20.10r", "Redeemed")

    expect(till["money"]).to_have_text("Give 3.02 off")
    assert (uses_left(shop, first), uses_left(shop, second)) == (0, 0)


def test_phone_types_letters_and_no_letter_acts_alone(visit, shop):
    till = Operator(visit, phone=True, has_touch=True, is_mobile=True)
    word = new_word(shop, "RU")
    assert till["code"].get_attribute("inputmode") is None

    till.scan(new_code(shop), "Valid")
    till.type(f"{word.lower()}\n", gap_ms=4000)
    till.shows(word)
    assert till.changes == []
    till["redeem"].tap()

    till.says("Redeemed")


def test_till_keeps_to_its_keys_code_sets(shop):
    code, own = new_code(shop), shop.code_sets.create(new_id()).id
    client = sign_in(shop.server, shop.keys.create("redeem", "", [own]).secret)

    answer = client.post("/redeem/redeem", json={"code": code}, headers={"X-CSRF-Token": client.csrf})

    assert answer.json()["reason"] == "wrong_set"
    assert shop.codes.check(code).state == "issued"
