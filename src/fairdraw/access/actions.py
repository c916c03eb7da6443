"""Who asks for a change, and its two safeguards: `record` logs it, and `write_once` keeps a retry from repeating it."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar

from msgspec import Struct
from sqlalchemy import insert, select

from fairdraw.access.limits import is_within
from fairdraw.access.names import names_of
from fairdraw.errors import FairdrawError
from fairdraw.storage import LostRace, Storage, Tx
from fairdraw.storage.idempotency import IdempotencyKey, IdempotencyStore
from fairdraw.storage.paging import newest_first
from fairdraw.storage.tables import actions
from fairdraw.values.times import from_ms

T = TypeVar("T")

PAGE_SIZE = 200


class Caller(Struct, frozen=True, array_like=True, gc=False):
    """Who asks for a change that has been authorized."""

    key_id: str = "local"  # the command line or the library
    idempotency_key: str | None = None
    code_sets: tuple[str, ...] | None = None  # the only ones that it may use
    campaigns: tuple[str, ...] | None = None  # likewise

    def covers(self, campaign_id: str) -> bool:
        return is_within(self.campaigns, campaign_id)

    def may_use(self, set_id: str) -> bool:
        return self.code_sets is None or set_id in self.code_sets

    def scoped_key(self, operation: str, target: str, request: Any = None) -> IdempotencyKey | None:
        """The caller's idempotency key, if it sent one, tied to this operation, target and request."""
        if self.idempotency_key is None:
            return None
        return IdempotencyKey.of(self.idempotency_key, (operation, target, self.key_id), request)


LOCAL = Caller()
SERVER = Caller("server")  # a job that no one asked for


class Action(Struct, frozen=True):
    at: datetime
    key_id: str  # or a person's id
    operation: str
    target: str
    detail: str | None = None  # what changed, with old and new values; never personal data
    key_name: str | None = None  # of the key or the person that `key_id` stands for
    target_name: str | None = None  # where the target is a key or a person


class ActionPage(Struct, frozen=True):
    actions: list[Action]  # newest first
    next_before: int | None


def record(tx: Tx, caller: Caller, operation: str, target: str, detail: str | None = None) -> None:
    """Add to the action log, which is in the home database, if this transaction commits."""
    row = {"key_id": caller.key_id, "operation": operation, "target": target}
    if detail is not None:  # the first schema has no such column
        row["detail"] = detail
    tx.write_home_if_committed(lambda home: home.execute(insert(actions).values(at_ms=home.now_ms(), **row)))


def record_alone(
    storage: Storage, caller: Caller, operation: str, target: str, detail: str | None = None
) -> None:
    """Record an export, or a job of many transactions, in a transaction of its own. It migrates nothing.

    Call it before the first row is written or shown, so that a job that stops halfway is on record too.
    """
    home = storage.home or storage
    home.write_unmigrated(lambda tx: record(tx, caller, operation, target, detail))


def list_actions(tx: Tx, before: int | None) -> ActionPage:
    rows, next_before = newest_first(tx, select(actions), actions.c.id, before, PAGE_SIZE)
    named_targets = {row.id: row.target for row in rows if row.operation.startswith(("key.", "staff."))}
    names = names_of(tx, [*(row.key_id for row in rows), *named_targets.values()])
    page = [
        Action(
            at=from_ms(row.at_ms),
            key_id=row.key_id,
            operation=row.operation,
            target=row.target,
            detail=row.detail,
            key_name=names.get(row.key_id),
            target_name=names.get(named_targets.get(row.id, "")),
        )
        for row in rows
    ]
    return ActionPage(page, next_before)


def write_once(
    storage: Storage, key: IdempotencyKey | None, work: Callable[[Tx], T], answer_type: type[T]
) -> T:
    """Commit `work` with its answer, unless the idempotency key has an answer already: then return that one.

    On PostgreSQL two requests with one key can both find no answer. The later one then either loses the race
    to store its own and runs again, or is refused because of what the first one did, and so looks again.
    """

    def attempt(tx: Tx) -> T:
        store = IdempotencyStore(tx, [key])
        if (stored := store.find(key, answer_type)) is not None:
            return stored
        try:
            answer = work(tx)
        except FairdrawError:
            if IdempotencyStore(tx, [key]).find(key, answer_type) is not None:
                raise LostRace from None
            raise
        store.add(key, answer)
        store.save(tx.now_ms())
        return answer

    return storage.write(attempt)
