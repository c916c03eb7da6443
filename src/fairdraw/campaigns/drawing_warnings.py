"""What could spoil a drawing that is still to be drawn. These stop nothing."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from fairdraw.codes.inventory import SHORTAGES, Availability, Stocktaker
from fairdraw.codes.sets import DAY_MS, CodeSet
from fairdraw.rules import beacon
from fairdraw.rules.drawing_terms import ranked_prizes, window_of
from fairdraw.rules.drawings import Drawing
from fairdraw.rules.model import Rules
from fairdraw.rules.prizes import Prize
from fairdraw.rules.state import Tally
from fairdraw.storage import Tx
from fairdraw.values.times import format_end, from_ms, to_ms

WAIT_MINUTES_LOW = 15


def rule_warnings(rules: Rules, drawing: Drawing) -> Iterator[str]:
    """For applying, since the first ticket fixes most of what they name."""
    if rules.rehearsal:  # its drawings were given a short wait and an early close on purpose
        return
    if drawing.wait_minutes < WAIT_MINUTES_LOW:
        yield (
            f'the drawing "{drawing.id}" has wait_minutes = {drawing.wait_minutes}, which leaves little time to '
            f"seal it and publish its digest before its round; make it {WAIT_MINUTES_LOW} or more"
        )
    if (rivals := _rivals_for_reserves(rules, drawing)) > drawing.reserves > 0:
        yield (
            f'the drawing "{drawing.id}" has up to {rivals:,} lesser prizes that can lapse or are leftovers, and '
            f'reserves = {drawing.reserves}; those that pass on can leave no reserve for "{drawing.prizes[0].id}", '
            "so give that a drawing of its own, or raise reserves"
        )
    sources = {prize.leftover_of for prize in drawing.prizes}
    for source in rules.prizes:
        if source.id in sources and source.claim_days and rules.ends:
            last_lapse_ms = to_ms(rules.ends) + source.claim_days * DAY_MS
            if last_lapse_ms > window_of(rules, drawing).closes_ms:
                yield (
                    f'the drawing "{drawing.id}" counts what is left of "{source.id}" at its close, but claims of that '
                    f"prize can lapse until {_when(rules, last_lapse_ms)}, and those would go to no one; "
                    "close it after that, or lower claim_days"
                )


def _rivals_for_reserves(rules: Rules, drawing: Drawing) -> int:
    """How many prizes below the first are likely to pass on. A leftover counts as its whole stock."""
    _, *lesser = zip(drawing.prizes, ranked_prizes(rules, drawing, {}), strict=True)
    return sum(ranked.count for prize, ranked in lesser if prize.claim_days or prize.leftover_of)


def code_warnings(
    tx: Tx,
    rules: Rules,
    undrawn: Sequence[Drawing],
    on_offer: Sequence[Prize],
    given: Mapping[str, Tally],
    sets: Mapping[str, CodeSet],
) -> Iterator[str]:
    """The prizes whose winners may get no code. `on_offer` are the instant prizes that can still take some."""
    coded = []
    needed: Counter[str] = Counter()
    for drawing in undrawn:
        for prize, ranked in zip(drawing.prizes, ranked_prizes(rules, drawing, given), strict=True):
            if ranked.count and (set_id := prize.as_prize(rules.prizes).code_set):
                coded.append((drawing, prize.id, set_id))
                needed[set_id] += ranked.count
    available = Stocktaker().judge(tx, [sets[set_id] for set_id in needed], tx.now_ms())
    counted = {prize.leftover_of for drawing in undrawn for prize in drawing.prizes}
    for drawing, prize_id, set_id in coded:
        rivals = [prize for prize in on_offer if prize.code_set == set_id and prize.id not in counted]
        problem = _shortage(available[set_id], needed[set_id], rivals, given)
        if problem := problem or _expiry(rules, drawing, sets[set_id], available[set_id]):
            yield (
                f'winners of "{prize_id}" in the drawing "{drawing.id}" may get no code: '
                f'its code set "{set_id}" {problem}'
            )


def _shortage(
    available: Availability, needed: int, rivals: Sequence[Prize], given: Mapping[str, Tally]
) -> str | None:
    if available.shortage:
        return SHORTAGES[available.shortage]
    if available.left is None:
        return None
    spare = available.left - needed
    if spare < 0:
        return f"can give {available.left:,} of the {needed:,} that drawings need; add codes"
    for prize in rivals:
        spare -= available.left if prize.stock is None else prize.stock - given[prize.id].total
        if spare < 0:
            return f'can be used up by the instant prize "{prize.id}" first; add codes, or give the drawing its own set'
    return None


def _expiry(rules: Rules, drawing: Drawing, code_set: CodeSet, available: Availability) -> str | None:
    due_ms = beacon.due_ms(window_of(rules, drawing).round)
    if code_set.expires_ms is not None and code_set.expires_ms <= due_ms:
        return f"expires at {_when(rules, code_set.expires_ms)}, before it is drawn; move that expiry"
    if available.first_expiry_ms is not None and available.first_expiry_ms <= due_ms:
        return f"holds codes that expire from {_when(rules, available.first_expiry_ms)}; import some that last longer"
    return None


def _when(rules: Rules, instant_ms: int) -> str:
    return format_end(from_ms(instant_ms, rules.zone))
