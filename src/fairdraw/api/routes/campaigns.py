"""Routes that create, edit, show and stop campaigns."""

import re
from typing import Annotated, Any

from litestar import Response, Router, get, post, put
from litestar.params import HeaderParameter
from msgspec import Struct

from fairdraw.api.routes.base import (
    After,
    AnyRequest,
    IdempotencyHeader,
    PathId,
    ThisWorker,
    body_of,
    caller_of,
    route,
    with_version,
    worker_of,
)
from fairdraw.campaigns.service import PAGE_SIZE, Applied
from fairdraw.campaigns.views import CampaignView
from fairdraw.errors import InvalidRequest, NotFound, StaleVersion
from fairdraw.rules.file import parse_rules, parse_toml
from fairdraw.rules.model import Rules

IfMatch = Annotated[
    str | None,
    HeaderParameter(name="If-Match", description="The `ETag` that was read, a list of them, or `*`."),
]
_NO_VERSION = -1


class CampaignPage(Struct):
    campaigns: list[CampaignView]
    next: str | None


@get(**route("campaigns.read", summary="List campaigns"))
async def list_campaigns(request: AnyRequest, worker: ThisWorker, after: After = "") -> CampaignPage:
    page = await worker.call(worker.app.campaigns.list, after, caller=caller_of(request))
    return CampaignPage(page, page[-1].id if len(page) == PAGE_SIZE else None)


@get("/{id:str}", **route("campaigns.read", summary="Show a campaign", errors=(404,)))
async def show_campaign(worker: ThisWorker, id: PathId) -> Response[CampaignView]:
    view = await worker.call(worker.app.campaigns.get, id)
    return with_version(view, view.version)


@post(
    **route(
        "campaigns.change", summary="Create a campaign from JSON or TOML", errors=(409, 412, 422), body=Rules
    )
)
async def create_campaign(
    request: AnyRequest, idempotency_key: IdempotencyHeader = None
) -> Response[Applied]:
    return await _apply(request, await _rules_in(request), 0)


@put(
    "/{id:str}",
    **route(
        "campaigns.change", summary="Create or edit from JSON or TOML", errors=(409, 412, 422), body=Rules
    ),
)
async def apply_campaign(request: AnyRequest, id: PathId, if_match: IfMatch = None) -> Response[Applied]:
    rules = await _rules_in(request)
    if rules.id != id:
        raise InvalidRequest(
            f"the body is for the campaign {rules.id!r}; send it to /v1/campaigns/{rules.id}"
        )
    if not if_match:
        return await _apply(request, rules, 0)
    if if_match == "*":
        await _current_version(request, id)  # campaigns are never deleted, so this cannot race
        return await _apply(request, rules, None)
    versions = _versions_in(if_match)
    if len(versions) > 1 and (current := await _current_version(request, id)) in versions:
        return await _apply(request, rules, current)
    # The edit itself compares the version, under its lock and after it has looked for a retry.
    return await _apply(request, rules, max(versions, default=_NO_VERSION))


def _versions_in(if_match: str) -> set[int]:
    """Read the versions that a list of tags names. Others' tags may hold commas, and are passed over."""
    members = re.findall(r'(?:"[^"]*"|[^\s,"])+', if_match)
    # A proxy that compresses an answer marks its tag as weak, but the tag still names one exact version.
    tags = [re.fullmatch(r'(?:W/)?"?([0-9]{1,9})"?', member) for member in members]
    return {int(tag[1]) for tag in tags if tag}


async def _current_version(request: AnyRequest, id: str) -> int:
    worker = worker_of(request)
    try:
        return (await worker.call(worker.app.campaigns.get, id)).version
    except NotFound:
        raise StaleVersion(f"there is no campaign {id!r} to edit; create it without If-Match") from None


async def _rules_in(request: AnyRequest) -> Rules:
    body = await request.body()
    if body.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
        return await worker_of(request).call(parse_rules, await body_of(request, dict[str, Any]))
    return await worker_of(request).call(parse_toml, body)


async def _apply(request: AnyRequest, rules: Rules, version: int | None) -> Response[Applied]:
    worker = worker_of(request)
    applied = await worker.call(
        worker.app.campaigns.apply, rules, if_version=version, caller=caller_of(request)
    )
    return with_version(applied, applied.campaign.version)


@post("/{id:str}/pause", **route("campaigns.change", summary="Pause a campaign", errors=(404, 409)))
async def pause_campaign(
    request: AnyRequest, worker: ThisWorker, id: PathId, idempotency_key: IdempotencyHeader = None
) -> CampaignView:
    return await worker.call(worker.app.campaigns.pause, id, caller=caller_of(request))


@post("/{id:str}/resume", **route("campaigns.change", summary="Resume a campaign", errors=(404, 409)))
async def resume_campaign(
    request: AnyRequest, worker: ThisWorker, id: PathId, idempotency_key: IdempotencyHeader = None
) -> CampaignView:
    return await worker.call(worker.app.campaigns.resume, id, caller=caller_of(request))


@post("/{id:str}/close", **route("campaigns.change", summary="Close a campaign for good", errors=(404,)))
async def close_campaign(
    request: AnyRequest, worker: ThisWorker, id: PathId, idempotency_key: IdempotencyHeader = None
) -> CampaignView:
    return await worker.call(worker.app.campaigns.close, id, caller=caller_of(request))


router = Router(
    "/v1/campaigns",
    tags=["Campaigns"],
    route_handlers=[
        list_campaigns,
        show_campaign,
        create_campaign,
        apply_campaign,
        pause_campaign,
        resume_campaign,
        close_campaign,
    ],
)
