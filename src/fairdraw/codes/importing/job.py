"""An import of codes from start to end: read, compare, then store."""

import shlex
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from math import isqrt
from pathlib import Path
from threading import Event

from fairdraw.access.actions import LOCAL, Caller, record_alone
from fairdraw.codes.importing import outcome
from fairdraw.codes.importing.description import CodeFile, Details
from fairdraw.codes.importing.odd_codes import Card, OddRows, stray_words
from fairdraw.codes.importing.options import Options, Report, Sample
from fairdraw.codes.importing.rejects import write_rejects
from fairdraw.codes.importing.store import (
    Chunk,
    Stored,
    holders_of,
    open_set,
    reserve_ids,
    set_named,
    stored_codes,
    stored_forms,
)
from fairdraw.codes.partner_texts import partner_readings
from fairdraw.codes.sets import State
from fairdraw.codes.spelling import HOW_READ, fold, reading_of, without_separators
from fairdraw.errors import InvalidRequest, Remedy
from fairdraw.files.importing.check import Check
from fairdraw.files.importing.progress import Preview, Progress, Stopped, Tracker
from fairdraw.files.importing.scratch import Checked
from fairdraw.storage import Storage
from fairdraw.storage.bulk import STRIDE_MAX, LongJob
from fairdraw.values.text import shown

CHUNK_ROWS = 10_000

_OVER = (State.REDEEMED, State.VOIDED)
_MEND_ROWS = Remedy(
    cli="mend them, or set them aside with --rejects FILE", console="mend them, or leave them out"
)
_IF_RIGHT = Remedy(
    cli="mend it, or leave it out with --skip-line {line}; if it is right, add --keep-line {line}, "
    "or --mixed-lengths for all such rows",
    console='mend it, or choose "Leave out"; if it is right, choose "Keep", or tick "Mixed lengths" for all such rows',
)


class Import:
    def __init__(
        self,
        storage: Storage,
        set_id: str,
        path: Path,
        options: Options,
        progress: Progress | None = None,
        stop: Event | None = None,
        caller: Caller = LOCAL,
    ) -> None:
        self._caller = caller
        self._storage = storage
        self._path = path
        self._options = options
        self._tracker = Tracker(progress, stop)
        self._set, self._now_ms = storage.read(lambda tx: (open_set(tx, set_id, lock=False), tx.now_ms()))
        self._description = CodeFile(self._set, options, self._now_ms, lambda: self._check.is_export)
        self._check: Check[Details] = Check(
            path, self._description, options, sets_aside=bool(options.rejects)
        )
        self._report = Report()

    def run(self) -> Report:
        report = self._report
        with closing(self._check):
            try:
                self._check_file()
                if refusal := self._check.refusal(str(self._path), _MEND_ROWS):
                    raise refusal
                if self._options.dry_run:
                    self._describe()
                else:
                    self._set_aside()
                    record_alone(self._storage, self._caller, "code_set.import", self._set.id)
                    self._store()
            except Stopped:
                report.interrupted = self._options.dry_run or not 0 < report.new == report.stored
        return self._finished()

    def preview(self) -> Preview[Report]:
        with closing(self._check):
            self._check_file()
            self._describe()
        return self._check.preview(self._finished())

    def _finished(self) -> Report:
        report = self._report
        account = self._check.account
        report.rows = account.rows
        report.repeated = account.repeated
        report.rejected = account.rejected
        report.notices = account.notices()
        report.faults = [f"{fault.place}: {fault.why}" for fault in account.faults]
        report.outcome = outcome.sentences(report.states, self._set, self._now_ms)
        return report

    def _check_file(self) -> None:
        with self._check.running():
            self._check_request()
            self._check.read(partial(self._tracker.advance, "reading"))
            self._check.settle_repeats()
            if self._set.has_letters:
                self._find_look_alikes()
            may_be_words = self._set.source == "partner" or self._set.has_letters
            if may_be_words and not (self._options.mixed_lengths or self._check.is_export):
                self._find_odd_rows()
            if self._set.owner_only:
                self._find_ownerless()
            self._compare()

    def _check_request(self) -> None:
        options = self._options
        if options.rejects and Path(options.rejects).resolve() == self._path.resolve():
            raise InvalidRequest("is also the rejects file", Remedy(cli="give --rejects a new file"))
        if options.pad_zeros and self._set.source == "partner":
            raise InvalidRequest(
                "a partner's codes have no length to pad to",
                Remedy(cli="leave out --pad-zeros", console='untick "Pad zeros" under Reading options'),
            )

    def _find_odd_rows(self) -> None:
        check = self._check

        def cards() -> Iterator[Card]:
            for position, code, details in check.scratch.in_file_order():
                yield position, code, check.details(details).pin

        remedy = _IF_RIGHT.worded_for(self._options.way_in)
        for position, difference in stray_words(cards) if self._set.has_letters else OddRows(cards):
            if position not in check.vouched:
                line = check.account.note(position, "").line
                check.fault(position, f"{difference}; {remedy.format(line=shlex.quote(line))}")

    def _find_look_alikes(self) -> None:
        """Two spellings may be two customers' codes, so neither is stored."""
        check = self._check
        for position, code, other_position, other in check.scratch.look_alikes(fold):
            place = check.account.place(other_position)
            check.fault(
                position, f"{shown(code)} reads as {shown(other)} of {place}: {HOW_READ}; keep one row"
            )

    def _find_ownerless(self) -> None:
        check = self._check
        for position, _, text in check.scratch.in_file_order():
            details = check.details(text)
            has_ended = details.expires_ms is not None and details.expires_ms <= self._now_ms
            if details.state is State.ISSUED and details.user_id is None and not has_ended:
                check.fault(
                    position, "is live and has no owner, but the set is owner_only; give it a user_id"
                )

    def _compare(self) -> None:
        report = self._report
        scratch = self._check.scratch
        ours = set_named(self._set.id)
        subject = "this code, or one that reads as it," if self._set.has_letters else "this code"
        for chunk in scratch.keys(CHUNK_ROWS):
            stored = stored_forms(self._set, chunk)
            holders = self._storage.read(partial(holders_of, codes=stored, caller=self._caller))
            for holder in set(holders.values()):
                held = {
                    code: key for code, key in zip(stored, chunk, strict=True) if holders.get(code) == holder
                }
                if holder == ours:
                    self._skip_present(held)
                else:
                    scratch.drop_keys(
                        list(held.values()), f"{subject} is already in {holder}; remove the row"
                    )
            report.new += len(chunk) - len(holders)
            if self._set.source == "partner":
                self._find_read_as_own([key for key in chunk if key not in holders])
            self._tracker.advance("comparing", len(chunk), self._check.account.rows)
        if self._set.source != "partner" and report.new:
            self._find_read_as_partners()

    def _find_read_as_own(self, new: list[str]) -> None:
        """Give a fault to those of a partner's new codes that would be taken for one of ours, or the reverse."""
        readings = {key: reading for key in new if (reading := reading_of(key)) and reading != key}
        holders = self._storage.read(
            partial(holders_of, codes=sorted(readings.values()), only_own=True, caller=self._caller)
        )
        for key, reading in readings.items():
            if reading in holders:
                fault = f"this code reads as one in {holders[reading]}: {HOW_READ}; remove the row"
                self._check.scratch.drop_keys([key], fault)
                self._report.new -= 1

    def _find_read_as_partners(self) -> None:
        scratch = self._check.scratch
        rows_read_as = scratch.rows_read_as if self._set.has_letters else scratch.rows_of
        for readings in partner_readings(self._storage):
            for position, _, _ in rows_read_as(list(readings)):
                self._check.fault(
                    position, f"this code reads as one of a partner's: {HOW_READ}; remove the row"
                )
                self._report.new -= 1
            self._tracker.advance("comparing", 0, self._check.account.rows)

    def _skip_present(self, keys: dict[str, str]) -> None:
        """Leave out the file's codes that the set has, given by their stored forms. A mere look-alike is a fault."""
        scratch = self._check.scratch
        stored = self._storage.read(partial(stored_codes, codes=keys))
        present = {}
        for code, key in keys.items():
            text = stored[code].text
            if self._set.has_letters and without_separators(key.upper()) != without_separators(text):
                fault = f"{shown(key)} reads as another code of this set: {HOW_READ}; remove the row"
                scratch.drop_keys([key], fault)
            else:
                present[key] = stored[code]
        self._tell_of_differences(present)
        scratch.drop_keys(list(present))
        self._report.already_present += len(present)

    def _tell_of_differences(self, present: dict[str, Stored]) -> None:
        """An import changes no stored code, so say where the file would have ended one, or given it a PIN."""
        account = self._check.account
        for position, code, text in self._check.scratch.rows_of(list(present)):
            details = self._check.details(text)
            state, pin, _ = present[code]
            if details.state in _OVER and state not in _OVER:
                difference = (
                    f"is {details.state.name.lower()}, but the stored code stays usable; void it to end it"
                )
            elif details.pin and details.pin != pin:
                difference = (
                    "has a PIN that the stored card will not get; void the card to keep it from a winner"
                )
            else:
                continue
            self._report.differing += 1
            account.notice("stored codes differ from the file", f"{account.place(position)} {difference}")

    def _describe(self) -> None:
        """Report what storing would do, and how the file was read."""
        report = self._report
        scratch = self._check.scratch
        rows = scratch.in_file_order()
        while chunk := list(islice(rows, CHUNK_ROWS)):
            self._count_states(Counter(details for _, _, details in chunk))
        first, last = scratch.ends()
        report.sample = list(map(self._sample, first))
        report.last = list(map(self._sample, last))
        report.sheets = self._check.account.sheets
        report.left_out = self._check.account.left_out

    def _sample(self, row: Checked) -> Sample:
        position, code, text = row
        details = self._check.details(text)
        return Sample(
            code=code.upper() if self._set.has_letters else code,
            state=outcome.state_of(details, self._set, self._now_ms),
            uses_left=details.uses_left,
            user_id=details.user_id,
            reference=details.reference,
            expires=self._set.moment(details.expires_ms),
            pin=details.pin,
            place=self._check.account.place(position),
        )

    def _count_states(self, counts: Counter[str]) -> None:
        states = self._report.states
        for text, count in counts.items():
            state = outcome.state_of(self._check.details(text), self._set, self._now_ms)
            states[state] = states.get(state, 0) + count

    def _set_aside(self) -> None:
        account = self._check.account
        if not (self._options.rejects and account.rejected):
            return
        read = {column.field for sheet in account.sheets for column in sheet.columns}
        fields = [field.name for field in self._description.fields if field.name in read]
        with self._check.running():
            write_rejects(Path(self._options.rejects), fields, self._check.bad_rows())
        if refusal := self._check.refusal(str(self._path), _MEND_ROWS):
            raise refusal

    def _store(self) -> None:
        report = self._report
        total = report.new
        # A chunk in the file's order would rewrite a page of the index for each code, and one in the index's order
        # a page of the table. So a wave of the file takes its row ids in order, and is then stored sorted.
        # The two costs are equal, and their sum is least, at about this size.
        wave_rows = max(isqrt(STRIDE_MAX * CHUNK_ROWS * total), CHUNK_ROWS)
        job = LongJob(self._storage)
        for count, rows in self._check.scratch.waves(wave_rows):
            first_id = self._storage.write(partial(reserve_ids, set_id=self._set.id, count=count))
            while chunk := list(islice(rows, job.stride * CHUNK_ROWS)):
                counts = job.write(Chunk(self._set.id, first_id, chunk, self._check.details).store)
                self._count_states(counts)
                stored = counts.total()
                report.stored += stored
                report.new -= len(chunk) - stored
                report.already_present += len(chunk) - stored
                self._tracker.advance("storing", stored, total)
