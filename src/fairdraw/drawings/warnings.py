"""What an operator should know before handing over a drawing's prizes. None of it is public."""

from collections.abc import Iterator, Sequence

from fairdraw.drawings.views import DrawingView, Placed
from fairdraw.guards.blocks import blocked_among, stored_subject
from fairdraw.storage import Tx
from fairdraw.values.times import format_moment

PLACES_SHOWN_MAX = 20


def result_warnings(tx: Tx, view: DrawingView) -> Iterator[str]:
    if view.drawn and view.drawn.timestamp() < view.round_due.timestamp():
        yield (
            f"the signature of round {view.round} came at {format_moment(view.drawn)} by the host's "
            f"clock, before it was due at {format_moment(view.round_due)}; so that clock was slow, "
            "and the seal may have been later than it says"
        )
    standing = [*view.winners, *view.reserves]
    subjects = {each.place: stored_subject("account", each.user_id) for each in standing if each.user_id}
    on_blocklist = blocked_among(tx, subjects.values())
    for role, placed, remedy in (
        ("winner", view.winners, "to pass a prize on, revoke its win"),
        ("reserve", view.reserves, "a prize still passes to them, and can then be revoked"),
    ):
        if erased := [each for each in placed if each.user_id is None and each.status != "fulfilled"]:
            yield f"an erased player, who cannot be reached or claim, is a {role} at {_places(erased)}; {remedy}"
        if blocked := [each for each in placed if subjects.get(each.place) in on_blocklist]:
            yield f"a blocked account is a {role} at {_places(blocked)}; {remedy}"


def _places(placed: Sequence[Placed]) -> str:
    shown = ", ".join(str(each.place) for each in placed[:PLACES_SHOWN_MAX])
    more = f" and {len(placed) - PLACES_SHOWN_MAX:,} more" if len(placed) > PLACES_SHOWN_MAX else ""
    return f"place {shown}" if len(placed) == 1 else f"places {shown}{more}"
