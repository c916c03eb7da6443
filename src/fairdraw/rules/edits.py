"""What rules may not do, given the time and what has already happened. No message shows a moment."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from fairdraw.errors import Fault
from fairdraw.rules.formats.v1 import SCHEDULE_MS_MAX
from fairdraw.rules.model import SECRET, Rules
from fairdraw.rules.prizes import Prize
from fairdraw.rules.schedules import OpenTime, Pace, Plan, span_of
from fairdraw.rules.state import Campaign, Tally
from fairdraw.values.times import to_ms


def hide_moments(rules: Rules) -> Rules:
    """The rules with "secret" in place of each list of moments, fit to be shown."""
    prizes = []
    for prize in rules.prizes:
        if isinstance(prize.moments, tuple):
            prize = replace(prize, moments=SECRET)
        prizes.append(prize)
    return replace(rules, prizes=tuple(prizes))


def restore_moments(old: Rules | None, new: Rules) -> Rules:
    """The new rules with the old list of moments wherever they say "secret"."""
    if old is None:
        return new
    lists = {prize.id: prize.moments for prize in old.prizes if isinstance(prize.moments, tuple)}
    prizes = []
    for prize in new.prizes:
        if prize.moments == SECRET and prize.id in lists:
            moments = lists[prize.id]
            prize = replace(
                prize, moments=moments, stock=len(moments) if prize.stock is None else prize.stock
            )
        prizes.append(prize)
    return replace(new, prizes=tuple(prizes))


def schedule_faults(rules: Rules, plans: Mapping[str, Plan]) -> Iterator[Fault]:
    """Moments and pacing that cannot fit the time that there is."""
    for at, prize in enumerate(rules.prizes):
        if prize.moments == SECRET:
            yield Fault(
                f"prizes[{at}].moments", '"secret" keeps a list that the prize has; give the instants'
            )
        elif isinstance(prize.moments, tuple):
            yield from (
                Fault(f"prizes[{at}].{field}", message) for field, message in listed_faults(rules, prize)
            )
            if not rules.starts and prize.id in plans and to_ms(prize.moments[0]) < plans[prize.id].since_ms:
                message = "some have passed already, and would be won at once; move them, or set starts"
                yield Fault(f"prizes[{at}].moments", message)
        elif prize.id in plans:
            field = f"prizes[{at}].{'pace' if prize.pace else 'moments'}"
            yield from (Fault(field, message) for message in _fit_faults(rules, prize, plans[prize.id]))


def listed_faults(rules: Rules, prize: Prize) -> Iterator[Fault]:
    """Where a prize's list of moments, if it has one, disagrees with the dates or its stock."""
    if not isinstance(prize.moments, tuple):
        return
    moments = prize.moments
    outside = 0
    for at in moments:
        if (rules.starts and at < rules.starts) or (rules.ends and at >= rules.ends):
            outside += 1
    if outside:
        yield Fault("moments", f"{outside} of them lie outside starts and ends; move them, or the dates")
    if prize.stock != len(moments):
        yield Fault("stock", f"must be the number of moments, {len(moments)}; leave it out")


def _fit_faults(rules: Rules, prize: Prize, plan: Plan) -> Iterator[str]:
    first_ms, end_ms = span_of(rules, plan)
    if end_ms - first_ms > SCHEDULE_MS_MAX:
        yield "can be spread over at most three years; set starts, or an earlier ends"
        return
    days = OpenTime(rules, plan).days
    stock = (prize.stock or 0) - plan.given
    if not days:
        yield "has no open time left to be spread over; set a later ends, or other hours"
    elif prize.stock_per_day is not None and prize.stock_per_day * days < stock:
        yield f"cannot give {stock} in {days} days at stock_per_day = {prize.stock_per_day}; raise that, or lower stock"
    elif prize.pace:
        pace = Pace(rules, prize, plan)
        released = pace.released(pace.periods)
        if released < stock:
            yield (
                f"releases only {released} of {stock} in the {pace.periods} {prize.pace}s that there are; "
                f"raise pace_stock to {-(-stock // pace.periods)}, or leave it out to spread the stock evenly"
            )


def edit_faults(
    campaign: Campaign, old: Rules, new: Rules, given: Mapping[str, Tally], now_ms: int
) -> Iterator[Fault]:
    """What in `new` would rewrite the past."""
    if old.rehearsal and not new.rehearsal:
        yield Fault("rehearsal", "a rehearsal cannot become real; keep rehearsal = true, or use another id")
    if new.rehearsal and not old.rehearsal:
        yield Fault(
            "rehearsal", "a real campaign cannot become a rehearsal; leave this out, or use another id"
        )
    for at, prize in enumerate(new.prizes):
        count = given.get(prize.id, Tally()).total
        if prize.stock is not None and prize.stock < count:
            message = f"is the total ever to be given, and {count} already were; write {count} or more"
            yield Fault(f"prizes[{at}].stock", message)
    if not (campaign.draws.total or campaign.blocked_draws):
        return
    if new.timezone != old.timezone:
        yield Fault("timezone", f'is frozen after the first draw; keep "{old.timezone}"')
    if new.starts and new.starts != old.starts and 0 < campaign.draws.last_ms < to_ms(new.starts):
        yield Fault("starts", "is after draws that were already made; keep it, or pause the campaign")
    if new.ends and to_ms(new.ends) <= campaign.draws.last_ms:
        yield Fault("ends", "is before draws that were already made; set a later one, or close the campaign")
    before = {prize.id: prize for prize in old.prizes}
    for gone in sorted(before.keys() - {prize.id for prize in new.prizes}):
        remedy = 'keep it, and stop it with odds = "0%", or with a stock of what it has given'
        if before[gone].odds_by_segment or before[gone].guaranteed_by:
            remedy = "keep it, and stop it with a stock of what it has given"
        yield Fault("prizes", f'"{gone}" cannot be removed or renamed after the first draw; {remedy}')
    for at, prize in enumerate(new.prizes):
        if problem := _moments_fault(old, new, before.get(prize.id), prize, now_ms):
            yield Fault(f"prizes[{at}].moments", problem)


def _moments_fault(old: Rules, new: Rules, was: Prize | None, prize: Prize, now_ms: int) -> str | None:
    if was and type(was.moments) is not type(prize.moments):
        return "cannot be added, removed or changed in kind after the first draw; add a new prize instead"
    if was and was.moments == "random":
        changed = ["stock"] if was.stock != prize.stock else []
        changed += [name for name in ("starts", "ends", "hours") if getattr(old, name) != getattr(new, name)]
        if changed:
            names = " and ".join(changed)
            return f"were fixed at the first draw, and a new {names} would move them; keep it, or add a new prize"
    elif _passed(prize, now_ms) != _passed(was, now_ms):
        return "that have passed cannot be added, moved or removed; change only those still to come"
    return None


def _passed(prize: Prize | None, now_ms: int) -> list[int]:
    moments = prize.moments if prize and isinstance(prize.moments, tuple) else ()
    return [instant for instant in map(to_ms, moments) if instant <= now_ms]
