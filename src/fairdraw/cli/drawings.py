"""The `drawing` commands."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from fairdraw.campaigns.drawings import DrawingSummary
from fairdraw.cli.entrants import import_entrants
from fairdraw.cli.terminal import (
    DEFAULTS,
    Common,
    cell,
    end_cell,
    facts_table,
    table,
    tell,
    tell_if_rehearsal,
    warn,
)
from fairdraw.drawings.relays import public_address
from fairdraw.drawings.views import DrawingView, seal_advice

app = App(name="drawing")
app.command(import_entrants, name="import")


@app.command(name="list")
def list_drawings(campaign: str, /, *, common: Common = DEFAULTS) -> None:
    """List a campaign's drawings. `show` counts the entrants of one that is open."""
    with common.open() as fairdraw:
        views = fairdraw.drawings.list(campaign)
    common.show(views, drawings_table(views))


@app.command
def show(campaign: str, id: str, /, *, common: Common = DEFAULTS) -> None:
    """Show a drawing, with its winners and reserves as they stand now."""
    with common.open() as fairdraw:
        tell_if_rehearsal(fairdraw, campaign)
        _show(common, fairdraw.drawings.get(campaign, id))


@app.command
def seal(campaign: str, id: str, /, *, common: Common = DEFAULTS) -> None:
    """Fix a closed drawing's list of entrants, and print its digest. A running server does this by itself."""
    with common.open() as fairdraw:
        _show(common, fairdraw.drawings.seal(campaign, id))


@app.command
def draw(campaign: str, id: str, /, *, signature: str | None = None, common: Common = DEFAULTS) -> None:
    """Pick a sealed drawing's winners and reserves, by its round of the beacon.

    Args:
        signature: The round's signature, or a relay's whole answer. Without it, FAIRDRAW_BEACON_URLS are asked.
    """
    with common.open() as fairdraw:
        tell_if_rehearsal(fairdraw, campaign)
        _show(common, fairdraw.drawings.draw(campaign, id, signature))


@app.command
def export(
    campaign: str, id: str, /, *, output: Annotated[Path, Parameter(alias="-o")], common: Common = DEFAULTS
) -> None:
    """Write a sealed drawing's proof file, for `fairdraw audit verify`. It names players only by alias.

    Args:
        output: The file to write; gzipped if its name ends in .gz.
    """
    with common.open() as fairdraw:
        view = fairdraw.drawings.export(campaign, id, output)
    common.show(view, f"Wrote {view.entrants:,} entrants to {output}.\nDigest: {view.digest}")
    if view.state != "drawn":
        tell("It is not drawn yet, so the file has no winners. Export it again then.")


def drawings_table(views: Sequence[DrawingView | DrawingSummary]) -> str:
    rows = [(v.id, v.state, end_cell(v.closes), v.round, v.entrants, v.tickets, v.name) for v in views]
    return table(("DRAWING", "STATE", "CLOSES", "ROUND", "ENTRANTS", "TICKETS", "NAME"), rows)


def _show(common: Common, view: DrawingView) -> None:
    facts = {
        "State": view.state,
        "Opens": view.opens,
        "Closes": end_cell(view.closes),
        "Round": f"{view.round}, due at {cell(view.round_due)}",
        "Entrants": view.entrants,
        "Tickets": f"{view.tickets} ({view.ticket_rule.replace('_', ' ')})",
        "Sealed": view.sealed,
        "Digest": view.digest,
        "Drawn": view.drawn,
        "Signature": view.signature,
    }
    prizes = [(prize.id, prize.count, prize.unawarded, prize.name) for prize in view.prizes]
    parts = [
        facts_table(("Drawing", f"{view.id}: {view.name}"), facts),
        table(("PRIZE", "COUNT", "UNAWARDED", "NAME"), prizes),
    ]
    if placed := [*view.winners, *view.reserves, *view.forfeited]:
        rows = [(p.place, p.user_id, p.prize, p.status or "reserve", p.win, p.alias) for p in placed]
        parts.append(table(("PLACE", "PLAYER", "PRIZE", "STATUS", "WIN", "ALIAS"), rows))
    common.show(view, "\n\n".join(parts))
    warn(view.warnings)
    for advice in _next_steps(view):
        tell(advice)


def _next_steps(view: DrawingView) -> list[str]:
    names = f"{view.campaign} {view.id}"
    if view.state == "open":
        return [f"At its close a running server seals it, or `fairdraw drawing seal {names}` does."]
    if view.state == "drawn":
        return [seal_advice(view)] if view.sealed_late else []
    return [
        seal_advice(view),
        f"Once the round is due, a server with FAIRDRAW_BEACON_URLS draws it. Without, copy the answer at "
        f"{public_address(view.round)} and run `fairdraw drawing draw {names} --signature 'ANSWER'`.",
    ]
