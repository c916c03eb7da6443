import base64
import hmac
import json
import random
import re
import time
import tracemalloc
import warnings
from pathlib import Path

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from fairdraw.access.permissions import PlayerToken
from fairdraw.access.tokens import Tokens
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


def test_a_plain_token_needs_no_pyjwt_and_any_other_needs_it_once(monkeypatch):
    decoded = []
    decode = jwt.decode
    monkeypatch.setattr(jwt, "decode", lambda token, *a, **k: decoded.append(token) or decode(token, *a, **k))
    tokens = Tokens(NEW)
    plain = signed(iat=int(time.time()), jti="1", iss="shop", aud=["spring"], device_id="d")
    unusual = signed(tier="gold")

    for token in (plain, unusual) * 3:
        assert tokens.verify(token, "spring").user_id == "alice"

    assert decoded == [unusual]


@pytest.mark.parametrize("more", [{}, {"tier": "gold"}])
def test_a_remembered_token_is_still_for_one_campaign(more):
    tokens, token = Tokens(NEW), signed(**more)
    tokens.verify(token, "spring")

    with pytest.raises(FairdrawError, match="another campaign"):
        tokens.verify(token, "autumn")


@pytest.mark.parametrize(("was_s", "words"), [(-100, "expired"), (100, "not yet valid")])
def test_a_remembered_token_is_good_only_in_its_time(was_s, words):
    ahead_s = was_s
    tokens = Tokens(NEW, clock_s=lambda: time.time() + ahead_s)
    token = signed(life_s=was_s + 10, nbf=int(time.time()) + was_s)
    tokens.verify(token, "spring")

    ahead_s = 0

    with pytest.raises(FairdrawError, match=words):
        tokens.verify(token, "spring")


@pytest.mark.parametrize("name", ["a", "🎁" + "a" * 240], ids=["short", "wide"])
def test_remembered_tokens_stay_within_their_bytes(name):
    encoded = [signed(sub=f"{name}{n}", device_id=f"{name}{n}").encode() for n in range(400)]
    tokens = Tokens(NEW, remembered_bytes_max=200_000)
    tracemalloc.start()
    try:
        for token in encoded:
            tokens.verify(token.decode(), b"spring".decode())
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert 100_000 < peak < 200_000


def test_a_secret_that_is_a_public_key_verifies_nothing():
    secret = "ssh-ed25519 " + "A" * 68
    body = signed().rpartition(".")[0]
    signature = base64.urlsafe_b64encode(hmac.digest(secret.encode(), body.encode(), "sha256"))

    with pytest.raises(FairdrawError, match="asymmetric"):
        Tokens(secret).verify(f"{body}.{signature.decode().rstrip('=')}", "spring")


def odd_token(rng, now):
    """A token that is rightly signed more often than not, and odd in a few ways."""

    def sometimes(usual, *odd):
        return rng.choice(odd) if rng.random() < 0.07 else usual

    def segment(data):
        text = base64.urlsafe_b64encode(data).decode()
        bare = text.rstrip("=")
        spare_bits = bare[:-1] + chr(ord(bare[-1]) + 1)
        other_alphabet = bare.replace("-", "+").replace("_", "/")
        return sometimes(
            bare, text, spare_bits, other_alphabet, f"{bare}!", f" {bare}", f"{bare}.", f"é{bare}"
        )

    def document(members):
        pairs = [(name, value) for name, value in members if value is not ...]
        text = ",".join(
            f'"{name}":{json.dumps(value, ensure_ascii=rng.random() < 0.5)}' for name, value in pairs
        )
        data = f"{{{text}}}".encode(errors="surrogatepass")
        spoilt = [data + b"x", b"[%b]" % data, data.replace(b"l", b"\xff"), data.replace(b"l", b"\t")]
        return sometimes(data, *spoilt, b"\xef\xbb\xbf" + data, data.replace(b"b", b"\\u0062"))

    junk = (..., None, True, 7, 1.5, "", "7", [], {}, float("nan"), 10**30)
    times = (now - 60, now - 10, now + 10, now + 60, now + 0.5, now + 3_620, now + 3_700, str(now), -1)
    bits = rng.choice(["256", "384", "512"])
    header = [
        ("alg", sometimes(f"HS{bits}", "HS256", "none", "hs256", "RS256", *junk)),
        ("typ", sometimes("JWT", *junk)),
        ("kid", sometimes(..., "k", *junk)),
        sometimes(("", ...), ("crit", ["x"]), ("b64", False), ("alg", "none")),
    ]
    claims = [
        ("sub", sometimes(rng.choice(["alice", "张伟???>>>"]), "a\n", "\ud800", "a" * 257, *junk)),
        ("aud", sometimes("spring", "autumn", ["spring"], ["autumn"], ["x", "spring"], ["spring", 7], *junk)),
        ("exp", sometimes(now + 600, *times, *junk)),
        *((name, sometimes(..., *times, *junk)) for name in ("nbf", "iat")),
        *((name, sometimes(..., "x", "\x00", *junk)) for name in ("jti", "iss", "device_id")),
        sometimes(("", ...), ("sub", "bob"), ("exp", 1), ("aud", "autumn"), ("more", "a" * 4_000)),
    ]
    body = f"{segment(document(header))}.{segment(document(claims))}"
    signature = hmac.digest(sometimes(NEW, OLD, "x" * 64).encode(), body.encode(), f"sha{bits}")
    return f"{body}.{segment(sometimes(signature, signature[:16], signature[::-1]))}"


def test_the_short_ways_agree_with_pyjwt_on_odd_tokens():
    class OnlyPyJwt(Tokens):
        def _accept_plain(self, *_):
            return None

    def outcome(tokens, token):
        try:
            return tokens.verify(token, "spring")
        except FairdrawError as error:
            return error.status, str(error)

    rng, secrets = random.Random(1), f"{NEW},{OLD}"
    quick, judge = Tokens(secrets), OnlyPyJwt(secrets)
    accepted = 0
    for _ in range(2_000):
        token = odd_token(rng, int(time.time()))
        expected = outcome(judge, token)
        assert outcome(quick, token) == expected, token
        if isinstance(expected, PlayerToken):
            accepted += 1
            assert outcome(quick, token) == expected, token

    assert 500 < accepted < 1_500
