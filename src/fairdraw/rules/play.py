"""A campaign's `[play]` table: how the player's page looks and what it says."""

import re
from collections.abc import Collection, Mapping
from typing import Any, Literal

from msgspec import Struct

from fairdraw.rules.play_texts import TEXTS
from fairdraw.values.fields import Table
from fairdraw.values.text import shown

Game = Literal["wheel", "grid"]
GAMES: tuple[Game, ...] = ("wheel", "grid")

SEGMENT_COLOURS_MAX = 12
LANGUAGES_MAX = 20
TERMS_CHARS_MAX = 5_000
EMOJI_CHARS_MAX = 12
PICTURES_MAX = 100
PICTURES_CHARS_MAX = 40_000  # in all, which keeps the page light

_COLOUR = re.compile(r"#(?:[0-9a-f]{3}){1,2}")
_LANGUAGE = re.compile(r"[a-z]{2,3}(?:-[a-z0-9]{2,8}){0,2}")
_IMAGE = re.compile(r"data:image/(?:png|jpeg|gif|webp|svg\+xml);base64,[A-Za-z0-9+/]+={0,2}")
_BLANK = re.compile(r"\{\w*\}")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Play(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The look and the wording of the player's page. None means the default."""

    game: Game = "wheel"
    language: str | None = None
    background: str | None = None
    accent: str | None = None
    segments: tuple[str, ...] | None = None
    banner: str | None = None
    terms: str | None = None
    pictures: dict[str, str] | None = None  # by prize
    texts: dict[str, dict[str, str]] | None = None  # by language, then by name

    def languages(self) -> set[str]:
        return {*TEXTS, *(self.texts or ())}


def read_play(table: Table, prize_ids: Collection[str]) -> Play:
    play = Play(
        game=table.choice("game", GAMES) or "wheel",
        language=table.read("language", _parse_language),
        background=table.read("background", _parse_colour),
        accent=table.read("accent", _parse_colour),
        segments=table.each("segments", _parse_colour, SEGMENT_COLOURS_MAX) or None,
        banner=table.read("banner", _parse_picture),
        terms=table.read("terms", _parse_terms),
        pictures=_read_pictures(table.table("pictures"), prize_ids),
        texts=_read_languages(table),
    )
    if play.language and play.language not in play.languages():
        table.fault("language", f'has no texts; write "en" or "zh", or add [play.texts.{play.language}]')
    size = sum(map(len, (play.banner or "", *(play.pictures or {}).values())))
    if size > PICTURES_CHARS_MAX:
        table.fault("", f"its pictures have {size} characters in all; shrink them to {PICTURES_CHARS_MAX}")
    return play


def _read_pictures(table: Table, prize_ids: Collection[str]) -> dict[str, str] | None:
    pictures = {prize: found for prize in sorted(prize_ids) if (found := table.read(prize, _parse_picture))}
    if len(pictures) > PICTURES_MAX:
        table.fault("", f"has {len(pictures)} pictures; keep at most {PICTURES_MAX}")
    table.refuse_unknown_keys()
    return pictures or None


def _read_languages(play: Table) -> dict[str, dict[str, str]] | None:
    stated = play.read("texts", _parse_languages) or {}
    texts = {tag: _read_texts(Table(stated[tag], f"{play.path}.texts.{tag}", play)) for tag in sorted(stated)}
    return {tag: found for tag, found in texts.items() if found} or None


def _read_texts(table: Table) -> dict[str, str]:
    texts = {name: text for name in TEXTS["en"] if (text := table.text(name))}
    for name, text in texts.items():
        known = _BLANK.findall(TEXTS["en"][name])
        if unknown := [blank for blank in _BLANK.findall(text) if blank not in known]:
            remedy = f"write {known[0]}" if known else "remove it"
            table.fault(name, f"{shown(unknown[0])} cannot be filled in; {remedy}")
    table.refuse_unknown_keys()
    return texts


def _parse_languages(value: Any) -> dict[str, object]:
    if not isinstance(value, Mapping) or not all(isinstance(each, Mapping) for each in value.values()):
        raise ValueError("needs a language; put the texts under a table such as [play.texts.en]")
    if len(value) > LANGUAGES_MAX:
        raise ValueError(f"has {len(value)} languages; keep at most {LANGUAGES_MAX}")
    return {_parse_language(tag): texts for tag, texts in value.items()}


def _parse_language(value: object) -> str:
    if not isinstance(value, str) or not _LANGUAGE.fullmatch(value.lower()):
        raise ValueError(f'{shown(value)} is not a language; write one like "en", "zh" or "pt-br"')
    return value.lower()


def _parse_colour(value: object) -> str:
    if not isinstance(value, str) or not _COLOUR.fullmatch(colour := value.strip().lower()):
        raise ValueError(f'{shown(value)} is not a colour; write one like "#c2185b"')
    return colour if len(colour) == 7 else "#" + "".join(digit * 2 for digit in colour[1:])


def _parse_picture(value: object) -> str:
    if isinstance(value, str):
        short = len(value) <= EMOJI_CHARS_MAX and "\n" not in value and not _CONTROL.search(value)
        if _IMAGE.fullmatch(value) or (short and not value.isascii()):
            return value
    raise ValueError(
        f'{shown(value)} is not a picture; write an emoji, or "data:image/png;base64,..." '
        "(also jpeg, gif, webp or svg+xml)"
    )


def _parse_terms(value: object) -> str:
    if not isinstance(value, str) or not (terms := value.replace("\r\n", "\n").replace("\t", " ").strip()):
        raise ValueError("holds no text; write the terms in double quotes, or leave the key out")
    if len(terms) > TERMS_CHARS_MAX:
        raise ValueError(f"has {len(terms)} characters; shorten it to {TERMS_CHARS_MAX}")
    if control := _CONTROL.search(terms):
        raise ValueError(f"holds the control character U+{ord(control[0]):04X}; remove it")
    return terms
