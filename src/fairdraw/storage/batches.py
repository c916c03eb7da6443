"""Work that answers a whole batch of requests in one transaction."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from fairdraw.errors import FairdrawError
from fairdraw.storage.transactions import Storage, Tx

Asked = TypeVar("Asked")
Answer = TypeVar("Answer")

# Answers a batch in one transaction, with one answer or refusal for each request, in order.
BatchWork = Callable[[Tx, Sequence[Asked]], Sequence[Answer | FairdrawError]]


def commit_alone(
    storage: Storage, work: BatchWork[Asked, Answer], request: Asked, *, write: bool = True
) -> Answer:
    """Run a batch of one request, and raise its refusal. It is for callers with no event loop."""
    run = storage.write if write else storage.read
    [answer] = run(lambda tx: work(tx, [request]))
    if isinstance(answer, FairdrawError):
        raise answer
    return answer


def each_or_refusal(
    answer: Callable[[Asked], Answer], requests: Sequence[Asked]
) -> list[Answer | FairdrawError]:
    """Answer each request, with a refusal in place of the answer to one that raises it."""
    answers: list[Answer | FairdrawError] = []
    for request in requests:
        try:
            answers.append(answer(request))
        except FairdrawError as refusal:
            answers.append(refusal.with_traceback(None))
    return answers
