"""Handles, which stand for a `user_id`, or for other text that was searched for, in the address of a page.

A handle is the key under which its row holds the text. So a log of addresses does not show who was looked up, and
the database shows it only to someone who knows their id. Erasing a player ends every link to them.
"""

import hashlib
import os
import re
from functools import partial

from sqlalchemy import insert, select

from fairdraw.errors import NotFound
from fairdraw.storage import Storage, Tx, pruning
from fairdraw.storage.personal import PersonalRows
from fairdraw.storage.tables import player_handles
from fairdraw.values.encryption import decrypt, encrypt
from fairdraw.values.fields import check_label

KEPT_MS = 30 * 86_400_000

_KEY_BYTES = 16
_HANDLE = re.compile(rf"[0-9a-f]{{{2 * _KEY_BYTES}}}")
_PURPOSE = "a link to a player"


def make_handle(storage: Storage, user_id: str) -> str:
    check_label("user_id", user_id)
    key = os.urandom(_KEY_BYTES)
    row = insert(player_handles).values(
        digest=_digest(key),
        player=_digest(user_id.encode()),
        sealed=encrypt(key, user_id.encode(), bound_to=_PURPOSE),
    )
    storage.write(lambda tx: tx.execute(row.values(made_ms=tx.now_ms())))
    return key.hex()


def user_id_of(storage: Storage, handle: str) -> str:
    """Whom a handle stands for. Raises NotFound."""
    if _HANDLE.fullmatch(handle):
        key = bytes.fromhex(handle)
        if sealed := storage.read(partial(_sealed_under, key)):
            return decrypt(key, sealed, bound_to=_PURPOSE).decode()
    raise NotFound("this link has ended: it lasts 30 days, or until its player is erased; search again")


def _sealed_under(key: bytes, tx: Tx) -> bytes | None:
    return tx.execute(select(player_handles.c.sealed).filter_by(digest=_digest(key))).scalar()


def _digest(value: bytes) -> bytes:
    return hashlib.sha256(value).digest()


def prune(tx: Tx) -> bool:
    """Forget one chunk of old handles, and say whether more may be left."""
    return pruning.prune_by_age(tx, player_handles.c.made_ms, KEPT_MS)


HANDLES = PersonalRows(
    player_handles, lambda person: [player_handles.c.player == _digest(person.user_id.encode())]
)
