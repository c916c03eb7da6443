"""A card's PIN goes with its code to whoever may have that, and to no one else."""

import csv
import io
import json
from zipfile import ZipFile

import pytest

from fairdraw import Fairdraw
from fairdraw.errors import Busy, WrongSet
from fairdraw.settings import Settings
from fairdraw.storage import Tx
from fairdraw.wins.export import write_wins
from tests.api.shop import TOKEN_SECRET, Shop, as_player, draw, draws
from tests.cli.conftest import run
from tests.events.inbox import Inbox
from tests.support.campaigns import CAMPAIGN, all_rows, apply, draw_batch, players, prize
from tests.support.cards import import_cards
from tests.support.daemon import wait_until
from tests.web.signing_in import sign_in

__all__ = ["run"]

pytestmark = pytest.mark.filterwarnings("ignore:Cyclopts application invoked")

SECRET = "00pin"  # each PIN begins so, and nothing else does
CARDS = {f"CARD-{n}": f"{SECRET}{n}" for n in range(1, 7)}
MIXED = {"CARD-1": "0042", "CARD-2": None, "CARD-3": 'é "7", \\' + "9" * 248}
WINS = f"/v1/campaigns/{CAMPAIGN}/wins"
CONSOLE_WINS = f"/console/campaigns/{CAMPAIGN}/wins"


def offer(app, cards, **fields):
    """Let every draw win the next of these cards."""
    apply(app, prize("card", code_set="cards"), code_sets=[{"id": "cards", "source": "partner"}], **fields)
    import_cards(app, "cards", cards)


def exported(export, name, **options):
    output = io.BytesIO()
    export(name, output, **options)
    return list(csv.reader(io.StringIO(output.getvalue().decode())))


def assert_given(number, *texts):
    for text in texts:
        assert number in text and CARDS[number] in text, text


def assert_withheld(*texts):
    for text in texts:
        assert SECRET not in text


def succeeded(*answers):
    assert [answer.status_code for answer in answers] == [200] * len(answers)
    return [answer.text for answer in answers]


def test_every_way_out_of_a_server_gives_the_pin_or_withholds_it(app, database_url, serve):
    env = {
        "FAIRDRAW_TOKEN_SECRET": TOKEN_SECRET,
        "FAIRDRAW_LOG_LEVEL": "debug",
        "FAIRDRAW_WEBHOOKS_PRIVATE": "allow",
    }
    with Shop(database_url) as shop, Inbox() as inbox:
        offer(shop, CARDS, guards={"bots": "off"})
        server = serve(database_url, env=env)
        clients = {role: server.client(key) for role, key in shop.secrets.items()}
        admin, drawer, reader, till = (clients[role] for role in ("admin", "draw", "read", "redeem"))
        consoles = {role: sign_in(server, shop.secrets[role]) for role in ("admin", "read", "redeem")}
        console = consoles["admin"]
        admin.post("/v1/receivers/webhooks", json={"url": inbox.url}).raise_for_status()
        first = draw(drawer, CAMPAIGN, "alice")
        win = f"/v1/wins/{first.json()['id']}"
        card = {"code": "CARD-1"}

        def lists(client, console):
            return succeeded(
                client.get(draws(CAMPAIGN), params={"user_id": "alice"}),
                client.get(WINS),
                client.get(f"{WINS}/export"),
                client.get(f"{WINS}/export?format=jsonl"),
                console.get(CONSOLE_WINS),
                console.get(f"{CONSOLE_WINS}/download?format=csv"),
            )

        assert_given("CARD-1", *lists(admin, console))
        assert_withheld(*lists(reader, consoles["read"]))
        given = succeeded(
            first,
            draw(drawer, CAMPAIGN, "alice"),
            server.client().get(f"/v1/campaigns/{CAMPAIGN}/me", headers=as_player(CAMPAIGN, "alice")),
            admin.post("/v1/players/show", json={"user_id": "alice"}),
            admin.post("/v1/codes/history", json=card),
            console.post(
                "/console/players", data={"csrf": console.csrf, "user_id": "alice"}, follow_redirects=True
            ),
            admin.post("/v1/players/export", json={"user_id": "alice"}),
            console.post("/console/code", data={"csrf": console.csrf, **card}, follow_redirects=True),
            console.get("/console/code-sets/cards/download?format=csv"),
            *[admin.post(f"{win}/fulfil", json={}, headers={"Idempotency-Key": "a"}) for _ in range(2)],
        )
        assert_given("CARD-1", *given)
        for _ in range(2):
            issued = clients["issue"].post(
                "/v1/code-sets/cards/issues", json={"count": 2}, headers={"Idempotency-Key": "b"}
            )
            assert issued.json() == {
                "codes": ["CARD-2", "CARD-3"],
                "pins": [CARDS["CARD-2"], CARDS["CARD-3"]],
            }

        # Someone who knows only the card's number.
        counter = consoles["redeem"]
        assert_withheld(
            *succeeded(
                till.post("/v1/codes/check", json=card),
                admin.post("/v1/codes/check", json=card),
                counter.post("/redeem/check", json=card, headers={"X-CSRF-Token": counter.csrf}),
                server.client().get(f"/v1/campaigns/{CAMPAIGN}/me", headers=as_player(CAMPAIGN, "bob")),
            )
        )
        for role in ("draw", "issue", "redeem", "read"):
            for path in (
                "codes/check",
                "codes/history",
                "codes/void",
                "codes/replace",
                "redemptions",
                "holds",
            ):
                assert_withheld(clients[role].post(f"/v1/{path}", json=card).text)
        exchange = drawer.post(f"/v1/campaigns/{CAMPAIGN}/exchanges", json={"user_id": "bob", **card})
        assert_withheld(
            exchange.text,
            counter.post("/console/code", data={"csrf": counter.csrf, **card}, follow_redirects=True).text,
        )

        assert_given("CARD-1", *succeeded(admin.post(f"{win}/revoke", json={"reason": "staff"})))
        wait_until(lambda: len(inbox.taken()) == 2, "both events")
        sent = {event["type"]: event["data"]["pin"] for event in inbox.taken().values()}
        assert sent == dict.fromkeys(["draw.won", "win.revoked"], CARDS["CARD-1"])

        schemas = server.client().get("/openapi.json").json()["components"]["schemas"]
        with_pins = {
            name for name, schema in schemas.items() if {"pin", "pins"} & {*schema.get("properties", ())}
        }
        assert with_pins == {"Draw", "Win", "DrawingWin", "Issued", "CodeHistory", "HeldCode"}

        rows = all_rows(shop)
        del rows["codes"], rows["replays"]  # the answers kept for retries hold the code too
        assert_withheld(server.log(), repr(rows))


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_commands_print_the_pin_with_its_code_and_leave_it_out_of_records(app, run, tmp_path):
    offer(app, CARDS)

    def printed(*words):
        results = [run(*words), run(*words, "--json")]
        assert [result.code for result in results] == [0, 0], results
        return [result.out + result.err for result in results]

    assert_given("CARD-1", *printed("draw", CAMPAIGN, "ann", "--key", "first"))
    win = app.draw(CAMPAIGN, "ann", "first").id
    for command in (
        f"wins list {CAMPAIGN}",
        f"wins export {CAMPAIGN}",
        f"wins fulfil {win}",
        "player show ann",
        "codes history CARD-1",
        "codes export cards",
    ):
        assert_given("CARD-1", *printed(*command.split()))
    text, as_json = printed("codes", "issue", "cards")
    assert text.split() == ["CODE", "PIN", "CARD-2", CARDS["CARD-2"]]
    assert json.loads(as_json) == {"codes": ["CARD-3"], "pins": [CARDS["CARD-3"]]}

    assert_withheld(*printed("codes", "check", "CARD-1"), *printed("codes", "void", "CARD-2"))
    app.campaigns.close(CAMPAIGN)
    app.export_audit(CAMPAIGN, tmp_path / "audit.jsonl")
    assert_withheld((tmp_path / "audit.jsonl").read_text(), *printed("actions"), *printed("check"))


def test_each_winner_of_a_batch_gets_the_pin_of_their_own_card(app):
    offer(app, MIXED)

    won = draw_batch(app, players(3), key="once")

    assert {each.code: each.pin for each in won} == MIXED
    assert draw_batch(app, players(3), key="once") == won
    assert [app.player(CAMPAIGN, user_id).draws[0] for user_id in players(3)] == won
    assert {win.code: win.pin for win in app.wins.all(CAMPAIGN)} == MIXED


def test_an_issue_lists_pins_in_the_order_of_its_codes(app):
    import_cards(app, "cards", MIXED)

    issued = app.codes.issue_with_pins("cards", 3, idempotency_key="once")

    assert dict(zip(issued.codes, issued.pins, strict=True)) == MIXED
    assert app.codes.issue("cards", 3, idempotency_key="once") == issued.codes


def test_a_pin_stays_with_its_card_through_erasure_and_a_refused_replacement(app):
    offer(app, MIXED)
    app.draw(CAMPAIGN, "ann")

    app.erase("ann")
    with pytest.raises(WrongSet):
        app.codes.replace("CARD-1")

    assert [(win.user_id, win.code, win.pin) for win in app.wins.all(CAMPAIGN)] == [(None, "CARD-1", "0042")]


def test_a_campaigns_own_database_gives_its_pins(migrated_sqlite_url, migrated_postgres_url):
    with Fairdraw(migrated_sqlite_url, settings=Settings(databases=f"giant={migrated_postgres_url}")) as app:
        offer(app, MIXED, database="giant")

        assert app.draw(CAMPAIGN, "ann").pin == app.codes.history("CARD-1").pin == "0042"
        assert exported(app.export_wins, CAMPAIGN)[1][-1] == "0042"


def test_exports_gain_a_last_column_only_where_there_are_pins(app, tmp_path):
    import_cards(app, "others", {"OTHER-1": "1"})
    offer(app, {"PLAIN-1": None})
    app.draw(CAMPAIGN, "ann")
    exports = {CAMPAIGN: app.export_wins, "cards": app.code_sets.export}
    first_forms = {name: exported(export, name) for name, export in exports.items()}
    assert [rows[0][-1] for rows in first_forms.values()] == ["restocked", "issued_at"]

    import_cards(app, "cards", {"CARD-1": "0042"})
    app.draw(CAMPAIGN, "bob")

    for name, export in exports.items():
        header, plain, card = exported(export, name)
        assert [header[:-1], plain[:-1]] == first_forms[name]
        assert [header[-1], plain[-1], card[-1]] == ["pin", "", "0042"]
        export(name, tmp_path / "book.xlsx")
        with ZipFile(tmp_path / "book.xlsx") as book:
            assert b"<t>0042</t>" in book.read("xl/worksheets/sheet1.xml")  # text, which keeps its zeros


def test_an_export_of_wins_keeps_the_pins_of_a_set_that_its_prize_has_left(app):
    offer(app, MIXED)
    app.draw(CAMPAIGN, "ann")
    apply(app, prize("card", code_set="vouchers"), code_sets=[{"id": "vouchers"}])

    assert exported(app.export_wins, CAMPAIGN)[1][-1] == "0042"


def test_an_export_that_began_before_the_first_pin_refuses_to_drop_it(app):
    offer(app, MIXED)
    app.draw(CAMPAIGN, "ann")

    with pytest.raises(Busy, match="no column"):
        write_wins(app.wins.all(CAMPAIGN), io.BytesIO())


def test_only_a_set_with_pins_costs_its_draws_a_query(app, monkeypatch):
    offer(app, {"PLAIN-1": None, "PLAIN-2": None})
    app.draw(CAMPAIGN, "ann")  # reads the rules
    statements = []
    run_statements = Tx.run
    monkeypatch.setattr(Tx, "run", lambda tx, sent: statements.extend(sent) or run_statements(tx, sent))

    def statements_of_a_win(user_id):
        statements.clear()
        assert app.draw(CAMPAIGN, user_id).code
        return len(statements)

    without = statements_of_a_win("bob")
    import_cards(app, "cards", CARDS)
    assert statements_of_a_win("cy") == without + 1
