"""API keys and their roles. Only a key's hash is stored."""

import secrets
from collections.abc import Sequence
from datetime import datetime
from hashlib import sha256
from typing import Any, Literal, get_args

from msgspec import Struct
from sqlalchemy import func, insert, select, update

from fairdraw.actions import LOCAL, Caller, record
from fairdraw.errors import InvalidRequest, LimitReached, NotFound
from fairdraw.fields import ID_PATTERN
from fairdraw.storage import Storage, Tx
from fairdraw.storage.tables import api_keys
from fairdraw.times import from_ms, moment_or_none

Role = Literal["admin", "draw", "issue", "redeem", "read"]

ACTIVE_KEYS_MAX = 1_000
NAME_LENGTH_MAX = 100
CODE_SETS_MAX = 100


class Key(Struct, frozen=True):
    id: str
    role: Role
    name: str
    created: datetime
    revoked: datetime | None
    code_sets: tuple[str, ...] | None


class NewKey(Key, frozen=True):
    secret: str  # shown this once

    def __repr__(self) -> str:
        return f"NewKey(id={self.id!r}, role={self.role!r})"


def digest(secret: str) -> bytes:
    """A key is 256 random bits, so a slow password hash would add nothing."""
    return sha256(secret.encode()).digest()


class Keys:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def create(
        self, role: Role, name: str = "", code_sets: Sequence[str] | None = None, *, caller: Caller = LOCAL
    ) -> NewKey:
        if role not in get_args(Role):
            raise InvalidRequest(f"there is no role {role!r}; use one of {', '.join(get_args(Role))}")
        if len(name) > NAME_LENGTH_MAX or not name.isprintable():
            raise InvalidRequest(f"a key's name is at most {NAME_LENGTH_MAX} printable characters")
        sets = None if code_sets is None else tuple(code_sets)
        if sets is not None and role not in ("issue", "redeem"):
            raise InvalidRequest("only an issue or a redeem key can be limited to code sets")
        if sets is not None and not (0 < len(sets) <= CODE_SETS_MAX and all(map(ID_PATTERN.fullmatch, sets))):
            raise InvalidRequest(f"name 1 to {CODE_SETS_MAX} code sets by their ids, or leave them out")

        def store(tx: Tx) -> NewKey:
            active = tx.execute(select(func.count()).where(api_keys.c.revoked_ms.is_(None))).scalar_one()
            if active >= ACTIVE_KEYS_MAX:
                raise LimitReached(f"there are already {ACTIVE_KEYS_MAX} keys; revoke one first")
            key_id, now_ms = f"k{secrets.token_hex(5)}", tx.now_ms()
            secret = f"fd_{key_id}_{secrets.token_hex(32)}"
            row = {"id": key_id, "digest": digest(secret), "role": role, "name": name, "created_ms": now_ms}
            tx.execute(insert(api_keys).values(**row, code_sets=sets and " ".join(sets)))
            record(tx, caller, "key.create", key_id)
            return NewKey(key_id, role, name, from_ms(now_ms), None, sets, secret=secret)

        return self._storage.write(store)

    def active(self) -> dict[bytes, Key]:
        """The keys that work, by digest."""
        query = select(api_keys).where(api_keys.c.revoked_ms.is_(None))
        return self._storage.read(lambda tx: {row.digest: _key(row) for row in tx.execute(query)})

    def list(self) -> list[Key]:
        query = select(api_keys).order_by(api_keys.c.created_ms, api_keys.c.id)
        return self._storage.read(lambda tx: [_key(row) for row in tx.execute(query)])

    def revoke(self, key_id: str, *, caller: Caller = LOCAL) -> Key:
        """Revoke a key by its id, or by the key itself."""
        key_id = key_id.strip().removeprefix("fd_").partition("_")[0]

        def mark(tx: Tx) -> Key:
            change = update(api_keys).values(revoked_ms=func.coalesce(api_keys.c.revoked_ms, tx.now_ms()))
            found = change.where(api_keys.c.id == key_id).returning(api_keys)
            rows = tx.execute(found).all() if key_id.isalnum() else []
            if not rows:
                raise NotFound("no key has that id; `fairdraw keys list` shows them")
            record(tx, caller, "key.revoke", key_id)
            return _key(rows[0])

        return self._storage.write(mark)


def _key(row: Any) -> Key:
    sets = tuple(row.code_sets.split()) if row.code_sets else None
    return Key(row.id, row.role, row.name, from_ms(row.created_ms), moment_or_none(row.revoked_ms), sets)
