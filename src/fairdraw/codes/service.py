"""The library's calls: `Codes` for single codes, and `CodeSets` for whole sets."""

import builtins
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from decimal import Decimal
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any, cast

from msgspec.structs import replace
from sqlalchemy import select, update

from fairdraw.access.actions import LOCAL, Caller, record, record_alone, write_once
from fairdraw.codes import activation, chosen, support
from fairdraw.codes.activation import Activated, ActivationPreview
from fairdraw.codes.export import OnProgress, export_rows
from fairdraw.codes.importing.job import Import
from fairdraw.codes.importing.options import Options, Report
from fairdraw.codes.inventory import CodeSetView, set_view
from fairdraw.codes.issue import Issued, commit_issues, generate, issue_request
from fairdraw.codes.messages import (
    HOLD_SECONDS_DEFAULT,
    CodeRequest,
    CodeStatus,
    Redemption,
    UseRequest,
    code_request,
    use_request,
)
from fairdraw.codes.pool import Pool
from fairdraw.codes.redemption import commit_redemptions
from fairdraw.codes.registry import wherever
from fairdraw.codes.rows import CodeState, find_codes_by_text
from fairdraw.codes.search import CodePage, RedemptionPage, find_by_reference, find_issued
from fairdraw.codes.sets import declare, load_set, load_sets, record_changes, set_changes, spec_faults
from fairdraw.codes.spelling import digits_of, masked, own_spelling, spellings
from fairdraw.codes.support import CodeHistory
from fairdraw.errors import Fault, InvalidDocument, UnknownCode
from fairdraw.files.importing.progress import Preview, Progress
from fairdraw.files.sheets import Output, SheetFormat, write_sheet
from fairdraw.rules.code_sets import parse_code_set
from fairdraw.settings import Settings
from fairdraw.storage import Storage, Tx
from fairdraw.storage.batches import commit_alone
from fairdraw.storage.databases import Databases
from fairdraw.storage.tables import code_sets
from fairdraw.values.fields import optional_label
from fairdraw.values.metadata import Metadata

PAGE_SIZE = 100


def _local(idempotency_key: str | None) -> Caller:
    return replace(LOCAL, idempotency_key=idempotency_key)


class Codes:
    """Issuing, redeeming and looking after single codes."""

    def __init__(self, databases: Databases, pool: Pool | None, settings: Settings) -> None:
        self._databases = databases
        self._pool = pool
        self._settings = settings
        self.commit_issues = partial(commit_issues, pool)

    def issue(
        self,
        set_id: str,
        count: int = 1,
        *,
        user_id: str | None = None,
        reference: str | None = None,
        metadata: Metadata | None = None,
        idempotency_key: str | None = None,
    ) -> list[str]:
        issued = self.issue_with_pins(
            set_id,
            count,
            user_id=user_id,
            reference=reference,
            metadata=metadata,
            idempotency_key=idempotency_key,
        )
        return issued.codes

    def issue_with_pins(
        self,
        set_id: str,
        count: int = 1,
        *,
        user_id: str | None = None,
        reference: str | None = None,
        metadata: Metadata | None = None,
        idempotency_key: str | None = None,
    ) -> Issued:
        """Issue codes, and give their PINs beside them if the set has any."""
        request = issue_request(set_id, count, user_id, _local(idempotency_key), reference, metadata)
        return commit_alone(self._databases.of_set(set_id), self.commit_issues, request)

    def add(
        self,
        set_id: str,
        code: str,
        *,
        user_id: str | None = None,
        reference: str | None = None,
        metadata: Metadata | None = None,
        reuse: bool = False,
        idempotency_key: str | None = None,
        caller: Caller = LOCAL,
    ) -> CodeStatus:
        """Add a chosen code, such as WELCOME10, to an imported set. It is live at once.

        With `reuse`, it may be a word that was added before, if that code or its set was voided.
        """
        word = chosen.read_word(code, user_id, reference, metadata, reuse=reuse)
        if idempotency_key is not None:
            caller = replace(caller, idempotency_key=idempotency_key)
        key = caller.scoped_key("code.add", set_id, word.asked)
        storage = self._databases.of_set(set_id)
        is_partners = chosen.reads_as_partners(storage, word)

        def work(tx: Tx) -> CodeStatus:
            added = chosen.add_word(tx, set_id, word, caller, is_partners=is_partners)
            record(tx, caller, "code.add", set_id)
            return support.status(tx, added)

        return write_once(storage, key, work, CodeStatus)

    def check(
        self,
        code: str,
        *,
        reference: str | None = None,
        code_set: str | None = None,
        user_id: str | None = None,
        order_total: str | Decimal | None = None,
        currency: str | None = None,
    ) -> CodeStatus:
        """A code's status. It spends nothing."""
        request = code_request(
            self._settings,
            LOCAL,
            "check",
            code,
            code_set,
            user_id,
            reference,
            order_total=order_total,
            currency=currency,
        )

        def look(storage: Storage) -> CodeStatus | Redemption:
            # Only a miss that counts needs a write, which would migrate an older database.
            return commit_alone(storage, commit_redemptions, request, write=bool(request.allowances))

        return cast(CodeStatus, wherever(self._databases, look))

    def redeem(
        self,
        code: str,
        *,
        reference: str | None = None,
        code_set: str | None = None,
        user_id: str | None = None,
        order_total: str | Decimal | None = None,
        currency: str | None = None,
        idempotency_key: str | None = None,
    ) -> Redemption:
        caller = _local(idempotency_key)
        return self._use(
            code_request(
                self._settings,
                caller,
                "redeem",
                code,
                code_set,
                user_id,
                reference,
                order_total=order_total,
                currency=currency,
            )
        )

    def hold(
        self,
        code: str,
        *,
        seconds: int = HOLD_SECONDS_DEFAULT,
        reference: str | None = None,
        code_set: str | None = None,
        user_id: str | None = None,
        order_total: str | Decimal | None = None,
        currency: str | None = None,
        idempotency_key: str | None = None,
    ) -> Redemption:
        caller = _local(idempotency_key)
        return self._use(
            code_request(
                self._settings,
                caller,
                "hold",
                code,
                code_set,
                user_id,
                reference,
                seconds,
                order_total=order_total,
                currency=currency,
            )
        )

    def confirm(self, hold_id: str) -> Redemption:
        return self._use(use_request(LOCAL, "confirm", hold_id))

    def release(self, hold_id: str) -> Redemption:
        return self._use(use_request(LOCAL, "release", hold_id))

    def rollback(self, redemption_id: str) -> Redemption:
        return self._use(use_request(LOCAL, "rollback", redemption_id))

    def redemptions(
        self, reference: str, *, after: str | None = None, caller: Caller = LOCAL, sees_codes: bool = True
    ) -> RedemptionPage:
        """One page of the holds and redemptions that have this reference."""
        return find_by_reference(self._databases, reference, after, caller, sees_codes=sees_codes)

    def find(self, reference: str, *, after: str | None = None, issued_by: str | None = None) -> CodePage:
        """One page of the codes that were issued with this reference; with `issued_by`, by that key alone."""
        found, later = find_issued(self._databases, reference, after, issued_by)
        return CodePage(list(found.values()), later)

    def history(self, code: str, *, before: int | None = None, caller: Caller = LOCAL) -> CodeHistory:
        wanted = spellings(code)

        def work(tx: Tx) -> CodeHistory:
            return support.history(tx, support.lock_code(tx, wanted, caller), before)

        return wherever(self._databases, lambda storage: storage.read(work))

    def void(self, code: str, *, reason: str | None = None, caller: Caller = LOCAL) -> CodeStatus:
        wanted = spellings(code)
        asked = (self._as_asked(wanted), optional_label("reason", reason))

        def work(tx: Tx) -> CodeStatus:
            locked = support.lock_code(tx, wanted, caller)
            support.void(tx, locked, caller.key_id, reason)
            return support.status(tx, locked)

        return self._change(caller, "code.void", work, asked)

    def void_as_issuer(self, code: str, *, reason: str | None = None, caller: Caller) -> CodeStatus:
        """Void a code that the caller's own key issued."""
        wanted = spellings(code)
        asked = (self._as_asked(wanted), optional_label("reason", reason))

        def work(tx: Tx) -> CodeStatus:
            locked = support.lock_code(tx, wanted)
            return support.status(tx, support.void_as_issuer(tx, locked, caller.key_id, reason))

        try:
            return self._change(caller, "code.void", work, asked)
        except UnknownCode:
            raise support.not_issued_by_key() from None

    def replace(self, code: str, *, reason: str | None = None, caller: Caller = LOCAL) -> CodeStatus:
        """Void a lost code, and return the one that takes its place."""
        wanted = spellings(code)
        asked = (self._as_asked(wanted), optional_label("reason", reason))

        def work(tx: Tx) -> CodeStatus:
            lost = support.lock_code(tx, wanted, caller)
            return support.status(tx, support.replace(tx, self._pool, lost, caller.key_id, reason))

        return self._change(caller, "code.replace", work, asked)

    def _as_asked(self, wanted: tuple[str, ...]) -> tuple[str, ...]:
        """How a retry knows its code: by its folded form, unless it is digits or a partner's exact text."""
        if len(wanted) < 2 or digits_of(wanted[0]):
            return wanted
        if self._databases.home.read(lambda tx: find_codes_by_text(tx, [wanted[:1]])):
            return wanted[:1]
        return own_spelling(wanted)

    def _use(self, request: CodeRequest | UseRequest) -> Redemption:
        def commit(storage: Storage) -> Redemption:
            return cast(Redemption, commit_alone(storage, commit_redemptions, request))

        if isinstance(request, UseRequest):
            return commit(self._databases.at(request.set_number))
        return wherever(self._databases, commit)

    def _change(
        self, caller: Caller, operation: str, work: Callable[[Tx], CodeStatus], asked: object
    ) -> CodeStatus:
        def recorded(tx: Tx) -> CodeStatus:
            status = work(tx)
            record(tx, caller, operation, f"{status.code_set} {masked(status.code)}")
            return status

        key = caller.scoped_key(operation, "", asked)
        return wherever(self._databases, lambda storage: write_once(storage, key, recorded, CodeStatus))


class CodeSets:
    """What an operator does with whole sets."""

    def __init__(self, databases: Databases, pool: Pool | None) -> None:
        self._databases = databases
        self._pool = pool

    def create(self, set_id: str, /, *, caller: Caller = LOCAL, **options: Any) -> CodeSetView:
        """Create a set, with the options of `[[code_sets]]`. For one that exists, change its dates or its offer."""
        return self.declare({**options, "id": set_id}, caller=caller)

    def declare(
        self, table: dict[str, Any], *, only_new: bool = False, caller: Caller = LOCAL
    ) -> CodeSetView:
        """Create a set, or change its dates or its offer. With `only_new`, a set that exists is refused."""
        set_id = parse_code_set(table).id
        if not caller.may_use(set_id):
            remedy = "declare it in one of your campaigns, or ask an admin"
            raise InvalidDocument("", [Fault("id", f"names no set that only your campaigns use; {remedy}")])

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
            changes = list(map(str, set_changes(existing or stored, stored)))
            record(tx, caller, "code_set.create", set_id)
            record_changes(tx, caller, set_id, changes)
            return replace(set_view(tx, stored), changes=changes)

        key = caller.scoped_key("code_set.create", set_id, table)
        return write_once(self._databases.of_set(set_id), key, work, CodeSetView)

    def get(self, set_id: str) -> CodeSetView:
        def read(tx: Tx) -> CodeSetView:
            code_set = load_set(tx, set_id, lock=False)
            depths = self._pool.depths([code_set]) if self._pool and code_set.source == "generated" else None
            return set_view(tx, code_set, depths[0] if depths else None)

        return self._databases.of_set(set_id).read(read)

    def generate(self, set_id: str, count: int) -> int:
        """Mint codes that are live at once. Returns how many."""
        return sum(self.generate_in_chunks(set_id, count))

    def generate_in_chunks(self, set_id: str, count: int, *, caller: Caller = LOCAL) -> Iterator[int]:
        """Mint codes a chunk at a time: each step commits one and yields its size. Stop iterating to stop."""
        chunks = generate(self._databases.of_set(set_id), set_id, count)
        record_alone(self._databases.home, caller, "code_set.generate", set_id)
        return chunks

    def preview_activation(self, set_id: str) -> ActivationPreview:
        """Say what `activate` would do, or raise its refusal. It changes nothing."""
        return self._databases.of_set(set_id).read(partial(activation.preview, set_id))

    def activate(
        self,
        set_id: str,
        *,
        sell_out: bool = False,
        progress: Callable[[int], None] | None = None,
        stop: Event | None = None,
        caller: Caller = LOCAL,
    ) -> Activated:
        """Make the set's ready codes live, for good. If a campaign's prize needs them, only with `sell_out`."""
        storage = self._databases.of_set(set_id)
        return activation.activate(storage, set_id, caller, sell_out=sell_out, progress=progress, stop=stop)

    def export(
        self,
        set_id: str,
        output: Output,
        *,
        format: SheetFormat | None = None,
        bom: bool = False,
        states: Iterable[CodeState] | None = None,
        issued_since: date | str | None = None,
        on_progress: OnProgress | None = None,
        caller: Caller = LOCAL,
    ) -> int:
        """Write codes to a path or a binary stream; by default all but ready ones. Returns how many."""
        header, rows = export_rows(self._databases.of_set(set_id), set_id, states, issued_since, on_progress)
        record_alone(self._databases.home, caller, "code_set.export", set_id)
        return write_sheet(output, header, rows, format, bom=bom)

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
        return Import(
            self._databases.of_set(set_id), set_id, Path(path), chosen, progress, stop, caller
        ).run()

    def preview_import(
        self, set_id: str, path: str | Path, *, caller: Caller = LOCAL, **options: Any
    ) -> Preview[Report]:
        """How a file would be read and what storing it would do, even if it would be refused."""
        return Import(
            self._databases.of_set(set_id), set_id, Path(path), Options(**options), caller=caller
        ).preview()

    def void(self, set_id: str, *, caller: Caller = LOCAL) -> CodeSetView:
        """Void every code of the set that is not yet redeemed, for good."""

        def work(tx: Tx) -> CodeSetView:
            code_set = load_set(tx, set_id, lock=True)
            if code_set.voided_ms is None:
                code_set.voided_ms = tx.now_ms()
                change = update(code_sets).values(voided_ms=code_set.voided_ms, voided_by=caller.key_id)
                tx.execute(change.filter_by(id=set_id))
            record(tx, caller, "code_set.void", set_id)
            return set_view(tx, code_set)

        key = caller.scoped_key("code_set.void", set_id)
        return write_once(self._databases.of_set(set_id), key, work, CodeSetView)

    def list(self, after: str = "", *, caller: Caller = LOCAL) -> builtins.list[CodeSetView]:
        """One page, in order of id."""
        query = select(code_sets.c.id).where(code_sets.c.id > after).order_by(code_sets.c.id).limit(PAGE_SIZE)
        if caller.code_sets is not None:
            query = query.where(code_sets.c.id.in_(caller.code_sets))

        def page(tx: Tx) -> list[CodeSetView]:
            sets = load_sets(tx, tx.column(query), lock=False)
            return [set_view(tx, sets[set_id]) for set_id in sorted(sets)]

        return sorted(self._databases.gather(page), key=lambda view: view.id)[:PAGE_SIZE]
