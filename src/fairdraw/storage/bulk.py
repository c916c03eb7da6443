"""Chunks of a long job, which leave most of a busy database to its other writers."""

import time
from collections.abc import Callable
from typing import TypeVar

from fairdraw.storage.transactions import Storage, Tx

T = TypeVar("T")

CONTENDED_S = 0.001
REST_FACTOR = 3
REST_S_MAX = 1.0


def write_chunk(storage: Storage, work: Callable[[Tx], T]) -> T:
    """Write one chunk, and then rest if it had to wait for SQLite's lock.

    Writers take turns, but a chunk's turn is many times a batch's.
    """
    asked = began = time.monotonic()

    def timed(tx: Tx) -> T:
        nonlocal began
        began = time.monotonic()
        return work(tx)

    result = storage.write(timed)
    if storage.backend.name == "sqlite" and began - asked > CONTENDED_S:
        time.sleep(min(REST_S_MAX, REST_FACTOR * (time.monotonic() - began)))
    return result
