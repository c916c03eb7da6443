"""All that a server does with draws between their route and their transaction, in order.

    prepare   check one request
    submit    apply this process's limits to the draws that came together, and queue them
    commit    a batch goes in, and its answers come out
    reply     count the outcomes, and send the answers

api/intake.py calls the first two, and the batcher the others. All run on the event loop, and hand what blocks to
a thread or to the writer process. The guards come first, so that the database sees only the requests that matter.
"""

import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from operator import attrgetter
from typing import Any

from msgspec import Struct

from fairdraw.access.permissions import PlayerToken
from fairdraw.access.tokens import UNUSABLE_SEGMENT
from fairdraw.app import Fairdraw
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
from fairdraw.draws.transaction import answer_without_drawing
from fairdraw.errors import FairdrawError, Forbidden, InvalidRequest, LimitReached, Shed, Unauthenticated
from fairdraw.guards.guards import Guards
from fairdraw.guards.windows import RequestFacts
from fairdraw.logs import get_logger
from fairdraw.rules.model import Rules
from fairdraw.rules.prizes import segments_of
from fairdraw.server.batcher import Batcher, FailureLog, Queued, Work
from fairdraw.server.live_statistics import LiveStatistics
from fairdraw.server.writer.handle import Writer
from fairdraw.server.writer.kinds import commit_batch
from fairdraw.storage import Storage
from fairdraw.values.addresses import Address

log = get_logger(__name__)

_NO_CLIENT = Client()
_CAMPAIGN_AND_ARRIVAL = attrgetter("rules.id", "queued_at")  # the draws of one turn share these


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

    def own_segment(self, asked_for: str | None, rules: Rules) -> str | None:
        """Return the token's segment, and refuse a request that names any."""
        if asked_for is not None:
            raise Forbidden("a player token carries its own segment, as a claim; leave segment out")
        if self.token.segment != UNUSABLE_SEGMENT:
            return self.token.segment
        if segments_of(rules.prizes):
            raise Unauthenticated(
                'this token\'s segment is not a name; sign it with a string such as "gold", or with no segment'
            )
        return None


class QueuedDraw(Queued):
    """A checked draw, and where to send its answer. A future would cost several times as much."""

    request: DrawRequest
    rules: Rules
    facts: RequestFacts
    send: Callable[[Any, DrawOutcome], None]  # in a server, `Replies.send` or `send_to_key` of api/replies.py
    asker: Any  # the HTTP request


def prepare(
    campaign: CachedCampaign,
    player: DirectPlayer | None,
    body: DrawBody,
    idempotency_key: str | None,
    send: Callable[[Any, DrawOutcome], None],
    asker: Any,
    arrived_at: float,
) -> QueuedDraw:
    """Check a request, and raise if it is bad. `player` is None where the shop asks, with its key."""
    client = body.client or _NO_CLIENT
    if player is None:
        user_id = body.user_id or ""
        segment = body.segment
        device_id = client.device_id
        address = client.address()
        user_agent = client.user_agent
    else:
        user_id = player.own_user_id(body.user_id, "draws")
        segment = player.own_segment(body.segment, campaign.rules)
        device_id = player.token.device_id or client.device_id
        address = player.address
        user_agent = player.user_agent
    if device_id and not device_id.isprintable():
        raise InvalidRequest("client.device_id must be printable text; leave it out if it is unknown")
    rules = campaign.rules
    request = draw_request(rules.id, user_id, idempotency_key, segment)
    facts = RequestFacts(campaign.policy, user_id, request.key, address, device_id, user_agent)
    return QueuedDraw(arrived_at, 1, request, rules, facts, send, asker)


class DrawPipeline(Work[QueuedDraw]):
    """The draws of one database."""

    def __init__(
        self,
        app: Fairdraw,
        storage: Storage,
        batcher: Batcher,
        writer: Writer,
        guards: Guards | None,
        statistics: LiveStatistics,
    ) -> None:
        self._app = app
        self._storage = storage
        self._batcher = batcher
        self._writer = writer
        self._guards = guards
        self._statistics = statistics
        self._failures = FailureLog()

    def submit(self, draws: Sequence[QueuedDraw]) -> None:
        """Queue the draws that pass this process's limits. Each is answered once, now or after its commit."""
        try:
            refusals = self._guards.admit([draw.facts for draw in draws]) if self._guards else None
        except Exception as error:
            self.reply(draws, self._failures.answers_for(error, len(draws)))
            return
        if refusals:
            self.reply([draws[index] for index in refusals], list(refusals.values()))
            draws = _without(draws, refusals)
        self._batcher.enqueue(self, draws)

    def may_overlap(self) -> bool:
        """Only a writer process leaves this one free to prepare a second batch."""
        return self._writer.is_running()

    async def commit(self, batch: Sequence[QueuedDraw]) -> Sequence[DrawOutcome]:
        """Answer a batch. The guards refuse whom they can, and the transaction gets the rest."""
        guards = self._guards
        if guards is None:
            return await self._write(batch)
        refusals = await self._screen(guards, batch)
        rest = _without(batch, refusals)
        answers = list(await self._write(rest))
        self._note_spent(guards, rest, answers)
        for index in sorted(refusals):
            answers.insert(index, refusals[index])
        return answers

    async def _screen(self, guards: Guards, batch: Sequence[QueuedDraw]) -> dict[int, FairdrawError]:
        """Return the refusals that need no lock, by index: of all servers' limits, of bots and of spent players."""
        refusals: dict[int, FairdrawError] = {}
        all_facts = [draw.facts for draw in batch]
        if guards.is_shared:
            too_many = await self._batcher.in_thread(guards.admit_shared, all_facts)
            guards.take_back(all_facts, too_many)
            refusals.update(too_many)
        for index, facts in enumerate(all_facts):
            if facts.blocked or facts.subjects:
                draw = batch[index]
                draw.request.blocked = facts.blocked
                draw.request.subjects = facts.subjects
                guards.hits.note(facts, facts.subjects)
                # A request with a key may be a retry, whose stored answer comes before any block.
                if facts.blocked and draw.request.key is None and draw.rules.when_blocked == "refuse":
                    refusals[index] = blocked()
        spent = {
            index: batch[index].request for index in guards.find_spent(all_facts) if index not in refusals
        }
        if spent:
            refusals.update(await self._batcher.in_thread(self._refuse_spent, spent))
        return refusals

    def _refuse_spent(self, spent: dict[int, DrawRequest]) -> dict[int, FairdrawError]:
        """Refuse marked players from a read, with no lock. SQL decides, so a grant or an edit counts at once."""
        requests = list(spent.values())
        found = self._storage.read(lambda tx: answer_without_drawing(self._app.rules_cache, tx, requests))
        # A stored draw is given only under the lock, which waits for a synchronous standby.
        return {
            index: answer
            for index, answer in zip(spent, found, strict=True)
            if isinstance(answer, FairdrawError)
        }

    async def _write(self, draws: Sequence[QueuedDraw]) -> Sequence[DrawOutcome]:
        """Run the draws' transaction: in the writer process if there is one, and otherwise in a thread."""
        if not draws:
            return []
        requests = [draw.request for draw in draws]
        answers = await self._writer.commit("draws", requests)
        if answers is not None:
            return answers
        return await self._batcher.in_thread(commit_batch, self._app, self._storage, "draws", requests)

    def _note_spent(
        self, guards: Guards, draws: Sequence[QueuedDraw], answers: Sequence[DrawOutcome]
    ) -> None:
        """Tell the guards who is now out of chances, and who no longer is."""
        spent = set()
        for index, answer in enumerate(answers):
            if isinstance(answer, FairdrawError):
                if isinstance(answer, LimitReached):
                    spent.add(index)
            elif answer.draws_left == 0:
                spent.add(index)
        all_facts = [draw.facts for draw in draws]
        if not guards.is_shared:
            guards.note_spent(all_facts, spent)
        elif spent or any(facts.spent for facts in all_facts):
            self._batcher.in_thread(guards.note_spent, all_facts, spent)  # only a hint, so no answer waits

    def reply(self, batch: Sequence[QueuedDraw], answers: Sequence[DrawOutcome]) -> None:
        """Count each outcome for the live view, and send it."""
        now = time.monotonic()
        outcomes = [each.reason if isinstance(each, FairdrawError) else each.outcome for each in answers]
        alike = Counter(zip(map(_CAMPAIGN_AND_ARRIVAL, batch), outcomes, strict=True))
        for ((campaign_id, arrived_at), outcome), count in alike.items():
            self._statistics.note(campaign_id, outcome, (now - arrived_at) * 1000, count)
        for draw, answer in zip(batch, answers, strict=True):
            if type(answer) is Shed and draw.rules.when_busy == "no_prize":
                answer = NOT_DRAWN
            try:
                draw.send(draw.asker, answer)
            except Exception:
                log.exception("an answer was not sent")


def _without(draws: Sequence[QueuedDraw], indexes: Collection[int]) -> Sequence[QueuedDraw]:
    if not indexes:
        return draws
    return [draw for index, draw in enumerate(draws) if index not in indexes]
