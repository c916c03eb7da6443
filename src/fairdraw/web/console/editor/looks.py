"""The editor's live preview: the player's page for a form that is still being filled in."""

from litestar import Response, post

from fairdraw.api.routes.base import AnyRequest, ThisWorker
from fairdraw.errors import InvalidDocument
from fairdraw.rules.file import parse_rules
from fairdraw.web.console.code_set_form import Form
from fairdraw.web.console.editor.faults import placed_in_form
from fairdraw.web.console.editor.form import FORM_BOUNDS, read_form, received
from fairdraw.web.pages import render
from fairdraw.web.play.preview import preview_page
from fairdraw.web.session import form_of, signed_in

_STAND_IN_ID = (
    "looks-in-the-editor"  # the page keeps notes in the tab under it, so no campaign should have it
)
_STAND_IN_ODDS = "1%"


@post("/console/looks", **signed_in("campaigns.change", FORM_BOUNDS))
async def show_looks(request: AnyRequest, worker: ThisWorker) -> Response[bytes]:
    """Answer into a frame. It reads and stores nothing."""
    return await worker.call(_looks_of, await form_of(request))


def _looks_of(sent: Form) -> Response[bytes]:
    # Looks may be chosen first, so what every campaign needs is made up where it is missing.
    form = received({"prizes[0].was": ""} | sent) | {
        "id": _STAND_IN_ID,
        "name": sent.get("name") or "Your campaign",
    }
    document = read_form(form, None).document
    for prize in document["prizes"]:
        if not prize.keys() & {"odds", "moments", "consolation", "odds_by_segment", "guaranteed_by"}:
            prize["odds"] = _STAND_IN_ODDS
    try:
        return preview_page(parse_rules(document), form.get("looks_language", ""))
    except InvalidDocument as error:
        [fault] = placed_in_form(error.faults[:1], form, document)
        return render("console/editor_looks_fault.html", framed_by="'self'", fault=fault)


HANDLERS = [show_looks]
