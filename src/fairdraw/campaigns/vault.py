"""Seals seeds with FAIRDRAW_SECRET, so that reading the database does not show rolls and moments."""

import hashlib
import os
from contextlib import suppress
from functools import lru_cache
from typing import Any

from sqlalchemy import func, select, update

from fairdraw.errors import SetupError
from fairdraw.storage import Tx
from fairdraw.storage.tables import campaigns

SEED_BYTES = 32

# A sealed seed is this mark, a salt for scrypt, a nonce, and AES-256-GCM over the seed.
_MARK = b"\x01"
_SALT = slice(1, 17)
_NONCE = slice(17, 29)


@lru_cache(maxsize=8)
def _cipher(secret: str, salt: bytes) -> Any:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM  # slow to import, and often unused

    return AESGCM(hashlib.scrypt(os.fsencode(secret), salt=salt, n=2**14, r=8, p=1, dklen=32))


class Vault:
    def __init__(self, secret: str | None, variable: str = "FAIRDRAW_SECRET") -> None:
        self._variable = variable
        self._secret = secret

    def seed_of(self, tx: Tx, campaign_number: int) -> bytes:
        return self._open(
            tx.execute(select(campaigns.c.seed).where(campaigns.c.number == campaign_number)).scalar_one()
        )

    def check(self, tx: Tx) -> bytes | None:
        """Refuse unless this secret opens what is sealed. Returns the salt in use."""
        sealed = tx.execute(
            select(campaigns.c.seed).where(func.length(campaigns.c.seed) > SEED_BYTES).limit(1)
        ).scalar()
        if sealed is None:
            return None
        self._open(sealed)
        return bytes(sealed[_SALT])

    def seal(self, tx: Tx, seed: bytes) -> bytes:
        return self._seal(seed, self.check(tx) or os.urandom(16))

    def reseal_all(self, tx: Tx, old: "Vault") -> int:
        """Bring every seed under this secret. Returns how many there are."""
        if self._secret is None:
            raise SetupError("there is nothing to seal with; set FAIRDRAW_SECRET")
        with suppress(SetupError):
            if self.check(tx):
                old = self  # an earlier run got as far as this database
        salt = os.urandom(16)
        rows = tx.execute(
            select(campaigns.c.number, campaigns.c.seed).order_by(campaigns.c.id).with_for_update()
        ).all()
        for number, stored in rows:
            tx.execute(
                update(campaigns)
                .where(campaigns.c.number == number)
                .values(seed=self._seal(old._open(stored), salt))
            )
        return len(rows)

    def _seal(self, seed: bytes, salt: bytes) -> bytes:
        if self._secret is None:
            return seed
        nonce = os.urandom(12)
        return _MARK + salt + nonce + bytes(_cipher(self._secret, salt).encrypt(nonce, seed, None))

    def _open(self, stored: bytes) -> bytes:
        if len(stored) <= SEED_BYTES:
            return stored
        if self._secret is None:
            raise SetupError(
                "the seeds in this database are sealed; set FAIRDRAW_SECRET to the secret that sealed them"
            )
        from cryptography.exceptions import InvalidTag

        try:
            return bytes(
                _cipher(self._secret, stored[_SALT]).decrypt(stored[_NONCE], stored[_NONCE.stop :], None)
            )
        except InvalidTag:
            raise SetupError(
                f"{self._variable} is not the secret that sealed this database's seeds; set it to that one"
            ) from None
