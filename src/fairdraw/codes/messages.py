"""What is asked and answered at a till."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from fairdraw.access.actions import Caller
from fairdraw.codes.guesses import Allowance, allowances
from fairdraw.codes.rows import CodeState, parse_use_id
from fairdraw.codes.typed import spellings
from fairdraw.errors import InvalidRequest, NotFound
from fairdraw.settings import Settings
from fairdraw.storage.idempotency import IdempotencyKey
from fairdraw.storage.tables import POSITION_BITS
from fairdraw.values.addresses import Address
from fairdraw.values.fields import ID_PATTERN, optional_label

HOLD_SECONDS_DEFAULT = 900
HOLD_SECONDS_MAX = 7 * 86_400


class CodeRequest(Struct, frozen=True, gc=False):
    """A request that names a code. Checked before it queues."""

    verb: Literal["check", "redeem", "hold"]
    spellings: tuple[str, ...]
    code_set: str | None
    reference: str | None
    user_id: str | None
    seconds: int
    caller: Caller
    ticket: IdempotencyKey | None
    allowances: tuple[Allowance, ...]
    here_only: bool = False  # a code of another database is then unknown


class UseRequest(Struct, frozen=True, gc=False):
    """A request that names a hold or a redemption."""

    verb: Literal["confirm", "release", "rollback"]
    use_id: str
    code: int
    n: int
    caller: Caller
    ticket: IdempotencyKey | None

    @property
    def set_number(self) -> int:
        return self.code >> POSITION_BITS


def code_request(
    settings: Settings,
    caller: Caller,
    verb: Literal["check", "redeem", "hold"],
    code: str,
    code_set: str | None = None,
    user_id: str | None = None,
    reference: str | None = None,
    seconds: int = HOLD_SECONDS_DEFAULT,
    address: Address | None = None,
) -> CodeRequest:
    wanted = spellings(code)
    optional_label("reference", reference)
    optional_label("user_id", user_id)
    if code_set is not None and not ID_PATTERN.fullmatch(code_set):
        raise InvalidRequest("code_set must be the id of a code set")
    if not 1 <= seconds <= HOLD_SECONDS_MAX:
        raise InvalidRequest(f"seconds must be from 1 to {HOLD_SECONDS_MAX}")
    ticket = (
        None
        if verb == "check"
        else caller.scoped_key(verb, "", (wanted[:1], code_set, reference, user_id, seconds))
    )
    allowed = allowances(settings, caller, user_id, address)
    return CodeRequest(verb, wanted, code_set, reference, user_id, seconds, caller, ticket, allowed)


def use_request(caller: Caller, verb: Literal["confirm", "release", "rollback"], use_id: str) -> UseRequest:
    if (place := parse_use_id(use_id)) is None:
        raise unknown_use()
    return UseRequest(verb, use_id, *place, caller, caller.scoped_key(verb, use_id))


def unknown_use() -> NotFound:
    return NotFound("there is no hold or redemption of that id; use the `id` from its answer")


class CodePrize(Struct, frozen=True):
    id: str
    name: str
    campaign: str


class CodeStatus(Struct, frozen=True):
    code: str
    code_set: str
    state: CodeState
    redeemable: bool
    reason: str | None  # with which a redemption would be refused now
    prize: CodePrize | None
    uses_left: int
    valid_from: datetime | None
    expires: datetime | None
    held_until: datetime | None
    redeemed_at: datetime | None
    reference: str | None  # of the latest redemption


class Redemption(Struct, frozen=True, gc=False):
    """A hold or a redemption. A confirmed hold keeps its id."""

    id: str
    code: str
    code_set: str
    status: Literal["held", "released", "redeemed", "rolled_back"]
    uses_left: int
    prize: CodePrize | None
    reference: str | None
    held_until: datetime | None
    redeemed_at: datetime | None
