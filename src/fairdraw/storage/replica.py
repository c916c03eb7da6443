"""Read-write splitting. The replica serves a report only once it has all that the primary had committed."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import TextClause, exc, text

from fairdraw.errors import Busy, SetupError
from fairdraw.logs import get_logger
from fairdraw.storage.transactions import Storage, Tx
from fairdraw.values.times import Clock

log = get_logger(__name__)

T = TypeVar("T")

CATCH_UP_WAIT_S = 0.25
ANSWER_WAIT_S = 1.0
REPORT_WAIT_S = 5.0
REST_S = 2.0
_POLL_S = 0.005

_DATABASE = "(SELECT system_identifier FROM pg_control_system()), current_database()"
_FLUSHED = text(f"SELECT pg_current_wal_flush_lsn() - '0/0', {_DATABASE}")
_REPLAYED = text(
    f"SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() - '0/0' END, {_DATABASE}"
)


class LogPosition(NamedTuple):
    """How far a server is in the write-ahead log, and whose log that is."""

    offset: Any  # None for a replica that is no standby
    system: int
    database: str


def flushed_position(primary: Storage) -> LogPosition:
    return _position(primary, _FLUSHED)


def replayed_position(replica: Storage) -> LogPosition:
    return _position(replica, _REPLAYED)


def _position(storage: Storage, query: TextClause) -> LogPosition:
    try:
        return LogPosition._make(storage.read(lambda tx: tx.execute(query).one()))
    except exc.DBAPIError as error:  # some providers withhold these functions
        cause = storage.backend.describe(error.orig or error)
        raise Busy(f"its place in the log cannot be read ({cause}); unset FAIRDRAW_REPLICA_URL") from None


class Replicated(Storage):
    """A primary whose reports go to its replica, while that keeps up."""

    def __init__(self, url: str, replica_url: str, *, pool_size: int, clock: Clock | None) -> None:
        super().__init__(url, pool_size=pool_size, clock=clock)
        if self.backend.name != "postgresql" or not replica_url.startswith("postgres"):
            raise SetupError(
                "FAIRDRAW_REPLICA_URL must be a standby of a PostgreSQL database; unset it on SQLite"
            )
        try:
            self.replica = Storage(replica_url, pool_size=pool_size, clock=clock, name="replica")
        except SetupError as error:
            raise SetupError(f"FAIRDRAW_REPLICA_URL: {error}") from None
        self.replica_in_use = True
        self._rest_until = 0.0
        # A frozen replica never answers, so the caller waits for a thread, which it can give up on.
        self._askers = ThreadPoolExecutor(pool_size, "fairdraw-replica")

    def report(self, work: Callable[[Tx], T]) -> T:
        if time.monotonic() >= self._rest_until and not self.is_older:
            try:
                flushed = flushed_position(self)
                self._ask(partial(self._await_replay, flushed), ANSWER_WAIT_S)
                result = self._ask(partial(self.replica.read, work), REPORT_WAIT_S)
            except Busy as error:
                self._rest(str(error))
            else:
                if not self.replica_in_use:
                    log.info("the replica serves reports again")
                self.replica_in_use = True
                return result
        return self.read(work)

    def close(self) -> None:
        def after_the_last_answer() -> None:
            self._askers.shutdown(cancel_futures=True)
            self.replica.close()

        closer = threading.Thread(target=after_the_last_answer, daemon=True)
        closer.start()
        closer.join(ANSWER_WAIT_S)
        super().close()

    def _ask(self, question: Callable[[], T], wait_s: float) -> T:
        answer = self._askers.submit(question)
        if not wait([answer], wait_s).done:
            answer.cancel()
            raise Busy("it is not answering")
        return answer.result()

    def _await_replay(self, flushed: LogPosition) -> None:
        deadline = time.monotonic() + CATCH_UP_WAIT_S
        while True:
            replayed = replayed_position(self.replica)
            is_copy = replayed.system == flushed.system and replayed.database == flushed.database
            if replayed.offset is None or not is_copy:
                raise Busy("it is no standby of this database; correct FAIRDRAW_REPLICA_URL")
            if replayed.offset >= flushed.offset:
                return
            if time.monotonic() > deadline:
                raise Busy("it lags")
            time.sleep(_POLL_S)

    def _rest(self, cause: str) -> None:
        if self.replica_in_use:
            log.warning("reports go to the primary in place of the replica", cause=cause)
        self.replica_in_use = False
        self._rest_until = time.monotonic() + REST_S
