"""A code set as operators see it: its counts, and how hard its codes are to guess."""

from datetime import datetime

from msgspec import Struct
from sqlalchemy import func, literal_column, select

from fairdraw.codes.rows import CLOCK_SLACK_MS, CodeState
from fairdraw.codes.sets import CodeSet, State
from fairdraw.rules.code_sets import Source
from fairdraw.storage import Tx
from fairdraw.storage.tables import POSITION_MASK, code_sets, codes, owned_by, row_id, uses
from fairdraw.values.times import moment_or_none

POOR_ONE_IN = 10_000


class Guessing(Struct, frozen=True):
    """The chance that one random guess is a live code. All sets of one length are guessed at together."""

    live_codes: int
    one_in: int | None
    poor: bool
    summary: str


class CodeSetView(Struct, frozen=True):
    id: str
    source: Source
    length: int | None
    check_digit: bool
    uses: int
    timezone: str
    valid_from: datetime | None
    expires: datetime | None
    voided: datetime | None
    counts: dict[CodeState, int]
    guessing: Guessing | None  # a partner's codes are not redeemed here
    pool: int | None  # hints in Redis
    changes: list[str] = []  # of its dates, by the call that gave this answer


def view_of(tx: Tx, code_set: CodeSet, pool_depth: int | None = None) -> CodeSetView:
    now_ms, zone = tx.now_ms(), code_set.zone
    partner = code_set.source == "partner"
    return CodeSetView(
        id=code_set.id,
        source=code_set.source,
        length=None if partner else code_set.length,
        check_digit=bool(code_set.check_digit),
        uses=code_set.uses,
        timezone=code_set.timezone,
        valid_from=moment_or_none(code_set.valid_from_ms, zone),
        expires=moment_or_none(code_set.expires_ms, zone),
        voided=moment_or_none(code_set.voided_ms, zone),
        counts=_counts(tx, code_set, now_ms),
        guessing=None if partner else _guessing(tx, code_set, now_ms),
        pool=pool_depth,
    )


def room_in(tx: Tx, code_set: CodeSet) -> int:
    """The most that a generated set could still give: its ready codes, and what no set has taken."""
    sets = code_sets.c
    alike = [sets.source == "generated", sets.length == code_set.length]
    if code_set.check_digit:
        alike.append(sets.check_digit == 1)
    total = func.sum(sets.ready + sets.issued + sets.redeemed + sets.voided)
    taken = int(tx.execute(select(total).where(*alike)).scalar() or 0)
    return max(0, len(code_set.format.numbers) - taken) + code_set.ready


def _counts(tx: Tx, code_set: CodeSet, now_ms: int) -> dict[CodeState, int]:
    ready, live, voided, held, expired = code_set.ready, code_set.issued, code_set.voided, 0, 0
    if code_set.voided_ms is not None:
        ready, live, voided = 0, 0, ready + live + voided
    else:
        own = (
            owned_by(codes, code_set.number),
            codes.c.expires_ms.is_not(None),
            codes.c.state == State.ISSUED,
        )
        if code_set.is_over(now_ms):
            expired = (
                live - tx.execute(select(func.count()).where(*own, codes.c.expires_ms > now_ms)).scalar_one()
            )
        else:
            expired = tx.execute(select(func.count()).where(*own, codes.c.expires_ms <= now_ms)).scalar_one()
        held = _count_held(tx, code_set, now_ms)
    return {
        "ready": ready,
        "issued": live - held - expired,
        "held": held,
        "redeemed": code_set.redeemed,
        "expired": expired,
        "voided": voided,
    }


def _count_held(tx: Tx, code_set: CodeSet, now_ms: int) -> int:
    ours = uses.c.code.between(row_id(code_set.number, 0), row_id(code_set.number, POSITION_MASK))
    holds = (
        select(uses.c.code, func.count().label("held"))
        .where(ours, uses.c.status == literal_column("'held'"))
        .where(uses.c.held_ms <= now_ms + CLOCK_SLACK_MS, uses.c.until_ms > now_ms)
        .group_by(uses.c.code)
        .subquery()
    )
    expiry = func.coalesce(codes.c.expires_ms, code_set.expires_ms or now_ms + 1)
    query = select(func.count()).select_from(holds.join(codes, codes.c.id == holds.c.code))
    full = query.where(codes.c.state == State.ISSUED, holds.c.held >= codes.c.uses_left, expiry > now_ms)
    return int(tx.execute(full).scalar_one())


def _guessing(tx: Tx, code_set: CodeSet, now_ms: int) -> Guessing:
    sets = code_sets.c
    alike = select(func.sum(sets.issued)).where(
        sets.source != "partner",
        sets.length == code_set.length,
        sets.voided_ms.is_(None),
        func.coalesce(sets.expires_ms, now_ms + 1) > now_ms,
    )
    live = int(tx.execute(alike).scalar() or 0)
    space = len(code_set.format.numbers)
    safe_count = space // POOR_ONE_IN
    one_in = max(1, space // live) if live else None
    poor = live > safe_count if live else safe_count < POOR_ONE_IN
    kind = f"{code_set.length}-digit code{'' if live == 1 else 's'}"
    if one_in:
        summary = f"With {live:,} live {kind}, one guess in {one_in:,} finds one."
    else:
        summary = f"No {kind} are live yet. With {safe_count:,} of them, one guess in {POOR_ONE_IN:,} would find one."
    if poor:
        summary += " That is poor: use a set with longer codes."
    if code_set.source == "imported":
        summary += " This assumes that the imported codes are random."
    return Guessing(live, one_in, poor, summary)
