"""A limit to campaigns: the ids that it covers, and how it stands to the campaigns that there are."""

from sqlalchemy import select

from fairdraw.errors import InvalidRequest
from fairdraw.storage import Tx
from fairdraw.storage.placements import databases_of
from fairdraw.storage.tables import api_keys, campaigns, staff

REHEARSAL_SUFFIX = "-rehearsal"

Limit = tuple[str, ...] | None  # None is every campaign


def is_within(limit: Limit, campaign_id: str) -> bool:
    """Whether a limit lets this campaign through. It covers each one's rehearsal too.

    That goes by the id alone. `refuse_false_rehearsals` and `holders_reaching` keep a real campaign from slipping in.
    """
    return limit is None or campaign_id in limit or campaign_id.removesuffix(REHEARSAL_SUFFIX) in limit


def ids_within(limit: tuple[str, ...]) -> list[str]:
    """Every id that the limit covers."""
    return sorted({*limit, *(campaign_id + REHEARSAL_SUFFIX for campaign_id in limit)})


def unknown_in(tx: Tx, limit: Limit) -> list[str]:
    """The ids that no campaign has. One may be still to come, or be mistyped."""
    if limit is None:
        return []
    known = databases_of(tx, "campaign", limit)
    return [campaign_id for campaign_id in limit if campaign_id not in known]


def limit_warnings(tx: Tx, holder: str, limit: Limit) -> tuple[str, ...]:
    return tuple(
        f'{holder} is limited to the campaign "{campaign_id}", which does not exist; create it, or correct the id'
        for campaign_id in unknown_in(tx, limit)
    )


def refuse_false_rehearsals(home: Tx, limit: Limit) -> None:
    """Refuse a limit that would cover a real campaign which it does not name."""
    if limit is None:
        return
    unnamed = set(ids_within(limit)) - set(limit)
    here = select(campaigns.c.id).where(campaigns.c.id.in_(unnamed), campaigns.c.rehearsal.is_(None))
    away = [name for name, at in databases_of(home, "campaign", unnamed).items() if at != home.storage.name]
    if real := [*home.column(here), *away]:
        raise InvalidRequest(
            f'this limit would also cover "{min(real)}", a real campaign with the id of a rehearsal; '
            f'list that one too, or leave out "{min(real).removesuffix(REHEARSAL_SUFFIX)}"',
            field="campaigns",
        )


def holders_reaching(campaign_id: str, home: Tx) -> list[str]:
    """The ids of the keys and people whose limits cover this campaign only as a rehearsal."""
    keys = select(api_keys.c.id, api_keys.c.campaigns).where(api_keys.c.revoked_ms.is_(None))
    people = select(staff.c.id, staff.c.campaigns)
    holders = []
    for row in (*home.execute(keys), *home.execute(people)):
        limit = stored_limit(row.campaigns)
        if limit and campaign_id not in limit and is_within(limit, campaign_id):
            holders.append(row.id)
    return sorted(holders)


def stored_limit(column: str | None) -> Limit:
    return tuple(column.split()) if column else None
