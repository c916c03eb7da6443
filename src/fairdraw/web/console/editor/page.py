"""Lays a draft out as the editor's page."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from litestar import Response

from fairdraw.api.routes.base import AnyRequest
from fairdraw.campaigns.views import CampaignView
from fairdraw.errors import Fault
from fairdraw.rules.play import PICTURES_CHARS_MAX
from fairdraw.web.console.editor import fields, forecast
from fairdraw.web.console.editor.clashes import Overtaken, answers_in
from fairdraw.web.console.editor.draft import Draft
from fairdraw.web.console.editor.faults import placed_in_file, placed_in_form
from fairdraw.web.console.editor.form import is_filled, row_paths
from fairdraw.web.console.own_words import own_words
from fairdraw.web.play.colours import SEGMENTS
from fairdraw.web.session import page

_PICTURE = re.compile(r'"data:image/[^"…]*(?:"|… \([\d,]+ characters\))')


def editor_page(
    request: AnyRequest,
    campaign: CampaignView | None,
    draft: Draft,
    status: int = 200,
    *,
    faults: Sequence[Fault] = (),
    refusal: str = "",
    review: dict[str, Any] | None = None,
    overtaken: Overtaken | None = None,
) -> Response[bytes]:
    form = forecast.DEFAULTS | draft.fields
    placed = []
    if faults:
        placed = (
            placed_in_file(faults) if draft.is_file else placed_in_form(faults, form, draft.typed().document)
        )
    at_field: dict[str, str] = {}
    for name, _, message in placed:
        at_field[name] = f"{at_field[name]}. Also: {message}" if name in at_field else message
    questions = overtaken.questions if overtaken else []
    asked = {question.name for question in questions}
    for question in questions:
        if question.name not in form:
            at_field[question.field] = f"Someone else changed this to: {question.theirs}. Choose above"
    at_field.pop("", None)
    warnings = review["tried"].warnings if review else []
    response = page(
        request,
        "console/editor.html",
        status=status,
        campaign=campaign,
        draft=draft,
        form=form,
        layout=fields,
        rows_of=lambda path: list(row_paths(form, path)),
        is_filled=partial(is_filled, form),
        faults=placed,
        at_field=at_field,
        has_fault=lambda *paths: any(name.startswith(paths) for name in at_field),
        refusal=refusal,
        review=review,
        overtaken=overtaken,
        earlier_answers={name: side for name, side in answers_in(form).items() if name not in asked},
        warnings=warnings if draft.is_file else list(map(own_words, warnings)),
        change_line=_change_line if draft.is_file else str,
        default_colours=SEGMENTS,
        pictures_max=PICTURES_CHARS_MAX,
    )
    response.headers["content-security-policy"] += "; frame-src 'self'"  # for the looks
    return response


def _change_line(change: str) -> str:
    return _PICTURE.sub("a picture", change).replace(" -> ", " → ", 1)
