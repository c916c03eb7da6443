"""The forecast that the editor shows before rules are applied."""

from collections import Counter
from typing import NamedTuple

from fairdraw.campaigns.conditions import Conditions
from fairdraw.errors import InvalidRequest
from fairdraw.forecast import Forecast, Traffic, forecast
from fairdraw.forecast.segments import parse_shares
from fairdraw.rules.model import Rules
from fairdraw.values.fields import Table
from fairdraw.web.console.charts import Chart, chart
from fairdraw.web.console.code_set_form import Form

# A forecast shares the process with live draws, so it is kept far smaller than the command's.
DRAWS_MAX = 200_000
BUDGET = 50_000
LINES_MAX = 6
DEFAULTS = {"players": "10000", "draws_each": "1", "traffic": "even"}

_SHAPES: tuple[Traffic, ...] = ("even", "launch", "daily")


class Crowd(NamedTuple):
    players: int
    draws_each: int
    traffic: Traffic
    segments: dict[str, str]


class Preview(NamedTuple):
    forecast: Forecast | None
    stock_left: Chart | None = None
    why_not: str = ""
    warnings: tuple[str, ...] = ()


def read_crowd(form: Form) -> Crowd:
    """Read whom to forecast for, or raise InvalidDocument."""
    table = Table({name: form.get(name) or default for name, default in DEFAULTS.items()})
    players = table.whole("players", 1) or 1
    each = table.whole("draws_each", 1) or 1
    if players * each > DRAWS_MAX:
        table.fault("players", f"this page plays at most {DRAWS_MAX:,} draws in all; give fewer")
    segments = {}
    try:
        segments = parse_shares(form.get("segments", ""))
    except InvalidRequest as error:
        table.fault("segments", error.worded_for("console"))
    crowd = Crowd(players, each, table.choice("traffic", _SHAPES) or "even", segments)
    table.raise_faults("")
    return crowd


def preview(rules: Rules, crowd: Crowd, conditions: Conditions) -> Preview:
    """Forecast the rules, or say why not. Those of a campaign that has ended have none, yet may be applied."""
    try:
        result = forecast(
            rules,
            crowd.players,
            now_ms=conditions.now_ms,
            supplies=conditions.supplies,
            standing=conditions.standing,
            traffic=crowd.traffic,
            draws_per_player=crowd.draws_each,
            segments=crowd.segments,
            budget=BUDGET,
        )
    except InvalidRequest as error:
        return Preview(None, why_not=error.worded_for("console"))
    names = _names_of(result)
    shares = [
        (names[prize.id], [100 * left / prize.stock for left in prize.remaining])
        for prize in result.prizes
        if prize.stock and prize.remaining
    ]
    warnings = tuple(
        names[each.prize] + each.message.removeprefix(each.prize) if each.prize else each.message
        for each in result.warnings
    )
    return Preview(result, chart(dict(shares[:LINES_MAX])) if shares else None, warnings=warnings)


def _names_of(result: Forecast) -> dict[str, str]:
    """What to call each prize, by id. Those that share a name go by their ids."""
    uses = Counter(prize.name for prize in result.prizes)
    return {prize.id: prize.name if uses[prize.name] == 1 else prize.id for prize in result.prizes}
