"""A batch of draws in one transaction: lock, read, decide, write."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec

from fairdraw.campaigns import log
from fairdraw.campaigns.records import (
    load_campaigns,
    load_given,
    save_campaigns,
    take_stock,
    unknown_campaign,
)
from fairdraw.campaigns.rules_cache import LiveRules, RulesCache
from fairdraw.codes.issue import available, hand_out
from fairdraw.codes.pool import Pool
from fairdraw.codes.sets import CodeSet, load_sets, save_counts
from fairdraw.draws.grant_rows import load_earned, spend_grants
from fairdraw.draws.messages import Draw, DrawRequest
from fairdraw.draws.refusals import blocked, explain
from fairdraw.draws.rows import (
    CODE_COLUMN,
    Answers,
    StoredDraw,
    answer_for,
    find_by_key,
    load_players,
    store_draws,
)
from fairdraw.errors import FairdrawError
from fairdraw.events import outbox
from fairdraw.events.outbox import Event, stock_events
from fairdraw.guards.blocks import blocked_among
from fairdraw.rules.chain import RECEIPT_DIGITS, draw_body, link
from fairdraw.rules.chances import Earned, Player
from fairdraw.rules.decide import DrawInput, Drawn, DrawState, Refusal, decide
from fairdraw.rules.model import Rules
from fairdraw.rules.rolls import alias_of
from fairdraw.rules.state import Campaign, Tally
from fairdraw.storage import Tx, pipelined
from fairdraw.storage.tables import row_id
from fairdraw.values.times import from_ms


class _Share:
    """One campaign's share of a batch."""

    def __init__(
        self, campaign: Campaign, live: LiveRules, places: list[int], requests: Sequence[DrawRequest]
    ) -> None:
        self.campaign = campaign
        self.compiled = live.compiled
        self.places = places
        self.aliases = [alias_of(live.alias_key, requests[place].user_id) for place in places]
        self.players: dict[str, Player] = {}
        self.grants: dict[str, list[Earned]] = {}
        self.stored: dict[tuple[str, int | None], StoredDraw] = {}


def commit_draws(
    rules_cache: RulesCache, pool: Pool | None, tx: Tx, requests: Sequence[DrawRequest]
) -> list[Draw | FairdrawError]:
    return _Batch(tx, pool, requests).settle(rules_cache)


def answer_without_drawing(
    rules_cache: RulesCache, tx: Tx, requests: Sequence[DrawRequest]
) -> list[Draw | FairdrawError | None]:
    """Stored answers and refusals, from a snapshot and with no lock. None for a request that may draw."""
    return _Batch(tx, None, requests).preview(rules_cache)


class _Batch:
    def __init__(self, tx: Tx, pool: Pool | None, requests: Sequence[DrawRequest]) -> None:
        self.tx = tx
        self.pool = pool
        self.requests = requests
        self.answers: list[Any] = [None] * len(requests)
        self.repeats: list[tuple[int, int]] = []  # a request's place, and that of its twin
        self.rows: list[list[Any]] = []
        self.entries: list[log.EntryRow] = []
        self.stock: list[tuple[int, str, Tally, Tally]] = []
        self.changed: list[Campaign] = []
        self.events: list[Event] = []
        self.grants_spent: Counter[int] = Counter()
        self.on_blocklist: set[str] = set()
        self.codes_left: dict[str, int] = {}
        self.codes_owed: dict[str, list[tuple[int, list[Any]]]] = {}  # by set: a place and its row

    def settle(self, rules_cache: RulesCache) -> list[Draw | FairdrawError]:
        tx = self.tx
        shares = self._load_campaigns(rules_cache, lock=True)
        wanted: Counter[str] = Counter()
        for share in shares.values():
            wanted.update(dict.fromkeys(share.compiled.code_sets, len(share.places)))
        sets, given = self._read(shares, wanted)
        clock_ms = tx.now_ms()
        counts_before = {each.id: msgspec.structs.astuple(each) for each in sets.values()}
        self.codes_left = {each.id: available(tx, each, wanted[each.id], clock_ms) for each in sets.values()}

        for number, share in shares.items():
            self._decide(share, given[number], share.campaign.time_at(clock_ms))

        self._give_codes(sets, clock_ms)
        with pipelined(tx):
            save_counts(tx, [s for s in sets.values() if msgspec.structs.astuple(s) != counts_before[s.id]])
            store_draws.each(tx, self.rows)
            log.store_entries.each(tx, self.entries)
            take_stock(tx, self.stock)
            spend_grants(tx, self.grants_spent)
            save_campaigns(tx, self.changed)
            outbox.append(tx, self.events)
        return self._all_answers()

    def preview(self, rules_cache: RulesCache) -> list[Any]:
        shares = self._load_campaigns(rules_cache, lock=False)
        _, given = self._read(shares, ())
        clock_ms = self.tx.now_ms()
        for number, share in shares.items():
            campaign, now_ms = share.campaign, share.campaign.time_at(clock_ms)
            places, entries = self._new_entries(share)
            # Each on its own, since a draw that is only imagined must not cause a refusal.
            state = DrawState(campaign.status, campaign.draws, given[number], share.players, {}, share.grants)
            for place, entry in zip(places, entries, strict=True):
                [result] = decide(share.compiled, state, [entry], now_ms).results
                if isinstance(result, Refusal):
                    self.answers[place] = explain(result, share.compiled, campaign.status, now_ms)
        return self._all_answers()

    def _all_answers(self) -> list[Any]:
        for place, twin in self.repeats:
            self.answers[place] = self.answers[twin]
        return self.answers

    def _read(
        self, shares: dict[int, _Share], set_ids: Iterable[str]
    ) -> tuple[dict[str, CodeSet], dict[int, dict[str, Tally]]]:
        tx = self.tx
        aliases = [(number, alias) for number, share in shares.items() for alias in set(share.aliases)]
        with pipelined(tx):
            sets = load_sets(tx, set_ids, lock=True)
            given = load_given(tx, [share.campaign for share in shares.values()])
            players = load_players(tx, aliases)
            earned = load_earned(tx, [(shares[number].campaign, alias) for number, alias in aliases])
        for number, grants in earned.items():
            shares[number].grants = grants
        self._find_stored_answers(shares, players)
        self.on_blocklist = blocked_among(
            tx, {subject for request in self.requests for subject in request.subjects}
        )
        return sets, given

    def _load_campaigns(self, rules_cache: RulesCache, *, lock: bool) -> dict[int, _Share]:
        places: dict[str, list[int]] = {}
        for place, request in enumerate(self.requests):
            places.setdefault(request.campaign_id, []).append(place)
        campaigns = load_campaigns(self.tx, places, lock=lock)
        live, refusals = rules_cache.of_each(self.tx, campaigns)
        shares = {
            campaign.number: _Share(campaign, live[campaign.id], places.pop(campaign.id), self.requests)
            for campaign in campaigns
            if campaign.id in live
        }
        for campaign_id, strays in places.items():
            for place in strays:
                self.answers[place] = refusals.get(campaign_id) or unknown_campaign(campaign_id)
        return shares

    def _find_stored_answers(self, shares: dict[int, _Share], known: dict[int, dict[str, Player]]) -> None:
        """Only a player who has drawn before can have one."""
        keys = set()
        for number, players in known.items():
            share = shares[number]
            share.players = players
            for place, alias in zip(share.places, share.aliases, strict=True):
                if alias in players and (key := self.requests[place].key) is not None:
                    keys.add((number, alias, key))
        for number, alias, key, row in find_by_key(self.tx, list(keys)):
            shares[number].stored[alias, key] = row

    def _new_entries(self, share: _Share) -> tuple[list[int], list[DrawInput]]:
        """Answer retries and the blocked, and return the rest with their places."""
        earlier = Answers(self.tx, share.campaign, share.compiled.rules)
        first_with: dict[tuple[str, int], int] = {}
        places, entries = [], []
        for place, alias in zip(share.places, share.aliases, strict=True):
            request = self.requests[place]
            if request.key is not None:
                identity = (alias, request.key)
                if identity in share.stored:
                    self.answers[place] = earlier.of(share.stored[identity])
                    continue
                if (twin := first_with.setdefault(identity, place)) != place:
                    self.repeats.append((place, twin))
                    continue
            is_blocked = request.blocked or not self.on_blocklist.isdisjoint(request.subjects)
            if is_blocked and share.compiled.rules.when_blocked == "refuse":
                self.answers[place] = blocked()
                continue
            places.append(place)
            entries.append(DrawInput(alias, is_blocked))
        return places, entries

    def _decide(self, share: _Share, given: dict[str, Tally], now_ms: int) -> None:
        campaign, compiled = share.campaign, share.compiled
        places, entries = self._new_entries(share)
        codes_left = {name: self.codes_left[name] for name in compiled.code_sets}
        state = DrawState(campaign.status, campaign.draws, given, share.players, codes_left, share.grants)
        decisions = decide(compiled, state, entries, now_ms)

        drawn = []
        errors: dict[Refusal, FairdrawError] = {}
        for place, entry, result in zip(places, entries, decisions.results, strict=True):
            if isinstance(result, Drawn):
                drawn.append((place, entry, result))
            else:
                if result not in errors:
                    errors[result] = explain(result, compiled, campaign.status, now_ms)
                self.answers[place] = errors[result]
        if not drawn:
            return
        for name in campaign.dry_sets.split():
            if codes_left.get(name):
                self._log_supply(campaign, name, now_ms, dry=False)
        dry_before = campaign.dry_sets.split()
        self._record(campaign, drawn, now_ms)
        self._note_stock(campaign, compiled.rules, given, decisions.given, dry_before)
        campaign.draws = decisions.draws
        self.changed.append(campaign)
        self.codes_left.update(decisions.codes_left)
        self.stock += [
            (campaign.number, prize, given[prize], tally)
            for prize, tally in decisions.given.items()
            if tally != given[prize]
        ]

    def _note_stock(
        self,
        campaign: Campaign,
        rules: Rules,
        before: dict[str, Tally],
        after: Mapping[str, Tally],
        dry_before: list[str],
    ) -> None:
        ran_dry = set(campaign.dry_sets.split()).difference(dry_before)
        for prize in rules.prizes:
            was = before[prize.id].total
            stock, given = prize.stock, after.get(prize.id, before[prize.id]).total
            if given == was and not ran_dry:
                continue
            subject = f"{campaign.id}.{campaign.log_length}.{prize.id}"
            self.events += stock_events(subject, campaign.log_ms, (stock, was), (stock, given))
            if prize.code_set in ran_dry and given != stock:
                remaining = None if stock is None else stock - given
                self.events.append(Event("prize.sold_out", campaign.log_ms, subject, (stock, remaining)))

    def _record(self, campaign: Campaign, drawn: list[tuple[int, DrawInput, Drawn]], now_ms: int) -> None:
        """Chain each draw into the log, and make its row and its answer."""
        at = from_ms(now_ms)
        first_id = row_id(campaign.number, 0)
        campaign.log_ms = now_ms
        for place, entry, result in drawn:
            for name in result.short_of:
                if name not in campaign.dry_sets.split():
                    self._log_supply(campaign, name, now_ms, dry=True)
            request, player, prize = self.requests[place], result.player, result.prize
            prize_id = prize.id if prize else None
            mark = 1 if entry.blocked else 0
            campaign.blocked_draws += mark
            seq = campaign.log_length = campaign.log_length + 1
            body = draw_body(seq, now_ms, entry.alias, player.draws, prize_id, mark, result.grant)
            campaign.log_head = link(campaign.log_head, body)
            receipt = campaign.log_head[:RECEIPT_DIGITS]
            won = player.prizes_won and msgspec.json.encode(player.prizes_won).decode()
            # A loss is found by alias alone, so only a win keeps the shop's id.
            row = [
                first_id + seq, now_ms, request.key, campaign.number, player.draws, campaign.version,
                player.draws_that_day, player.wins, won, result.draws_left, mark, entry.alias, receipt,
                prize_id, None, request.user_id if prize else None, player.earned or None, result.grant,
            ]  # fmt: skip
            self.rows.append(row)
            if result.grant:
                self.grants_spent[first_id + result.grant] += 1
            draw_id = f"{campaign.id}.{seq}"
            self.answers[place] = answer_for(
                draw_id, prize, None, result.draws_left, player.draws, at, receipt
            )
            if prize:
                self.events.append(Event("draw.won", now_ms, draw_id, (first_id + seq,)))
            if prize and prize.code_set:
                self.codes_owed.setdefault(prize.code_set, []).append((place, row))

    def _log_supply(self, campaign: Campaign, code_set: str, now_ms: int, *, dry: bool) -> None:
        campaign.dry_sets = " ".join(sorted(set(campaign.dry_sets.split()) ^ {code_set}))
        self.entries.append(
            log.extend(campaign, now_ms, "shortage" if dry else "resupply", code_set=code_set)
        )

    def _give_codes(self, sets: dict[str, CodeSet], now_ms: int) -> None:
        for name, owed in sorted(self.codes_owed.items()):
            owners = [(self.requests[place].user_id, row[0], None) for place, row in owed]
            for (place, row), code in zip(
                owed, hand_out(self.tx, self.pool, sets[name], owners, now_ms), strict=True
            ):
                row[CODE_COLUMN] = code
                self.answers[place] = msgspec.structs.replace(self.answers[place], code=code)
