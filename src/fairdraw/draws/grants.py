"""Earned chances: granted by the shop, or exchanged for a code. Batches of both, and refunds."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import update

from fairdraw.access.actions import Caller
from fairdraw.campaigns import log
from fairdraw.campaigns.records import load_campaign, load_campaigns, save_campaigns, unknown_campaign
from fairdraw.campaigns.rules_cache import RulesCache
from fairdraw.codes.redemption import CodeRequest, Redemption, code_request, commit_redemptions
from fairdraw.draws.grant_rows import AS_ASKED, Grant, GrantRow, find_by_reference, load_earned, store_grants
from fairdraw.draws.rows import load_players
from fairdraw.errors import (
    FairdrawError,
    InvalidRequest,
    KeyReused,
    LimitReached,
    NotFound,
    NotOpen,
    WrongSet,
)
from fairdraw.rules.chances import NEW_PLAYER, Earned, chances_left, usable
from fairdraw.rules.phases import phase_of
from fairdraw.rules.rolls import alias_of
from fairdraw.rules.state import Campaign
from fairdraw.settings import Settings
from fairdraw.storage import Tx, pipelined, tables
from fairdraw.storage.idempotency import IdempotencyKey, IdempotencyStore
from fairdraw.values.addresses import Address
from fairdraw.values.fields import check_label
from fairdraw.values.times import YEAR_MAX, to_ms

COUNT_MAX = 1_000_000
OPEN_GRANTS_MAX = 1_000  # for one player


class GrantRequest(Struct, frozen=True):
    campaign_id: str
    user_id: str
    key_id: str
    ticket: IdempotencyKey | None
    reference: str = ""
    count: int = 0
    expires_ms: int | None = None
    code: CodeRequest | None = None  # an exchange, in place of the three above


def grant_request(
    caller: Caller, campaign_id: str, user_id: str, reference: str, count: int, expires: datetime | None
) -> GrantRequest:
    if not 1 <= count <= COUNT_MAX:
        raise InvalidRequest(f"count must be from 1 to {COUNT_MAX}")
    if expires and expires.tzinfo is None:
        raise InvalidRequest("expires needs a time zone, as in 2027-03-07T10:00:00Z")
    if expires and expires.year > YEAR_MAX:
        raise InvalidRequest(f"expires is after the year {YEAR_MAX}; leave it out for chances that last")
    asked = (check_label("reference", reference), count, to_ms(expires) if expires else None)
    ticket = caller.scoped_key("grant", campaign_id, (check_label("user_id", user_id), asked))
    return GrantRequest(campaign_id, user_id, caller.key_id, ticket, *asked)


def exchange_request(
    settings: Settings,
    caller: Caller,
    campaign_id: str,
    user_id: str,
    code: str,
    address: Address | None = None,
) -> GrantRequest:
    redemption = code_request(
        settings,
        Caller(caller.key_id),
        "redeem",
        code,
        None,
        user_id,
        "exchanged for chances",
        address=address,
    )
    ticket = caller.scoped_key("exchange", f"{campaign_id} {user_id}", redemption.spellings[:1])
    return GrantRequest(campaign_id, user_id, caller.key_id, ticket, code=redemption)


def reference_digest(alias_key: bytes, reference: str) -> str:
    return alias_of(alias_key, f"\0reference\0{reference}")  # no user_id holds a NUL


def commit_grants(
    rules_cache: RulesCache, tx: Tx, requests: Sequence[GrantRequest]
) -> list[Grant | FairdrawError]:
    return _Batch(rules_cache, tx, requests).settle()


class _Batch:
    def __init__(self, rules_cache: RulesCache, tx: Tx, requests: Sequence[GrantRequest]) -> None:
        self._tx = tx
        self._requests = requests
        campaigns = load_campaigns(tx, {request.campaign_id for request in requests}, lock=True)
        self._rules_cache, self._refusals = rules_cache.of_each(tx, campaigns)
        self._campaigns = {
            campaign.id: campaign for campaign in campaigns if campaign.id in self._rules_cache
        }
        known = [request for request in requests if request.campaign_id in self._campaigns]
        players = {(request.campaign_id, self._alias(request)) for request in known}
        self._by_digest: dict[str, GrantRow] = {}
        with pipelined(tx):
            self._replays = IdempotencyStore(tx, [request.ticket for request in requests])
            self._players = load_players(
                tx, [(self._campaigns[name].number, alias) for name, alias in players]
            )
            self._earned = load_earned(tx, [(self._campaigns[name], alias) for name, alias in players])
            references = [
                (self._campaigns[r.campaign_id].number, self._digest(r, r.reference)) for r in known
            ]
            find_by_reference.then(tx, references, lambda row: self._by_digest.update({row.digest: row}))
        self._clock_ms = tx.now_ms()
        self._rows: list[GrantRow] = []
        self._entries: list[log.EntryRow] = []

    def settle(self) -> list[Grant | FairdrawError]:
        answers: list[Any] = [None] * len(self._requests)
        exchanges: dict[Any, tuple[CodeRequest, list[int]]] = {}  # twins of one ticket redeem once
        for place, request in enumerate(self._requests):
            try:
                answers[place] = self._answer(request)
                if answers[place] is None:
                    exchanges.setdefault(request.ticket or place, (self._redemption(request), []))[1].append(
                        place
                    )
            except FairdrawError as refusal:
                answers[place] = refusal.with_traceback(None)
        by_scope: dict[Any, Any] = {}
        for identity, (_, places) in list(exchanges.items()):
            if by_scope.setdefault(getattr(identity, "scope", identity), identity) != identity:
                del exchanges[identity]
                for place in places:
                    answers[place] = KeyReused(
                        "this idempotency key was used for a different request; send a new key"
                    )
        redeemed = commit_redemptions(self._tx, [code for code, _ in exchanges.values()]) if exchanges else []
        for (_, places), result in zip(exchanges.values(), redeemed, strict=True):
            answer: Any = result
            if isinstance(result, Redemption):
                answer = self._exchange(self._requests[places[0]], result)
            elif isinstance(result, WrongSet):
                answer = WrongSet("this code cannot be exchanged for chances in this campaign")
            for place in places:
                answers[place] = answer
        with pipelined(self._tx):
            store_grants.each(self._tx, self._rows)
            log.store_entries.each(self._tx, self._entries)
            save_campaigns(self._tx, self._campaigns.values() if self._rows else ())
            self._replays.save(self._clock_ms)
        return answers

    def _alias(self, request: GrantRequest) -> str:
        return alias_of(self._rules_cache[request.campaign_id].alias_key, request.user_id)

    def _digest(self, request: GrantRequest, reference: str) -> str:
        return reference_digest(self._rules_cache[request.campaign_id].alias_key, reference)

    def _held(self, campaign: Campaign, alias: str) -> list[Earned]:
        return self._earned.setdefault(campaign.number, {}).setdefault(alias, [])

    def _answer(self, request: GrantRequest) -> Grant | None:
        """None for an exchange that may go ahead."""
        campaign = self._campaigns.get(request.campaign_id)
        if campaign is None:
            raise self._refusals.get(request.campaign_id) or unknown_campaign(request.campaign_id)
        if stored := self._replays.find(request.ticket, Grant):
            return stored.with_reference(request.reference)
        alias, now_ms = self._alias(request), campaign.time_at(self._clock_ms)
        if earlier := self._by_digest.get(self._digest(request, request.reference)):
            if (earlier.player, earlier.count) != (alias, request.count):
                raise KeyReused(
                    "this reference was used for another player or count; each grant needs its own"
                )
            return self._view(request, earlier)
        phase = phase_of(self._rules_cache[campaign.id].compiled.rules, campaign.status, now_ms)
        if phase in ("ended", "closed"):
            raise NotOpen(f"the campaign {'has' if phase == 'ended' else 'is'} {phase}", state=phase)
        if len(usable(self._held(campaign, alias), now_ms)) >= OPEN_GRANTS_MAX:
            raise LimitReached(
                f"this player has {OPEN_GRANTS_MAX} unspent grants; they must draw first", limit="grants"
            )
        if request.expires_ms is not None and request.expires_ms <= now_ms:
            raise InvalidRequest("expires is in the past; give a later time, or none")
        return None if request.code else self._add(request, request.reference, request.count)

    def _redemption(self, request: GrantRequest) -> CodeRequest:
        sets = tuple(
            exchange.code_set for exchange in self._rules_cache[request.campaign_id].compiled.rules.exchanges
        )
        if not sets or request.code is None:
            raise WrongSet("this campaign takes no codes; add [[exchanges]] to its file")
        return replace(request.code, caller=Caller(request.code.caller.key_id, None, sets), here_only=True)

    def _exchange(self, request: GrantRequest, redemption: Redemption) -> Grant:
        exchanges = self._rules_cache[request.campaign_id].compiled.rules.exchanges
        count = next(each.chances for each in exchanges if each.code_set == redemption.code_set)
        return self._add(request, f"code {redemption.id}", count)

    def _add(self, request: GrantRequest, reference: str, count: int) -> Grant:
        campaign, alias = self._campaigns[request.campaign_id], self._alias(request)
        now_ms, expires_ms = campaign.time_at(self._clock_ms), request.expires_ms
        expiry = {} if expires_ms is None else {"expires": expires_ms}
        entry = log.extend(campaign, now_ms, "grant", player=alias, count=count, **expiry)
        campaign.grants += 1
        digest = self._digest(request, reference)
        row = GrantRow(
            entry[0],
            campaign.number,
            alias,
            digest,
            reference,
            count,
            0,
            now_ms,
            expires_ms,
            None,
            request.key_id,
        )
        self._entries.append(entry)
        self._rows.append(row)
        self._by_digest[digest] = row
        self._held(campaign, alias).append(Earned(campaign.log_length, count, expires_ms))
        return self._view(request, row)

    def _view(self, request: GrantRequest, row: GrantRow) -> Grant:
        campaign, compiled = (
            self._campaigns[request.campaign_id],
            self._rules_cache[request.campaign_id].compiled,
        )
        now_ms = campaign.time_at(self._clock_ms)
        player = self._players.get(campaign.number, {}).get(row.player, NEW_PLAYER)
        held = self._held(campaign, row.player)
        draws_left = chances_left(compiled.rules.limits, player, held, now_ms, compiled.day_start_ms(now_ms))
        answer = row.view(campaign, None if request.code else AS_ASKED, draws_left)
        self._replays.add(request.ticket, answer)
        return answer.with_reference(request.reference)


def revoke_grant(rules_cache: RulesCache, campaign_id: str, reference: str, tx: Tx) -> Grant:
    """Take back what is unspent. Draws that were made stand, and the answer counts them."""
    campaign = load_campaign(tx, campaign_id, lock=True)
    digest = reference_digest(rules_cache.of(tx, campaign).alias_key, check_label("reference", reference))
    for row in find_by_reference(tx, [(campaign.number, digest)]):
        if row.revoked_ms is None and campaign.status != "closed":
            log.append(tx, campaign, "revoke_grant", player=row.player, grant=row.id & tables.POSITION_MASK)
            row.revoked_ms = campaign.log_ms
            tx.execute(
                update(tables.grants).where(tables.grants.c.id == row.id).values(revoked_ms=row.revoked_ms)
            )
            save_campaigns(tx, [campaign])
        return row.view(campaign, AS_ASKED)
    raise NotFound("this campaign has no grant with that reference")
