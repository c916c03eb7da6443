"""The redemptions of a campaign or of a code set, as rows for a file, read in short transactions."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial
from zoneinfo import ZoneInfo

from msgspec import Struct
from sqlalchemy import ColumnElement, select, tuple_

from fairdraw.access.names import names_of
from fairdraw.codes.offers import load_offers
from fairdraw.codes.rows import Use, find_codes
from fairdraw.codes.sets import read_sets_of
from fairdraw.files.sheets import SheetRow
from fairdraw.reports.counting import WITH_WON_CODES
from fairdraw.storage import BatchQuery, Storage, Tx
from fairdraw.storage.tables import POSITION_MASK, row_id, uses
from fairdraw.storage.win_rows import load_wins
from fairdraw.values.times import from_ms

PAGE = 2_000  # uses in one transaction
POSITIONS = 5_000  # of a campaign's log, whose won codes are found at once

_USED_CODES = BatchQuery(
    tuple[int],
    f"{WITH_WON_CODES} SELECT @ITEM(id) AS item FROM won_codes WHERE last_use IS NOT NULL",
    first_id="int",
    last_id="int",
)
_FOR_ALL = (
    *("id", "redeemed_at", "status", "rolled_back_at", "code_set", "campaign", "win", "drawing", "prize"),
    *("till", "till_name", "order_total", "discount", "currency"),
)


class Reader(Struct, frozen=True):
    """What the one who asked may see."""

    sees_codes: bool
    sees_people: bool
    covers: Callable[[str], bool]  # by a campaign's id

    @property
    def header(self) -> list[str]:
        header = list(_FOR_ALL)
        if self.sees_codes:
            header.append("code")
        if self.sees_people:
            header += ["user_id", "reference"]
        return header


def of_campaign(
    storage: Storage, number: int, log_length: int, zone: ZoneInfo, reader: Reader
) -> Iterator[SheetRow]:
    """The redemptions of the codes that were won up to that position of a campaign's log."""
    for after in range(0, log_length, POSITIONS):
        span = (row_id(number, after + 1), row_id(number, min(after + POSITIONS, log_length)))
        if used := storage.report(partial(_used_codes, span)):
            yield from _rows(storage, uses.c.code.in_(used), zone, reader)


def of_set(storage: Storage, number: int, zone: ZoneInfo, reader: Reader) -> Iterator[SheetRow]:
    return _rows(storage, uses.c.code <= row_id(number, POSITION_MASK), zone, reader, row_id(number, 0))


def _used_codes(span: tuple[int, int], tx: Tx) -> list[int]:
    tx.plan_lookups()
    return [row for (row,) in _USED_CODES(tx, [span])]


def _rows(
    storage: Storage, wanted: ColumnElement[bool], zone: ZoneInfo, reader: Reader, after_code: int = 0
) -> Iterator[SheetRow]:
    after: tuple[int, int] | None = (after_code, 0)
    while after:
        rows, after = storage.report(partial(_page, wanted, after, zone, reader))
        yield from rows


def _page(
    wanted: ColumnElement[bool], after: tuple[int, int], zone: ZoneInfo, reader: Reader, tx: Tx
) -> tuple[list[SheetRow], tuple[int, int] | None]:
    """The redemptions among the next uses, and where the page after begins. Holds that led to none are left out."""
    tx.plan_lookups()
    query = select(*(uses.c[name] for name in Use.__struct_fields__))
    query = query.where(wanted, tuple_(uses.c.code, uses.c.n) > after)
    found = [Use(*row) for row in tx.execute(query.order_by(uses.c.code, uses.c.n).limit(PAGE))]
    rows = _described(tx, [use for use in found if use.redeemed_ms is not None], zone, reader)
    if len(found) < PAGE:
        return list(rows), None
    return list(rows), (found[-1].code, found[-1].n)


def _described(tx: Tx, redemptions: list[Use], zone: ZoneInfo, reader: Reader) -> Iterator[SheetRow]:
    code_rows = [(row, None) for row in {use.code for use in redemptions}]
    codes = {code.id: code for code in find_codes(tx, code_rows)}
    sets = read_sets_of(tx, code_rows)
    offers = load_offers(tx, {(code.set_number, code.offer_version or 0) for code in codes.values()})
    wins = {win.id: win for win in load_wins(tx, [code.draw for code in codes.values() if code.draw])}
    names = names_of(tx, [use.till for use in redemptions])
    for use in redemptions:
        code = codes[use.code]
        win = wins.get(code.draw or 0)
        if win and not reader.covers(win.campaign):
            continue
        won_as = (win.campaign, win.public_id, win.drawing, win.prize) if win else (None,) * 4
        currency = offers[code.set_number, code.offer_version or 0].currency or use.currency
        row = [
            use.id if reader.sees_codes else use.masked_id(code.code),
            _time(use.redeemed_ms, zone),
            use.status,
            _time(use.undone_ms, zone),
            sets[code.set_number].id,
            *won_as,
            use.till,
            names.get(use.till, use.till),
            _money(use.order_total),
            _money(use.discount),
            currency,
        ]
        if reader.sees_codes:
            row.append(code.text)
        if reader.sees_people:
            row += [use.user_id, use.reference]
        yield row


def _time(instant_ms: int | None, zone: ZoneInfo) -> str | None:
    return None if instant_ms is None else from_ms(instant_ms, zone).isoformat(timespec="milliseconds")


def _money(text: str | None) -> Decimal | None:
    return None if text is None else Decimal(text)
