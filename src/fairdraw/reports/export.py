"""A report as tables, for a spreadsheet or a terminal."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Literal, get_args

from fairdraw.errors import InvalidRequest
from fairdraw.files.sheets import Output, Sheet, SheetFormat, SheetRow, format_of, write_book, write_sheet
from fairdraw.reports.views import Report, ReportDay, ReportPrize, ReportTill, ReportTotals

By = Literal["total", "day", "prize", "till"]
TABLES: tuple[By, ...] = get_args(By)

_REDEEMED = ("redemptions", "rolled_back")
_WON = ("wins", "revoked", "lapsed", "cost", "codes_issued", *_REDEEMED)
_COLUMNS: dict[By, tuple[str, ...]] = {
    "total": ("players", "draws", "blocked", *_WON),
    "day": ("day", "players", "new_players", "draws", "blocked", *_WON),
    "prize": ("prize", "drawing", "name", *_WON),
    "till": ("till", "name", *_REDEEMED),
}
_ALL_COLUMNS = ("day", "prize", "drawing", "till", "name", *_COLUMNS["day"][1:])
_TITLES: dict[By, str] = {"total": "Totals", "day": "By day", "prize": "By prize", "till": "By till"}


def check_table(by: By | None) -> None:
    if by is not None and by not in TABLES:
        raise InvalidRequest(f"by must be one of: {', '.join(TABLES)}")


def table_of(report: Report, by: By) -> Sheet:
    return Sheet(_TITLES[by], _header(report, _COLUMNS[by]), _rows(report, by, _COLUMNS[by]))


def write_report(
    report: Report, output: Output, format: SheetFormat | None, by: By | None, bom: bool
) -> None:
    """Write one table, or all: as a workbook's sheets, or as one table whose first column tells them apart."""
    chosen = format or format_of(output)
    if chosen == "xlsx":
        about = [(report.campaign, report.timezone, report.as_of.isoformat(timespec="seconds"))]
        tables = [table_of(report, each) for each in TABLES if by in (None, each)]
        tables.append(Sheet("About", ("campaign", "timezone", "as_of"), about))
        write_book(output, tables, rehearsal=report.rehearsal)
    else:
        table = table_of(report, by) if by else _all_as_one(report)
        write_sheet(output, table.header, table.rows, chosen, bom=bom, rehearsal=report.rehearsal)


def _all_as_one(report: Report) -> Sheet:
    rows = [(each, *row) for each in TABLES for row in _rows(report, each, _ALL_COLUMNS)]
    return Sheet(None, ["by", *_header(report, _ALL_COLUMNS)], rows)


def _header(report: Report, columns: Sequence[str]) -> list[str]:
    """Each currency has a column of its own, so that no sum can mix two."""
    return [*columns, *(f"discounts_{currency or 'no_currency'}" for currency in report.currencies)]


def _rows(report: Report, by: By, columns: Sequence[str]) -> list[SheetRow]:
    tables: dict[By, Sequence[ReportTotals | ReportDay | ReportPrize | ReportTill]] = {
        "total": [report.totals],
        "day": report.days,
        "prize": report.prizes,
        "till": report.tills,
    }
    rows: list[SheetRow] = []
    for figures in tables[by]:
        cells = {name: getattr(figures, name, None) for name in columns}
        if cost := cells.get("cost"):
            cells["cost"] = Decimal(cost)
        discounts = [Decimal(amount) for amount in report.discounts_of(figures)]
        rows.append([*cells.values(), *discounts])
    return rows
