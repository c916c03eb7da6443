"""Turns events' references into what receivers read. It looks at rows as they are now."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from fairdraw.errors import UnreadableCampaign
from fairdraw.events.deliveries import Outcome, Result
from fairdraw.events.outbox import Event
from fairdraw.storage import BatchQuery, Tx, pipelined
from fairdraw.storage.stored_rules import load_versions
from fairdraw.storage.tables import POSITION_BITS
from fairdraw.values.times import from_ms

_OF_WINS = ("draw.won", "win.revoked")
_OF_USES = ("code.redeemed", "redemption.rolled_back")
_OF_STOCK = ("prize.low_stock", "prize.sold_out")


class _Prize(Struct, frozen=True):
    id: str
    name: str
    consolation: bool = False


class _Rules(Struct):
    prizes: list[_Prize] = []


class _Win(Struct, array_like=True):
    row: int
    campaign: str
    version: int
    prize: str
    user_id: str | None
    code: str | None
    reason: str | None
    restocked: int | None


class _Use(Struct, array_like=True):
    row: int
    n: int
    code: str
    code_set: str
    user_id: str | None
    reference: str | None


_WINS = BatchQuery(
    _Win,
    """SELECT @ITEM(d.id, c.id, d.version, d.prize, d.user_id, d.code, w.reason, w.restocked) AS item
       FROM @ROWS CROSS JOIN draws d CROSS JOIN campaigns c LEFT JOIN win_states w ON w.id = d.id
       WHERE d.id = r.id AND c.number = d.campaign""",
    id="int",
)
_USES = BatchQuery(
    _Use,
    f"""SELECT @ITEM(u.code, u.n, c.code, s.id, u.user_id, u.reference) AS item
        FROM @ROWS CROSS JOIN uses u CROSS JOIN codes c CROSS JOIN code_sets s
        WHERE u.code = r.code AND u.n = r.n AND c.id = r.code AND s.number = r.code >> {POSITION_BITS}""",
    code="int",
    n="int",
)
# A null version stands for the current one.
_VERSIONS = BatchQuery(
    tuple[str, int | None, int, int],
    """SELECT @ITEM(r.id, r.version, c.number, coalesce(r.version, c.version)) AS item
       FROM @ROWS CROSS JOIN campaigns c WHERE c.id = r.id""",
    id="text",
    version="int",
)


def payloads_of(tx: Tx, events: Sequence[Event]) -> list[bytes | Result]:
    """Each event's payload, or the result of an attempt that failed for want of one."""
    sources = _Sources(tx, events)
    payloads: list[bytes | Result] = []
    for event in events:
        try:
            payload = {"type": event.type, "timestamp": from_ms(event.at_ms), "data": sources.data(event)}
            payloads.append(msgspec.json.encode(payload))
        except KeyError:
            payloads.append(Result(Outcome.HOPELESS, "the rows that it is about are gone"))
        except UnreadableCampaign as refusal:  # a newer server may take the next attempt
            payloads.append(Result(Outcome.REJECTED, str(refusal)))
    return payloads


class _Sources:
    def __init__(self, tx: Tx, events: Sequence[Event]) -> None:
        self._wins: dict[Any, _Win] = {}
        self._uses: dict[Any, _Use] = {}
        won = [event.facts for event in events if event.type in _OF_WINS]
        used = [event.facts for event in events if event.type in _OF_USES]
        with pipelined(tx):
            _WINS.then(tx, won, lambda win: self._wins.update({win.row: win}))
            _USES.then(tx, used, lambda use: self._uses.update({(use.row, use.n): use}))
        versions: set[tuple[str, int | None]] = {(win.campaign, win.version) for win in self._wins.values()}
        versions |= {(event.subject.partition(".")[0], None) for event in events if event.type in _OF_STOCK}
        found = _VERSIONS(tx, [*versions])
        stored = load_versions(tx, [(number, version) for _, _, number, version in found])
        self._stored = {(name, asked): stored[number, version] for name, asked, number, version in found}
        self._prizes: dict[tuple[str, int | None], dict[str, _Prize]] = {}

    def _prizes_in(self, campaign_id: str, version: int | None) -> dict[str, _Prize]:
        key = (campaign_id, version)
        if key not in self._prizes:
            self._prizes[key] = {prize.id: prize for prize in self._stored[key].decode(_Rules).prizes}
        return self._prizes[key]

    def data(self, event: Event) -> dict[str, Any]:
        if event.type in _OF_WINS:
            return self._of_win(event)
        if event.type in _OF_USES:
            return self._of_use(event)
        if event.type in _OF_STOCK:
            return self._of_stock(event)
        return {"campaign": event.subject}

    def _of_win(self, event: Event) -> dict[str, Any]:
        win = self._wins[event.facts[0]]
        prize = self._prizes_in(win.campaign, win.version)[win.prize]
        revoked = {"reason": win.reason, "restocked": bool(win.restocked)}
        return {
            "id": event.subject,
            "campaign": win.campaign,
            "user_id": win.user_id,
            "prize": {"id": prize.id, "name": prize.name},
            "consolation": prize.consolation,
            "code": win.code,
            **(revoked if event.type == "win.revoked" else {}),
        }

    def _of_use(self, event: Event) -> dict[str, Any]:
        row, n, uses_left = event.facts
        use = self._uses[row, n]
        return {
            "id": event.subject,
            "code": use.code,
            "code_set": use.code_set,
            "user_id": use.user_id,
            "reference": use.reference,
            "uses_left": uses_left,
        }

    def _of_stock(self, event: Event) -> dict[str, Any]:
        (campaign, _, prize_id), (stock, remaining) = event.subject.split("."), event.facts
        # Before the first draw, an edit can remove a prize.
        prize = self._prizes_in(campaign, None).get(prize_id) or _Prize(prize_id, prize_id)
        cause = {"cause": "stock" if remaining == 0 else "codes"}
        return {
            "campaign": campaign,
            "prize": {"id": prize.id, "name": prize.name},
            "stock": stock,
            "remaining": remaining,
            **(cause if event.type == "prize.sold_out" else {}),
        }
