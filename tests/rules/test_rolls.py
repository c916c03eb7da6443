from collections import Counter
from fractions import Fraction
from itertools import permutations, product
from math import sqrt

import pytest

from fairdraw.rules.decide import CompiledRules, DrawInput, DrawState, decide
from fairdraw.rules.rolls import Dice, Wheel
from fairdraw.rules.state import Tally
from tests.support.campaigns import (
    apply,
    draw_batch,
    outcomes,
    players,
    prize,
    published_block,
    published_roll,
    rules,
    sql,
)

SEED = bytes(range(32))
ODDS = [
    ("3/100", "7/100", "90/100"),
    ("1/3", "1/3", "1/3"),
    ("1/866",),
    ("0/1", "1/2", "0/1", "1/4"),
    ("1/1",),
]


@pytest.mark.parametrize(("n", "index"), [(1, 0), (2, 0), (1, 1), (2**40, 3)])
def test_roll_is_the_hmac_of_length_prefixed_fields(n, index):
    alias = "0123456789abcdef" * 2
    assert Dice(SEED).block(alias, n, index) == published_block(SEED, alias, n, index)


@pytest.mark.parametrize(
    "written", sorted({order for odds in ODDS for order in permutations(odds)}), ids=" ".join
)
def test_every_possible_roll_adds_up_to_the_stated_odds_in_any_order(written):
    odds = list(map(Fraction, written))
    wheel, landed, undecided = Wheel(odds, block_bits=4), Counter(), 0
    for blocks in product(range(16), repeat=3):
        try:
            landed[wheel.spin(lambda alias, n, index, blocks=blocks: blocks[index], "", 1)] += 1
        except IndexError:
            undecided += 1

    # Only a roll that straddles an edge may ask for more digits; all others lie wholly in a share.
    low, straddled = Fraction(0), set()
    for at, share in enumerate([*odds, 1 - sum(odds)]):
        high = low + share * 4096
        assert landed[at] == sum(low <= roll and roll + 1 <= high for roll in range(4096))
        if high.denominator > 1:
            straddled.add(int(high))
        low = high
    assert undecided == len(straddled)


@pytest.mark.parametrize("written", ODDS[:3], ids=" ".join)
def test_a_large_sample_is_paid_at_the_stated_odds(written):
    size = 60_000
    compiled = CompiledRules(rules(*(prize(f"p{at}", odds) for at, odds in enumerate(written))), SEED, {})
    entries = [DrawInput(f"{number % 20_000:032x}") for number in range(size)]
    results = decide(compiled, DrawState("open", Tally(), {}, {}, {}), entries, 1_800_000_000_000).results
    won = Counter(result.prize and result.prize.id for result in results)
    for at, odds in enumerate(map(Fraction, written)):
        assert abs(won[f"p{at}"] - size * odds) < 4 * sqrt(size * odds * (1 - odds))
    assert (won[None] == 0) == (sum(map(Fraction, written)) == 1)


def test_stored_draws_follow_from_the_seed_and_a_sold_out_prize_moves_no_other_odds(app):
    apply(app, prize("gone", "1/3", stock=0), prize("mug", "1/3"))
    [(seed, alias_key)] = sql(app, "SELECT seed, alias_key FROM campaigns")
    user_ids = [*players(100), "玩家 🎁"]
    for n in (1, 2):
        due = [
            "mug" if 1 <= 3 * published_roll(seed, alias_key, each, n) < 2 else "lost" for each in user_ids
        ]
        assert outcomes(draw_batch(app, user_ids)) == due
        user_ids.reverse()
