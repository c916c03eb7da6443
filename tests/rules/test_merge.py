import random

from fairdraw.rules.file import parse_rules
from fairdraw.rules.merge import ORDER, merge


def with_prizes(ids, **stocks):
    return parse_rules(
        {"id": "a", "prizes": [{"id": id, "odds": "1%", "stock": stocks.get(id)} for id in ids]}
    )


def ids_of(merged):
    return "".join(prize.id for prize in merged.rules.prizes)


def test_prizes_merge_by_id_and_keep_the_order_of_whoever_changed_it():
    merged = merge(with_prizes("abc"), with_prizes("cxab", a=1), with_prizes("yac", c=2), {})
    assert merged.clashes == []
    assert ids_of(merged) == "cyxa"
    assert [prize.stock for prize in merged.rules.prizes] == [2, None, None, 1]


def test_two_new_orders_clash():
    sides = (with_prizes("abc"), with_prizes("bac"), with_prizes("acb"))
    [clash] = merge(*sides, {}).clashes
    assert clash.path == ("prizes", ORDER)
    assert ids_of(merge(*sides, {clash.key: "mine"})) == "bac"


def test_a_drawings_prizes_merge_by_id():
    def rules(*prizes):
        return parse_rules(
            {"id": "a", "ends": "2090-01-01", "drawings": [{"id": "d", "prizes": list(prizes)}]}
        )

    car, hat = {"id": "car"}, {"id": "hat"}
    merged = merge(rules(car), rules(car | {"count": 2}), rules(hat, car | {"value": 9}), {})
    assert merged == (rules(hat, car | {"count": 2, "value": 9}), [])


def test_an_edit_against_no_edit_or_the_same_one_is_that_edit():
    chance = random.Random(17)

    def any_rules():
        ids = chance.sample("abcdef", chance.randint(1, 6))
        return with_prizes(ids, **{id: chance.choice([None, 0, 1]) for id in ids})

    for _ in range(200):
        base, edit = any_rules(), any_rules()
        for sides in ((edit, base), (base, edit), (edit, edit)):
            assert merge(base, *sides, {}) == (edit, [])
