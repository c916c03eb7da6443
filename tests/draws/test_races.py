from collections import Counter
from functools import partial

import pytest

from fairdraw import Fairdraw
from fairdraw.campaigns import records
from fairdraw.draws import transaction
from tests.support.campaigns import (
    CAMPAIGN,
    apply,
    draw_batch,
    draw_from_threads,
    outcomes,
    players,
    prize,
    sql,
)


@pytest.fixture(params=["threads", "one batch"])
def at_once(request, app, database_url, clock):
    with Fairdraw(database_url, clock=clock) as other:
        yield (
            partial(draw_from_threads, [app, other])
            if request.param == "threads"
            else partial(draw_batch, app)
        )
    assert app.check().problems == []


def test_a_crowd_wins_exactly_the_stock(app, at_once):
    apply(app, prize(stock=7))
    answers = at_once(players(500))
    assert Counter(outcomes(answers)) == {"mug": 7, "lost": 493}
    assert set(outcomes(sorted(answers, key=lambda draw: int(draw.id.split(".")[1]))[:7])) == {"mug"}
    assert app.campaigns.get(CAMPAIGN).prizes[0].remaining == 0


def test_one_player_gets_exactly_their_limit(app, at_once):
    apply(app, limits={"draws_per_user": 3})
    assert Counter(outcomes(at_once(["ann"] * 50))) == {"mug": 3, "draws_per_user": 47}
    assert app.campaigns.get(CAMPAIGN).draws == 3


def test_one_key_makes_one_draw(app, at_once):
    apply(app, prize(code_set="gifts"), code_sets=[{"id": "gifts"}])
    [answer] = set(at_once(["ann"] * 50, "once"))
    assert answer.code
    assert app.campaigns.get(CAMPAIGN).draws == 1


@pytest.fixture
def unlocked(postgres_url, clock, monkeypatch):
    """An installation that takes no campaign lock."""
    monkeypatch.setattr(records, "_LOCK", records._READ)
    with Fairdraw(postgres_url, clock=clock) as app:
        yield app


def race(app, monkeypatch, first, rival):
    """The rival commits between the first's reads and its writes. Gives the answers and the tries."""
    decide, tries, answers = transaction.decide, [], []

    def overtaken(*args):
        tries.append(args)
        if len(tries) == 1:
            answers.extend(draw_batch(app, [rival]))
        return decide(*args)

    monkeypatch.setattr(transaction, "decide", overtaken)
    answers.extend(draw_batch(app, [first]))
    return outcomes(answers), len(tries)


NO_LOG_ORDER = "ALTER TABLE draws DROP CONSTRAINT draws_pkey"
NO_STOCK_CONDITION = "UPDATE prizes SET remaining = NULL"


@pytest.mark.parametrize("removed", [NO_STOCK_CONDITION, NO_LOG_ORDER])
def test_without_the_lock_either_other_guard_has_the_race_for_stock_run_again(unlocked, monkeypatch, removed):
    apply(unlocked, prize(stock=1))
    sql(unlocked, removed)
    assert race(unlocked, monkeypatch, "ann", "bob") == (["mug", "lost"], 3)


def test_without_any_guard_stock_is_oversold_and_check_says_so(unlocked, monkeypatch):
    apply(unlocked, prize(stock=1))
    sql(unlocked, NO_LOG_ORDER)
    sql(unlocked, NO_STOCK_CONDITION)
    assert race(unlocked, monkeypatch, "ann", "bob") == (["mug", "mug"], 2)
    assert not unlocked.check().ok


@pytest.mark.parametrize(
    ("indexed", "due"), [(True, (["mug", "draws_per_user"], 3)), (False, (["mug", "mug"], 2))]
)
def test_without_the_lock_only_the_unique_index_holds_a_player_to_the_limit(
    unlocked, monkeypatch, indexed, due
):
    apply(unlocked, limits={"draws_per_user": 1})
    sql(unlocked, NO_LOG_ORDER)
    if not indexed:
        sql(unlocked, "DROP INDEX draws_player")
    assert race(unlocked, monkeypatch, "ann", "ann") == due
