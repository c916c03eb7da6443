"""A person's own page: who they are signed in as, their name and their password."""

from collections.abc import Mapping

from litestar import Response, get, post

from fairdraw.access import passwords
from fairdraw.access.staff import is_person
from fairdraw.api.routes.base import AnyRequest, ThisWorker, worker_of
from fairdraw.errors import InvalidRequest
from fairdraw.web.console.access_form import ROLE_SUMMARIES, faults_of
from fairdraw.web.login import mark_browser, with_hashing
from fairdraw.web.pages import redirect
from fairdraw.web.session import COOKIE, form_of, page, signed_in, signed_in_as, trimmed_form_of


@get("/console/account", **signed_in("pages.sign_in"))
async def show_account(request: AnyRequest) -> Response[bytes]:
    return await _account_page(request, {}, {})


@post("/console/account/name", **signed_in("pages.sign_in"))
async def rename(request: AnyRequest, worker: ThisWorker) -> Response[bytes]:
    form = await trimmed_form_of(request)
    try:
        await worker.call(worker.app.accounts.rename, _own_id(request), form.get("name", ""))
    except InvalidRequest as error:
        return await _account_page(request, form, faults_of(error))
    return redirect("/console/account?saved=name")


@post("/console/account/password", **signed_in("pages.sign_in"))
async def change_password(request: AnyRequest, worker: ThisWorker) -> Response[bytes]:
    form = await form_of(request)
    try:
        mark = await with_hashing(
            request,
            worker.app.accounts.change_password,
            _own_id(request),
            form.get("current", ""),
            form.get("password", ""),
            request.cookies[COOKIE],
        )
    except InvalidRequest as error:
        return await _account_page(request, {}, faults_of(error))
    response = redirect("/console/account?saved=password")
    mark_browser(request, response, mark)
    return response


def _own_id(request: AnyRequest) -> str:
    own_id = signed_in_as(request).key_id
    if not is_person(own_id):
        raise InvalidRequest("You are signed in with a key, which has no password and keeps its name.")
    return own_id


async def _account_page(
    request: AnyRequest, form: Mapping[str, str], faults: Mapping[str, str]
) -> Response[bytes]:
    worker = worker_of(request)
    principal = signed_in_as(request)
    member = None
    if is_person(principal.key_id):
        member = await worker.call(worker.app.staff.get, principal.key_id)
    return page(
        request,
        "console/account.html",
        status=400 if faults else 200,
        member=member,
        summary=ROLE_SUMMARIES[principal.role],
        saved=request.query_params.get("saved"),
        password_length=passwords.LENGTH_MIN,
        form={"name": principal.name, **form},
        faults=faults,
    )


HANDLERS = [show_account, rename, change_password]
