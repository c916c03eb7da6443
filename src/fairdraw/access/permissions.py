"""Who may do what: the permissions, the roles that hold them, and the hiding of codes from the rest.

Every route, page and template names a permission, never a role. So a new role is a name in `Role` and a row
in `ROLES`.

Stored wins and draws show their codes only with `codes.see`: each route that returns one calls `redact`. These
permissions give out codes by their nature, with or without it: `draws.create`, `codes.issue`, `codes.support`,
`code_sets.export` and `receivers.manage`. A card's PIN goes with its code, but `codes.redeem` never gives one: its
holder brings the number, and must not learn the rest.
"""

from collections.abc import Sequence
from typing import Any, Literal, TypeVar, cast, get_args

from msgspec import Struct
from msgspec.structs import asdict, replace

from fairdraw.access.actions import Caller
from fairdraw.access.limits import is_within
from fairdraw.errors import Forbidden, InvalidRequest
from fairdraw.values.fields import ID_PATTERN

T = TypeVar("T")

Permission = Literal[
    "actions.read",
    "audit.read",
    "blocks.change",
    "blocks.read",  # and suspects
    "campaigns.change",
    "campaigns.read",
    "claims.answer",  # for a winner: a token's own player, or the one that a key names
    "claims.read",  # winners' answers, for those who fulfil
    "code_sets.change",
    "code_sets.export",
    "code_sets.read",
    "codes.image",
    "codes.issue",  # also find the codes that the same key issued, by reference
    "codes.redeem",  # also check, hold, roll back and find by reference
    "codes.see",  # the code and PIN of a win or a draw, wherever one is listed
    "codes.support",  # look up, void or replace one code
    "codes.void_own",  # void a code that the same key issued
    "drawings.enter",  # import entrants
    "drawings.read",  # and download their proofs
    "drawings.run",  # seal and draw
    "draws.create",  # draw, or exchange a code for chances
    "draws.read",  # any one player's, in one campaign
    "draws.read_own",
    "grants.change",
    "keys.manage",
    "metrics.read",  # events and stock; the other metrics are public
    "pages.sign_in",
    "players.erase",
    "players.read",
    "receivers.manage",
    "reports.read",
    "staff.manage",
    "wins.fulfil",
    "wins.read",
    "wins.revoke",
]

# The roles that a key or a person may have. "player" is the role of a player token.
Role = Literal["admin", "draw", "issue", "redeem", "read", "marketer", "support", "fulfil"]

ROLES: dict[Role | Literal["player"], set[Permission]] = {
    "draw": {"claims.answer", "draws.create", "draws.read", "grants.change", "codes.image", "codes.see"},
    "issue": {"codes.issue", "codes.image", "codes.void_own"},
    "redeem": {"codes.redeem", "codes.image", "pages.sign_in"},
    "read": {
        "actions.read",
        "audit.read",
        "blocks.read",
        "campaigns.read",
        "code_sets.read",
        "drawings.read",
        "draws.read",
        "metrics.read",
        "pages.sign_in",
        "reports.read",
        "wins.read",
    },
    "marketer": {
        "audit.read",
        "campaigns.change",
        "campaigns.read",
        "code_sets.change",
        "code_sets.read",
        "drawings.read",
        "drawings.run",
        "pages.sign_in",
        "reports.read",
    },
    "support": {
        "blocks.change",
        "blocks.read",
        "claims.read",
        "codes.image",
        "codes.see",
        "codes.support",
        "codes.void_own",
        "draws.read",
        "pages.sign_in",
        "players.erase",
        "players.read",
        "wins.fulfil",
        "wins.read",
        "wins.revoke",
    },
    "fulfil": {"claims.read", "pages.sign_in", "wins.fulfil", "wins.read"},
    "admin": set(get_args(Permission)) - {"draws.read_own"},  # a key is no player
    "player": {"claims.answer", "draws.create", "draws.read_own", "codes.see"},
}

# These reach across campaigns, so whoever is limited to some loses them.
SPANNING: frozenset[Permission] = frozenset(
    {"actions.read", "blocks.change", "blocks.read", "metrics.read", "players.erase"}
)
LIMITABLE_ROLES: tuple[Role, ...] = ("draw", "read", "marketer", "support", "fulfil")
LIMIT_CAMPAIGNS_MAX = 100

TOKEN_KEY_ID = "token"  # what players who call for themselves have in place of a key


class PlayerToken(Struct, frozen=True, gc=False):
    user_id: str
    device_id: str | None
    segment: str | None = None


class Principal(Struct, frozen=True):
    """Who is asking: an API key, a key or a person that has signed in, or a player with a token."""

    key_id: str
    role: Role | Literal["player"]
    code_sets: tuple[str, ...] | None = None  # the only ones that it may use
    token: PlayerToken | None = None
    campaigns: tuple[str, ...] | None = None  # likewise; their code sets follow from their rules
    name: str = ""

    def may(self, permission: Permission) -> bool:
        if self.campaigns is not None and permission in SPANNING:
            return False
        return permission in ROLES.get(self.role, ())  # a newer release may have stored a role of its own

    def covers(self, campaign_id: str) -> bool:
        return is_within(self.campaigns, campaign_id)

    def caller(self, idempotency_key: str | None = None) -> Caller:
        """This principal, as the one who asks for a change."""
        return Caller(self.key_id, idempotency_key, self.code_sets, self.campaigns)


def authorize(principal: Principal, permission: Permission) -> Principal:
    """Return the principal if it has the permission, and raise Forbidden if not."""
    if principal.may(permission):
        return principal
    if permission in ROLES.get(principal.role, ()):
        raise Forbidden("this concerns every campaign, and the key is limited to some; use one with no limit")
    roles = " or ".join(key_roles_with(permission))
    article = "an" if principal.role in ("admin", "issue") else "a"
    raise Forbidden(f"{article} {principal.role} key may not do this; use a key with the role {roles}")


def check_limit(role: Role, campaigns: Sequence[str] | None) -> tuple[str, ...] | None:
    """The campaigns to which a key or a person of this role is to be limited. They need not exist yet."""
    if campaigns is None:
        return None
    if role not in LIMITABLE_ROLES:
        raise InvalidRequest(
            f"the role {role} cannot be limited to campaigns; leave them out, or choose another role",
            field="campaigns",
        )
    ids = tuple(dict.fromkeys(campaigns))
    is_list = not isinstance(campaigns, str)
    if not (is_list and 0 < len(ids) <= LIMIT_CAMPAIGNS_MAX and all(map(ID_PATTERN.fullmatch, ids))):
        raise InvalidRequest(
            f"list 1 to {LIMIT_CAMPAIGNS_MAX} campaigns by their ids, or leave them out", field="campaigns"
        )
    return ids


def key_roles_with(permission: Permission) -> list[Role]:
    return [role for role, permissions in ROLES.items() if role != "player" and permission in permissions]


def redact(principal: Principal, answer: T) -> T:
    """The answer as this principal may see it."""
    if principal.may("codes.see"):
        return answer
    return without_codes(answer)


def without_codes(answer: T) -> T:
    """Blank `code` and `pin` in a win or a draw, or in each of those that a list or a page holds."""
    blanked: Any = answer
    if isinstance(answer, list):
        blanked = [without_codes(item) for item in answer]
    elif isinstance(answer, Struct) and "code" in answer.__struct_fields__:
        blanked = replace(answer, **dict.fromkeys({"code", "pin"}.intersection(answer.__struct_fields__)))
    elif isinstance(answer, Struct):
        blanked = replace(answer, **{name: without_codes(value) for name, value in asdict(answer).items()})
    return cast(T, blanked)
