"""The wheel's page. It holds only what is public, so one copy serves all who read the same language."""

import math
import re
from collections.abc import Hashable

import msgspec

from fairdraw.api.prepared import Prepared
from fairdraw.cache.bounded import BoundedDict
from fairdraw.campaigns.campaign_cache import CachedCampaign
from fairdraw.rules.model import Rules
from fairdraw.rules.play import Play
from fairdraw.rules.play_texts import DRAWING_AND_CLAIM_TEXTS, TEXTS
from fairdraw.values.text import json_text
from fairdraw.values.times import system_clock
from fairdraw.web.pages import page_headers, render_html
from fairdraw.web.static_files import inline_style

PAGES_BYTES_MAX = 8_000_000

BACKGROUND = "#2b1655"
ACCENT = "#ffc53d"
SEGMENTS = ("#d6246e", "#ff9f45", "#0b7f86", "#ffdd6b", "#6741d9", "#8fdc7a")

# Not among `TEXTS`, whose names are fixed by the log's format.
_PIN_TEXTS = {"en": {"pin": "PIN", "copy_pin": "Copy PIN"}, "zh": {"pin": "卡密", "copy_pin": "复制卡密"}}


class WheelPages:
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
        rules = campaign.rules
        play = rules.play
        full = bool(rules.drawings) or campaign.has_had_claims
        unused = _unused_texts(rules, full)
        texts = {name: text for name, text in texts_in(language, play).items() if name not in unused}
        background = play.background or BACKGROUND
        accent = play.accent or ACCENT
        view = msgspec.structs.asdict(campaign.public_view(now_ms))
        del view["log_head"]  # it changes with every draw, and the page does not show it
        setup = {
            "campaign": view,
            "texts": texts | _pin_texts(language, texts["copy"]),
            "undated": sorted(campaign.undated),
            "pictures": play.pictures or {},
            "colours": {
                "page": background,
                "on-page": ink_on(background),
                "accent": accent,
                "on-accent": ink_on(accent),
            },
            "segments": [(colour, ink_on(colour)) for colour in play.segments or SEGMENTS],
            "origins": rules.origins,
            "proof": rules.public_proof,
            "full": full,
            "demo": self._demo and is_sample(rules),
        }
        sheets = ["play.css", "play_full.css"] if full else ["play.css"]
        style, style_source = inline_style(*sheets)  # the first paint would wait for a file
        html = render_html(
            "play/play.html",
            name=rules.name,
            play=play,
            language=language,
            texts=texts,
            style=style,
            full=full,
            # Inside a script element, only "<" can end the data.
            setup=json_text(setup).replace("<", "\\u003c"),
        )
        headers = page_headers(framed_by=" ".join(("'self'", *rules.origins)), styles=style_source)
        headers |= {"vary": "accept-language", "cache-control": "no-cache"}
        return Prepared("text/html; charset=utf-8", html, headers)


def texts_in(language: str, play: Play) -> dict[str, str]:
    built_in = TEXTS.get(language.partition("-")[0], TEXTS["en"])
    return built_in | (play.texts or {}).get(language, {})


def _unused_texts(rules: Rules, full: bool) -> set[str]:
    """The texts of what a campaign lacks, which its page leaves out."""
    unused = set() if full else set(DRAWING_AND_CLAIM_TEXTS)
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


def ink_on(colour: str) -> str:
    """Black or white, whichever has more contrast: by WCAG's measure, never under 4.5 to 1."""
    red, green, blue = (_linear(byte / 255) for byte in bytes.fromhex(colour[1:]))
    return "#000000" if 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.179 else "#ffffff"


def _linear(channel: float) -> float:
    """Undo sRGB's gamma."""
    if channel <= 0.04045:
        return channel / 12.92
    return math.pow((channel + 0.055) / 1.055, 2.4)


def is_sample(rules: Rules) -> bool:
    """Whether this is the demo's campaign. A user's own may share its database, and even its id."""
    named = re.fullmatch(r"demo(-\d+)?", rules.id) is not None
    sets = {prize.code_set for prize in rules.prizes} - {None, "demo-coffees"}
    return named and sets == {"demo-vouchers"}
