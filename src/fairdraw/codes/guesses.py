"""Throttles the guessing of codes. Only misses count, so a busy till is never locked out.

The counts are in SQL and are judged inside the batch, so guesses sent all at once gain nothing.
"""

from collections import Counter
from collections.abc import Iterable
from hashlib import blake2b
from typing import NamedTuple

from sqlalchemy import delete, select

from fairdraw.actions import LOCAL, Caller
from fairdraw.errors import RateLimited
from fairdraw.settings import Settings
from fairdraw.storage import BatchChange, BatchQuery, Tx
from fairdraw.storage.replays import PRUNE_CHUNK
from fairdraw.storage.tables import guesses

KEY_WINDOW_MS = 60_000
USER_WINDOW_MS = 600_000
# A shop's server passes on the typos of all its users through one key.
SHARED_KEY_FACTOR = 10


class Allowance(NamedTuple):
    guesser: str
    misses_max: int
    window_ms: int


def allowances(settings: Settings, caller: Caller, user_id: str | None) -> tuple[Allowance, ...]:
    key, per_key = caller.key_id, settings.guesses_per_key
    if user_id is None:
        return () if key == LOCAL.key_id else (Allowance(key, per_key, KEY_WINDOW_MS),)
    user = blake2b(user_id.encode(), digest_size=12).hexdigest()
    return (
        Allowance(f"{key}/{user}", settings.guesses_per_user, USER_WINDOW_MS),
        Allowance(f"{key}/*", per_key * SHARED_KEY_FACTOR, KEY_WINDOW_MS),
    )


_FIND = BatchQuery(
    tuple[str, int, int],
    """SELECT ITEM(g.guesser, g.misses, g.until_ms) AS item
       FROM ROWS CROSS JOIN guesses g WHERE g.guesser = r.guesser""",
    guesser="text",
)
_ADD = BatchChange.insert(
    "guesses",
    """ON CONFLICT (guesser) DO UPDATE SET until_ms = excluded.until_ms,
       misses = excluded.misses + CASE WHEN guesses.until_ms = excluded.until_ms THEN guesses.misses ELSE 0 END""",
    guesser="text",
    misses="int",
    until_ms="int",
)


class Guesses:
    """One batch's view of the counts."""

    def __init__(self, tx: Tx, wanted: Iterable[Allowance]) -> None:
        self._tx = tx
        self._windows: dict[str, tuple[int, int]] = {}
        self._added: Counter[str] = Counter()
        guessers = [(guesser,) for guesser in {allowance.guesser for allowance in wanted}]
        _FIND.then(tx, guessers, lambda row: self._windows.update({row[0]: row[1:]}))

    def admit(self, allowed: tuple[Allowance, ...], now_ms: int) -> None:
        for guesser, misses_max, _ in allowed:
            misses, until_ms = self._windows.get(guesser, (0, 0))
            if misses >= misses_max and now_ms < until_ms:
                wait_s = -((now_ms - until_ms) // 1000)
                raise RateLimited(
                    f"too many unknown codes were tried; wait {wait_s} seconds", retry_after=wait_s
                )

    def miss(self, allowed: tuple[Allowance, ...], now_ms: int) -> None:
        for guesser, _, window_ms in allowed:
            misses, until_ms = self._windows.get(guesser, (0, 0))
            self._windows[guesser] = (misses + 1, until_ms) if now_ms < until_ms else (1, now_ms + window_ms)
            self._added[guesser] += 1

    def save(self) -> None:
        _ADD.each(
            self._tx, [(name, added, self._windows[name][1]) for name, added in sorted(self._added.items())]
        )


def prune(tx: Tx) -> bool:
    """Forget one chunk of ended windows, and say whether more may be left."""
    ended = guesses.c.until_ms < tx.now_ms()
    old = select(guesses.c.guesser).where(ended).limit(PRUNE_CHUNK)
    return tx.execute(delete(guesses).where(ended, guesses.c.guesser.in_(old))).rowcount == PRUNE_CHUNK
