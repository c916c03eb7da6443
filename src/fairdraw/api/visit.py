"""Answers what a player's browser asks for besides a draw, on the event loop and with no task.

Only plain requests are taken, for campaigns in fresh memory. The framework has the same routes, built on the same
parts, and serves the rest: other spellings of a path or a query, and unknown names.
"""

import asyncio
import re
from collections.abc import Callable, Hashable, Mapping
from urllib.parse import parse_qsl

import msgspec
from litestar import Router
from msgspec import Struct

from fairdraw.api import cors
from fairdraw.api.framework import WrongLinkPage
from fairdraw.api.prepared import Prepared, Variant
from fairdraw.api.wire import problem
from fairdraw.cache.bounded import BoundedDict
from fairdraw.campaigns.campaign_cache import CachedCampaign
from fairdraw.errors import FairdrawError
from fairdraw.server.http.connection import Request
from fairdraw.server.http.messages import begin_head
from fairdraw.server.player_reads import ViewOrRefusal
from fairdraw.server.worker import Worker
from fairdraw.values.times import system_clock

PUBLIC_VIEWS_BYTES_MAX = 2_000_000

_ID = r"([\w-]+)"
_ANY_QUERY = r'(?:\?([!"$-~]*))?'
_FILE = re.compile(rf"/static/([\w.-]+){_ANY_QUERY}", re.ASCII)
_PAGE = re.compile(rf"/play/{_ID}{_ANY_QUERY}", re.ASCII)
_PUBLIC = re.compile(rf"/v1/campaigns/{_ID}/public{_ANY_QUERY}", re.ASCII)
_ME = re.compile(rf"/v1/campaigns/{_ID}/me(?:\?(only_wins=true)(?:&before=(\d{{1,9}}))?)?", re.ASCII)
_PREFLIGHT = re.compile(rf"/v1/campaigns/{_ID}/(?:draws|exchanges|me|public){_ANY_QUERY}", re.ASCII)

_JSON = "application/json"
_NO_STORE = {"cache-control": "no-store"}
_OWN_VIEW_HEAD = (
    begin_head(200, [*_NO_STORE.items(), ("content-type", _JSON)], None) + b"content-length: %d\r\n"
)
_PREFLIGHT_HEAD = begin_head(204, cors.PREFLIGHT, None)
_encode = msgspec.json.Encoder().encode


class Site(Struct, frozen=True):
    """The pages, as `web/` hands them to a server."""

    router: Router  # all of them, for the framework
    files: Mapping[str, Prepared]  # by their name under /static
    page: Callable[[CachedCampaign, str, str], Prepared]  # given the query's `lang`, and Accept-Language
    wrong_link: WrongLinkPage


class VisitRoutes:
    """The player's page and its files, the public view, a player's own view, and CORS preflights."""

    def __init__(self, worker: Worker, site: Site) -> None:
        self._worker = worker
        self._site = site
        self._public_views = BoundedDict[Hashable, Prepared](PUBLIC_VIEWS_BYTES_MAX)
        self._unsent: list[tuple[Request, Variant]] = []  # at most one for each connection

    def serve(self, request: Request) -> bool:
        """Answer or queue a request, and return True; or leave it alone, and return False."""
        if not request.complete:
            return False
        target = request.target.decode("latin-1")
        if request.method == b"OPTIONS":
            return self._allow_preflight(request, target)
        if request.method not in (b"GET", b"HEAD"):
            return False
        if found := _FILE.fullmatch(target):
            return self._send(request, self._site.files.get(found[1]))
        if found := _PAGE.fullmatch(target):
            return self._show_page(request, *found.groups())
        if found := _ME.fullmatch(target):
            return self._show_me(request, *found.groups())
        if found := _PUBLIC.fullmatch(target):
            return self._show_public(request, found[1])
        return False

    def _fresh_campaign(self, campaign_id: str) -> CachedCampaign | None:
        try:
            campaigns = self._worker.runtime_of(campaign_id).campaigns.peek()
        except FairdrawError:  # its database is unknown here, which each route words in its own way
            return None
        return campaigns.get(campaign_id) if campaigns else None

    def _show_page(self, request: Request, campaign_id: str, query: str | None) -> bool:
        campaign = self._fresh_campaign(campaign_id)
        if campaign is None:
            return False
        accepted = request.headers.get("accept-language", "")
        return self._send(request, self._site.page(campaign, _language_in(query), accepted))

    def _show_public(self, request: Request, campaign_id: str) -> bool:
        campaign = self._fresh_campaign(campaign_id)
        if campaign is None:
            return False
        if "origin" in request.headers:
            cors.allow(request, campaign)
        now_ms = system_clock()
        key = (campaign.edition_at(now_ms), campaign.log_head)
        view = self._public_views.get(key)
        if view is None:
            view = Prepared(_JSON, _encode(campaign.public_view(now_ms)), _NO_STORE)
            self._public_views.keep(key, view, view.size_bytes)
        return self._send(request, view)

    def _show_me(self, request: Request, campaign_id: str, only_wins: str | None, before: str | None) -> bool:
        campaign = self._fresh_campaign(campaign_id)
        if campaign is None:
            return False
        worker = self._worker
        headers = request.headers
        if "origin" in headers:
            cors.allow(request, campaign)
        try:
            principal = worker.access.admit_now(headers.get("authorization"), "draws.read_own", campaign_id)
            if principal is None or principal.token is None:
                return False
            player = worker.direct_player(principal.token, request.peer[0], headers)
            asked = worker.own_view_request(
                player, campaign, int(before) if before else None, bool(only_wins)
            )
            worker.runtime_of(campaign_id).reads.submit(asked, _send_own_view, request)
        except FairdrawError as refusal:
            _send_own_view(request, refusal)
        return True

    def _allow_preflight(self, request: Request, target: str) -> bool:
        found = _PREFLIGHT.fullmatch(target)
        if not (
            found and "origin" in request.headers and cors.allow(request, self._fresh_campaign(found[1]))
        ):
            return False
        request.answer_prepared(_PREFLIGHT_HEAD, b"")
        return True

    def _send(self, request: Request, prepared: Prepared | None) -> bool:
        """Answer once this turn's requests are all read. Python runs far slower between system calls."""
        if prepared is None:
            return False
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self._send_all)
        self._unsent.append((request, prepared.variant_for(request.headers)))
        return True

    def _send_all(self) -> None:
        unsent = self._unsent
        self._unsent = []
        for request, variant in unsent:
            request.answer_prepared(variant.head, variant.body)


def _language_in(query: str | None) -> str:
    if not query:
        return ""
    for name, value in parse_qsl(query, keep_blank_values=True):
        if name == "lang":
            return value
    return ""


def _send_own_view(request: Request, answer: ViewOrRefusal) -> None:
    if isinstance(answer, FairdrawError):
        request.answer(*problem(answer, keyless=True))
    else:
        body = _encode(answer)
        request.answer_prepared(_OWN_VIEW_HEAD % len(body), body)
