"""Browser sessions, each of an API key or of a person. Only a token's hash is stored.

A person's id stands in place of a key's. An older release finds no such key, so it admits nobody by their sessions.
"""

import secrets
import struct
import time
from hashlib import sha256

from sqlalchemy import delete, insert, select

from fairdraw.cache.generations import Generations
from fairdraw.storage import Tx, pruning
from fairdraw.storage.tables import sessions
from fairdraw.values.addresses import Address, subscriber

LIFE_MS = 12 * 3_600_000
PER_KEY_MAX = 1_000  # past this, the oldest of a key or a person ends
FAILURES_MAX = 10  # sign-ins from one address in any minute, in each process

_TIME = struct.Struct("d")


class SignInAttempts:
    """Locks out an address that keeps sending wrong keys or passwords, before they cost this process any work."""

    def __init__(self) -> None:
        self._failures = Generations(2_000_000)  # their packed times, by subscriber

    def begin(self, address: Address | None) -> bool:
        """Whether the address may try. The attempt counts as failed at once, so parallel guesses gain nothing."""
        who = subscriber(address) if address else 0
        now = time.monotonic()  # no jump of the clock lengthens or ends a lock-out
        recent = [at for (at,) in _TIME.iter_unpack(self._failures.get(who)) if now - at < 60]
        if len(recent) >= FAILURES_MAX:
            return False
        self._failures.put(who, b"".join(map(_TIME.pack, [*recent, now])))
        return True

    def forgive(self, address: Address | None) -> None:
        """Take back the latest attempt, which was right."""
        who = subscriber(address) if address else 0
        self._failures.put(who, self._failures.get(who)[: -_TIME.size])


def _digest(token: str) -> bytes:
    return sha256(token.encode(errors="replace")).digest()


def csrf_token(token: str) -> str:
    """The token that a form must carry. Only a page that was served to this session knows it."""
    return sha256(b"csrf" + _digest(token) + token.encode(errors="replace")).hexdigest()


def open_session(key_id: str, tx: Tx) -> str:
    token = secrets.token_urlsafe(32)
    now_ms = tx.now_ms()
    newest_first = select(sessions.c.digest).filter_by(key_id=key_id).order_by(sessions.c.expires_ms.desc())
    surplus = sessions.c.digest.in_(newest_first.offset(PER_KEY_MAX - 1))
    tx.execute(delete(sessions).where(surplus))
    tx.execute(insert(sessions).values(digest=_digest(token), key_id=key_id, expires_ms=now_ms + LIFE_MS))
    return token


def key_id_of(token: str, tx: Tx) -> str | None:
    """The key or person of a live session. One with over its life left was opened under a clock that was ahead."""
    now_ms = tx.now_ms()
    live = select(sessions.c.key_id).where(
        sessions.c.digest == _digest(token),
        sessions.c.expires_ms > now_ms,
        sessions.c.expires_ms <= now_ms + LIFE_MS + pruning.SLACK_MS,
    )
    return tx.execute(live).scalar()


def end_session(token: str, tx: Tx) -> None:
    tx.execute(delete(sessions).filter_by(digest=_digest(token)))


def end_sessions_of(key_id: str, tx: Tx, *, but: str = "") -> None:
    """End every session of a key or a person, but the one with that token."""
    tx.execute(delete(sessions).where(sessions.c.key_id == key_id, sessions.c.digest != _digest(but)))


def prune(tx: Tx) -> bool:
    """Forget one chunk of ended sessions, and say whether more may be left."""
    return pruning.prune_by_age(tx, sessions.c.expires_ms, reach_ms=LIFE_MS)
