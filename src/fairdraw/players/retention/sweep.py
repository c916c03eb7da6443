"""Goes through one database's rows by the rules, in short steps, and remembers where it need not look again.

The memory is `retention_spans`. A span is a stretch of one owner's rows that may still hold personal data, with the
earliest time from which a period runs for any of it. It is read only once that time is a period ago. A step then
shrinks it to the rows that still wait, or ends it. Each owner's last span has no end, and stands for rows to come.

A step replaces its span only if that is still as it was read, so several servers share the work and repeat none.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import asdict, replace
from sqlalchemy import Column, Table, delete, func, select, update

from fairdraw.access.actions import Caller, record_alone
from fairdraw.players.retention.periods import DAY_MS, Periods
from fairdraw.players.retention.rules import END, RULES, STEP_ROWS, Findings, Owner, Rule
from fairdraw.storage import BatchChange, Storage, Tx, idempotency, pruning
from fairdraw.storage.bulk import write_chunk
from fairdraw.storage.personal import RowKey, chunks, with_keys
from fairdraw.storage.tables import blocks, guard_hits, player_handles, replays, retention_spans, suspects

_LONG_AGO_MS = -END

# Servers prune these anyway. This is for a shorter period, and for an installation that runs no server.
_DELETED_BY_AGE = (
    blocks.c.expires_ms,  # so never a standing block
    suspects.c.last_ms,
    guard_hits.c.last_ms,
    player_handles.c.made_ms,
    replays.c.at_ms,
)
_ADD_SPAN = BatchChange.insert(
    "retention_spans",
    "ON CONFLICT DO NOTHING",
    kind="text",
    owner="text",
    first="int",
    last="int",
    since_ms="int",
)


class _Span(Struct, frozen=True):
    kind: str
    owner: str
    first: int
    last: int
    since_ms: int


class Sweep:
    """One pass over one database. `removed` and `needed` count rows as it goes."""

    def __init__(
        self,
        storage: Storage,
        periods: Periods,
        now_ms: int,
        caller: Caller,
        *,
        dry_run: bool = False,
        again: bool = False,
        patience_ms: int = 0,
    ) -> None:
        """With `again` it forgets its spans first. A span is left until it is `patience_ms` past its time."""
        self._storage = storage
        self._periods = periods
        self._now_ms = now_ms
        self._caller = caller
        self._dry_run = dry_run
        self._again = again
        self._patience_ms = patience_ms
        self._is_recorded = False
        self._unstored: dict[str, list[_Span]] = defaultdict(list)  # a dry run's new spans, by kind
        self.removed: Counter[str] = Counter()  # by table
        self.needed = 0

    def steps(self) -> Iterator[None]:
        """Each step is a read or two and at most one short write. It may be left off after any."""
        for rule in RULES:
            cutoff_ms = self._periods.cutoff_ms(self._now_ms, of_winners=rule.of_winners)
            if cutoff_ms is None:
                continue
            for owner, span in self._due_spans(rule, cutoff_ms):
                rest: _Span | None = span
                while rest:
                    rest = self._step(rule, owner, rest, cutoff_ms)
                    yield
        if (cutoff_ms := self._periods.cutoff_ms(self._now_ms, of_winners=False)) is not None:
            for stamp in _DELETED_BY_AGE:
                yield from self._delete_old(stamp, cutoff_ms)

    def _due_spans(self, rule: Rule, cutoff_ms: int) -> list[tuple[Owner, _Span]]:
        """Give each new owner its first span, drop those of owners that are gone, and list the spans to read."""
        spans = retention_spans.c
        of_kind = select(retention_spans).filter_by(kind=rule.kind)
        late_ms = cutoff_ms - self._patience_ms
        # A time that is ahead was noted under a wrong clock.
        is_due = (spans.since_ms <= late_ms) | (spans.since_ms > self._now_ms + DAY_MS)

        def read(tx: Tx) -> tuple[set[str], dict[str, Owner], list[_Span]]:
            known = set(tx.column(select(spans.owner).filter_by(kind=rule.kind, last=END)))
            names = [*known, *(span.owner for span in self._unstored[rule.kind])]
            owners = {owner.name: owner for owner in rule.owners(tx, names)}
            due = tx.execute(of_kind.where(is_due).order_by(spans.owner, spans.last)).mappings()
            return known, owners, [_Span(**row) for row in due]

        known, owners, due = self._storage.read(read)
        dropped = known if self._again else known - owners.keys()
        new = [_whole(rule.kind, name) for name in owners if self._again or name not in known]
        if not self._dry_run:
            for name in dropped:
                forget = delete(retention_spans).filter_by(kind=rule.kind, owner=name)
                self._storage.write(partial(Tx.execute, statement=forget))
            for chunk in chunks(new):
                self._storage.write(partial(_add_spans, chunk))
        kept = [span for span in due if span.owner not in dropped]
        found = [(owners[span.owner], span) for span in (*kept, *new)]
        return [(owner, span) for owner, span in found if span.since_ms < owner.needed_from_ms]

    def _step(self, rule: Rule, owner: Owner, span: _Span, cutoff_ms: int) -> _Span | None:
        """Deal with the start of a span, and return the rest of it."""

        def judge(tx: Tx) -> tuple[Findings, list[int]]:
            findings = Findings(owner, cutoff_ms, self._now_ms)
            return findings, rule.judge(tx, owner, span.first, span.last, findings)

        def read(tx: Tx) -> tuple[Findings, list[int]]:
            tx.plan_lookups()
            return judge(tx)

        def write(tx: Tx) -> tuple[Findings, list[int]] | None:
            if not tx.execute(delete(retention_spans).filter_by(**asdict(span))).rowcount:
                return None  # another server has taken it
            findings, places = seen
            if (
                findings.removals
            ):  # only then is the lock worth taking, and the rows are judged again under it
                rule.lock(tx, owner)
                findings, places = judge(tx)
                _blank(tx, findings)
            _add_spans([*self._successors(span, findings, places), *_spans_of_uses(rule, findings)], tx)
            return findings, places

        seen = self._storage.read(read)
        if seen[0].removals:
            self._record()
        done = seen if self._dry_run else write_chunk(self._storage, write)
        if done is None:
            return None
        findings, places = done
        self.removed.update(declared.table.name for declared, _ in findings.removals)
        self.needed += findings.needed
        if self._dry_run:
            for new in _spans_of_uses(rule, findings):
                self._unstored[new.kind].append(new)
        return _rest_of(span, places)

    def _successors(self, span: _Span, findings: Findings, places: Sequence[int]) -> Iterator[_Span]:
        if waiting := findings.waiting:
            yield replace(span, first=min(waiting), last=max(waiting), since_ms=min(waiting.values()))
        if rest := _rest_of(span, places):
            yield rest
        elif span.last == END:
            yield replace(span, first=places[-1] + 1 if places else span.first, since_ms=self._now_ms)

    def _delete_old(self, stamp: Column[int], cutoff_ms: int) -> Iterator[None]:
        if stamp.table is replays:  # a retry is promised its answer for this long
            cutoff_ms = min(cutoff_ms, self._now_ms - idempotency.KEPT_MS)
        is_old = stamp <= cutoff_ms
        if self._dry_run:
            self.removed[stamp.table.name] += self._storage.read(
                lambda tx: tx.number(select(func.count()).where(is_old))
            )
            return
        remove = delete(stamp.table).where(pruning.one_chunk(stamp, is_old))
        while self._storage.read(lambda tx: tx.column(select(stamp).where(is_old).limit(1))):
            self._record()
            self.removed[stamp.table.name] += write_chunk(
                self._storage, lambda tx: tx.execute(remove).rowcount
            )
            yield

    def _record(self) -> None:
        """Before the first row changes, so that a pass which finds nothing leaves no action."""
        if not (self._dry_run or self._is_recorded):
            record_alone(self._storage, self._caller, "player.retention", "", str(self._periods))
            self._is_recorded = True


def _whole(kind: str, owner_name: str) -> _Span:
    return _Span(kind, owner_name, 0, END, _LONG_AGO_MS)


def _rest_of(span: _Span, places: Sequence[int]) -> _Span | None:
    if len(places) < STEP_ROWS or places[-1] >= span.last:
        return None
    return replace(span, first=places[-1] + 1)


def _spans_of_uses(rule: Rule, findings: Findings) -> list[_Span]:
    """The first span of each busy code. One that has spans already keeps them, since its last has the same key."""
    return [_whole(f"{rule.kind}.uses", code.name) for code in findings.busy_codes]


def _add_spans(spans: Sequence[_Span], tx: Tx) -> None:
    _ADD_SPAN.send(tx, [(span.kind, span.owner, span.first, span.last, span.since_ms) for span in spans])


def _blank(tx: Tx, findings: Findings) -> None:
    keys: dict[Table, list[RowKey]] = defaultdict(list)
    blanks = {}
    for declared, key in findings.removals:
        keys[declared.table].append(key)
        blanks[declared.table] = declared.blanks
    for table, found in keys.items():
        for chunk in chunks(found):
            tx.execute(update(table).where(with_keys(table, chunk)).values(**blanks[table]))
