"""Rules made ready for drawing, kept in memory."""

import threading
from collections import OrderedDict
from collections.abc import Iterable
from functools import partial

from msgspec import Struct
from sqlalchemy import select

from fairdraw.campaigns.seeds import Seeds
from fairdraw.campaigns.versions import plans_in
from fairdraw.errors import UnreadableCampaign
from fairdraw.rules.decide import CompiledRules
from fairdraw.rules.model import Rules
from fairdraw.rules.schedules import Plan, calendar_of, needs_calendar
from fairdraw.rules.state import Campaign
from fairdraw.storage import Tx, tables
from fairdraw.storage.stored_rules import load_version

GAMES_BYTES_MAX = 128_000_000

# Upper estimates of what a game holds beside its calendar. A test compares them with the allocator's count.
_BYTES_A_GAME = 4_000
_BYTES_A_PRIZE = 3_000
_BYTES_A_JSON_CHARACTER = 8


class LiveRules(Struct, frozen=True):
    compiled: CompiledRules
    alias_key: bytes
    rules_hash: str
    size_bytes: int


class _Parts(Struct, frozen=True):
    """All that a game needs from the database."""

    rules: Rules
    plans: dict[str, Plan]
    seed: bytes
    alias_key: bytes
    rules_hash: str
    json_length: int

    def build(self) -> LiveRules:
        size = _BYTES_A_GAME + _BYTES_A_PRIZE * len(self.rules.prizes)
        size += _BYTES_A_JSON_CHARACTER * self.json_length
        if needs_calendar(self.rules):
            size += calendar_of(self.rules).size_bytes()
        return LiveRules(
            CompiledRules(self.rules, self.seed, self.plans), self.alias_key, self.rules_hash, size
        )


class RulesCache:
    """One game for each campaign in use, up to a number of bytes in all.

    A game has the hash of its rules' log entry, which each transaction reads, so it is never stale.
    """

    def __init__(self, seeds: Seeds, bytes_max: int = GAMES_BYTES_MAX) -> None:
        self._seeds = seeds
        self._bytes_max = bytes_max
        self._bytes = 0
        self._kept: OrderedDict[str, LiveRules] = OrderedDict()
        self._lock = threading.Lock()

    def of(self, tx: Tx, campaign: Campaign) -> LiveRules:
        rules_cache, refusals = self.of_each(tx, [campaign])
        if refusals:
            raise refusals[campaign.id]
        return rules_cache[campaign.id]

    def of_each(
        self, tx: Tx, campaigns: Iterable[Campaign]
    ) -> tuple[dict[str, LiveRules], dict[str, UnreadableCampaign]]:
        """The games by campaign id, and the refusals of those that have none. It may restart the transaction."""
        rules_cache: dict[str, LiveRules] = {}
        refusals: dict[str, UnreadableCampaign] = {}
        missing: dict[str, _Parts] = {}
        for campaign in campaigns:
            if live := self._find(campaign):
                rules_cache[campaign.id] = live
                continue
            try:
                missing[campaign.id] = self._read(tx, campaign)
            except UnreadableCampaign as refusal:
                refusals[campaign.id] = refusal.with_traceback(None)
        if any(needs_calendar(parts.rules) for parts in missing.values()):
            tx.restart_after(partial(self._build, missing))
        return rules_cache | self._build(missing), refusals

    def _find(self, campaign: Campaign) -> LiveRules | None:
        with self._lock:
            live = self._kept.get(campaign.id)
            if live is None or live.rules_hash != campaign.rules_hash:
                return None
            self._kept.move_to_end(campaign.id)
            return live

    def _read(self, tx: Tx, campaign: Campaign) -> _Parts:
        stored = load_version(tx, campaign.number, campaign.version)
        alias_key = select(tables.campaigns.c.alias_key).where(tables.campaigns.c.number == campaign.number)
        return _Parts(
            rules=stored.decode(Rules),
            plans=plans_in(stored),
            seed=self._seeds.seed_of(tx, campaign.number),
            alias_key=tx.execute(alias_key).scalar_one(),
            rules_hash=campaign.rules_hash,
            json_length=len(stored.document or ""),
        )

    def _build(self, missing: dict[str, _Parts]) -> dict[str, LiveRules]:
        built = {campaign_id: parts.build() for campaign_id, parts in missing.items()}
        for campaign_id, live in built.items():
            self._keep(campaign_id, live)
        return built

    def _keep(self, campaign_id: str, live: LiveRules) -> None:
        with self._lock:
            if replaced := self._kept.pop(campaign_id, None):
                self._bytes -= replaced.size_bytes
            self._kept[campaign_id] = live
            self._bytes += live.size_bytes
            # The newest stays even if it is too large alone, or every batch would build it again.
            while self._bytes > self._bytes_max and len(self._kept) > 1:
                _, oldest = self._kept.popitem(last=False)
                self._bytes -= oldest.size_bytes
