"""Makes the proof pages. They hold only what is public, so for a few seconds one copy serves everyone."""

import time
from collections.abc import Hashable
from typing import NamedTuple

from fairdraw.api.prepared import Prepared
from fairdraw.app import Fairdraw
from fairdraw.audit.meaning import late_seal, meaning
from fairdraw.audit.published import Published, campaign_page, drawing_page
from fairdraw.cache.bounded import BoundedDict
from fairdraw.campaigns.campaign_cache import CachedCampaign
from fairdraw.rules.beacon import CHAIN
from fairdraw.server.worker import Worker
from fairdraw.storage import Tx
from fairdraw.values.times import from_ms, system_clock
from fairdraw.web.lane import Lane
from fairdraw.web.pages import page_headers, render_html
from fairdraw.web.proof.texts import TEXTS

PAGES_BYTES_MAX = 16_000_000
FRESH_S = 5
WAITING_MAX = 200
WAIT_S = 5


class Wanted(NamedTuple):
    drawing: str | None  # None for the campaign's page
    page: int
    language: str


class ProofPages:
    def __init__(self, fresh_s: float = FRESH_S) -> None:
        self._fresh_s = fresh_s
        self._pages = BoundedDict[Hashable, tuple[float, Prepared]](PAGES_BYTES_MAX)
        self._lane = Lane(WAITING_MAX, WAIT_S)

    def find(self, campaign: CachedCampaign, wanted: Wanted) -> Prepared | None:
        kept = self._pages.get(_key(campaign, wanted))
        if kept is None:
            return None
        made_s, page = kept
        return page if time.monotonic() - made_s < self._fresh_s else None

    async def make(self, worker: Worker, campaign: CachedCampaign, wanted: Wanted) -> Prepared:
        async with self._lane.turn():
            page = self.find(campaign, wanted)  # whoever came first may have made it
            if page is None:
                page = await worker.runtime_of(campaign.rules.id).call(_make, worker.app, campaign, wanted)
                self._pages.keep(_key(campaign, wanted), (time.monotonic(), page), page.size_bytes)
            return page


def _key(campaign: CachedCampaign, wanted: Wanted) -> Hashable:
    return campaign.rules_hash, campaign.status, wanted


def _make(app: Fairdraw, campaign: CachedCampaign, wanted: Wanted) -> Prepared:
    rules = campaign.rules

    def read(tx: Tx) -> Published:
        if wanted.drawing is None:
            return campaign_page(tx, app.seeds, rules.id, wanted.page)
        return drawing_page(tx, app.seeds, rules.id, wanted.drawing, wanted.page)

    published = app.databases.of_campaign(rules.id).read(read)
    has_drawings = bool(rules.drawings)
    language = wanted.language
    html = render_html(
        "proof/proof.html",
        id=rules.id,
        name=rules.name,
        rehearsal=rules.rehearsal,
        timezone=rules.timezone,
        zone=rules.zone,
        commitment=campaign.commitment.hex(),
        now=from_ms(system_clock() + campaign.skew_ms, rules.zone),
        published=published,
        wanted=wanted,
        chain=CHAIN,
        texts=TEXTS[language],
        late_seal=late_seal(language),
        meaning=meaning(
            rolls=bool(rules.prizes), lists=has_drawings, picks=has_drawings, log=True, language=language
        ),
    )
    headers = page_headers(framed_by=" ".join(("'self'", *rules.origins)))
    headers |= {"vary": "accept-language", "cache-control": "no-cache"}
    return Prepared("text/html; charset=utf-8", html, headers)
