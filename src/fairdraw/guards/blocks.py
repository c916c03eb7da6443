"""The blocklist: accounts, devices and address ranges, for all campaigns."""

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from msgspec import Struct
from sqlalchemy import delete, func, or_, select, update

from fairdraw.access.actions import LOCAL, Caller, record, write_once
from fairdraw.errors import InvalidRequest, NotFound, Remedy, WayIn
from fairdraw.files.dates import DateOrder
from fairdraw.guards.block_files import Reading
from fairdraw.storage import BatchChange, BatchQuery, Storage, Tx, pruning
from fairdraw.storage.tables import blocks, counters, suspects
from fairdraw.values.addresses import parse_range, unwrapped_range
from fairdraw.values.fields import check_label
from fairdraw.values.text import shown
from fairdraw.values.times import from_ms, to_ms

if TYPE_CHECKING:
    from fairdraw.guards.block_import import ImportReport

Kind = Literal["account", "device", "ip"]

PAGE_SIZE = 200
ENDED_KEPT_MS = 86_400_000
RECENT_CHANGES = 10_000

_LAST_MS = to_ms(datetime.max.replace(tzinfo=UTC))


class Block(Struct, frozen=True):
    kind: Kind
    value: str
    reason: str
    automatic: bool
    created: datetime
    expires: datetime | None


class BlockPage(Struct, frozen=True):
    blocks: list[Block]  # newest first
    next_before: int | None


class NewBlock(Struct, frozen=True):
    subject: str
    reason: str
    expires_ms: int | None
    automatic: bool = False


def subject_of(kind: str, value: str) -> str:
    """The key under which something is blocked."""
    if kind not in get_args(Kind):
        raise InvalidRequest(f"{shown(kind)} cannot be blocked; use one of {', '.join(get_args(Kind))}")
    if kind != "ip":
        return f"{kind}:{check_label(kind, value)}"
    try:
        return f"ip:{unwrapped_range(parse_range(value))}"
    except ValueError as error:
        raise InvalidRequest(f"{shown(value)} {error}") from None


_COUNT = BatchChange.insert(
    "counters",
    "ON CONFLICT (name) DO UPDATE SET total = counters.total + excluded.total",
    name="text",
    total="int",
)
_STORE = BatchChange.insert(
    "blocks",
    """ON CONFLICT (subject) DO UPDATE SET revision = excluded.revision, reason = excluded.reason,
       automatic = excluded.automatic, created_ms = excluded.created_ms, expires_ms = excluded.expires_ms,
       lifted_ms = NULL""",
    subject="text",
    revision="int",
    reason="text",
    automatic="int",
    created_ms="int",
    expires_ms="int",
)
_FIND = BatchQuery(
    tuple[str, int | None],
    """SELECT @ITEM(b.subject, b.expires_ms) AS item FROM @ROWS CROSS JOIN blocks b
       WHERE b.subject = r.subject AND b.lifted_ms IS NULL""",
    subject="text",
)
_REDATE = BatchChange(
    """UPDATE blocks SET revision = r.revision, created_ms = r.created_ms, expires_ms = r.expires_ms,
       lifted_ms = r.lifted_ms FROM @ROWS WHERE blocks.subject = r.subject AND blocks.revision = r.was""",
    subject="text",
    was="int",
    revision="int",
    created_ms="int",
    expires_ms="int",
    lifted_ms="int",
)


def next_revisions(tx: Tx, count: int) -> range:
    """The counter's lock makes revisions commit in order, so a server that follows them misses none."""
    _COUNT(tx, [("blocks", count)])
    last = tx.execute(select(counters.c.total).where(counters.c.name == "blocks")).scalar_one()
    return range(last - count + 1, last + 1)


def store_blocks(tx: Tx, new: Sequence[NewBlock]) -> None:
    """A block of a subject that has one replaces it."""
    latest = {block.subject: block for block in new}.values()
    revisions, now_ms = next_revisions(tx, len(latest)), tx.now_ms()
    rows = [
        (block.subject, revision, block.reason, int(block.automatic), now_ms, block.expires_ms)
        for block, revision in zip(latest, revisions, strict=True)
    ]
    _STORE.each(tx, rows)


def blocked_among(tx: Tx, subjects: Iterable[str]) -> set[str]:
    wanted = [(subject,) for subject in subjects]
    found = tx.read_home(lambda home: _FIND(home, wanted)) if wanted else []
    return {subject for subject, expires_ms in found if expires_ms is None or tx.now_ms() < expires_ms}


def prune(tx: Tx) -> bool:
    """Forget one chunk of blocks that ended long ago, and say whether more may be left."""
    more = _redate(tx)
    ended = blocks.c.expires_ms < pruning.cutoff_ms(tx, ENDED_KEPT_MS, pruning.DOUBT_MS_MAX)
    return pruning.delete_chunk(tx, blocks.c.expires_ms, ended) or more


def _redate(tx: Tx) -> bool:
    """Date to the present one chunk of the timed blocks that were made or lifted under a clock that was ahead.

    Each keeps its length. A clock that is wrongly behind makes every block look so, and this would end
    them early. So an operator's blocks are moved only once the clock is known to have come back.
    """
    now_ms = pruning.present_ms(tx)
    ahead_ms = now_ms + pruning.SLACK_MS
    made_ahead = blocks.c.created_ms > ahead_ms
    lifted_ahead = blocks.c.lifted_ms > ahead_ms
    if pruning.clock_came_back(tx):
        misdated = made_ahead | lifted_ahead
    else:
        latest = tx.execute(select(func.max(blocks.c.revision))).scalar() or 0
        is_recent = blocks.c.revision > latest - RECENT_CHANGES  # so that a long list is not searched
        misdated = is_recent & ((made_ahead & (blocks.c.automatic == 1)) | lifted_ahead)
    query = select(blocks).where(blocks.c.expires_ms > ahead_ms, misdated).limit(pruning.CHUNK)
    found = tx.execute(query).all()
    if not found:
        return False
    rows = []
    times: tuple[int, int, int | None]  # made, ending and lifted
    for row, revision in zip(found, next_revisions(tx, len(found)), strict=True):
        if row.lifted_ms is None:
            times = (now_ms, now_ms + row.expires_ms - row.created_ms, None)
        else:
            times = (min(row.created_ms, now_ms), now_ms, now_ms)
        rows.append((row.subject, row.revision, revision, *times))
    _REDATE.send(tx, rows)
    return len(found) == pruning.CHUNK


class Blocks:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def add(
        self,
        kind: Kind,
        value: str,
        *,
        reason: str = "",
        expires: datetime | None = None,
        caller: Caller = LOCAL,
    ) -> Block:
        block = NewBlock(
            subject_of(kind, value), reason and check_label("reason", reason), _expiry_ms(expires)
        )

        def work(tx: Tx) -> Block:
            if block.expires_ms is not None and block.expires_ms <= tx.now_ms():
                raise InvalidRequest("expires is in the past; give a later time, or none for a lasting block")
            store_blocks(tx, [block])
            record(tx, caller, "block.add", block.subject)
            return block_of(tx.execute(select(blocks).where(blocks.c.subject == block.subject)).one())

        key = caller.scoped_key("block.add", block.subject, block)
        return write_once(self._storage, key, work, Block)

    def import_file(
        self,
        path: str | Path,
        *,
        kind: Kind | None = None,
        reason: str = "",
        expires: datetime | None = None,
        dry_run: bool = False,
        encoding: str | None = None,
        date_order: DateOrder | None = None,
        progress: Callable[[int], None] | None = None,
        way_in: WayIn = "cli",
        caller: Caller = LOCAL,
    ) -> "ImportReport":
        """Block all that a file lists. `kind`, `reason` and `expires` are for rows that have none."""
        from fairdraw.guards.block_import import BlockImport  # it builds on this module

        reading = Reading(kind=kind, encoding=encoding, date_order=date_order)
        job = BlockImport(self._storage, Path(path), reading, reason, _expiry_ms(expires), way_in)
        return job.run(caller, dry_run, progress)

    def remove(self, kind: Kind, value: str, *, caller: Caller = LOCAL) -> Block:
        """Lift a block, and clear the evidence against its subject."""
        subject = subject_of(kind, value)
        # The first release stored an IPv4 address inside an IPv6 one as it was written.
        as_written = f"ip:{parse_range(value)}" if kind == "ip" else subject

        def work(tx: Tx) -> Block:
            rows = [row for each in dict.fromkeys((subject, as_written)) for row in _lift(tx, each)]
            if not rows:
                raise NotFound(
                    f"that {kind} has no block of its own",
                    Remedy(
                        cli="`fairdraw blocks list` shows them",
                        api="GET /v1/blocks lists them",
                        console="the Guards page lists them",
                    ),
                )
            tx.execute(delete(suspects).where(suspects.c.subject == subject))
            record(tx, caller, "block.remove", subject)
            return block_of(rows[0])

        key = caller.scoped_key("block.remove", subject, subject)
        return write_once(self._storage, key, work, Block)

    def among(self, wanted: Sequence[tuple[str, str]]) -> set[tuple[str, str]]:
        """Those of these kinds and values that have a block of their own."""
        subjects = {subject_of(*each): each for each in wanted}
        return {subjects[found] for found in self._storage.read(lambda tx: blocked_among(tx, subjects))}

    def list(self, before: int | None = None) -> BlockPage:
        """One page of the blocks in force."""

        def page(tx: Tx) -> BlockPage:
            query = select(blocks).where(
                or_(blocks.c.expires_ms.is_(None), blocks.c.expires_ms > tx.now_ms()),
                blocks.c.lifted_ms.is_(None),
            )
            if before is not None:
                query = query.where(blocks.c.revision < max(0, min(before, 2**62)))
            rows = tx.execute(query.order_by(blocks.c.revision.desc()).limit(PAGE_SIZE)).all()
            return BlockPage(list(map(block_of, rows)), rows[-1].revision if len(rows) == PAGE_SIZE else None)

        return self._storage.report(page)


def _lift(tx: Tx, subject: str) -> Sequence[Any]:
    """End a subject's block, and return its row if it has one."""
    [revision] = next_revisions(tx, 1)
    now_ms = tx.now_ms()
    lift = update(blocks).values(revision=revision, expires_ms=now_ms, lifted_ms=now_ms)
    return tx.execute(lift.where(blocks.c.subject == subject).returning(blocks)).all()


def _expiry_ms(expires: datetime | None) -> int | None:
    if expires is None:
        return None
    if expires.tzinfo is None:
        raise InvalidRequest("expires needs a time zone, as in 2027-03-07T10:00:00Z")
    if to_ms(expires) > _LAST_MS:
        raise InvalidRequest("expires is after the year 9999 in UTC; leave it out for a lasting block")
    return to_ms(expires)


def block_of(row: Any) -> Block:
    kind, _, value = row.subject.partition(":")
    # The first release could store an expiry that no date can show.
    expires = None if row.expires_ms is None else from_ms(min(row.expires_ms, _LAST_MS))
    return Block(kind, value, row.reason, bool(row.automatic), from_ms(row.created_ms), expires)
