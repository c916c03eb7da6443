"""Format 1 of the log: its entries, the keys of its rules, and what each may hold. docs/reference/log.md specifies it.

This module is frozen, and pure. It repeats limits that the campaign file has too, on purpose: those may
change, and a log that was once valid must stay so.
"""

import re
from collections.abc import Callable, Mapping
from datetime import datetime
from fractions import Fraction
from typing import Any, NamedTuple

import msgspec

from fairdraw.rules.formats.faults import Invalid, Unknown

# Rules can list 5,000 moments for each of 100 prizes. Every other entry is small.
ENTRY_BYTES_MAX = 20_000_000
ENTRY_VALUES_MAX = 1_000_000
SCHEDULE_MS_MAX = 1_098 * 86_400_000
# A player may be given 1,000, and one batch of exchanges can add as many again.
OPEN_GRANTS_MAX = 2_000

_Test = Callable[[Any], object]


class _Table(NamedTuple):
    keys: Mapping[str, "_Shape"]
    required: tuple[str, ...] = ()


class _List(NamedTuple):
    item: "_Shape"
    count_max: int


class _Map(NamedTuple):
    """A table whose keys the operator chooses."""

    key: _Test
    value: "_Shape"
    count_max: int


_Shape = _Table | _List | _Map | _Test

_ID = r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}"
_NUMBER = r"(?:0|[1-9][0-9]{0,18})"
_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_TIME = r"(?:[01][0-9]|2[0-3]):[0-5][0-9]"
_CONTROL = r"\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069"
_DRAW = re.compile(
    rf'\{{"seq":{_NUMBER},"at":{_NUMBER},"type":"draw","player":"[0-9a-f]{{32}}","n":{_NUMBER}'
    rf'(?:,"prize":"{_ID}")?(?:,"blocked":true)?(?:,"grant":{_NUMBER})?\}}'
)
_INSTANT = re.compile(rf"{_DATE}T{_TIME}:[0-9]{{2}}(?:\.[0-9]{{3}}(?:000)?)?(?:Z|[+-]{_TIME})")
_HOURS = re.compile(rf"({_TIME})-({_TIME}|24:00)")
_GROUPED = r"[0-9]+|[1-9][0-9]{0,2}(?:,[0-9]{3})+"
_RATIO = re.compile(rf"({_GROUPED}) *(?:/|in) *({_GROUPED})")
_PERCENT = re.compile(r"(?![1-9][0-9]{0,2},[0-9]{3} *%)([0-9]*[.,]?[0-9]+) *%")
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_WIDE_SPACES = dict.fromkeys((0xA0, 0x2009, 0x202F, 0x3000), 0x20)
_TO_ASCII = _FULL_WIDTH | _WIDE_SPACES

# A number with a fraction is kept as it was spelt, so that the JSON can be written again to the byte.
_decode = msgspec.json.Decoder(float_hook=msgspec.Raw).decode


def read_odds(text: str) -> Fraction:
    """The chance that logged odds stand for. Raises ValueError."""
    plain = text.translate(_TO_ASCII).strip(" ").lower()
    if percent := _PERCENT.fullmatch(plain):
        return Fraction(percent[1].replace(",", ".")) / 100
    if ratio := _RATIO.fullmatch(plain):
        wins = int(ratio[1].replace(",", ""))
        draws = int(ratio[2].replace(",", ""))
        if draws:
            return Fraction(wins, draws)
    raise ValueError("not odds")


def _matching(pattern: str) -> _Test:
    compiled = re.compile(pattern)
    return lambda value: isinstance(value, str) and compiled.fullmatch(value)


def _whole(low: int = 0, high: int = 10**15) -> _Test:
    return lambda value: type(value) is int and low <= value <= high


def _one_of(*words: str) -> _Test:
    return lambda value: value in words


def _is_boolean(value: Any) -> bool:
    return isinstance(value, bool)


def _is_odds(value: Any) -> bool:
    return isinstance(value, str) and len(value) <= 32 and read_odds(value) <= 1


def _is_hours(value: Any) -> bool:
    found = _HOURS.fullmatch(value) if isinstance(value, str) else None
    return found is not None and found[1] < found[2]


def _is_instant(value: Any) -> bool:
    if not isinstance(value, str) or not _INSTANT.fullmatch(value):
        return False
    return 1970 <= datetime.fromisoformat(value).year <= 9001


def _is_moments(value: Any) -> bool:
    if not isinstance(value, list):
        return bool(value == "random")
    return 1 <= len(value) <= 5_000 and all(map(_is_instant, value))


def _is_cost(value: Any) -> bool:
    if isinstance(value, msgspec.Raw):
        return len(value) <= 32 and 0 <= float(bytes(value)) <= 1e12
    return type(value) is int and 0 <= value <= 10**12


_is_id = _matching(_ID)
_is_alias = _matching(r"[0-9a-f]{32}")
_is_text = _matching(rf"[^\n{_CONTROL}]{{1,200}}")
_is_zone = _matching(r"(?!localtime$|Factory$)[A-Za-z0-9_+-]{1,40}(?:/[A-Za-z0-9_+-]{1,40}){0,3}")
_is_colour = _matching(r"#[0-9a-f]{6}")
_is_language = _matching(r"[a-z]{2,3}(?:-[a-z0-9]{2,8}){0,2}")
_is_origin = _matching(r"\*|[a-z][a-z0-9+.-]*://(?:[a-z0-9.-]{1,253}|\[[0-9a-f:]+\])(?::[0-9]{1,5})?")
_is_range = _matching(r"[0-9a-f:.]{2,45}/[0-9]{1,3}")
_is_picture = _matching(
    rf"data:image/(?:png|jpeg|gif|webp|svg\+xml);base64,[A-Za-z0-9+/]{{1,40000}}={{0,2}}|[^\n{_CONTROL}]{{1,12}}"
)

_TEXT_NAMES = (
    *("spin", "spin_again", "retry", "wheel", "no_prize", "ready", "spinning", "won", "consolation", "lost"),
    *("chances", "no_chances", "come_back", "all_drawn", "not_started", "outside_hours", "paused", "ended"),
    *("busy", "offline", "blocked", "no_token", "expired", "my_prizes", "none_yet", "more", "revoked"),
    *("copy", "copied", "qr", "odds", "odds_note", "by_moment", "by_consolation", "sold_out", "terms"),
    "no_script",
)
_LIMITS = _Table(
    {
        "draws_per_user": _whole(),
        "draws_per_user_per_day": _whole(),
        "wins_per_user": _whole(),
        "draws": _whole(),
        "draws_per_day": _whole(),
    }
)
_GUARDS = _Table(
    {
        "requests_per_ip": _whole(0, 10_000),
        "requests_per_user": _whole(0, 1_000),
        "requests_per_device": _whole(0, 1_000),
        "gateways": _List(_is_range, 200),
        "bots": _one_of("enforce", "observe", "off"),
        "accounts_per_device": _whole(0, 63),
        "devices_per_account": _whole(0, 63),
        "addresses_per_account": _whole(0, 63),
        "block_minutes": _whole(0, 525_600),
    }
)
_CODE_SET = _Table(
    {
        "id": _is_id,
        "source": _one_of("generated", "imported", "partner"),
        "length": _whole(1, 18),
        "check_digit": _is_boolean,
        "uses": _whole(1, 10**9),
        "timezone": _is_zone,
        "valid_from": _is_instant,
        "expires": _is_instant,
    },
    required=("id",),
)
_EXCHANGE = _Table({"code_set": _is_id, "chances": _whole(1, 10**6)}, required=("code_set", "chances"))
_PRIZE = _Table(
    {
        "id": _is_id,
        "name": _is_text,
        "odds": _is_odds,
        "moments": _is_moments,
        "consolation": _is_boolean,
        "stock": _whole(),
        "stock_per_day": _whole(),
        "pace": _one_of("hour", "day"),
        "pace_stock": _whole(1),
        "carry_over": _is_boolean,
        "per_user": _whole(),
        "code_set": _is_id,
        "value": _is_cost,
    },
    required=("id", "name"),
)
_PLAY = _Table(
    {
        "language": _is_language,
        "background": _is_colour,
        "accent": _is_colour,
        "segments": _List(_is_colour, 12),
        "banner": _is_picture,
        "terms": _matching(rf"[^{_CONTROL}]{{1,5000}}"),
        "pictures": _Map(_is_id, _is_picture, 100),
        "texts": _Map(_is_language, _Table(dict.fromkeys(_TEXT_NAMES, _is_text)), 20),
    }
)
_RULES = _Table(
    {
        "id": _is_id,
        "name": _is_text,
        "database": _is_id,
        "timezone": _is_zone,
        "starts": _is_instant,
        "ends": _is_instant,
        "hours": _is_hours,
        "when_busy": _one_of("retry", "no_prize"),
        "when_blocked": _one_of("refuse", "no_prize"),
        "origins": _List(_is_origin, 200),
        "limits": _LIMITS,
        "guards": _GUARDS,
        "code_sets": _List(_CODE_SET, 100),
        "exchanges": _List(_EXCHANGE, 100),
        "prizes": _List(_PRIZE, 100),
        "play": _PLAY,
    },
    required=("id", "name", "prizes"),
)


def _entry(*, optional: tuple[str, ...] = (), **members: _Shape) -> _Table:
    keys = {"seq": _whole(1), "at": _whole(), "type": _is_id, **members}
    return _Table(keys, required=tuple(key for key in keys if key not in optional))


_ENTRIES = {
    "create": _entry(format=_whole(1, 1), campaign=_is_id, commitment=_matching(r"[0-9a-f]{64}")),
    "rules": _entry(version=_whole(1), rules=_RULES),
    "draw": _entry(
        player=_is_alias,
        n=_whole(1),
        prize=_is_id,
        blocked=_is_boolean,
        grant=_whole(1),
        optional=("prize", "blocked", "grant"),
    ),
    "grant": _entry(player=_is_alias, count=_whole(1, 10**6), expires=_whole(1), optional=("expires",)),
    "revoke_grant": _entry(player=_is_alias, grant=_whole(1)),
    "revoke_win": _entry(draw=_whole(1), prize=_is_id, restock=_is_boolean, optional=("restock",)),
    "pause": _entry(),
    "resume": _entry(),
    "shortage": _entry(code_set=_is_id),
    "resupply": _entry(code_set=_is_id),
    "close": _entry(),
}


def check_entry(body: str) -> None:
    """Check one entry by itself. Whether it follows from those before it is for the replay to say."""
    if _DRAW.fullmatch(body):
        return
    entry = _read_table(body)
    kind = entry.get("type")
    if not isinstance(kind, str):
        raise Invalid("type")
    if kind not in _ENTRIES:
        raise Unknown("type", kind)
    _refuse_unknown_keys(_ENTRIES[kind], entry, "")
    # A repeated or escaped member could show one thing to a reader and another to the replay.
    if kind == "draw" or msgspec.json.encode(entry).decode() != body:
        raise Invalid("")
    _check_values(_ENTRIES[kind], entry, "")
    if kind == "rules":
        _check_relations(entry["rules"], "rules.")


def check_rules(document: str) -> None:
    """Check that this format can hold a version of the rules."""
    rules = _read_table(document)
    _refuse_unknown_keys(_RULES, rules, "")
    _check_values(_RULES, rules, "")
    _check_relations(rules, "")


def check_rule_keys(document: str) -> None:
    """Check the keys alone, for rules whose values were checked when they were stored."""
    _refuse_unknown_keys(_RULES, _read_table(document), "")


def _read_table(text: str) -> dict[str, Any]:
    # Counted first, since each value costs many times more in memory than in JSON.
    if len(text) > ENTRY_BYTES_MAX or sum(map(text.count, ",[{")) > ENTRY_VALUES_MAX:
        raise Invalid("")
    try:
        table = _decode(text)
    except (ValueError, RecursionError):
        raise Invalid("") from None
    if not isinstance(table, dict):
        raise Invalid("")
    return table


def _below(path: str, key: str) -> str:
    return f"{path}.{key}" if path else key


def _refuse_unknown_keys(shape: _Shape, value: Any, path: str) -> None:
    if isinstance(shape, _Table) and isinstance(value, dict):
        for key, member in value.items():
            if key not in shape.keys:
                raise Unknown("key", _below(path, key))
            if isinstance(member, dict | list):
                _refuse_unknown_keys(shape.keys[key], member, _below(path, key))
    elif isinstance(shape, _List) and isinstance(value, list):
        for index, item in enumerate(value):
            _refuse_unknown_keys(shape.item, item, f"{path}[{index}]")
    elif isinstance(shape, _Map) and isinstance(value, dict):
        for key, member in value.items():
            _refuse_unknown_keys(shape.value, member, _below(path, key))


def _check_values(shape: _Shape, value: Any, path: str) -> None:
    if isinstance(shape, _Table):
        _require(isinstance(value, dict), path)
        for key in shape.required:
            _require(key in value, _below(path, key))
        for key, member in value.items():
            _check_values(shape.keys[key], member, _below(path, key))
    elif isinstance(shape, _List):
        _require(isinstance(value, list) and len(value) <= shape.count_max, path)
        for index, item in enumerate(value):
            _check_values(shape.item, item, f"{path}[{index}]")
    elif isinstance(shape, _Map):
        _require(isinstance(value, dict) and len(value) <= shape.count_max, path)
        for key, member in value.items():
            _require(shape.key(key), path)
            _check_values(shape.value, member, _below(path, key))
    else:
        try:
            _require(shape(value), path)
        except ValueError:
            raise Invalid(path) from None


def _check_relations(rules: dict[str, Any], prefix: str) -> None:
    """Check what no value shows by itself, as far as it bears on a draw."""
    starts = datetime.fromisoformat(rules["starts"]) if "starts" in rules else None
    ends = datetime.fromisoformat(rules["ends"]) if "ends" in rules else None
    if starts and ends:
        _require(starts < ends, f"{prefix}ends")
    prizes, path = rules["prizes"], f"{prefix}prizes"
    _require(0 < len({prize["id"] for prize in prizes}) == len(prizes), path)
    _require(sum(prize.get("consolation", False) for prize in prizes) <= 1, path)
    _require(sum(read_odds(prize["odds"]) for prize in prizes if "odds" in prize) <= 1, path)
    for index, prize in enumerate(prizes):
        _check_prize(prize, starts, ends, f"{path}[{index}]")


def _check_prize(prize: dict[str, Any], starts: datetime | None, ends: datetime | None, path: str) -> None:
    ways_to_win = ("odds" in prize) + ("moments" in prize) + prize.get("consolation", False)
    _require(ways_to_win == 1, path)
    if "pace" not in prize:
        _require("pace_stock" not in prize and prize.get("carry_over", True), f"{path}.pace")
    if "pace" not in prize and "moments" not in prize:
        return
    if ends is None or "stock" not in prize or ("pace" in prize and "moments" in prize):
        raise Invalid(path)
    if prize.get("moments") == "random":
        _require(prize["stock"] <= 10_000_000, f"{path}.stock")
    elif "moments" in prize:
        moments = list(map(datetime.fromisoformat, prize["moments"]))
        _require(prize["stock"] == len(moments), f"{path}.stock")
        _require(moments == sorted(moments), f"{path}.moments")
        _require((starts is None or starts <= moments[0]) and moments[-1] < ends, f"{path}.moments")


def _require(holds: object, path: str) -> None:
    if not holds:
        raise Invalid(path)
