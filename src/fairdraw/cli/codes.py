"""The `codes` commands that work on one code."""

from fairdraw.cli.code_sets import SetId, app
from fairdraw.cli.terminal import DEFAULTS, Common, cell, table
from fairdraw.codes.redemption import CodeStatus, Redemption

__all__ = ["app"]


@app.command
def issue(set_id: SetId, /, *, count: int = 1, user_id: str | None = None, common: Common = DEFAULTS) -> None:
    """Issue up to 1,000 codes, and print them."""
    with common.open() as fairdraw:
        codes = fairdraw.codes.issue(set_id, count, user_id=user_id)
    common.show({"codes": codes}, "\n".join(codes))


@app.command
def check(code: str, /, *, common: Common = DEFAULTS) -> None:
    """Show a code's state. Spends nothing."""
    with common.open() as fairdraw:
        status = fairdraw.codes.check(code)
    common.show(status, _describe(status))


@app.command
def redeem(code: str, /, *, reference: str | None = None, common: Common = DEFAULTS) -> None:
    """Spend one use of a code."""
    with common.open() as fairdraw:
        _show_use(common, fairdraw.codes.redeem(code, reference=reference))


@app.command
def rollback(redemption_id: str, /, *, common: Common = DEFAULTS) -> None:
    """Undo a redemption, and give its use back."""
    with common.open() as fairdraw:
        _show_use(common, fairdraw.codes.rollback(redemption_id))


@app.command
def void(code: str, /, *, reason: str | None = None, common: Common = DEFAULTS) -> None:
    """Void one code, for good."""
    with common.open() as fairdraw:
        status = fairdraw.codes.void(code, reason=reason)
    common.show(status, _describe(status))


@app.command
def replace(code: str, /, *, reason: str | None = None, common: Common = DEFAULTS) -> None:
    """Void a lost code, and print the one that takes its place."""
    with common.open() as fairdraw:
        status = fairdraw.codes.replace(code, reason=reason)
    common.show(status, status.code)


@app.command
def history(code: str, /, *, before: int | None = None, common: Common = DEFAULTS) -> None:
    """Show all that happened to a code."""
    with common.open() as fairdraw:
        found = fairdraw.codes.history(code, before=before)
    rows = [(e.at, e.event, e.id, e.key_id, e.user_id, e.reference or e.reason) for e in found.events]
    lines = [_describe(found.status), "", table(("AT", "EVENT", "ID", "KEY", "USER", "NOTE"), rows)]
    if found.replaced_by:
        lines.append(f"Replaced by {found.replaced_by}.")
    if found.next_before:
        lines.append(f"For earlier uses, add --before {found.next_before}.")
    common.show(found, "\n".join(lines))


def _describe(status: CodeStatus) -> str:
    facts = {
        "State": status.state,
        "Refused as": status.reason,
        "Code set": status.code_set,
        "Prize": status.prize and status.prize.name,
        "Uses left": status.uses_left,
        "Valid from": status.valid_from,
        "Valid until": status.expires,
        "Last redeemed": status.redeemed_at,
        "Reference": status.reference,
    }
    return table(
        ("Code", status.code), [(name, cell(value)) for name, value in facts.items() if value is not None]
    )


def _show_use(common: Common, use: Redemption) -> None:
    common.show(use, f"{use.status.replace('_', ' ').capitalize()}: {use.id}. Uses left: {use.uses_left}.")
