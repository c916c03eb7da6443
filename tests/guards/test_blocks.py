from datetime import timedelta

import msgspec
import pytest

from fairdraw import Fairdraw
from fairdraw.draws.messages import draw_request
from fairdraw.errors import FairdrawError
from fairdraw.guards.block_filter import BlockFilter
from fairdraw.guards.blocks import NewBlock, store_blocks
from fairdraw.guards.windows import RequestFacts
from fairdraw.settings import Settings
from fairdraw.values.addresses import range_text
from fairdraw.values.times import from_ms
from tests.guards.gate import Gate
from tests.support.campaigns import CAMPAIGN, STICKER, apply, outcome, players, prize, rules


def opened(app, clock, *prizes, **fields):
    apply(app, *prizes, **fields)
    return Gate(app, clock, rules(*prizes, **fields))


def test_each_kind_of_block_holds_until_it_expires(app, clock):
    gate = opened(app, clock)
    won = gate.answer("alice", "first")
    blocks = [("account", "alice"), ("device", "d1"), ("ip", "203.0.113.0/25"), ("ip", "2001:db8::/32")]
    for kind, value in blocks:
        app.blocks.add(kind, value, expires=from_ms(clock()) + timedelta(hours=1))
    gate.catch_up()

    def suspects():
        return {
            gate.draw("alice", "second"),
            gate.draw("bob", device="d1"),
            gate.draw("bob", ip="::ffff:203.0.113.127"),
            gate.draw("bob", ip="2001:db8:5::1"),
        }

    assert suspects() == {"blocked"}
    assert gate.answer("alice", "first") == won
    assert gate.draw("d1", ip="203.0.113.128", device="alice") == "mug"
    assert app.campaigns.get(CAMPAIGN).draws == 2
    with pytest.raises(FairdrawError) as caught:
        app.draw(CAMPAIGN, "alice")
    assert caught.value.reason == "blocked"
    clock.advance(hours=1)
    assert suspects() == {"mug"}
    assert app.blocks.list().blocks == []


def test_block_holds_before_a_new_server_has_read_the_list(app, clock):
    gate = opened(app, clock)
    app.blocks.add("ip", "203.0.112.0/23")
    gate.restart()

    assert [gate.draw("a", ip="203.0.113.7"), gate.draw("a", ip="203.0.114.7")] == ["blocked", "mug"]


def test_filter_finds_both_ends_of_a_range_of_any_length_and_not_its_neighbours(app):
    sizes = {length: 2 ** (32 - length) for length in range(8, 33)}
    starts = {length: length * 2**26 + 3 * size for length, size in sizes.items()}
    subjects = {length: f"ip:{range_text((32, start), length)}" for length, start in starts.items()}
    app.storage.write(lambda tx: store_blocks(tx, [NewBlock(each, "", None) for each in subjects.values()]))
    blocklist = BlockFilter()
    blocklist.follow(app.storage)

    for length, start in starts.items():
        offsets = (-1, 0, sizes[length] - 1, sizes[length])
        batch = [RequestFacts(None, "ann", None, (32, start + offset), "pad", None) for offset in offsets]
        blocklist.note_candidates(batch)
        assert [subjects[length] in facts.subjects for facts in batch] == [False, True, True, False]


def test_no_prize_is_a_stored_loss_that_looks_like_any_other(app, clock):
    limits = {"draws": 2, "draws_per_user": 1}
    gate = opened(app, clock, prize(stock=1), STICKER, when_blocked="no_prize", limits=limits)
    app.blocks.add("account", "mallory")
    gate.catch_up()

    blocked, bot = gate.answer("mallory", "k"), gate.answer("script", agent="curl/8.0")
    won, honest = gate.answer("alice"), gate.answer("bob")

    def alike(draw):
        assert draw.id and draw.receipt
        return msgspec.structs.replace(draw, id=None, receipt=None)

    assert (outcome(won), outcome(honest), gate.draw("carol")) == ("mug", "sticker", "draws")
    assert alike(blocked) == alike(bot) == alike(honest)
    assert [gate.answer("mallory", "k")] == app.player(CAMPAIGN, "mallory").draws == [blocked]
    assert app.player(CAMPAIGN, "mallory").draws_left == 0
    assert app.check().ok


def test_observe_mode_records_and_never_blocks(app, clock):
    gate = opened(app, clock, guards={"bots": "observe"})

    assert {gate.draw("script", agent="curl/8.0") for _ in range(12)} == {"mug"}

    gate.catch_up()
    [suspect] = app.suspects().suspects
    assert (suspect.value, suspect.verdicts, suspect.enforced) == ("script", 12, False)
    assert "curl" in suspect.reasons["user_agent"]
    assert app.blocks.list().blocks == []


def test_repeated_verdicts_block_and_lifting_clears_every_server(database_url, redis_url, clock):
    with Fairdraw(database_url, clock=clock, settings=Settings(redis_url=redis_url)) as app:
        gates = [opened(app, clock, guards={"accounts_per_device": 3}) for _ in "12"]
        seen = []
        for turn, player in enumerate(players(13)):
            assert app.blocks.list().blocks == []
            clock.advance(seconds=1)
            seen.append(gates[turn % 2].draw(player, device="farm"))
            gates[turn % 2].catch_up()

        assert seen == ["mug"] * 3 + ["blocked"] * 10
        [block] = app.blocks.list().blocks
        assert (block.kind, block.value, block.automatic) == ("device", "farm", True)
        assert block.expires - block.created == timedelta(hours=1)

        app.blocks.remove("device", "farm")
        clock.advance(seconds=1)
        for gate in gates:
            gate.catch_up()
            assert gate.draw("alice", device="farm") == "mug"
        assert app.suspects().suspects == app.blocks.list().blocks == []


def test_spent_player_costs_no_write_yet_a_retry_and_an_edit_work(postgres_url, redis_url, clock):
    with Fairdraw(postgres_url, clock=clock, settings=Settings(redis_url=redis_url)) as app:
        voucher, sets = prize(code_set="codes"), [{"id": "codes"}]
        one, two = (opened(app, clock, voucher, code_sets=sets, limits={"draws_per_user": 1}) for _ in "12")

        def next_transaction_id():
            query = "SELECT pg_snapshot_xmax(pg_current_snapshot())::text"
            with app.storage.backend.engine.connect() as connection:
                return connection.exec_driver_sql(query).scalar()

        # Ids are counted over the whole server, where other tests' workers may also write.
        def uses_an_id(work):
            def moved():
                before = next_transaction_id()
                work()
                return next_transaction_id() != before

            return all(moved() for _ in range(3))

        won = one.answer("alice", "last")
        assert uses_an_id(
            lambda: app.storage.write(
                lambda tx: app.commit_draws(tx, [draw_request(CAMPAIGN, "alice", None)])
            )
        )
        for gate in (one, two):
            assert not uses_an_id(lambda gate=gate: gate.draw("alice"))
            assert gate.draw("alice", "another") == "draws_per_user"
            assert gate.answer("alice", "last") == won

        apply(app, voucher, code_sets=sets, limits={"draws_per_user": 2})
        assert [two.draw("alice"), one.draw("alice")] == ["mug", "draws_per_user"]


def test_a_device_or_a_range_that_stopped_a_player_is_in_their_file(app, clock):
    gate = opened(app, clock)
    for kind, value in (("device", "d1"), ("ip", "203.0.113.0/25"), ("device", "lifted")):
        app.blocks.add(kind, value, reason="a farm")
    gate.catch_up()
    app.blocks.remove("device", "lifted")  # which a server's filter still takes for blocked

    gate.draw("ann", ip="203.0.113.9", device="d1")
    gate.draw("bob", ip="203.0.113.200", device="lifted")
    gate.catch_up()
    app.blocks.remove("device", "d1")

    hits = [
        (hit.value, hit.campaign, hit.block and hit.block.reason) for hit in app.player_file("ann").guard_hits
    ]
    assert hits == [("d1", CAMPAIGN, None), ("203.0.113.0/25", CAMPAIGN, "a farm")]
    assert app.player_file("bob").guard_hits == []


def test_a_device_that_was_judged_a_bot_is_in_the_file_and_can_be_cleared(app, clock):
    gate = opened(app, clock, guards={"bots": "enforce", "accounts_per_device": 2}, when_blocked="refuse")
    for name in ("ann", "bob", "cat"):
        clock.advance(seconds=5)
        last = gate.draw(name, device="family-tablet")
    gate.catch_up()
    [hit] = app.player_file("cat").guard_hits
    assert (last, hit.value, hit.block, hit.verdict.enforced) == ("blocked", "family-tablet", None, True)

    clock.advance(seconds=5)
    app.blocks.clear("device", "family-tablet")
    gate.catch_up()
    clock.advance(seconds=5)

    assert gate.draw("cat", device="family-tablet") == "mug"
    assert app.player_file("cat").guard_hits[0].verdict is None
    assert app.blocks.list().blocks == []
