"""Creating and editing a campaign, in a form or from a pasted file, with a preview before it is applied."""

from hashlib import sha256
from typing import Any

import msgspec
from litestar import Response, get, post

from fairdraw.api.routes.base import AnyRequest, PathId, ThisWorker, worker_of
from fairdraw.campaigns.service import Applied
from fairdraw.campaigns.views import CampaignView
from fairdraw.errors import Fault, InvalidDocument, LimitReached, NotOpen, StaleVersion, TooLarge
from fairdraw.rules.edits import restore_moments
from fairdraw.rules.model import SECRET, Rules
from fairdraw.web.console.code_set_form import Form
from fairdraw.web.console.editor import forecast
from fairdraw.web.console.editor.changes import changes_in_words
from fairdraw.web.console.editor.clashes import Overtaken, catch_up
from fairdraw.web.console.editor.draft import Draft
from fairdraw.web.console.editor.form import FORM_BOUNDS
from fairdraw.web.console.editor.page import editor_page
from fairdraw.web.console.typed_numbers import plain_number
from fairdraw.web.pages import redirect
from fairdraw.web.session import form_of, session_caller, signed_in

_NEW = "/console/new-campaign"
_EDIT = "/console/campaigns/{id:str}/edit"


@get(_NEW, **signed_in("campaigns.change"))
async def show_new(request: AnyRequest, worker: ThisWorker) -> Response[bytes]:
    return await worker.call(_open, request, None)


@get(_EDIT, **signed_in("campaigns.change"))
async def show_edit(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    return await worker.call(_open, request, await worker.call(worker.app.campaigns.get, id))


@post(_NEW, **signed_in("campaigns.change", FORM_BOUNDS))
async def submit_new(request: AnyRequest, worker: ThisWorker) -> Response[bytes]:
    return await worker.call(_submit, request, None, await form_of(request))


@post(_EDIT, **signed_in("campaigns.change", FORM_BOUNDS))
async def submit_edit(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
    campaign = await worker.call(worker.app.campaigns.get, id)
    return await worker.call(_submit, request, campaign, await form_of(request))


def _open(request: AnyRequest, campaign: CampaignView | None) -> Response[bytes]:
    draft = Draft.opened(worker_of(request).app, campaign, as_file="paste" in request.query_params)
    return editor_page(request, campaign, draft)


def _submit(request: AnyRequest, campaign: CampaignView | None, sent: Form) -> Response[bytes]:
    app = worker_of(request).app
    draft = Draft.sent(app, campaign, sent)
    if "switch" in sent:
        draft.switch()
        return editor_page(request, campaign, draft)
    overtaken = None
    try:
        if campaign and campaign.version != draft.version:
            overtaken = Overtaken()  # which the page tells of also if the draft has faults
            overtaken = catch_up(draft, campaign.version)
            if not overtaken.is_merged:
                return editor_page(request, campaign, draft, 409, overtaken=overtaken)
        rules = draft.rules()
        # Only rules whose difference was shown, against this very version, are applied.
        seal = sha256(msgspec.json.encode([draft.version, rules])).hexdigest()
        if sent.get("apply") == seal:
            app.campaigns.apply(rules, if_version=draft.version, caller=session_caller(request))
            return redirect(f"/console/campaigns/{rules.id}")
        review = _review(request, rules, draft) | {"seal": seal}
    except StaleVersion:
        if campaign:  # it changed during this very request
            return editor_page(request, campaign, draft, 409, overtaken=Overtaken())
        taken = Fault("id", "a campaign with this id exists already; choose another, or edit that one")
        return editor_page(request, campaign, draft, 409, faults=[taken])
    except InvalidDocument as error:
        return editor_page(request, campaign, draft, 400, faults=error.faults, overtaken=overtaken)
    except (NotOpen, LimitReached, TooLarge) as error:
        return editor_page(request, campaign, draft, error.status, refusal=error.worded_for("console"))
    return editor_page(
        request, campaign, draft, 409 if overtaken else 200, review=review, overtaken=overtaken
    )


def _review(request: AnyRequest, rules: Rules, draft: Draft) -> dict[str, Any]:
    app = worker_of(request).app
    tried = app.campaigns.dry_run(rules, if_version=draft.version, caller=session_caller(request))
    if not (draft.version or tried.created):
        raise StaleVersion("these very rules were applied already")
    # A prize that keeps its secret moments has its stock only in the rules as they would be stored.
    played = tried.campaign.rules if any(prize.moments == SECRET for prize in rules.prizes) else rules
    conditions = app.campaigns.conditions(rules)
    counts = {name: plain_number(draft.fields.get(name, "")) for name in ("players", "draws_each")}
    crowd = forecast.read_crowd(draft.fields | counts)
    return {
        "tried": tried,
        "changes": _changes(draft, rules, tried),
        "preview": forecast.preview(played, crowd, conditions),
    }


def _changes(draft: Draft, rules: Rules, tried: Applied) -> list[str]:
    """A file's changes keep its keys, and so does one that the form cannot show, such as an instant's offset."""
    if draft.is_file or not tried.changes:
        return tried.changes
    of_sets = {
        set_id: [*tried.redated.get(set_id, ()), *tried.new_offers.get(set_id, ())]
        for set_id in tried.redated | tried.new_offers
    }
    old = draft.opened_on
    return changes_in_words(old, restore_moments(old, rules), of_sets) or tried.changes


HANDLERS = [show_new, show_edit, submit_new, submit_edit]
