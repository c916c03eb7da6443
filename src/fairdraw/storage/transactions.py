"""The one place that begins, retries and commits."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import Connection, CursorResult, Executable, exc

from fairdraw.errors import Busy, OutcomeUnknown, SetupError
from fairdraw.storage.backend import Backend, Failure, Step
from fairdraw.times import Clock

T = TypeVar("T")

ATTEMPTS_MAX = 5
HOME = "home"
UNAVAILABLE = (
    "the database is unavailable, and the server's log says why; retry with the same idempotency key"
)


class LostRace(Exception):
    """A row was not as this transaction had read it. The transaction runs again."""


class Tx:
    """An open transaction."""

    def __init__(self, storage: "Storage", connection: Connection, clock: Clock | None, write: bool) -> None:
        self.storage = storage
        self.backend = storage.backend
        self._write = write
        self.connection = connection
        self.driver: Any = connection.connection.driver_connection
        self.held: list[tuple[Step, Callable[[Any], None]]] | None = None
        self._clock = clock
        self._now_ms: int | None = None

    def execute(self, statement: Executable) -> CursorResult[*tuple[Any, ...]]:
        self._now_ms = None
        return self.connection.execute(statement)

    def run(self, steps: Sequence[Step]) -> list[Any]:
        results, self._now_ms = self.backend.run(self.driver, steps, write=self._write)
        return results

    def now_ms(self) -> int:
        """The database's clock, which all servers share, as of the latest statement or later."""
        if self._clock:
            return self._clock()
        return self._now_ms or self.backend.now_ms(self.driver)

    def read_home(self, work: Callable[["Tx"], T]) -> T:
        """Read what only the home database holds."""
        return self.storage.home.read(work) if self.storage.home else work(self)

    def write_home(self, work: Callable[["Tx"], T]) -> T:
        """From another database this commits at once, and stands even if this transaction does not."""
        return self.storage.home.write(work) if self.storage.home else work(self)


class Storage:
    home: "Storage | None" = None  # of a database that is not itself the home one
    suspended = False  # a server sets this on a silent campaign database, so that no thread waits for it

    def __init__(self, url: str, *, pool_size: int, clock: Clock | None = None, name: str = HOME) -> None:
        self.name = name
        self.backend = _backend_for(url, pool_size)
        self._clock = clock

    def write(self, work: Callable[[Tx], T]) -> T:
        """Run `work` and commit it durably. It may run more than once, so it must only use `tx`."""
        return self._run(work, write=True)

    def read(self, work: Callable[[Tx], T]) -> T:
        """Run `work` on one snapshot. It too may run more than once."""
        return self._run(work, write=False)

    def report(self, work: Callable[[Tx], T]) -> T:
        """A read that a replica may serve."""
        return self.read(work)

    def close(self) -> None:
        self.backend.engine.dispose()

    def _run(self, work: Callable[[Tx], T], *, write: bool) -> T:
        for _ in range(ATTEMPTS_MAX):
            connected = committing = False
            try:
                with self.backend.engine.connect() as connection:
                    connected = True
                    try:
                        connection.begin()
                        self.backend.begin(connection, write=write)
                        result = work(Tx(self, connection, self._clock, write))
                        committing = write
                        connection.commit()
                    except Exception as error:
                        if self.backend.classify(_cause(error)) in (
                            Failure.DISCONNECTED,
                            Failure.UNAVAILABLE,
                        ):
                            connection.invalidate()
                        raise
                    return result
            except LostRace:
                continue
            except exc.TimeoutError:
                raise Busy("every database connection is in use; retry shortly") from None
            except Exception as error:
                failure = self.backend.classify(_cause(error))
                if failure is None:
                    raise
                cause = self.backend.describe(_cause(error))
                if committing:
                    raise OutcomeUnknown(
                        f"the database did not confirm the commit ({cause}); retry with the same idempotency key",
                        public="the database did not confirm the commit; retry with the same idempotency key",
                    ) from None
                if failure is Failure.UNAVAILABLE or not connected:
                    raise Busy(
                        f"the database is unavailable ({cause}); retry once it is back", UNAVAILABLE
                    ) from None
                if failure is Failure.DISCONNECTED:
                    self.backend.engine.dispose()  # its idle connections died with this one
        raise Busy(
            f"the transaction failed {ATTEMPTS_MAX} times; retry, and run `fairdraw check` if it lasts"
        )


def _cause(error: Exception) -> BaseException:
    return error.orig if isinstance(error, exc.DBAPIError) and error.orig else error


def _backend_for(url: str, pool_size: int) -> Backend:
    # Each driver is imported only where it is used: together they slow every command.
    path = url.removeprefix("sqlite:///")
    if path != url and path not in ("", ":memory:"):
        from fairdraw.storage.sqlite import SQLite

        return SQLite(Path(path), pool_size)
    if scheme := re.match(r"postgres(ql)?(\+\w+)?://", url):
        from fairdraw.storage.postgres import Postgres

        return Postgres("postgresql://" + url[scheme.end() :], pool_size)
    raise SetupError("the database URL must be sqlite:///PATH (a file) or postgresql://USER@HOST/NAME")
