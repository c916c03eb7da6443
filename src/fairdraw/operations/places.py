"""Where the settings say that each database is. Nothing is opened, created or migrated to find out."""

from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from fairdraw.errors import InvalidRequest
from fairdraw.rules.model import HOME
from fairdraw.settings import Settings
from fairdraw.storage.databases import parse_databases


class Place(NamedTuple):
    name: str
    url: str

    def __repr__(self) -> str:
        return f"Place({self.name!r})"  # URLs carry passwords

    @property
    def file(self) -> Path | None:
        """None unless the database is SQLite."""
        path = self.url.removeprefix("sqlite:///")
        return None if path in (self.url, "", ":memory:") else Path(path).expanduser().resolve()


def places(settings: Settings) -> list[Place]:
    """Home comes first."""
    urls = {HOME: settings.database_url, **parse_databases(settings.databases)}
    return [Place(name, url) for name, url in urls.items()]


def choose(settings: Settings, name: str | None) -> Place:
    """With several databases none is the default, so that one is never mistaken for the whole."""
    home, *others = places(settings)
    if name is None and not others:
        return home
    for place in (home, *others):
        if place.name == name:
            return place
    names = ", ".join(place.name for place in (*others, home))
    problem = "there are several databases" if name is None else f"no database is named {name!r}"
    raise InvalidRequest(f"{problem}; give --database one of: {names}")


def relocated(settings: Settings, name: str, url: str) -> Settings:
    """The settings with one database at another URL."""
    home, *others = (Place(name, url) if place.name == name else place for place in places(settings))
    return replace(settings, database_url=home.url, databases=" ".join("=".join(place) for place in others))
