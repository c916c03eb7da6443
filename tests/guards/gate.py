"""One server's draw pipeline without its HTTP or its queue, under the test's clock."""

import time
from types import SimpleNamespace

import pytest

from fairdraw.draws.messages import Client, DrawBody
from fairdraw.guards.guards import Guards
from fairdraw.guards.windows import Policy
from fairdraw.server.draw_pipeline import DrawPipeline, prepare
from fairdraw.server.live_statistics import LiveStatistics
from fairdraw.server.writer.handle import Writer
from fairdraw.settings import Settings
from tests.support.campaigns import outcome


class Finished:
    """A result that may be awaited, or not."""

    def __init__(self, result):
        self.result = result

    def __await__(self):
        yield from ()
        return self.result


class AtOnce:
    """Takes the batcher's place, and makes each request a batch of its own."""

    def enqueue(self, work, requests):
        if requests:
            with pytest.raises(StopIteration) as finished:  # nothing in it waits, so it needs no event loop
                work.commit(requests).send(None)
            work.reply(requests, finished.value.value)

    def in_thread(self, step, *args):
        return Finished(step(*args))


class Gate:
    def __init__(self, app, clock, rules):
        self.app, self.clock, self.rules = app, clock, rules
        self.restart()
        self.catch_up()

    def restart(self):
        """Forget all that was in memory, as a new server would."""
        self.guards = Guards(self.app.settings, self.app.redis, self.clock)
        writer = Writer(Settings(writer_process="off"), self.app.storage.name)
        self.pipeline = DrawPipeline(
            self.app, self.app.storage, AtOnce(), writer, self.guards, LiveStatistics()
        )

    def catch_up(self):
        """What a server does in the background."""
        self.guards.verdicts.flush(self.app.storage)
        self.guards.hits.flush(self.app.storage)
        self.guards.blocklist.follow(self.app.storage)

    def answer(self, player, key=None, ip=None, device=None, agent=None):
        campaign = SimpleNamespace(rules=self.rules, policy=Policy(self.rules.id, self.rules.guards))
        answers = []
        body = DrawBody(player, Client(ip, agent, device))
        self.pipeline.submit([prepare(campaign, None, body, key, list.append, answers, time.monotonic())])
        [answer] = answers
        return answer

    def draw(self, *args, **client):
        return outcome(self.answer(*args, **client))
