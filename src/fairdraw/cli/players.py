"""The `player` commands, and `retention`."""

import sys
from collections.abc import Iterator
from datetime import tzinfo
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from fairdraw.cli.expiry import parse_expiry
from fairdraw.cli.terminal import (
    DEFAULTS,
    Common,
    Yes,
    confirm,
    counts_note,
    end_cell,
    moment_cell,
    table,
    warn,
)
from fairdraw.cli.wins import wins_table
from fairdraw.draws.grants import Grant
from fairdraw.guards.blocks import Block
from fairdraw.players.history import Participation, PlayerFile
from fairdraw.players.retention.command import require_periods
from fairdraw.storage import Tx
from fairdraw.values.times import format_moment, from_ms

app = App(name="player")


@app.command
def show(user_id: str, /, *, common: Common = DEFAULTS) -> None:
    """Show everything about a player, in all campaigns."""
    with common.open() as fairdraw:
        file = fairdraw.player_file(user_id)
        names = fairdraw.names(grant.key_id for part in file.campaigns for grant in part.grants)
        parts = [
            _participation(each, fairdraw.campaigns.zone_of(each.campaign), names) for each in file.campaigns
        ]
    if file.codes:
        parts.append(_codes(file))
    if file.uses:
        parts.append(_uses(file))
    parts += _guards(file)
    common.show(file, "\n\n".join(parts) or "This player has no draws, grants, tickets or codes.")


@app.command
def export(
    user_id: str,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    common: Common = DEFAULTS,
) -> None:
    """Write all that is held about a player as JSON, to a file or to stdout."""
    with common.open() as fairdraw:
        counts = fairdraw.export_player(user_id, output or sys.stdout.buffer)
    if output:
        by_kind = {kind.replace("_", " ").capitalize(): count for kind, count in counts.items()}
        common.show({"exported": counts, "output": str(output)}, f"Wrote {output}.{counts_note(by_kind)}")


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
    common.show(made, f"{_grants_table([made], zone, {})}\n{_chances_left(made.draws_left)}")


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
    common.show(revoked, f"{_grants_table([revoked], zone, {})}\n{summary}")


@app.command
def erase(user_id: str, /, *, dry_run: bool = False, yes: Yes = False, common: Common = DEFAULTS) -> None:
    """Erase a player's personal data. Audits still verify, and no limit is reset.

    Args:
        dry_run: Erase nothing, and only warn of what is still owed to them.
    """
    with common.open() as fairdraw:
        outlook = fairdraw.erase(user_id, dry_run=True)
        warn(outlook.warnings)
        if dry_run:
            common.show(outlook, "Nothing was erased.")
            return
        confirm(f"Erase {user_id}? Their wins will no longer say whom to send them to.", yes)
        erased = fairdraw.erase(user_id)
    text = f"Erased the player's data from {erased.rows} rows."
    if erased.block_kept:
        text += " Their block still names them; lift it and erase again to remove that."
    common.show(erased, text)


def retention(
    *, dry_run: bool = False, again: bool = False, yes: Yes = False, common: Common = DEFAULTS
) -> None:
    """Remove the personal data that is past its retention period.

    Servers do so by themselves.

    Args:
        dry_run: Count it, and remove nothing.
        again: Also read the rows that earlier runs have finished with.
    """
    with common.open() as fairdraw:
        require_periods(fairdraw.periods)
        if not dry_run:
            today = format_moment(from_ms(fairdraw.storage.read(Tx.now_ms)))
            confirm(f"It is {today}. Remove old personal data for good ({fairdraw.periods})?", yes)
        done = fairdraw.apply_retention(dry_run=dry_run, again=again)
    lines = [f"Periods: {fairdraw.periods}."]
    if done.removed:
        lines.append(
            table(
                ("TABLE", "WOULD BE REMOVED FROM" if dry_run else "REMOVED FROM"), list(done.removed.items())
            )
        )
    else:
        lines.append("Nothing is due for removal.")
    if done.needed:
        lines.append(f"Kept for an undelivered prize or a live code: {done.needed:,}.")
    common.show(done, "\n".join(lines))


def _codes(file: PlayerFile) -> str:
    rows = [
        (c.code, c.code_set, c.state, c.issued, c.win, c.reference, c.metadata, c.void_reason)
        for c in file.codes
    ]
    header = ("CODE", "SET", "STATE", "ISSUED", "WIN", "REFERENCE", "METADATA", "VOIDED FOR")
    return f"Codes: {_count(len(rows), file.codes_in_all)}\n{table(header, rows)}"


def _uses(file: PlayerFile) -> str:
    rows = [(u.id, u.code, u.code_set, u.status, u.redeemed or u.held, u.reference) for u in file.uses]
    header = ("USE", "CODE", "SET", "STATUS", "AT", "REFERENCE")
    return f"Redemptions and holds: {_count(len(rows), file.uses_in_all)}\n{table(header, rows)}"


def _count(listed: int, in_all: int) -> str:
    if listed == in_all:
        return f"{in_all:,}."
    return f"{listed:,} of {in_all:,}; `fairdraw player export` has them all."


def _guards(file: PlayerFile) -> Iterator[str]:
    if file.block:
        yield f"Blocked {_terms(file.block)}"
    for verdict in file.verdicts:
        yield f"Judged a bot in {verdict.campaign}: {'; '.join(verdict.reasons.values())}"
    for hit in file.guard_hits:
        came = (
            f"Came to {hit.campaign} from the {'device' if hit.kind == 'device' else 'address'} {hit.value}"
        )
        if hit.block:
            yield f"{came}, which is blocked {_terms(hit.block)}"
        elif hit.verdict:
            yield f"{came}, which was judged a bot: {'; '.join(hit.verdict.reasons.values())}"
        else:
            yield f"{came}, which is no longer blocked."


def _terms(block: Block) -> str:
    how_long = f"until {end_cell(block.expires)}" if block.expires else "for good"
    return f"{how_long}: {block.reason}"


def _participation(part: Participation, zone: tzinfo, names: dict[str, str]) -> str:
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
        lines.append(_grants_table(part.grants, zone, names))
    return "\n".join(lines)


def _chances_left(draws_left: int | None) -> str:
    return f"Chances left: {'unlimited' if draws_left is None else draws_left}."


def _grants_table(grants: list[Grant], zone: tzinfo, names: dict[str, str]) -> str:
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
            names.get(g.key_id or ""),
        )
        for g in grants
    ]
    return table(
        ("GRANT", "AT", "CHANCES", "SPENT", "REFUNDED", "EXPIRES", "REVOKED", "KEY", "REFERENCE", "BY"), rows
    )
