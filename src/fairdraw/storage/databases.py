"""An installation's databases: the home one, and those that campaigns have to themselves."""

import re
from collections.abc import Callable
from typing import TypeVar

from fairdraw.errors import Busy, SetupError
from fairdraw.logs import get_logger
from fairdraw.rules.model import HOME
from fairdraw.settings import Settings
from fairdraw.storage.campaign_database import CampaignDatabase, identity
from fairdraw.storage.placements import PlacementKind, away_from_home, database_at, databases_of
from fairdraw.storage.replica import Replicated
from fairdraw.storage.transactions import Storage, Tx
from fairdraw.values.fields import ID_PATTERN
from fairdraw.values.times import Clock

log = get_logger(__name__)

T = TypeVar("T")

DATABASES_MAX = 16
REMEMBERED_MAX = 50_000

# Spaces, or a comma or semicolon before the next NAME=URL. A URL may hold commas of its own.
_BETWEEN_ENTRIES = re.compile(r"[,;]?\s+|[,;](?=[\w-]+=\w+://)")

# What is looked up: a kind and an id, or a placement's number.
PlacementKey = tuple[PlacementKind, str] | int


class Databases:
    """Opens an installation's databases, and finds the one that holds a campaign or a code set."""

    def __init__(self, settings: Settings, clock: Clock | None = None) -> None:
        size = settings.pool_size
        self.home: Storage
        if settings.replica_url:
            self.home = Replicated(settings.database_url, settings.replica_url, pool_size=size, clock=clock)
        else:
            self.home = Storage(settings.database_url, pool_size=size, clock=clock)
        self.others: dict[str, CampaignDatabase] = {}
        self._remembered: dict[PlacementKey, Storage] = {}
        try:
            self.home.set_up()
            if (own := self.home.read(identity)) and own.id != HOME:
                raise SetupError(
                    f"{self.home.backend.label} is the campaign database {own.id!r}; "
                    "name it in FAIRDRAW_DATABASES, and the home database in FAIRDRAW_DATABASE_URL"
                )
            for name, url in parse_databases(settings.databases).items():
                self.others[name] = CampaignDatabase(name, url, self.home, pool_size=size, clock=clock)
        except BaseException:
            self.close()
            raise

    @property
    def all(self) -> list[Storage]:
        return [self.home, *self.others.values()]

    def complete(self) -> list[Storage]:
        """All of them, for work that would be wrong if it missed one."""
        for name in self.home.read(lambda tx: away_from_home(tx, "database")):
            self.named(name)
        return self.all

    def named(self, name: str) -> Storage:
        if name == HOME:
            return self.home
        if name not in self.others:
            raise Busy(f"the database {name!r} is missing from FAIRDRAW_DATABASES here; add it, and restart")
        return self.others[name]

    def of_campaign(self, campaign_id: str) -> Storage:
        return self.at(("campaign", campaign_id))

    def of_set(self, set_id: str) -> Storage:
        return self.at(("code_set", set_id))

    def at(self, placement: PlacementKey) -> Storage:
        """Find the database that holds something. For what does not exist it gives home, which will say so."""
        if storage := self.remembered(placement):
            return storage
        if (name := self.home.read(lambda tx: _look_up(tx, placement))) is None:
            return self.home
        if len(self._remembered) >= REMEMBERED_MAX:
            self._remembered.clear()
        storage = self._remembered[placement] = self.named(name)
        return storage

    def remembered(self, placement: PlacementKey) -> Storage | None:
        return self._remembered.get(placement)

    def gather(self, work: Callable[[Tx], list[T]]) -> list[T]:
        """A report from every database that is up."""
        found = self.home.report(work)
        for name, storage in self.others.items():
            try:
                found += storage.report(work)
            except Busy as error:
                log.warning("a list leaves out a database", database=name, cause=str(error))
        return found

    def close(self) -> None:
        for storage in self.all:
            storage.close()


def _look_up(tx: Tx, placement: PlacementKey) -> str | None:
    if isinstance(placement, int):
        return database_at(tx, placement)
    kind, name = placement
    return databases_of(tx, kind, [name]).get(name) if ID_PATTERN.fullmatch(name) else None


def parse_databases(setting: str) -> dict[str, str]:
    """URLs by name. No message quotes an entry, since it may hold a password."""
    urls: dict[str, str] = {}
    entries = _BETWEEN_ENTRIES.split(setting) if setting else []
    for count, entry in enumerate(entries, 1):
        name, _, url = entry.partition("=")
        if not (ID_PATTERN.fullmatch(name) and re.match(r"sqlite:///.|postgres", url)):
            raise SetupError(
                f"FAIRDRAW_DATABASES: entry {count} is not NAME=URL; write one such as "
                "giant=postgresql://USER@HOST/NAME, with spaces only between entries"
            )
        if name == HOME or name in urls:
            raise SetupError(f"FAIRDRAW_DATABASES: the name {name!r} is taken; choose another")
        urls[name] = url
    if len(urls) > DATABASES_MAX:
        raise SetupError(f"FAIRDRAW_DATABASES names more than {DATABASES_MAX}; let campaigns share some")
    return urls
