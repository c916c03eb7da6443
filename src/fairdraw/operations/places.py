"""Where the settings say that each database is. Nothing is opened, created or migrated to find out."""

from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from fairdraw.errors import InvalidRequest
from fairdraw.rules.model import HOME
from fairdraw.settings import Settings
from fairdraw.storage.databases import parse_databases


class Location(NamedTuple):
    name: str
    url: str

    def __repr__(self) -> str:
        return f"Location({self.name!r})"  # URLs carry passwords

    @property
    def file(self) -> Path | None:
        """The SQLite file, or None for PostgreSQL."""
        path = self.url.removeprefix("sqlite:///")
        return None if path in (self.url, "", ":memory:") else Path(path).expanduser().resolve()


def places(settings: Settings) -> list[Location]:
    """Every database, with home first."""
    urls = {HOME: settings.database_url, **parse_databases(settings.databases)}
    return [Location(name, url) for name, url in urls.items()]


def choose(settings: Settings, name: str | None) -> Location:
    """Find a database by name. Of several, none is the default, so that one is never mistaken for the whole."""
    home, *others = places(settings)
    if name is None and not others:
        return home
    for location in (home, *others):
        if location.name == name:
            return location
    names = ", ".join(location.name for location in (*others, home))
    problem = "there are several databases" if name is None else f"no database is named {name!r}"
    raise InvalidRequest(f"{problem}; give --database one of: {names}")


def relocated(settings: Settings, name: str, url: str) -> Settings:
    """The settings with one database at another URL."""
    urls = {location.name: location.url for location in places(settings)} | {name: url}
    home_url = urls.pop(HOME)
    return replace(settings, database_url=home_url, databases=" ".join(map("=".join, urls.items())))
