"""Two campaigns that share a code set, and a seeded crowd that does everything to them."""

import random
import secrets
from contextlib import suppress

import pytest

from fairdraw import FairdrawError
from fairdraw.access.actions import Caller
from fairdraw.codes.messages import code_request, use_request
from fairdraw.codes.redemption import commit_redemptions
from fairdraw.reports.service import Reports
from fairdraw.reports.tallies import Stride
from fairdraw.storage.batches import commit_alone
from tests.support.campaigns import apply, players

CAMPAIGNS = ("spring", "autumn")
TILLS = ("north", "south", "web")
WORTHS = [
    {"amount": "2.50", "currency": "EUR"},
    {"percent": "15"},
    {"percent": "7", "currency": "KWD"},
    {"amount": "300", "currency": "JPY"},
    {},
]


def in_short_steps(app):
    """Reports that store a step for every few rows."""
    return Reports(app.databases, Stride(positions=7, notes=3))


def at_till(app, till, verb, code, campaign_id="spring", **order):
    if verb in ("redeem", "hold"):
        request = code_request(app.settings, Caller(till), verb, code, None, None, None, **order)
    else:
        request = use_request(Caller(till), verb, code)
    return commit_alone(app.databases.of_campaign(campaign_id), commit_redemptions, request)


class Promotion:
    def __init__(self, app, clock, seed, **settings):
        self.app = app
        self.clock = clock
        self.random = random.Random(seed)
        self.settings = settings
        self.codes = []
        self.wins = []
        self.holds = []
        self.redemptions = []
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(secrets, "token_bytes", self.random.randbytes)  # so that the rolls are seeded too
            for campaign_id in CAMPAIGNS:
                self.edit(campaign_id)
        self.change_worth()

    def run(self, count):
        weights = {
            self.draw: 14,
            self.redeem: 7,
            self.hold: 3,
            self.end_hold: 3,
            self.roll_back: 2,
            self.grant: 3,
            **dict.fromkeys([self.revoke, self.fulfil, self.replace, self.void, self.issue, self.erase], 1),
            **dict.fromkeys([self.edit, self.change_worth, self.block, self.lapse], 1),
            self.wait: 3,
        }
        for act in self.random.choices(list(weights), list(weights.values()), k=count):
            with suppress(FairdrawError, IndexError):  # it was refused, or there is nothing yet to do it to
                act()

    def player(self):
        return self.random.choice(players(9))

    def recent(self, items):
        return self.random.choice(items[-12:])

    def edit(self, campaign_id=None):
        value = self.random.choice([0.1, 2.675, 19.99, 5])
        apply(
            self.app,
            {
                "id": "voucher",
                "name": f"Voucher of {value}",
                "odds": "45%",
                "code_set": "shared",
                "value": value,
            },
            {"id": "mug", "odds": "25%", "stock": 1000, "value": 3.3, "claim_days": 1},
            {"id": "sticker", "consolation": True, "per_user": 2, "code_set": "shared"},
            id=campaign_id or self.random.choice(CAMPAIGNS),
            limits={"draws_per_user_per_day": 1},
            when_blocked="no_prize",
            code_sets=[{"id": "shared", "uses": 2, "alphabet": "alphanumeric", "prefix": "GOLD"}],
            **self.settings,
        )

    def change_worth(self):
        self.app.code_sets.create("shared", worth=self.random.choice(WORTHS))

    def draw(self, campaign_id=None, player=None):
        draw = self.app.draw(campaign_id or self.random.choice(CAMPAIGNS), player or self.player())
        if draw.prize:
            self.wins.append(draw.id)
        if draw.code:
            self.codes.append(draw.code)

    def grant(self):
        campaign_id = self.random.choice(CAMPAIGNS)
        player = self.player()
        self.app.grant(campaign_id, player, str(self.random.random()), 3)
        self.draw(campaign_id, player)
        self.draw(campaign_id, player)

    def block(self):
        player = f"cheat-{self.random.randrange(3)}"
        self.app.blocks.add("account", player, reason="cheats")
        self.draw(player=player)

    def issue(self):
        self.codes += self.app.codes.issue("shared")

    def at_a_till(self, verb, code, **order):
        return at_till(self.app, self.random.choice(TILLS), verb, code, **order)

    def order(self):
        total = self.random.choice([None, "0", "12", "99", "4000"])
        return {"order_total": total, "currency": total and self.random.choice([None, None, "EUR", "JPY"])}

    def redeem(self):
        self.redemptions.append(self.at_a_till("redeem", self.recent(self.codes), **self.order()).id)

    def hold(self):
        self.holds.append(self.at_a_till("hold", self.recent(self.codes), **self.order()).id)

    def end_hold(self):
        hold = self.holds.pop()
        self.at_a_till(self.random.choice(["confirm", "confirm", "release"]), hold)
        self.redemptions.append(hold)

    def roll_back(self):
        self.at_a_till("rollback", self.recent(self.redemptions))

    def revoke(self):
        self.app.wins.revoke(self.random.choice(self.wins), "fraud", restock=self.random.random() < 0.5)

    def fulfil(self):
        self.app.wins.fulfil(self.recent(self.wins))

    def lapse(self):
        self.app.wins.lapse()

    def replace(self):
        self.codes.append(self.app.codes.replace(self.recent(self.codes)).code)

    def void(self):
        self.app.codes.void(self.recent(self.codes))

    def erase(self):
        self.app.erase(self.player())

    def wait(self):
        self.clock.advance(minutes=self.random.choice([1, 14, 50, 400, 900]))
