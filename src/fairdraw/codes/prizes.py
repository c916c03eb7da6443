"""Names the prizes that codes were won as."""

from collections.abc import Iterable
from functools import lru_cache

import msgspec
from msgspec import Struct

from fairdraw.codes.messages import CodePrize
from fairdraw.storage import BatchQuery, Tx


class _Named(Struct):
    id: str
    name: str


class _Names(_Named):
    prizes: list[_Named]


_WINS = BatchQuery(
    tuple[int, int, int, str],
    "SELECT ITEM(d.id, d.campaign, d.version, d.prize) AS item FROM ROWS CROSS JOIN draws d WHERE d.id = r.id",
    id="int",
)
_RULES = BatchQuery(
    tuple[int, int, str],
    """SELECT ITEM(v.campaign, v.version, v.document) AS item
       FROM ROWS CROSS JOIN rules v WHERE v.campaign = r.campaign AND v.version = r.version""",
    campaign="int",
    version="int",
)


def prizes_of(tx: Tx, draw_ids: Iterable[int | None]) -> dict[int | None, CodePrize]:
    """By draw, each under the name that it had when it was won."""
    wins = _WINS(tx, [(draw,) for draw in draw_ids if draw])
    versions = list({(campaign, version) for _, campaign, version, _ in wins})
    named = {
        (campaign, version): _prizes_in(document) for campaign, version, document in _RULES(tx, versions)
    }
    return {draw: named[campaign, version][prize] for draw, campaign, version, prize in wins}


@lru_cache(maxsize=64)
def _prizes_in(document: str) -> dict[str, CodePrize]:
    rules = msgspec.json.decode(document, type=_Names)
    return {prize.id: CodePrize(prize.id, prize.name, rules.id) for prize in rules.prizes}
