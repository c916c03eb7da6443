"""The `report` and `redemptions` commands."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from fairdraw.app import Fairdraw
from fairdraw.cli.progress import progress_bar
from fairdraw.cli.terminal import DEFAULTS, Bom, Common, cell, facts_table, table, tell_if_rehearsal
from fairdraw.files.sheets import SheetFormat, format_of
from fairdraw.reports.export import TABLES, By, table_of, write_report
from fairdraw.reports.views import Report

OutputFile = Annotated[Path | None, Parameter(alias="-o")]


def report(
    campaign: str,
    /,
    *,
    output: OutputFile = None,
    format: SheetFormat | None = None,
    by: By | None = None,
    bom: Bom = False,
    recount: bool = False,
    common: Common = DEFAULTS,
) -> None:
    """Show a campaign's figures by day, prize and till, or write them to a file.

    Args:
        output: A .csv, .jsonl or .xlsx file.
        format: In place of the file's name. With no file, it goes to stdout.
        by: Only this table.
        recount: Count everything again from the stored rows.
    """
    if output:
        format = format or format_of(output)  # a wrong name is refused before a long count
    with common.open() as fairdraw:
        tell_if_rehearsal(fairdraw, campaign)
        if recount:
            fairdraw.reports.recount(campaign)
        found = _counted(fairdraw, campaign)
    if format is None:
        common.show(found, _text_of(found, by))
        return
    write_report(found, output or sys.stdout.buffer, format, by, bom)
    if output:
        common.show({"output": str(output)}, f"Wrote the report to {output}.")


def _counted(fairdraw: Fairdraw, campaign_id: str) -> Report:
    with progress_bar("Counting, percent", 100) as advance:
        shown = 0

        def show(percent: int) -> None:
            nonlocal shown
            advance(percent - shown)
            shown = percent

        return fairdraw.reports.get(campaign_id, progress=show)


def _text_of(found: Report, by: By | None) -> str:
    parts = [f"{found.campaign}, as of {cell(found.as_of)}. Days are in {found.timezone}."]
    for each in [by] if by else TABLES:
        title, header, rows = table_of(found, each)
        if each == "total":
            [totals] = rows
            parts.append(facts_table(("FIGURE", "TOTAL"), dict(zip(header, totals, strict=True))))
        elif rows:
            parts.append(table([name.upper() for name in header], rows))
        else:
            parts.append(f"{title}: nothing yet.")
    return "\n\n".join(parts)


def redemptions(
    campaign: str | None = None,
    /,
    *,
    code_set: str | None = None,
    output: OutputFile = None,
    format: SheetFormat | None = None,
    bom: Bom = False,
    common: Common = DEFAULTS,
) -> None:
    """Export the redemptions of a campaign or of a code set.

    Args:
        campaign: Those of the codes that were won in this campaign.
        code_set: In place of a campaign: all those of this set.
        output: A .csv, .jsonl or .xlsx file. With none, CSV goes to stdout.
    """
    if format is None and common.json and not output:
        format = "jsonl"
    with common.open() as fairdraw:
        count = fairdraw.reports.export_redemptions(
            output or sys.stdout.buffer, campaign_id=campaign, set_id=code_set, format=format, bom=bom
        )
    if output:
        common.show({"exported": count, "output": str(output)}, f"Wrote {count:,} redemptions to {output}.")
