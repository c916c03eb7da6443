"""Blocks from a file: all of it is checked before any of it is stored."""

import hashlib
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC
from functools import cached_property, partial
from pathlib import Path

from msgspec import Struct

from fairdraw.access.actions import Caller, record_alone, write_once
from fairdraw.errors import Fault, InvalidDocument, InvalidRequest, Remedy, WayIn, message_for
from fairdraw.files.cells import SPREADSHEET_ERROR, UNDECODED, heading_key
from fairdraw.files.dates import instant_ms
from fairdraw.files.text_files import encoding_remedy
from fairdraw.guards.block_files import KINDS, Reading, Record, read_records
from fairdraw.guards.blocks import NewBlock, store_blocks, subject_of
from fairdraw.storage import Storage
from fairdraw.storage.bulk import write_chunk
from fairdraw.storage.idempotency import IdempotencyStore
from fairdraw.values.fields import check_label
from fairdraw.values.text import narrow, shown

CHUNK_ROWS = 2_000
LISTED_MAX = 50

_ACTION = ("block.import", "")
_REFORMATTED = re.compile(r"\d([.,]\d+)?[Ee]\+\d{1,3}|\d+[.,]00?|\d{1,3}(,\d{3})+(\.00?)?")
_KEEP_LONGEST = """INSERT INTO checked VALUES (?, ?, ?) ON CONFLICT (subject) DO UPDATE
    SET reason = excluded.reason, expires_ms = excluded.expires_ms
    WHERE expires_ms NOTNULL AND (excluded.expires_ms ISNULL OR excluded.expires_ms > expires_ms)"""


class ImportReport(Struct):
    rows: int = 0
    blocks: int = 0
    stored: int = 0
    repeated: int = 0
    expired: int = 0
    notices: list[str] = []


class BlockImport:
    """`reason` and `expires_ms` are for rows that have none."""

    def __init__(
        self,
        storage: Storage,
        path: Path,
        reading: Reading,
        reason: str,
        expires_ms: int | None,
        way_in: WayIn,
    ) -> None:
        self._way_in: WayIn = way_in
        self._storage, self._path, self._reading = storage, path, reading
        self._reason, self._expires_ms = reason and check_label("reason", reason), expires_ms
        self._now_ms = storage.read(lambda tx: tx.now_ms())
        self._report = ImportReport()

    def run(self, caller: Caller, dry_run: bool, progress: Callable[[int], None] | None) -> ImportReport:
        self._check_request()
        if dry_run or caller.idempotency_key is None:
            return self._import(caller, dry_run, progress)
        with self._path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        request = (digest, self._reading, self._reason, self._expires_ms)
        ticket = caller.scoped_key(*_ACTION, request)
        # A retry must not bring back a block that was lifted since.
        if first := self._storage.write(lambda tx: IdempotencyStore(tx, [ticket]).find(ticket, ImportReport)):
            return first
        report = self._import(caller, dry_run, progress)
        return write_once(self._storage, ticket, lambda _: report, ImportReport)

    def _check_request(self) -> None:
        if not self._path.is_file():
            raise InvalidRequest(f"{self._path} is not a file; check the path, and save piped input first")
        if self._reading.kind not in (None, *KINDS.values()):
            raise InvalidRequest("the kind must be account, device or ip")
        if self._reading.date_order not in (None, "dmy", "mdy"):
            raise InvalidRequest("the date order must be dmy or mdy")
        if self._expires_ms is not None and self._expires_ms <= self._now_ms:
            raise InvalidRequest("expires is in the past; give a later time, or none for lasting blocks")

    def _import(self, caller: Caller, dry_run: bool, progress: Callable[[int], None] | None) -> ImportReport:
        # A temporary file, which vanishes with its connection or its process.
        with closing(sqlite3.connect("")) as scratch:
            self._check(scratch)
            if dry_run:
                return self._report
            record_alone(self._storage, caller, *_ACTION)
            checked = scratch.execute("SELECT * FROM checked")
            while chunk := checked.fetchmany(CHUNK_ROWS):
                write_chunk(self._storage, partial(store_blocks, new=[NewBlock(*row) for row in chunk]))
                self._report.stored += len(chunk)
                if progress:
                    progress(len(chunk))
        return self._report

    def _check(self, scratch: sqlite3.Connection) -> None:
        report, source = self._report, self._path.name
        faults: list[Fault] = []
        faulty = 0

        def sound_rows() -> Iterator[tuple[str, str, int | None]]:
            nonlocal faulty
            for record in read_records(self._path, self._reading, self._notice):
                report.rows += 1
                try:
                    block = self._block(record)
                except (ValueError, InvalidRequest) as error:
                    if (faulty := faulty + 1) <= LISTED_MAX:
                        garbled = UNDECODED.search("".join(record.values.values()))
                        message = self._undecoded if garbled else message_for(self._way_in, error)
                        faults.append(Fault(record.place, message))
                    continue
                if block.expires_ms is not None and block.expires_ms <= self._now_ms:
                    report.expired += 1
                else:
                    yield block.subject, block.reason, block.expires_ms

        try:
            scratch.executescript(
                """PRAGMA journal_mode = OFF; PRAGMA cache_size = -32000; PRAGMA temp_store = FILE;
                   CREATE TABLE checked (subject PRIMARY KEY, reason, expires_ms) WITHOUT ROWID;"""
            )
            scratch.executemany(_KEEP_LONGEST, sound_rows())
        except InvalidRequest as error:
            raise InvalidDocument(source, [*faults, Fault("", error.worded_for(self._way_in))]) from None
        except (OSError, sqlite3.OperationalError) as error:
            remedy = "check the file's permissions, and the free space in TMPDIR"
            raise InvalidRequest(f"cannot check {source}: {error}; {remedy}") from None
        if faults:
            summary = (
                f"nothing was imported: faults in {faulty:,} of {report.rows:,} rows; mend or remove them"
            )
            raise InvalidDocument(source, [*faults, Fault("", summary)])
        if not report.rows:
            raise InvalidDocument(
                source, [Fault("", "holds nothing to block; check that it is the right file")]
            )
        report.blocks = scratch.execute("SELECT count(*) FROM checked").fetchone()[0]
        report.repeated = report.rows - report.expired - report.blocks

    def _block(self, record: Record) -> NewBlock:
        if record.fault:
            raise ValueError(record.fault)
        values = record.values
        if not (kind := KINDS.get(heading_key(values["kind"][:200]))):
            raise ValueError(f"{shown(values['kind'])} is no kind; write account, device or ip")
        if not (value := values.get("value")):
            raise ValueError("has no value; fill it in, or remove the row")
        if kind == "ip":
            value = narrow(value)
        elif _REFORMATTED.fullmatch(value) or SPREADSHEET_ERROR.fullmatch(value):
            raise InvalidRequest(
                f"a spreadsheet seems to have changed this id to {shown(value)}",
                Remedy(
                    cli="keep the column as text, or if the id is right, use `blocks add`",
                    api="keep the column as text, or if the id is right, use POST /v1/blocks",
                ),
            )
        # A cell may have several lines.
        reason = " ".join(values.get("reason", "").split())
        reason = check_label("reason", reason) if reason else self._reason
        return NewBlock(subject_of(kind, value), reason, self._expiry(values.get("expires", "")))

    def _expiry(self, text: str) -> int | None:
        if not text:
            return self._expires_ms
        if text.lower() == "never":
            return None
        try:
            return instant_ms(text[:100], UTC, self._reading.date_order, end=True)
        except (ValueError, InvalidRequest) as error:
            raise ValueError(f"expires: {message_for(self._way_in, error)}") from None

    def _notice(self, message: str) -> None:
        if len(self._report.notices) < LISTED_MAX:
            self._report.notices.append(message)

    @cached_property
    def _undecoded(self) -> str:
        return f"holds bytes that are not UTF-8; {encoding_remedy(self._path).worded_for(self._way_in)}"
