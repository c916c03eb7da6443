"""Someone's unapplied work on a campaign: the form's fields or a file, and the version that it was opened on."""

import re
from contextlib import suppress
from hashlib import sha256
from typing import Any

import msgspec
import tomlkit
from tomlkit.exceptions import ConvertError

from fairdraw.app import Fairdraw
from fairdraw.campaigns.versions import load_numbered_rules
from fairdraw.campaigns.views import CampaignView
from fairdraw.codes.sets import load_sets
from fairdraw.errors import Fault, InvalidDocument, InvalidRequest, TooLarge
from fairdraw.rules.edits import hide_moments
from fairdraw.rules.file import parse_rules, parse_toml
from fairdraw.rules.model import Rules
from fairdraw.rules.writing import write_file
from fairdraw.values.text import json_text
from fairdraw.web.console.code_set_form import Form
from fairdraw.web.console.editor.document import Document, undeclared_sets
from fairdraw.web.console.editor.fields import CROWD
from fairdraw.web.console.editor.form import (
    UNREADABLE,
    Typed,
    blank_form,
    form_from,
    is_too_large,
    read_form,
    received,
)

CLASH = "clash."  # starts the name of each answer to one

_TOO_LARGE = "This campaign has too many prizes and drawings for the form, so it is edited as a file."
_FILE_SET_ASIDE = "The file has faults, so the form is as you left it. Switch back to mend the file."
_BESIDE_THE_RULES = ("csrf", "once", "version", "apply", "switch", "aside")
_CROWD = ["fold.crowd", *(field.key for field in CROWD.fields)]


class _Aside(msgspec.Struct):
    """The view that was switched away from. It comes back as it was, unless the other has changed since."""

    fields: Form
    other: str  # the other view's fingerprint


class Draft:
    def __init__(self, app: Fairdraw, campaign_id: str | None, version: int, fields: Form) -> None:
        self._app = app
        self.campaign_id = campaign_id
        self.version = version  # 0 for a new campaign
        self.fields = fields
        self.notice = ""
        self._storage = app.databases.of_campaign(campaign_id) if campaign_id else app.storage
        self.opened_on = self.stored_rules(version) if campaign_id else None

    @classmethod
    def opened(cls, app: Fairdraw, campaign: CampaignView | None, *, as_file: bool) -> "Draft":
        draft = cls(app, campaign.id, campaign.version, {}) if campaign else cls(app, None, 0, {})
        draft._start(as_file=as_file)
        return draft

    @classmethod
    def sent(cls, app: Fairdraw, campaign: CampaignView | None, sent: Form) -> "Draft":
        if campaign is None:
            return cls(app, None, 0, received(sent))
        version = sent.get("version", "")
        if not re.fullmatch("[0-9]{1,9}", version):
            raise InvalidRequest(UNREADABLE)
        return cls(app, campaign.id, int(version), received(sent))

    @property
    def is_file(self) -> bool:
        return "file" in self.fields

    def stored_rules(self, version: int) -> Rules:
        """A version of the campaign, with its secret moments."""
        rules = self._storage.read(lambda tx: load_numbered_rules(tx, self.campaign_id or "", version))
        if rules is None:
            raise InvalidRequest(UNREADABLE)
        return rules

    def typed(self) -> Typed:
        """The form's document, which declares each code set that it names and that does not exist."""
        typed = read_form(self.fields, self.opened_on)
        named = undeclared_sets(typed.document)
        existing = self._storage.read(lambda tx: load_sets(tx, set(named), lock=False))
        typed.document["code_sets"] += [{"id": name} for name in named if name not in existing]
        return typed

    def rules(self) -> Rules:
        """Raises InvalidDocument with every fault, or TooLarge."""
        rules = parse_toml(self.fields["file"]) if self.is_file else _checked(self.typed())
        if self.campaign_id not in (None, rules.id):
            message = f'must stay "{self.campaign_id}"; another id is a new campaign'
            raise InvalidDocument("", [Fault("id", message)])
        return rules

    def move_onto(self, version: int, rules: Rules) -> None:
        """Go on from a later version, with these rules as the work."""
        self.version = version
        self.opened_on = self.stored_rules(version)
        self.fields = {name: text for name, text in self.fields.items() if not name.startswith(CLASH)}
        self._fill(rules, as_file=self.is_file)

    def switch(self) -> None:
        """Turn the form into a file, or the file into the form."""
        left = {name: text for name, text in self.fields.items() if _is_of_rules(name)}
        aside = self._aside()
        if aside and aside.other == self._fingerprint():
            self._show(aside.fields)
        else:
            self._convert(aside)
        if self.is_file != ("file" in left):
            self.fields["aside"] = json_text(_Aside(left, self._fingerprint()))

    def _convert(self, aside: _Aside | None) -> None:
        try:
            self._fill(self.rules(), as_file=not self.is_file)
        except (InvalidDocument, TooLarge):
            if not self.is_file:
                self._show({"file": _unchecked_file(self.typed().document)})
                return
            if self.fields["file"].strip():
                self.notice = _FILE_SET_ASIDE
            if aside:
                self._show(aside.fields)
            else:
                self._start(as_file=False)

    def _start(self, *, as_file: bool) -> None:
        if self.opened_on:
            self._fill(hide_moments(self.opened_on), as_file=as_file)
        else:
            self._show({"file": ""} if as_file else blank_form())

    def _fill(self, rules: Rules, *, as_file: bool) -> None:
        if not as_file:
            form = form_from(rules)
            if not is_too_large(form):
                self._show(form)
                return
            self.notice = _TOO_LARGE
        self._show({"file": write_file(rules, with_moments=True)})

    def _show(self, fields: Form) -> None:
        """Replace the rules' fields, and keep the forecast's and the answers to clashes."""
        others = {
            name: text for name, text in self.fields.items() if name in _CROWD or name.startswith(CLASH)
        }
        self.fields = fields | others

    def _aside(self) -> _Aside | None:
        if not self.fields.get("aside"):
            return None
        try:
            aside = msgspec.json.decode(self.fields["aside"], type=_Aside)
        except (msgspec.DecodeError, RecursionError):
            raise InvalidRequest(UNREADABLE) from None
        return _Aside(received(aside.fields), aside.other)

    def _fingerprint(self) -> str:
        if self.is_file:
            content = self.fields["file"].replace("\r\n", "\n")
        else:
            content = json_text(read_form(received(self.fields), self.opened_on).document)
        return sha256(content.encode()).hexdigest()


def _is_of_rules(name: str) -> bool:
    return name not in (*_CROWD, *_BESIDE_THE_RULES) and not name.startswith(CLASH)


def _checked(typed: Typed) -> Rules:
    unread = {fault.field for fault in typed.faults}
    try:
        rules = parse_rules(typed.document)
    except InvalidDocument as error:
        others = [fault for fault in error.faults if fault.field not in unread]
        raise InvalidDocument("", [*typed.faults, *others]) from None
    if typed.faults:
        raise InvalidDocument("", typed.faults)
    return rules


def _unchecked_file(document: Document) -> str:
    """A file of what was typed into a form that has faults."""
    stated: dict[str, Any] = {key: value for key, value in document.items() if value}
    stated["play"] = {key: value for key, value in document["play"].items() if value}
    if not stated["play"]:
        del stated["play"]
    with suppress(ConvertError):  # a null in metadata
        return tomlkit.dumps(stated)
    return msgspec.json.format(json_text(stated))
