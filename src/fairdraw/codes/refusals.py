"""Why a code cannot be used: by anyone now, by this customer, or on this order. And what a customer may be told."""

from datetime import datetime

from fairdraw.access.permissions import TOKEN_KEY_ID
from fairdraw.codes.locked_codes import LockedCode
from fairdraw.codes.messages import CodeRequest, Need
from fairdraw.errors import (
    AlreadyRedeemed,
    BelowMinSpend,
    Expired,
    FairdrawError,
    Held,
    InvalidRequest,
    LimitReached,
    NotYetValid,
    RehearsalCode,
    Remedy,
    UnknownCode,
    Voided,
    WrongCurrency,
    WrongOwner,
    WrongSet,
)
from fairdraw.values.times import format_end, format_moment, from_ms

# The facts of a refusal that say nothing of another customer's order, or of the shop's own arrangements.
SHAREABLE = (
    *("redeemed_at", "expires", "valid_from", "held_until", "voided_at", "replaced", "retry_after"),
    *("limit", "uses_per_user", "min_spend", "currency"),
)

_HOW_TO_GIVE: dict[Need, tuple[str, Remedy]] = {
    "user_id": (
        "this code's set limits who may use it, so it needs a user_id",
        Remedy(cli="add --user-id", api="send the customer's", console="enter the customer's id"),
    ),
    "order_total": (
        "this code has a minimum spend, so it needs an order_total",
        Remedy(cli="add --order-total", api='send one such as "59.90"', console="enter the order's total"),
    ),
}


def with_shareable(refused: FairdrawError) -> FairdrawError:
    """Have a refusal list those of its fields that a shop may pass on to its customer."""
    refused.facts["shareable"] = ["reason", *(name for name in refused.facts if name in SHAREABLE)]
    return refused


def unknown_code() -> UnknownCode:
    return UnknownCode("no such code was issued; check how it is written")


def rehearsal_code() -> RehearsalCode:
    return RehearsalCode("this is a test code from a rehearsal, and is worth nothing")


def refusal(
    locked: LockedCode, now_ms: int, asker: CodeRequest | None = None, own_holds: int = 0
) -> FairdrawError | None:
    """Why no one can use the code now, or None. `own_holds` are the asker's, and do not stand in the way."""
    code = locked.code
    code_set = locked.code_set
    state = code.state_at(code_set, len(locked.holds) - own_holds, now_ms)
    if code_set.rehearsal and not (asker and asker.is_exchange):  # only its rehearsal has such an exchange
        return rehearsal_code()
    if code_set.source == "partner":
        return WrongSet("this is a partner's code; it is redeemed with the partner, not here")
    if state == "redeemed":
        return already_redeemed(locked, asker)
    if state == "voided":
        at = code_set.moment(code.voided_ms or code_set.voided_ms)
        how = "replaced by a new one" if code.replaced_by else "voided"
        return Voided(f"this code was {how}{_when(at)}", voided_at=at, replaced=bool(code.replaced_by))
    if state == "expired":
        at = code_set.moment(code.expiry_ms(code_set))
        return Expired(f"this code expired at {format_end(at)}" if at else "this code expired", expires=at)
    if code_set.valid_from_ms is not None and now_ms < code_set.valid_from_ms:
        at = from_ms(code_set.valid_from_ms, code_set.zone)
        return NotYetValid(f"this code becomes valid{_when(at)}", valid_from=at)
    if state == "held":
        at = held_until(locked)
        return Held(
            f"this code is held by a checkout; it is free when that is released, or{_when(at)}", held_until=at
        )
    return None


def already_redeemed(locked: LockedCode, asker: CodeRequest | None = None) -> AlreadyRedeemed:
    at, reference = last_redeemed(locked, asker)
    note = f", with the reference {reference}" if reference else ""
    return AlreadyRedeemed(f"this code was redeemed{_when(at)}{note}", redeemed_at=at, reference=reference)


def last_redeemed(locked: LockedCode, asker: CodeRequest | None) -> tuple[datetime | None, str | None]:
    """When the code was last redeemed, and with what reference. One imported as used has only a reference."""
    if use := locked.last_redemption():
        return locked.code_set.moment(use.redeemed_ms), reference_for(asker, use.reference, use.user_id)
    if locked.code.uses_left:
        return None, None
    return None, reference_for(asker, locked.code.reference, locked.code.user_id)


def reference_for(asker: CodeRequest | None, reference: str | None, whose: str | None) -> str | None:
    """A reference, unless it would reach another customer than the one whose order it names."""
    if asker is None or asker.user_id is None or asker.user_id == whose:
        return reference
    if whose is None and asker.caller.key_id != TOKEN_KEY_ID:
        return reference
    return None


def held_until(locked: LockedCode) -> datetime | None:
    first_ms = min((hold.until_ms for hold in locked.holds.values() if hold.until_ms), default=None)
    return locked.code_set.moment(first_ms)


def _when(moment: datetime | None) -> str:
    return f" at {format_moment(moment)}" if moment else ""


def is_another_owners(locked: LockedCode, user_id: str | None) -> bool:
    """Whether the code is for its owner alone, and this is someone else."""
    return bool(locked.code_set.owner_only) and user_id is not None and user_id != locked.code.user_id


def wrong_owner() -> WrongOwner:
    return WrongOwner("this code was issued to another customer, and only they may use it")


def limit_reached(limit: int) -> LimitReached:
    times = "once" if limit == 1 else f"{limit:,} times"
    return LimitReached(
        f"each customer may use this code {times}, and this one has done so, or holds it in another checkout",
        limit="uses_per_user",
        uses_per_user=limit,
    )


def order_refusal(locked: LockedCode, request: CodeRequest) -> WrongCurrency | BelowMinSpend | None:
    """Why the code's worth does not fit this order, or None."""
    worth = locked.offer.worth
    if worth is None:
        return None
    if worth.currency and request.currency not in (None, worth.currency):
        return WrongCurrency(f"this code is for orders in {worth.currency}", currency=worth.currency)
    if request.order_total is None or worth.is_met_by(request.order_total):
        return None
    return BelowMinSpend(
        f"this code needs an order of {worth.min_spend} {worth.currency} or more",
        min_spend=worth.min_spend,
        currency=worth.currency,
    )


def needs_of(locked: LockedCode, user_id: str | None, *, has_total: bool) -> list[Need]:
    """What a hold or a redemption of this code must give besides."""
    needs: list[Need] = []
    if user_id is None and (locked.code_set.owner_only or locked.code_set.uses_per_user):
        needs.append("user_id")
    if not has_total and locked.offer.worth and locked.offer.worth.min_spend:
        needs.append("order_total")
    return needs


def not_given(needs: list[Need]) -> InvalidRequest:
    cause, remedy = _HOW_TO_GIVE[needs[0]]
    return InvalidRequest(cause, remedy, needs=needs)
