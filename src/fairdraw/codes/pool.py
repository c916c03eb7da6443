"""The Redis pool: for each generated set, a list of hints that name its ready rows.

A hint is a row's id, never a code, and SQL has the last word on it. So a list that is lost, stale
or doubled costs only speed.

A pooled code is written twice, and one minted on the spot once. So the pool is filled only while its set is
quiet: it does a spike's minting beforehand, and never competes with the spike for the set's lock.
"""

import secrets
from functools import partial
from typing import Any

from sqlalchemy import or_, select

from fairdraw.cache.redis import SharedCache
from fairdraw.codes.minting import NOBODY, mint
from fairdraw.codes.rows import ready_rows
from fairdraw.codes.sets import CodeSet, load_set, load_sets, save_counts
from fairdraw.storage import Storage, Tx
from fairdraw.storage.tables import POSITION_BITS, code_sets

MINT_CHUNK = 2_500
QUIET_MAX = 100  # a set is quiet if it gave no more codes than this since the refiller last looked
LEASE_MS = 5_000
LIST_KEPT_S = 7 * 86_400


def list_key(code_set: CodeSet) -> str:
    return f"fairdraw:pool:{code_set.id}"


class Pool:
    """Takes hints from the lists, and keeps the lists full."""

    def __init__(self, redis: SharedCache, size: int) -> None:
        self._redis = redis
        self._size = size
        self._given: dict[str, int] = {}  # by set: how many codes it had given at the last look

    def take(self, code_set: CodeSet, count: int) -> list[int]:
        """Pop up to `count` hints, and return the distinct ones that name rows of this set."""
        hints: Any = self._redis.attempt(lambda redis: redis.lpop(list_key(code_set), count), "pool")
        rows = {int(hint) for hint in hints or () if hint.isdigit() and len(hint) < 19}
        return sorted(row for row in rows if row >> POSITION_BITS == code_set.number)

    def depths(self, sets: list[CodeSet]) -> list[int] | None:
        """How many hints each set's list holds, or None if Redis is unavailable."""

        def lengths(redis: Any) -> list[int]:
            pipeline = redis.pipeline(transaction=False)
            for code_set in sets:
                pipeline.llen(list_key(code_set))
            return list(pipeline.execute())

        return self._redis.attempt(lengths, "pool")

    def refill(self, storage: Storage) -> None:
        """Top up the short lists of quiet sets. A lease keeps other servers from doing the same work."""
        sets = storage.read(_pooled_sets) if self._redis.is_up else []
        for code_set, depth in zip(sets, self.depths(sets) or (), strict=False):
            if depth and not code_set.ready:
                # Its codes were made live. No issue would pop these hints, and they would pass for a full list.
                self._redis.attempt(partial(_drop_list, code_set), "pool")
            may_mint = self._is_quiet(code_set) and not code_set.exhausted
            if depth < self._size_for(code_set) and (depth < code_set.ready or may_mint):
                self._redis.attempt(partial(self._refill_leased, storage, code_set), "pool")
            self._given[code_set.id] = _given(code_set)

    def _is_quiet(self, code_set: CodeSet) -> bool:
        """Whether the set has given few codes since the last look, through any server."""
        given = _given(code_set)
        return given - self._given.get(code_set.id, given) <= QUIET_MAX

    def _size_for(self, code_set: CodeSet) -> int:
        """How long a set's list should be: at most a tenth of its format, which other sets share."""
        return min(self._size, code_set.format.size // 10)

    def _refill_leased(self, storage: Storage, code_set: CodeSet, redis: Any) -> None:
        lease = f"fairdraw:refill:{code_set.id}"
        token = secrets.token_hex(8)
        if not redis.set(lease, token, nx=True, px=LEASE_MS):
            return
        try:
            self._refill(storage, code_set.id, redis)
        finally:
            # Two steps, so that the pool needs no right to scripts. A lease ended by mistake only doubles work.
            if redis.get(lease) == token.encode():
                redis.delete(lease)

    def _refill(self, storage: Storage, set_id: str, redis: Any) -> None:
        code_set = storage.read(partial(load_set, set_id=set_id, lock=False))
        key = list_key(code_set)
        size = self._size_for(code_set)
        hints: list[int] = []

        def has_unlisted(tx: Tx) -> bool:
            # A batch in flight has taken hints whose rows still look ready, so only the set's lock can tell.
            return bool(load_set(tx, set_id, lock=True).ready > redis.llen(key))

        if code_set.ready > redis.llen(key) and storage.write(has_unlisted):
            # Rows that Redis has forgotten come first, so that none is stranded.
            listed = set(redis.lrange(key, 0, -1))
            ready = storage.read(lambda tx: ready_rows(tx, code_set, size + len(listed)))
            hints = [row for row in ready if b"%d" % row not in listed]
        while True:
            minted = storage.write(partial(self._mint_up_to, set_id, size))
            hints += minted
            if len(minted) < MINT_CHUNK:
                break
        if hints:
            redis.pipeline().rpush(key, *hints).ltrim(key, 0, size - 1).expire(key, LIST_KEPT_S).execute()

    def _mint_up_to(self, set_id: str, size: int, tx: Tx) -> list[int]:
        """Mint one chunk towards `size` ready codes. Counting under the set's lock keeps servers from overshooting."""
        code_set = load_set(tx, set_id, lock=True)
        if code_set.ready >= size or not self._is_quiet(code_set):
            return []
        minted = mint(tx, code_set, [NOBODY] * min(MINT_CHUNK, size - code_set.ready), None)
        save_counts(tx, [code_set])
        return [row for row, _ in minted.values()]


def _pooled_sets(tx: Tx) -> list[CodeSet]:
    stored = code_sets.c
    unexpired = or_(stored.expires_ms.is_(None), stored.expires_ms > tx.now_ms())
    ids = select(stored.id).where(stored.source == "generated", stored.voided_ms.is_(None), unexpired)
    ids = ids.where(stored.rehearsal.is_(None))
    return list(load_sets(tx, tx.column(ids), lock=False).values())


def _drop_list(code_set: CodeSet, redis: Any) -> None:
    redis.delete(list_key(code_set))


def _given(code_set: CodeSet) -> int:
    return code_set.issued + code_set.redeemed + code_set.voided
