"""API keys. Only a key's hash is stored."""

import builtins
import secrets
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from hashlib import sha256
from typing import Any, get_args

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import ColumnElement, func, insert, or_, select, update

from fairdraw.access.actions import LOCAL, Caller, record
from fairdraw.access.limits import limit_warnings, refuse_false_rehearsals, stored_limit
from fairdraw.access.permissions import Role, check_limit
from fairdraw.errors import Busy, InvalidRequest, LimitReached, NotFound, Remedy
from fairdraw.rules.model import HOME
from fairdraw.storage import BatchQuery, Tx
from fairdraw.storage.databases import Databases
from fairdraw.storage.placements import away_from_home
from fairdraw.storage.tables import api_keys
from fairdraw.values.fields import ID_PATTERN
from fairdraw.values.times import YEAR_MAX, from_ms, moment_or_none, to_ms

ACTIVE_KEYS_MAX = 1_000
NAME_LENGTH_MAX = 100
CODE_SETS_MAX = 100

_SETS = BatchQuery(
    tuple[str, str, int | None, int | None],
    """SELECT @ITEM(s.id, s.source, s.voided_ms, s.expires_ms) AS item
       FROM @ROWS CROSS JOIN code_sets s WHERE s.id = r.id""",
    id="text",
)


class Key(Struct, frozen=True):
    id: str
    role: Role
    name: str
    created: datetime
    revoked: datetime | None
    code_sets: tuple[str, ...] | None
    warnings: tuple[str, ...] = ()  # of sets or campaigns in its limit that it cannot work with
    campaigns: tuple[str, ...] | None = None
    expires: datetime | None = None
    expired: bool = False


class NewKey(Key, frozen=True, kw_only=True):
    secret: str  # shown this once

    def __repr__(self) -> str:
        return f"NewKey(id={self.id!r}, role={self.role!r})"


class _SetState(Struct, frozen=True):
    voided: bool = False
    expired: bool = False
    partner: bool = False


def digest(secret: str) -> bytes:
    """Hash a key. It is 256 random bits, so a slow password hash would add nothing."""
    return sha256(secret.encode()).digest()


class Keys:
    """Creates, lists and revokes keys, which are kept in the home database."""

    def __init__(self, databases: Databases) -> None:
        self._databases = databases
        self._storage = databases.home

    def create(
        self,
        role: Role,
        name: str = "",
        code_sets: Sequence[str] | None = None,
        *,
        campaigns: Sequence[str] | None = None,
        expires: datetime | None = None,
        caller: Caller = LOCAL,
    ) -> NewKey:
        if role not in get_args(Role):
            raise InvalidRequest(
                f"there is no role {role!r}; use one of {', '.join(get_args(Role))}", field="role"
            )
        if len(name) > NAME_LENGTH_MAX or not name.isprintable():
            raise InvalidRequest(
                f"a key's name is at most {NAME_LENGTH_MAX} printable characters", field="name"
            )
        sets = None if code_sets is None else tuple(code_sets)
        if sets is not None and role not in ("issue", "redeem"):
            raise InvalidRequest(
                "only an issue or a redeem key can be limited to code sets", field="code_sets"
            )
        if sets is not None and not (0 < len(sets) <= CODE_SETS_MAX and all(map(ID_PATTERN.fullmatch, sets))):
            raise InvalidRequest(
                f"name 1 to {CODE_SETS_MAX} code sets by their ids, or leave them out", field="code_sets"
            )
        limit = check_limit(role, campaigns)
        if expires is not None and (expires.tzinfo is None or expires.year > YEAR_MAX):
            raise InvalidRequest(
                f"`expires` needs a time zone and a year up to {YEAR_MAX}, such as 2027-04-01T00:00:00Z",
                field="expires",
            )
        expires_ms = None if expires is None else to_ms(expires)
        # Before the key is stored, so that a failure here cannot lose its secret.
        states = self._states_of(sets or ())

        def store(tx: Tx) -> NewKey:
            now_ms = tx.now_ms()
            if expires_ms is not None and expires_ms <= now_ms:
                raise InvalidRequest("that expiry is in the past; give a later one, or none", field="expires")
            active = tx.number(select(func.count()).where(_works_at(now_ms)))
            if active >= ACTIVE_KEYS_MAX:
                raise LimitReached(f"there are already {ACTIVE_KEYS_MAX} keys; revoke one first")
            refuse_false_rehearsals(tx, limit)
            key_id = f"k{secrets.token_hex(5)}"
            secret = f"fd_{key_id}_{secrets.token_hex(32)}"
            row = {"id": key_id, "digest": digest(secret), "role": role, "name": name, "created_ms": now_ms}
            limits = {"code_sets": sets and " ".join(sets), "campaigns": limit and " ".join(limit)}
            tx.execute(insert(api_keys).values(**row, **limits, expires_ms=expires_ms))
            record(tx, caller, "key.create", key_id)
            warnings = _set_warnings(key_id, role, sets, states) + limit_warnings(
                tx, f"the key {key_id}", limit
            )
            ends = moment_or_none(expires_ms)
            return NewKey(
                key_id, role, name, from_ms(now_ms), None, sets, warnings, limit, ends, secret=secret
            )

        return self._storage.write(store)

    def active(self) -> dict[bytes, Key]:
        """The keys that work, by digest. They are read even from a newer schema, whose cause only they are told."""

        def read(tx: Tx) -> dict[bytes, Key]:
            now_ms = tx.now_ms()
            rows = tx.execute(select(api_keys).where(_works_at(now_ms)))
            return {row.digest: _key(row, now_ms) for row in rows}

        return self._storage.read_unchecked(read)

    def list(self) -> builtins.list[Key]:
        keys = self._storage.read(_all_keys)
        states = self._states_of(name for key in keys if not key.revoked for name in key.code_sets or ())

        def with_warnings(tx: Tx, key: Key) -> Key:
            of_sets = _set_warnings(key.id, key.role, key.code_sets, states)
            return replace(key, warnings=of_sets + limit_warnings(tx, f"the key {key.id}", key.campaigns))

        return self._storage.read(lambda tx: [key if key.revoked else with_warnings(tx, key) for key in keys])

    def revoke(self, key_id: str, *, caller: Caller = LOCAL) -> Key:
        """Revoke a key by its id, or by the key itself."""
        key_id = key_id.strip().removeprefix("fd_").partition("_")[0]

        def mark(tx: Tx) -> Key:
            change = update(api_keys).values(revoked_ms=func.coalesce(api_keys.c.revoked_ms, tx.now_ms()))
            found = change.filter_by(id=key_id).returning(api_keys)
            rows = tx.execute(found).all() if key_id.isalnum() else []
            if not rows:
                raise NotFound(
                    "no key has that id",
                    Remedy(
                        cli="`fairdraw keys list` shows them",
                        api="GET /v1/keys lists them",
                        console="the Keys page lists them",
                    ),
                )
            record(tx, caller, "key.revoke", key_id)
            return _key(rows[0], tx.now_ms())

        return self._storage.write(mark)

    def _states_of(self, set_ids: Iterable[str]) -> dict[str, _SetState | None]:
        """Read the state of each set, or None if there is no such set. One whose database is down is left out."""
        away = self._storage.read(partial(away_from_home, kind="code_set"))
        by_database: dict[str, set[str]] = {}
        for set_id in set_ids:
            by_database.setdefault(away.get(set_id, HOME), set()).add(set_id)
        states: dict[str, _SetState | None] = {}
        for name, ids in by_database.items():
            with suppress(Busy):
                states |= self._databases.named(name).read(partial(_read_states, ids))
        return states


def _works_at(now_ms: int) -> ColumnElement[bool]:
    expires_ms = api_keys.c.expires_ms
    return api_keys.c.revoked_ms.is_(None) & or_(expires_ms.is_(None), expires_ms > now_ms)


def _all_keys(tx: Tx) -> list[Key]:
    now_ms = tx.now_ms()
    rows = tx.execute(select(api_keys).order_by(api_keys.c.created_ms, api_keys.c.id))
    return [_key(row, now_ms) for row in rows]


def _read_states(set_ids: set[str], tx: Tx) -> dict[str, _SetState | None]:
    now_ms = tx.now_ms()
    states: dict[str, _SetState | None] = dict.fromkeys(set_ids)
    for set_id, source, voided_ms, expires_ms in _SETS(tx, [(set_id,) for set_id in set_ids]):
        states[set_id] = _SetState(
            voided=voided_ms is not None,
            expired=expires_ms is not None and expires_ms <= now_ms,
            partner=source == "partner",
        )
    return states


def _set_warnings(
    key_id: str, role: Role, sets: Sequence[str] | None, states: dict[str, _SetState | None]
) -> tuple[str, ...]:
    return tuple(
        f'the key {key_id} is limited to the code set "{set_id}", which {problem}'
        for set_id in dict.fromkeys(sets or ())
        if (problem := _problem(role, states.get(set_id, _SetState())))
    )


def _problem(role: Role, state: _SetState | None) -> str | None:
    if state is None:
        return "does not exist; create that set, or a key with the right id"
    if state.voided:
        return "was voided; create a key for another set"
    if state.partner and role == "redeem":
        return "holds a partner's codes, and those are never redeemed here; create a key for another set"
    if state.expired:
        return "has expired; move its expiry, or create a key for another set"
    return None


def _key(row: Any, now_ms: int) -> Key:
    return Key(
        id=row.id,
        role=row.role,
        name=row.name,
        created=from_ms(row.created_ms),
        revoked=moment_or_none(row.revoked_ms),
        code_sets=tuple(row.code_sets.split()) if row.code_sets else None,
        campaigns=stored_limit(row.campaigns),
        expires=moment_or_none(row.expires_ms),
        expired=row.expires_ms is not None and row.expires_ms <= now_ms,
    )
