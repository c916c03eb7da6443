"""All that a server does with a draw between its route and its transaction, in order.

    submit    on the event loop: check the request, apply this process's limits, and queue it
    commit    in a thread: a batch goes in, and its answers come out
    reply     on the event loop: count the outcomes, and send the answers

The router calls `submit`, and the batcher calls the other two. The guards come first, so that the database
sees only the requests that matter.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from fairdraw.access.tokens import PlayerToken
from fairdraw.app import Fairdraw
from fairdraw.cache.generations import Generations
from fairdraw.campaigns.campaign_cache import CachedCampaign
from fairdraw.draws.messages import (
    NOT_DRAWN,
    Client,
    DrawBody,
    DrawOutcome,
    DrawRequest,
    blocked,
    draw_request,
)
from fairdraw.draws.transaction import answer_without_drawing, commit_draws
from fairdraw.errors import FairdrawError, Forbidden, InvalidRequest, LimitReached, RateLimited, Shed
from fairdraw.guards.block_filter import BlockFilter
from fairdraw.guards.bots import judge
from fairdraw.guards.suspects import Verdicts
from fairdraw.guards.windows import LocalWindows, RequestFacts, SharedWindows, request_facts
from fairdraw.logs import get_logger
from fairdraw.rules.model import Rules
from fairdraw.server.batcher import Batcher, Queued, Work
from fairdraw.server.live_statistics import LiveStatistics
from fairdraw.server.writer.handle import Writer
from fairdraw.storage import Storage
from fairdraw.values.addresses import Address
from fairdraw.values.times import Clock, system_clock

log = get_logger(__name__)

MEGABYTE = 1_000_000
_NO_CLIENT = Client()


class DirectPlayer(Struct, frozen=True):
    """A player who calls with a token of their own, as their connection shows them."""

    token: PlayerToken
    address: Address | None
    user_agent: str | None

    def own_user_id(self, asked_for: str | None, verb: str) -> str:
        """Return the token's user_id, and refuse a request that names another."""
        if asked_for not in (None, self.token.user_id):
            raise Forbidden(f"a player token {verb} only for its own player; leave user_id out")
        return self.token.user_id


class QueuedDraw(Queued):
    """A queued draw, and where to send its answer. A future would cost several times as much."""

    request: DrawRequest
    rules: Rules
    facts: RequestFacts | None  # kept only for the limits in Redis
    send: Callable[[Any, DrawOutcome], None]  # the router's `_reply` or `_reply_to_key`
    asker: Any  # the HTTP request


class Guards:
    """What one server process remembers of its callers. The pipelines of all its databases share it."""

    def __init__(self, app: Fairdraw, clock: Clock = system_clock) -> None:
        memory = app.settings.guard_memory_mb * MEGABYTE
        self.clock = clock
        self.windows = LocalWindows(memory * 7 // 8)
        self.spent = Generations(memory // 8)  # marks the players who were last seen with no chances
        self.shared: SharedWindows | None = None
        if app.redis:
            self.shared = SharedWindows(app.redis, app.settings.guard_redis_mb * MEGABYTE)
        self.blocklist = BlockFilter()
        self.verdicts = Verdicts()

    def judge(self, facts: RequestFacts, request: DrawRequest) -> None:
        """Note on a request which blocks it may fall under, and whether it comes from a bot."""
        request.subjects = self.blocklist.candidates(facts)
        mode = facts.policy.rules.bots
        if mode != "off" and (findings := judge(facts, self.blocklist.forgiven)):
            self.verdicts.note(facts, findings)
            request.blocked = mode == "enforce"

    def admit_reader(self, campaign: CachedCampaign, player: DirectPlayer) -> None:
        """Apply the limits of drawing to a player's other requests, counted apart and in this process."""
        now_ms = self.clock()
        facts = request_facts(campaign.policy, now_ms, player.token.user_id, None, player.address, None, None)
        self.windows.admit(f"{campaign.rules.id}/me", now_ms, facts.windows)


class DrawPipeline(Work[QueuedDraw]):
    """The draws of one database."""

    def __init__(
        self,
        app: Fairdraw,
        storage: Storage,
        batcher: Batcher,
        guards: Guards | None,
        statistics: LiveStatistics,
    ) -> None:
        self._app = app
        self._storage = storage
        self._batcher = batcher
        self._guards = guards
        self._statistics = statistics
        self._writer = Writer(app.settings, storage.name)

    def submit(
        self,
        campaign: CachedCampaign,
        player: DirectPlayer | None,
        body: DrawBody,
        idempotency_key: str | None,
        send: Callable[[Any, DrawOutcome], None],
        asker: Any,
    ) -> None:
        """Admit one draw to the queue. `player` is None where the shop asks, with its key.

        A bad request raises. Any other outcome goes to `send(asker, outcome)`, now or after the commit.
        """
        client = body.client or _NO_CLIENT
        if player is None:
            user_id = body.user_id or ""
            device_id = client.device_id
            address = client.address()
            user_agent = client.user_agent
        else:
            user_id = player.own_user_id(body.user_id, "draws")
            device_id = player.token.device_id or client.device_id
            address = player.address
            user_agent = player.user_agent
        if device_id and not device_id.isprintable():
            raise InvalidRequest("client.device_id must be printable text; leave it out if it is unknown")
        rules = campaign.rules
        request = draw_request(rules.id, user_id, idempotency_key)

        draw = QueuedDraw(time.monotonic(), 1, request, rules, None, send, asker)
        guards = self._guards
        try:
            if guards:
                now_ms = guards.clock()
                facts = request_facts(
                    campaign.policy, now_ms, user_id, request.key, address, device_id, user_agent
                )
                guards.windows.admit(rules.id, now_ms, facts.windows)
                if guards.shared:
                    draw.facts = facts  # the verdict waits for what other servers saw
                else:
                    guards.judge(facts, request)
            self._batcher.enqueue(self, draw)
        except FairdrawError as refusal:
            self.reply([draw], [refusal])

    def may_overlap(self) -> bool:
        """Only a writer process leaves this one free to prepare a second batch."""
        return self._writer.is_running()

    def commit(self, batch: Sequence[QueuedDraw]) -> Sequence[DrawOutcome]:
        """Answer a batch. Each step answers what it can, and the transaction gets the rest."""
        guards = self._guards
        if guards is None:
            return self._write([draw.request for draw in batch])
        answers: list[Any] = [None] * len(batch)
        spent_elsewhere = self._apply_shared_limits(guards, batch, answers)
        spent = self._screen(guards, batch, answers, spent_elsewhere)
        self._refuse_spent(batch, answers, spent)
        rest = [index for index, answer in enumerate(answers) if answer is None]
        if rest:
            written = self._write([batch[index].request for index in rest])
            for index, answer in zip(rest, written, strict=True):
                answers[index] = answer
            self._update_marks(guards, batch, answers, rest, spent)
        return answers

    def _apply_shared_limits(
        self, guards: Guards, batch: Sequence[QueuedDraw], answers: list[Any]
    ) -> set[int]:
        """Refuse and judge by all servers' counts. Returns the indexes that Redis marks as out of chances."""
        spent: set[int] = set()
        if guards.shared is None:
            return spent
        all_facts = [draw.facts for draw in batch if draw.facts]
        outcomes = guards.shared.admit(all_facts)
        for index, (draw, facts, outcome) in enumerate(zip(batch, all_facts, outcomes, strict=True)):
            if isinstance(outcome, RateLimited):
                answers[index] = outcome
                continue
            guards.judge(facts, draw.request)
            if outcome:
                spent.add(index)
        return spent

    def _screen(
        self, guards: Guards, batch: Sequence[QueuedDraw], answers: list[Any], spent_elsewhere: set[int]
    ) -> set[int]:
        """Refuse the bots. Returns the indexes of the others who are marked as out of chances."""
        spent = set()
        for index, draw in enumerate(batch):
            if answers[index] is not None:
                continue
            request = draw.request
            # A request with a key may be a retry, whose stored answer comes before any block.
            if request.blocked and request.key is None and draw.rules.when_blocked == "refuse":
                answers[index] = blocked()
            elif index in spent_elsewhere or guards.spent.get(hash((request.campaign_id, request.user_id))):
                spent.add(index)
        return spent

    def _refuse_spent(self, batch: Sequence[QueuedDraw], answers: list[Any], spent: set[int]) -> None:
        """Refuse marked players from a read, with no lock. SQL decides, so a grant or an edit counts at once."""
        if not spent:
            return
        indexes = sorted(spent)
        requests = [batch[index].request for index in indexes]
        found = self._storage.read(lambda tx: answer_without_drawing(self._app.rules_cache, tx, requests))
        for index, answer in zip(indexes, found, strict=True):
            # A stored draw is given only under the lock, which waits for a synchronous standby.
            if isinstance(answer, FairdrawError):
                answers[index] = answer

    def _write(self, requests: list[DrawRequest]) -> Sequence[DrawOutcome]:
        """Run the draws' transaction: in the writer process if there is one, and otherwise here."""
        answers = self._writer.commit(requests)
        if answers is not None:
            return answers
        app = self._app
        return self._storage.write(lambda tx: commit_draws(app.rules_cache, app.pool, tx, requests))

    def _update_marks(
        self,
        guards: Guards,
        batch: Sequence[QueuedDraw],
        answers: list[Any],
        written: list[int],
        spent: set[int],
    ) -> None:
        """Mark the players who are now out of chances, and unmark those who no longer are."""
        marks = []
        for index in written:
            answer = answers[index]
            is_spent = isinstance(answer, LimitReached)
            if not isinstance(answer, FairdrawError):
                is_spent = answer.draws_left == 0
            if is_spent != (index in spent):
                request = batch[index].request
                guards.spent.put(hash((request.campaign_id, request.user_id)), b"1" if is_spent else b"")
                marks.append((request.campaign_id, request.user_id, is_spent))
        if marks and guards.shared:
            guards.shared.mark(marks)

    def reply(self, batch: Sequence[QueuedDraw], answers: Sequence[DrawOutcome]) -> None:
        """Count each outcome for the live view, and send it."""
        now = time.monotonic()
        for draw, answer in zip(batch, answers, strict=True):
            try:
                if isinstance(answer, FairdrawError):
                    outcome = answer.reason
                    answer = self._after_refusal(draw, answer)
                else:
                    outcome = answer.outcome
                self._statistics.note(draw.rules.id, outcome, (now - draw.queued_at) * 1000)
                draw.send(draw.asker, answer)
            except Exception:
                log.exception("an answer was not sent")

    def _after_refusal(self, draw: QueuedDraw, refusal: FairdrawError) -> DrawOutcome:
        """Uncount a request that Redis refused, and return what its caller is told."""
        if isinstance(refusal, RateLimited) and draw.facts and self._guards:
            self._guards.windows.take_back(draw.rules.id, draw.facts.at_ms, draw.facts.windows, refusal)
        if isinstance(refusal, Shed) and draw.rules.when_busy == "no_prize":
            return NOT_DRAWN
        return refusal

    def close(self) -> None:
        self._writer.close()
