"""Player tokens: short-lived JWTs that the shop signs.

PyJWT is the judge, and words every refusal. It costs more than a whole draw, so a token that is plainly good
is accepted without it, and a good token is remembered.
"""

import hmac
import time
from base64 import urlsafe_b64decode
from binascii import a2b_base64, b2a_base64
from collections.abc import Callable
from functools import lru_cache
from itertools import takewhile
from typing import Literal

import jwt
import msgspec
from msgspec import Struct

from fairdraw.access.permissions import PlayerToken
from fairdraw.cache.bounded import BoundedDict
from fairdraw.errors import Forbidden, InvalidRequest, SetupError, Unauthenticated
from fairdraw.values.fields import check_label, optional_label

ALGORITHMS = ("HS256", "HS384", "HS512")
LIFE_S_MAX = 3_600
LEEWAY_S = 30
GRACE_S = 30 * 86_400  # for which an expired token may still have a code drawn as QR
SECRET_BYTES_MIN = 32
TOKEN_LENGTH_MAX = 4_096
REMEMBERED_BYTES_MAX = 8_000_000
# Stands for a `segment` claim that is no label. Only a campaign with segments refuses it, since a shop's tokens
# may have a claim of that name for ends of its own.
UNUSABLE_SEGMENT = ""

_HOW_TO_SIGN = "sign it with HS256, HS384 or HS512, and the text of FAIRDRAW_TOKEN_SECRET as the key"
_KEY_BYTES = 64
_TEST_KEY_ID = "fairdraw-rehearsal"
# What a remembered token holds beside its texts. A test compares this with the allocator's count.
_ENTRY_BYTES = 560
_TO_URL_SAFE = bytes.maketrans(b"+/", b"-_")
_FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")


class _Verified(Struct, gc=False):
    """A token's player, and where and when the token is known to be good."""

    player: PlayerToken
    campaign_id: str
    since_s: float
    until_s: int


class _PlainHeader(Struct, forbid_unknown_fields=True):
    alg: Literal["HS256", "HS384", "HS512"]
    typ: str = ""
    kid: str = ""


class _PlainClaims(Struct, forbid_unknown_fields=True, gc=False):
    sub: str
    aud: str | tuple[str]
    exp: int
    nbf: int = 0
    iat: int = 0
    iss: str = ""
    jti: str = ""
    device_id: str | None = None
    segment: str | None = None


_decode_claims = msgspec.json.Decoder(_PlainClaims).decode


class Tokens:
    """Checks player tokens. Several secrets, with commas between, let a shop change over with no gap."""

    def __init__(
        self,
        secrets: str | None,
        *,
        remembered_bytes_max: int = REMEMBERED_BYTES_MAX,
        clock_s: Callable[[], float] = time.time,
    ) -> None:
        keys = [secret.strip().encode() for secret in secrets.split(",")] if secrets else []
        if any(len(key) < SECRET_BYTES_MIN for key in keys):
            raise SetupError(
                f"FAIRDRAW_TOKEN_SECRET needs at least {SECRET_BYTES_MIN} characters; `openssl rand -hex 32` makes one"
            )
        # HMAC pads a key with zeros anyway. Unpadded, any caller's HS512 token would make PyJWT print a warning.
        self._secrets = [key.ljust(_KEY_BYTES, b"\0") for key in keys]
        usable = list(takewhile(_suits_hmac, self._secrets))
        self._signers = {
            algorithm: [hmac.new(key, digestmod=algorithm.replace("HS", "sha")) for key in usable]
            for algorithm in ALGORITHMS
        }
        self._clock_s = clock_s
        self._remembered = BoundedDict[str, _Verified](remembered_bytes_max)

    def verify(self, token: str, campaign_id: str) -> PlayerToken:
        """Return the token's player, or raise with what is wrong with it."""
        now_s = self._clock_s()
        known = self._remembered.get(token)
        if known and known.campaign_id == campaign_id and known.since_s <= now_s < known.until_s:
            return known.player
        verified = self._accept_plain(token, campaign_id, now_s) or self._judge(token, campaign_id, now_s)
        player = verified.player
        ids_chars = len(player.user_id) + len(player.device_id or "") + len(player.segment or "")
        ids_bytes = 4 * ids_chars  # at their widest
        self._remembered.keep(token, verified, _ENTRY_BYTES + len(token) + ids_bytes)
        return player

    def verify_with_grace(self, token: str, campaign_id: str) -> PlayerToken:
        """`verify`, for a request that reads and changes nothing: the token may have expired lately."""
        return self._judge(token, campaign_id, self._clock_s(), GRACE_S).player

    def _accept_plain(self, token: str, campaign_id: str, now_s: float) -> _Verified | None:
        """Accept a good token of the usual shape. For any other, good or bad, return None."""
        if len(token) > TOKEN_LENGTH_MAX:
            return None
        try:
            signed, _, signature = token.encode().rpartition(b".")
            header, _, payload = signed.partition(b".")
            for keyed in self._signers[_algorithm_in(header)]:
                signer = keyed.copy()
                signer.update(signed)
                if hmac.compare_digest(_to_base64url(signer.digest()), signature):
                    break
            else:
                return None
            document = a2b_base64(payload.translate(_FROM_URL_SAFE) + b"==")
            if _to_base64url(document) != payload:  # the decoder passes over what is not base64
                return None
            claims = _decode_claims(document)
            player = _player(claims.sub, claims.device_id, claims.segment)
        except (ValueError, msgspec.DecodeError, InvalidRequest):
            return None
        latest_s = now_s + LEEWAY_S
        if claims.nbf > latest_s or claims.iat > latest_s:
            return None
        if not now_s - LEEWAY_S < claims.exp <= latest_s + LIFE_S_MAX:
            return None
        if not campaign_id or claims.aud not in (campaign_id, (campaign_id,)):
            return None
        return _Verified(player, campaign_id, now_s, claims.exp + LEEWAY_S)

    def _judge(self, token: str, campaign_id: str, now_s: float, leeway_s: int = LEEWAY_S) -> _Verified:
        """Have PyJWT accept a token, or raise."""
        if not self._secrets:
            raise Unauthenticated("player tokens are off; set FAIRDRAW_TOKEN_SECRET on the server")
        if len(token) <= TOKEN_LENGTH_MAX:
            for secret in self._secrets:
                if verified := _decode(token, secret, campaign_id, now_s, leeway_s):
                    return verified
        raise Unauthenticated(f"this token's signature is wrong; {_HOW_TO_SIGN}")


def _player(sub: str, device_id: str | None, segment: str | None) -> PlayerToken:
    try:
        segment = optional_label("segment", segment)
    except InvalidRequest:
        segment = UNUSABLE_SEGMENT
    return PlayerToken(check_label("sub", sub), optional_label("device_id", device_id), segment)


def _suits_hmac(secret: bytes) -> bool:
    """Whether PyJWT takes this as a secret. It refuses one that looks like a public key."""
    try:
        jwt.get_algorithm_by_name("HS256").prepare_key(secret)
    except jwt.InvalidKeyError:
        return False
    return True


@lru_cache(maxsize=16)
def _algorithm_in(header: bytes) -> str:
    """Read a plain header, which is the same in all of a shop's tokens. Raises for any other."""
    document = urlsafe_b64decode(header + b"==")
    if _to_base64url(document) != header:
        raise ValueError("not base64url")
    return msgspec.json.decode(document, type=_PlainHeader).alg


def _to_base64url(data: bytes) -> bytes:
    return b2a_base64(data).translate(_TO_URL_SAFE, b"=\n")


def _decode(token: str, secret: bytes, campaign_id: str, now_s: float, leeway_s: int) -> _Verified | None:
    """Read a token with PyJWT. It returns None if another secret signed it."""
    required = ["exp", "sub", "aud"]
    try:
        claims = jwt.decode(
            token, secret, ALGORITHMS, {"require": required}, audience=campaign_id, leeway=leeway_s
        )
        if float(claims["exp"]) > now_s + LIFE_S_MAX + LEEWAY_S:
            raise Unauthenticated(f"this token lives too long; set exp at most {LIFE_S_MAX} seconds ahead")
        player = _player(claims["sub"], claims.get("device_id"), claims.get("segment"))
        return _Verified(player, campaign_id, now_s, int(claims["exp"]) + LEEWAY_S)
    except jwt.InvalidSignatureError:
        return None
    except jwt.InvalidAlgorithmError:
        raise Unauthenticated(f"this token's algorithm is not accepted; {_HOW_TO_SIGN}") from None
    except jwt.ExpiredSignatureError:
        raise Unauthenticated("this token has expired; get a new one from the shop", expired=True) from None
    except jwt.InvalidAudienceError:
        raise Forbidden("this token is for another campaign; its aud must be this campaign's id") from None
    except (jwt.PyJWTError, InvalidRequest, OverflowError, TypeError) as error:
        raise Unauthenticated(
            f"this token is not valid ({str(error)[:100]!a}); see the docs on tokens"
        ) from None


def sign_test_token(secret: str, user_id: str, campaign_id: str, segment: str | None) -> str:
    """Make a test player's token, with the secret that a rehearsal has to itself."""
    claims = {"sub": user_id, "aud": campaign_id, "exp": int(time.time()) + LIFE_S_MAX, "segment": segment}
    return jwt.encode(claims, secret, "HS256", headers={"kid": _TEST_KEY_ID})


def is_test_token(token: str) -> bool:
    """Whether a token says that it is a test player's. That proves nothing."""
    try:
        return jwt.get_unverified_header(token[:TOKEN_LENGTH_MAX]).get("kid") == _TEST_KEY_ID
    except jwt.PyJWTError:
        return False


def sign_token(secrets: str, user_id: str, campaign_id: str) -> str:
    """Make a token as a shop would, with the first of the secrets."""
    claims = {"sub": user_id, "aud": campaign_id, "exp": int(time.time()) + LIFE_S_MAX}
    return jwt.encode(claims, secrets.split(",")[0].strip(), "HS256")
