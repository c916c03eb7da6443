"""Whether any drawing is kept waiting. No relay is contacted."""

from collections.abc import Iterator

from fairdraw.drawings.due import Due, find_really_due
from fairdraw.drawings.relays import Relays
from fairdraw.errors import SetupError
from fairdraw.operations.doctor.database import failure_of
from fairdraw.operations.doctor.findings import Verdict
from fairdraw.storage import Storage, Tx
from fairdraw.storage.schema import LATEST

GRACE_MS = 60_000


def relay_setting(urls: str) -> Iterator[Verdict]:
    try:
        Relays(urls)
    except SetupError as error:
        yield failure_of("beacon_urls", error)


def waiting_drawings(storage: Storage, *, has_relays: bool) -> Iterator[Verdict]:
    if storage.read(Tx.stored_revision) != LATEST:
        return
    now_ms, due = storage.read(find_really_due)
    unsealed = [each for each in due if each.step == "seal" and now_ms - each.since_ms > GRACE_MS]
    undrawn = [each for each in due if each.step == "draw"]
    if unsealed:
        remedy = "start a server or run `fairdraw drawing seal {}`, and publish its digest"
        yield _warning("drawing_seal", unsealed, now_ms, "closed {} ago, and is not sealed", remedy)
    if undrawn and not has_relays:
        remedy = "set FAIRDRAW_BEACON_URLS, or follow `fairdraw drawing show {}`"
        yield _warning("drawing_signature", undrawn, now_ms, "has waited {} for a pasted signature", remedy)
    elif overdue := [each for each in undrawn if now_ms - each.since_ms > GRACE_MS]:
        remedy = "run `fairdraw drawing draw {}`, which gives each relay's cause if it fails"
        yield _warning("drawing_draw", overdue, now_ms, "has had its round for {}, and is not drawn", remedy)


def _warning(check: str, due: list[Due], now_ms: int, detail: str, remedy: str) -> Verdict:
    first = min(due, key=lambda each: each.since_ms)
    waited_s = (now_ms - first.since_ms) // 1000
    text = f'the drawing "{first.drawing}" of "{first.campaign}" ' + detail.format(f"{waited_s:,} s")
    if len(due) > 1:
        text += f" (and {len(due) - 1:,} more)"
    return Verdict(check, "warning", text, remedy.format(f"{first.campaign} {first.drawing}"), waited_s)
