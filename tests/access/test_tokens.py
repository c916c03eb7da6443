import re
import time
import warnings
from pathlib import Path

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from fairdraw.access.tokens import PlayerToken, Tokens
from fairdraw.errors import FairdrawError, SetupError

OLD, NEW = "o" * 64, "n" * 64


def signed(secret=NEW, algorithm="HS256", life_s=600, **changes):
    claims = {"sub": "alice", "aud": "spring", "exp": int(time.time()) + life_s} | changes
    return jwt.encode({name: value for name, value in claims.items() if value is not None}, secret, algorithm)


@pytest.mark.parametrize(
    ("changes", "status", "words"),
    [
        ({"life_s": -60}, 401, "expired"),
        ({"life_s": 7_200}, 401, "too long"),
        ({"secret": OLD}, 401, "signature"),
        ({"aud": "autumn"}, 403, "another campaign"),
        ({"secret": OLD, "algorithm": "HS512"}, 401, "signature .* HS256, HS384 or HS512"),
        ({"secret": None, "algorithm": "none"}, 401, "algorithm .* HS256, HS384 or HS512"),
        ({"secret": Ed25519PrivateKey.generate(), "algorithm": "EdDSA"}, 401, "HS256, HS384 or HS512"),
        *(({claim: None}, 401, claim) for claim in ("exp", "sub", "aud")),
        *(({"exp": value}, 401, "not valid") for value in ([1], "soon", float("inf"), float("nan"))),
        *(({"sub": value}, 401, "not valid") for value in (7, "", "a\nb")),
        ({"device_id": 7}, 401, "not valid"),
    ],
)
def test_wrong_token_is_refused_with_its_cause(changes, status, words):
    with pytest.raises(FairdrawError, match=words) as caught:
        Tokens(NEW).verify(signed(**changes), "spring")

    assert caught.value.status == status


@pytest.mark.parametrize("algorithm", ["HS256", "HS384", "HS512"])
@pytest.mark.parametrize("length", [32, 64, 65, 200])
def test_each_hmac_works_with_any_allowed_secret(algorithm, length):
    secret = "s" * length
    with warnings.catch_warnings(action="ignore"):  # the signer may warn of a short key, but we must not
        token = signed(secret, algorithm)

    assert Tokens(f"{OLD},{secret}").verify(token, "spring").user_id == "alice"


def test_both_secrets_work_during_a_change():
    for secret in (OLD, NEW):
        token = signed(secret, device_id="d")
        assert Tokens(f"{NEW}, {OLD}").verify(token, "spring") == PlayerToken("alice", "d")


def test_tokens_need_a_long_secret():
    with pytest.raises(SetupError, match="FAIRDRAW_TOKEN_SECRET"):
        Tokens(f"{NEW},short")
    with pytest.raises(FairdrawError, match="off"):
        Tokens(None).verify(signed(), "spring")


def test_the_manuals_python_signs_a_good_token(monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/guides/browser.md").read_text()
    monkeypatch.setenv("FAIRDRAW_TOKEN_SECRET", NEW)
    names = {}

    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], names)

    assert Tokens(NEW).verify(names["player_token"]("张伟", "spring"), "spring").user_id == "张伟"
