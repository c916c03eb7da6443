"""Finds the header, and which column holds what."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from fairdraw.codes.format import digits_of
from fairdraw.codes.importing.options import Options
from fairdraw.errors import InvalidRequest, Remedy
from fairdraw.files.cells import Row, heading_key
from fairdraw.values.text import shown

FIELDS = ("code", "state", "uses_left", "user_id", "reference", "expires", "issued_at")

_SYNONYMS = {
    "code": "codes couponcode couponcodes vouchercode vouchercodes giftcode giftcodes giftcardcode promocode "
    "discountcode ticketcode redemptioncode gutscheincode codigo codice код промокод 券码 兑换码 コード 코드",
    "state": "status zustand etat statut estado stato статус 状态 状態",
    "uses_left": "remaininguses usesremaining",
    "user_id": "user owner ownerid customer customerid",
    "reference": "ref referenz referencia",
    "expires": "expiry expiration expiresat expireson expirydate expirationdate validuntil validto validthrough "
    "gultigbis ablaufdatum dateexpiration caducidad 有效期 过期时间 有効期限",
    "issued_at": "issuedon issuedate dateissued",
}
# These name the codes only where no column has a plainer name.
_LOOSE_NAMES = "coupon coupons voucher vouchers giftcard giftcards cardnumber ticket barcode gutschein"
_PLAINEST = 3
_NUMBER = re.compile(r"\d{3}")
_DATE = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?(T.*)?|\d\d?[-/.]\d\d?[-/.]\d{4}")
_NAME_COLUMN = Remedy(
    cli="give --column a name or a number", console="give Column a name or a number under Reading options"
)


class Layout(NamedTuple):
    places: dict[str, int]
    header: Row | None
    first_line: int


_FIELD_BY_KEY = {
    heading_key(name): field for field, names in _SYNONYMS.items() for name in [field, *names.split()]
}


def code_columns(cells: Sequence[str], options: Options) -> tuple[int, list[int]]:
    """How plainly this row names the codes' column (0: not at all), and the columns so named."""
    keys = [heading_key(cell[:200]) for cell in cells]
    ranks = [["code"], [k for k in keys if _FIELD_BY_KEY.get(k) == "code"], _LOOSE_NAMES.split()]
    if options.column and not options.column.isdecimal():
        ranks = [[heading_key(options.column) or options.column]]
    for rank, names in enumerate(ranks):
        if found := [at for at, key in enumerate(keys) if key in names]:
            return len(ranks) - rank, found
    return 0, []


def find_header(head: Sequence[Row], options: Options) -> Row | None:
    def merit(row: Row) -> tuple[int, int]:
        return sum(bool(cell.strip()) for cell in row[1]), code_columns(row[1], options)[0]

    def is_header(cells: list[str]) -> bool:
        # A row of data may say "voucher" too, beside its code.
        rank = code_columns(cells, options)[0]
        return rank > 0 and (rank == _PLAINEST or bool(options.column) or not _NUMBER.search(" ".join(cells)))

    named = [row for row in head if is_header(row[1])]
    return max(named, key=merit) if named and not options.no_header else None


def places_in(names: Sequence[str], options: Options) -> dict[str, int]:
    found = code_columns(names, options)[1]
    if options.column and options.column.isdecimal():
        found = [int(options.column) - 1]
    if len(found) != 1:
        raise InvalidRequest(f"{len(found) or 'no'} columns are named like codes", _NAME_COLUMN)
    places = {"code": found[0]}
    for at, name in enumerate(names):
        field = _FIELD_BY_KEY.get(heading_key(name[:200]), "code")
        if field != "code" and at != found[0] and places.setdefault(field, at) != at:
            raise InvalidRequest(
                f"{shown(names[places[field]])} and {shown(name)} both mean {field}; rename one"
            )
    return places


def looks_like_code(cell: str, length: int | None) -> bool:
    """`length` is None for a partner's codes."""
    cell = cell.strip().removeprefix("=")
    if _DATE.fullmatch(cell):
        return False
    if length is None:
        return " " not in cell and any(map(str.isdigit, cell))
    return len(digits_of(cell) or "") == length


def split_merit(rows: Sequence[Row], length: int | None, options: Options) -> tuple[int, ...]:
    """How likely it is that these rows were split at the right separator."""
    if header := find_header(rows, options):
        return 1, sum(row[0] >= header[0] and len(row[1]) > 1 for row in rows) * (len(header[1]) > 1), 0
    codes = sum(any(looks_like_code(cell, length) for cell in cells) for _, cells in rows) if length else 0
    split = sum(len(cells) > 1 for _, cells in rows)
    return 0, codes, split if 2 * split > len(rows) else 0


def find_layout(head: Sequence[Row], length: int | None, options: Options) -> Layout:
    if header := find_header(head, options):
        places = places_in(header[1], options)
        at = places["code"]
        # Codes above the header, as in joined files, are no title.
        above = [line for line, cells in head if looks_like_code("".join(cells[at : at + 1]), length)]
        return Layout(places, header, min([header[0], *above]))
    if options.column and not options.column.isdecimal():
        raise InvalidRequest(f"no column is named {shown(options.column)}", _NAME_COLUMN)
    at = int(options.column) - 1 if options.column else _only_code_column(head, length)
    column = [(line, "".join(cells[at : at + 1])) for line, cells in head]
    if options.no_header:
        return Layout({"code": at}, None, 0)
    if length is None:
        if not looks_like_code(column[0][1], None):
            raise InvalidRequest(
                f"line {column[0][0]}, {shown(column[0][1])}, may be a heading or a code",
                Remedy(
                    cli="name the heading with --column, or add --no-header",
                    console='under Reading options, name the heading in Column, or tick "No header row"',
                ),
            )
        return Layout({"code": at}, None, 0)
    # A mistyped code is mostly digits, and must be a fault rather than pass for a title.
    first = next((line for line, cell in column if 2 * sum(map(str.isdigit, cell)) > len(cell.strip())), 0)
    if titles := [row for row in head if row[0] < first]:
        return Layout(places_in(titles[-1][1], Options(column=str(at + 1))), titles[-1], first)
    return Layout({"code": at}, None, 0)


def _only_code_column(head: Sequence[Row], length: int | None) -> int:
    used = {at for _, cells in head for at, cell in enumerate(cells) if cell.strip()}
    if len(used) > 1 and length:
        used = {at for _, cells in head for at, cell in enumerate(cells) if looks_like_code(cell, length)}
    if len(used) != 1:
        raise InvalidRequest(
            "cannot tell which column holds the codes",
            Remedy(
                cli="head it `code`, or give --column a name or a number "
                "(or --separator none, if each whole line is a code)",
                console="head it `code`, or give Column a name or a number under Reading options",
            ),
        )
    return used.pop()
