"""The staff, and one member's page, for admins."""

from collections.abc import Mapping

from litestar import Response, get, post

from fairdraw.access.staff import STAFF_ROLES, Invitation, Member
from fairdraw.api.routes.base import AnyRequest, PathId, ThisWorker, worker_of
from fairdraw.errors import InvalidRequest
from fairdraw.web.console.access_form import ROLE_SUMMARIES, faults_of, ids_in, role_in, unknown_campaigns
from fairdraw.web.login import is_https
from fairdraw.web.pages import redirect
from fairdraw.web.session import page, session_caller, signed_in, trimmed_form_of

_ROLES = {role: summary for role, summary in ROLE_SUMMARIES.items() if role in STAFF_ROLES}


@get("/console/staff", **signed_in("staff.manage"))
async def list_staff(request: AnyRequest) -> Response[bytes]:
    return await _staff_page(request, {"role": "read"}, {})


@post("/console/staff", **signed_in("staff.manage"))
async def invite(request: AnyRequest, worker: ThisWorker) -> Response[bytes]:
    form = await trimmed_form_of(request)
    try:
        invitation = await worker.call(
            worker.app.staff.invite,
            form.get("email", ""),
            role_in(form),
            campaigns=ids_in(form, "campaigns"),
            only_new=True,
            caller=session_caller(request),
        )
    except InvalidRequest as error:
        return await _staff_page(request, form, faults_of(error))
    return await _member_page(request, invitation)


@get("/console/staff/{id:str}", **signed_in("staff.manage"))
async def show_member(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    return await _member_page(request, await worker.call(worker.app.staff.get, id))


@post("/console/staff/{id:str}", **signed_in("staff.manage"))
async def change_member(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    form = await trimmed_form_of(request)
    staff = worker.app.staff
    try:
        member = await worker.call(
            staff.change,
            id,
            role_in(form),
            campaigns=ids_in(form, "campaigns"),
            caller=session_caller(request),
        )
    except InvalidRequest as error:
        return await _member_page(request, await worker.call(staff.get, id), form, faults_of(error))
    return redirect(f"/console/staff#{member.id}")


@post("/console/staff/{id:str}/reset", **signed_in("staff.manage"))
async def reset_member(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    # A reset also enables, which would undo what another admin did since this page was opened.
    if "enable" not in await trimmed_form_of(request):
        member = await worker.call(worker.app.staff.get, id)
        if member.state == "disabled":
            raise InvalidRequest(
                "This person has been disabled, so no link was made. You can enable them on their page."
            )
    invitation = await worker.call(worker.app.staff.reset, id, caller=session_caller(request))
    return await _member_page(request, invitation)


@post("/console/staff/{id:str}/disable", **signed_in("staff.manage"))
async def disable_member(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    member = await worker.call(worker.app.staff.disable, id, caller=session_caller(request))
    return redirect(f"/console/staff#{member.id}")


async def _staff_page(
    request: AnyRequest, form: Mapping[str, str], faults: Mapping[str, str]
) -> Response[bytes]:
    worker = worker_of(request)
    members = await worker.call(worker.app.staff.list)
    members.sort(key=lambda member: member.state == "disabled")
    return page(
        request,
        "console/staff.html",
        status=400 if faults else 200,
        members=members,
        unknown=await unknown_campaigns(request, (member.campaigns for member in members)),
        roles=_ROLES,
        form=form,
        faults=faults,
    )


async def _member_page(
    request: AnyRequest,
    member: Member,
    form: Mapping[str, str] | None = None,
    faults: Mapping[str, str] | None = None,
) -> Response[bytes]:
    return page(
        request,
        "console/member.html",
        status=400 if faults else 200,
        member=member,
        link=_origin_of(request) + member.link if isinstance(member, Invitation) else None,
        unknown=await unknown_campaigns(request, [member.campaigns]),
        roles=_ROLES,
        form=form or {"role": member.role, "campaigns": ", ".join(member.campaigns or ())},
        faults=faults or {},
    )


def _origin_of(request: AnyRequest) -> str:
    """The server's address as the admin's browser has it, which a proxy may leave out of `Host`."""
    origin = request.headers.get("origin", "")
    if origin.startswith(("http://", "https://")):
        return origin
    return f"{'https' if is_https(request) else 'http'}://{request.headers.get('host', '')}"


HANDLERS = [list_staff, invite, show_member, change_member, reset_member, disable_member]
