"""The blocklist's part of the library: add, import, remove and list blocks."""

from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from sqlalchemy import delete, or_, select, update

from fairdraw.access.actions import LOCAL, Caller, record, write_once
from fairdraw.errors import InvalidRequest, NotFound, Remedy
from fairdraw.files.dates import DateOrder
from fairdraw.guards.block_files import Options
from fairdraw.guards.block_import import BlockImport, ImportReport
from fairdraw.guards.blocks import (
    LAST_MS,
    PAGE_SIZE,
    Block,
    BlockPage,
    Kind,
    NewBlock,
    block_of,
    blocked_among,
    next_revisions,
    store_blocks,
    stored_subject,
    subject_of,
)
from fairdraw.storage import Storage, Tx
from fairdraw.storage.paging import newest_first
from fairdraw.storage.tables import blocks, suspects
from fairdraw.values.addresses import parse_range
from fairdraw.values.fields import check_label
from fairdraw.values.times import to_ms


class Blocks:
    """Blocks of accounts, devices and address ranges, which hold in all campaigns."""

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
            return block_of(tx.execute(select(blocks).filter_by(subject=block.subject)).one())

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
        caller: Caller = LOCAL,
        **options: Any,
    ) -> ImportReport:
        """Block all that a file lists. `options` are the others of `fairdraw blocks import`."""
        chosen = Options(
            kind=kind,
            reason=reason and check_label("reason", reason),
            expires_ms=_expiry_ms(expires),
            encoding=encoding,
            date_order=date_order,
            **options,
        )
        return BlockImport(self._storage, Path(path), chosen).run(caller, dry_run, progress)

    def remove(self, kind: Kind, value: str, *, caller: Caller = LOCAL) -> Block:
        """Lift a block, and clear the evidence against its subject."""
        subject = stored_subject(kind, value)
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
            tx.execute(delete(suspects).filter_by(subject=subject))
            record(tx, caller, "block.remove", subject)
            return block_of(rows[0])

        key = caller.scoped_key("block.remove", subject, subject)
        return write_once(self._storage, key, work, Block)

    def clear(self, kind: Kind, value: str, *, caller: Caller = LOCAL) -> None:
        """Like `remove`, but also for a suspect who has no block."""
        subject = stored_subject(kind, value)

        def forgive(tx: Tx) -> None:
            # Servers learn from a lifted block that its subject's evidence no longer counts.
            store_blocks(tx, [NewBlock(subject, "", None)])
            _lift(tx, subject)
            tx.execute(delete(suspects).filter_by(subject=subject))
            record(tx, caller, "block.remove", subject)

        try:
            self.remove(kind, value, caller=caller)
        except NotFound:
            self._storage.write(forgive)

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
            rows, next_before = newest_first(tx, query, blocks.c.revision, before, PAGE_SIZE)
            return BlockPage(list(map(block_of, rows)), next_before)

        return self._storage.report(page)


def _lift(tx: Tx, subject: str) -> Sequence[Any]:
    """End a subject's block, and return its row if it has one."""
    [revision] = next_revisions(tx, 1)
    now_ms = tx.now_ms()
    lift = update(blocks).values(revision=revision, expires_ms=now_ms, lifted_ms=now_ms)
    return tx.execute(lift.filter_by(subject=subject).returning(blocks)).all()


def _expiry_ms(expires: datetime | None) -> int | None:
    if expires is None:
        return None
    if expires.tzinfo is None:
        raise InvalidRequest("expires needs a time zone, as in 2027-03-07T10:00:00Z")
    if to_ms(expires) > LAST_MS:
        raise InvalidRequest("expires is after the year 9999 in UTC; leave it out for a lasting block")
    return to_ms(expires)
