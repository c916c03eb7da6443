"""The `blocks` commands."""

from pathlib import Path

from cyclopts import App

from fairdraw.cli.expiry import parse_expiry
from fairdraw.cli.progress import progress_bar
from fairdraw.cli.reading import AS_FOUND, ReadingFlags
from fairdraw.cli.terminal import (
    DEFAULTS,
    Common,
    counts_note,
    end_cell,
    table,
    tell,
    tell_next_page,
)
from fairdraw.guards.blocks import Kind

app = App(name="blocks")


@app.command
def add(
    kind: Kind, value: str, /, *, reason: str = "", expires: str | None = None, common: Common = DEFAULTS
) -> None:
    """Block something in every campaign. Running servers follow within a second.

    Args:
        kind: What to block.
        value: A user_id, a device_id, or an address or CIDR range.
        reason: A note for other operators.
        expires: A span such as 12h, or a date or time (UTC without an offset). By default it lasts.
    """
    with common.open() as fairdraw:
        block = fairdraw.blocks.add(kind, value, reason=reason, expires=parse_expiry(expires))
    until = f" until {end_cell(block.expires)}" if block.expires else ""
    common.show(block, f"Blocked {block.kind} {block.value}{until}.")


@app.command(name="import")
def import_blocks(
    file: Path,
    /,
    *,
    kind: Kind | None = None,
    reason: str = "",
    expires: str | None = None,
    dry_run: bool = False,
    private: bool = False,
    keep_longer: bool = False,
    reading: ReadingFlags = AS_FOUND,
    common: Common = DEFAULTS,
) -> None:
    """Block all that a file lists. The whole file is checked first.

    Args:
        file: One value a line, or a CSV, JSON Lines or xlsx table with kind, value, reason and expires.
        kind: For a plain list, and for rows that have none.
        reason: For rows that have none.
        expires: For rows that have none: a span such as 12h, or a date or time.
        dry_run: Check and report, but write nothing.
        private: Block private and shared ranges too, such as 10.0.0.0/8.
        keep_longer: Leave alone a block in force that outlasts the file's.
    """
    with common.open() as fairdraw, progress_bar("Importing", None) as advance:
        report = fairdraw.blocks.import_file(
            file,
            kind=kind,
            reason=reason,
            expires=parse_expiry(expires),
            dry_run=dry_run,
            private=private,
            keep_longer=keep_longer,
            progress=advance,
            **vars(reading),
        )
    for notice in report.notices:
        tell(f"{file}: {notice}")
    others = {
        "Repeated rows": report.repeated,
        "Already expired": report.expired,
        "Private or shared, left out": report.private,
        "Shortened": report.shortened,
        "Longer blocks kept": report.kept_longer,
    }
    verb = "Dry run: would store" if dry_run else "Stored"
    common.show(report, f"{verb} {report.blocks:,} blocks.{counts_note(others)}")


@app.command
def remove(kind: Kind, value: str, /, *, common: Common = DEFAULTS) -> None:
    """Lift a block, and clear the evidence behind it."""
    with common.open() as fairdraw:
        block = fairdraw.blocks.remove(kind, value)
    common.show(block, f"Lifted the block on {block.kind} {block.value}.")


@app.command(name="list")
def list_blocks(*, before: int | None = None, common: Common = DEFAULTS) -> None:
    """List the blocks in force, newest first, a page at a time."""
    with common.open() as fairdraw:
        page = fairdraw.blocks.list(before)
    rows = [
        (b.kind, b.value, end_cell(b.expires), "bot checks" if b.automatic else "operator", b.reason)
        for b in page.blocks
    ]
    common.show(page, table(("KIND", "VALUE", "EXPIRES", "BY", "REASON"), rows))
    tell_next_page(page.next_before)


@app.command
def suspects(*, before: int | None = None, common: Common = DEFAULTS) -> None:
    """List bot verdicts with their reasons, latest first, a page at a time."""
    with common.open() as fairdraw:
        page = fairdraw.suspects(before)
    rows = [
        (
            s.kind,
            s.value,
            s.campaign,
            s.verdicts,
            "enforced" if s.enforced else "observed",
            "; ".join(s.reasons.values()),
        )
        for s in page.suspects
    ]
    common.show(page, table(("KIND", "VALUE", "CAMPAIGN", "VERDICTS", "MODE", "REASONS"), rows))
    tell_next_page(page.next_before)
