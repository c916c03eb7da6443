"""One player's draws, wins and chances."""

from msgspec.structs import replace
from sqlalchemy import select

from fairdraw.campaigns.records import load_campaign
from fairdraw.campaigns.rules_cache import RulesCache
from fairdraw.codes.rows import replacements
from fairdraw.draws.grant_rows import load_earned
from fairdraw.draws.messages import PlayerView
from fairdraw.draws.rows import STORED_COLUMNS, Answers, load_players, stored_draw
from fairdraw.rules.chances import NEW_PLAYER, chances_left
from fairdraw.rules.rolls import alias_of
from fairdraw.storage import Tx
from fairdraw.storage.tables import POSITION_MASK, draws
from fairdraw.wins.states import revoked_among

PAGE_SIZE = 100


def player_view(
    tx: Tx, rules_cache: RulesCache, campaign_id: str, user_id: str, *, before: int | None, only_wins: bool
) -> PlayerView:
    campaign = load_campaign(tx, campaign_id, lock=False)
    live = rules_cache.of(tx, campaign)
    rules = live.compiled.rules
    alias = alias_of(live.alias_key, user_id)
    player = load_players(tx, [(campaign.number, alias)]).get(campaign.number, {}).get(alias, NEW_PLAYER)
    below = player.draws + 1 if before is None else max(0, min(before, player.draws + 1))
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
        draws_left=chances_left(rules.limits, player, held, now_ms, live.compiled.day_start_ms(now_ms)),
        wins=player.wins,
        prizes_won=dict(player.prizes_won or {}),
        draws=list(map(Answers(tx, campaign, rules).of, rows[:PAGE_SIZE])),
        revoked=[f"{campaign.id}.{row & POSITION_MASK}" for row in revoked],
        next_before=rows[PAGE_SIZE - 1].n if len(rows) > PAGE_SIZE else None,
    )
