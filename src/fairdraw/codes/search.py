"""Finds holds, redemptions and issued codes by their reference, as a refund or a box office must."""

import re

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Column, ColumnElement, select, tuple_

from fairdraw.access.actions import Caller
from fairdraw.codes import support
from fairdraw.codes.locked_codes import LockedCodes
from fairdraw.codes.messages import CodeStatus, Redemption
from fairdraw.codes.prizes import CodePrizes
from fairdraw.codes.redemption import redemption_of, without_code
from fairdraw.codes.rows import parse_use_id
from fairdraw.errors import InvalidRequest
from fairdraw.storage import Tx
from fairdraw.storage.databases import Databases
from fairdraw.storage.tables import POSITION_BITS, code_sets, codes, uses
from fairdraw.values.fields import check_label

PAGE_SIZE = 100


class RedemptionPage(Struct, frozen=True):
    redemptions: list[Redemption]  # holds too, in every status
    next: str | None  # the `after` of the next page


class CodePage(Struct, frozen=True):
    codes: list[CodeStatus]  # in every state
    next: str | None  # the `after` of the next page


def find_by_reference(
    databases: Databases, reference: str, after: str | None, caller: Caller, *, sees_codes: bool
) -> RedemptionPage:
    """One page, from the sets that the caller may use.

    A code may have uses left, and references are easy to guess. So unless it `sees_codes`, a caller is shown a whole
    code, and what was said of it at its issue, only where it made that use itself.
    """
    check_label("reference", reference)
    start = (0, 0) if after is None else parse_use_id(after)
    if start is None:
        raise _bad_after()

    def read(tx: Tx) -> list[tuple[tuple[int, int], Redemption]]:
        places = _places(tx, reference, start, caller)
        tx.plan_lookups()
        found = LockedCodes(tx, set(), set(places))
        found.read_codes()
        now_ms = tx.now_ms()
        found.read_uses(now_ms)
        prizes = CodePrizes(tx, [locked.code.draw for locked in found.by_id.values()])
        answers = []
        for row, n in places:
            locked = found.by_id[row]
            use = locked.uses[n]
            answer = redemption_of(locked, use, prizes.get(locked.code.draw))
            if use.status == "held" and not use.holds_at(now_ms):
                answer = replace(answer, status="released", held_until=None)
            if not sees_codes and caller.key_id != use.key_id:
                answer = without_code(answer, locked, use)
            answers.append(((row, n), answer))
        return answers

    # A refund must not miss what was just redeemed, so no replica is asked and no database is left out.
    found = sorted(each for storage in databases.complete() for each in storage.read(read))
    page = [answer for _, answer in found[:PAGE_SIZE]]
    return RedemptionPage(page, page[-1].id if len(found) > PAGE_SIZE else None)


def _places(tx: Tx, reference: str, start: tuple[int, int], caller: Caller) -> list[tuple[int, int]]:
    """The code's row and the number of each use on a page, and of one more."""
    place = (uses.c.code, uses.c.n)
    query = select(*place).where(uses.c.reference == reference, tuple_(*place) > start)
    if caller.code_sets is not None:
        query = query.where(_in_sets(uses.c.code, caller.code_sets))
    return [(row, n) for row, n in tx.execute(query.order_by(*place).limit(PAGE_SIZE + 1))]


def _in_sets(code_row: Column[int], set_ids: tuple[str, ...]) -> ColumnElement[bool]:
    allowed = select(code_sets.c.number).where(code_sets.c.id.in_(set_ids))
    return (code_row // (1 << POSITION_BITS)).in_(allowed)


def find_issued(
    databases: Databases,
    reference: str,
    after: str | None,
    issued_by: str | None,
    set_ids: tuple[str, ...] | None = None,
) -> tuple[dict[int, CodeStatus], str | None]:
    """One page of the codes that were issued with this reference, by row id, and the `after` of the next.

    References are easy to guess, so a key that may not look up every code is held to those that it issued.
    """
    check_label("reference", reference)
    if after is not None and not re.fullmatch(r"[0-9a-f]{1,15}", after):
        raise _bad_after()
    query = select(codes.c.id).where(
        codes.c.reference == reference, codes.c.findable.is_not(None), codes.c.id > int(after or "0", 16)
    )
    if issued_by is not None:
        query = query.filter_by(issued_by=issued_by)
    if set_ids is not None:
        query = query.where(_in_sets(codes.c.id, set_ids))

    def read(tx: Tx) -> dict[int, CodeStatus]:
        rows = tx.column(query.order_by(codes.c.id).limit(PAGE_SIZE + 1))
        tx.plan_lookups()
        found = LockedCodes(tx, set(), {(row, 0) for row in rows})  # no use has the number 0
        found.read_codes()
        found.read_uses(tx.now_ms())
        return {row: support.status(tx, found.by_id[row]) for row in rows}

    statuses: dict[int, CodeStatus] = {}
    for storage in databases.complete():
        statuses |= storage.read(read)
    page = sorted(statuses)[:PAGE_SIZE]
    later = f"{page[-1]:x}" if len(statuses) > PAGE_SIZE else None
    return {row: statuses[row] for row in page}, later


def _bad_after() -> InvalidRequest:
    return InvalidRequest("after must be the `next` of an earlier page")
