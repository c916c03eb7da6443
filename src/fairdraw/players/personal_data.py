"""One player across all campaigns: everything about them for a support call, and erasing them."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Table, delete, func, select, tuple_, update

from fairdraw.access.actions import Caller, record_alone, write_once
from fairdraw.campaigns.records import load_campaign
from fairdraw.campaigns.rules_cache import RulesCache
from fairdraw.draws.grant_rows import Grant, find_by_player
from fairdraw.draws.messages import PlayerView
from fairdraw.guards.blocks import Block, block_of, blocked_among
from fairdraw.guards.suspects import Suspect, suspect_of
from fairdraw.players.history import player_view
from fairdraw.rules.rolls import alias_of
from fairdraw.storage import Storage, Tx
from fairdraw.storage.databases import Databases
from fairdraw.storage.idempotency import IdempotencyStore
from fairdraw.storage.tables import (
    actions,
    blocks,
    campaigns,
    codes,
    draws,
    grants,
    replays,
    suspects,
    uses,
    win_states,
)
from fairdraw.values.fields import check_label
from fairdraw.wins.service import Win, select_wins, wins_in

LISTED_MAX = 1_000
ERASE_CHUNK = 500

_ERASE = ("player.erase", "")


class Participation(Struct, frozen=True):
    campaign: str
    alias: str  # how the audit file names them
    summary: PlayerView
    blocked_draws: int
    wins: list[Win]
    grants: list[Grant]


class PlayerFile(Struct, frozen=True):
    user_id: str
    campaigns: list[Participation]
    block: Block | None
    verdicts: list[Suspect]


class Erased(Struct, frozen=True):
    rows: int
    block_kept: bool  # a block in force needs the user_id


def _aliases(tx: Tx, user_id: str) -> Iterator[tuple[str, int, bytes]]:
    for row in tx.execute(
        select(campaigns.c.id, campaigns.c.number, campaigns.c.alias_key).order_by(campaigns.c.id)
    ).all():
        yield row.id, row.number, bytes.fromhex(alias_of(row.alias_key, user_id))


def _theirs(table: Table, number: int, alias: bytes) -> Any:
    return (table.c.campaign == number) & (table.c.player == alias)


def player_file(databases: Databases, rules_cache: RulesCache, user_id: str) -> PlayerFile:
    subject = f"account:{check_label('user_id', user_id)}"
    read = partial(_participations, rules_cache, user_id)
    found = [each for storage in databases.complete() for each in storage.read(read)]
    found.sort(key=lambda each: each.campaign)
    return PlayerFile(user_id, found, *databases.home.read(partial(_standing, subject)))


def _participations(rules_cache: RulesCache, user_id: str, tx: Tx) -> list[Participation]:
    found = []
    for name, number, alias in _aliases(tx, user_id):
        marks = select(func.count(), func.sum(draws.c.blocked)).where(_theirs(draws, number, alias))
        drawn, blocked = tx.execute(marks).one()
        granted = find_by_player(tx, [(number, alias.hex())])
        if drawn or granted:
            campaign = load_campaign(tx, name, lock=False)
            latest = (
                select_wins()
                .where(_theirs(draws, number, alias))
                .order_by(draws.c.n.desc())
                .limit(LISTED_MAX)
            )
            granted.sort(key=lambda row: -row.id)
            found.append(
                Participation(
                    campaign=name,
                    alias=alias.hex(),
                    summary=player_view(tx, rules_cache, name, user_id, before=None, only_wins=False),
                    blocked_draws=int(blocked or 0),
                    wins=wins_in(tx, campaign, latest),
                    grants=[replace(row.view(campaign, row.reference), key_id=row.key_id) for row in granted],
                )
            )
    return found


def _standing(subject: str, tx: Tx) -> tuple[Block | None, list[Suspect]]:
    block = (
        tx.execute(select(blocks).where(blocks.c.subject == subject)).all()
        if blocked_among(tx, [subject])
        else []
    )
    verdicts = tx.execute(select(suspects).where(suspects.c.subject == subject)).all()
    return block_of(block[0]) if block else None, list(map(suspect_of, verdicts))


def erase(databases: Databases, user_id: str, caller: Caller) -> Erased:
    """The log holds only aliases, so it still verifies and no limit is reset. Safe to run again."""
    subject = f"account:{check_label('user_id', user_id)}"
    # A retry, or a key that is refused, must be known before the first row changes.
    ticket = caller.scoped_key(*_ERASE, user_id)
    if stored := databases.home.read(lambda tx: IdempotencyStore(tx, [ticket]).find(ticket, Erased)):
        return stored
    storages = databases.complete()
    record_alone(databases.home, caller, *_ERASE)
    rows = sum(_erase_in(storage, user_id) for storage in storages)
    rows += _scrub(databases.home, actions, actions.c.target == subject, {"target": "account:"})

    def finish(tx: Tx) -> Erased:
        gone = tx.execute(delete(suspects).where(suspects.c.subject == subject)).rowcount
        kept = bool(blocked_among(tx, [subject]))
        if not kept:
            gone += tx.execute(delete(blocks).where(blocks.c.subject == subject)).rowcount
        return Erased(rows + gone, kept)

    return write_once(databases.home, ticket, finish, Erased)


def _erase_in(storage: Storage, user_id: str) -> int:
    quoted = msgspec.json.encode(user_id).decode()
    storage.write(partial(_forget_notes, storage.read(partial(_stored_wins, quoted))))
    answer: Any = replays.c.answer
    for field, blank in (("user_id", "null"), ("value", '""')):
        answer = func.replace(answer, f'"{field}":{quoted}', f'"{field}":{blank}')
    # These have no index by user, so they are searched without a lock and changed in short steps.
    rows = _scrub(storage, codes, codes.c.user_id == user_id, {"user_id": None, "reference": None})
    rows += _scrub(storage, uses, uses.c.user_id == user_id, {"user_id": None, "reference": None})
    rows += _scrub(storage, replays, answer != replays.c.answer, {"answer": answer})
    for _, number, alias in storage.read(lambda tx: list(_aliases(tx, user_id))):
        won = _theirs(draws, number, alias) & draws.c.user_id.is_not(None)
        written = win_states.c.note.is_not(None) | win_states.c.reason.is_not(None)
        notes = written & win_states.c.id.in_(select(draws.c.id).where(_theirs(draws, number, alias)))
        rows += _scrub(storage, win_states, notes, {"note": None, "reason": None})
        rows += _scrub(storage, draws, won, {"user_id": None})
        named = _theirs(grants, number, alias) & grants.c.reference.is_not(None)
        rows += _scrub(storage, grants, named, {"reference": None})
    return rows


def _stored_wins(quoted_user_id: str, tx: Tx) -> list[tuple[bytes, Win]]:
    """The answers to fulfilments and revocations that are kept for retries."""
    marks = (f'"user_id":{quoted_user_id}', '"restocked":')
    found = select(replays).where(*(func.replace(replays.c.answer, m, "") != replays.c.answer for m in marks))
    return [(row.scope, msgspec.json.decode(row.answer, type=Win)) for row in tx.execute(found)]


def _forget_notes(stored: list[tuple[bytes, Win]], tx: Tx) -> None:
    for scope, win in stored:
        answer = msgspec.json.encode(replace(win, note=None, reason=None)).decode()
        tx.execute(update(replays).where(replays.c.scope == scope).values(answer=answer))


def _scrub(storage: Storage, table: Table, condition: Any, values: dict[str, Any]) -> int:
    key = list(table.primary_key)
    found = storage.read(lambda tx: [tuple(row) for row in tx.execute(select(*key).where(condition))])

    def change(chunk: list[tuple[Any, ...]], tx: Tx) -> None:
        leading = key[0].in_({row[0] for row in chunk})
        tx.execute(update(table).where(leading, tuple_(*key).in_(chunk)).values(values))

    for first in range(0, len(found), ERASE_CHUNK):
        storage.write(partial(change, found[first : first + ERASE_CHUNK]))
    return len(found)
