"""What a password must be like, and its Argon2id hash."""

import base64
import os
import unicodedata

from fairdraw.errors import InvalidRequest

LENGTH_MIN = 12
LENGTH_MAX = 256
_DIFFERENT_CHARACTERS_MIN = 5

# OWASP's minimum. A hash names its own costs, so stored ones still verify if these are raised.
_MEMORY_KIB = 19 * 1024
_PASSES = 2
_SALT_BYTES = 16
_HASH_BYTES = 32


def check_password(password: str, email: str) -> None:
    """Raise InvalidRequest unless this will do as a new password."""
    text = _normal(password)
    if not LENGTH_MIN <= len(text) <= LENGTH_MAX:
        fault = f"a password has {LENGTH_MIN} to {LENGTH_MAX} characters, and this one has {len(text):,}"
    elif len(set(text)) < _DIFFERENT_CHARACTERS_MIN or text.strip().lower() == email:
        fault = "that password is too easy to guess"
    else:
        return
    raise InvalidRequest(f"{fault}; a few unrelated words make a good one", field="password")


def hash_password(password: str) -> str:
    from cryptography.hazmat.primitives.kdf.argon2 import Argon2id  # slow to import, and often unused

    argon2 = Argon2id(
        salt=os.urandom(_SALT_BYTES), length=_HASH_BYTES, iterations=_PASSES, lanes=1, memory_cost=_MEMORY_KIB
    )
    return argon2.derive_phc_encoded(_normal(password).encode())


def is_password(password: str, password_hash: str) -> bool:
    from cryptography.exceptions import InvalidKey
    from cryptography.hazmat.primitives.kdf.argon2 import Argon2id

    try:
        Argon2id.verify_phc_encoded(_normal(password).encode(), password_hash)
    except InvalidKey:
        return False
    return True


def decoy_hash() -> str:
    """A hash that no password has, and that takes as long to check as a real one."""
    salt = _random_base64(_SALT_BYTES)
    return f"$argon2id$v=19$m={_MEMORY_KIB},t={_PASSES},p=1${salt}${_random_base64(_HASH_BYTES)}"


def _random_base64(length: int) -> str:
    return base64.b64encode(os.urandom(length)).decode().rstrip("=")


def _normal(password: str) -> str:
    """Keyboards differ in how they compose an accent, and in whether letters are full-width."""
    return unicodedata.normalize("NFKC", password)
