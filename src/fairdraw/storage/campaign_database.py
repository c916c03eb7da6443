"""A database that campaigns have to themselves. It may be down while the rest of the installation runs."""

import secrets
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from sqlalchemy import insert, select

from fairdraw.errors import Busy, SchemaChanged, SetupError
from fairdraw.rules.model import HOME
from fairdraw.storage.placements import claim_id, databases_of
from fairdraw.storage.tables import api_keys, placements
from fairdraw.storage.transactions import UNAVAILABLE, Needs, Storage, Tx
from fairdraw.values.times import Clock

T = TypeVar("T")

OPEN_WAIT_S = 5
SHARED_THREADS_MAX = 12

_thread = threading.local()


def mark_as_shared_thread() -> None:
    """Mark this thread as one that serves every database. A stuck one holds at most SHARED_THREADS_MAX."""
    _thread.is_shared = True


class CampaignDatabase(Storage):
    """A campaign database, which is opened at its first use and must then prove to be the one of that name."""

    home: Storage

    def __init__(self, name: str, url: str, home: Storage, *, pool_size: int, clock: Clock | None) -> None:
        super().__init__(url, pool_size=pool_size, clock=clock, name=name)
        self.home = home
        self.number = 0  # its placement's, once it is open
        self._schema_change: str | None = None  # as the latest probe found it
        self._opening = threading.Lock()
        self._opener: int | None = None  # the thread that holds that lock
        self._shared_threads = threading.BoundedSemaphore(SHARED_THREADS_MAX)

    def probe(self) -> None:
        """Raise Busy unless it answers, suspended or not."""
        self._open()
        try:
            super()._run(Tx.now_ms, write=False, needs=Needs.AS_OPENED)
        except SchemaChanged as error:
            self._schema_change = str(error)
            raise
        self._schema_change = None

    def _run(self, work: Callable[[Tx], T], *, write: bool, needs: Needs) -> T:
        if self._opener != threading.get_ident():
            if self.suspended:
                raise self._why_suspended()
            if getattr(_thread, "is_shared", False):
                return self._run_on_shared_thread(work, write=write, needs=needs)
            self._open()
        return super()._run(work, write=write, needs=needs)

    def _run_on_shared_thread(self, work: Callable[[Tx], T], *, write: bool, needs: Needs) -> T:
        if not self._shared_threads.acquire(blocking=False):
            raise Busy(f"too many requests wait for the database {self.name!r}; retry shortly")
        try:
            self._open()
            return super()._run(work, write=write, needs=needs)
        finally:
            self._shared_threads.release()

    def _open(self) -> None:
        if self.number:
            return
        if not self._opening.acquire(timeout=OPEN_WAIT_S):
            raise self._silent()
        self._opener = threading.get_ident()
        try:
            if not self.number:
                self.set_up()
                self.number = self._join()
        except SetupError as error:
            raise Busy(f"the database {self.name!r} cannot be used: {error}", public=UNAVAILABLE) from None
        finally:
            self._opener = None
            self._opening.release()

    def _join(self) -> int:
        """Join the installation, and return this database's number.

        It learns of its home first, so one that home knows is never blank.
        """
        installation = self.home.write_unmigrated(_installation)
        known = self.home.read(lambda tx: databases_of(tx, "database", [self.name]))
        remedy = "correct its URL in FAIRDRAW_DATABASES"

        def introduce(tx: Tx) -> None:
            tx.backend.lock_schema(tx.connection)  # other processes may be here too
            if own := identity(tx):
                if (own.id, own.installation) != (self.name, installation):
                    whose = "this" if own.installation == installation else "another"
                    raise SetupError(f"it is the database {own.id!r} of {whose} installation; {remedy}")
            elif known:
                raise SetupError(f"it is not the database that had this name before; {remedy}")
            elif any(tx.execute(select(table).limit(1)).first() for table in (placements, api_keys)):
                raise SetupError(f"it is in use by another installation; {remedy}, to an empty database")
            else:
                _name(tx, self.name, installation)

        self.write_unmigrated(introduce)
        return self.home.write_unmigrated(lambda tx: claim_id(tx, "database", self.name, self.name))

    def _why_suspended(self) -> Busy:
        if cause := self._schema_change:
            return SchemaChanged(cause)
        return self._silent()

    def _silent(self) -> Busy:
        return Busy(f"the database {self.name!r} is not answering; retry once it is back")


def identity(tx: Tx) -> Any:
    """The row that names this database and its installation; None while it stands alone."""
    return tx.execute(select(placements).filter_by(kind="self")).first()


def _installation(home: Tx) -> str:
    if not identity(home):
        _name(home, HOME, secrets.token_hex(16))
    return str(identity(home).installation)


def _name(tx: Tx, name: str, installation: str) -> None:
    row = {"kind": "self", "id": name, "database": name, "installation": installation, "last_position": 0}
    tx.execute(insert(placements).values(row))
