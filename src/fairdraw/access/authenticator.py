"""Who is calling, and whether they may."""

from collections.abc import Awaitable, Callable

from fairdraw.access.keys import ACTIVE_KEYS_MAX, Key, Role, digest
from fairdraw.access.tokens import PlayerToken, Tokens
from fairdraw.cache.snapshot import Snapshot
from fairdraw.errors import Forbidden, Remedy, Unauthenticated


class Access:
    def __init__(self, load_keys: Callable[[], Awaitable[dict[bytes, Key]]], tokens: Tokens) -> None:
        self._tokens = tokens
        self.keys = Snapshot(load_keys)
        self._digests: dict[str | None, bytes] = {}  # of headers that held a good key

    def known(self, authorization: str | None, roles: tuple[Role, ...]) -> Key | None:
        """The caller's key, if it is in fresh memory. Otherwise ask `authorize`."""
        keys = self.keys.peek()
        key = (
            keys.get(self._digests.get(authorization) or self._digest(authorization, keys)) if keys else None
        )
        return key and _permitted(key, roles)

    def _digest(self, authorization: str | None, keys: dict[bytes, Key]) -> bytes:
        found = digest(secret := _secret(authorization))
        if found in keys and authorization == f"Bearer {secret}":
            if len(self._digests) >= ACTIVE_KEYS_MAX:
                self._digests.clear()
            self._digests[authorization] = found
        return found

    async def authorize(self, authorization: str | None, roles: tuple[Role, ...]) -> Key:
        """An admin key passes for any role. A key made a moment ago works at once."""
        if key := self.known(authorization, roles):
            return key
        if is_token(authorization):
            raise Forbidden("a player token may only draw and read /me; this route needs an API key")
        wanted = digest(_secret(authorization))
        if key := (await self.keys.latest()).get(wanted):
            return _permitted(key, roles)
        raise Unauthenticated(
            "this key is unknown or revoked",
            Remedy(
                cli="`fairdraw keys create` makes one",
                api="an admin key can make one with POST /v1/keys",
                console="an admin can make one on the Keys page",
            ),
        )

    def holds_key(self, authorization: str | None) -> bool:
        """Whether the caller's key was valid when the keys were last read. This grants nothing."""
        try:
            return digest(_secret(authorization)) in (self.keys.last_known() or {})
        except Unauthenticated:
            return False

    def player(self, authorization: str | None, campaign_id: str) -> PlayerToken:
        if not is_token(authorization):
            _secret(authorization)
            raise Unauthenticated("this route needs a player token, not an API key")
        return self._tokens.verify(_secret(authorization), campaign_id)


def is_token(authorization: str | None) -> bool:
    """A JWT has three parts; a key has no dot."""
    return authorization is not None and authorization.count(".") == 2


def _secret(authorization: str | None) -> str:
    scheme, _, secret = (authorization or "").partition(" ")
    if not secret or scheme.lower() != "bearer":
        raise Unauthenticated("send a key in the header `Authorization: Bearer KEY`")
    return secret.strip()


def _permitted(key: Key, roles: tuple[Role, ...]) -> Key:
    if key.role != "admin" and key.role not in roles:
        raise Forbidden(
            f"a {key.role} key may not do this; use a key with the role {' or '.join((*roles, 'admin'))}"
        )
    return key
