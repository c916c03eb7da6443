"""Checks the chain, rolls and moments by docs/reference/log.md, with standard Python alone.

It checks that each prize was landed on, due or guaranteed. It leaves out limits, caps and pacing, so it cannot say
that a loss should have been a win.
"""

import hmac
import json
import unicodedata
from collections import Counter
from datetime import datetime, timedelta
from fractions import Fraction
from hashlib import sha256
from itertools import accumulate, count
from math import inf
from zoneinfo import ZoneInfo

FORMAT_2_KEYS = {"alphabet", "prefix", "uses_per_user", "owner_only", "valid_days", "worth", "metadata"}
FORMAT_2_KEYS |= {"odds_by_segment", "guaranteed_by", "label", "game", "rehearsal"}


def mac(seed, *fields):
    parts = [field.to_bytes(8) if isinstance(field, int) else field.encode() for field in fields]
    return int.from_bytes(hmac.digest(seed, b"".join(len(p).to_bytes(4) + p for p in parts), "sha256"))


def fraction(odds):
    text = unicodedata.normalize("NFKC", odds).strip().lower().replace(" ", "")
    if text.endswith("%"):
        return Fraction(text[:-1].replace(",", ".")) / 100
    return Fraction(text.replace(",", "").replace("in", "/"))


def lands(seed, odds, alias, n):
    edges, low, width = list(accumulate(map(fraction, odds))), 0, Fraction(1)
    for block in count():
        width /= 2**256
        low += mac(seed, alias, n, block) * width
        if not any(low < edge < low + width for edge in edges):
            break
    return next((place for place, edge in enumerate(edges) if low < edge), None)


def ms(instant):
    return round(
        (datetime.fromisoformat(instant) if isinstance(instant, str) else instant).timestamp() * 1000
    )


def windows(rules, since):
    first, end = max(since, ms(rules["starts"]) if "starts" in rules else 0), ms(rules["ends"])
    times = [
        timedelta(hours=int(t[:2]), minutes=int(t[3:])) for t in rules.get("hours", "00:00-24:00").split("-")
    ]
    local = datetime.fromtimestamp(first // 1000, ZoneInfo(rules.get("timezone", "UTC")))
    day = local.replace(hour=0, minute=0, second=0, fold=0)
    while ms(day) < end:
        opens, closes = max(first, ms(day + times[0])), min(end, ms(day + times[1]))
        if opens < closes:
            yield opens, closes
        day += timedelta(days=1)


def moment(seed, rules, prize, since, k):
    if isinstance(prize.get("moments"), list):
        return ms(prize["moments"][k])
    spans = list(windows(rules, since))
    total = sum(closes - opens for opens, closes in spans)
    low, high = total * k // prize["stock"], total * (k + 1) // prize["stock"]
    offset = low + mac(seed, "moment", prize["id"], k) * (high - low) // 2**256
    for opens, closes in spans:
        if offset < closes - opens:
            return opens + offset
        offset -= closes - opens
    raise AssertionError("the prize has no such moment")


def rolled_on(seed, prizes, entry):
    """The id of the prize that a draw's roll lands on, by its segment's odds."""
    rolled = [prize for prize in prizes.values() if "odds" in prize]
    odds = [prize.get("odds_by_segment", {}).get(entry.get("segment"), prize["odds"]) for prize in rolled]
    place = lands(seed, odds, entry["player"], entry["n"])
    return None if place is None else rolled[place]["id"]


def verify(lines):
    """Returns how many wins were checked."""
    header, head, wins = json.loads(lines[0]), "0" * 64, Counter()
    seed, since, given, made = bytes.fromhex(header["seed"]), {}, Counter(), Counter()
    assert sha256(seed).hexdigest() == header["commitment"]
    log_format = header["fairdraw_audit"]
    assert log_format in (1, 2) and log_format == json.loads(lines[1])["entry"]["format"]
    for line in lines[1:-1]:
        head, entry = sha256((head + line[54:-1]).encode()).hexdigest(), json.loads(line)["entry"]
        assert json.loads(line)["receipt"] == head[:32]
        if entry["type"] == "rules":
            rules = entry["rules"]
            for table in (*rules.get("code_sets", []), *rules.get("prizes", [])):
                assert log_format == 2 or FORMAT_2_KEYS.isdisjoint(table)
            prizes = {prize["id"]: prize for prize in rules.get("prizes", [])}
            segments = {name for prize in prizes.values() for name in prize.get("odds_by_segment", ())}
            since = {name: since.get(name, entry["at"]) for name in prizes if "moments" in prizes[name]}
        elif entry["type"] == "revoke_win":
            given[entry["prize"]] -= entry.get("restock", False)
        elif entry["type"] == "draw":
            made[entry["player"]] += 1
            assert entry["n"] == made[entry["player"]]
            assert "segment" not in entry or entry["segment"] in segments
            name = entry.get("prize")
            if name in since:
                assert moment(seed, rules, prizes[name], since[name], given[name]) <= entry["at"]
            elif name and "odds" in prizes[name]:
                assert not entry.get("blocked")
                is_owed = not wins[entry["player"]] and entry["n"] >= prizes[name].get("guaranteed_by", inf)
                assert is_owed or rolled_on(seed, prizes, entry) == name
            wins[entry["player"]] += name is not None and not prizes[name].get("consolation")
            given[name] += 1
    assert json.loads(lines[-1]) == {"entries": len(lines) - 2, "head": head}
    return wins.total()
