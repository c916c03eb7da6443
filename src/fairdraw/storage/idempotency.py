"""Stored answers to requests that carried an idempotency key. Draws keep theirs on their own rows."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from hashlib import blake2b
from typing import Any, TypeVar, cast

import msgspec
from msgspec import Struct
from sqlalchemy import delete, func, select, tuple_

from fairdraw.errors import InvalidRequest, KeyReused
from fairdraw.storage.batch_sql import BatchInsert, BatchQuery
from fairdraw.storage.pruning import CHUNK, prune_by_age
from fairdraw.storage.tables import replays
from fairdraw.storage.transactions import Storage, Tx

T = TypeVar("T")

KEPT_MS = 30 * 86_400_000
KEY_LENGTH_MAX = 255
OPENING_CHARS = 100  # of an answer: enough for its first id or code

_KEY = re.compile(rf"[ -~]{{1,{KEY_LENGTH_MAX}}}")
# Copying a hash costs less than setting one up.
_SCOPE_HASH = blake2b(digest_size=16)
_FINGERPRINT_HASH = blake2b(digest_size=8)
_encode = msgspec.json.Encoder().encode


def check_key(key: str) -> str:
    if not _KEY.fullmatch(key):
        raise InvalidRequest(
            f"an idempotency key is 1 to {KEY_LENGTH_MAX} printable ASCII characters; a UUID works well"
        )
    return key


class IdempotencyKey(Struct, frozen=True, array_like=True, gc=False):
    """A caller's key as it is stored: two digests."""

    scope: str  # names the key, its operation, its target and its caller
    fingerprint: str  # names what was asked

    @classmethod
    def of(cls, key: str, scope: Sequence[str], request: Any) -> "IdempotencyKey":
        named = _SCOPE_HASH.copy()
        named.update(_encode([check_key(key), *scope]))
        asked = _FINGERPRINT_HASH.copy()
        asked.update(_encode(request))
        return cls(named.hexdigest(), asked.hexdigest())


_FIND = BatchQuery(
    tuple[str, str, str],
    """SELECT @ITEM(@HEX(p.scope), @HEX(p.fingerprint), p.answer) AS item
       FROM @ROWS CROSS JOIN replays p WHERE p.scope = r.scope""",
    scope="blob",
)
_STORE = BatchInsert("replays", scope="blob", fingerprint="blob", answer="text", at_ms="int")


class IdempotencyStore:
    """The stored answers that one transaction needs. Make it after taking the targets' locks."""

    def __init__(self, tx: Tx, keys: Sequence[IdempotencyKey | None]) -> None:
        self._tx = tx
        # By scope: a fingerprint, and its answer. A stored answer is still JSON.
        self._stored: dict[str, tuple[str, str]] = {}
        self._new: dict[str, tuple[str, Any]] = {}
        _FIND.then(tx, [(key.scope,) for key in keys if key], self._keep)

    def _keep(self, row: tuple[str, str, str]) -> None:
        scope, fingerprint, answer = row
        self._stored[scope] = (fingerprint, answer)

    def find(self, key: IdempotencyKey | None, answer_type: type[T]) -> T | None:
        """The earlier answer to this key, if it has one. Raises if the key came with another request."""
        if key is None:
            return None
        known = self._new.get(key.scope) or self._stored.get(key.scope)
        if known is None:
            return None
        fingerprint, answer = known
        if fingerprint != key.fingerprint:
            raise KeyReused("this idempotency key was used for a different request; send a new key")
        if key.scope in self._new:
            return cast(T, answer)
        return msgspec.json.decode(answer, type=answer_type)

    def add(self, key: IdempotencyKey | None, answer: Any) -> None:
        if key is not None:
            self._new[key.scope] = (key.fingerprint, answer)

    def save(self, now_ms: int) -> None:
        rows = [
            (scope, fingerprint, _encode(answer).decode(), now_ms)
            for scope, (fingerprint, answer) in self._new.items()
        ]
        _STORE.send(self._tx, rows)


def forget_answers(storage: Storage, since_ms: int, choose: Callable[[set[str]], set[str]]) -> None:
    """Forget the answers since then that `choose` picks by their openings. It searches in chunks, with no lock."""
    order = (replays.c.at_ms, replays.c.scope)

    def chunk_after(last: tuple[int, bytes], tx: Tx) -> Sequence[Any]:
        query = select(*order, func.substr(replays.c.answer, 1, OPENING_CHARS))
        query = query.where(replays.c.at_ms >= last[0], tuple_(*order) > last)
        return tx.execute(query.order_by(*order).limit(CHUNK)).all()

    def forget(scopes: list[bytes], tx: Tx) -> None:
        tx.execute(delete(replays).where(replays.c.scope.in_(scopes)))

    last = (since_ms, b"")
    while rows := storage.read(partial(chunk_after, last)):
        chosen = choose({opening for _, _, opening in rows})
        if scopes := [scope for _, scope, opening in rows if opening in chosen]:
            storage.write(partial(forget, scopes))
        last = (rows[-1].at_ms, rows[-1].scope)


def prune(tx: Tx) -> bool:
    """Forget one chunk of old answers, and say whether more may be left."""
    return prune_by_age(tx, replays.c.at_ms, KEPT_MS)
