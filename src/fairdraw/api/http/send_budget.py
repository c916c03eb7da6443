"""One bound on the answers that all of a worker's connections hold for clients that read slowly."""

from enum import IntEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fairdraw.api.http.connection import Connection

UNSENT_BYTES_MAX = 64 * 2**20


class Priority(IntEnum):
    """What it costs a client to lose an answer. The lowest is dropped first."""

    READ = 0  # it can simply ask again
    DOWNLOAD = 1  # the file may have taken minutes to build
    CHANGE = 2  # something may have been committed


class SendBudget:
    """Makes room by dropping slow readers. Refusing new answers would let them starve everyone else."""

    def __init__(self, bytes_max: int) -> None:
        self._bytes_max = bytes_max
        self.bytes = 0
        # For each priority, the bytes that each connection holds, with the longest wait first.
        self._waiting: list[dict[Connection, int]] = [{} for _ in Priority]

    def hold(self, connection: "Connection", size: int, priority: Priority) -> None:
        """Count an answer that has to wait, and drop connections until all that waits fits."""
        size += self.release(connection)
        self._waiting[priority][connection] = size
        self.bytes += size
        for waiting in self._waiting:
            while waiting and self.bytes > self._bytes_max:
                longest_waiting = next(iter(waiting))
                self.release(longest_waiting)
                longest_waiting.abort()

    def release(self, connection: "Connection") -> int:
        """Stop counting what a connection held, and return its size."""
        size = sum(waiting.pop(connection, 0) for waiting in self._waiting)
        self.bytes -= size
        return size
