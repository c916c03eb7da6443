"""Rules out nearly every request from the blocklist, in memory of a fixed size. SQL judges the rest."""

import mmap

from sqlalchemy import select

from fairdraw.guards.bots import EVIDENCE_MS
from fairdraw.guards.windows import RequestFacts
from fairdraw.storage import Storage
from fairdraw.storage.tables import blocks
from fairdraw.values.addresses import equivalent_addresses, prefix_of, range_text

# A Bloom filter with two probes: a million entries let 1 stranger in 4,500 through to SQL.
FILTER_BITS = 2**27
FORGIVEN_MAX = 10_000
CHUNK = 5_000

_MASK = FILTER_BITS - 1


class BlockFilter:
    """A Bloom filter of the blocklist. One thread follows the table while another asks."""

    def __init__(self) -> None:
        self._bits = mmap.mmap(-1, FILTER_BITS // 8, mmap.MAP_PRIVATE)  # a page costs memory once it is used
        self._lengths: dict[int, tuple[int, ...]] = {32: (), 128: ()}
        self._revision = 0
        self._behind = True
        self.forgiven: dict[str, int] = {}  # when each block was lifted

    def follow(self, storage: Storage) -> bool:
        """Take in one chunk of changes, and say whether more may be left."""
        query = select(blocks.c.revision, blocks.c.subject, blocks.c.lifted_ms)
        query = query.where(blocks.c.revision > self._revision).order_by(blocks.c.revision).limit(CHUNK)
        changes, now_ms = storage.read(lambda tx: (tx.execute(query).all(), tx.now_ms()))
        self._behind = self._behind or len(changes) == CHUNK
        for revision, subject, lifted_ms in changes:
            if lifted_ms is None:
                self._add(subject)
            elif lifted_ms > now_ms - EVIDENCE_MS:
                self.forgiven.pop(subject, None)
                self.forgiven[subject] = lifted_ms
                if len(self.forgiven) > FORGIVEN_MAX:
                    del self.forgiven[next(iter(self.forgiven))]
            self._revision = revision
        self._behind = len(changes) == CHUNK
        return self._behind

    def candidates(self, facts: RequestFacts) -> tuple[str, ...]:
        """The subjects of this request that may be blocked: all of them, until the table has been read."""
        behind = self._behind
        if not (behind or self._revision):
            return ()
        found = []
        for kind, name in (("account", facts.user_id), ("device", facts.device_id)):
            if name and (behind or self._has(hash((kind, name)))):
                found.append(f"{kind}:{name}")
        for address in equivalent_addresses(facts.address) if facts.address else ():
            width, value = address
            bits = self._bits
            for length in range(width + 1) if behind else self._lengths[width]:
                mark = hash((width, length, value >> (width - length)))
                if behind or (bits[(mark & _MASK) >> 3] and self._has(mark)):
                    found.append(f"ip:{range_text(address, length)}")
        return tuple(found)

    def _has(self, mark: int) -> bool:
        first = mark & _MASK
        second = mark >> 30 & _MASK
        return bool(self._bits[first >> 3] >> (first & 7) & 1 and self._bits[second >> 3] >> (second & 7) & 1)

    def _add(self, subject: str) -> None:
        kind, _, name = subject.partition(":")
        if kind == "ip":
            prefix = prefix_of(name)
            width, length, _ = prefix
            if length not in self._lengths[width]:
                self._lengths[width] += (length,)
            mark = hash(prefix)
        else:
            mark = hash((kind, name))
        for bit in (mark & _MASK, mark >> 30 & _MASK):
            self._bits[bit >> 3] |= 1 << (bit & 7)
