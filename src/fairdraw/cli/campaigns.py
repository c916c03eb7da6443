"""The `campaign` commands, and `draw`."""

import sys
from pathlib import Path
from typing import Annotated

import msgspec
from cyclopts import App, Parameter

from fairdraw.campaigns.service import Applied
from fairdraw.campaigns.views import CampaignView
from fairdraw.cli.drawings import drawings_table
from fairdraw.cli.forecast import simulate
from fairdraw.cli.terminal import (
    DEFAULTS,
    Common,
    Yes,
    cell,
    confirm,
    end_cell,
    moment_cell,
    table,
    tell_if_rehearsal,
    warn,
)
from fairdraw.files.sheets import whole_file
from fairdraw.rules.file import parse_toml

app = App(name="campaign")
app.command(simulate)


@app.command
def apply(
    file: Path, /, *, if_version: int | None = None, dry_run: bool = False, common: Common = DEFAULTS
) -> None:
    """Create a campaign from its file, or edit it and print the difference.

    Args:
        file: The campaign's file, in TOML or JSON.
        if_version: Refuse unless the campaign is still at this version.
        dry_run: Say what would happen, and change nothing.
    """
    with common.open() as fairdraw:
        applied = fairdraw.campaigns.apply_file(file, if_version=if_version, dry_run=dry_run)
    common.show(applied, _foreseen(applied) if dry_run else _done(applied))
    warn(applied.warnings)


def _done(applied: Applied) -> str:
    view = applied.campaign
    if applied.created:
        text = f"Created {view.id} ({_state(view)}).\nCommitment to its seed: {view.commitment}"
        return text + _listed("\nIt changed code sets that existed:", applied.changes)
    unchanged = f"No changes: {view.id} stays at version {view.version}."
    return _listed(f"{view.id} is now at version {view.version}:", applied.changes) or unchanged


def _foreseen(applied: Applied) -> str:
    view = applied.campaign
    if applied.created:
        text = f"It would create {view.id} ({_state(view)})."
        text += _listed("\nIt would change code sets that exist:", applied.changes)
    else:
        text = _listed(f"{view.id} would go to version {view.version}:", applied.changes) or _done(applied)
    return f"{text}\nThis was a dry run: nothing was changed."


def _listed(heading: str, lines: list[str]) -> str:
    return "\n  ".join([heading, *lines]) if lines else ""


@app.command
def export(
    id: str, /, *, output: Annotated[Path | None, Parameter(alias="-o")] = None, common: Common = DEFAULTS
) -> None:
    """Print a campaign's file. Applying it changes nothing, and it shows no secret moment.

    Args:
        output: Write it to this file.
    """
    with common.open() as fairdraw:
        text = fairdraw.campaigns.export(id)
    if output:
        with whole_file(output) as stream:
            stream.write(text.encode())
        common.show({"id": id, "output": str(output)}, f"Wrote {id} to {output}.")
    elif common.json:
        common.show(parse_toml(text), "")
    else:
        sys.stdout.buffer.write(text.encode())  # a campaign file is UTF-8, whatever the terminal is


@app.command
def copy(
    id: str,
    new_id: str,
    /,
    *,
    starts: str | None = None,
    ends: str | None = None,
    rehearsal: bool = False,
    common: Common = DEFAULTS,
) -> None:
    """Create a campaign like another, with its dates moved and with code sets of its own.

    Args:
        id: The campaign to copy.
        new_id: The copy's id.
        starts: The copy's first day or time, in the campaign's time zone. Its other dates move along.
        ends: Its last day, or the time when it ends. By default it keeps its length, and a rehearsal runs a week.
        rehearsal: Make a test copy, which opens at once, has codes that tills refuse, and sends no events.
    """
    with common.open() as fairdraw:
        copied = fairdraw.campaigns.copy(id, new_id, starts=starts, ends=ends, rehearsal=rehearsal)
    view = copied.campaign
    lines = [_done(copied), f"Dates: {_dates(view)}"]
    if view.rules.code_sets:
        lines.append(f"Its code sets: {', '.join(spec.id for spec in view.rules.code_sets)}")
    if rehearsal and view.drawings:
        lines.append("Its drawings close when it ends; to try them sooner, rehearse with an earlier --ends.")
    common.show(copied, "\n".join(lines))
    warn(copied.warnings)


@app.command
def delete(id: str, /, *, yes: Yes = False, common: Common = DEFAULTS) -> None:
    """Delete a rehearsal, with its code sets and all that it stored. A real campaign cannot be deleted."""
    with common.open() as fairdraw:
        if fairdraw.campaigns.get(id).rehearsal:
            confirm(f"Delete the rehearsal {id}, with its draws and code sets?", yes)
        deleted = fairdraw.campaigns.delete(id)
    sets = f", and its code sets {', '.join(deleted.code_sets)}" if deleted.code_sets else ""
    common.show(deleted, f"Deleted {id}{sets}.")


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
    facts = {
        "State": f"{_state(view)}, rules version {view.version}",
        "Dates": _dates(view),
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
        tell_if_rehearsal(fairdraw, campaign)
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
    state = view.state.replace("_", " ")
    return f"{state} rehearsal" if view.rehearsal else state


def _dates(view: CampaignView) -> str:
    starts = moment_cell(view.starts, view.rules.zone)
    ends = end_cell(view.ends, view.rules.zone)
    return f"{cell(starts)} to {cell(ends)}" if starts or ends else "none"


def _show_state(common: Common, view: CampaignView) -> None:
    common.show(view, f"{view.id}: {_state(view)}")
    warn(view.warnings)
