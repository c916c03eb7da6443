"""The `codes` commands that work on single codes, and on their holds and redemptions."""

from typing import Annotated

from cyclopts import Parameter

from fairdraw.cli.codes.flags import (
    NO_CHECKOUT,
    CheckoutFlags,
    MetadataFlag,
    SetId,
    flag_of,
    naming_flags,
    read_table,
)
from fairdraw.cli.terminal import DEFAULTS, Common, end_cell, facts_table, table, tell
from fairdraw.codes.descriptions import in_currency
from fairdraw.codes.messages import HOLD_SECONDS_DEFAULT, CodeStatus, Redemption

Reference = Annotated[str | None, Parameter(help="The shop's own name for the order.")]


def issue(
    set_id: SetId,
    /,
    *,
    count: int = 1,
    user_id: str | None = None,
    reference: Reference = None,
    metadata: MetadataFlag = None,
    common: Common = DEFAULTS,
) -> None:
    """Issue up to 1,000 codes, and print them, with their PINs if the set has any."""
    facts = read_table("--metadata", metadata)
    with common.open() as fairdraw, naming_flags():
        issued = fairdraw.codes.issue_with_pins(
            set_id, count, user_id=user_id, reference=reference, metadata=facts
        )
    if issued.pins is None:
        common.show(issued, "\n".join(issued.codes))
    else:
        common.show(issued, table(("CODE", "PIN"), zip(issued.codes, issued.pins, strict=True)))


def add(
    set_id: SetId,
    code: str,
    /,
    *,
    user_id: str | None = None,
    reference: Reference = None,
    metadata: MetadataFlag = None,
    reuse: bool = False,
    common: Common = DEFAULTS,
) -> None:
    """Add a code that you chose, such as WELCOME10, to an imported set. It is live at once.

    Args:
        reuse: Take a word that was added before, if that code or its set was voided.
    """
    facts = read_table("--metadata", metadata)
    with common.open() as fairdraw, naming_flags():
        status = fairdraw.codes.add(
            set_id, code, user_id=user_id, reference=reference, metadata=facts, reuse=reuse
        )
    common.show(status, _describe(status))
    if status.uses_left == 1 and user_id is None:
        tell(
            "Warning: it can be used only once in all, not once by each customer. If many are to use it, "
            "void it, and add it with --reuse to a set made with --uses."
        )


def check(code: str, /, *, checkout: CheckoutFlags = NO_CHECKOUT, common: Common = DEFAULTS) -> None:
    """Show a code's state, its worth, and its discount on an order. Spends nothing."""
    with common.open() as fairdraw, naming_flags():
        status = fairdraw.codes.check(code, **vars(checkout))
    common.show(status, _describe(status))


def redeem(
    code: str,
    /,
    *,
    reference: Reference = None,
    checkout: CheckoutFlags = NO_CHECKOUT,
    common: Common = DEFAULTS,
) -> None:
    """Spend one use of a code."""
    with common.open() as fairdraw, naming_flags():
        _show_use(common, fairdraw.codes.redeem(code, reference=reference, **vars(checkout)))


def hold(
    code: str,
    /,
    *,
    seconds: int = HOLD_SECONDS_DEFAULT,
    reference: Reference = None,
    checkout: CheckoutFlags = NO_CHECKOUT,
    common: Common = DEFAULTS,
) -> None:
    """Keep one use of a code for a checkout, until it is confirmed or released.

    Args:
        seconds: How long until the hold ends by itself.
    """
    with common.open() as fairdraw, naming_flags():
        _show_use(common, fairdraw.codes.hold(code, seconds=seconds, reference=reference, **vars(checkout)))


def confirm(hold_id: str, /, *, common: Common = DEFAULTS) -> None:
    """Turn a hold into a redemption."""
    with common.open() as fairdraw:
        _show_use(common, fairdraw.codes.confirm(hold_id))


def release(hold_id: str, /, *, common: Common = DEFAULTS) -> None:
    """End a hold, and give its use back."""
    with common.open() as fairdraw:
        _show_use(common, fairdraw.codes.release(hold_id))


def rollback(redemption_id: str, /, *, common: Common = DEFAULTS) -> None:
    """Undo a redemption, and give its use back."""
    with common.open() as fairdraw:
        _show_use(common, fairdraw.codes.rollback(redemption_id))


def redemptions(*, reference: str, common: Common = DEFAULTS) -> None:
    """List every hold and redemption that has this reference.

    Args:
        reference: Exactly as the hold or the redemption gave it.
    """
    with common.open() as fairdraw, naming_flags():
        page = fairdraw.codes.redemptions(reference)
        found = list(page.redemptions)
        while page.next:
            page = fairdraw.codes.redemptions(reference, after=page.next)
            found += page.redemptions
    header = ("ID", "CODE", "SET", "STATUS", "REDEEMED", "TOTAL", "DISCOUNT")
    rows = [(use.id, use.code, use.code_set, use.status, use.redeemed_at, *_money_of(use)) for use in found]
    common.show(found, table(header, rows) if found else "")
    if not found:
        tell("No hold or redemption has that reference.")


def find(*, reference: str, common: Common = DEFAULTS) -> None:
    """List every code that was issued with this reference, such as an order's tickets.

    Args:
        reference: Exactly as the issue gave it.
    """
    with common.open() as fairdraw, naming_flags():
        page = fairdraw.codes.find(reference)
        found = list(page.codes)
        while page.next:
            page = fairdraw.codes.find(reference, after=page.next)
            found += page.codes
    rows = [(each.code, each.code_set, each.state, each.uses_left, each.metadata) for each in found]
    common.show(found, table(("CODE", "SET", "STATE", "USES LEFT", "METADATA"), rows) if found else "")
    if not found:
        tell("No code was issued with that reference.")


def history(code: str, /, *, before: int | None = None, common: Common = DEFAULTS) -> None:
    """Show all that happened to a code."""
    with common.open() as fairdraw:
        found = fairdraw.codes.history(code, before=before)
    header = ("AT", "EVENT", "ID", "KEY", "USER", "NOTE", "TOTAL", "DISCOUNT", "BY")
    rows = [
        (
            e.at,
            e.event,
            e.id,
            e.key_id,
            e.user_id,
            e.reference or e.reason,
            e.order_total,
            e.discount,
            e.key_name,
        )
        for e in found.events
    ]
    lines = [_describe(found.status, found.pin), "", table(header, rows)]
    if found.replaced_by:
        lines.append(f"Replaced by {found.replaced_by}.")
    if found.next_before:
        lines.append(f"For earlier uses, add --before {found.next_before}.")
    common.show(found, "\n".join(lines))


def void(code: str, /, *, reason: str | None = None, common: Common = DEFAULTS) -> None:
    """Void one code, for good."""
    with common.open() as fairdraw, naming_flags():
        status = fairdraw.codes.void(code, reason=reason)
    common.show(status, _describe(status))


def replace(code: str, /, *, reason: str | None = None, common: Common = DEFAULTS) -> None:
    """Void a lost code, and print the one that takes its place."""
    with common.open() as fairdraw, naming_flags():
        status = fairdraw.codes.replace(code, reason=reason)
    common.show(status, status.code)


def _describe(status: CodeStatus, pin: str | None = None) -> str:
    facts = {
        "PIN": pin,
        "State": status.state,
        "Refused as": status.reason,
        "Code set": status.code_set,
        "Prize": status.prize and status.prize.name,
        "Worth": status.worth,
        "Discount": in_currency(status.discount, status.worth),
        "Metadata": status.metadata,
        "Issued for": status.issue_reference,
        "Uses left": status.uses_left,
        "Valid from": status.valid_from,
        "Valid until": end_cell(status.expires),
        "Held until": status.held_until,
        "Last redeemed": status.redeemed_at,
        "Reference": status.reference,
    }
    if status.redeemable and status.needs:
        facts["Needs"] = " and ".join(map(flag_of, status.needs)) + ", to be held or redeemed"
    return facts_table(("Code", status.code), facts)


def _money_of(use: Redemption) -> tuple[str | None, str | None]:
    return in_currency(use.order_total, use.worth), in_currency(use.discount, use.worth)


def _show_use(common: Common, use: Redemption) -> None:
    total, discount = _money_of(use)
    facts = {
        "Held until": use.held_until,
        "Worth": use.worth,
        "Order total": total,
        "Discount": discount,
        "Metadata": use.metadata,
        "Issued for": use.issue_reference,
    }
    text = f"{use.status.replace('_', ' ').capitalize()}: {use.id}. Uses left: {use.uses_left}."
    if any(facts.values()):
        text += "\n" + facts_table(("Code", use.code), facts)
    common.show(use, text)
