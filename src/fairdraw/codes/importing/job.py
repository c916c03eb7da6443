"""An import from start to end: read, compare, then store."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from threading import Event
from typing import Any

from fairdraw.access.actions import Caller, record_alone
from fairdraw.codes.importing.options import (
    LISTED_MAX,
    SAMPLE_SIZE,
    ImportPhase,
    Options,
    Progress,
    Report,
    Sample,
)
from fairdraw.codes.importing.records import Notice, Record, read_records
from fairdraw.codes.importing.rejects import write_rejects
from fairdraw.codes.importing.scratch import CHUNK_ROWS, Scratch
from fairdraw.codes.importing.store import holders_of, open_set, set_named, store_chunk
from fairdraw.codes.importing.values import Entry, EntryReader
from fairdraw.codes.sets import State
from fairdraw.errors import Fault, InvalidDocument, InvalidRequest, Remedy, message_for
from fairdraw.files.cells import UNDECODED
from fairdraw.files.text_files import encoding_remedy
from fairdraw.storage import Storage
from fairdraw.storage.bulk import write_chunk
from fairdraw.values.times import moment_or_none

_MEND_ROWS = Remedy(cli="mend them, or set them aside with --rejects FILE", console="mend or remove them")


class _Stopped(Exception):
    pass


class Import:
    def __init__(
        self,
        storage: Storage,
        set_id: str,
        path: Path,
        options: Options,
        progress: Progress | None,
        stop: Event | None,
    ) -> None:
        self._storage, self._path, self._options = storage, path, options
        self._progress, self._stop = progress, stop
        self._set, self._now_ms = storage.read(lambda tx: (open_set(tx, set_id, lock=False), tx.now_ms()))
        self._report = Report()

    def run(self, caller: Caller) -> Report:
        with closing(Scratch()) as scratch:
            try:
                self._check(scratch)
                if self._options.dry_run:
                    self._report.sample = list(
                        map(self._sample, next(scratch.in_file_order(), [])[:SAMPLE_SIZE])
                    )
                else:
                    record_alone(self._storage, caller, "code_set.import", self._set.id)
                    self._store(scratch)
            except _Stopped:
                self._report.interrupted = (
                    self._options.dry_run or not 0 < self._report.new == self._report.stored
                )
        return self._report

    def _sample(self, row: Any) -> Sample:
        entry = Entry._make(row)
        state, expires = State(entry.state).name.lower(), moment_or_none(entry.expires_ms, self._set.zone)
        return Sample(entry.code, state, entry.uses_left, entry.user_id, entry.reference, expires)

    def _check(self, scratch: Scratch) -> None:
        report, options = self._report, self._options
        try:
            self._check_request()
            self._read(scratch)
            scratch.drop_repeats(report)
            self._compare(scratch)
            report.rejected = scratch.count_faults()
            if report.rejected and options.rejects and not options.dry_run:
                write_rejects(Path(options.rejects), self._records(lambda _: None), scratch.faults())
        except InvalidRequest as error:
            raise InvalidDocument(str(self._path), [Fault("", error.worded_for(options.way_in))]) from None
        except (OSError, sqlite3.OperationalError) as error:
            remedy = "check the file's permissions, and the free space in TMPDIR"
            raise InvalidRequest(f"cannot check {self._path}: {error}; {remedy}") from None
        faults = [Fault(place, fault) for _, place, fault in islice(scratch.faults(), LISTED_MAX)]
        report.faults = [": ".join(fault) for fault in faults]
        if faults and not options.rejects:
            remedy = _MEND_ROWS.worded_for(options.way_in)
            summary = f"nothing was imported: faults in {report.rejected:,} of {report.rows:,} rows; {remedy}"
            raise InvalidDocument(str(self._path), [*faults, Fault("", summary)])

    def _check_request(self) -> None:
        options = self._options
        if not self._path.is_file():
            raise InvalidRequest("is not a file; check the path, and save piped input to a file first")
        if options.rejects and Path(options.rejects).exists() and self._path.samefile(options.rejects):
            raise InvalidRequest("is also the rejects file", Remedy(cli="give --rejects a new file"))
        if options.column and options.column.isdecimal() and not int(options.column):
            raise InvalidRequest("has no column 0; columns count from 1")
        if options.pad_zeros and self._set.source == "partner":
            raise InvalidRequest(
                "a partner's codes have no length to pad to",
                Remedy(cli="leave out --pad-zeros", console='untick "Pad zeros" under Reading options'),
            )
        if options.date_order not in (None, "dmy", "mdy"):
            raise InvalidRequest("the date order must be dmy or mdy")

    def _records(self, notice: Notice) -> Iterator[Record]:
        length = None if self._set.source == "partner" else self._set.length
        return read_records(self._path, length, self._options, notice)

    @cached_property
    def _undecoded(self) -> str:
        remedy = encoding_remedy(self._path).worded_for(self._options.way_in)
        return f"holds bytes that are not UTF-8; {remedy}"

    def _read(self, scratch: Scratch) -> None:
        read = EntryReader(self._set, self._options, self._now_ms).read
        records = enumerate(self._records(self._report.notice))
        while chunk := list(islice(records, CHUNK_ROWS // 10)):
            rows = []
            for n, (place, values, _, fault) in chunk:
                try:
                    if fault:
                        raise ValueError(fault)
                    rows.append((n, place, *read(values)))
                except (ValueError, InvalidRequest) as error:
                    garbled = UNDECODED.search("".join(values.values()))
                    message = self._undecoded if garbled else message_for(self._options.way_in, error)
                    scratch.drop(n, place, message)
            scratch.add(rows)
            self._report.rows += len(chunk)
            self._advance("reading", len(chunk), None)
        if not self._report.rows:
            raise InvalidRequest("holds no codes; check that it is the right file")

    def _compare(self, scratch: Scratch) -> None:
        report = self._report
        for chunk in scratch.by_code():
            holders = self._storage.read(partial(holders_of, codes=[code for _, _, code in chunk]))
            report.new += len(chunk) - len(holders)
            for n, place, code in chunk:
                if (holder := holders.get(code)) == set_named(self._set.id):
                    report.already_present += 1
                    scratch.drop(n, place)
                elif holder:
                    scratch.drop(n, place, f"this code is already in {holder}; remove the row")
            self._advance("comparing", len(chunk), report.rows)

    def _store(self, scratch: Scratch) -> None:
        report, total = self._report, self._report.new
        for chunk in scratch.in_file_order():
            stored = write_chunk(self._storage, partial(store_chunk, set_id=self._set.id, rows=chunk))
            report.stored += stored
            report.new -= len(chunk) - stored
            report.already_present += len(chunk) - stored
            self._advance("storing", stored, total)

    def _advance(self, phase: ImportPhase, rows: int, total: int | None) -> None:
        if self._progress:
            self._progress(phase, rows, total)
        if self._stop and self._stop.is_set():
            raise _Stopped
