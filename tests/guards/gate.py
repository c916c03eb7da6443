"""One server's guards without its HTTP, under the test's clock."""

from functools import partial

from fairdraw.draws.messages import draw_request
from fairdraw.errors import RateLimited
from fairdraw.guards.visits import Policy, visit_of
from fairdraw.values.addresses import parse_address
from tests.support.campaigns import CAMPAIGN, outcome, settle


class Gate:
    def __init__(self, app, clock, rules):
        self.app, self.clock, self.rules = app, clock, rules
        self.guards = app.guarded_draws()
        self.catch_up()

    def catch_up(self):
        """What a server does in the background."""
        self.guards.verdicts.flush(self.app.storage)
        self.guards.blocklist.follow(self.app.storage)

    def answer(self, player, key=None, ip=None, device=None, agent=None):
        request, now_ms = draw_request(CAMPAIGN, player, key), self.clock()
        policy = Policy(CAMPAIGN, self.rules.guards)
        visit = visit_of(policy, now_ms, player, request.key, ip and parse_address(ip), device, agent)
        try:
            attempt = self.guards.admit(visit, request, self.rules.when_blocked == "refuse")
        except RateLimited as refusal:
            return refusal
        [answer] = self.guards.run(self.app.storage, partial(settle, self.app), [attempt])
        if isinstance(answer, RateLimited):
            self.guards.trails.take_back(CAMPAIGN, now_ms, visit.trails, answer)
        return answer

    def draw(self, *args, **client):
        return outcome(self.answer(*args, **client))
