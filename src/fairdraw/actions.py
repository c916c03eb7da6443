"""Who asks for a change, and the replay of one that was asked for twice."""

from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import Struct

from fairdraw.storage import Storage, Tx
from fairdraw.storage.replays import Replays, Ticket

T = TypeVar("T")


class Caller(Struct, frozen=True):
    key_id: str = "local"  # the command line or the library
    idempotency_key: str | None = None
    code_sets: tuple[str, ...] | None = None  # the only ones that it may use

    def may_use(self, set_id: str) -> bool:
        return self.code_sets is None or set_id in self.code_sets

    def ticket(self, operation: str, target: str, request: Any = None) -> Ticket | None:
        if self.idempotency_key is None:
            return None
        return Ticket.of(self.idempotency_key, (operation, target, self.key_id), request)


LOCAL = Caller()


def perform(
    storage: Storage,
    caller: Caller,
    action: tuple[str, str],
    work: Callable[[Tx], T],
    answer_type: type[T],
    request: Any = None,
) -> T:
    """Do `action`, an operation and its target, once for each idempotency key."""
    ticket = caller.ticket(*action, request)

    def once(tx: Tx) -> T:
        replays = Replays(tx, [ticket])
        if (stored := replays.find(ticket, answer_type)) is not None:
            return stored
        answer = work(tx)
        replays.add(ticket, answer)
        replays.save(tx.now_ms())
        return answer

    return storage.write(once)
