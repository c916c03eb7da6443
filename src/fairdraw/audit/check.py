"""`fairdraw check`: recounts the promises about draws, codes and wins from stored rows."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby, islice
from typing import NamedTuple

from msgspec import Struct
from sqlalchemy import func, select, text

from fairdraw.audit import check_codes
from fairdraw.audit.check_codes import PROBLEMS_MAX
from fairdraw.audit.check_drawings import DrawingsCheck
from fairdraw.audit.stored_log import StoredLogDraw, StoredLogEntry, read_log
from fairdraw.campaigns.records import load_campaign
from fairdraw.campaigns.seeds import Seeds
from fairdraw.draws.rows import load_players_at
from fairdraw.errors import NotFound, UnreadableCampaign
from fairdraw.rules.chances import Player, usable
from fairdraw.rules.entries import Mismatch
from fairdraw.rules.replay import Replay
from fairdraw.rules.state import Campaign, Tally
from fairdraw.storage import BatchQuery, Storage, Tx, tables
from fairdraw.storage.stored_rules import load_version
from fairdraw.storage.tables import (
    owned_by,
)
from fairdraw.values.text import json_text

_CODES_OF_DRAWS = BatchQuery(
    tuple[int],
    "SELECT @ITEM(c.draw) AS item FROM @ROWS CROSS JOIN codes c WHERE c.code = r.code AND c.draw = r.draw",
    code="text",
    draw="int",
)


class CheckReport(Struct, frozen=True):
    ok: bool
    campaigns: int
    draws: int
    codes: int
    problems: list[str]
    warnings: list[str] = []  # harm that is done already, and so does not fail the check


def check(storages: Sequence[Storage], seeds: Seeds) -> CheckReport:
    """Check every database. It is safe beside a server; memory grows by a byte a draw, and with grants and tickets."""
    campaign_count = draw_count = code_count = 0
    problems: list[str] = []
    warnings: list[str] = []
    for storage in storages:
        ids = storage.read(lambda tx: tx.column(select(tables.campaigns.c.id)))
        problems += storage.read(_file_problems)
        for campaign_id in sorted(ids):
            if campaign := _checked(storage, seeds, campaign_id):
                problems += campaign.problems
                draw_count += campaign.draws
        warnings += storage.read(_half_deleted)
        problems += islice(check_codes.problems(storage), PROBLEMS_MAX)
        problems += storage.read(check_codes.revoked_win_problems)
        warnings += storage.read(check_codes.revoked_win_warnings)
        campaign_count += len(ids)
        code_count += storage.read(check_codes.count_codes)
    return CheckReport(
        not problems, campaign_count, draw_count, code_count, problems[:PROBLEMS_MAX], warnings[:PROBLEMS_MAX]
    )


class _Checked(NamedTuple):
    problems: list[str]
    draws: int


def _checked(storage: Storage, seeds: Seeds, campaign_id: str) -> _Checked | None:
    """Check one campaign. None is for a rehearsal whose deletion began before its check ended."""
    whole = select(tables.campaigns.c.number).filter_by(id=campaign_id, deleting=None)
    number = storage.read(lambda tx: tx.number(whole))
    found = None
    try:
        if number:
            check = storage.read(partial(_CampaignCheck, storage, seeds, campaign_id))
            problems = [f"campaign {campaign_id}: {each}" for each in islice(check.problems(), PROBLEMS_MAX)]
            found = _Checked(problems, check.stored.draws.total + check.stored.blocked_draws)
    except (NotFound, KeyError):
        if storage.read(lambda tx: tx.number(whole)) == number:
            raise
    return found if storage.read(lambda tx: tx.number(whole)) == number else None


def _half_deleted(tx: Tx) -> list[str]:
    return [
        f"the rehearsal {name} is partly deleted, and was not checked; delete it again"
        for name in tx.column(select(tables.campaigns.c.id).filter_by(deleting=1))
    ]


def _file_problems(tx: Tx) -> list[str]:
    if tx.backend.name != "sqlite":
        return []
    return [f"SQLite: {line}" for line in tx.column(text("PRAGMA quick_check(10)")) if line != "ok"]


class _CampaignCheck:
    """Replays one campaign's stored log, and compares every row and counter with the result."""

    def __init__(self, storage: Storage, seeds: Seeds, campaign_id: str, tx: Tx) -> None:
        """Take one snapshot of the campaign's counters, to compare with its log up to there."""
        self._storage = storage
        self.stored = stored = load_campaign(tx, campaign_id, lock=False)
        self._prizes = tx.execute(select(tables.prizes).filter_by(campaign=stored.number)).all()
        self._past_the_head = any(
            tx.execute(
                select(table.c.id).where(owned_by(table, stored.number, stored.log_length)).limit(1)
            ).all()
            for table in (tables.draws, tables.log_entries)
        )
        row = tx.execute(select(tables.campaigns).filter_by(number=stored.number)).one()
        self._commitment = row.commitment.hex()
        self._replay = Replay(campaign_id, seeds.seed_of(tx, stored.number))
        self._drawings = DrawingsCheck(storage, stored, tx)
        grants = tables.grants.c
        unexpired = func.coalesce(grants.expires_ms, stored.log_ms + 1) > stored.log_ms
        unspent = select(func.sum(grants["count"] - grants.spent)).where(
            unexpired, grants.revoked_ms.is_(None)
        )
        self._chances = tx.number(unspent.where(owned_by(tables.grants, stored.number)))

    def problems(self) -> Iterator[str]:
        if self._past_the_head:
            yield "it has entries past the head of its log"
        try:
            for chunk in read_log(self._storage.read, self.stored):
                yield from self._chunk_problems(chunk)
        except Mismatch as mismatch:
            yield str(mismatch)
        else:
            yield from self._counter_problems()
            yield from self._drawings.problems(self._replay.drawings)

    def _chunk_problems(self, chunk: Sequence[StoredLogEntry | StoredLogDraw]) -> Iterator[str]:
        draws = [row for row in chunk if isinstance(row, StoredLogDraw)]
        players, with_codes = self._storage.read(partial(self._surroundings, draws))
        for at_ms, run in groupby(chunk, lambda row: row.at_ms if isinstance(row, StoredLogDraw) else None):
            rows = list(run)
            if at_ms is None:
                for row in rows:
                    yield from self._entry_problems(row)
            else:
                yield from self._draw_problems(
                    [r for r in rows if isinstance(r, StoredLogDraw)], players, with_codes
                )

    def _surroundings(self, draws: list[StoredLogDraw], tx: Tx) -> tuple[dict[str, Player], set[int]]:
        """Each player's totals before this chunk, which an earlier one checked; the draws whose codes exist."""
        first_n = {row.player: row.n for row in reversed(draws)}
        earlier = [(self.stored.number, alias, n - 1) for alias, n in first_n.items() if n > 1]
        coded = _CODES_OF_DRAWS(tx, [(row.code, row.id) for row in draws if row.code])
        return load_players_at(tx, earlier).get(self.stored.number, {}), {draw for (draw,) in coded}

    def _entry_problems(self, row: StoredLogEntry | StoredLogDraw) -> Iterator[str]:
        entry = self._replay.read(row.body, row.receipt)
        self._replay.apply(entry)
        if entry.type == "create" and entry.commitment != self._commitment:
            yield "its commitment is not the one in its log"
        if entry.rules:
            self._replay.campaign.rules_hash = self._replay.campaign.log_head
            yield from self._version_problems(entry.version)

    def _version_problems(self, version: int) -> Iterator[str]:
        stored = self._storage.read(lambda tx: load_version(tx, self.stored.number, version))
        differs = f"version {version} of its rules is not the one in its log"
        try:
            # As text, since in metadata 1, 1.0 and true differ.
            if json_text(stored.decode_rules()) != json_text(self._replay.rules):
                yield differs
            if version == self.stored.version and stored.decode_plans() != self._replay.plans:
                yield "its moments or pacing do not begin where its log says"
        except UnreadableCampaign as refusal:
            yield f"{differs}: {refusal}"

    def _draw_problems(
        self, rows: list[StoredLogDraw], players: dict[str, Player], with_codes: set[int]
    ) -> Iterator[str]:
        entries = [row.entry for row in rows]
        for row, entry in zip(rows, entries, strict=True):
            self._replay.chain(entry, row.body, row.receipt)
        for row, entry, result in zip(rows, entries, self._replay.redraw(entries, players), strict=True):
            player = players[row.player] = result.player
            won = json_text(player.prizes_won) if player.prizes_won else None
            due = (self.stored.number, self._replay.campaign.version, player.draws_that_day, player.wins, won)
            stored = (row.campaign, row.version, row.draws_today, row.wins, row.prizes_won)
            if stored != due or (row.draws_left, row.earned or 0) != (result.draws_left, player.earned):
                yield f"draw {entry.seq} carries wrong totals for its player"
            if result.prize and result.prize.code_set:
                code_agrees = row.id in with_codes
            else:
                code_agrees = row.code is None
            if not code_agrees:
                yield f"draw {entry.seq} and the codes table disagree about its code"

    def _counter_problems(self) -> Iterator[str]:
        replay = self._replay
        replay.campaign.dry_sets = " ".join(sorted(replay.dry_sets))
        for field in Campaign.__struct_fields__:
            stored, recounted = getattr(self.stored, field), getattr(replay.campaign, field)
            if field != "number" and stored != recounted:
                yield f"its {field} is stored as {stored}, but its log gives {recounted}"
        chances = sum(
            grant.left for held in replay.grants.values() for grant in usable(held, self.stored.log_ms)
        )
        if chances != self._chances:
            yield f"its grants hold {self._chances} chances, but its log gives {chances}"
        rows = {row.id: row for row in self._prizes}
        for prize in replay.rules.prizes if replay.rules else ():
            given = replay.given.get(prize.id, Tally())
            remaining = None if prize.stock is None else prize.stock - given.total
            row = rows.get(prize.id)
            if (
                row is None
                or row.remaining != remaining
                or Tally(row.given, row.given_today, row.last_given_ms, row.given_this_hour) != given
            ):
                yield f"the stock row of {prize.id} disagrees with its {given.total} wins"
