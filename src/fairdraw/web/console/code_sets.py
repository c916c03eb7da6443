"""Code sets: creating, changing, filling and downloading them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from secrets import token_hex
from typing import Annotated, Any, Literal, NamedTuple, get_args

from litestar import Response, get, post
from litestar.params import QueryParameter
from msgspec.structs import replace

from fairdraw.access.actions import Caller
from fairdraw.api.downloads import SHEET_TYPES, download, long_job
from fairdraw.api.routes.base import After, AnyRequest, PathId, ThisWorker, worker_of
from fairdraw.app import Fairdraw
from fairdraw.campaigns.code_sets import rules_that_mention
from fairdraw.codes.browsing import shortage_of, words_of
from fairdraw.codes.descriptions import PRIZE_NAMES_STAY, shape_of, terms_of
from fairdraw.codes.export import STATES
from fairdraw.codes.inventory import CodeSetView, about_ready
from fairdraw.codes.issue import issue_request
from fairdraw.codes.service import PAGE_SIZE
from fairdraw.codes.sets import DATES, latest_redating
from fairdraw.errors import (
    Expired,
    Fault,
    InvalidDocument,
    InvalidRequest,
    KeyReused,
    NotFound,
    UnreadableCampaign,
    Voided,
)
from fairdraw.files.sheets import SheetFormat
from fairdraw.storage.batches import commit_alone
from fairdraw.web.console.code_set_form import (
    Form,
    count_from,
    issue_from,
    metadata_from,
    new_set_from,
    offer_fields,
    worth_from,
)
from fairdraw.web.console.codes import page_of, redirect_to_code
from fairdraw.web.console.editor.changes import set_change_in_words
from fairdraw.web.console.own_words import in_own_words
from fairdraw.web.console.upload import UPLOAD_BYTES_MAX
from fairdraw.web.pages import redirect
from fairdraw.web.session import form_of, page, session_caller, signed_in, signed_in_as, trimmed_form_of

GENERATE_MAX = 500_000

_FORM_USED = "This form has issued a code already. Go back, and fill it in again."

SetForm = Literal["dates", "worth", "metadata", "issue", "add", "generate"]


class _Refused(NamedTuple):
    """One of the forms on a set's page, as it was sent."""

    name: SetForm
    form: Form
    faults: Sequence[Fault]


@get("/console/code-sets", **signed_in("code_sets.read"))
async def list_sets(request: AnyRequest, after: After = "") -> Response[bytes]:
    return await _sets_page(request, after, {}, {})


@post("/console/code-sets", **signed_in("code_sets.change"))
async def create_set(request: AnyRequest, worker: ThisWorker) -> Response[bytes]:
    form = await trimmed_form_of(request)
    caller = session_caller(request)
    try:
        view = await worker.call(
            worker.app.code_sets.declare, new_set_from(form), only_new=True, caller=caller
        )
    except InvalidDocument as error:
        return await _sets_page(request, "", form, dict(in_own_words(error.faults)))
    return redirect(f"/console/code-sets/{view.id}")


async def _sets_page(
    request: AnyRequest, after: str, form: dict[str, str], faults: dict[str, str]
) -> Response[bytes]:
    worker = worker_of(request)
    sets = await worker.call(worker.app.code_sets.list, after, caller=session_caller(request))
    later = sets[-1].id if len(sets) == PAGE_SIZE else None
    return page(
        request,
        "console/code_sets.html",
        status=400 if faults else 200,
        sets=sets,
        later=later,
        form=form,
        faults=faults,
    )


@get("/console/code-sets/{id:str}", **signed_in("code_sets.read"))
async def show_set(
    request: AnyRequest,
    worker: ThisWorker,
    id: PathId,
    stored: Annotated[int | None, QueryParameter()] = None,
    redated: Annotated[bool, QueryParameter()] = False,
    activated: Annotated[int | None, QueryParameter()] = None,
    changed: Annotated[Literal["worth", "metadata", "nothing"] | None, QueryParameter()] = None,
) -> Response[bytes]:
    view = await worker.call(worker.app.code_sets.get, id)
    if redated:
        recent = await worker.call(worker.app.actions)
        view = replace(view, changes=latest_redating(view.id, recent.actions))
    return await _set_page(request, view, stored=stored, activated=activated, changed=changed)


@post("/console/code-sets/{id:str}", **signed_in("code_sets.change"))
async def change_dates(request: AnyRequest, id: PathId) -> Response[bytes]:
    return await _change(request, id, "dates", lambda form: {name: form.get(name) or None for name in DATES})


# The worth and the metadata have a form each, so that a change of one never puts back an older value of the other.
@post("/console/code-sets/{id:str}/worth", **signed_in("code_sets.change"))
async def change_worth(request: AnyRequest, id: PathId) -> Response[bytes]:
    return await _change(request, id, "worth", lambda form: {"worth": worth_from(form)})


@post("/console/code-sets/{id:str}/metadata", **signed_in("code_sets.change"))
async def change_metadata(request: AnyRequest, id: PathId) -> Response[bytes]:
    return await _change(request, id, "metadata", lambda form: {"metadata": metadata_from(form)})


async def _change(
    request: AnyRequest, set_id: str, part: SetForm, read: Callable[[Form], dict[str, Any]]
) -> Response[bytes]:
    worker = worker_of(request)
    form = await trimmed_form_of(request)
    sets = worker.app.code_sets
    view = await worker.call(sets.get, set_id)  # so that this creates none
    try:
        after = await worker.call(sets.declare, {"id": set_id} | read(form), caller=session_caller(request))
    except InvalidDocument as error:
        return await _set_page(request, view, _Refused(part, form, error.faults))
    home = f"/console/code-sets/{view.id}"
    if not after.changes:
        return redirect(f"{home}?changed=nothing")
    return redirect(f"{home}?redated=1" if part == "dates" else f"{home}?changed={part}")


@post("/console/code-sets/{id:str}/issue", **signed_in("codes.issue"))
async def issue(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    form = await trimmed_form_of(request)
    view = await worker.call(worker.app.code_sets.get, id)
    try:
        user_id, reference, metadata = issue_from(form, view)
    except InvalidDocument as error:
        return await _set_page(request, view, _Refused("issue", form, error.faults))
    asked = issue_request(id, 1, user_id, _sender_of(request, form), reference, metadata)
    storage = await worker.call(worker.app.databases.of_set, id)
    try:
        issued = await worker.call(commit_alone, storage, worker.app.codes.commit_issues, asked)
    except KeyReused:
        raise KeyReused(_FORM_USED) from None
    return await redirect_to_code(request, issued.codes[0], "issued")


@post("/console/code-sets/{id:str}/add", **signed_in("code_sets.change"))
async def add_word(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    form = await trimmed_form_of(request)
    view = await worker.call(worker.app.code_sets.get, id)
    add = partial(worker.app.codes.add, id, form.get("code", ""), caller=_sender_of(request, form))
    try:
        user_id, _, _ = issue_from(form, view)
        added = await worker.call(add, user_id=user_id, reuse="reuse" in form)
    except InvalidDocument as error:
        return await _set_page(request, view, _Refused("add", form, error.faults))
    except KeyReused:
        raise KeyReused(_FORM_USED) from None
    if not signed_in_as(request).may("codes.support"):
        return redirect(f"/console/code-sets/{view.id}?stored=1")
    return await redirect_to_code(request, added.code, "added")


def _sender_of(request: AnyRequest, form: Form) -> Caller:
    """The caller, with the idempotency key of the form's page, so that a form that is sent twice acts once."""
    return signed_in_as(request).caller(form.get("idempotency_key"))


def _campaigns_zone(app: Fairdraw, set_id: str) -> str:
    """The zone to offer for a set's first dates: that of a campaign that uses it, or else none."""
    mentions = app.databases.of_set(set_id).read(lambda tx: list(rules_that_mention(tx, [set_id], ())))
    for campaign_id, is_current, used in mentions:
        if is_current and set_id in used:
            with suppress(NotFound, UnreadableCampaign):
                return app.campaigns.get(campaign_id).rules.timezone
    return ""


async def _set_page(
    request: AnyRequest, view: CodeSetView, refused: _Refused | None = None, **done: object
) -> Response[bytes]:
    worker = worker_of(request)
    activation = None
    no_activation = None
    try:
        activation = await worker.call(worker.app.code_sets.preview_activation, view.id)
    except (InvalidRequest, Expired, Voided) as refusal:
        no_activation = refusal.worded_for("console")
    words = None
    if signed_in_as(request).may("codes.support"):
        words = await worker.call(words_of, worker.app.databases, view.id)
    present = offer_fields(view)
    forms: dict[SetForm, Form] = {name: {} for name in get_args(SetForm)}
    forms |= {"worth": present, "metadata": present}
    if view.timezone == "UTC" and not (view.valid_from or view.expires or view.valid_days):
        forms["dates"] = {"timezone": await worker.call(_campaigns_zone, worker.app, view.id)}
    faults: dict[SetForm, dict[str, str]] = {name: {} for name in forms}
    if refused:
        forms[refused.name] = refused.form
        faults[refused.name] = dict(in_own_words(refused.faults))
    return page(
        request,
        "console/code_set.html",
        status=400 if refused else 200,
        set=view,
        shape=shape_of(view),
        terms=terms_of(view),
        metadata=present["metadata"],
        shortage=await worker.call(shortage_of, worker.app.databases, view.id),
        words=words,
        page_of=partial(page_of, request),
        forms=forms,
        faults=faults,
        done=done,
        in_words=set_change_in_words,
        prize_names_stay=PRIZE_NAMES_STAY,
        idempotency_key=token_hex(16),
        about_ready=about_ready(view),
        activation=activation,
        no_activation=no_activation,
        generate_max=GENERATE_MAX,
        upload_max=UPLOAD_BYTES_MAX,
    )


@post("/console/code-sets/{id:str}/generate", **signed_in("code_sets.change"))
async def generate(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    form = await trimmed_form_of(request)
    sets = worker.app.code_sets
    try:
        count = count_from(form, GENERATE_MAX)
    except InvalidDocument as error:
        return await _set_page(
            request, await worker.call(sets.get, id), _Refused("generate", form, error.faults)
        )
    caller = session_caller(request)
    stored = await long_job(lambda: sum(sets.generate_in_chunks(id, count, caller=caller)))
    return redirect(f"/console/code-sets/{id}?stored={stored}")


@post("/console/code-sets/{id:str}/activate", **signed_in("code_sets.change"))
async def activate(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    """Make ready codes live. The form has `sell_out` only if its page warned of a prize."""
    sell_out = "sell_out" in await form_of(request)
    caller = session_caller(request)
    done = await long_job(partial(worker.app.code_sets.activate, id, sell_out=sell_out, caller=caller))
    return redirect(f"/console/code-sets/{done.code_set.id}?activated={done.activated}")


@get("/console/code-sets/{id:str}/download", **signed_in("code_sets.export"))
async def download_codes(
    request: AnyRequest,
    worker: ThisWorker,
    id: PathId,
    format: Annotated[SheetFormat, QueryParameter()] = "csv",
    bom: Annotated[bool, QueryParameter()] = False,
    ready: Annotated[bool, QueryParameter()] = False,
) -> Response[bytes]:
    view = await worker.call(worker.app.code_sets.get, id)
    total = sum(view.counts.values())
    if not total:
        raise InvalidRequest("This set has no codes yet, so there is nothing to download.")
    if total == view.counts["ready"] and not ready:
        raise InvalidRequest("All of this set's codes are ready. Go back, and tick “Include ready codes”.")
    states = STATES if ready else None
    export = partial(worker.app.code_sets.export, id, states=states, bom=bom, caller=session_caller(request))
    return await download(f"{view.id}.{format}", SHEET_TYPES[format], export)


@post("/console/code-sets/{id:str}/void", **signed_in("code_sets.change"))
async def void_set(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    view = await worker.call(worker.app.code_sets.void, id, caller=session_caller(request))
    return redirect(f"/console/code-sets/{view.id}")


HANDLERS = [
    list_sets,
    create_set,
    show_set,
    change_dates,
    change_worth,
    change_metadata,
    issue,
    add_word,
    generate,
    activate,
    download_codes,
    void_set,
]
