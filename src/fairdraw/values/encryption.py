"""Seals seeds and signing secrets with FAIRDRAW_SECRET, so that a copy of the database does not show them."""

import hashlib
import os
from functools import lru_cache
from typing import Any

from fairdraw.errors import SetupError

SECRET_BYTES = 32

# A sealed secret is this mark, a salt for scrypt, a nonce, and AES-256-GCM over the secret.
_MARK = b"\x01"
_SALT = slice(1, 17)
_NONCE = slice(17, 29)


@lru_cache(maxsize=64)
def _cipher(passphrase: str, salt: bytes) -> Any:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM  # slow to import, and often unused

    return AESGCM(hashlib.scrypt(os.fsencode(passphrase), salt=salt, n=2**14, r=8, p=1, dklen=32))


def seal(passphrase: str | None, secret: bytes, like: bytes | None = None) -> bytes:
    """Encrypt a secret, if there is a passphrase. It shares the salt of `like`, as a key is slow to make."""
    if passphrase is None:
        return secret
    salt = like[_SALT] if like else os.urandom(16)
    nonce = os.urandom(12)
    return _MARK + salt + nonce + bytes(_cipher(passphrase, salt).encrypt(nonce, secret, None))


def unseal(passphrase: str | None, stored: bytes, refusal: str) -> bytes:
    """Decrypt a secret, if it is sealed. A wrong passphrase raises SetupError with `refusal`."""
    if len(stored) <= SECRET_BYTES:
        return stored
    from cryptography.exceptions import InvalidTag

    try:
        return bytes(
            _cipher(passphrase or "", stored[_SALT]).decrypt(stored[_NONCE], stored[_NONCE.stop :], None)
        )
    except InvalidTag:
        raise SetupError(refusal) from None
