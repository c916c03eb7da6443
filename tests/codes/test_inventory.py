from tests.codes.till import SET, counts


def test_counts_follow_the_states_and_the_clock(plain, clock):
    plain.code_sets.create(SET, expires="2027-03-07")
    held, used, voided, *_ = plain.codes.issue(SET, 5)
    plain.codes.hold(held)
    plain.codes.redeem(used)
    plain.codes.void(voided)

    assert counts(plain) == {"issued": 2, "held": 1, "redeemed": 1, "voided": 1}
    clock.advance(hours=1)
    assert counts(plain) == {"issued": 3, "redeemed": 1, "voided": 1}
    clock.advance(days=6)
    assert counts(plain) == {"expired": 3, "redeemed": 1, "voided": 1}


def test_chance_of_a_guess_counts_every_set_of_that_length(plain):
    assert not plain.code_sets.create("long").guessing.poor
    assert plain.code_sets.create("a", length=6).guessing.poor
    plain.code_sets.create("b", length=6)
    plain.code_sets.generate("a", 60)
    plain.code_sets.generate("b", 40)

    guessing = plain.code_sets.get("a").guessing

    assert (guessing.live_codes, guessing.one_in, guessing.poor) == (100, 9_000, True)
    plain.code_sets.void("b")
    assert plain.code_sets.get("a").guessing.one_in == 15_000
