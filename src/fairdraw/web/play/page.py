"""The player's page. It holds only what is public, so one copy serves all who read the same language."""

import re
from collections.abc import Hashable, Mapping

import msgspec

from fairdraw.api.prepared import Prepared
from fairdraw.cache.bounded import BoundedDict
from fairdraw.campaigns.campaign_cache import CachedCampaign, PublicView
from fairdraw.rules.model import Rules
from fairdraw.rules.play import Play
from fairdraw.rules.play_texts import DRAWING_AND_CLAIM_TEXTS, EXCHANGE_TEXTS, GRID_TEXTS, STAND_INS, TEXTS
from fairdraw.values.text import json_text
from fairdraw.values.times import system_clock
from fairdraw.web.pages import page_headers, render_html
from fairdraw.web.play.colours import BACKGROUND, slot_colours, theme
from fairdraw.web.static_files import inline_style

PAGES_BYTES_MAX = 8_000_000

# Not among `TEXTS`, whose names are fixed by the log's format.
_PIN_TEXTS = {"en": {"pin": "PIN", "copy_pin": "Copy PIN"}, "zh": {"pin": "卡密", "copy_pin": "复制卡密"}}
# Nor is this, which no campaign may replace.
_REHEARSAL = {"en": "Rehearsal: no prize here is real", "zh": "演练：奖品均无效"}


class PlayPages:
    """Makes a campaign's page once for each version, state and language."""

    def __init__(self, *, demo: bool) -> None:
        self._demo = demo
        self._pages = BoundedDict[Hashable, Prepared](PAGES_BYTES_MAX)

    def page_for(self, campaign: CachedCampaign, asked: str, accepted: str) -> Prepared:
        """Return the page as it is now, given the query's `lang` and the header Accept-Language."""
        language = choose_language(campaign.rules.play, asked, accepted)
        now_ms = system_clock()
        key = (campaign.edition_at(now_ms), language)
        page = self._pages.get(key)
        if page is None:
            page = self._make(campaign, language, now_ms)
            self._pages.keep(key, page, page.size_bytes)
        return page

    def _make(self, campaign: CachedCampaign, language: str, now_ms: int) -> Prepared:
        demo = self._demo and is_sample(campaign.rules)
        html, headers = render_page(campaign, campaign.public_view(now_ms), language, demo=demo)
        headers |= {"vary": "accept-language", "cache-control": "no-cache"}
        return Prepared("text/html; charset=utf-8", html, headers)


def render_page(
    campaign: CachedCampaign,
    public: PublicView,
    language: str,
    *,
    demo: bool = False,
    pretend: Mapping[str, object] | None = None,
) -> tuple[bytes, dict[str, str]]:
    """The page and its headers. `pretend` is what a preview's script answers with, in the server's place."""
    rules = campaign.rules
    play = rules.play
    full = bool(rules.drawings or rules.exchanges) or campaign.has_had_claims
    unused = _unused_texts(rules, full)
    texts = {name: text for name, text in texts_in(language, play).items() if name not in unused}
    view = msgspec.structs.asdict(public)
    del view["log_head"]  # it changes with every draw, and the page does not show it
    setup = {
        "campaign": view,
        "texts": texts | _pin_texts(language, texts["copy"]),
        "code_dates": campaign.code_dates,
        "exchanges": bool(rules.exchanges),
        "earns": campaign.has_granted or rules.limits.draws_per_user == 0 or bool(rules.exchanges),
        "game": play.game,
        "pictures": play.pictures or {},
        "segments": slot_colours(play),
        "origins": rules.origins,
        "proof": rules.public_proof,
        "full": full,
        "demo": demo,
    }
    sheets = ["play.css", f"play_{play.game}.css"]
    scripts = [f"{play.game}.js"]
    if full:
        sheets.append("play_full.css")
        scripts = [f"{play.game}_full.js"]
    mark = None
    if rules.rehearsal:
        sheets.append("play_rehearsal.css")
        mark = _REHEARSAL.get(language.partition("-")[0], _REHEARSAL["en"])
    if pretend is not None:
        setup["pretend"] = pretend
        scripts.insert(0, "play_preview.js")
    style, style_source = inline_style(*sheets, own=theme(play))  # the first paint would wait for a file
    html = render_html(
        "play/play.html",
        name=rules.name,
        rehearsal=mark,
        play=play,
        background=play.background or BACKGROUND,
        language=language,
        texts=texts,
        style=style,
        scripts=scripts,
        full=full,
        exchanges=rules.exchanges,
        # Inside a script element, only "<" can end the data.
        setup=json_text(setup).replace("<", "\\u003c"),
    )
    return html, page_headers(framed_by=" ".join(("'self'", *rules.origins)), styles=style_source)


def texts_in(language: str, play: Play) -> dict[str, str]:
    known = language.partition("-")[0]
    if known not in TEXTS:
        known = "en"
    built_in = TEXTS[known]
    if play.game == "grid":
        built_in = built_in | GRID_TEXTS[known]
    own = (play.texts or {}).get(language, {})
    return built_in | {name: own[other] for name, other in STAND_INS.items() if other in own} | own


def _unused_texts(rules: Rules, full: bool) -> set[str]:
    """The texts of what a campaign lacks, which its page leaves out."""
    unused = set() if full else set(DRAWING_AND_CLAIM_TEXTS)
    if not rules.exchanges:
        unused.update(EXCHANGE_TEXTS)
    if not any(prize.guaranteed_by for prize in rules.prizes):
        unused |= {"guarantee", "by_guarantee"}
    if not any(prize.odds_by_segment for prize in rules.prizes):
        unused.add("odds_differ")
    if not rules.public_proof:
        unused |= {"proof", "check_result"}
    return unused


def _pin_texts(language: str, copy: str) -> dict[str, str]:
    """The words for a card's PIN. A campaign's own language makes do with its text for copying a code."""
    return _PIN_TEXTS.get(language.partition("-")[0], {"pin": "PIN", "copy_pin": f"{copy} (PIN)"})


def choose_language(play: Play, asked: str, accepted: str) -> str:
    """Pick the first known language: the URL's, then the campaign's, then the browser's, best first."""
    known = play.languages()
    for wish in (asked, play.language or "", *accepted.split(",", 20)):
        tag = wish.partition(";")[0].strip().lower()
        for language in (tag, tag.partition("-")[0]):
            if language in known:
                return language
    return "en"


def is_sample(rules: Rules) -> bool:
    """Whether this is the demo's campaign. A user's own may share its database, and even its id."""
    named = re.fullmatch(r"demo(-\d+)?", rules.id) is not None
    sets = {prize.code_set for prize in rules.prizes} - {None, "demo-coffees"}
    return named and sets == {"demo-vouchers"}
