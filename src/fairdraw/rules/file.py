"""Reads a campaign file, or the same document as JSON, into checked rules."""

import math
import re
import tomllib
from collections.abc import Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Literal
from zoneinfo import ZoneInfo

import msgspec
from msgspec import structs

from fairdraw.errors import Fault, InvalidDocument, TooLarge
from fairdraw.rules.code_sets import CodeSetSpec, read_code_set
from fairdraw.rules.drawings import DRAWINGS_MAX, Drawing, read_drawing, relation_faults
from fairdraw.rules.edits import listed_faults
from fairdraw.rules.guards import LIST_MAX, GuardRules, parse_origin, read_guards
from fairdraw.rules.model import HOME, Exchange, Limits, Rules
from fairdraw.rules.odds import parse_odds
from fairdraw.rules.phases import parse_hours
from fairdraw.rules.play import Play, read_play
from fairdraw.rules.prizes import SEGMENTS_MAX, Prize, read_prize, segments_of
from fairdraw.values.fields import Table
from fairdraw.values.json_syntax import explain_json
from fairdraw.values.text import encoding_of

FILE_BYTES_MAX = 256 * 1024
PRIZES_MAX = 100
CODE_SETS_MAX = 100

_WHEN_BUSY: tuple[Literal["retry", "no_prize"], ...] = ("retry", "no_prize")
_WHEN_BLOCKED: tuple[Literal["refuse", "no_prize"], ...] = ("refuse", "no_prize")
_KEYS_BY_TABLE = {
    "to the top level (above the first [table])": Rules.__struct_fields__,
    "under [limits]": Limits.__struct_fields__,
    "under [guards]": GuardRules.__struct_fields__,
    "under [play]": Play.__struct_fields__,
    "under [[prizes]]": Prize.__struct_fields__,
    "under [[code_sets]]": CodeSetSpec.__struct_fields__,
    "under [[drawings]]": Drawing.__struct_fields__,
}

# tomllib's time and memory grow with the square of a dotted key's depth.
_DEEP_KEY = re.compile(
    r"""(?:^|[{,])[ \t\[]*+(?:(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){16}""",
    re.MULTILINE,
)
_TOO_DEEP = "is nested too deeply; a campaign has only keys, [limits], [guards], [[prizes]] and [[code_sets]]"
# No TOML starts with a brace, or with the comments that people put in JSON.
_JSON_START = re.compile(r"\s*(\{|//|/\*)")
# Tried in order on the line that the TOML parser stopped at.
_SYNTAX_REMEDIES = (
    (r"^\s*(```|~~~)", "remove the Markdown fence lines around the text"),
    (r"^\s*\{", "this looks like JSON; remove all that comes before it, or write TOML"),
    (r"^[^\"]*[“”„‘’«»＂「」]|^[^\"]*\"[^\"]*[“”][^\"]*$", 'replace the curly quotes with straight ones (")'),
    (r"^[^\"]*[\xa0\u200b\u202f\u3000\ufeff]|[\xa0\u200b\u3000]$", "retype its non-breaking or wide spaces"),
    (r"^[^\"]*[\uff01-\uff5e]", "replace the full-width characters with ASCII ones"),
    (
        r"^\s*\[(prizes|code_sets|drawings|drawings\.prizes)\]",
        "start each entry with double brackets, as in [[prizes]]",
    ),
    (r"=\s*\d+([, ']\d{3})+\s*(#|$)", "write the number without separators"),
    (r"=\s*(True|False|TRUE|FALSE)\b", "write true or false in lower case"),
    (r"=\s*\d{4}-", "write a real date, as in 2027-03-07 or 2027-03-07T10:00:00"),
    (r"\\", "double each backslash"),
    (r"", "write each key once, as key = value, with text and odds in double quotes"),
)


def parse_toml(content: bytes | str, source: str = "") -> Rules:
    """Read a campaign file's content, which is TOML or JSON. Raises TooLarge, or InvalidDocument with every fault."""
    raw = content.encode(errors="surrogatepass") if isinstance(content, str) else content
    if len(raw) > FILE_BYTES_MAX:
        raise TooLarge(
            f"{source or 'The campaign file'} is larger than {FILE_BYTES_MAX // 1024} KiB; "
            "check that it is the right file, or shorten it"
        )
    try:
        data = _load(_decode(raw))
    except ValueError as error:
        raise InvalidDocument(source, [Fault("", str(error))]) from None
    return parse_rules(data, source)


def parse_rules(data: Mapping[str, object], source: str = "") -> Rules:
    """Check a decoded document, in which None means left out. Raises InvalidDocument with every fault."""
    table = Table(data)
    campaign_id = table.required_id("id")
    name = table.text("name") or campaign_id
    timezone = table.timezone("timezone") or "UTC"
    starts, ends = table.period("starts", "ends", ZoneInfo(timezone))
    rules = Rules(
        id=campaign_id,
        name=name,
        database=_read_database(table),
        timezone=timezone,
        starts=starts,
        ends=ends,
        hours=table.read("hours", parse_hours),
        when_busy=table.choice("when_busy", _WHEN_BUSY) or "retry",
        when_blocked=table.choice("when_blocked", _WHEN_BLOCKED) or "refuse",
        origins=table.each("origins", parse_origin, LIST_MAX) or (),
        limits=_read_limits(table.table("limits")),
        guards=_read_guards(table.table("guards")),
        code_sets=_read_code_sets(table, timezone),
        exchanges=_read_exchanges(table),
        prizes=(prizes := _read_prizes(table, timezone)),
        drawings=(drawings := _read_drawings(table, timezone, prizes)),
        play=_read_play(table.table("play"), prizes, drawings),
        public_proof=table.boolean("public_proof") or False,
        rehearsal=table.boolean("rehearsal") or False,
    )
    for field, message in relation_faults(rules.drawings, prizes, starts, ends):
        table.fault(field, message)
    for at, prize in enumerate(rules.prizes):
        for field, message in listed_faults(rules, prize):
            table.fault(f"prizes[{at}].{field}", message)
    table.refuse_unknown_keys(_KEYS_BY_TABLE)
    table.raise_faults(source)
    # msgspec omits a default only if it is that very object, and equal rules must give equal JSON.
    defaults = {f.name: f.default for f in structs.fields(rules) if getattr(rules, f.name) == f.default}
    return structs.replace(rules, **defaults)


def _decode(raw: bytes) -> str:
    try:
        text = raw.decode(encoding_of(raw))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"line {line} is not UTF-8: the file has a legacy encoding, such as GBK or Windows-1252, "
            "or is not text; save it as UTF-8"
        ) from None
    # Ctrl-Z is the end-of-file mark that Windows' `copy` appends.
    return re.sub(r"\r\r?\n|\r", "\n", text.lstrip("\ufeff").rstrip("\x1a"))


def _load(text: str) -> dict[str, object]:
    if not text.strip():
        raise ValueError("is empty; a campaign needs an id and at least one [[prizes]] table")
    if _JSON_START.match(text):
        return _load_json(text.encode())
    if _DEEP_KEY.search(text):
        raise ValueError(_TOO_DEEP)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(_explain_syntax(str(error), text)) from None
    except ValueError:
        raise ValueError("holds a number with thousands of digits; shorten it") from None


def _load_json(document: bytes) -> dict[str, object]:
    try:
        return msgspec.json.decode(document, type=dict[str, object])
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except msgspec.ValidationError:
        raise ValueError("holds a number that is too large to read; shorten it") from None
    except msgspec.DecodeError as error:
        raise ValueError(explain_json(error, document)) from None


def _explain_syntax(error: str, text: str) -> str:
    lines = text.split("\n")
    position = re.search(r"at line (\d+), column \d+\)$", error)
    number = int(position[1]) if position else len(lines)
    line = lines[number - 1][:500]
    cause = error.rpartition(" (at ")[0][:120]
    remedy = next(remedy for pattern, remedy in _SYNTAX_REMEDIES if re.search(pattern, line))
    return f"line {number} is not valid TOML ({cause}); {remedy}"


def _read_database(campaign: Table) -> str | None:
    database = campaign.id("database")
    return None if database == HOME else database


def _read_limits(table: Table) -> Limits:
    limits = Limits(**{key: table.whole(key) for key in Limits.__struct_fields__})
    table.refuse_unknown_keys(_KEYS_BY_TABLE)
    return limits


def _read_guards(table: Table) -> GuardRules:
    guards = read_guards(table)
    table.refuse_unknown_keys(_KEYS_BY_TABLE)
    return guards


def _read_play(table: Table, prizes: Sequence[Prize], drawings: Sequence[Drawing]) -> Play:
    drawn = {prize.id for drawing in drawings for prize in drawing.prizes}
    play = read_play(table, {prize.id for prize in prizes} | drawn)
    table.refuse_unknown_keys(_KEYS_BY_TABLE)
    return play


def _read_code_sets(campaign: Table, timezone: str) -> tuple[CodeSetSpec, ...]:
    tables = campaign.tables("code_sets", CODE_SETS_MAX)
    specs = tuple(read_code_set(table, timezone) for table in tables)
    for table in tables:
        table.refuse_unknown_keys(_KEYS_BY_TABLE)
    Table.refuse_repeated_ids(tables, [spec.id for spec in specs])
    return specs


def _read_prizes(campaign: Table, timezone: str) -> tuple[Prize, ...]:
    tables = campaign.tables("prizes", PRIZES_MAX, required=not campaign.is_filled("drawings"))
    prizes = tuple(read_prize(table, ZoneInfo(timezone), has_end=campaign.has("ends")) for table in tables)
    for table in tables:
        table.refuse_unknown_keys(_KEYS_BY_TABLE)
    Table.refuse_repeated_ids(tables, [prize.id for prize in prizes])
    consolations = [table for table, prize in zip(tables, prizes, strict=True) if prize.consolation]
    for table in consolations[1:]:
        table.fault("consolation", f"{consolations[0].path} is already the consolation; give this one odds")
    if (total := _total_odds(prizes, None)) > 1:
        campaign.fault("prizes", f"the odds sum to {_percent(total)}; lower them to 100% or less in all")
    _check_segments(campaign, prizes)
    return prizes


def _check_segments(campaign: Table, prizes: Sequence[Prize]) -> None:
    segments = segments_of(prizes)
    if len(segments) > SEGMENTS_MAX:
        campaign.fault("prizes", f"they name {len(segments)} segments; keep at most {SEGMENTS_MAX} in all")
        return
    for segment in segments:
        if (total := _total_odds(prizes, segment)) > 1:
            last = max(at for at, prize in enumerate(prizes) if segment in (prize.odds_by_segment or ()))
            campaign.fault(
                f"prizes[{last}].odds_by_segment.{segment}",
                f"this segment's odds sum to {_percent(total)}, with the plain odds of prizes that do not name it; "
                "lower them to 100% or less in all",
            )


def _total_odds(prizes: Sequence[Prize], segment: str | None) -> Fraction:
    stated = (prize.odds_for(segment) for prize in prizes)
    return sum(map(parse_odds, filter(None, stated)), Fraction(0))


def _read_exchanges(campaign: Table) -> tuple[Exchange, ...]:
    exchanges: dict[str, Exchange] = {}
    for table in campaign.tables("exchanges", CODE_SETS_MAX):
        exchange = Exchange(table.required_id("code_set"), table.whole("chances", 1, 1_000_000) or 1)
        if exchange.code_set and exchange.code_set in exchanges:
            table.fault("code_set", "has an exchange already; keep one of them")
        exchanges.setdefault(exchange.code_set, exchange)
        table.refuse_unknown_keys(_KEYS_BY_TABLE)
    return tuple(exchanges.values())


def _read_drawings(campaign: Table, timezone: str, prizes: Sequence[Prize]) -> tuple[Drawing, ...]:
    tables = campaign.tables("drawings", DRAWINGS_MAX)
    drawings = tuple(read_drawing(table, ZoneInfo(timezone), prizes) for table in tables)
    for table in tables:
        table.refuse_unknown_keys(_KEYS_BY_TABLE)
    Table.refuse_repeated_ids(tables, [drawing.id for drawing in drawings])
    return drawings


def _percent(share: Fraction) -> str:
    """A share in per cent, rounded up so that a sum just past 100% never reads as 100%."""
    millionths = share * 100 * 10**6
    number = f"{Decimal(math.ceil(millionths)).scaleb(-6).normalize():f}%"
    return number if millionths.denominator == 1 else f"about {number}"
