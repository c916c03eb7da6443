"""One bound on the answers that all of a worker's connections hold for clients that read slowly."""

from asyncio import WriteTransport
from collections import Counter
from enum import IntEnum

UNSENT_BYTES_MAX = 64 * 2**20


class Priority(IntEnum):
    """What it costs a client to lose an answer. The lowest is dropped first."""

    READ = 0  # it can simply ask again
    DOWNLOAD = 1  # the file may have taken minutes to build
    CHANGE = 2  # something may have been committed


class SendBudget:
    """Counts unsent answers, and drops slow readers for room. Refusing new answers would let them starve the rest."""

    def __init__(self, bytes_max: int) -> None:
        self._bytes_max = bytes_max
        self.held_bytes = 0
        # For each priority, the pieces of answers that each connection holds, with the longest wait first.
        self._waiting: list[dict[WriteTransport, list[bytes]]] = [{} for _ in Priority]
        # By a piece's identity: a static file is in memory once, however many wait for it.
        self._holders: Counter[int] = Counter()

    def hold(self, transport: WriteTransport, pieces: list[bytes], priority: Priority) -> None:
        """Count an answer that has to wait, and drop connections until all that waits fits."""
        self._waiting[priority].setdefault(transport, []).extend(pieces)
        for piece in pieces:
            if not self._holders[id(piece)]:
                self.held_bytes += len(piece)
            self._holders[id(piece)] += 1
        for waiting in self._waiting:
            while waiting and self.held_bytes > self._bytes_max:
                longest_waiting = next(iter(waiting))
                self.release(longest_waiting)
                longest_waiting.abort()

    def release(self, transport: WriteTransport) -> None:
        """Stop counting what a connection held."""
        for waiting in self._waiting:
            for piece in waiting.pop(transport, []):
                self._holders[id(piece)] -= 1
                if not self._holders[id(piece)]:
                    del self._holders[id(piece)]
                    self.held_bytes -= len(piece)
