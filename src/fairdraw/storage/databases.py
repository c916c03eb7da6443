"""An installation's databases: the home one, and those that campaigns have to themselves."""

from fairdraw.settings import Settings
from fairdraw.storage.schema import set_up
from fairdraw.storage.transactions import Storage
from fairdraw.times import Clock


class Databases:
    def __init__(self, home_url: str, settings: Settings, clock: Clock | None = None) -> None:
        self.home = Storage(home_url, pool_size=settings.pool_size, clock=clock)
        self.all = [self.home]
        try:
            for entry in settings.databases.split():
                name, _, url = entry.partition("=")
                self.all.append(Storage(url, pool_size=settings.pool_size, clock=clock, name=name))
            for storage in self.all:
                set_up(storage)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        for storage in self.all:
            storage.close()
