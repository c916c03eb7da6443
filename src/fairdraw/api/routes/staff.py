"""Routes for staff. A person is named by id, which keeps emails out of a proxy's log."""

from litestar import Router, get, post, put
from msgspec import Struct

from fairdraw.access.permissions import Role
from fairdraw.access.staff import Invitation, Member
from fairdraw.api.routes.base import AnyRequest, PathId, ThisWorker, body_of, caller_of, route


class AccessBody(Struct, forbid_unknown_fields=True):
    role: Role
    campaigns: list[str] | None = None


class InvitationBody(AccessBody, kw_only=True):
    email: str


class StaffList(Struct):
    staff: list[Member]


@post(**route("staff.manage", summary="Invite a person; never replayed", errors=(409,), body=InvitationBody))
async def invite_member(request: AnyRequest, worker: ThisWorker) -> Invitation:
    body = await body_of(request, InvitationBody)
    return await worker.call(
        worker.app.staff.invite, body.email, body.role, campaigns=body.campaigns, caller=caller_of(request)
    )


@get(**route("staff.manage", summary="List the staff"))
async def list_staff(worker: ThisWorker) -> StaffList:
    return StaffList(await worker.call(worker.app.staff.list))


@put(
    "/{id:str}",
    **route("staff.manage", summary="Set a person's role and campaigns", errors=(404,), body=AccessBody),
)
async def change_member(request: AnyRequest, worker: ThisWorker, id: PathId) -> Member:
    body = await body_of(request, AccessBody)
    return await worker.call(
        worker.app.staff.change, id, body.role, campaigns=body.campaigns, caller=caller_of(request)
    )


@post(
    "/{id:str}/reset",
    **route("staff.manage", summary="Replace a password with a new link; never replayed", errors=(404, 409)),
)
async def reset_member(request: AnyRequest, worker: ThisWorker, id: PathId) -> Invitation:
    return await worker.call(worker.app.staff.reset, id, caller=caller_of(request))


@post("/{id:str}/disable", **route("staff.manage", summary="Disable a person", errors=(404,)))
async def disable_member(request: AnyRequest, worker: ThisWorker, id: PathId) -> Member:
    return await worker.call(worker.app.staff.disable, id, caller=caller_of(request))


router = Router(
    "/v1/staff",
    tags=["Staff"],
    route_handlers=[invite_member, list_staff, change_member, reset_member, disable_member],
)
