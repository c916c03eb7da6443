"""Random histories, with every answer compared to a model that recounts a plain list."""

import random
from collections import namedtuple
from fractions import Fraction
from itertools import count
from types import SimpleNamespace

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from fairdraw.campaigns import service
from fairdraw.draws.messages import draw_request
from fairdraw.errors import InvalidDocument
from tests.support.campaigns import apply, commit_requests, outcome, published_roll, sql

HOUR_MS = 3_600_000
Made = namedtuple("Made", "user_id day prize")


def caps(**choices):
    return st.fixed_dictionaries({name: st.sampled_from(values) for name, values in choices.items()})


# Tight enough that short histories reach them.
PRIZE_CAPS = caps(stock=(6, None, 0, 15), stock_per_day=(2, None, 5), per_user=(3, None, 1))
LIMITS = caps(
    draws_per_user=(None, 8, 25),
    draws_per_user_per_day=(6, None, 2),
    wins_per_user=(None, 2, 5),
    draws=(None, 20, 60),
    draws_per_day=(None, 5, 14),
)
TERMS = st.fixed_dictionaries(
    {
        "limits": LIMITS,
        "odds": st.sampled_from([("1/3", "1/3"), ("1/2", "1/2"), ("1/10", "4/5"), ("0/1", "1/4")]),
        "caps": st.fixed_dictionaries({"mug": PRIZE_CAPS, "pen": PRIZE_CAPS, "sticker": PRIZE_CAPS}),
    }
)
PLAYERS = ("ann", "bob", "cho")
REQUESTS = st.tuples(st.sampled_from(PLAYERS), st.none() | st.integers(0, 30).map(str))


def reached(cap, made):
    return cap is not None and len(made) >= cap


class Campaign(RuleBasedStateMachine):
    def __init__(self, app, clock, campaign_id, seen):
        super().__init__()
        self.app, self.clock, self.id, self.seen = app, clock, campaign_id, seen
        self.made, self.answered, self.codes = [], {}, set()
        self.paused = False

    @property
    def day(self):
        return (self.clock() + 8 * HOUR_MS) // (24 * HOUR_MS)

    def such(self, **fields):
        return [made for made in self.made if all(getattr(made, k) == v for k, v in fields.items())]

    def apply(self, terms):
        kinds = {
            "mug": {"odds": terms["odds"][0], "code_set": "gifts"},
            "pen": {"odds": terms["odds"][1]},
            "sticker": {"consolation": True},
        }
        prizes = [{"id": name, **kind, **terms["caps"][name]} for name, kind in kinds.items()]
        common = {"id": self.id, "timezone": "Asia/Shanghai", "code_sets": [{"id": "gifts"}]}
        apply(self.app, *prizes, limits=terms["limits"], **common)
        self.terms = terms

    def can_give(self, prize, user_id):
        cap = self.terms["caps"][prize]
        wins = self.such(user_id=user_id, prize="mug") + self.such(user_id=user_id, prize="pen")
        return not (
            reached(cap["stock"], self.such(prize=prize))
            or reached(cap["stock_per_day"], self.such(prize=prize, day=self.day))
            or reached(cap["per_user"], self.such(prize=prize, user_id=user_id))
            or (prize != "sticker" and reached(self.terms["limits"]["wins_per_user"], wins))
        )

    def used(self, user_id):
        return {
            "draws_per_user": self.such(user_id=user_id),
            "draws": self.made,
            "draws_per_user_per_day": self.such(user_id=user_id, day=self.day),
            "draws_per_day": self.such(day=self.day),
        }

    def chances(self, user_id):
        limits = self.terms["limits"]
        own = {name: made for name, made in self.used(user_id).items() if "user" in name}
        left = [max(0, limits[name] - len(made)) for name, made in own.items() if limits[name] is not None]
        return min(left, default=None)

    def predict(self, user_id):
        if self.paused:
            return "not_open"
        for limit, made in self.used(user_id).items():
            if reached(self.terms["limits"][limit], made):
                return limit
        roll = published_roll(*self.secrets, user_id, len(self.such(user_id=user_id)) + 1)
        mug, pen = map(Fraction, self.terms["odds"])
        rolled = ["mug"] if roll < mug else ["pen"] if roll < mug + pen else []
        return next((each for each in [*rolled, "sticker"] if self.can_give(each, user_id)), "lost")

    @initialize(terms=TERMS)
    def create(self, terms):
        self.apply(terms)
        [self.secrets] = sql(self.app, f"SELECT seed, alias_key FROM campaigns WHERE id = '{self.id}'")
        # Hypothesis switches rules off at random, and a history without draws would show little.
        self.draw([[(user_id, str(key)) for key in range(7) for user_id in PLAYERS]] * 2)

    @rule(batches=st.lists(st.lists(REQUESTS, min_size=1, max_size=15), min_size=1, max_size=3))
    def draw(self, batches):
        for requests in batches:
            answers = commit_requests(self.app, [draw_request(self.id, *request) for request in requests])
            for (user_id, key), answer in zip(requests, answers, strict=True):
                self.compare(user_id, key, answer)

    def compare(self, user_id, key, answer):
        if (user_id, key) in self.answered:
            assert answer == self.answered[user_id, key]
            self.seen.add("retry")
            return
        due = self.predict(user_id)
        assert outcome(answer) == due
        self.seen.add(due)
        if due in ("mug", "pen", "sticker", "lost"):
            self.made.append(Made(user_id, self.day, due))
            assert (answer.n, answer.draws_left) == (len(self.such(user_id=user_id)), self.chances(user_id))
            assert (answer.code is not None) == (due == "mug")
            assert answer.code not in self.codes
            self.codes |= {answer.code} - {None}
            if key is not None:
                self.answered[user_id, key] = answer

    @rule()
    def retry_everything(self):
        requests = [draw_request(self.id, *request) for request in self.answered]
        assert not requests or commit_requests(self.app, requests) == list(self.answered.values())

    @rule(terms=TERMS)
    def edit(self, terms):
        stocks = {name: cap["stock"] for name, cap in terms["caps"].items() if cap["stock"] is not None}
        if any(stock < len(self.such(prize=name)) for name, stock in stocks.items()):
            with pytest.raises(InvalidDocument):
                self.apply(terms)
        else:
            self.apply(terms)

    @rule(paused=st.sampled_from([False, False, True]))
    def pause_or_resume(self, paused):
        (self.app.campaigns.pause if paused else self.app.campaigns.resume)(self.id)
        self.paused = paused

    @rule(hours=st.sampled_from([24, 1, 4, 11, 50]), requests=st.lists(REQUESTS, min_size=1, max_size=15))
    def come_back_later(self, hours, requests):
        self.clock.advance(hours=hours)
        self.draw([requests])

    @invariant()
    def views_agree(self):
        view = self.app.campaigns.get(self.id)
        assert (view.draws, view.draws_today) == (len(self.made), len(self.such(day=self.day)))
        assert [each.given for each in view.prizes] == [len(self.such(prize=each.id)) for each in view.prizes]
        assert self.app.player(self.id, "ann").draws_left == self.chances("ann")

    def teardown(self):
        assert self.app.check().problems == []


def test_draws_retries_and_edits_agree_with_a_simple_model(app, clock, monkeypatch):
    numbers, seen = count(), set()

    def start():
        monkeypatch.setattr(service, "secrets", SimpleNamespace(token_bytes=random.Random(1).randbytes))
        clock.set("2027-03-02T12:00Z")
        return Campaign(app, clock, f"run-{next(numbers)}", seen)

    run_state_machine_as_test(start, settings=settings(max_examples=12, stateful_step_count=20))
    assert seen >= {"mug", "pen", "sticker", "lost", "retry", "draws_per_user_per_day"}
