"""Rules made ready for drawing, kept in memory."""

import threading
from collections import OrderedDict

from msgspec import Struct
from sqlalchemy import select

from fairdraw.campaigns.records import Campaign
from fairdraw.campaigns.versions import load_rules
from fairdraw.draws.decide import Game
from fairdraw.storage import Tx, tables

GAMES_MAX = 2_000


class LiveGame(Struct, frozen=True):
    game: Game
    alias_key: bytes


class Games:
    """Keyed by the hash of the rules' log entry, which each transaction reads, so never stale."""

    def __init__(self) -> None:
        self._kept: OrderedDict[str, LiveGame] = OrderedDict()
        self._lock = threading.Lock()

    def of(self, tx: Tx, campaign: Campaign) -> LiveGame:
        with self._lock:
            if live := self._kept.get(campaign.rules_hash):
                self._kept.move_to_end(campaign.rules_hash)
                return live
        stored = tables.campaigns.c
        row = tx.execute(select(stored.seed, stored.alias_key).where(stored.number == campaign.number)).one()
        live = LiveGame(Game(load_rules(tx, campaign.number, campaign.version), row.seed), row.alias_key)
        with self._lock:
            self._kept[campaign.rules_hash] = live
            if len(self._kept) > GAMES_MAX:
                self._kept.popitem(last=False)
        return live
