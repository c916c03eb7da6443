import json
import shlex

import pytest

from fairdraw import Fairdraw
from fairdraw.codes.search import PAGE_SIZE

pytestmark = pytest.mark.filterwarnings("ignore:Cyclopts application invoked without tokens")


@pytest.fixture
def codes(run):
    return lambda line: run("codes", *shlex.split(line))


def lines_of(result):
    return [" ".join(line.split()) for line in result.out.splitlines()]


def test_every_setting_is_a_flag_and_is_shown(codes):
    made = codes(
        "create packs --alphabet alphanumeric --length 8 --prefix b1 --uses 5 --uses-per-user 2 --owner-only "
        "--valid-days 14 --percent 15 --currency eur --min-spend 49,99 --max-discount 20 --metadata '{points = 200}'"
    )

    worth = "15% off, up to 20.00 EUR, on orders from 49.99 EUR"
    assert lines_of(codes("show packs")) == lines_of(made)
    assert {
        "Codes generated, B1 and then 8 letters and digits",
        "Uses per user 2",
        "Owner only yes",
        "Days from issue 14",
        f"Worth {worth}",
        'Metadata {"points":200}',
    } <= set(lines_of(made))
    terms = "5 uses each, 2 per customer, by its owner only, for 14 days from its issue"
    assert lines_of(codes("list"))[1].endswith(f'{terms} {worth} {{"points":200}}')


@pytest.mark.parametrize(
    "flags",
    [
        "--amount 10 --currency EUR",
        """--worth '{"amount": "10.00", "currency": "EUR"}'""",
        """--worth ' { amount = "10", currency = "EUR" } '""",
    ],
)
def test_a_worth_is_read_from_plain_flags_json_or_toml(codes, flags):
    made = json.loads(codes(f"create gifts {flags} --json").out)

    assert made["worth"] == {"amount": "10.00", "currency": "EUR"}


@pytest.mark.parametrize(
    ("flags", "fault"),
    [
        ("--amount 10", "--currency: is missing, and --amount needs one"),
        ("--percent 101", '--percent: "101" is over 100'),
        (
            "--percent 5 --min-spend min_spend --currency EUR",
            '--min-spend: "min_spend" is not a plain decimal',
        ),
        ("""--worth '{amount = 9.99, currency = "EUR"}'""", "--worth: amount: 9.99 is not text"),
        ("--worth {} --percent 5", "--worth: stands in place of --percent"),
        ("--worth 10", '--worth: "10" is neither a JSON object nor a TOML inline table'),
        ("--metadata '{seat: 12A}'", '--metadata: "{seat: 12A}" is neither'),
        ("--metadata '{}\nother = 1'", "--metadata: "),
        ("--metadata " + "[" * 2000, "--metadata: "),
        (f"""--metadata '{{note = "{"x" * 5000}"}}'""", "--metadata: takes 5,011 bytes"),
        ("--prefix B1", "--prefix: has letters"),
        ("--valid-days 0", "--valid-days: 0 is out of range; write 1 to 36500, or leave it out"),
    ],
    ids=lambda text: text[:30],
)
def test_a_fault_names_its_flag_and_creates_nothing(codes, flags, fault):
    refused = codes(f"create gifts {flags}")

    assert refused.code and refused.err.startswith(fault)
    assert json.loads(codes("list --json").out) == []


def test_a_change_says_which_codes_it_affects(codes):
    codes("create gifts --percent 10")
    early = codes("issue gifts").out.strip()

    reoffered = codes("create gifts --percent 20").out
    redated = codes("create gifts --expires 2090-01-01").out

    assert "issued from now on" in reoffered and "already issued too" not in reoffered
    assert "already issued too" in redated and "from now on" not in redated
    assert "Worth 10% off" in lines_of(codes(f"check {early}"))
    assert json.loads(codes("create gifts --worth {} --json").out)["worth"] is None
    assert codes("create gifts --owner-only").err.startswith("--owner-only: the set 'gifts' already has")


def test_a_checkout_holds_releases_and_confirms_with_its_discount(codes):
    codes("create gifts --owner-only --amount 10 --currency EUR --min-spend 50")
    assert "--user-id" in codes("issue gifts").err
    code = codes("""issue gifts --user-id ann --reference sale-1 --metadata '{"seat": "12A"}'""").out.strip()
    order = f"{code} --user-id ann --order-total 59.9"

    assert {
        "Needs --user-id and --order-total, to be held or redeemed",
        'Metadata {"seat":"12A"}',
        "Issued for sale-1",
    } <= set(lines_of(codes(f"check {code}")))
    assert "Discount 10.00 EUR" in lines_of(codes(f"check {order} --code-set gifts"))
    assert "Refused as wrong_owner" in lines_of(codes(f"check {code} --user-id bob"))
    assert "add --order-total" in codes(f"redeem {code} --user-id ann").err
    assert codes(f"redeem {code} --order-total lots").err.startswith("--order-total: ")
    assert codes(f"hold {order} --seconds 0").err.startswith("--seconds must be")
    assert "not 'other'" in codes(f"redeem {order} --code-set other").err

    first = json.loads(codes(f"hold {order} --reference order-7 --json").out)["id"]
    assert codes(f"release {first}").out.startswith("Released")
    assert "was released" in codes(f"confirm {first}").err
    second = json.loads(codes(f"hold {order} --reference order-7 --json").out)["id"]
    assert "Discount 10.00 EUR" in lines_of(codes(f"confirm {second}"))

    assert "ann order-7 59.90 10.00" in lines_of(codes(f"history {code}"))[-1]
    _, released, redeemed = lines_of(codes("redemptions --reference order-7"))
    assert released.startswith(f"{first} {code} gifts released")
    assert redeemed.endswith("59.90 EUR 10.00 EUR")


def test_redemptions_of_every_page_are_listed(codes, database_url):
    with Fairdraw(database_url) as app:
        app.code_sets.create("gifts", uses=1000)
        [code] = app.codes.issue("gifts")
        made = [app.codes.redeem(code, reference="gate-1").id for _ in range(PAGE_SIZE + 1)]

    assert [use["id"] for use in json.loads(codes("redemptions --reference gate-1 --json").out)] == made
    assert codes("redemptions --reference gate-2") == (0, "", "No hold or redemption has that reference.\n")


def test_a_shops_text_can_neither_add_a_line_nor_reorder_one(codes):
    codes("create gifts")
    code = codes("""issue gifts --reference 'a\u202eb' --metadata '{"note": "one\\nState voided"}'""").out

    shown = lines_of(codes(f"check {code}"))

    assert {"Issued for a\\u202eb", 'Metadata {"note":"one\\nState voided"}'} <= set(shown)


def test_a_word_for_one_use_brings_a_warning_and_can_be_added_again(codes):
    codes("create once --source imported --alphabet alphanumeric")
    codes("create many --source imported --alphabet alphanumeric --uses 100")

    assert "only once in all" in codes("add once WELCOME10").err
    assert "with --reuse" in codes("add many WELCOME10").err
    codes("void WELCOME10")
    again = codes("add many WELCOME10 --reuse")
    assert ("Uses left 100" in lines_of(again), again.err) == (True, "")


def test_tickets_are_found_by_their_order(codes):
    codes("create gig")
    tickets = codes(f"issue gig --count {PAGE_SIZE + 1} --reference order-7").out.split()

    assert sorted(line.split()[0] for line in lines_of(codes("find --reference order-7"))[1:]) == sorted(
        tickets
    )
    assert "No code was issued" in codes("find --reference order-8").err


def test_a_change_of_worth_says_to_give_all_of_it_and_to_rename_prizes(codes):
    assert "whole" not in codes("create gifts --min-spend 60").err
    codes("create gifts --amount 10 --currency EUR")

    assert (
        "all of it again. gifts now has: --amount 10.00 --currency EUR"
        in codes("create gifts --min-spend 60").err
    )
    assert "keeps that name" in codes("create gifts --amount 5 --currency EUR").out


def test_an_empty_set_of_short_codes_is_warned_of_by_their_length(codes):
    assert codes("create tiny --length 5").err.startswith("Warning: Its codes are so short")
