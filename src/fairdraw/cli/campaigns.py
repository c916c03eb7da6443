"""The `campaign` commands, and `draw`."""

from pathlib import Path

import msgspec
from cyclopts import App

from fairdraw.campaigns.views import CampaignView
from fairdraw.cli.drawings import drawings_table
from fairdraw.cli.forecast import simulate
from fairdraw.cli.terminal import DEFAULTS, Common, Yes, cell, confirm, end_cell, moment_cell, table, warn

app = App(name="campaign")
app.command(simulate)


@app.command
def apply(file: Path, /, *, if_version: int | None = None, common: Common = DEFAULTS) -> None:
    """Create a campaign from its file, or edit it and print the difference.

    Args:
        file: The campaign's file, in TOML or JSON.
        if_version: Refuse unless the campaign is still at this version.
    """
    with common.open() as fairdraw:
        applied = fairdraw.campaigns.apply_file(file, if_version=if_version)
    view = applied.campaign
    if applied.created:
        text = f"Created {view.id} ({_state(view)}).\nCommitment to its seed: {view.commitment}"
        if applied.changes:
            text += "\n  ".join(["\nIt changed code sets that existed:", *applied.changes])
    elif applied.changes:
        text = "\n  ".join([f"{view.id} is now at version {view.version}:", *applied.changes])
    else:
        text = f"No changes: {view.id} stays at version {view.version}."
    common.show(applied, text)
    warn(applied.warnings)


@app.command(name="list")
def list_campaigns(*, common: Common = DEFAULTS) -> None:
    """List the campaigns."""
    views: list[CampaignView] = []
    with common.open() as fairdraw:
        while page := fairdraw.campaigns.list(after=views[-1].id if views else ""):
            views += page
    rows = [(view.id, _state(view), view.version, view.draws, view.name) for view in views]
    common.show(views, table(("ID", "STATE", "VERSION", "DRAWS", "NAME"), rows))


@app.command
def show(id: str, /, *, common: Common = DEFAULTS) -> None:
    """Show a campaign's state, limits and stock."""
    with common.open() as fairdraw:
        view = fairdraw.campaigns.get(id)
    limits = ", ".join(f"{name} = {value}" for name, value in msgspec.to_builtins(view.rules.limits).items())
    starts = moment_cell(view.starts, view.rules.zone)
    ends = end_cell(view.ends, view.rules.zone)
    facts = {
        "State": f"{_state(view)}, rules version {view.version}",
        "Dates": f"{cell(starts)} to {cell(ends)}" if starts or ends else "none",
        "Time zone": view.rules.timezone,
        "Limits": limits or "none",
        "Draws": f"{view.draws} ({view.draws_today} today)",
        "Commitment": view.commitment,
        "Log head": f"{view.log_head} ({view.log_length} entries)",
    }
    prizes = []
    for prize, rule in zip(view.prizes, view.rules.prizes, strict=True):
        remaining = 0 if prize.sold_out else prize.remaining
        prizes.append((prize.id, rule.how_won(), prize.stock, prize.given, remaining, prize.name))
    parts = [table(("Campaign", f"{view.id}: {view.name}"), facts.items())]
    if prizes:
        parts.append(table(("PRIZE", "ODDS", "STOCK", "GIVEN", "REMAINING", "NAME"), prizes))
    if view.drawings:
        parts.append(drawings_table(view.drawings))
    common.show(view, "\n\n".join(parts))
    warn(view.warnings)


@app.command
def pause(id: str, /, *, common: Common = DEFAULTS) -> None:
    """Refuse draws until the campaign is resumed."""
    with common.open() as fairdraw:
        _show_state(common, fairdraw.campaigns.pause(id))


@app.command
def resume(id: str, /, *, common: Common = DEFAULTS) -> None:
    """Take draws again after a pause."""
    with common.open() as fairdraw:
        _show_state(common, fairdraw.campaigns.resume(id))


@app.command
def close(id: str, /, *, yes: Yes = False, common: Common = DEFAULTS) -> None:
    """End a campaign for good."""
    with common.open() as fairdraw:
        if fairdraw.campaigns.get(id).state != "closed":
            confirm(f"Close {id}? It can never be reopened.", yes)
        _show_state(common, fairdraw.campaigns.close(id))


def draw(
    campaign: str,
    user_id: str,
    /,
    *,
    key: str | None = None,
    segment: str | None = None,
    common: Common = DEFAULTS,
) -> None:
    """Draw once for a player. It is a real draw.

    Args:
        campaign: The campaign's id.
        user_id: The shop's id for the player.
        key: An idempotency key; the same key gets the same result.
        segment: The player's segment, for prizes with odds_by_segment.
    """
    with common.open() as fairdraw:
        result = fairdraw.draw(campaign, user_id, key, segment=segment)
    outcome = f"Won {result.prize.name}" if result.prize else "No prize"
    entered = ""
    if result.drawings:
        outcome = outcome if result.prize else "No instant prize"
        entered = f" Entered in: {', '.join(result.drawings)}."
    code = f", code {result.code}" if result.code else ""
    pin = f", PIN {result.pin}" if result.pin else ""
    worth = f", worth {result.worth}" if result.worth else ""
    left = "" if result.draws_left is None else f" Chances left: {result.draws_left}."
    common.show(result, f"{outcome}{code}{pin}{worth}.{entered}{left}")


def _state(view: CampaignView) -> str:
    return view.state.replace("_", " ")


def _show_state(common: Common, view: CampaignView) -> None:
    common.show(view, f"{view.id}: {_state(view)}")
    warn(view.warnings)
