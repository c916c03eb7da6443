"""What an operator does with code sets."""

from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path
from threading import Event
from typing import Any

from msgspec.structs import replace
from sqlalchemy import select, update

from fairdraw.access.actions import LOCAL, Caller, record, record_alone, write_once
from fairdraw.codes.declare import date_changes, declare, record_redating, spec_faults
from fairdraw.codes.export import HEADER, OnProgress, export_rows
from fairdraw.codes.generate import generate
from fairdraw.codes.importing.job import Import
from fairdraw.codes.importing.options import Options, Progress, Report
from fairdraw.codes.pool import Pool
from fairdraw.codes.rows import CodeState
from fairdraw.codes.sets import load_set, load_sets
from fairdraw.codes.views import CodeSetView, view_of
from fairdraw.errors import Fault, InvalidDocument
from fairdraw.files.sheets import Output, SheetFormat, write_sheet
from fairdraw.rules.code_sets import parse_code_set
from fairdraw.storage import Tx
from fairdraw.storage.databases import Databases
from fairdraw.storage.tables import code_sets

PAGE_SIZE = 100


class CodeSets:
    def __init__(self, databases: Databases, pool: Pool | None) -> None:
        self._databases = databases
        self._pool = pool

    def create(self, set_id: str, /, *, caller: Caller = LOCAL, **options: Any) -> CodeSetView:
        """Create a set, with the options of `[[code_sets]]`. For one that exists, change its dates."""
        return self.declare({**options, "id": set_id}, caller=caller)

    def declare(
        self, table: dict[str, Any], *, only_new: bool = False, caller: Caller = LOCAL
    ) -> CodeSetView:
        """Create a set, or change its dates. With `only_new`, a set that exists is refused."""
        set_id = parse_code_set(table).id

        def work(tx: Tx) -> CodeSetView:
            existing = load_sets(tx, [set_id], lock=True).get(set_id)
            if existing and only_new:
                taken = "a code set with this id exists already; choose another, or change that one's dates on its page"
                raise InvalidDocument("", [Fault("id", taken)])
            zone = table.get("timezone") or (existing and existing.timezone)
            spec = parse_code_set({**table, "timezone": zone})
            if faults := spec_faults(tx, spec, existing):
                raise InvalidDocument("", faults)
            declare(tx, spec, existing)
            stored = load_set(tx, set_id, lock=False)
            changes = date_changes(existing or stored, stored)
            record(tx, caller, "code_set.create", set_id)
            if changes:
                record_redating(tx, caller, set_id, map(str, changes))
            return replace(view_of(tx, stored), changes=list(map(str, changes)))

        key = caller.scoped_key("code_set.create", set_id, table)
        return write_once(self._databases.of_set(set_id), key, work, CodeSetView)

    def get(self, set_id: str) -> CodeSetView:
        def read(tx: Tx) -> CodeSetView:
            code_set = load_set(tx, set_id, lock=False)
            depths = self._pool.depths([code_set]) if self._pool and code_set.source == "generated" else None
            return view_of(tx, code_set, depths[0] if depths else None)

        return self._databases.of_set(set_id).read(read)

    def generate(self, set_id: str, count: int) -> int:
        """Mint codes that are live at once. Returns how many."""
        return sum(self.generate_in_chunks(set_id, count))

    def generate_in_chunks(self, set_id: str, count: int, *, caller: Caller = LOCAL) -> Iterator[int]:
        """Each step commits a chunk and yields its size. Stop iterating to stop."""
        chunks = generate(self._databases.of_set(set_id), set_id, count)
        record_alone(self._databases.home, caller, "code_set.generate", set_id)
        return chunks

    def export(
        self,
        set_id: str,
        output: Output,
        *,
        format: SheetFormat | None = None,
        states: Iterable[CodeState] | None = None,
        issued_since: date | str | None = None,
        on_progress: OnProgress | None = None,
        caller: Caller = LOCAL,
    ) -> int:
        """Write codes to a path or a binary stream; by default all but ready ones. Returns how many."""
        rows = export_rows(self._databases.of_set(set_id), set_id, states, issued_since, on_progress)
        record_alone(self._databases.home, caller, "code_set.export", set_id)
        return write_sheet(output, HEADER, rows, format)

    def import_file(
        self,
        set_id: str,
        path: str | Path,
        *,
        issued: bool = False,
        dry_run: bool = False,
        progress: Progress | None = None,
        stop: Event | None = None,
        caller: Caller = LOCAL,
        **options: Any,
    ) -> Report:
        """Check a whole file, then store its new codes. `options` are those of `fairdraw codes import`."""
        chosen = Options(issued=issued, dry_run=dry_run, **options)
        return Import(self._databases.of_set(set_id), set_id, Path(path), chosen, progress, stop).run(caller)

    def void(self, set_id: str, *, caller: Caller = LOCAL) -> CodeSetView:
        """Void every code of the set that is not yet redeemed, for good."""

        def work(tx: Tx) -> CodeSetView:
            code_set = load_set(tx, set_id, lock=True)
            if code_set.voided_ms is None:
                code_set.voided_ms = tx.now_ms()
                change = update(code_sets).values(voided_ms=code_set.voided_ms, voided_by=caller.key_id)
                tx.execute(change.where(code_sets.c.id == set_id))
            record(tx, caller, "code_set.void", set_id)
            return view_of(tx, code_set)

        key = caller.scoped_key("code_set.void", set_id)
        return write_once(self._databases.of_set(set_id), key, work, CodeSetView)

    def list(self, after: str = "") -> list[CodeSetView]:
        """One page, in order of id."""

        def page(tx: Tx) -> list[CodeSetView]:
            ids = (
                select(code_sets.c.id).where(code_sets.c.id > after).order_by(code_sets.c.id).limit(PAGE_SIZE)
            )
            sets = load_sets(tx, tx.execute(ids).scalars(), lock=False)
            return [view_of(tx, sets[set_id]) for set_id in sorted(sets)]

        return sorted(self._databases.gather(page), key=lambda view: view.id)[:PAGE_SIZE]
