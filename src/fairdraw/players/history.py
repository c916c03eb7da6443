"""One player's history: their draws and chances in a campaign, and their file across all campaigns."""

from functools import partial

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import func, select

from fairdraw.campaigns.records import load_campaign
from fairdraw.campaigns.rules_cache import RulesCache
from fairdraw.codes.rows import replacements
from fairdraw.draws.grants import Grant, find_by_player, load_earned
from fairdraw.draws.messages import PlayerView
from fairdraw.draws.rows import STORED_COLUMNS, Answers, load_players, stored_draw
from fairdraw.guards.blocks import Block, block_of, blocked_among, subject_of
from fairdraw.guards.suspects import Suspect, suspect_of
from fairdraw.rules.chances import NEW_PLAYER, chances_left
from fairdraw.rules.rolls import alias_of
from fairdraw.storage import Tx
from fairdraw.storage.databases import Databases
from fairdraw.storage.tables import (
    POSITION_MASK,
    blocks,
    campaigns,
    draws,
    suspects,
)
from fairdraw.values.fields import check_label
from fairdraw.wins.service import Win, select_wins, wins_in
from fairdraw.wins.states import revoked_among

PAGE_SIZE = 100
LISTED_WINS_MAX = 1_000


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


def player_view(
    tx: Tx, rules_cache: RulesCache, campaign_id: str, user_id: str, *, before: int | None, only_wins: bool
) -> PlayerView:
    """A player's chances in one campaign, and a page of their draws, newest first."""
    campaign = load_campaign(tx, campaign_id, lock=False)
    compiled = rules_cache.of(tx, campaign)
    rules = compiled.rules
    alias = alias_of(compiled.alias_key, user_id)
    player = load_players(tx, [(campaign.number, alias)]).get(campaign.number, {}).get(alias, NEW_PLAYER)
    below = player.draws + 1
    if before is not None:
        below = max(0, min(before, below))
    query = select(*STORED_COLUMNS).where(
        draws.c.campaign == campaign.number, draws.c.player == bytes.fromhex(alias), draws.c.n < below
    )
    if only_wins:
        query = query.where(draws.c.prize.is_not(None))
    rows = [stored_draw(row) for row in tx.execute(query.order_by(draws.c.n.desc()).limit(PAGE_SIZE + 1))]
    current = replacements(tx, [row.code for row in rows if row.code])
    rows = [replace(row, code=current[row.code]) if row.code in current else row for row in rows]
    now_ms = campaign.time_at(tx.now_ms())
    held = load_earned(tx, [(campaign, alias)]).get(campaign.number, {}).get(alias, [])
    revoked = revoked_among(tx, [row.id for row in rows if row.prize])
    return PlayerView(
        user_id=user_id,
        draws_made=player.draws,
        draws_left=chances_left(rules.limits, player, held, now_ms, compiled.day_start_ms(now_ms)),
        wins=player.wins,
        prizes_won=dict(player.prizes_won or {}),
        draws=list(map(Answers(tx, campaign, rules).of, rows[:PAGE_SIZE])),
        revoked=[f"{campaign.id}.{row & POSITION_MASK}" for row in revoked],
        next_before=rows[PAGE_SIZE - 1].n if len(rows) > PAGE_SIZE else None,
    )


def player_file(databases: Databases, rules_cache: RulesCache, user_id: str) -> PlayerFile:
    """Everything about a player, for a support call."""
    subject = subject_of("account", check_label("user_id", user_id))
    read = partial(_participations, rules_cache, user_id)
    found = [each for storage in databases.complete() for each in storage.read(read)]
    found.sort(key=lambda each: each.campaign)
    block, verdicts = databases.home.read(partial(_block_and_verdicts, subject))
    return PlayerFile(user_id, found, block, verdicts)


def _participations(rules_cache: RulesCache, user_id: str, tx: Tx) -> list[Participation]:
    """The campaigns of one database in which the player has a draw or a grant."""
    found = []
    for campaign_id, number, alias_key in tx.execute(
        select(campaigns.c.id, campaigns.c.number, campaigns.c.alias_key)
    ).all():
        alias = alias_of(alias_key, user_id)
        theirs = (draws.c.campaign == number) & (draws.c.player == bytes.fromhex(alias))
        drawn, blocked = tx.execute(select(func.count(), func.sum(draws.c.blocked)).where(theirs)).one()
        granted = sorted(find_by_player(tx, [(number, alias)]), key=lambda row: row.id, reverse=True)
        if not drawn and not granted:
            continue
        campaign = load_campaign(tx, campaign_id, lock=False)
        latest_wins = select_wins().where(theirs).order_by(draws.c.n.desc()).limit(LISTED_WINS_MAX)
        found.append(
            Participation(
                campaign=campaign_id,
                alias=alias,
                summary=player_view(tx, rules_cache, campaign_id, user_id, before=None, only_wins=False),
                blocked_draws=int(blocked or 0),
                wins=wins_in(tx, campaign, latest_wins),
                grants=[replace(row.view(campaign, row.reference), key_id=row.key_id) for row in granted],
            )
        )
    return found


def _block_and_verdicts(subject: str, tx: Tx) -> tuple[Block | None, list[Suspect]]:
    block = None
    if blocked_among(tx, [subject]):
        block = block_of(tx.execute(select(blocks).filter_by(subject=subject)).one())
    verdicts = tx.execute(select(suspects).filter_by(subject=subject))
    return block, [suspect_of(row) for row in verdicts]
