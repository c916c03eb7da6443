"""Seals webhooks' secrets with FAIRDRAW_SECRET, so that a copy of the database cannot sign events."""

import hashlib
import os
from functools import lru_cache
from typing import Any

from fairdraw.errors import SetupError

SECRET_BYTES = 32

_SALT_BYTES = 16
_HEAD_BYTES = _SALT_BYTES + 12  # then a nonce; AES-256-GCM follows


@lru_cache(maxsize=64)
def _cipher(passphrase: str, salt: bytes) -> Any:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM  # slow to import, and often unused

    return AESGCM(hashlib.scrypt(os.fsencode(passphrase), salt=salt, n=2**14, r=8, p=1, dklen=32))


def seal(passphrase: str | None, secret: bytes) -> bytes:
    if passphrase is None:
        return secret
    head = os.urandom(_HEAD_BYTES)
    return head + bytes(_cipher(passphrase, head[:_SALT_BYTES]).encrypt(head[_SALT_BYTES:], secret, None))


def unseal(passphrase: str | None, stored: bytes) -> bytes:
    if len(stored) == SECRET_BYTES:
        return stored
    from cryptography.exceptions import InvalidTag

    salt, nonce, sealed = stored[:_SALT_BYTES], stored[_SALT_BYTES:_HEAD_BYTES], stored[_HEAD_BYTES:]
    try:
        return bytes(_cipher(passphrase or "", salt).decrypt(nonce, sealed, None))
    except InvalidTag:
        raise SetupError(
            "a webhook's secret is sealed; set FAIRDRAW_SECRET to the secret that sealed it"
        ) from None
