"""The `campaign simulate` command, and its tables and chart."""

import sys
from math import ceil
from pathlib import Path

from msgspec.structs import replace

from fairdraw.campaigns.conditions import Conditions
from fairdraw.campaigns.file import read_file
from fairdraw.cli.terminal import DEFAULTS, Common, table, tell
from fairdraw.forecast import Forecast, Traffic, forecast
from fairdraw.forecast.results import Estimate, PrizeForecast
from fairdraw.forecast.segments import parse_shares
from fairdraw.rules.model import SECRET, Rules
from fairdraw.values.fields import ID_PATTERN
from fairdraw.values.times import format_end, format_minute, system_clock

_BLOCKS = " ▁▂▃▄▅▆▇█"
_ASCII = " .:-=+*%#"


def simulate(
    file: Path,
    /,
    *,
    players: int,
    traffic: Traffic = "even",
    draws_per_player: int = 1,
    segments: str = "",
    days: int | None = None,
    seed: int = 0,
    stored: bool = False,
    stored_codes: bool = False,
    common: Common = DEFAULTS,
) -> None:
    """Forecast wins, sell-outs and cost from a campaign's file, or for a stored campaign.

    Args:
        file: The campaign's TOML file, or the id of a stored campaign, which goes on from where it stands.
        players: How many players come.
        traffic: When they come: evenly, in a spike at launch, or with a daily evening peak.
        draws_per_player: How many draws each one tries, spread over the campaign.
        segments: Each segment's share of the players, as in gold=20%,silver=30%. The rest have the plain odds.
        days: Play only this many days; 7 if the campaign has no end.
        seed: Another number gives other luck. It is unrelated to any live campaign's seed.
        stored: Play the file as an edit of the stored campaign, from where that stands and with its codes.
        stored_codes: Read from the database what each code set can give. Otherwise no database is used.
    """
    rules, conditions = _to_play(file, stored, stored_codes, common)
    result = forecast(
        rules,
        players,
        now_ms=conditions.now_ms if conditions else system_clock(),
        traffic=traffic,
        draws_per_player=draws_per_player,
        days=days,
        seed=seed,
        source=str(file),
        supplies=conditions.supplies if conditions else None,
        standing=conditions.standing if conditions else None,
        segments=parse_shares(segments),
    )
    if not conditions and any(prize.code_set for prize in rules.prizes):
        tell("This takes it that every code set has codes to give; add --stored-codes to check.")
    warnings = "\n".join(f"Warning: {warning.message}." for warning in result.warnings)
    parts = (_facts(result), _prizes(result), _drawing_prizes(result), _chart(result), warnings)
    common.show(result, "\n\n".join(part for part in parts if part))


def _to_play(file: Path, stored: bool, stored_codes: bool, common: Common) -> tuple[Rules, Conditions | None]:
    """The rules, and what the database says of them if it was asked for."""
    if ID_PATTERN.fullmatch(str(file)) and (file.is_dir() or not file.exists()):
        with common.open() as fairdraw:
            rules = fairdraw.campaigns.get(str(file)).rules
            return rules, fairdraw.campaigns.conditions(rules)
    rules = read_file(file)
    if not (stored or stored_codes):
        return rules, None
    with common.open() as fairdraw:
        conditions = fairdraw.campaigns.conditions(rules)
        if not stored:
            return rules, replace(conditions, standing=None)
        tried = fairdraw.campaigns.dry_run(rules)  # an edit that would be refused has no forecast
    # A prize that keeps its secret moments has its stock only in the rules as they would be stored.
    if any(prize.moments == SECRET for prize in rules.prizes):
        rules = tried.campaign.rules
    return rules, conditions


def _facts(result: Forecast) -> str:
    causes = {"not_open": "outside its drawings"}
    refused = ", ".join(f"{count:,} {causes.get(why, f'by {why}')}" for why, count in result.refused.items())
    facts = {
        "Dates": f"{format_minute(result.starts)} to {format_end(result.ends)}",
        "Players": f"{result.players:,}, in {result.traffic} traffic",
        "Draws": f"{result.draws:,}",
        "Refused": refused or "none",
        "Runs": f"{result.runs}, with seed {result.seed}",
    }
    if result.draws_before:
        facts["Before"] = f"{result.draws_before:,} draws, whose wins and cost are not counted here"
    if result.segments:
        facts["Segments"] = ", ".join(f"{name} {100 * share:.4g}%" for name, share in result.segments.items())
    if result.cost:
        facts["Cost"] = f"{result.cost.expected:,.2f} ({_range(result.cost, 2)})"
    return table(("Forecast", result.campaign), facts.items())


def _prizes(result: Forecast) -> str:
    rows = [
        (
            prize.id,
            _stock(prize),
            _expected(prize.wins),
            _range(prize.wins, 0),
            prize.sells_out and format_minute(prize.sells_out),
            prize.cost and f"{prize.cost.expected:,.2f}",
        )
        for prize in result.prizes
    ]
    return table(("PRIZE", "STOCK", "WINS", "99% RANGE", "SELLS OUT", "COST"), rows) if rows else ""


def _drawing_prizes(result: Forecast) -> str:
    rows = [
        (
            prize.drawing,
            prize.id,
            _expected(prize.wins),
            _range(prize.wins, 0),
            prize.cost and f"{prize.cost.expected:,.2f}",
        )
        for prize in result.drawing_prizes
    ]
    return table(("DRAWING", "PRIZE", "WINS", "99% RANGE", "COST"), rows) if rows else ""


def _stock(prize: PrizeForecast) -> str | None:
    if prize.stock is None:
        return None
    return f"{prize.left:,} of {prize.stock:,}" if prize.given else f"{prize.stock:,}"


def _expected(wins: Estimate) -> str:
    return f"{wins.expected:,.1f}".removesuffix(".0")


def _range(estimate: Estimate, digits: int) -> str:
    return f"{estimate.low:,.{digits}f} to {estimate.high:,.{digits}f}"


def _chart(result: Forecast) -> str:
    """A line for each prize, whose height is the stock left over time."""
    levels = _BLOCKS if (sys.stdout.encoding or "").lower().startswith("utf") else _ASCII
    top = len(levels) - 1
    rows = []
    for prize in result.prizes:
        if prize.stock and prize.remaining:
            line = "".join(levels[ceil(top * left / prize.stock)] for left in prize.remaining)
            rows.append((prize.id, f"|{line}|"))
    first = format_minute(result.starts)
    axis = first + f" {format_end(result.ends)}".rjust(len(result.times) + 2 - len(first))
    return table(("STOCK LEFT", axis), rows) if rows else ""
