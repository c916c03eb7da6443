"""Format 2 of the log: format 1, with more keys in its rules, and drawings. docs/reference/log.md specifies it.

This module is pure, and is frozen once it is released. Like format 1, it repeats the campaign file's limits on purpose.
"""

import math
import re
from datetime import datetime
from typing import Any

import msgspec

from fairdraw.rules.formats import v1
from fairdraw.rules.formats.shapes import (
    List,
    Map,
    Shape,
    Table,
    check_values,
    is_boolean,
    matching,
    one_of,
    require,
    whole,
)

# The names under `[play.texts.*]` that format 1 lacks.
NEW_TEXT_NAMES = (
    "grid",
    "amount_off",
    "percent_off",
    "max_discount",
    "min_spend",
    "valid_from",
    "valid_until",
    "code_redeemed",
    "code_expired",
    "code_voided",
    "check_result",
    "proof",
    "guarantee",
    "odds_differ",
    "by_guarantee",
    "drawings",
    "all_drawings",
    "entries_open",
    "entries_close",
    "entries_closed",
    "online_close",
    "online_closed",
    "draw_due",
    "drawn",
    "ticket_per_draw",
    "ticket_per_player",
    "leftover",
    "ticket_earned",
    "your_tickets",
    "drawing_won",
    "drawing_reserve",
    "drawing_forfeited",
    "drawing_not_picked",
    "enter",
    "enter_again",
    "enter_ready",
    "entering",
    "entered",
    "code_coming",
    "claim",
    "claim_by",
    "claim_send",
    "claim_sending",
    "claim_received",
    "claim_correct",
    "claim_again",
    "claim_check",
    "claim_failed",
    "claim_fulfilled",
    "claim_missed",
    "claim_lapsed",
    "field_name",
    "field_address",
    "field_phone",
    "field_email",
    "no_chances_yet",
    "prizes_gone",
    "prizes_gone_today",
    "prizes_gone_for_now",
    "win_limit",
    "still_consolation",
    "still_ticket",
    "last_day",
    "gone_today",
    "gone_for_now",
    "at_limit",
    "pack_needed",
    "pack_label",
    "pack_how",
    "pack_send",
    "pack_added",
    "pack_unknown",
    "pack_used",
    "pack_expired",
    "pack_voided",
    "pack_not_yet",
    "pack_held",
    "pack_wrong",
    "pack_not_yours",
    "pack_too_many",
    "pack_wait",
    "pack_failed",
)

SEGMENTS_MAX = 20
PLACES_MAX = 10_000
ENTRANTS_AN_ENTRY_MAX = 5_000
TIME_MS_MAX = 230_000_000_000_000

_METADATA_BYTES_MAX = 4_096
_METADATA_DEPTH_MAX = 5
_METADATA_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def _is_metadata(value: Any) -> bool:
    if not isinstance(value, dict) or len(msgspec.json.encode(value)) > _METADATA_BYTES_MAX:
        return False
    return _is_plain(value, 1)


def _is_plain(value: Any, depth: int) -> bool:
    """Whether metadata may hold this value at this depth."""
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        return depth <= _METADATA_DEPTH_MAX and all(_is_plain(item, depth + 1) for item in value)
    if isinstance(value, str):
        return not _METADATA_CONTROL.search(value)
    if isinstance(value, msgspec.Raw):
        return math.isfinite(float(bytes(value)))
    return value is None or abs(value) < 2**63


_is_money = matching(r"(?:0|[1-9][0-9]{0,14})(?:\.[0-9]{1,12})?")

_WORTH = Table(
    {
        "amount": _is_money,
        "percent": matching(r"100|(?:0|[1-9][0-9]?)(?:\.[0-9]{1,4})?"),
        "currency": matching(r"[A-Z]{3}"),
        "min_spend": _is_money,
        "max_discount": _is_money,
    }
)
CODE_SET = v1.CODE_SET.with_keys(
    alphabet=one_of("digits", "alphanumeric"),
    prefix=matching(r"[A-Z0-9]{0,12}"),
    uses_per_user=whole(1, 10_000),
    owner_only=is_boolean,
    valid_days=whole(1, 36_500),
    worth=_WORTH,
    metadata=_is_metadata,
)
_CLAIM: dict[str, Shape] = {
    "claim_days": whole(1, 3_650),
    "claim_fields": List(matching(r"[a-z][a-z0-9_]{0,39}"), 20),
}
PRIZE = v1.PRIZE.with_keys(
    label=v1.is_text,
    metadata=_is_metadata,
    odds_by_segment=Map(v1.is_id, v1.PRIZE.keys["odds"], SEGMENTS_MAX),
    guaranteed_by=whole(1, 10**6),
    **_CLAIM,
)
_DRAWING_PRIZE = Table(
    {
        "id": v1.is_id,
        "name": v1.is_text,
        "count": whole(1, PLACES_MAX),
        "leftover_of": v1.is_id,
        "code_set": v1.is_id,
        "value": v1.is_cost,
        "metadata": _is_metadata,
        **_CLAIM,
    },
    required=("id", "name"),
)
_is_ticket_rule = one_of("per_draw", "per_player")
_DRAWING = Table(
    {
        "id": v1.is_id,
        "name": v1.is_text,
        "opens": v1.is_instant,
        "closes": v1.is_instant,
        "wait_minutes": whole(0, 43_200),
        "tickets": _is_ticket_rule,
        "reserves": whole(0, PLACES_MAX),
        "prizes": List(_DRAWING_PRIZE, 100),
    },
    required=("id", "name", "prizes"),
)
_TEXTS = Table(dict.fromkeys((*v1.TEXT_NAMES, *NEW_TEXT_NAMES), v1.is_text))
PLAY = v1.PLAY.with_keys(game=one_of("wheel", "grid"), texts=Map(v1.is_language, _TEXTS, 20))
RULES = v1.RULES._replace(required=("id", "name")).with_keys(
    code_sets=List(CODE_SET, 100),
    prizes=List(PRIZE, 100),
    play=PLAY,
    drawings=List(_DRAWING, 400),
    public_proof=is_boolean,
    rehearsal=is_boolean,
)
_is_digest = matching(r"[0-9a-f]{64}")
# Format 1's draw, with one more member before its closing brace.
_DRAW = re.compile(
    v1.FORMAT.draw.pattern.removesuffix(r"\}") + r'(?:,"segment":"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")?\}'
)
ENTRIES = v1.ENTRIES | {
    "create": v1.ENTRIES["create"].with_keys(format=whole(2, 2)),
    "rules": v1.ENTRIES["rules"].with_keys(rules=RULES),
    "draw": v1.ENTRIES["draw"].with_keys(segment=v1.is_id),
    "revoke_win": v1.ENTRIES["revoke_win"].with_keys(lapsed=is_boolean),
    "entrants": v1.entry(drawing=v1.is_id, players=Map(v1.is_alias, whole(1, 10**6), ENTRANTS_AN_ENTRY_MAX)),
    "close_drawing": v1.entry(drawing=v1.is_id),
    "seal": v1.entry(drawing=v1.is_id, entrants=whole(), tickets=whole(), digest=_is_digest),
    "beacon": v1.entry(drawing=v1.is_id, round=whole(1), signature=matching(r"[0-9a-f]{96}")),
    "pick": v1.entry(drawing=v1.is_id, place=whole(1, PLACES_MAX), player=v1.is_alias),
}
_TERMS = Table(
    {
        "fairdraw_drawing": whole(2, 2),
        "campaign": v1.is_id,
        "commitment": _is_digest,
        "drawing": v1.is_id,
        "opens": whole(0, TIME_MS_MAX),
        "closes": whole(1, TIME_MS_MAX),
        "round": whole(1, TIME_MS_MAX // 3_000),
        "tickets": _is_ticket_rule,
        "reserves": whole(0, PLACES_MAX),
        "prizes": List(Table({"id": v1.is_id, "name": v1.is_text, "count": whole(0, PLACES_MAX)}), 100),
    }
)


def check_terms(terms: dict[str, Any]) -> None:
    """Check the first line of a proof file, which has each of its keys and no other. Raises Invalid."""
    check_values(_TERMS, terms)
    prizes = terms["prizes"]
    require(_have_distinct_ids(prizes), "prizes")
    require(terms["reserves"] + sum(prize["count"] for prize in prizes) <= PLACES_MAX, "prizes")


def _have_distinct_ids(tables: list[dict[str, Any]]) -> bool:
    return len({table["id"] for table in tables}) == len(tables)


def _check_relations(rules: dict[str, Any], prefix: str) -> None:
    drawings = rules.get("drawings", [])
    v1.check_instant_prizes(rules, prefix, at_least=0 if drawings else 1)
    _check_tiers(rules.get("prizes", []), f"{prefix}prizes")
    require(_have_distinct_ids(drawings), f"{prefix}drawings")
    # A stock is taken out once a drawing has it, so that no two give away the same leftover.
    stocks = {prize["id"]: prize["stock"] for prize in rules.get("prizes", []) if "stock" in prize}
    for index, drawing in enumerate(drawings):
        _check_drawing(drawing, rules.get("ends"), stocks, f"{prefix}drawings[{index}]")


def _check_tiers(prizes: list[dict[str, Any]], path: str) -> None:
    for index, prize in enumerate(prizes):
        for key in ("odds_by_segment", "guaranteed_by"):
            require(key not in prize or "odds" in prize, f"{path}[{index}].{key}")
    segments = {name for prize in prizes for name in prize.get("odds_by_segment", ())}
    require(len(segments) <= SEGMENTS_MAX, path)
    rolled = [prize for prize in prizes if "odds" in prize]
    for segment in segments:
        odds = (prize.get("odds_by_segment", {}).get(segment, prize["odds"]) for prize in rolled)
        require(sum(map(v1.read_odds, odds)) <= 1, path)


def _check_drawing(drawing: dict[str, Any], ends: str | None, stocks: dict[str, int], path: str) -> None:
    require("closes" in drawing or ends, f"{path}.closes")
    closes = datetime.fromisoformat(drawing.get("closes") or str(ends))
    require("opens" not in drawing or datetime.fromisoformat(drawing["opens"]) < closes, f"{path}.opens")
    prizes = drawing["prizes"]
    require(prizes and _have_distinct_ids(prizes), f"{path}.prizes")
    places = drawing.get("reserves", 5)
    for index, prize in enumerate(prizes):
        require(("count" in prize) != ("leftover_of" in prize), f"{path}.prizes[{index}]")
        if "count" in prize:
            places += prize["count"]
            continue
        is_over = ends is not None and datetime.fromisoformat(ends) <= closes
        require(is_over and prize["leftover_of"] in stocks, f"{path}.prizes[{index}].leftover_of")
        places += stocks.pop(prize["leftover_of"])
    require(places <= PLACES_MAX, path)


FORMAT = v1.FORMAT._replace(number=2, draw=_DRAW, entries=ENTRIES, check_relations=_check_relations)
