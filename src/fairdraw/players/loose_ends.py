"""What is still owed to a player, and so must be said before they are erased. No text here names them or a code."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from sqlalchemy import select

from fairdraw.campaigns.records import load_campaign
from fairdraw.codes.rows import find_codes
from fairdraw.codes.sets import sets_by_number
from fairdraw.errors import UnreadableCampaign
from fairdraw.players.entries import entries_of
from fairdraw.storage import Tx
from fairdraw.storage.personal import Person, chunks
from fairdraw.storage.stored_rules import PrizesAsWon
from fairdraw.storage.tables import campaigns
from fairdraw.storage.win_rows import WinRow, load_wins, win_ids_of
from fairdraw.wins.owed import drawings_that_may_pass_on, undelivered

WINS_NAMED_MAX = 10


def loose_ends(person: Person, tx: Tx) -> list[str]:
    tx.plan_lookups()
    warnings: list[str] = []
    for number, alias in person.aliases.items():
        with suppress(UnreadableCampaign):  # which must not keep anyone from being erased
            warnings += _prizes(tx, win_ids_of(tx, number, alias))
            warnings += _drawings(tx, number, alias)
    return [*warnings, *_codes(tx, person)]


def _prizes(tx: Tx, win_ids: Sequence[int]) -> Iterator[str]:
    owed: list[WinRow] = []
    for chunk in chunks(win_ids):
        wins = [win for win in load_wins(tx, chunk) if win.user_id is not None]
        rows = undelivered(tx, wins)
        owed += [win for win in wins if win.id in rows]
    prizes = PrizesAsWon(tx)
    for win in owed[:WINS_NAMED_MAX]:
        yield (
            f"the prize “{prizes.prize_of(win).name}” (win {win.public_id}) has not been delivered, "
            "and erasure leaves no one to send it to"
        )
    if more := len(owed[WINS_NAMED_MAX:]):
        yield f"more prizes in {owed[0].campaign} have not been delivered: {more:,}"


def _drawings(tx: Tx, number: int, alias: bytes) -> Iterator[str]:
    campaign_id = tx.execute(select(campaigns.c.id).filter_by(number=number)).scalar_one()
    for entry in entries_of(tx, load_campaign(tx, campaign_id, lock=False), alias):
        drawing = f"the drawing {entry.drawing} of {campaign_id}"
        if entry.state != "drawn":
            yield f"{drawing} is yet to be drawn; their tickets stay in it, and erasure leaves no one to tell of a win"
        elif entry.place and not entry.win and entry.drawing in drawings_that_may_pass_on(tx, number):
            yield f"they are a reserve in {drawing}, and erasure leaves no one for a prize to pass to"


def _codes(tx: Tx, person: Person) -> Iterator[str]:
    owner_only = others = 0
    for chunk in chunks(person.codes):
        found = [code for code in find_codes(tx, [(row, None) for row in chunk]) if code.user_id is not None]
        sets = sets_by_number(tx, {code.set_number for code in found})
        for code in found:
            code_set = sets[code.set_number]
            if code.state_at(code_set, 0, person.now_ms) != "issued":
                continue
            if code_set.owner_only:
                owner_only += 1
            else:
                others += 1
    if owner_only:
        yield f"unused codes that only they may use, and that no one can after erasure: {owner_only:,}"
    if others:
        yield f"unused codes, which stay valid after erasure but lose their owner and details: {others:,}"
