"""An import of entrants from start to end: read, compare, then store."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from threading import Event

from sqlalchemy import select

from fairdraw.access.actions import Caller, record_alone, write_once
from fairdraw.drawings.importing.description import ALIAS_END, DIGEST_END, EntrantFile
from fairdraw.drawings.importing.options import EntrantsReport, EntrySample, Options
from fairdraw.drawings.importing.store import CHUNK_ROWS, Entry, require_open, store_entries, stored_tickets
from fairdraw.drawings.records import StoredDrawing, load_drawing
from fairdraw.errors import NotOpen, Remedy
from fairdraw.files.importing.check import Check
from fairdraw.files.importing.progress import Preview, Progress, Stopped, Tracker
from fairdraw.files.importing.scratch import Checked
from fairdraw.files.importing.source import digest_of
from fairdraw.guards.blocks import blocked_among
from fairdraw.storage import Storage, Tx
from fairdraw.storage.bulk import write_chunk
from fairdraw.storage.idempotency import IdempotencyStore
from fairdraw.storage.tables import campaigns
from fairdraw.values.times import format_end, from_ms

ACTION = "drawing.import"

_MEND_ROWS = Remedy(
    cli="mend or remove them", api="mend or remove them", console="mend them, or leave them out"
)
_ONE_SPELLING = "write both as the shop sends the id, or if they are two people, "
_SPELL_ALIKE = Remedy(
    cli=f"{_ONE_SPELLING}add --ids-as-written",
    api=f"{_ONE_SPELLING}add ids_as_written=true",
    console=f'{_ONE_SPELLING}tick "Ids as written" under Reading options',
)
_NEW_REFERENCE = Remedy(
    cli="give it a reference of its own, in a column or with --reference",
    api="give it a reference of its own, in a column or with the reference parameter",
    console='give it a reference of its own, in a column or under "Reference" above',
)


class EntrantImport:
    def __init__(
        self,
        storage: Storage,
        campaign_id: str,
        drawing_id: str,
        path: Path,
        options: Options,
        progress: Progress | None = None,
        stop: Event | None = None,
    ) -> None:
        def read(tx: Tx) -> tuple[StoredDrawing, bytes, int]:
            stored = load_drawing(tx, campaign_id, drawing_id, lock=False)
            alias_key = select(campaigns.c.alias_key).filter_by(number=stored.campaign.number)
            return stored, tx.execute(alias_key).scalar_one(), tx.now_ms()

        self._storage = storage
        self._path = path
        self._options = options
        self._tracker = Tracker(progress, stop)
        self._stored, alias_key, self._clock_ms = storage.read(read)
        self._description = EntrantFile(alias_key, self._stored.drawing.tickets, options)
        self._check = Check(path, self._description, options)
        self._report = EntrantsReport()

    def run(self, caller: Caller) -> EntrantsReport:
        with closing(self._check):
            if self._options.dry_run or caller.idempotency_key is None or not self._path.is_file():
                return self._import(caller)
            # A retry gets the first answer, even if the drawing has closed since.
            key = caller.scoped_key(ACTION, self._stored.subject, (digest_of(self._path), self._options))
            first = self._storage.write(lambda tx: IdempotencyStore(tx, [key]).find(key, EntrantsReport))
            report = first or self._import(caller)
        if first or report.interrupted:
            return report
        return write_once(self._storage, key, lambda _: report, EntrantsReport)

    def preview(self) -> Preview[EntrantsReport]:
        with closing(self._check):
            self._check_file()
            self._describe()
        return self._check.preview(self._finished())

    def _import(self, caller: Caller) -> EntrantsReport:
        report = self._report
        try:
            self._check_file()
            if refusal := self._check.refusal(self._path.name, _MEND_ROWS):
                raise refusal
            if self._options.dry_run:
                self._describe()
            else:
                record_alone(self._storage, caller, ACTION, self._stored.subject)
                self._store()
        except Stopped:
            report.interrupted = self._options.dry_run or not 0 < report.new == report.stored
        return self._finished()

    def _check_file(self) -> None:
        require_open(self._stored, self._clock_ms)
        check = self._check
        with check.running():
            check.read(partial(self._tracker.advance, "reading"))
            check.settle_repeats()
            if not self._options.ids_as_written:
                self._refuse_case_variants()
            for rows in check.scratch.by_key(CHUNK_ROWS):
                self._compare(rows)
                self._tracker.advance("comparing", len(rows), check.account.rows)

    def _refuse_case_variants(self) -> None:
        check = self._check
        remedy = _SPELL_ALIKE.worded_for(self._options.way_in)
        for position, _, other, _ in check.scratch.look_alikes(str.casefold, DIGEST_END):
            place = check.account.place(other)
            check.fault(position, f"its user_id differs only in case from that of {place}; {remedy}")

    def _entries(self, rows: Sequence[Checked]) -> list[Entry]:
        details = self._check.details
        return [
            Entry(key[:DIGEST_END], key[:ALIAS_END], details(text).tickets, key[DIGEST_END:])
            for _, key, text in rows
        ]

    def _compare(self, rows: Sequence[Checked]) -> None:
        """Drop the rows that are stored already or blocked. Notices name lines, so that they hold no user_id."""
        check = self._check
        report = self._report
        entries = self._entries(rows)
        present = self._storage.read(partial(stored_tickets, self._stored, entries))
        subjects = [f"account:{entry.user_id}" for entry in entries]
        blocked = self._storage.read(lambda tx: blocked_among(tx, subjects))
        for (position, _, _), entry, subject in zip(rows, entries, subjects, strict=True):
            tickets = present.get(entry.digest)
            if tickets == entry.tickets:
                report.already_present += 1
                check.scratch.drop(position)
            elif tickets is not None:
                remedy = _NEW_REFERENCE.worded_for(self._options.way_in)
                cause = f"tickets is {entry.tickets}, but this entry is stored with {tickets}, which cannot change"
                check.fault(position, f"{cause}; leave the row out, or if it is a further entry, {remedy}")
            elif subject in blocked:
                report.blocked += 1
                check.scratch.drop(position)
                place = check.account.place(position)
                check.account.notice(
                    "rows are of blocked accounts", f"{place} is left out: its account is blocked"
                )
            else:
                report.new += 1

    def _describe(self) -> None:
        """Report what storing would do, and how the file was read."""
        report = self._report
        check = self._check
        report.tickets = sum(check.details(text).tickets for _, _, text in check.scratch.in_file_order())
        first, last = check.scratch.ends()
        report.sample = list(map(self._sample, first))
        report.last = list(map(self._sample, last))
        report.sheets = check.account.sheets
        report.left_out = check.account.left_out

    def _sample(self, row: Checked) -> EntrySample:
        position, key, text = row
        details = self._check.details(text)
        reference = self._description.reference_of(details)
        return EntrySample(key[DIGEST_END:], details.tickets, reference, self._check.account.place(position))

    def _store(self) -> None:
        report = self._report
        drawing = self._stored.drawing
        store = partial(store_entries, self._stored.campaign.id, drawing.id, drawing.tickets)
        total = report.new
        for rows in self._check.scratch.by_key(CHUNK_ROWS):
            try:
                new = write_chunk(self._storage, partial(store, self._entries(rows)))
            except NotOpen as error:
                counts = f"{report.stored:,} of the file's {total:,} new entries were stored before that, and stand"
                raise NotOpen(f"{error}; {counts}", **error.facts, stored=report.stored) from None
            report.stored += len(new)
            report.tickets += sum(entry.tickets for entry in new)
            report.new -= len(rows) - len(new)
            report.already_present += len(rows) - len(new)
            self._tracker.advance("storing", len(rows), total)

    def _finished(self) -> EntrantsReport:
        report = self._report
        account = self._check.account
        report.rows = account.rows
        report.repeated = account.repeated
        report.rejected = account.rejected
        report.notices = account.notices()
        if report.already_present:
            remedy = _NEW_REFERENCE.worded_for(self._options.way_in)
            report.notices.append(
                f"the drawing already has {report.already_present:,} of these entries, and gets none twice; "
                f"if one is a further entry of its player, {remedy}"
            )
        report.outcome = self._outcome() if report.tickets else []
        return report

    def _outcome(self) -> list[str]:
        stored = self._stored
        closes = from_ms(stored.window.closes_ms, stored.rules.zone)
        effect = (
            f"Tickets in these entries: {self._report.tickets:,}. They add to any that their players hold."
        )
        if stored.drawing.tickets == "per_player":
            effect = "Each of these players holds one ticket, however often they have entered."
        return [effect, f"An entry cannot be taken back, and the close stays at {format_end(closes)}."]
