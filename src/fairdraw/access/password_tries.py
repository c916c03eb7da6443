"""Throttles the guessing of passwords. The counts are in SQL, so all servers share them.

A try counts as wrong before it is checked, so tries sent all at once gain nothing. A refused one adds to no count.
"""

import math
from collections.abc import Mapping
from hashlib import blake2b

from sqlalchemy import text, update

from fairdraw.errors import RateLimited
from fairdraw.storage import Tx, pruning
from fairdraw.storage.tables import guesses
from fairdraw.values.addresses import Address, subscriber

WINDOW_MS = 600_000  # no longer than `codes.guesses` allows for, which prunes the table
OWN_MAX = 10
# Above OWN_MAX, so that one address cannot lock anyone else out.
SHARED_MAX = 30

Limits = Mapping[str, int]  # wrong tries in a window, by guesser

# A window that ends too late dates from a wrong clock.
_IS_OPEN = "guesses.until_ms > :now_ms AND guesses.until_ms <= :latest_ms"
_COUNT = text(
    f"""INSERT INTO guesses (guesser, misses, until_ms) VALUES (:guesser, 1, :until_ms)
        ON CONFLICT (guesser) DO UPDATE SET
            misses = CASE WHEN {_IS_OPEN} THEN guesses.misses + 1 ELSE 1 END,
            until_ms = CASE WHEN {_IS_OPEN} THEN guesses.until_ms ELSE excluded.until_ms END
        RETURNING misses, until_ms"""
)


def for_stranger(email: str, address: Address | None) -> Limits:
    """The limits of a browser that is not known. They are the same whether or not anyone has this email."""
    source = subscriber(address) if address else 0
    return {
        _guesser(f"both {source} {email}"): OWN_MAX,
        _guesser(f"address {source}"): SHARED_MAX,
        _guesser(f"email {email}"): SHARED_MAX,
    }


def for_known_browser(person_id: str) -> Limits:
    """Strangers' tries do not count here, so they cannot lock a person out of a browser that they have used."""
    return {_guesser(f"browser {person_id}"): OWN_MAX}


def for_session(person_id: str) -> Limits:
    return {_guesser(f"session {person_id}"): OWN_MAX}


def _guesser(name: str) -> str:
    return f"password/{blake2b(name.encode(), digest_size=12).hexdigest()}"


def count_try(limits: Limits, tx: Tx) -> None:
    """Count a try as wrong, or raise RateLimited, which rolls the counts back."""
    now_ms = tx.now_ms()
    until_ms = now_ms + WINDOW_MS
    window = _COUNT.bindparams(now_ms=now_ms, until_ms=until_ms, latest_ms=until_ms + pruning.SLACK_MS)
    wait_ms = 0
    for guesser in sorted(limits):  # so that all transactions lock in one order
        counted = tx.execute(window.bindparams(guesser=guesser)).one()
        if counted.misses > limits[guesser]:
            wait_ms = max(wait_ms, counted.until_ms - now_ms)
    if wait_ms:
        minutes = math.ceil(wait_ms / 60_000)
        wait = "a minute" if minutes == 1 else f"{minutes} minutes"
        raise RateLimited(
            f"too many wrong passwords were tried; wait {wait}, or ask an admin for a new link",
            retry_after=math.ceil(wait_ms / 1000),
        )


def forgive_try(limits: Limits, tx: Tx) -> None:
    """Take back a try whose password was right."""
    for guesser in sorted(limits):
        theirs = update(guesses).where(guesses.c.guesser == guesser, guesses.c.misses > 0)
        tx.execute(theirs.values(misses=guesses.c.misses - 1))
