from fairdraw.access.actions import Caller
from fairdraw.codes.issue import issue_request
from tests.codes.till import SET, counts, from_threads, new_code, refill, refused, verdicts
from tests.support.campaigns import sql


def test_issue_repeated_with_its_key_gives_the_same_codes_once(two):
    app = two[0]
    app.code_sets.create(SET)
    refill(app)

    answers = from_threads(two, 8, lambda app: app.codes.issue(SET, 3, idempotency_key="a"))
    requests = [issue_request(SET, 2, "ann", Caller("shop", "a"))] * 3
    first, *others = app.storage.write(lambda tx: app.codes.commit_issues(tx, requests))

    assert answers == [answers[0]] * 8 and others == [first] * 2
    assert len({*answers[0], *first.codes}) == counts(app)["issued"] == 5
    assert refused(app.codes.issue, SET, 4, idempotency_key="a").reason == "key_reused"


def test_more_than_the_format_holds_is_refused_at_once(either):
    either.code_sets.create(SET, length=2)

    assert refused(either.code_sets.create, "empty", length=0).reason == "invalid_request"
    assert refused(either.code_sets.generate_in_chunks, SET, 91).facts == {"left": 90}
    assert refused(either.codes.issue, SET, 91).facts == {"left": 90}
    assert counts(either) == {}


def test_two_sets_fill_a_tiny_format_to_its_last_code_and_none_comes_twice(two):
    app = two[0]
    for set_id in "ab":
        app.code_sets.create(set_id, length=2)
    refill(app)
    app.code_sets.generate("a", 30)
    app.code_sets.generate("b", 20)
    generated = [code for (code,) in sql(app, "SELECT code FROM codes WHERE state = 1")]

    answers = [
        answer
        for set_id in "ab"
        for answer in from_threads(two, 42, lambda app, set_id=set_id: app.codes.issue(set_id))
    ]

    issued = [answer[0] for answer in answers if isinstance(answer, list)]
    assert sorted(generated + issued) == [str(number) for number in range(10, 100)]
    assert set(verdicts(answers)) == {"ok", "out_of_codes"}


def test_generate_fills_a_format_to_its_last_code(either):
    new_code(either, "other", length=3)
    either.code_sets.create(SET, length=3)
    refill(either)
    room = 900 - sum(counts(either, "other").values())

    assert either.code_sets.generate(SET, room) == room

    assert counts(either) == {"issued": room}
    assert sorted(int(code) for (code,) in sql(either, "SELECT code FROM codes")) == list(range(100, 1000))
    assert refused(either.code_sets.generate, SET, 1).reason == "out_of_codes"


def test_every_code_of_a_set_with_a_check_digit_passes_luhn(plain):
    plain.code_sets.create(SET, length=3, check_digit=True)

    codes = plain.codes.issue(SET, 90)

    assert len(set(codes)) == 90
    assert {(int(a) + sum(divmod(2 * int(b), 10)) + int(c)) % 10 for a, b, c in codes} == {0}
