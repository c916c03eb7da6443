"""The routes whose requests are committed in batches. The router answers them; the framework documents them."""

import re
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from fairdraw.access.actions import Caller
from fairdraw.access.permissions import TOKEN_KEY_ID, Permission, Principal
from fairdraw.codes.issue import issue_request
from fairdraw.codes.redemption import HOLD_SECONDS_DEFAULT, code_request
from fairdraw.draws.grants import exchange_request, grant_request
from fairdraw.draws.messages import Client, DrawBody
from fairdraw.errors import Forbidden
from fairdraw.server.draw_pipeline import DirectPlayer
from fairdraw.server.worker import Worker

BODY_BYTES_MAX = 16_384
ID = "{id:str}"  # in a path: the id of the campaign or code set that is its target


class IssueBody(Struct, frozen=True, gc=False, forbid_unknown_fields=True):
    count: int
    user_id: str | None = None


class CheckBody(Struct, frozen=True, gc=False, forbid_unknown_fields=True):
    code: str
    code_set: str | None = None
    user_id: str | None = None
    client: Client | None = None


class RedeemBody(CheckBody, frozen=True):
    reference: str | None = None


class HoldBody(RedeemBody, frozen=True):
    seconds: int = HOLD_SECONDS_DEFAULT


class GrantBody(Struct, frozen=True, forbid_unknown_fields=True):
    user_id: str
    reference: str
    count: int = 1
    expires: datetime | None = None


class ExchangeBody(Struct, frozen=True, forbid_unknown_fields=True):
    code: str
    user_id: str | None = None  # required with a key; a token names its own
    client: Client | None = None


class FastRoute(NamedTuple):
    """A POST that the router answers itself."""

    path: str
    permission: Permission
    decoder: "msgspec.json.Decoder[Any]"
    # Takes the caller, the target, the body and the idempotency key. The draw has its pipeline instead.
    answer: Callable[[Worker, Any, str, Any, str | None], Awaitable[Any]] | None


async def _issue(
    worker: Worker, principal: Principal, set_id: str, body: IssueBody, idempotency_key: str | None
) -> Any:
    request = issue_request(set_id, body.count, body.user_id, principal.caller(idempotency_key))
    runtime = await worker.runtime_at(("code_set", set_id))
    return await runtime.batcher.submit(worker.app.codes.commit_issues, request, request.weight)


async def _grant(
    worker: Worker, principal: Principal, campaign_id: str, body: GrantBody, idempotency_key: str | None
) -> Any:
    request = grant_request(
        principal.caller(idempotency_key), campaign_id, body.user_id, body.reference, body.count, body.expires
    )
    runtime = await worker.runtime_at(("campaign", campaign_id))
    return await runtime.batcher.submit(worker.app.commit_grants, request)


async def _exchange(
    worker: Worker,
    who: Principal | DirectPlayer,
    campaign_id: str,
    body: ExchangeBody,
    idempotency_key: str | None,
) -> Any:
    if isinstance(who, DirectPlayer):
        if body.user_id not in (None, who.token.user_id):
            raise Forbidden("a player token exchanges only for its own player; leave user_id out")
        await worker.admit_reader(who, campaign_id)
        caller = Caller(TOKEN_KEY_ID, idempotency_key)
        user_id = who.token.user_id
        address = who.address
    else:
        caller = who.caller(idempotency_key)
        user_id = body.user_id or ""
        address = body.client.address() if body.client else None
    if address and (await worker.campaign(campaign_id)).policy.is_gateway(address):
        address = None  # a crowd shares it, so its misses are no one guesser's
    request = exchange_request(worker.app.settings, caller, campaign_id, user_id, body.code, address)
    runtime = await worker.runtime_at(("campaign", campaign_id))
    return await runtime.batcher.submit(worker.app.commit_grants, request)


def _at_till(path: str, verb: Any, kind: type[CheckBody]) -> FastRoute:
    def queue(
        worker: Worker, principal: Principal, _target: str, body: CheckBody, idempotency_key: str | None
    ) -> Awaitable[Any]:
        caller = principal.caller(idempotency_key)
        asked = msgspec.structs.asdict(body)
        client = asked.pop("client")
        request = code_request(
            worker.app.settings, caller, verb, address=client and client.address(), **asked
        )
        return worker.at_till(request)

    return FastRoute(path, "codes.redeem", msgspec.json.Decoder(kind), queue)


DRAW = FastRoute("/v1/campaigns/{id:str}/draws", "draws.create", msgspec.json.Decoder(DrawBody), None)
ISSUE = FastRoute("/v1/code-sets/{id:str}/issues", "codes.issue", msgspec.json.Decoder(IssueBody), _issue)
REDEEM = _at_till("/v1/redemptions", "redeem", RedeemBody)
CHECK = _at_till("/v1/codes/check", "check", CheckBody)
HOLD = _at_till("/v1/holds", "hold", HoldBody)
GRANT = FastRoute("/v1/campaigns/{id:str}/grants", "grants.change", msgspec.json.Decoder(GrantBody), _grant)
EXCHANGE = FastRoute(
    "/v1/campaigns/{id:str}/exchanges", "draws.create", msgspec.json.Decoder(ExchangeBody), _exchange
)

_PATTERNS = [
    (re.compile(route.path.replace(ID, "([^/]+)")), route)
    for route in (DRAW, REDEEM, CHECK, HOLD, ISSUE, GRANT, EXCHANGE)
]


def find_route(path: str) -> tuple[FastRoute, str] | None:
    """Return the fast route at a path, and its target's id, which is empty if it has none."""
    for pattern, route in _PATTERNS:
        if found := pattern.fullmatch(path):
            return route, found[1] if pattern.groups else ""
    return None
