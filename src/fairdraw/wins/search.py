"""Finds wins by their id, their code or their player. Another campaign's are never found."""

from contextlib import suppress
from functools import partial

from sqlalchemy import BigInteger, cast, or_, select

from fairdraw.access.actions import Caller
from fairdraw.access.limits import ids_within
from fairdraw.campaigns.records import load_campaigns
from fairdraw.campaigns.views import CampaignView, view_of
from fairdraw.codes.registry import wherever
from fairdraw.codes.spelling import spellings
from fairdraw.codes.support import lock_code
from fairdraw.errors import InvalidRequest, NotFound, UnknownCode, UnreadableCampaign
from fairdraw.rules.rolls import alias_of
from fairdraw.storage import Tx
from fairdraw.storage.databases import Databases
from fairdraw.storage.tables import POSITION_BITS, POSITION_MASK, campaigns, draws, picks
from fairdraw.storage.win_rows import load_wins, win_ids_of
from fairdraw.values.fields import check_label
from fairdraw.wins.service import Wins
from fairdraw.wins.views import Win, views_of

FOUND_MAX = 200
CAMPAIGNS_A_PAGE = 100


def search(databases: Databases, wins: Wins, text: str, caller: Caller, *, by_code: bool) -> list[Win]:
    """The latest wins that have this text as their id, code or `user_id`. One text may be all three."""
    check_label("the search", text)
    found = [win for storage in databases.complete() for win in storage.read(partial(_won_by, text, caller))]
    if caller.covers(text.rpartition(".")[0]):
        with suppress(NotFound):
            found.append(wins.get(text))
    if by_code:
        with suppress(UnknownCode, InvalidRequest):
            found += wherever(databases, lambda storage: storage.read(partial(_won_as, text, caller)))
    distinct = {win.id: win for win in found}.values()
    return sorted(distinct, key=lambda win: win.at, reverse=True)[:FOUND_MAX]


def _won_by(user_id: str, caller: Caller, tx: Tx) -> list[Win]:
    tx.plan_lookups()
    ids: list[int] = []
    for row in tx.execute(select(campaigns.c.id, campaigns.c.number, campaigns.c.alias_key)).all():
        if caller.covers(row.id):
            alias = bytes.fromhex(alias_of(row.alias_key, user_id))
            ids += reversed(win_ids_of(tx, row.number, alias)[-FOUND_MAX:])
    return views_of(tx, load_wins(tx, ids))


def _won_as(typed: str, caller: Caller, tx: Tx) -> list[Win]:
    draw = lock_code(tx, spellings(typed)).code.draw
    tx.plan_lookups()
    return views_of(tx, [win for win in load_wins(tx, [draw] if draw else []) if caller.covers(win.campaign)])


def campaigns_with_wins(databases: Databases, after: str, caller: Caller) -> list[CampaignView]:
    """One page of them, by id."""
    first = cast(campaigns.c.number, BigInteger) * (1 << POSITION_BITS)
    has_wins = [
        select(table.c.id).where(table.c.id.between(first, first + POSITION_MASK), table.c.prize.is_not(None))
        for table in (draws, picks)
    ]
    query = select(campaigns.c.id).where(campaigns.c.id > after, or_(*(each.exists() for each in has_wins)))
    if caller.campaigns is not None:
        query = query.where(campaigns.c.id.in_(ids_within(caller.campaigns)))

    def read(tx: Tx) -> list[CampaignView]:
        tx.plan_lookups()
        views = []
        ids = tx.column(query.order_by(campaigns.c.id).limit(CAMPAIGNS_A_PAGE))
        for campaign in load_campaigns(tx, ids, lock=False):
            with suppress(UnreadableCampaign):
                views.append(view_of(tx, campaign))
        return views

    return sorted(databases.gather(read), key=lambda view: view.id)[:CAMPAIGNS_A_PAGE]
