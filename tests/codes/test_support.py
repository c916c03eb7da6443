from fairdraw.actions import Caller
from tests.codes.till import SET, counts, new_code, refused
from tests.support.campaigns import CAMPAIGN, apply, prize


def test_voided_code_is_refused_even_to_its_holder_and_a_redeemed_one_cannot_be_voided(plain):
    codes, code = plain.codes, new_code(plain)
    hold, used = codes.hold(code), codes.redeem(new_code(plain))

    assert codes.void(code, reason="leaked").state == codes.void(code).state == "voided"

    assert refused(codes.redeem, code).reason == refused(codes.confirm, hold.id).reason == "voided"
    assert refused(codes.void, used.code).reason == "already_redeemed"
    assert counts(plain) == {"voided": 1, "redeemed": 1}


def test_voided_set_gives_and_takes_nothing(either):
    codes, code = either.codes, new_code(either)
    used = codes.redeem(new_code(either))

    either.code_sets.void(SET)

    assert counts(either).keys() == {"voided", "redeemed"}
    codes.rollback(used.id)
    for call, argument in [(codes.redeem, code), (codes.redeem, used.code), (codes.issue, SET)]:
        assert refused(call, argument).reason == "voided"
    assert refused(either.code_sets.generate, SET, 1).reason == "voided"


def test_replacement_keeps_owner_prize_and_uses_and_the_player_sees_it(either):
    apply(either, prize(code_set=SET), code_sets=[{"id": SET, "uses": 3}])
    codes, lost = either.codes, either.draw(CAMPAIGN, "ann", "k").code
    codes.redeem(lost)

    second = codes.replace(lost, caller=Caller("desk", "once"))
    assert codes.replace(lost, caller=Caller("desk", "once")) == second
    third = codes.replace(second.code)

    assert (third.uses_left, third.prize.id, codes.history(third.code).user_id) == (2, "mug", "ann")
    assert [draw.code for draw in either.player(CAMPAIGN, "ann").draws] == [third.code]
    assert codes.history(lost).replaced_by == third.code
    assert refused(codes.redeem, lost).facts["replaced"]
    assert refused(codes.replace, lost).reason == "voided"


def test_history_tells_every_step_in_order(plain, clock):
    codes, code = plain.codes, new_code(plain)
    codes.release(codes.hold(code).id)
    codes.hold(code, seconds=1)
    clock.advance(seconds=2)
    codes.rollback(codes.redeem(code, reference="order-7").id)
    codes.void(code, reason="leaked")

    assert [(event.event, event.reference or event.reason) for event in codes.history(code).events] == [
        *((event, None) for event in ("issued", "held", "released", "held", "timed_out")),
        ("redeemed", "order-7"),
        ("rolled_back", "order-7"),
        ("voided", "leaked"),
    ]
