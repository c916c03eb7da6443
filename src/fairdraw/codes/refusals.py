"""Why a code cannot be used now."""

from datetime import datetime

from fairdraw.codes.locked_codes import LockedCode
from fairdraw.errors import (
    AlreadyRedeemed,
    Expired,
    FairdrawError,
    Held,
    NotYetValid,
    UnknownCode,
    Voided,
    WrongSet,
)
from fairdraw.values.times import from_ms, moment_or_none


def unknown_code() -> UnknownCode:
    return UnknownCode("no such code was issued; check its digits")


def refusal(account: LockedCode, now_ms: int, own_holds: int = 0) -> FairdrawError | None:
    code, code_set = account.code, account.code_set
    state = code.state_at(code_set, len(account.holds) - own_holds, now_ms)
    if code_set.source == "partner":
        return WrongSet("this is a partner's code; it is redeemed with the partner, not here")
    if state == "redeemed":
        return already_redeemed(account)
    if state == "voided":
        at = moment_or_none(code.voided_ms or code_set.voided_ms, code_set.zone)
        how = "replaced by a new one" if code.replaced_by else "voided"
        return Voided(f"this code was {how}{_when(at)}", voided_at=at, replaced=bool(code.replaced_by))
    if state == "expired":
        at = moment_or_none(code.expiry_ms(code_set), code_set.zone)
        return Expired(f"this code expired{_when(at)}", expires=at)
    if code_set.valid_from_ms is not None and now_ms < code_set.valid_from_ms:
        at = from_ms(code_set.valid_from_ms, code_set.zone)
        return NotYetValid(f"this code becomes valid{_when(at)}", valid_from=at)
    if state == "held":
        at = held_until(account)
        return Held(
            f"this code is held by a checkout; it is free when that is released, or{_when(at)}", held_until=at
        )
    return None


def already_redeemed(account: LockedCode) -> AlreadyRedeemed:
    at, reference = last_redeemed(account)
    note = f", with the reference {reference}" if reference else ""
    return AlreadyRedeemed(f"this code was redeemed{_when(at)}{note}", redeemed_at=at, reference=reference)


def last_redeemed(account: LockedCode) -> tuple[datetime | None, str | None]:
    """When and with what reference. A code imported as used has only the reference that it came with."""
    if use := account.last_redemption():
        return moment_or_none(use.redeemed_ms, account.code_set.zone), use.reference
    return None, None if account.code.uses_left else account.code.reference


def held_until(account: LockedCode) -> datetime | None:
    first_ms = min((hold.until_ms for hold in account.holds.values() if hold.until_ms), default=None)
    return moment_or_none(first_ms, account.code_set.zone)


def _when(moment: datetime | None) -> str:
    return f" at {moment.isoformat(timespec='seconds')}" if moment else ""
