"""What is fixed about a drawing before its round, and the edits that would undo that."""

from collections.abc import Collection, Iterator, Mapping

from msgspec import Struct

from fairdraw.errors import Fault
from fairdraw.rules import beacon
from fairdraw.rules.drawings import Drawing, TicketRule
from fairdraw.rules.model import Rules
from fairdraw.rules.state import Tally
from fairdraw.values.times import as_typed, from_ms, to_ms

FORMAT = 2


class Ranked(Struct, frozen=True, forbid_unknown_fields=True):
    id: str
    name: str
    count: int


class Terms(Struct, frozen=True, forbid_unknown_fields=True):
    """The first line of a proof file, with which the digest begins. Times are in milliseconds."""

    fairdraw_drawing: int
    campaign: str
    commitment: str  # tells this campaign from another of the same id
    drawing: str
    opens: int
    closes: int
    round: int
    tickets: TicketRule
    reserves: int
    prizes: tuple[Ranked, ...]

    def awards(self) -> list[str]:
        """The prize of each winning place, in order."""
        return [prize.id for prize in self.prizes for _ in range(prize.count)]

    def places(self) -> int:
        return sum(prize.count for prize in self.prizes) + self.reserves


class Window(Struct, frozen=True):
    """When a drawing takes tickets, and the round that then decides it."""

    opens_ms: int
    closes_ms: int
    round: int

    def holds(self, instant_ms: int) -> bool:
        return self.opens_ms <= instant_ms < self.closes_ms


def window_of(rules: Rules, drawing: Drawing) -> Window:
    closes = drawing.closes or rules.ends
    assert closes, "the file and the log's format both refuse a drawing that never closes"
    closes_ms = to_ms(closes)
    round = beacon.round_at(closes_ms + drawing.wait_minutes * 60_000)
    return Window(to_ms(drawing.opens) if drawing.opens else 0, closes_ms, round)


def windows_of(rules: Rules) -> dict[str, Window]:
    return {drawing.id: window_of(rules, drawing) for drawing in rules.drawings}


def open_at(windows: Mapping[str, Window], instant_ms: int) -> tuple[str, ...]:
    """The ids of the drawings that a draw made then enters."""
    return tuple(name for name, window in windows.items() if window.holds(instant_ms))


def ranked_prizes(rules: Rules, drawing: Drawing, given: Mapping[str, Tally]) -> tuple[Ranked, ...]:
    """The drawing's prizes, with each leftover counted as it stands."""
    left = {prize.id: (prize.stock or 0) - given.get(prize.id, Tally()).total for prize in rules.prizes}
    return tuple(
        Ranked(
            prize.id, prize.name, max(0, left[prize.leftover_of]) if prize.leftover_of else prize.count or 0
        )
        for prize in drawing.prizes
    )


def terms_of(rules: Rules, drawing: Drawing, commitment: str, given: Mapping[str, Tally]) -> Terms:
    window = window_of(rules, drawing)
    return Terms(
        fairdraw_drawing=FORMAT,
        campaign=rules.id,
        commitment=commitment,
        drawing=drawing.id,
        opens=window.opens_ms,
        closes=window.closes_ms,
        round=window.round,
        tickets=drawing.tickets,
        reserves=drawing.reserves,
        prizes=ranked_prizes(rules, drawing, given),
    )


def edit_faults(
    old: Rules | None, new: Rules, draws: Tally, begun: Collection[str], now_ms: int
) -> Iterator[Fault]:
    """What in `new` would let the host steer a drawing, or take from its entrants.

    `draws` are the campaign's unblocked ones. `begun` names the drawings that have imported entrants, or have closed.
    """

    def was_drawn_in(window: Window) -> bool:
        return draws.total > 0 and draws.last_ms >= window.opens_ms

    before = {drawing.id: drawing for drawing in old.drawings} if old else {}
    windows = windows_of(old) if old else {}
    fixed = {name for name, window in windows.items() if name in begun or was_drawn_in(window)}
    for gone in sorted(fixed - {drawing.id for drawing in new.drawings}):
        yield Fault("drawings", f'"{gone}" cannot be removed or renamed after its first ticket; keep it')
    for at, drawing in enumerate(new.drawings):
        window = window_of(new, drawing)
        if old and drawing.id in fixed:
            faults = _fixed_faults(old, before[drawing.id], new, drawing, now_ms)
            yield from (Fault(f"drawings[{at}].{field}", message) for field, message in faults)
        elif window == windows.get(drawing.id):
            continue
        elif window.closes_ms <= now_ms:
            yield Fault(
                f"drawings[{at}].closes", "has passed, so its round may be known; write a time to come"
            )
        elif was_drawn_in(window):
            message = "would take in draws that were made before it existed; write opens, with a time to come"
            yield Fault(f"drawings[{at}].opens", message)


def _fixed_faults(old: Rules, was: Drawing, new: Rules, drawing: Drawing, now_ms: int) -> Iterator[Fault]:
    before = window_of(old, was)
    after = window_of(new, drawing)
    if after.closes_ms != before.closes_ms:
        closes = as_typed(from_ms(before.closes_ms, old.zone), old.zone, end=True).isoformat()
        yield Fault(
            "closes", f"cannot move after the first ticket, also not with ends; write closes = {closes}"
        )
    if after.opens_ms != before.opens_ms:
        yield Fault("opens", "cannot move after the first ticket; keep it as it was")
    for name in ("wait_minutes", "tickets"):
        if getattr(drawing, name) != getattr(was, name):
            yield Fault(name, f"cannot change after the first ticket; keep {getattr(was, name)}")

    # With nothing given, a leftover counts as its whole stock, which an edit may not lower either.
    promised = ranked_prizes(old, was, {})
    offered = ranked_prizes(new, drawing, {})
    sources = {prize.id: prize.leftover_of for prize in drawing.prizes}
    counts = {prize.id: prize.count for prize in offered}
    for prize, ranked in zip(was.prizes, promised, strict=True):
        if counts.get(prize.id, -1) < ranked.count or sources[prize.id] != prize.leftover_of:
            kept = f'"{prize.leftover_of}" with its stock' if prize.leftover_of else f"{prize.count} or more"
            yield Fault("prizes", f'"{prize.id}" cannot be taken away after the first ticket; keep {kept}')
    ranks = [prize.id for prize in promised if prize.id in counts]
    if [name for name in counts if name in ranks] != ranks:
        yield Fault("prizes", "cannot be ranked anew after the first ticket; keep their order")
    if now_ms >= before.closes_ms and offered != promised:
        yield Fault("prizes", "cannot change in name or number after the close; keep them as they were")
    if drawing.reserves < was.reserves or (now_ms >= before.closes_ms and drawing.reserves != was.reserves):
        yield Fault(
            "reserves", f"can only rise after the first ticket, and only until the close; keep {was.reserves}"
        )
