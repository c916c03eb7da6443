"""The grants table."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from fairdraw.rules.chances import Earned
from fairdraw.rules.state import Campaign
from fairdraw.storage import BatchChange, BatchQuery, Tx
from fairdraw.storage.tables import POSITION_BITS, POSITION_MASK
from fairdraw.values.times import from_ms, moment_or_none

# Stands for the reference in an answer that is kept for retries, which erasure then need not search.
AS_ASKED = ""


class Grant(Struct, frozen=True):
    id: str
    count: int
    spent: int
    at: datetime
    expires: datetime | None
    revoked: datetime | None
    draws_left: int | None = None  # all of the player's, just after this grant was made
    reference: str | None = None  # an exchange's only in a player's file
    key_id: str | None = None  # only in a player's file

    def with_reference(self, reference: str) -> "Grant":
        """Complete an answer from its request."""
        return replace(self, reference=reference) if self.reference == AS_ASKED else self


class GrantRow(Struct, array_like=True, gc=False):
    id: int
    campaign: int
    player: str
    digest: str  # of the reference, so that erasing the text frees nothing for use again
    reference: str | None
    count: int
    spent: int
    at_ms: int
    expires_ms: int | None
    revoked_ms: int | None
    key_id: str

    def view(self, campaign: Campaign, reference: str | None, draws_left: int | None = None) -> Grant:
        grant_id = f"{campaign.id}.{self.id & POSITION_MASK}"
        ends = (moment_or_none(self.expires_ms), moment_or_none(self.revoked_ms))
        return Grant(grant_id, self.count, self.spent, from_ms(self.at_ms), *ends, draws_left, reference)


_SELECT = """SELECT @ITEM(g.id, g.campaign, @HEX(g.player), @HEX(g.digest), g.reference, g.count, g.spent, g.at_ms,
                         g.expires_ms, g.revoked_ms, g.key_id) AS item FROM @ROWS CROSS JOIN grants g"""
find_by_reference = BatchQuery(
    GrantRow,
    f"{_SELECT} WHERE g.digest = r.digest AND g.campaign = r.campaign",
    campaign="int",
    digest="blob",
)
find_by_player = BatchQuery(
    GrantRow,
    f"{_SELECT} WHERE g.campaign = r.campaign AND g.player = r.player ORDER BY g.id DESC LIMIT 1000",
    campaign="int",
    player="blob",
)
_OPEN = BatchQuery(
    tuple[int, str, int, int | None],
    """SELECT @ITEM(g.id, @HEX(g.player), g.count - g.spent, g.expires_ms) AS item FROM @ROWS CROSS JOIN grants g
       WHERE g.campaign = r.campaign AND g.player = r.player AND g.spent < g.count AND g.revoked_ms IS NULL
         AND (g.expires_ms IS NULL OR g.expires_ms > r.since_ms)""",
    campaign="int",
    player="blob",
    since_ms="int",
)
store_grants = BatchChange.insert(
    "grants",
    id="int",
    campaign="int",
    player="blob",
    digest="blob",
    reference="text",
    count="int",
    spent="int",
    at_ms="int",
    expires_ms="int",
    revoked_ms="int",
    key_id="text",
)
_SPEND = BatchChange(
    """UPDATE grants SET spent = spent + r.draws FROM @ROWS
       WHERE grants.id = r.id AND spent + r.draws <= count""",
    id="int",
    draws="int",
)


def load_earned(tx: Tx, wanted: Sequence[tuple[Campaign, str]]) -> dict[int, dict[str, list[Earned]]]:
    """The open grants of these players, by campaign number and alias."""
    earned: dict[int, dict[str, list[Earned]]] = {}

    def keep(row: tuple[int, str, int, int | None]) -> None:
        row_id, alias, left, expires_ms = row
        held = earned.setdefault(row_id >> POSITION_BITS, {}).setdefault(alias, [])
        held.append(Earned(row_id & POSITION_MASK, left, expires_ms))

    _OPEN.then(
        tx, [(campaign.number, alias, campaign.log_ms) for campaign, alias in wanted if campaign.grants], keep
    )
    return earned


def spend_grants(tx: Tx, draws_by_id: Mapping[int, int]) -> None:
    _SPEND.each(tx, list(draws_by_id.items()))
