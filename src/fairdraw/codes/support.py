"""What support does with one code: read its history, void it, replace it."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from msgspec import Struct, structs
from sqlalchemy import select, update

from fairdraw.access.actions import LOCAL, Caller
from fairdraw.access.names import names_of
from fairdraw.codes.issue import available, hand_out, shortage
from fairdraw.codes.locked_codes import LockedCode, LockedCodes, void_code
from fairdraw.codes.messages import CodeStatus
from fairdraw.codes.pool import Pool
from fairdraw.codes.prizes import CodePrizes
from fairdraw.codes.redemption import status_of
from fairdraw.codes.refusals import already_redeemed, refusal, unknown_code
from fairdraw.codes.rows import Use, find_codes, is_chosen, pins_of
from fairdraw.codes.sets import State
from fairdraw.errors import Forbidden, Held, NotYetValid, OutOfCodes, Remedy, WrongSet
from fairdraw.storage import Tx
from fairdraw.storage.tables import code_sets, codes, uses
from fairdraw.storage.win_rows import load_wins
from fairdraw.values.times import from_ms

USES_PAGE = 200

_ADD_AGAIN = Remedy(
    cli="to give the word new terms, see that it or its set is voided, then run `fairdraw codes add` with --reuse",
    api="to give the word new terms, see that it or its set is voided, then add it with reuse",
)

CodeEventKind = Literal[
    "issued", "held", "timed_out", "released", "redeemed", "rolled_back", "voided", "replaced"
]


class CodeEvent(Struct, frozen=True, omit_defaults=True):
    at: datetime
    event: CodeEventKind
    id: str | None = None
    reference: str | None = None
    user_id: str | None = None
    key_id: str | None = None
    reason: str | None = None
    order_total: str | None = None
    discount: str | None = None
    key_name: str | None = None  # of the key or the person that `key_id` stands for


class CodeHistory(Struct, frozen=True, omit_defaults=True):
    status: CodeStatus
    user_id: str | None
    replaced_by: str | None
    events: list[CodeEvent]
    next_before: int | None
    pin: str | None = None
    win: str | None = None  # the id of the one that gave it


def lock_code(tx: Tx, spellings: tuple[str, ...], caller: Caller = LOCAL) -> LockedCode:
    """Lock and read one code, in any state. One of a set that the caller may not use is unknown."""
    found = LockedCodes(tx, set(spellings), set())
    found.read_codes()
    found.read_uses(tx.now_ms())
    for text in spellings:
        locked = found.find(text, spellings)
        if locked and caller.may_use(locked.code_set.id):
            return locked
    raise unknown_code()


def status(tx: Tx, locked: LockedCode) -> CodeStatus:
    now_ms = tx.now_ms()
    prize = CodePrizes(tx, [locked.code.draw]).get(locked.code.draw)
    refused = unknown_code() if locked.code.state is State.READY else refusal(locked, now_ms)
    return status_of(locked, prize, now_ms, refused)


def history(tx: Tx, locked: LockedCode, before: int | None) -> CodeHistory:
    """A code's status and what happened to it, with one page of its uses: those numbered below `before`."""
    code = locked.code
    zone = locked.code_set.zone
    now_ms = tx.now_ms()
    below = min(max(0, before or 2**30), 2**30)
    page = (
        select(uses)
        .where(uses.c.code == code.id, uses.c.n < below)
        .order_by(uses.c.n.desc())
        .limit(USES_PAGE)
    )
    found = [Use(**row) for row in tx.execute(page).mappings()][::-1]
    events = []
    if code.issued_ms is not None:
        at = from_ms(code.issued_ms, zone)
        events.append(
            CodeEvent(at, "issued", reference=code.reference, user_id=code.user_id, key_id=code.issued_by)
        )
    for use in found:
        order = {"order_total": use.order_total, "discount": use.discount}
        events += [
            CodeEvent(from_ms(at_ms, zone), kind, use.id, use.reference, use.user_id, key_id, **order)
            for at_ms, kind, key_id in _events_of(use, now_ms)
        ]
    if ending := _ending(tx, locked):
        events.append(ending)
    names = names_of(tx, (event.key_id for event in events))
    events = [structs.replace(event, key_name=names.get(event.key_id or "")) for event in events]
    return CodeHistory(
        status=status(tx, locked),
        user_id=code.user_id,
        replaced_by=lock_succession(tx, code.code)[-1].code.text if code.replaced_by else None,
        events=sorted(events, key=lambda event: event.at.timestamp()),
        next_before=found[0].n if found and found[0].n > 1 else None,
        pin=pins_of(tx, locked.code_set, [code.code]).get(code.code),
        win=next((win.public_id for win in load_wins(tx, [code.draw] if code.draw else [])), None),
    )


def _events_of(use: Use, now_ms: int) -> Iterator[tuple[int, CodeEventKind, str | None]]:
    """What happened to a use: when, and by which key, where that is known."""
    if use.held_ms is not None:
        yield use.held_ms, "held", use.key_id
    if use.status == "held" and use.until_ms is not None and not use.holds_at(now_ms):
        yield use.until_ms, "timed_out", None
    if use.redeemed_ms is not None:
        yield use.redeemed_ms, "redeemed", use.key_id if use.held_ms is None else use.confirmed_by
    if use.undone_ms is not None:
        yield use.undone_ms, "released" if use.status == "released" else "rolled_back", use.undone_by


def _ending(tx: Tx, locked: LockedCode) -> CodeEvent | None:
    """The event that voided a code, on its own or with its whole set."""
    code = locked.code
    code_set = locked.code_set
    if code.voided_ms is not None:
        kind: CodeEventKind = "replaced" if code.replaced_by else "voided"
        at = from_ms(code.voided_ms, code_set.zone)
        return CodeEvent(at, kind, key_id=code.voided_by, reason=code.void_reason)
    if code_set.voided_ms is not None and code.state is not State.REDEEMED:
        voided_by = select(code_sets.c.voided_by).filter_by(number=code_set.number)
        at = from_ms(code_set.voided_ms, code_set.zone)
        return CodeEvent(at, "voided", key_id=tx.execute(voided_by).scalar_one())
    return None


def void(tx: Tx, locked: LockedCode, key_id: str, reason: str | None) -> None:
    if locked.code.state is State.REDEEMED:
        raise already_redeemed(locked)
    void_code(tx, locked, key_id, reason)


def void_as_issuer(tx: Tx, locked: LockedCode, key_id: str, reason: str | None) -> LockedCode:
    """Void a code for the key that issued it, and return it. If it was replaced, its replacement is voided."""
    if locked.code.issued_by != key_id:
        raise not_issued_by_key()
    succession = lock_succession(tx, locked.code.code)
    void(tx, succession[-1], key_id, reason)
    return succession[0]


def not_issued_by_key() -> Forbidden:
    """Also the answer for a code that does not exist, so that it helps no guesser."""
    return Forbidden("this key issued no such code; void it with the key that did, or with an admin key")


def replace(tx: Tx, pool: Pool | None, locked: LockedCode, key_id: str, reason: str | None) -> LockedCode:
    """Void a lost code, and issue one of the same set with its owner, prize, worth, uses and expiry."""
    old = locked.code
    code_set = locked.code_set
    now_ms = tx.now_ms()
    if old.state is State.READY:
        raise unknown_code()
    if code_set.source == "partner":
        raise WrongSet("a partner's code stays valid with the partner; ask them to replace it")
    if (refused := refusal(locked, now_ms)) and not isinstance(refused, (NotYetValid, Held)):
        if is_chosen(tx, old):
            refused = type(refused)(refused.cause, _ADD_AGAIN, **refused.facts)
        raise refused
    if not available(tx, code_set, 1, now_ms):
        if is_chosen(tx, old):
            raise OutOfCodes(
                "this is a chosen word, and its set has no code to take its place", _ADD_AGAIN, left=0
            )
        raise shortage(code_set, 1, 0, now_ms)
    [text] = hand_out(tx, pool, code_set, [(old.user_id, old.draw, key_id)], now_ms)
    inherited = {
        "uses_left": old.uses_left,
        "expires_ms": code_set.own_expiry_ms(old.issued_ms, old.expires_ms),
        "reference": old.reference,
        "findable": tx.execute(select(codes.c.findable).filter_by(id=old.id)).scalar(),
        "metadata": old.metadata,
        "offer_version": old.offer_version,
        "original": old.original or old.id,
    }
    tx.execute(update(codes).filter_by(code=text).values(inherited))
    [new] = find_codes(tx, [(None, text)])
    void_code(tx, locked, key_id, reason, new.id)
    return lock_code(tx, (text,))


def lock_succession(tx: Tx, first: str) -> list[LockedCode]:
    """Lock and read a code and each that replaced it in turn. The last is the one that stands."""
    succession = [lock_code(tx, (first,))]
    while successor := succession[-1].code.replaced_by:
        [code] = find_codes(tx, [(successor, None)])
        succession.append(lock_code(tx, (code.code,)))
    return succession
