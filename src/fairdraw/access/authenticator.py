"""Finds the principal behind an `Authorization` header, which holds an API key or a player token."""

from collections.abc import Awaitable, Callable

from fairdraw.access.keys import ACTIVE_KEYS_MAX, Key, digest
from fairdraw.access.permissions import ROLES, TOKEN_KEY_ID, Permission, Principal, authorize, key_roles_with
from fairdraw.access.tokens import Tokens, is_test_token
from fairdraw.cache.snapshot import Snapshot
from fairdraw.errors import Forbidden, Remedy, Unauthenticated

_PLAYERS_ONLY = {permission for permission in ROLES["player"] if not key_roles_with(permission)}


class Authenticator:
    """Admits a server process's requests, by a copy of the keys that is never more than a second old."""

    def __init__(
        self,
        load_keys: Callable[[], Awaitable[dict[bytes, Key]]],
        tokens: Tokens,
        test_secret_of: Callable[[str], Awaitable[str | None]],
    ) -> None:
        self._load_keys = load_keys
        self._tokens = tokens
        self._test_secret_of = test_secret_of
        self.keys = Snapshot(self._load_principals)  # by the digest of their key
        self._digests: dict[str | None, bytes] = {}  # of headers that held a good key

    async def admit(self, header: str | None, permission: Permission, campaign_id: str = "") -> Principal:
        """Authenticate and authorize, or raise. A token must be for this campaign. A new key works at once."""
        if principal := self.admit_now(header, permission, campaign_id):
            return principal
        if is_test_token(_secret(header)):
            tokens = await self._tokens_for(header, campaign_id)
            return Principal(TOKEN_KEY_ID, "player", token=tokens.verify(_secret(header), campaign_id))
        wanted = digest(_secret(header))
        if principal := (await self.keys.latest()).get(wanted):
            return authorize(principal, permission)
        raise Unauthenticated(
            "this key is unknown or revoked, or has expired",
            Remedy(
                cli="`fairdraw keys create` makes one",
                api="an admin key can make one with POST /v1/keys",
                console="an admin can make one on the Keys page",
            ),
        )

    def admit_now(
        self, header: str | None, permission: Permission, campaign_id: str = ""
    ) -> Principal | None:
        """`admit` with no wait. It returns None if the key is not in fresh memory."""
        if header and header.count(".") == 2:  # a JWT has three parts; a key has no dot
            if permission not in ROLES["player"]:
                raise Forbidden(
                    "a player token may only draw, claim and read /me; this route needs an API key"
                )
            try:
                token = self._tokens.verify(_secret(header), campaign_id)
            except Unauthenticated:
                if is_test_token(_secret(header)):
                    return None  # its secret must be read first
                raise
            return Principal(TOKEN_KEY_ID, "player", token=token)
        if permission in _PLAYERS_ONLY:
            _secret(header)  # a missing header has a message of its own
            raise Unauthenticated("this route needs a player token, not an API key")
        keys = self.keys.peek()
        if not keys:
            return None
        principal = keys.get(self._digests.get(header) or self._digest(header, keys))
        return principal and authorize(principal, permission)

    async def _tokens_for(self, header: str | None, campaign_id: str) -> Tokens:
        """The checker of this token: the shop's, or for a test player, their rehearsal's."""
        if not is_test_token(_secret(header)):
            return self._tokens
        if secret := await self._test_secret_of(campaign_id):
            return Tokens(secret)
        raise Unauthenticated("this is a test player's token, and the campaign is no rehearsal")

    async def admit_with_grace(self, header: str | None, campaign_id: str) -> Principal:
        """Admit a player whose token may have expired lately. Only for a route that reads and changes nothing."""
        tokens = await self._tokens_for(header, campaign_id)
        token = tokens.verify_with_grace(_secret(header), campaign_id)
        return Principal(TOKEN_KEY_ID, "player", token=token)

    async def with_key_id(self, key_id: str) -> Principal | None:
        """The principal of a session's key, unless that was revoked."""
        principals = (await self.keys.recent()).values()
        return next((each for each in principals if each.key_id == key_id), None)

    def holds_key(self, header: str | None) -> bool:
        """Whether the caller's key was valid when the keys were last read. This grants nothing."""
        try:
            return digest(_secret(header)) in (self.keys.last_known() or {})
        except Unauthenticated:
            return False

    async def _load_principals(self) -> dict[bytes, Principal]:
        keys = await self._load_keys()
        return {
            found: Principal(key.id, key.role, key.code_sets, campaigns=key.campaigns, name=key.name)
            for found, key in keys.items()
        }

    def _digest(self, header: str | None, keys: dict[bytes, Principal]) -> bytes:
        secret = _secret(header)
        found = digest(secret)
        if found in keys and header == f"Bearer {secret}":
            if len(self._digests) >= ACTIVE_KEYS_MAX:
                self._digests.clear()
            self._digests[header] = found
        return found


def _secret(header: str | None) -> str:
    scheme, _, secret = (header or "").partition(" ")
    if not secret or scheme.lower() != "bearer":
        raise Unauthenticated("send a key in the header `Authorization: Bearer KEY`")
    return secret.strip()
