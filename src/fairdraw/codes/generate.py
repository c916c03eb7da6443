"""Mints millions of issued codes, in short transactions."""

import random
from collections.abc import Iterator
from functools import partial

from fairdraw.codes.format import Format
from fairdraw.codes.issue import shortage
from fairdraw.codes.mint import NOBODY, mint_from
from fairdraw.codes.sets import load_set, save_counts
from fairdraw.codes.supply import hand_out
from fairdraw.codes.views import room_in
from fairdraw.errors import InvalidRequest
from fairdraw.storage import Storage, Tx
from fairdraw.storage.bulk import write_chunk

COUNT_MAX = 1_000_000_000
WAVE = 1_000_000
RUN = 500
CHUNK = 20 * RUN


def generate(storage: Storage, set_id: str, count: int) -> Iterator[int]:
    """Refuses at once what cannot be done. Then each step commits one chunk, and yields its size."""
    if not 1 <= count <= COUNT_MAX:
        raise InvalidRequest(f"count must be from 1 to {COUNT_MAX:,}")
    shape = storage.read(partial(_check_room, set_id, count))
    return (write_chunk(storage, partial(_store, set_id, chunk)) for chunk in _chunks(shape, count))


def _check_room(set_id: str, count: int, tx: Tx) -> Format:
    code_set, now_ms = load_set(tx, set_id, lock=False), tx.now_ms()
    if code_set.source != "generated":
        raise InvalidRequest(
            f"the code set {set_id!r} takes {code_set.source} codes; use `fairdraw codes import`"
        )
    room = room_in(tx, code_set)
    if count > room or code_set.is_over(now_ms):
        raise shortage(code_set, count, room, now_ms)
    return code_set.format


def _chunks(shape: Format, count: int) -> Iterator[list[str]]:
    """A chunk of random codes would rewrite an index page for every code. So a million are sorted and
    cut into runs, and a chunk is a few runs taken at random. Exports undo that order."""
    for done in range(0, count, WAVE):
        numbers = shape.random_numbers(min(WAVE, count - done))
        numbers.sort()
        starts = list(range(0, len(numbers), RUN))
        random.SystemRandom().shuffle(starts)
        for first in range(0, len(starts), CHUNK // RUN):
            chunk: list[int] = []
            for start in sorted(starts[first : first + CHUNK // RUN]):
                chunk += numbers[start : start + RUN]
            yield shape.spell(chunk)


def _store(set_id: str, candidates: list[str], tx: Tx) -> int:
    code_set, now_ms = load_set(tx, set_id, lock=True), tx.now_ms()
    wanted = len(candidates)
    minted = 0 if code_set.is_over(now_ms) else mint_from(tx, code_set, candidates, now_ms)
    if code_set.is_over(now_ms) or minted + code_set.ready < wanted:
        raise shortage(code_set, wanted, minted + code_set.ready, now_ms)
    hand_out(
        tx, None, code_set, [NOBODY] * (wanted - minted), now_ms
    )  # a full format's last codes are ready ones
    save_counts(tx, [code_set])
    return wanted
