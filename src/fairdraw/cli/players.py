"""The `player` commands."""

from datetime import tzinfo

from cyclopts import App

from fairdraw.cli.blocks import parse_expiry
from fairdraw.cli.terminal import DEFAULTS, Common, Yes, confirm, end_cell, moment_cell, table
from fairdraw.cli.wins import wins_table
from fairdraw.draws.grants import Grant
from fairdraw.players.history import Participation

app = App(name="player")


@app.command
def show(user_id: str, /, *, common: Common = DEFAULTS) -> None:
    """Show everything about a player, in all campaigns."""
    with common.open() as fairdraw:
        file = fairdraw.player_file(user_id)
        parts = [_participation(each, fairdraw.campaigns.zone_of(each.campaign)) for each in file.campaigns]
    parts = parts or ["This player has no draws and no grants."]
    if block := file.block:
        how_long = f"until {end_cell(block.expires)}" if block.expires else "for good"
        parts.append(f"Blocked {how_long}: {block.reason}")
    parts += [
        f"Judged a bot in {each.campaign}: {'; '.join(each.reasons.values())}" for each in file.verdicts
    ]
    common.show(file, "\n\n".join(parts))


@app.command
def grant(
    campaign: str,
    user_id: str,
    /,
    *,
    reference: str,
    count: int = 1,
    expires: str | None = None,
    common: Common = DEFAULTS,
) -> None:
    """Give a player chances.

    Args:
        reference: What earned them, such as an order's number. The same one again gives nothing more.
        count: How many chances.
        expires: A span such as 7d, or a date or time (UTC without an offset).
    """
    with common.open() as fairdraw:
        made = fairdraw.grant(campaign, user_id, reference, count, expires=parse_expiry(expires))
        zone = fairdraw.campaigns.zone_of(campaign)
    common.show(made, f"{_grants_table([made], zone)}\n{_chances_left(made.draws_left)}")


@app.command
def revoke_grant(
    campaign: str,
    /,
    *,
    reference: str,
    count: int | None = None,
    key: str | None = None,
    common: Common = DEFAULTS,
) -> None:
    """Take back a grant's unspent chances, as after a refund.

    Args:
        reference: The one that the grant was made with.
        count: The most to take back; all if left out. Each run takes that many more.
        key: An idempotency key; the same key takes nothing more.
    """
    with common.open() as fairdraw:
        revoked = fairdraw.revoke_grant(campaign, reference, count, idempotency_key=key)
        zone = fairdraw.campaigns.zone_of(campaign)
    summary = f"Chances taken back: {revoked.taken}. {_chances_left(revoked.draws_left)}"
    common.show(revoked, f"{_grants_table([revoked], zone)}\n{summary}")


@app.command
def erase(user_id: str, /, *, yes: Yes = False, common: Common = DEFAULTS) -> None:
    """Erase a player's personal data. Audits still verify, and no limit is reset."""
    confirm(f"Erase {user_id}? Their wins will no longer say whom to send them to.", yes)
    with common.open() as fairdraw:
        erased = fairdraw.erase(user_id)
    text = f"Erased the player's data from {erased.rows} rows."
    if erased.block_kept:
        text += " Their block still names them; lift it and erase again to remove that."
    common.show(erased, text)


def _participation(part: Participation, zone: tzinfo) -> str:
    summary = part.summary
    left = _chances_left(summary.draws_left)
    lines = [
        f"{part.campaign}, as {part.alias}",
        f"Draws: {summary.draws_made} ({part.blocked_draws} blocked). Wins: {summary.wins}. {left}",
        table(
            ("DRAW", "AT", "PRIZE", "RECEIPT"),
            [(d.id, moment_cell(d.at, zone), d.prize and d.prize.id, d.receipt) for d in summary.draws],
        ),
    ]
    if part.wins:
        lines.append(wins_table(part.wins, zone))
    if part.drawings:
        rows = [(each.drawing, each.state, each.tickets, each.place, each.win) for each in part.drawings]
        lines.append(table(("DRAWING", "STATE", "TICKETS", "PLACE", "WIN"), rows))
    if part.grants:
        lines.append(_grants_table(part.grants, zone))
    return "\n".join(lines)


def _chances_left(draws_left: int | None) -> str:
    return f"Chances left: {'unlimited' if draws_left is None else draws_left}."


def _grants_table(grants: list[Grant], zone: tzinfo) -> str:
    rows = [
        (
            g.id,
            moment_cell(g.at, zone),
            g.count,
            g.spent,
            g.refunded,
            g.expiry_in_words(zone),
            moment_cell(g.revoked, zone),
            g.key_id,
            g.reference,
        )
        for g in grants
    ]
    return table(
        ("GRANT", "AT", "CHANCES", "SPENT", "REFUNDED", "EXPIRES", "REVOKED", "KEY", "REFERENCE"), rows
    )
