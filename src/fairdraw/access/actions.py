"""Who asks for a change, the record of it, and the replay of one that was asked for twice."""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

from msgspec import Struct
from sqlalchemy import insert, select

from fairdraw.errors import FairdrawError
from fairdraw.storage import LostRace, Storage, Tx
from fairdraw.storage.idempotency import IdempotencyKey, IdempotencyStore
from fairdraw.storage.tables import actions
from fairdraw.values.times import from_ms

T = TypeVar("T")

PAGE_SIZE = 200


class Caller(Struct, frozen=True):
    key_id: str = "local"  # the command line or the library
    idempotency_key: str | None = None
    code_sets: tuple[str, ...] | None = None  # the only ones that it may use

    def may_use(self, set_id: str) -> bool:
        return self.code_sets is None or set_id in self.code_sets

    def ticket(self, operation: str, target: str, request: Any = None) -> IdempotencyKey | None:
        if self.idempotency_key is None:
            return None
        return IdempotencyKey.of(self.idempotency_key, (operation, target, self.key_id), request)


LOCAL = Caller()


class Action(Struct, frozen=True):
    at: datetime
    key_id: str
    operation: str
    target: str
    detail: str | None = None  # what changed, with old and new values; never personal data


class SideEffect(Struct, frozen=True):
    """A further change that an action made, which gets a record of its own."""

    operation: str
    target: str
    detail: str


class ActionPage(Struct, frozen=True):
    actions: list[Action]  # newest first
    next_before: int | None


def record(tx: Tx, caller: Caller, operation: str, target: str, detail: str | None = None) -> None:
    row = {"key_id": caller.key_id, "operation": operation, "target": target}
    if detail is not None:  # the first schema has no such column
        row["detail"] = detail
    tx.execute(insert(actions).values(at_ms=tx.now_ms(), **row))


def record_alone(storage: Storage, caller: Caller, operation: str, target: str) -> None:
    """Record an export, or a job of many transactions, in a transaction of its own. It migrates nothing.

    Call it before the first row is written or shown, so that a job that stops halfway is on record too.
    """
    home = storage.home or storage
    home.write_unmigrated(lambda tx: record(tx, caller, operation, target))


def list_actions(tx: Tx, before: int | None) -> ActionPage:
    below = 2**62 if before is None else max(0, min(before, 2**62))
    rows = tx.execute(
        select(actions).where(actions.c.id < below).order_by(actions.c.id.desc()).limit(PAGE_SIZE)
    ).all()
    page = [Action(from_ms(row.at_ms), row.key_id, row.operation, row.target, row.detail) for row in rows]
    return ActionPage(page, rows[-1].id if len(rows) == PAGE_SIZE else None)


def perform(
    storage: Storage,
    caller: Caller,
    action: tuple[str, str],
    work: Callable[[Tx], T],
    answer_type: type[T],
    request: Any = None,
    about: Callable[[T], str] | None = None,
    side_effects: Callable[[T], Iterable[SideEffect]] | None = None,
) -> T:
    """Do `action`, an operation and its target, once for each idempotency key, and record who did it.

    `about` names the target for the record where only the answer knows it.
    """
    ticket = caller.ticket(*action, request)

    def note(answer: T, tx: Tx) -> None:
        record(tx, caller, action[0], about(answer) if about else action[1])
        if side_effects:
            for effect in side_effects(answer):
                record(tx, caller, effect.operation, effect.target, effect.detail)

    def recorded_work(tx: Tx) -> T:
        answer = work(tx)
        if storage.home is None:
            note(answer, tx)
        return answer

    answer, is_new = write_once(storage, ticket, recorded_work, answer_type)
    if is_new and storage.home:  # the record is kept at home, so it follows the commit
        storage.home.write(partial(note, answer))
    return answer


def write_once(
    storage: Storage, ticket: IdempotencyKey | None, work: Callable[[Tx], T], answer_type: type[T]
) -> tuple[T, bool]:
    """Commit `work` with its answer, unless the ticket has one. Returns the answer, and whether it is new.

    On PostgreSQL two requests with one ticket can both find no answer. The later one then either loses the race
    to store its own and runs again, or is refused because of what the first one did, and so looks again.
    """

    def attempt(tx: Tx) -> tuple[T, bool]:
        replays = IdempotencyStore(tx, [ticket])
        if (stored := replays.find(ticket, answer_type)) is not None:
            return stored, False
        try:
            answer = work(tx)
        except FairdrawError:
            if IdempotencyStore(tx, [ticket]).find(ticket, answer_type) is not None:
                raise LostRace from None
            raise
        replays.add(ticket, answer)
        replays.save(tx.now_ms())
        return answer, True

    return storage.write(attempt)
