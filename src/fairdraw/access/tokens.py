"""Player tokens: short-lived JWTs that the shop signs."""

import time

import jwt
from msgspec import Struct

from fairdraw.errors import Forbidden, InvalidRequest, SetupError, Unauthenticated
from fairdraw.values.fields import check_label, optional_label

ALGORITHMS = ("HS256", "HS384", "HS512")
LIFE_S_MAX = 3_600
LEEWAY_S = 30
SECRET_BYTES_MIN = 32
TOKEN_LENGTH_MAX = 4_096

_HOW_TO_SIGN = "sign it with HS256, HS384 or HS512, and the text of FAIRDRAW_TOKEN_SECRET as the key"
_KEY_BYTES = 64


class PlayerToken(Struct, frozen=True):
    user_id: str
    device_id: str | None


class Tokens:
    """Checks player tokens. Several secrets, with commas between, let a shop change over with no gap."""

    def __init__(self, secrets: str | None) -> None:
        keys = [secret.strip().encode() for secret in secrets.split(",")] if secrets else []
        if any(len(key) < SECRET_BYTES_MIN for key in keys):
            raise SetupError(
                f"FAIRDRAW_TOKEN_SECRET needs at least {SECRET_BYTES_MIN} characters; `openssl rand -hex 32` makes one"
            )
        # HMAC pads a key with zeros anyway. Unpadded, any caller's HS512 token would make PyJWT print a warning.
        self._secrets = [key.ljust(_KEY_BYTES, b"\0") for key in keys]

    def verify(self, token: str, campaign_id: str) -> PlayerToken:
        """Return the token's player, or raise with what is wrong with it."""
        if not self._secrets:
            raise Unauthenticated("player tokens are off; set FAIRDRAW_TOKEN_SECRET on the server")
        if len(token) <= TOKEN_LENGTH_MAX:
            for secret in self._secrets:
                if player := _player_of(token, secret, campaign_id):
                    return player
        raise Unauthenticated(f"this token's signature is wrong; {_HOW_TO_SIGN}")


def _player_of(token: str, secret: bytes, campaign_id: str) -> PlayerToken | None:
    """Read a token. It returns None if another secret signed it."""
    required = ["exp", "sub", "aud"]
    try:
        claims = jwt.decode(
            token, secret, ALGORITHMS, {"require": required}, audience=campaign_id, leeway=LEEWAY_S
        )
        if float(claims["exp"]) > time.time() + LIFE_S_MAX + LEEWAY_S:
            raise Unauthenticated(f"this token lives too long; set exp at most {LIFE_S_MAX} seconds ahead")
        user_id = check_label("sub", claims["sub"])
        return PlayerToken(user_id, optional_label("device_id", claims.get("device_id")))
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


def sign_token(secrets: str, user_id: str, campaign_id: str) -> str:
    """Make a token as a shop would, with the first of the secrets."""
    claims = {"sub": user_id, "aud": campaign_id, "exp": int(time.time()) + LIFE_S_MAX}
    return jwt.encode(claims, secrets.split(",")[0].strip(), "HS256")
