"""A report, worked out again from the raw rows one at a time, with none of fairdraw's code."""

import json
from collections import Counter, defaultdict
from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import msgspec
from sqlalchemy import text

TABLES = ("campaigns", "rules", "draws", "picks", "win_states", "codes", "uses", "code_sets", "past_offers")
NAMES = {"day", "prize", "drawing", "till", "name"}


def raw_rows(storage):
    def read(tx):
        return {table: tx.execute(text(f"SELECT * FROM {table}")).all() for table in TABLES}

    return storage.read(read)


def value_of(rules, drawing_id, prize_id):
    instant = {prize["id"]: prize.get("value", 0) for prize in rules.get("prizes", [])}
    if drawing_id is None:
        return instant[prize_id]
    [drawing] = [each for each in rules["drawings"] if each["id"] == drawing_id]
    [prize] = [each for each in drawing["prizes"] if each["id"] == prize_id]
    return prize.get("value", instant.get(prize.get("leftover_of"), 0))


def currency_of(rows, code, use):
    offers = {(each.code_set, each.version): each.offer for each in rows["past_offers"]}
    offers |= {(each.number, each.offer_version or 0): each.offer for each in rows["code_sets"]}
    worth = json.loads(offers[code.id >> 40, code.offer_version or 0] or "{}").get("worth", {})
    return worth.get("currency", use.currency)


def recount(app, campaign_id):
    """Each figure that is not zero, by its row and its name."""
    rows = raw_rows(app.databases.of_campaign(campaign_id))
    [campaign] = [each for each in rows["campaigns"] if each.id == campaign_id]
    versions = {
        each.version: json.loads(each.document, parse_float=Decimal)
        for each in rows["rules"]
        if each.campaign == campaign.number
    }
    zone = ZoneInfo(versions[campaign.version].get("timezone", "UTC"))
    figures = Counter()

    def day_of(at_ms):
        return "day", datetime.fromtimestamp(at_ms // 1000, zone).date().isoformat()

    def add(name, amount, *to):
        for row in ("total", *to):
            figures[row, name] += amount

    draws = [each for each in rows["draws"] if each.campaign == campaign.number]
    days_by_player = defaultdict(set)
    for draw in draws:
        add("draws", 1, day_of(draw.at_ms))
        add("blocked", draw.blocked, day_of(draw.at_ms))
        days_by_player[bytes(draw.player)].add(day_of(draw.at_ms))
    for days in days_by_player.values():
        add("players", 1, *days)
        figures[min(days), "new_players"] += 1

    statuses = {each.id: each.status for each in rows["win_states"]}
    picks = [each for each in rows["picks"] if each.campaign == campaign.number]
    prizes = {}
    for win in [each for each in draws + picks if each.prize]:
        drawing_id = getattr(win, "drawing", None)
        prizes[win.id] = ("prize", drawing_id, win.prize)
        to = (day_of(win.at_ms), prizes[win.id])
        add("wins", 1, *to)
        add("codes_issued", int(win.code is not None), *to)
        if statuses.get(win.id) in ("revoked", "lapsed"):
            add(statuses[win.id], 1, *to)
        else:
            add("cost", value_of(versions[win.version], drawing_id, win.prize), *to)

    codes = {each.id: each for each in rows["codes"]}
    for use in rows["uses"]:
        code = codes[use.code]
        if code.draw not in prizes or use.status in ("held", "released"):
            continue
        till = use.key_id if use.held_ms is None else use.confirmed_by or use.key_id
        to = (day_of(use.redeemed_ms), prizes[code.draw], ("till", till))
        if use.status == "rolled_back":
            add("rolled_back", 1, *to)
        else:
            add("redemptions", 1, *to)
            add(("discounts", currency_of(rows, code, use)), Decimal(use.discount or 0), *to)
    return {key: amount for key, amount in figures.items() if amount}


def figures_of(report):
    """A report in the same form."""
    report = msgspec.to_builtins(report)
    rows = {"total": report["totals"]}
    rows |= {("day", each["day"]): each for each in report["days"]}
    rows |= {("prize", each["drawing"], each["prize"]): each for each in report["prizes"]}
    rows |= {("till", each["till"]): each for each in report["tills"]}
    figures = {}
    for key, row in rows.items():
        for money in row.pop("discounts"):
            figures[key, ("discounts", money["currency"])] = Decimal(money["amount"])
        figures |= {(key, name): Decimal(amount) for name, amount in row.items() if name not in NAMES}
    return {key: amount for key, amount in figures.items() if amount}


def assert_exact(app, campaign_id, reports=None):
    report = (reports or app.reports).get(campaign_id)
    assert figures_of(report) == recount(app, campaign_id)
    return report
