"""Words for a draw that was not made."""

from fairdraw.errors import Blocked, FairdrawError, LimitReached, NotOpen
from fairdraw.rules.decide import CompiledRules, Refusal
from fairdraw.rules.phases import phase_of
from fairdraw.rules.state import Status
from fairdraw.values.times import from_ms

_LIMITS = {
    Refusal.DRAWS_PER_USER: "this player has no chances left",
    Refusal.DRAWS: "the campaign has made all its draws",
    Refusal.DRAWS_PER_USER_PER_DAY: "this player has no chances left today",
    Refusal.DRAWS_PER_DAY: "the campaign has made all of today's draws",
}


def blocked() -> Blocked:
    """It gives no cause, which would teach a script what to change."""
    return Blocked("this request was blocked; if that is a mistake, ask the shop")


def explain(refusal: Refusal, compiled: CompiledRules, status: Status, now_ms: int) -> FairdrawError:
    rules = compiled.rules
    if refusal is Refusal.NOT_OPEN:
        phase = phase_of(rules, status, now_ms)
        if phase == "not_started" and rules.starts:
            starts = rules.starts.isoformat()
            return NotOpen(f"the campaign starts at {starts}", state=phase, starts=starts)
        if phase == "outside_hours":
            return NotOpen(
                f"the campaign is open {rules.hours} ({rules.timezone})", state=phase, hours=rules.hours
            )
        return NotOpen(f"the campaign {'has' if phase == 'ended' else 'is'} {phase}", state=phase)
    daily = refusal in (Refusal.DRAWS_PER_USER_PER_DAY, Refusal.DRAWS_PER_DAY)
    tomorrow = from_ms(compiled.day_start_ms(now_ms, days_on=1), compiled.zone)
    if daily and getattr(rules.limits, refusal.value) and not (rules.ends and rules.ends <= tomorrow):
        resets = tomorrow.isoformat()
        return LimitReached(
            f"{_LIMITS[refusal]}; the limit resets at {resets}", limit=refusal.value, resets_at=resets
        )
    return LimitReached(_LIMITS[refusal], limit=refusal.value, resets_at=None)
