"""Earned chances: granted by the shop, or exchanged for a code. Batches of both."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, tzinfo
from typing import Any

from msgspec import Struct
from msgspec.structs import force_setattr, replace

from fairdraw.access.actions import Caller
from fairdraw.access.permissions import TOKEN_KEY_ID
from fairdraw.campaigns import log
from fairdraw.campaigns.records import load_campaigns, save_campaigns, unknown_campaign
from fairdraw.campaigns.rules_cache import RulesCache
from fairdraw.codes.messages import CodeRequest, Redemption, code_request
from fairdraw.codes.redemption import commit_redemptions
from fairdraw.codes.refusals import with_shareable
from fairdraw.codes.spelling import own_spelling
from fairdraw.draws.messages import not_open
from fairdraw.draws.rows import load_players
from fairdraw.errors import (
    FairdrawError,
    InvalidRequest,
    KeyReused,
    LimitReached,
    WrongSet,
)
from fairdraw.rules.chances import NEW_PLAYER, Earned, chances_left, usable
from fairdraw.rules.decide import CompiledRules
from fairdraw.rules.phases import phase_of
from fairdraw.rules.rolls import alias_of
from fairdraw.rules.state import Campaign
from fairdraw.settings import Settings
from fairdraw.storage import BatchChange, BatchQuery, Tx, pipelined
from fairdraw.storage.idempotency import IdempotencyKey, IdempotencyStore
from fairdraw.storage.tables import POSITION_BITS, POSITION_MASK, row_id
from fairdraw.values.addresses import Address
from fairdraw.values.fields import check_label
from fairdraw.values.times import (
    YEAR_MAX,
    ends_a_day,
    format_end,
    from_ms,
    moment_or_none,
    to_ms,
)

# Stands for the reference in an answer that is kept for retries, which erasure then need not search.
AS_ASKED = ""


class Grant(Struct, frozen=True):
    id: str
    count: int
    spent: int
    at: datetime
    expires: datetime | None
    revoked: datetime | None
    draws_left: int | None = None  # all of the player's, just after this grant or refund was made
    reference: str | None = None  # an exchange's is not told to a player's token
    key_id: str | None = None  # only in a player's file
    refunded: int = 0  # by all its refunds
    taken: int | None = None  # by the refund that this answers

    def expiry_in_words(self, zone: tzinfo) -> str | None:
        """In the campaign's zone, unless it was typed as a bare date, which a grant reads in UTC."""
        if self.expires is None:
            return None
        return format_end(self.expires, UTC if ends_a_day(self.expires, UTC) else zone)

    def __post_init__(self) -> None:
        # Here, so that it also holds in an answer that an older version kept for retries.
        if self.revoked:
            force_setattr(self, "refunded", self.count - self.spent)

    def with_reference(self, reference: str) -> "Grant":
        """Complete an answer from its request."""
        return replace(self, reference=reference) if self.reference == AS_ASKED else self


class GrantRow(Struct, array_like=True, gc=False):
    id: int
    campaign: int
    player: str
    digest: str  # of the reference, so that erasing the text frees nothing for use again
    reference: str | None
    count: int  # less what was `refunded`
    spent: int
    at_ms: int
    expires_ms: int | None
    revoked_ms: int | None
    key_id: str
    refunded: int | None = None  # by refunds that left some chances
    first_id: int | None = None  # its id before the first of those

    @property
    def public_id(self) -> int:
        return self.first_id or self.id

    @property
    def first_count(self) -> int:
        return self.count + (self.refunded or 0)

    def view(self, campaign: Campaign, reference: str | None, draws_left: int | None = None) -> Grant:
        return Grant(
            id=f"{campaign.id}.{self.public_id & POSITION_MASK}",
            count=self.first_count,
            spent=self.spent,
            at=from_ms(self.at_ms),
            expires=moment_or_none(self.expires_ms),
            revoked=moment_or_none(self.revoked_ms),
            draws_left=draws_left,
            reference=reference,
            refunded=self.refunded or 0,
        )


_SELECT = """SELECT @ITEM(g.id, g.campaign, @HEX(g.player), @HEX(g.digest), g.reference, g.count, g.spent, g.at_ms,
                         g.expires_ms, g.revoked_ms, g.key_id, g.refunded, g.first_id) AS item
             FROM @ROWS CROSS JOIN grants g"""
find_by_reference = BatchQuery(
    GrantRow,
    f"{_SELECT} WHERE g.digest = r.digest AND g.campaign = r.campaign",
    campaign="int",
    digest="blob",
)
find_by_player = BatchQuery(
    GrantRow,
    f"""{_SELECT} WHERE g.campaign = r.campaign AND g.player = r.player
        ORDER BY coalesce(g.first_id, g.id) DESC LIMIT 1000""",
    campaign="int",
    player="blob",
)
_OPEN = BatchQuery(
    tuple[int, str, int, int | None],
    """SELECT @ITEM(g.id, @HEX(g.player), g.count - g.spent, g.expires_ms) AS item FROM @ROWS CROSS JOIN grants g
       WHERE g.campaign = r.campaign AND g.player = r.player AND g.spent < g.count AND g.revoked_ms IS NULL
         AND (g.expires_ms IS NULL OR g.expires_ms > r.since_ms)""",
    campaign="int",
    player="blob",
    since_ms="int",
)
store_grants = BatchChange.insert(
    "grants",
    id="int",
    campaign="int",
    player="blob",
    digest="blob",
    reference="text",
    count="int",
    spent="int",
    at_ms="int",
    expires_ms="int",
    revoked_ms="int",
    key_id="text",
    refunded="int",
    first_id="int",
)
_SPEND = BatchChange(
    """UPDATE grants SET spent = spent + r.draws FROM @ROWS
       WHERE grants.id = r.id AND spent + r.draws <= count""",
    id="int",
    draws="int",
)


def load_earned(tx: Tx, wanted: Sequence[tuple[Campaign, str]]) -> dict[int, dict[str, list[Earned]]]:
    """Return the open grants of these players, by campaign number and alias."""
    earned: dict[int, dict[str, list[Earned]]] = {}

    def keep(row: tuple[int, str, int, int | None]) -> None:
        grant_id, alias, left, expires_ms = row
        held = earned.setdefault(grant_id >> POSITION_BITS, {}).setdefault(alias, [])
        held.append(Earned(grant_id & POSITION_MASK, left, expires_ms))

    players = [(campaign.number, alias, campaign.log_ms) for campaign, alias in wanted if campaign.grants]
    _OPEN.then(tx, players, keep)
    return earned


def spend_grants(tx: Tx, draws_by_id: Mapping[int, int]) -> None:
    _SPEND.each(tx, list(draws_by_id.items()))


COUNT_MAX = 1_000_000
OPEN_GRANTS_MAX = 1_000  # for one player


class GrantRequest(Struct, frozen=True):
    """A grant, with its reference, count and expiry; or an exchange, with its code."""

    campaign_id: str
    user_id: str
    key_id: str
    idempotency_key: IdempotencyKey | None
    reference: str = ""
    count: int = 0
    expires_ms: int | None = None
    code: CodeRequest | None = None


def check_count(count: object) -> None:
    if isinstance(count, bool) or not isinstance(count, int) or not 1 <= count <= COUNT_MAX:
        raise InvalidRequest(f"count must be from 1 to {COUNT_MAX}, and a whole number")


def grant_request(
    caller: Caller, campaign_id: str, user_id: str, reference: str, count: int, expires: datetime | None
) -> GrantRequest:
    check_count(count)
    if expires and expires.tzinfo is None:
        raise InvalidRequest("expires needs a time zone, as in 2027-03-07T10:00:00Z")
    if expires and expires.year > YEAR_MAX:
        raise InvalidRequest(f"expires is after the year {YEAR_MAX}; leave it out for chances that last")
    check_label("reference", reference)
    check_label("user_id", user_id)
    expires_ms = to_ms(expires) if expires else None
    key = caller.scoped_key("grant", campaign_id, (user_id, (reference, count, expires_ms)))
    return GrantRequest(campaign_id, user_id, caller.key_id, key, reference, count, expires_ms)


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
    key = caller.scoped_key("exchange", f"{campaign_id} {user_id}", own_spelling(redemption.spellings))
    return GrantRequest(campaign_id, user_id, caller.key_id, key, code=redemption)


def reference_digest(alias_key: bytes, reference: str) -> str:
    return alias_of(alias_key, f"\0reference\0{reference}")  # no user_id holds a NUL


def log_grant(campaign: Campaign, at_ms: int, alias: str, count: int, expires_ms: int | None) -> log.EntryRow:
    """Move the campaign past a `grant` entry. The caller stores both."""
    campaign.grants += 1
    expiry = {} if expires_ms is None else {"expires": expires_ms}
    return log.extend(campaign, at_ms, "grant", player=alias, count=count, **expiry)


def commit_grants(
    rules_cache: RulesCache, tx: Tx, requests: Sequence[GrantRequest]
) -> list[Grant | FairdrawError]:
    """Make a batch of grants and exchanges, and return an answer or a refusal for each, in order."""
    batch = _Batch(tx)
    items = batch.load(rules_cache, requests)
    for item in items:
        try:
            batch.begin(item)
        except FairdrawError as refusal:
            batch.answers[item.index] = refusal.with_traceback(None)
    batch.finish_exchanges()
    batch.store()
    return [batch.answers[index] for index in range(len(requests))]


class _Item(Struct):
    """One request of a batch, with its campaign and player."""

    index: int
    request: GrantRequest
    campaign: Campaign
    compiled: CompiledRules
    alias: str

    def digest(self, reference: str) -> str:
        return reference_digest(self.compiled.alias_key, reference)


class _Exchange(Struct):
    """A code to redeem. Requests in one batch that share an idempotency key share one exchange."""

    item: _Item
    code: CodeRequest
    indexes: list[int]


class _Batch:
    """A batch of grants and exchanges: what is read for it, its answers, and what it writes."""

    def __init__(self, tx: Tx) -> None:
        self._tx = tx
        self.answers: dict[int, Grant | FairdrawError] = {}  # by index
        self._by_digest: dict[str, GrantRow] = {}
        self._exchanges: list[_Exchange] = []
        self._exchange_by_scope: dict[str, _Exchange] = {}
        self._changed: dict[int, Campaign] = {}  # by number
        self._rows: list[GrantRow] = []
        self._log_entries: list[log.EntryRow] = []

    def load(self, rules_cache: RulesCache, requests: Sequence[GrantRequest]) -> list[_Item]:
        """Lock the campaigns, and read all that is needed. Returns the requests whose campaign can be had."""
        tx = self._tx
        campaigns = load_campaigns(tx, {request.campaign_id for request in requests}, lock=True)
        compiled, refusals = rules_cache.of_each(tx, campaigns)
        by_id = {campaign.id: campaign for campaign in campaigns}
        items = []
        for index, request in enumerate(requests):
            campaign_id = request.campaign_id
            if campaign_id in compiled:
                alias = alias_of(compiled[campaign_id].alias_key, request.user_id)
                items.append(_Item(index, request, by_id[campaign_id], compiled[campaign_id], alias))
            else:
                self.answers[index] = refusals.get(campaign_id) or unknown_campaign(campaign_id)
        players = {(item.campaign.id, item.alias) for item in items}
        references = [(item.campaign.number, item.digest(item.request.reference)) for item in items]
        with pipelined(tx):
            self._stored = IdempotencyStore(tx, [request.idempotency_key for request in requests])
            self._players = load_players(tx, [(by_id[name].number, alias) for name, alias in players])
            self._earned = load_earned(tx, [(by_id[name], alias) for name, alias in players])
            find_by_reference.then(tx, references, self._remember)
        self._clock_ms = tx.now_ms()
        return items

    def begin(self, item: _Item) -> None:
        """Answer a retry or make a grant, or list an exchange for `finish_exchanges`. Raises a refusal."""
        request = item.request
        if stored := self._stored.find(request.idempotency_key, Grant):
            self.answers[item.index] = stored.with_reference(request.reference)
            return
        if earlier := self._by_digest.get(item.digest(request.reference)):
            if earlier.player != item.alias or earlier.first_count != request.count:
                raise KeyReused(
                    "this reference was used for another player or count; each grant needs its own"
                )
            self.answers[item.index] = self._answer(item, earlier)
            return
        self._check_new(item)
        if request.code:
            self._list_exchange(item, request.code)
        else:
            self.answers[item.index] = self._add(item, request.reference, request.count)

    def _check_new(self, item: _Item) -> None:
        now_ms = item.campaign.time_at(self._clock_ms)
        phase = phase_of(item.compiled.rules, item.campaign.status, now_ms)
        if phase in ("ended", "closed"):
            raise not_open(phase)
        if len(usable(self._open_grants(item), now_ms)) >= OPEN_GRANTS_MAX:
            raise LimitReached(
                f"this player has {OPEN_GRANTS_MAX} unspent grants; they must draw first", limit="grants"
            )
        if item.request.expires_ms is not None and item.request.expires_ms <= now_ms:
            raise InvalidRequest("expires is in the past; give a later time, or none")

    def _list_exchange(self, item: _Item, code: CodeRequest) -> None:
        sets = tuple(exchange.code_set for exchange in item.compiled.rules.exchanges)
        if not sets:
            raise WrongSet("this campaign takes no codes; add [[exchanges]] to its file")
        key = item.request.idempotency_key
        if key and (first := self._exchange_by_scope.get(key.scope)):
            if key != first.item.request.idempotency_key:
                raise KeyReused("this idempotency key was used for a different request; send a new key")
            first.indexes.append(item.index)
            return
        only_these_sets = Caller(code.caller.key_id, None, sets)
        exchange = _Exchange(item, replace(code, caller=only_these_sets, is_exchange=True), [item.index])
        self._exchanges.append(exchange)
        if key:
            self._exchange_by_scope[key.scope] = exchange

    def finish_exchanges(self) -> None:
        """Redeem the listed codes together, and grant the chances for each one that was good."""
        if not self._exchanges:
            return
        results = commit_redemptions(self._tx, [exchange.code for exchange in self._exchanges])
        for exchange, result in zip(self._exchanges, results, strict=True):
            answer: Any = result
            if isinstance(result, Redemption):
                offers = exchange.item.compiled.rules.exchanges
                count = next(offer.chances for offer in offers if offer.code_set == result.code_set)
                answer = self._add(exchange.item, f"code {result.id}", count)
            elif isinstance(result, WrongSet):
                answer = with_shareable(
                    WrongSet("this code cannot be exchanged for chances in this campaign")
                )
            for index in exchange.indexes:
                self.answers[index] = answer

    def store(self) -> None:
        with pipelined(self._tx):
            store_grants.each(self._tx, self._rows)
            log.store_entries.each(self._tx, self._log_entries)
            save_campaigns(self._tx, self._changed.values())
            self._stored.save(self._clock_ms)

    def _add(self, item: _Item, reference: str, count: int) -> Grant:
        """Make a grant: its log entry, its row and its answer."""
        campaign = item.campaign
        now_ms = campaign.time_at(self._clock_ms)
        expires_ms = item.request.expires_ms
        self._log_entries.append(log_grant(campaign, now_ms, item.alias, count, expires_ms))
        self._changed[campaign.number] = campaign
        row = GrantRow(
            id=row_id(campaign.number, campaign.log_length),
            campaign=campaign.number,
            player=item.alias,
            digest=item.digest(reference),
            reference=reference,
            count=count,
            spent=0,
            at_ms=now_ms,
            expires_ms=expires_ms,
            revoked_ms=None,
            key_id=item.request.key_id,
        )
        self._rows.append(row)
        self._remember(row)
        self._open_grants(item).append(Earned(campaign.log_length, count, expires_ms))
        return self._answer(item, row)

    def _answer(self, item: _Item, row: GrantRow) -> Grant:
        """Make a grant's answer, and keep it for retries."""
        compiled = item.compiled
        now_ms = item.campaign.time_at(self._clock_ms)
        today_ms = compiled.day_start_ms(now_ms)
        player = self._players.get(item.campaign.number, {}).get(item.alias, NEW_PLAYER)
        draws_left = chances_left(compiled.rules.limits, player, self._open_grants(item), now_ms, today_ms)
        reference: str | None = AS_ASKED
        if item.request.code:
            reference = None if item.request.key_id == TOKEN_KEY_ID else row.reference
        answer = row.view(item.campaign, reference, draws_left)
        self._stored.add(item.request.idempotency_key, answer)
        return answer.with_reference(item.request.reference)

    def _remember(self, row: GrantRow) -> None:
        self._by_digest[row.digest] = row

    def _open_grants(self, item: _Item) -> list[Earned]:
        return self._earned.setdefault(item.campaign.number, {}).setdefault(item.alias, [])
