"""Every refusal, with its stable reason and its HTTP status.

A message says what is wrong and what to do. Where what to do depends on the way in, such as a flag, a route
or a page, it goes into a `Remedy`, and each way in shows its own wording.
"""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, NamedTuple

WayIn = Literal["cli", "api", "console"]


class Remedy(NamedTuple):
    """What to do about an error, in the terms of each way in. Leave out one that has nothing to offer."""

    cli: str = ""
    api: str = ""
    console: str = ""

    def worded_for(self, way_in: WayIn) -> str:
        return {"cli": self.cli, "api": self.api, "console": self.console}[way_in]


class FairdrawError(Exception):
    """The base of all that fairdraw raises on purpose.

    `str(error)` has the command line's wording, which also serves logs and the library. `facts` join the
    problem document.
    """

    reason: ClassVar[str] = "internal_error"
    status: ClassVar[int] = 500
    public: str | None = None  # what HTTP callers are told, where the message names a host or a path

    def __init__(self, cause: str, remedy: Remedy | None = None, **facts: Any) -> None:
        self.cause = cause
        self.remedy = remedy or Remedy()
        self.facts = facts
        super().__init__(self.worded_for("cli"))

    def worded_for(self, way_in: WayIn) -> str:
        """The cause, and then the remedy that this way in offers."""
        if remedy := self.remedy.worded_for(way_in):
            return f"{self.cause}; {remedy}"
        return self.cause


def message_for(way_in: WayIn, error: Exception) -> str:
    """The message of any exception, for a report that lists the faults of many rows."""
    if isinstance(error, FairdrawError):
        return error.worded_for(way_in)
    return str(error)


class SetupError(FairdrawError):
    """A setting or a database that fairdraw cannot work with."""


class UnreadableCampaign(SetupError):
    """One campaign's stored rules or log are of a newer fairdraw, or damaged. Other campaigns go on."""

    reason = "unreadable_campaign"


class InvalidRequest(FairdrawError):
    reason = "invalid_request"
    status = 400


class Fault(NamedTuple):
    """One thing wrong in a document. `field` is a path such as `prizes[1].odds`, or empty."""

    field: str
    message: str


class InvalidDocument(InvalidRequest):
    """A file or a body with one or more faults, all listed."""

    def __init__(self, source: str, faults: Sequence[Fault], remedy: Remedy | None = None) -> None:
        lines = (": ".join(filter(None, (source, *fault))) for fault in faults)
        super().__init__("\n".join(lines), remedy, faults=[fault._asdict() for fault in faults])
        self.faults = tuple(faults)


class AuditFailed(InvalidRequest):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"the audit fails: line {line} {problem}", line=line)


class Unauthenticated(FairdrawError):
    reason = "unauthenticated"
    status = 401


class Forbidden(FairdrawError):
    reason = "forbidden"
    status = 403


class Blocked(Forbidden):
    reason = "blocked"


class NotFound(FairdrawError):
    reason = "not_found"
    status = 404


class UnknownCode(NotFound):
    reason = "unknown_code"


class MethodNotAllowed(FairdrawError):
    reason = "method_not_allowed"
    status = 405


class NotOpen(FairdrawError):
    reason = "not_open"
    status = 409


class LimitReached(FairdrawError):
    reason = "limit_reached"
    status = 409


class AlreadyRedeemed(FairdrawError):
    reason = "already_redeemed"
    status = 409


class Expired(FairdrawError):
    reason = "expired"
    status = 409


class NotYetValid(FairdrawError):
    reason = "not_yet_valid"
    status = 409


class Voided(FairdrawError):
    reason = "voided"
    status = 409


class Held(FairdrawError):
    reason = "held"
    status = 409


class WrongSet(FairdrawError):
    reason = "wrong_set"
    status = 409


class RehearsalCode(FairdrawError):
    reason = "rehearsal_code"
    status = 409


class WrongOwner(FairdrawError):
    reason = "wrong_owner"
    status = 409


class WrongCurrency(FairdrawError):
    reason = "wrong_currency"
    status = 409


class BelowMinSpend(FairdrawError):
    reason = "below_min_spend"
    status = 409


class OutOfCodes(FairdrawError):
    reason = "out_of_codes"
    status = 409


class BeaconUnavailable(FairdrawError):
    """No relay is configured, or none served a drawing's round."""

    reason = "beacon_unavailable"
    status = 409


class StaleVersion(FairdrawError):
    reason = "stale_version"
    status = 412


class TooLarge(FairdrawError):
    reason = "too_large"
    status = 413


class HeadTooLarge(TooLarge):
    status = 431


class KeyReused(FairdrawError):
    reason = "key_reused"
    status = 422


class RateLimited(FairdrawError):
    reason = "rate_limited"
    status = 429


class Busy(FairdrawError):
    """Nothing was stored, because of load or a database fault. Retry with the same key."""

    reason = "busy"
    status = 503

    def __init__(self, message: str, public: str | None = None) -> None:
        super().__init__(message, retry_after=1)
        self.public = public


class Shed(Busy):
    """Turned away under load, before it reached the database."""


class NotReady(Busy):
    """The answer of `/readyz`. Anyone may read it, so its message is a fixed one."""


class StillCounting(Busy):
    """A report has more to count than fits in one request. What it has counted is kept."""

    reason = "still_counting"

    def __init__(self, percent: int) -> None:
        super().__init__(
            f"the report is still counting this campaign's history ({percent}% done); retry shortly"
        )
        self.facts["percent"] = percent


class SchemaChanged(Busy):
    """The database was migrated, or taken back, after this process opened it. Nothing was stored."""

    def __init__(self, message: str) -> None:
        super().__init__(
            message,
            "the database's schema changed after this server started; restart the server on the version of "
            "fairdraw that fits it, then retry with the same idempotency key",
        )


class OutcomeUnknown(Busy):
    """The work may have been committed. A retry with the same key finds out."""
