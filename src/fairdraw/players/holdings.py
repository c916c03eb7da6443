"""Reads all that one database holds about a player, kind by kind, for their export and their file.

Rows are found by the declarations that erasure follows, so the two cannot disagree on what is a player's.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from itertools import groupby
from typing import Any, Generic, TypeVar

from msgspec import Struct
from msgspec.structs import asdict, replace
from sqlalchemy import Table, select

from fairdraw.access import personal as access
from fairdraw.access.actions import Caller
from fairdraw.campaigns.records import load_campaign
from fairdraw.campaigns.seeds import Seeds
from fairdraw.codes import personal as codes
from fairdraw.codes.held import HeldCode, HeldUse, held_codes, held_uses
from fairdraw.drawings import personal as drawings
from fairdraw.draws import personal as draws
from fairdraw.draws.grants import Grant, GrantRow
from fairdraw.guards import personal as guards
from fairdraw.guards.blocks import Block, block_of
from fairdraw.guards.hits import Hit, hits_of
from fairdraw.guards.suspects import Suspect, suspect_of
from fairdraw.players import handles
from fairdraw.players.entries import Entry, entries_of
from fairdraw.players.personal import find_person
from fairdraw.storage import Storage, Tx, tables
from fairdraw.storage.personal import (
    Person,
    PersonalColumns,
    PersonalRows,
    RowFilters,
    RowKey,
    chunks,
    keys_of,
    with_keys,
)
from fairdraw.storage.tables import POSITION_BITS, POSITION_MASK
from fairdraw.storage.win_rows import load_wins
from fairdraw.values.times import from_ms
from fairdraw.wins import personal as wins
from fairdraw.wins.claims import load_answers
from fairdraw.wins.views import Win, views_of

T = TypeVar("T")


class HeldDraw(Struct, frozen=True):
    id: str
    campaign: str
    alias: str
    user_id: str | None  # only a win or a ticket keeps it
    n: int
    at: datetime
    prize: str | None
    blocked: bool
    segment: str | None
    receipt: str


class HeldEntry(Entry, frozen=True):
    campaign: str
    alias: str


class HeldAction(Struct, frozen=True):
    at: datetime
    operation: str
    target: str


class Kind(Struct, Generic[T], frozen=True):
    """One kind of record: the declarations that it answers for, and how its rows are found and shown."""

    name: str
    declared: Sequence[PersonalColumns | PersonalRows]
    table: Table
    show: Callable[["Holdings", Tx, Sequence[Any]], Sequence[T]]
    rows: Callable[[Person], RowFilters] | None = None  # where they are not the declared ones
    spans_campaigns: bool = False

    def filters(self, person: Person) -> RowFilters:
        if self.rows:
            return self.rows(person)
        return [theirs for each in self.declared for theirs in each.rows(person)]


class Holdings:
    """One player in one database, as far as the caller's campaigns reach."""

    def __init__(self, storage: Storage, user_id: str, caller: Caller, seeds: Seeds | None = None) -> None:
        """With `seeds`, wins come with their claims' answers."""
        self._storage = storage
        self._caller = caller
        self._seeds = seeds
        person = storage.read(partial(find_person, user_id))
        self.campaign_ids = storage.read(self._covered_campaigns)
        aliases = {number: alias for number, alias in person.aliases.items() if number in self.campaign_ids}
        self.person = replace(person, aliases=aliases)
        self._sets = None if caller.campaigns is None else storage.read(self._covered_sets)

    def all(self, kind: Kind[T]) -> Iterator[T]:
        """Every record, in short transactions."""
        return self._records(kind, self._keys(kind))

    def latest(self, kind: Kind[T], count: int) -> tuple[list[T], int]:
        """The last records, and how many there are in all."""
        keys = self._keys(kind)
        return list(self._records(kind, keys[-count:])), len(keys)

    def _keys(self, kind: Kind[Any]) -> list[RowKey]:
        if kind.spans_campaigns and self._caller.campaigns is not None:
            return []
        keys: set[RowKey] = set()
        for theirs in kind.filters(self.person):
            keys.update(self._storage.read(partial(keys_of, kind.table, theirs)))
        if self._sets is not None and kind.table in (tables.codes, tables.uses):
            covered = self._covered_codes(sorted({key[0] for key in keys}), self._sets)
            keys = {key for key in keys if key[0] in covered}
        return sorted(keys)

    def _records(self, kind: Kind[T], keys: Sequence[RowKey]) -> Iterator[T]:
        def read(chunk: Sequence[RowKey], tx: Tx) -> Sequence[T]:
            tx.plan_lookups()
            query = select(kind.table).where(with_keys(kind.table, chunk)).order_by(*kind.table.primary_key)
            return kind.show(self, tx, tx.execute(query).all())

        for chunk in chunks(keys):
            yield from self._storage.read(partial(read, chunk))

    def _covered_campaigns(self, tx: Tx) -> dict[int, str]:
        found = tx.execute(select(tables.campaigns.c.number, tables.campaigns.c.id))
        return {number: campaign_id for number, campaign_id in found if self._caller.covers(campaign_id)}

    def _covered_sets(self, tx: Tx) -> set[int]:
        sets = tables.code_sets.c
        return set(tx.column(select(sets.number).where(sets.id.in_(self._caller.code_sets or ()))))

    def _covered_codes(self, rows: Sequence[int], sets: set[int]) -> set[int]:
        """Campaigns may share a set, so a code that was won goes by its win."""

        def read(chunk: Sequence[int], tx: Tx) -> Mapping[int, int | None]:
            found = select(tables.codes.c.id, tables.codes.c.draw).where(tables.codes.c.id.in_(chunk))
            return {row.id: row.draw for row in tx.execute(found)}

        covered = set()
        for chunk in chunks(rows):
            for row, win in self._storage.read(partial(read, chunk)).items():
                is_covered = (
                    win >> POSITION_BITS in self.campaign_ids if win else row >> POSITION_BITS in sets
                )
                if is_covered:
                    covered.add(row)
        return covered

    def show_draws(self, tx: Tx, rows: Sequence[Any]) -> list[HeldDraw]:
        return [
            HeldDraw(
                id=f"{self.campaign_ids[row.campaign]}.{row.id & POSITION_MASK}",
                campaign=self.campaign_ids[row.campaign],
                alias=row.player.hex(),
                user_id=row.user_id,
                n=row.n,
                at=from_ms(row.at_ms),
                prize=row.prize,
                blocked=bool(row.blocked),
                segment=row.segment,
                receipt=row.receipt.hex(),
            )
            for row in rows
        ]

    def show_wins(self, tx: Tx, rows: Sequence[Any]) -> list[Win]:
        found = load_wins(tx, [row.id for row in rows])
        answers = {}
        if self._seeds:
            for _, of_campaign in groupby(found, key=lambda win: win.campaign_number):
                answers.update(load_answers(tx, self._seeds, list(of_campaign)))
        views = zip(found, views_of(tx, found), strict=True)
        return [replace(view, answers=answers.get(win.id)) for win, view in views]

    def show_grants(self, tx: Tx, rows: Sequence[Any]) -> list[Grant]:
        grants = []
        for number, of_campaign in groupby(rows, key=lambda row: row.campaign):
            campaign = load_campaign(tx, self.campaign_ids[number], lock=False)
            grants += [GrantRow(**row._mapping).view(campaign, row.reference) for row in of_campaign]
        return grants

    def show_tickets(self, tx: Tx, rows: Sequence[Any]) -> list[HeldEntry]:
        tickets = []
        for row in rows:
            alias = self.person.aliases[row.number]
            for entry in entries_of(tx, load_campaign(tx, row.id, lock=False), alias):
                tickets.append(HeldEntry(**asdict(entry), campaign=row.id, alias=alias.hex()))
        return tickets

    def show_verdicts(self, tx: Tx, rows: Sequence[Any]) -> list[Suspect]:
        return [suspect_of(row) for row in rows if self._caller.covers(row.campaign)]


def _won(table: Table, person: Person) -> RowFilters:
    return [theirs & table.c.prize.is_not(None) for theirs in person.rows_by_alias(table)]


def _their_campaigns(person: Person) -> RowFilters:
    return [tables.campaigns.c.number == number for number in person.aliases]


CODES: Kind[HeldCode] = Kind("codes", [codes.CODES], tables.codes, lambda _, tx, rows: held_codes(tx, rows))
USES: Kind[HeldUse] = Kind(
    "uses", [codes.USES, codes.UNNAMED_USES], tables.uses, lambda _, tx, rows: held_uses(tx, rows)
)
VERDICTS: Kind[Suspect] = Kind("verdicts", [guards.SUSPECTS], tables.suspects, Holdings.show_verdicts)
HITS: Kind[Hit] = Kind(
    "guard_hits",
    [guards.HITS],
    tables.guard_hits,
    lambda _, tx, rows: hits_of(tx, rows),
    spans_campaigns=True,
)
_BLOCKS: Kind[Block] = Kind(
    "blocks",
    [guards.BLOCKS],
    tables.blocks,
    lambda _, tx, rows: list(map(block_of, rows)),
    lambda person: [tables.blocks.c.subject == person.subject],  # also one in force, which erasure leaves
    spans_campaigns=True,
)
_ACTIONS: Kind[HeldAction] = Kind(
    "actions",
    [access.ACTIONS],
    tables.actions,
    lambda _, tx, rows: [HeldAction(from_ms(row.at_ms), row.operation, row.target) for row in rows],
    spans_campaigns=True,
)
_LOOK_UPS: Kind[datetime] = Kind(
    "look_ups",
    [handles.HANDLES],
    tables.player_handles,
    lambda _, tx, rows: sorted(from_ms(row.made_ms) for row in rows),
    spans_campaigns=True,
)
KINDS: tuple[Kind[Any], ...] = (
    Kind("draws", [draws.DRAWS], tables.draws, Holdings.show_draws),
    Kind("wins", [wins.STATES, wins.CLAIMS], tables.draws, Holdings.show_wins, partial(_won, tables.draws)),
    Kind("wins", [wins.STATES, wins.CLAIMS], tables.picks, Holdings.show_wins, partial(_won, tables.picks)),
    Kind("grants", [draws.GRANTS], tables.grants, Holdings.show_grants),
    Kind(
        "tickets",
        [drawings.ENTRANTS, drawings.PICKS],
        tables.campaigns,
        Holdings.show_tickets,
        _their_campaigns,
    ),
    CODES,
    USES,
    _BLOCKS,
    VERDICTS,
    HITS,
    _ACTIONS,
    _LOOK_UPS,
)
