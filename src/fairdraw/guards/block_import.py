"""An import of blocks from start to end: all of the file is checked before any of it is stored."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from msgspec import Struct

from fairdraw.access.actions import Caller, record_alone, write_once
from fairdraw.errors import InvalidRequest, Remedy
from fairdraw.files.importing.check import Check
from fairdraw.files.importing.scratch import Checked
from fairdraw.files.importing.source import digest_of
from fairdraw.guards.block_files import EXPIRED, BlockFile, Options, outlasts
from fairdraw.guards.blocks import LAST_MS, NewBlock, ends_of, next_revisions, store_blocks
from fairdraw.storage import Storage, Tx
from fairdraw.storage.bulk import write_chunk
from fairdraw.storage.idempotency import IdempotencyStore
from fairdraw.values.text import shown
from fairdraw.values.times import format_end, from_ms

CHUNK_ROWS = 2_000  # to a transaction

_ACTION = ("block.import", "")
_MEND_ROWS = Remedy(cli="mend or remove them", api="mend or remove them")
_KEEP_LONGER = Remedy(cli="--keep-longer keeps the longer", api="keep_longer=true keeps the longer")


class ImportReport(Struct):
    rows: int = 0
    blocks: int = 0
    stored: int = 0
    repeated: int = 0
    expired: int = 0
    notices: list[str] = []
    private: int = 0  # rows left out as private or shared ranges
    shortened: int = 0  # blocks in force that now end sooner
    kept_longer: int = 0  # blocks in force that stay, since they outlast the file's


class BlockImport:
    def __init__(self, storage: Storage, path: Path, options: Options) -> None:
        self._storage = storage
        self._path = path
        self._options = options
        now_ms = storage.read(lambda tx: tx.now_ms())
        if options.expires_ms is not None and options.expires_ms <= now_ms:
            raise InvalidRequest("expires is in the past; give a later time, or none for lasting blocks")
        self._description = BlockFile(options, now_ms)
        self._check = Check(path, self._description, options)
        self._report = ImportReport()

    def run(self, caller: Caller, dry_run: bool, progress: Callable[[int], None] | None) -> ImportReport:
        with closing(self._check):
            if dry_run or caller.idempotency_key is None or not self._path.is_file():
                return self._import(caller, dry_run, progress)
            key = caller.scoped_key(*_ACTION, self._request())
            # A retry must not bring back a block that was lifted since.
            if first := self._storage.write(lambda tx: IdempotencyStore(tx, [key]).find(key, ImportReport)):
                return first
            report = self._import(caller, dry_run, progress)
        return write_once(self._storage, key, lambda _: report, ImportReport)

    def _request(self) -> tuple[object, ...]:
        """What a retry must repeat. Without later options it is as the first release had it, whose keys still hold."""
        options = self._options
        reading = {name: getattr(options, name) for name in ("kind", "encoding", "date_order")}
        request = (digest_of(self._path), reading, options.reason, options.expires_ms)
        first_form = Options(
            **reading, reason=options.reason, expires_ms=options.expires_ms, way_in=options.way_in
        )
        return request if options == first_form else (*request, options)

    def _import(self, caller: Caller, dry_run: bool, progress: Callable[[int], None] | None) -> ImportReport:
        check = self._check
        report = self._report
        with check.running():
            check.read(lambda *_: None)
            check.settle_repeats()
        if refusal := check.refusal(self._path.name, _MEND_ROWS):
            raise refusal
        if not dry_run:
            record_alone(self._storage, caller, *_ACTION)
        for chunk in check.scratch.by_key(CHUNK_ROWS):
            if dry_run:
                longer = self._storage.read(partial(_longer_in_force, new=self._blocks(chunk)))
            else:
                longer = write_chunk(self._storage, partial(self._store, new=self._blocks(chunk)))
            self._tell_of(longer, chunk)
            count = len(chunk) - len(longer) if self._options.keep_longer else len(chunk)
            report.blocks += count
            if not dry_run:
                report.stored += count
                if progress:
                    progress(len(chunk))
        account = check.account
        report.rows = account.rows
        report.repeated = account.repeated
        report.expired = account.unwanted[EXPIRED]
        report.private = account.unwanted[self._description.private]
        report.notices = account.notices()
        return report

    def _blocks(self, chunk: Sequence[Checked]) -> list[NewBlock]:
        details = ((subject, self._check.details(text)) for _, subject, text in chunk)
        return [NewBlock(subject, each.reason, each.expires_ms) for subject, each in details]

    def _store(self, tx: Tx, new: list[NewBlock]) -> dict[str, int | None]:
        next_revisions(
            tx, 0
        )  # takes the blocklist's lock, so that no block is added between the look and the change
        longer = _longer_in_force(tx, new)
        if self._options.keep_longer:
            new = [block for block in new if block.subject not in longer]
        store_blocks(tx, new)
        return longer

    def _tell_of(self, longer: dict[str, int | None], chunk: Sequence[Checked]) -> None:
        if self._options.keep_longer:
            self._report.kept_longer += len(longer)
            return
        self._report.shortened += len(longer)
        account = self._check.account
        remedy = _KEEP_LONGER.worded_for(self._options.way_in)
        for position, subject, text in chunk:
            if subject in longer:
                change = f"from {_end(longer[subject])} to {_end(self._check.details(text).expires_ms)}"
                message = (
                    f"{account.place(position)} shortens the block on {shown(subject.partition(':')[2])}"
                )
                account.notice("blocks are shortened", f"{message}, {change}; {remedy}")


def _longer_in_force(tx: Tx, new: Sequence[NewBlock]) -> dict[str, int | None]:
    """The ends of the stored blocks that outlast these, by subject."""
    timed = {block.subject: block.expires_ms for block in new if block.expires_ms is not None}
    return {subject: end for subject, end in ends_of(tx, timed).items() if outlasts(end, timed[subject])}


def _end(expires_ms: int | None) -> str:
    return "no end" if expires_ms is None else format_end(from_ms(min(expires_ms, LAST_MS)))
