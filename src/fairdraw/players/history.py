"""One player's file: their history in all campaigns, their codes, and what the guards know of them."""

from functools import partial

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import func, select

from fairdraw.access.actions import Caller
from fairdraw.campaigns.records import load_campaign
from fairdraw.campaigns.rules_cache import RulesCache
from fairdraw.codes.held import HeldCode, HeldUse
from fairdraw.draws.grants import Grant, find_by_player
from fairdraw.draws.messages import PlayerView
from fairdraw.guards.blocks import Block, block_of, blocked_among
from fairdraw.guards.hits import Hit
from fairdraw.guards.suspects import Suspect
from fairdraw.players.entries import Entry, entries_of
from fairdraw.players.holdings import CODES, HITS, USES, VERDICTS, Holdings
from fairdraw.players.views import ViewRequest, player_view
from fairdraw.storage import Tx
from fairdraw.storage.databases import Databases
from fairdraw.storage.tables import blocks, draws
from fairdraw.storage.win_rows import load_wins, win_ids_of
from fairdraw.values.fields import check_label
from fairdraw.wins.views import Win, views_of

LISTED_MAX = 1_000  # of each kind; an export has all


class Participation(Struct, frozen=True):
    campaign: str
    alias: str  # how the audit file names them
    summary: PlayerView
    blocked_draws: int
    wins: list[Win]
    grants: list[Grant]
    drawings: list[Entry]  # in which they have a ticket


class PlayerFile(Struct, frozen=True):
    user_id: str
    campaigns: list[Participation]
    block: Block | None
    verdicts: list[Suspect]
    guard_hits: list[Hit]  # devices and address ranges that stopped them
    codes: list[HeldCode]  # won or issued
    uses: list[HeldUse]  # holds and redemptions
    codes_in_all: int
    uses_in_all: int


def player_file(databases: Databases, rules_cache: RulesCache, user_id: str, caller: Caller) -> PlayerFile:
    """Everything about a player within the caller's campaigns, for a support call."""
    check_label("user_id", user_id)
    found = {storage: Holdings(storage, user_id, caller) for storage in databases.complete()}
    parts = [
        storage.read(partial(_participation, rules_cache, holdings, number))
        for storage, holdings in found.items()
        for number in holdings.person.aliases
    ]
    codes = [holdings.latest(CODES, LISTED_MAX) for holdings in found.values()]
    uses = [holdings.latest(USES, LISTED_MAX) for holdings in found.values()]
    at_home = found[databases.home]
    block = None
    if caller.campaigns is None:
        block = databases.home.read(partial(_block_in_force, at_home.person.subject))
    return PlayerFile(
        user_id=user_id,
        campaigns=sorted(parts, key=lambda each: each.campaign),
        block=block,
        verdicts=list(at_home.all(VERDICTS)),
        guard_hits=at_home.latest(HITS, LISTED_MAX)[0],
        codes=[code for listed, _ in codes for code in reversed(listed)],
        uses=[use for listed, _ in uses for use in reversed(listed)],
        codes_in_all=sum(count for _, count in codes),
        uses_in_all=sum(count for _, count in uses),
    )


def _participation(rules_cache: RulesCache, holdings: Holdings, number: int, tx: Tx) -> Participation:
    campaign = load_campaign(tx, holdings.campaign_ids[number], lock=False)
    alias = holdings.person.aliases[number]
    tx.plan_lookups()
    granted = sorted(find_by_player(tx, [(number, alias.hex())]), key=lambda row: row.public_id, reverse=True)
    wins = load_wins(tx, win_ids_of(tx, number, alias)[-LISTED_MAX:])
    wins.sort(key=lambda win: (win.at_ms, win.id), reverse=True)
    request = ViewRequest(campaign.id, holdings.person.user_id, None, only_wins=False)
    return Participation(
        campaign=campaign.id,
        alias=alias.hex(),
        summary=player_view(tx, rules_cache, request),
        blocked_draws=tx.number(select(func.sum(draws.c.blocked)).filter_by(campaign=number, player=alias)),
        wins=views_of(tx, wins),
        grants=[replace(row.view(campaign, row.reference), key_id=row.key_id) for row in granted],
        drawings=entries_of(tx, campaign, alias),
    )


def _block_in_force(subject: str, tx: Tx) -> Block | None:
    if not blocked_among(tx, [subject]):
        return None
    return block_of(tx.execute(select(blocks).filter_by(subject=subject)).one())
