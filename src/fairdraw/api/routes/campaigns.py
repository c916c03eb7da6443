"""Routes that create, edit, show, export, copy and stop campaigns, and delete rehearsals."""

import re
from functools import partial
from typing import Annotated, Any

from litestar import Response, Router, get, post, put
from litestar.params import HeaderParameter, QueryParameter
from msgspec import Struct

from fairdraw.api.downloads import campaign_file_download, long_job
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
from fairdraw.campaigns.deletion import Deleted
from fairdraw.campaigns.service import PAGE_SIZE, Applied
from fairdraw.campaigns.views import CampaignView
from fairdraw.errors import InvalidRequest, NotFound, StaleVersion
from fairdraw.rules.file import parse_rules, parse_toml
from fairdraw.rules.model import Rules

IfMatch = Annotated[
    str | None,
    HeaderParameter(name="If-Match", description="The `ETag` that was read, a list of them, or `*`."),
]
DryRun = Annotated[bool, QueryParameter(description="Answer as usual, but store nothing.")]
_NO_VERSION = -1


class CopyBody(Struct, forbid_unknown_fields=True):
    new_id: str
    starts: str | None = None  # as in a campaign file, and in its time zone
    ends: str | None = None
    rehearsal: bool = False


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
    request: AnyRequest, idempotency_key: IdempotencyHeader = None, dry_run: DryRun = False
) -> Response[Applied]:
    return await _apply(request, await _rules_in(request), 0, dry_run)


@put(
    "/{id:str}",
    **route(
        "campaigns.change", summary="Create or edit from JSON or TOML", errors=(409, 412, 422), body=Rules
    ),
)
async def apply_campaign(
    request: AnyRequest, id: PathId, if_match: IfMatch = None, dry_run: DryRun = False
) -> Response[Applied]:
    rules = await _rules_in(request)
    if rules.id != id:
        raise InvalidRequest(
            f"the body is for the campaign {rules.id!r}; send it to /v1/campaigns/{rules.id}"
        )
    return await _apply(request, rules, await _version_to_edit(request, id, if_match), dry_run)


async def _version_to_edit(request: AnyRequest, id: str, if_match: str | None) -> int | None:
    if not if_match:
        return 0
    if if_match == "*":
        await _current_version(request, id)  # only a rehearsal can vanish meanwhile, and is then made again
        return None
    versions = _versions_in(if_match)
    if len(versions) > 1 and (current := await _current_version(request, id)) in versions:
        return current
    # The edit itself compares the version, under its lock and after it has looked for a retry.
    return max(versions, default=_NO_VERSION)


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


async def _apply(request: AnyRequest, rules: Rules, version: int | None, dry_run: bool) -> Response[Applied]:
    worker = worker_of(request)
    if dry_run:  # with no ETag, since that version does not exist
        campaigns = worker.app.campaigns
        return Response(
            await worker.call(campaigns.dry_run, rules, if_version=version, caller=caller_of(request))
        )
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


@get(
    "/{id:str}/file",
    **route(
        "campaigns.read", summary="Export a campaign's file", errors=(404,), file_types=["application/toml"]
    ),
)
async def export_campaign(worker: ThisWorker, id: PathId) -> Response[bytes]:
    return await campaign_file_download(worker, id)


@post(
    "/{id:str}/copy",
    **route("campaigns.change", summary="Copy or rehearse a campaign", errors=(404, 409, 422), body=CopyBody),
)
async def copy_campaign(
    request: AnyRequest, worker: ThisWorker, id: PathId, idempotency_key: IdempotencyHeader = None
) -> Applied:
    body = await body_of(request, CopyBody)
    return await worker.call(
        worker.app.campaigns.copy,
        id,
        body.new_id,
        starts=body.starts,
        ends=body.ends,
        rehearsal=body.rehearsal,
        caller=caller_of(request),
    )


@post("/{id:str}/delete", **route("campaigns.change", summary="Delete a rehearsal", errors=(404,)))
async def delete_rehearsal(
    request: AnyRequest, worker: ThisWorker, id: PathId, idempotency_key: IdempotencyHeader = None
) -> Deleted:
    return await long_job(partial(worker.app.campaigns.delete, id, caller=caller_of(request)))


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
        export_campaign,
        copy_campaign,
        delete_rehearsal,
    ],
)
