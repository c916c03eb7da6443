"""Rules made ready for drawing, kept in memory."""

import threading
from collections import OrderedDict

from msgspec import Struct
from sqlalchemy import select

from fairdraw.campaigns.records import Campaign
from fairdraw.campaigns.vault import Vault
from fairdraw.campaigns.versions import load_plans, load_rules
from fairdraw.draws.decide import Game
from fairdraw.storage import Tx, tables

GAMES_MAX = 2_000


class LiveGame(Struct, frozen=True):
    game: Game
    alias_key: bytes


class Games:
    """Keyed by the hash of the rules' log entry, which each transaction reads, so never stale."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._kept: OrderedDict[str, LiveGame] = OrderedDict()
        self._lock = threading.Lock()

    def of(self, tx: Tx, campaign: Campaign) -> LiveGame:
        with self._lock:
            if live := self._kept.get(campaign.rules_hash):
                self._kept.move_to_end(campaign.rules_hash)
                return live
        number, version = campaign.number, campaign.version
        game = Game(
            load_rules(tx, number, version), self._vault.seed_of(tx, number), load_plans(tx, number, version)
        )
        alias_key = select(tables.campaigns.c.alias_key).where(tables.campaigns.c.number == number)
        live = LiveGame(game, tx.execute(alias_key).scalar_one())
        with self._lock:
            self._kept[campaign.rules_hash] = live
            if len(self._kept) > GAMES_MAX:
                self._kept.popitem(last=False)
        return live
