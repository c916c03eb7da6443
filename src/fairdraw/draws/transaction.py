"""A batch of draws in one transaction: lock, read, decide, write.

`commit_draws` has the steps in order. `_Batch` does its reading, and `_Changes` its writing.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any

from msgspec import Struct, json
from msgspec.structs import astuple, replace

from fairdraw.campaigns import log
from fairdraw.campaigns.records import (
    load_campaigns,
    load_given,
    save_campaigns,
    take_stock,
    unknown_campaign,
)
from fairdraw.campaigns.rules_cache import RulesCache
from fairdraw.codes.issue import available, hand_out
from fairdraw.codes.pool import Pool
from fairdraw.codes.sets import CodeSet, load_sets, save_counts
from fairdraw.codes.won import WonCodes, is_plain, just_won
from fairdraw.draws.grants import load_earned, spend_grants
from fairdraw.draws.messages import Draw, DrawRequest, blocked, explain
from fairdraw.draws.rows import (
    Answers,
    DrawRow,
    StoredDraw,
    answer_for,
    find_by_key,
    load_players,
    store_draws,
    with_code,
)
from fairdraw.errors import FairdrawError
from fairdraw.guards.blocks import blocked_among
from fairdraw.rules.chain import RECEIPT_DIGITS, draw_body, link
from fairdraw.rules.chances import Earned, Player
from fairdraw.rules.decide import CompiledRules, Decisions, DrawInput, Drawn, DrawState, Refusal, decide
from fairdraw.rules.drawing_terms import open_at
from fairdraw.rules.rolls import aliases_of
from fairdraw.rules.state import Campaign, Tally
from fairdraw.storage import Tx, outbox, pipelined
from fairdraw.storage.outbox import Event, stock_events
from fairdraw.storage.tables import row_id
from fairdraw.values.times import from_ms
from fairdraw.wins.claims import ClaimRow, claim_row, open_claims


def commit_draws(
    rules_cache: RulesCache, pool: Pool | None, tx: Tx, requests: Sequence[DrawRequest]
) -> list[Draw | FairdrawError]:
    """Make a batch of draws, and return an answer or a refusal for each request, in order."""
    batch = _Batch(tx, requests)
    batch.load_campaigns(rules_cache, lock=True)
    codes_wanted: Counter[str] = Counter()  # at most: each draw may take one from each of its campaign's sets
    for part in batch.parts.values():
        codes_wanted.update(dict.fromkeys(part.compiled.code_sets, len(part.indexes)))
    sets = batch.load_state(codes_wanted)
    clock_ms = tx.now_ms()
    counts_before = {name: astuple(code_set) for name, code_set in sets.items()}
    codes_left = {name: available(tx, each, codes_wanted[name], clock_ms) for name, each in sets.items()}

    changes = _Changes()
    for part in batch.parts.values():
        now_ms = part.campaign.time_at(clock_ms)
        indexes, draws = batch.new_draws(part)
        state = part.state({name: codes_left[name] for name in part.compiled.code_sets})
        decisions = _decide_live(part.compiled, state, draws, now_ms)
        batch.answer_refused(part, indexes, decisions.results, now_ms)
        if any(isinstance(result, Drawn) for result in decisions.results):
            changes.note_resupplies(part.campaign, state.codes_left, now_ms)
            ran_dry = changes.record_draws(batch, part, indexes, draws, decisions, now_ms)
            changes.note_stock(part, decisions.given, ran_dry)
            if part.compiled.rules.rehearsal:
                changes.drop_events_of(part.campaign)
            codes_left.update(decisions.codes_left)

    changes.give_codes(batch, pool, sets, clock_ms)
    changes.store(tx, [each for name, each in sets.items() if astuple(each) != counts_before[name]])
    return batch.all_answers()


def answer_without_drawing(
    rules_cache: RulesCache, tx: Tx, requests: Sequence[DrawRequest]
) -> list[Draw | FairdrawError | None]:
    """Find stored answers and refusals, from a snapshot and with no lock. None for a request that may draw."""
    tx.plan_lookups()
    batch = _Batch(tx, requests)
    batch.load_campaigns(rules_cache, lock=False)
    batch.load_state(set_ids=())
    clock_ms = tx.now_ms()
    for part in batch.parts.values():
        now_ms = part.campaign.time_at(clock_ms)
        indexes, draws = batch.new_draws(part)
        state = part.state(codes_left={})
        # Each on its own, since a draw that is only imagined must not cause a refusal.
        results = [_decide_live(part.compiled, state, [draw], now_ms).results[0] for draw in draws]
        batch.answer_refused(part, indexes, results, now_ms)
    return batch.all_answers()


def _decide_live(compiled: CompiledRules, state: DrawState, draws: list[DrawInput], now_ms: int) -> Decisions:
    """Spare a chance that could give nothing. The log's format allows such a draw, so `decide` does too."""
    if compiled.gives_nothing(now_ms):
        return replace(decide(compiled, state, [], now_ms), results=[Refusal.NOT_OPEN] * len(draws))
    return decide(compiled, state, draws, now_ms)


class _Part(Struct):
    """One campaign's part of a batch, and what is stored about its players."""

    campaign: Campaign
    compiled: CompiledRules
    indexes: list[int]  # of its requests in the batch
    aliases: list[str]  # of their players, in the same order
    given: dict[str, Tally] = {}  # by prize
    players: dict[str, Player] = {}  # by alias; only those who have drawn before
    grants: dict[str, list[Earned]] = {}  # by alias
    stored: dict[tuple[str, int], StoredDraw] = {}  # by alias and idempotency key

    def state(self, codes_left: dict[str, int]) -> DrawState:
        campaign = self.campaign
        return DrawState(campaign.status, campaign.draws, self.given, self.players, codes_left, self.grants)


class _Batch:
    """The requests, all that is read for them, and their answers."""

    def __init__(self, tx: Tx, requests: Sequence[DrawRequest]) -> None:
        self.tx = tx
        self.requests = requests
        self.answers: list[Any] = [None] * len(requests)
        self.parts: dict[int, _Part] = {}  # by campaign number
        self._repeats: dict[int, int] = {}  # by index: the earlier request with the same player and key
        self._on_blocklist: set[str] = set()
        self._has_bots = any(map(attrgetter("blocked"), requests))

    def load_campaigns(self, rules_cache: RulesCache, *, lock: bool) -> None:
        """Divide the requests by campaign, and refuse those whose campaign cannot be had."""
        by_campaign: dict[str, list[int]] = defaultdict(list)
        for index, request in enumerate(self.requests):
            by_campaign[request.campaign_id].append(index)
        campaigns = load_campaigns(self.tx, by_campaign, lock=lock)
        compiled, refusals = rules_cache.of_each(self.tx, campaigns)
        for campaign in campaigns:
            if campaign.id in compiled:
                indexes = by_campaign.pop(campaign.id)
                user_ids = [self.requests[index].user_id for index in indexes]
                aliases = aliases_of(compiled[campaign.id].alias_key, user_ids)
                self.parts[campaign.number] = _Part(campaign, compiled[campaign.id], indexes, aliases)
        for campaign_id, indexes in by_campaign.items():
            for index in indexes:
                self.answers[index] = refusals.get(campaign_id) or unknown_campaign(campaign_id)

    def load_state(self, set_ids: Iterable[str]) -> dict[str, CodeSet]:
        """Read the stock, players, grants, earlier answers and blocks. Lock these code sets, and return them."""
        tx = self.tx
        aliases = [(number, alias) for number, part in self.parts.items() for alias in set(part.aliases)]
        granting = {number: part.campaign for number, part in self.parts.items() if part.campaign.grants}
        may_hold_grants = [(granting[number], alias) for number, alias in aliases if number in granting]
        with pipelined(tx):
            sets = load_sets(tx, set_ids, lock=True)
            given = load_given(tx, [part.campaign for part in self.parts.values()])
            players = load_players(tx, aliases)
            grants = load_earned(tx, may_hold_grants)
        for number, part in self.parts.items():
            part.given = given[number]
            part.players = players.get(number, {})
            part.grants = grants.get(number, {})
        self._load_stored_answers()
        subjects = {subject for request in self.requests for subject in request.subjects}
        self._on_blocklist = blocked_among(tx, subjects)
        return sets

    def _load_stored_answers(self) -> None:
        """Look up the idempotency keys of players who have drawn before, since no other can be retrying."""
        keys = set()
        for number, part in self.parts.items():
            if not part.players:
                continue
            for index, alias in zip(part.indexes, part.aliases, strict=True):
                if alias in part.players and (key := self.requests[index].key) is not None:
                    keys.add((number, alias, key))
        for number, alias, key, row in find_by_key(self.tx, list(keys)):
            self.parts[number].stored[alias, key] = row

    def new_draws(self, part: _Part) -> tuple[list[int], list[DrawInput]]:
        """Answer retries and the blocked. Return the indexes of the other requests, and their draws."""
        if not part.compiled.segments and self._has_only_new_draws(part):
            return part.indexes, list(map(DrawInput, part.aliases))
        codes = WonCodes(self.tx, [row.code for row in part.stored.values()])
        earlier = Answers(self.tx, part.campaign, part.compiled.rules, codes)
        first_with: dict[tuple[str, int], int] = {}
        indexes = []
        draws = []
        for index, alias in zip(part.indexes, part.aliases, strict=True):
            request = self.requests[index]
            if request.key is not None:
                identity = (alias, request.key)
                if identity in part.stored:
                    self.answers[index] = earlier.of(part.stored[identity])
                    continue
                if identity in first_with:
                    self._repeats[index] = first_with[identity]
                    continue
                first_with[identity] = index
            is_blocked = request.blocked or not self._on_blocklist.isdisjoint(request.subjects)
            if is_blocked and part.compiled.rules.when_blocked == "refuse":
                self.answers[index] = blocked()
                continue
            indexes.append(index)
            draws.append(DrawInput(alias, is_blocked, part.compiled.named(request.segment)))
        return indexes, draws

    def _has_only_new_draws(self, part: _Part) -> bool:
        """Whether retries and blocks are ruled out for a whole part, as they mostly are."""
        if part.stored or self._on_blocklist or self._has_bots:
            return False
        return len(set(part.aliases)) == len(part.aliases)

    def answer_refused(
        self, part: _Part, indexes: list[int], results: list[Drawn | Refusal], now_ms: int
    ) -> None:
        errors: dict[Refusal, FairdrawError] = {}  # each is worded once
        for index, result in zip(indexes, results, strict=True):
            if isinstance(result, Drawn):
                continue
            if result not in errors:
                errors[result] = explain(result, part.compiled, part.campaign.status, now_ms)
            self.answers[index] = errors[result]

    def all_answers(self) -> list[Any]:
        for index, first in self._repeats.items():
            self.answers[index] = self.answers[first]
        return self.answers


class _Changes:
    """All that a batch writes. It is gathered here, and stored in one round trip."""

    def __init__(self) -> None:
        self._campaigns: list[Campaign] = []
        self._rows: list[DrawRow] = []
        self._log_entries: list[log.EntryRow] = []
        self._stock: list[tuple[int, str, Tally, Tally]] = []  # campaign, prize, given before and after
        self._events: list[Event] = []
        self._claims: list[ClaimRow] = []
        self._grants_spent: Counter[int] = Counter()  # by the grant's row
        self._codes_owed: dict[str, list[tuple[int, DrawRow]]] = defaultdict(list)  # by set: index and row

    def note_resupplies(self, campaign: Campaign, codes_left: Mapping[str, int], now_ms: int) -> None:
        """Log each code set that the log last showed as empty, and that has codes again."""
        for name in campaign.dry_sets.split():
            if codes_left.get(name):
                campaign.dry_sets = " ".join(each for each in campaign.dry_sets.split() if each != name)
                self._log_entries.append(log.extend(campaign, now_ms, "resupply", code_set=name))

    def _note_shortage(self, campaign: Campaign, name: str, now_ms: int) -> None:
        campaign.dry_sets = " ".join(sorted([*campaign.dry_sets.split(), name]))
        self._log_entries.append(log.extend(campaign, now_ms, "shortage", code_set=name))

    def record_draws(
        self,
        batch: _Batch,
        part: _Part,
        indexes: list[int],
        draws: list[DrawInput],
        decisions: Decisions,
        now_ms: int,
    ) -> set[str]:
        """Chain each draw into the log, and make its row and its answer. Returns the code sets that ran dry.

        This loop runs for every draw, so it is kept flat.
        """
        campaign = part.campaign
        entered = open_at(part.compiled.windows, now_ms)
        at = from_ms(now_ms)
        first_id = row_id(campaign.number, 0)
        campaign.log_ms = now_ms
        campaign.draws = decisions.draws
        self._campaigns.append(campaign)
        ran_dry = set()
        for index, draw, result in zip(indexes, draws, decisions.results, strict=True):
            if not isinstance(result, Drawn):
                continue
            for name in result.short_of:
                if name not in campaign.dry_sets.split():
                    self._note_shortage(campaign, name, now_ms)
                    ran_dry.add(name)
            request = batch.requests[index]
            player = result.player
            prize = result.prize
            prize_id = prize.id if prize else None
            blocked_mark = 0
            if draw.blocked:
                blocked_mark = 1
                campaign.blocked_draws += 1

            campaign.log_length += 1
            seq = campaign.log_length
            body = draw_body(
                seq, now_ms, draw.alias, player.draws, prize_id, blocked_mark, result.grant, draw.segment
            )
            campaign.log_head = link(campaign.log_head, body)
            receipt = campaign.log_head[:RECEIPT_DIGITS]

            row = DrawRow(
                id=first_id + seq,
                at_ms=now_ms,
                key=request.key,
                campaign=campaign.number,
                n=player.draws,
                version=campaign.version,
                draws_today=player.draws_that_day,
                wins=player.wins,
                draws_left=result.draws_left,
                blocked=blocked_mark,
                player=draw.alias,
                receipt=receipt,
            )
            self._rows.append(row)
            if player.prizes_won:
                row.prizes_won = json.encode(player.prizes_won).decode()
            if entered and not blocked_mark:
                row.user_id = request.user_id  # an alias leads back to no one, and this ticket may be picked
            if player.earned:
                row.earned = player.earned
            if result.grant:
                row.grant_seq = result.grant
                self._grants_spent[first_id + result.grant] += 1

            draw_id = f"{campaign.id}.{seq}"
            batch.answers[index] = answer_for(draw_id, prize, result.draws_left, player.draws, at, receipt)
            if entered:  # also for a blocked draw, which must look like any other
                batch.answers[index] = replace(batch.answers[index], drawings=entered)
            if draw.segment:
                row.segment = draw.segment
                batch.answers[index] = replace(batch.answers[index], segment=draw.segment)
            if prize:
                row.prize = prize.id
                row.user_id = request.user_id
                self._events.append(Event("draw.won", now_ms, draw_id, (row.id,)))
                if prize.code_set:
                    self._codes_owed[prize.code_set].append((index, row))
                if prize.has_claim:
                    self._claims.append(claim_row(row.id, campaign.number, prize, now_ms))
        return ran_dry

    def note_stock(self, part: _Part, given: Mapping[str, Tally], ran_dry: set[str]) -> None:
        """Take the prizes that were given from stock, with events for those that ran low or out."""
        campaign = part.campaign
        for prize in part.compiled.rules.prizes:
            before = part.given[prize.id]
            after = given.get(prize.id, before)
            if after != before:
                self._stock.append((campaign.number, prize.id, before, after))
            elif not ran_dry:
                continue
            stock = prize.stock
            subject = f"{campaign.id}.{campaign.log_length}.{prize.id}"
            self._events += stock_events(
                subject, campaign.log_ms, (stock, before.total), (stock, after.total)
            )
            if prize.code_set in ran_dry and after.total != stock:
                remaining = None if stock is None else stock - after.total
                self._events.append(Event("prize.sold_out", campaign.log_ms, subject, (stock, remaining)))

    def drop_events_of(self, campaign: Campaign) -> None:
        self._events = [each for each in self._events if each.subject.partition(".")[0] != campaign.id]

    def give_codes(self, batch: _Batch, pool: Pool | None, sets: dict[str, CodeSet], now_ms: int) -> None:
        """Take a code for each win that is owed one, and put it in the win's row and answer."""
        for name, owed in sorted(self._codes_owed.items()):
            owners = [(batch.requests[index].user_id, row.id, None) for index, row in owed]
            codes = hand_out(batch.tx, pool, sets[name], owners, now_ms)
            for (index, row), code in zip(owed, codes, strict=True):
                row.code = code
                batch.answers[index] = replace(batch.answers[index], code=code)
            if not is_plain(sets[name]):
                for (index, _), won in zip(owed, just_won(batch.tx, sets[name], codes), strict=True):
                    batch.answers[index] = with_code(batch.answers[index], won)

    def store(self, tx: Tx, changed_sets: list[CodeSet]) -> None:
        with pipelined(tx):
            save_counts(tx, changed_sets)
            store_draws(tx, self._rows)
            log.store_entries.each(tx, self._log_entries)
            open_claims.each(tx, self._claims)
            take_stock(tx, self._stock)
            spend_grants(tx, self._grants_spent)
            save_campaigns(tx, self._campaigns)
            outbox.append(tx, self._events)
